// Control flow, and the ops that each thread performs on its own registers.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Extracts.h"
#include "lib/Analysis/Feeds.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/Thread/Distributor.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKDISTRIBUTE
#include "lib/Transforms/Passes.h.inc"

Value Distributor::element(Value value, int64_t number) {
  return isTensor(value) ? registers[value][number] : scalars.lookup(value);
}

void Distributor::define(Value value, Registers elements) {
  if (isTensor(value))
    registers[value] = std::move(elements);
  else
    scalars.map(value, elements[0]);
}

/// A scalar is a block of rank 0 that every thread holds.
Spread Distributor::spreadOf(Value value) {
  if (isTensor(value))
    return {layoutOf(value), Shape(shapeOf(value))};
  return {{{}, {{kWarpSize, 0, -1}}, {{warps, 0, -1}}}, {}};
}

SmallVector<Value> Distributor::inlineBody(Block &body, ValueRange arguments, ArrayRef<Value> at) {
  scalars.map(body.getArguments(), arguments);
  for (Operation &op : body.without_terminator()) {
    setLoc(op.getLoc());
    if (auto coordinate = dyn_cast<linalg::IndexOp>(op))
      scalars.map(coordinate.getResult(), at[coordinate.getDim()]);
    else if (auto extract = dyn_cast<tensor::ExtractOp>(op))
      lowerExtract(extract);
    else
      scalars.map(op.getResults(), simplify(clone(op, scalars)));
    // The next element's copy of a loop needs arguments of its own.
    if (op.getNumRegions() > 0)
      op.walk([&](Block *inner) {
        for (Value argument : inner->getArguments())
          scalars.erase(argument);
      });
  }
  return llvm::map_to_vector(body.getTerminator()->getOperands(),
                             [&](Value value) { return scalars.lookup(value); });
}

void Distributor::stageForExtraction(ArrayRef<Value> blocks) {
  for (Value block : blocks) {
    Type type = getElementTypeOrSelf(block);
    extractable[block] =
        stage(*this, SharedTile::rowMajor(shapeOf(block), type), layoutOf(block), registers[block],
              "a " + describeBlock(shapeOf(block), type) + " block that is indexed");
  }
  for (Value block : blocks)
    touch(extractable[block].buffer, false);
}

void Distributor::lowerExtract(tensor::ExtractOp op) {
  if (Value found = std::exchange(fetched[op], nullptr))
    return scalars.map(op.getResult(), found);
  const SharedTile &tile = extractable[op.getTensor()];
  auto at = llvm::map_to_vector(op.getIndices(),
                                [&](Value i) { return resize(scalars.lookup(i), getI32Type()); });
  // Padding asks for elements beyond the block.
  Value offset = binary<arith::MinUIOp>(tile.linear(*this, at), tile.size - tile.bytes());
  Type word = wordTypes(tile.element, 1)[0];
  auto load = make<PtxLoadOp>(word, add(tile.base, offset), boolean(true), zero(word));
  scalars.map(op.getResult(), unpack(load.getResults(), tile.element)[0]);
}

void Distributor::lowerMap(linalg::GenericOp op) {
  auto [layout, shape] = spreadOf(op.getResult(0));
  SetVector<Value> staged;
  llvm::MapVector<tensor::ExtractOp, SmallVector<FixedRead::Place>> withinWarps;
  op.walk([&, &layout = layout](tensor::ExtractOp extract) {
    auto read = FixedRead::of(extract);
    if (auto places = read ? read->places(layoutOf(extract.getTensor()), layout) : std::nullopt)
      withinWarps[extract] = *places;
    else
      staged.insert(extract.getTensor());
  });
  stageForExtraction(staged.getArrayRef());
  auto loops = llvm::map_to_vector(op.getIndexingMapsArray(), loopsOf);
  SmallVector<Value> start;
  if (op.hasIndexSemantics())
    for (size_t axis = 0; axis < shape.size(); ++axis)
      start.push_back(offsetOf(layout, axis));
  SmallVector<Registers> results(op.getNumResults());
  forEachRegister(layout, shape.size(), [&](Shape offset) {
    SmallVector<Value> inputs, at;
    for (auto [input, read] : llvm::zip(op.getInputs(), loops)) {
      Shape theirs =
          llvm::map_to_vector(read, [&](int loop) { return loop < 0 ? 0 : offset[loop]; });
      inputs.push_back(element(input, *layoutOf(input).registerAt(theirs)));
    }
    for (auto &[extract, places] : withinWarps) {
      auto [number, laneMask] = places[results[0].size()];
      Value found = element(extract.getTensor(), number);
      fetched[extract] = laneMask ? shuffle(found, laneMask) : found;
    }
    for (auto [first, more] : llvm::zip(start, offset))
      at.push_back(resize(add(first, more), getIndexType()));
    for (auto [result, value] : llvm::zip(results, inlineBody(*op.getBody(), inputs, at)))
      result.push_back(value);
  });
  for (auto [result, elements] : llvm::zip(op.getResults(), results))
    define(result, elements);
}

void Distributor::lowerConvert(ConvertOp op) {
  Value source = op.getSource();
  if (isShared(source)) {
    touch(tiles[source].buffer, false);
    define(op, loadShared(*this, tiles[source], layoutOf(op)));
  } else if (isShared(op)) {
    tiles[op] = stage(*this, SharedTile::of(op.getType()), layoutOf(source), registers[source],
                      "a " + describeBlock(shapeOf(op), getElementTypeOrSelf(source)) +
                          " operand of a dot");
    if (chip.has(Feature::Wgmma))
      fenceProxy();
  } else {
    define(op, convertLayout(*this, registers[source], spreadOf(source), spreadOf(op)));
  }
}

void Distributor::lowerEachElement(Operation *op) {
  auto [layout, shape] = op->getNumOperands() ? spreadOf(op->getOperand(0)) : spreadOf(lane);
  if (isa<InlinePtxOp>(op))
    touchGlobal(op);
  SmallVector<Registers> results(op->getNumResults());
  int64_t number = 0;
  forEachRegister(layout, shape.size(), [&, &layout = layout, &shape = shape](Shape offset) {
    IRMapping elements;
    for (Value operand : op->getOperands())
      elements.map(operand, element(operand, number));
    ++number;
    Value inside = isInside(layout, offset, shape);
    if (results.empty())
      return when(bitAnd(isFirstReplica(layout), inside), [&] { clone(*op, elements); });
    // PTX must not act on the garbage of padding, unless the other threads wait for it there.
    if (isCollective(cast<InlinePtxOp>(op)))
      inside = boolean(true);
    auto run = [&] {
      Registers values = clone(*op, elements)->getResults();
      for (Value value : values)
        value.setType(getElementTypeOrSelf(value));
      return values;
    };
    auto zeros = llvm::map_to_vector(op->getResults(),
                                     [&](Value v) { return zero(getElementTypeOrSelf(v)); });
    for (auto [result, value] : llvm::zip(results, whenElse(inside, run, zeros)))
      result.push_back(value);
  });
  for (auto [result, elements] : llvm::zip(op->getResults(), results))
    define(result, elements);
}

/// Each block passes through control flow as its thread's registers, narrow ones packed in words.
LogicalResult Distributor::lowerControl(Operation *op) {
  auto isPacked = [&](Value value) {
    return isTensor(value) && !annotation::unpacked.on(op) && elementBytes(value.getType()) < 4 &&
           !getElementTypeOrSelf(value).isInteger(1);
  };
  auto typesOf = [&](ValueRange values) {
    SmallVector<Type> types;
    for (Value value : values) {
      int64_t count = spreadOf(value).layout.count(Register);
      Type type = getElementTypeOrSelf(value);
      types.append(isPacked(value) ? wordTypes(type, count) : SmallVector<Type>(count, type));
    }
    return types;
  };
  auto flatten = [&](ValueRange values) {
    SmallVector<Value> flat;
    for (Value value : values)
      flat.append(isPacked(value)   ? pack(registers[value])
                  : isTensor(value) ? registers[value]
                                    : Registers{scalars.lookup(value)});
    return flat;
  };
  auto bind = [&](ValueRange values, ValueRange flat) {
    for (Value value : values) {
      ValueRange own = flat.take_front(typesOf(value).size());
      define(value, isPacked(value) ? unpack(own, getElementTypeOrSelf(value)) : Registers(own));
      flat = flat.drop_front(own.size());
    }
  };

  OperationState state(getLoc(), op->getName(), flatten(op->getOperands()),
                       typesOf(op->getResults()), op->getAttrs());
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *lowered = create(state);
  for (auto [from, to] : llvm::zip(op->getRegions(), lowered->getRegions())) {
    if (from.empty())
      continue;
    InsertionGuard guard(*this);
    SmallVector<Type> types = typesOf(from.getArguments());
    Block *block = createBlock(&to, {}, types, SmallVector<Location>(types.size(), op->getLoc()));
    bind(from.getArguments(), block->getArguments());
    if (failed(lowerBlock(from.front())))
      return failure();
    Operation *end = from.front().getTerminator();
    create(end->getLoc(), end->getName().getIdentifier(), flatten(end->getOperands()));
  }
  bind(op->getResults(), lowered->getResults());
  return success();
}

LogicalResult Distributor::lower(Operation *op) {
  setLoc(op->getLoc());
  if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
    return lowerControl(op);
  if (auto roles = dyn_cast<SpecializeOp>(op))
    return lowerSpecialize(roles);
  if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && isMap(generic))
    return lowerMap(generic), success();
  if (auto reduction = Reduction::of(op))
    return lowerReduction(op, *reduction), success();
  if (auto access = Access::of(op))
    return lowerAccess(*access), success();
  auto gridValue = [&](Value index) { scalars.map(op->getResult(0), resize(index, getI32Type())); };
  bool known = true;
  TypeSwitch<Operation *>(op)
      .Case([&](ConvertOp op) { lowerConvert(op); })
      .Case([&](ScanOp op) { lowerScan(op); })
      .Case([&](HistogramOp op) { lowerHistogram(op); })
      .Case([&](MmaOp op) { lowerMma(op); })
      .Case([&](MmaWaitOp op) { lowerMmaWait(op); })
      .Case([&](RingOp op) { lowerRing(op); })
      .Case([&](PushOp op) { lowerPush(op); })
      .Case([&](PopOp op) { lowerPop(op); })
      .Case([&](ReleaseOp op) { lowerRelease(op); })
      .Case<PrintOp, AssertOp, InlinePtxOp>([&](Operation *op) { lowerEachElement(op); })
      .Case([&](BarrierOp) { make<gpu::BarrierOp>(); })
      .Case([&](ProgramIdOp op) { gridValue(value<gpu::BlockIdOp>(gpu::Dimension(op.getAxis()))); })
      .Case(
          [&](NumProgramsOp op) { gridValue(value<gpu::GridDimOp>(gpu::Dimension(op.getAxis()))); })
      .Case([&](tensor::EmptyOp op) {
        define(op, Registers(layoutOf(op).count(Register), zero(op.getType().getElementType())));
      })
      .Case([&](tensor::ExtractOp op) {
        Value block = op.getTensor();
        if (llvm::all_of(llvm::seq(shapeOf(block).size()),
                         [&](int axis) { return layoutOf(block).span(axis) == 1; }))
          return scalars.map(op.getResult(), element(block, 0));
        stageForExtraction(block);
        lowerExtract(op);
      })
      .Default([&](Operation *op) {
        known =
            llvm::none_of(op->getOperands(), isTensor) && llvm::none_of(op->getResults(), isTensor);
        if (known)
          scalars.map(op->getResults(), simplify(clone(*op, scalars)));
      });
  return known ? success() : op->emitOpError("has no lowering for a GPU thread");
}

LogicalResult Distributor::lowerBlock(Block &block) {
  // Where registers are short, a thread does not keep its offsets from one program to the next.
  bool recomputes =
      inProducer ? schedule.getProducersRecompute() : schedule.getConsumersRecompute();
  llvm::SaveAndRestore keptLane(lane);
  if (annotation::programs.on(block.getParentOp()) && recomputes)
    lane = bitAnd(pin({lane})[0], kWarpSize - 1);
  for (Operation &op : block.without_terminator())
    if (failed(lower(&op)))
      return failure();
  return success();
}

static bool hasLayout(Value block, const ThreadLayout &layout) {
  return inRegisters(block) && layoutOf(block) == layout;
}

/// Why a dot's operands are not where its instruction needs them, or nothing.
static StringRef whyNotAsTiled(MmaOp op) {
  Tiling tiling = Tiling::of(op);
  int m = tiling.rowAxis();
  if (tiling.allWarps % llvm::product_of(tiling.warps) != 0)
    return "has counts of warps whose product does not divide the schedule's";
  if (op.getKind() == MmaKind::Warpgroup &&
      (tiling.warps[m] % kWarpsInGroup != 0 || tiling.shape[m] % (16 * tiling.warps[m]) != 0))
    return "must give each warpgroup a multiple of 64 rows";
  bool lhsIsPlaced = isShared(op.getLhs()) ||
                     (op.getKind() != MmaKind::FMA && hasLayout(op.getLhs(), tiling.lhs()));
  bool rhsIsPlaced = isShared(op.getRhs()) ||
                     (op.getKind() == MmaKind::Warp && hasLayout(op.getRhs(), tiling.rhs()));
  if (!lhsIsPlaced || !rhsIsPlaced || !hasLayout(op.getAcc(), tiling.accumulator()))
    return "has an operand in a layout that its instruction does not take";
  return "";
}

/// Why a push cannot be the copy that its ring calls for, or nothing.
static StringRef whyNotCopied(PushOp op) {
  auto ring = op.getRing().getDefiningOp<RingOp>();
  if (!ring || (ring.getKind() != RingKind::TMA && !op.getByTma()))
    return ring ? "" : "must push to a ring that it can see";
  Feed feed(*Access::of(op.getTile().getDefiningOp()), {}, ring.getDepth());
  return feed.whyNotTma().empty() ? "" : "takes a load that TMA cannot make";
}

static LogicalResult checkIsReady(Operation *op) {
  if (annotation::feed.on(op))
    return op->emitOpError("is a feed: run --block-specialize and --block-pipeline-loops first");
  if (auto release = dyn_cast<ReleaseOp>(op); release && !release.getPaired())
    if (auto ring = release.getRing().getDefiningOp<RingOp>(); ring && ring.getMulticast())
      return op->emitOpError("has no partner: run --block-multicast first");
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
    if (isShared(value) && !isa<ConvertOp, MmaOp, MmaWaitOp, PopOp>(op))
      return op->emitOpError("cannot work on a block in shared memory");
    if (isShared(value) && isMatrix(value) &&
        sharedLayoutOf(value.getType()).getPanel() * elementBytes(value.getType()) < kStepBytes)
      return op->emitOpError("has a tile whose panels are narrower than 32 bytes");
    if (inRegisters(value) && !(layoutAttrOf(value) && layoutOf(value).fits(shapeOf(value)) &&
                                layoutOf(value).count(Warp) == warpsAt(op)))
      return op->emitOpError() << "needs a layout that suits " << value.getType() << " and "
                               << warpsAt(op) << " warps: run --block-assign-layouts first";
  }
  StringRef reason = TypeSwitch<Operation *, StringRef>(op)
                         .Case([](MmaOp dot) { return whyNotAsTiled(dot); })
                         .Case([](PushOp push) { return whyNotCopied(push); })
                         .Default(StringRef());
  return reason.empty() ? success() : op->emitOpError(reason);
}

LogicalResult Distributor::run() {
  if (kernel.walk([](Operation *op) { return WalkResult(checkIsReady(op)); }).wasInterrupted())
    return failure();
  Block &old = kernel.front();
  entry = createBlock(&kernel.getBody(), kernel.getBody().end());
  for (Value argument : old.getArguments())
    scalars.map(argument, entry->addArgument(argument.getType(), argument.getLoc()));
  Value thread = resize(value<gpu::ThreadIdOp>(gpu::Dimension::x), getI32Type());
  lane = urem(thread, kWarpSize);
  warp = udiv(thread, kWarpSize);
  warps = schedule.getWarps();
  threads = warps * kWarpSize;
  // The shuffle shows ptxas that the warp's number is uniform, and so are the descriptors.
  if (chip.has(Feature::Wgmma) && containsOp<MmaOp>(kernel))
    warp = make<gpu::ShuffleOp>(warp, i32(0), i32(kWarpSize), gpu::ShuffleMode::IDX)
               .getShuffleResult();
  if (failed(lowerBlock(old)))
    return failure();
  make<func::ReturnOp>();
  old.erase();

  SmallVector<DictionaryAttr> attributes;
  kernel.getAllArgAttrs(attributes);
  attributes.resize(entry->getNumArguments(), getDictionaryAttr({}));
  kernel.setType(getFunctionType(entry->getArgumentTypes(), {}));
  kernel.setAllArgAttrs(attributes);
  ArrayAttr maps = tensorMaps.empty() ? nullptr : getArrayAttr(llvm::to_vector(tensorMaps.keys()));
  annotation::launch.set(kernel->getParentOp(),
                         getAttr<LaunchAttr>(threads, /*shared_bytes=*/0, isClustered ? 2 : 1,
                                             schedule.getPersistent(), maps, schedule.getWaves(),
                                             mergedPrograms(kernel)));
  kernel.walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (op->getNumResults() && op->getNumRegions() == 0 && isOpTriviallyDead(op))
      op->erase();
  });
  return success();
}

namespace {
struct Distribute : impl::BlockDistributeBase<Distribute> {
  void runOnOperation() override {
    func::FuncOp kernel = findKernel(getOperation());
    if (!kernel || failed(Distributor(kernel).run()))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlir::block
