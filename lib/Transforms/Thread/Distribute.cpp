// Rewrites a kernel whose blocks have layouts as the scalar code of one thread. With four warps,
//
//     %y = linalg.generic { %x + 1 } : tensor<256xf32, reg = [2:1 d0], ...>
//
// becomes two additions. This file has the walk, control flow and the two roles. Each family of
// instructions has a file of its own.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/Thread/Accesses.h"
#include "lib/Transforms/Thread/Combining.h"
#include "lib/Transforms/Thread/Products.h"
#include "lib/Transforms/Thread/Readiness.h"
#include "lib/Transforms/Thread/Rings.h"
#include "lib/Transforms/Thread/Turns.h"
#include "lib/Workarounds/Ptxas.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKDISTRIBUTE
#include "lib/Transforms/Passes.h.inc"

namespace {

class Distributor : public Thread {
public:
  explicit Distributor(func::FuncOp kernel)
      : Thread(kernel), kernel(kernel), dependences(kernel), accesses(*this), tensorMaps(*this),
        rings(*this, tensorMaps) {}
  LogicalResult run();

private:
  LogicalResult lowerBlock(Block &block);
  LogicalResult lower(Operation *op);
  LogicalResult lowerControl(Operation *op);
  LogicalResult lowerSpecialize(SpecializeOp op);
  void lowerAccess(const Access &access);
  void lowerConvert(ConvertOp op);
  void lowerView(SliceOp op);
  void lowerEachElement(Operation *op);
  void lowerMeeting();
  void syncCluster();

  func::FuncOp kernel;
  Dependences dependences;
  Accesses accesses;
  TensorMaps tensorMaps;
  Rings rings;
  /// Only a dynamic kernel has these.
  std::optional<Turns> turns;
  Value counter;
  /// Of all roles, and those of them that have work.
  int64_t threads = 0, busyThreads = 0;
};

void Distributor::lowerAccess(const Access &access) {
  // A push makes its load itself.
  if (llvm::any_of(access.op->getUsers(), llvm::IsaPred<PushOp>))
    return;
  if (access.isAtomic())
    lowerAtomic(*this, access, dependences);
  else if (!access.writes() || !tensorMaps.store(access))
    accesses.lower(access);
}

void Distributor::lowerView(SliceOp op) {
  SharedTile tile = tiles[op.getSource()];
  tile.base = add(tile.base, tile.linear(op.getStarts()));
  for (auto [extent, start] : llvm::zip(tile.shape, op.getStarts()))
    extent -= start;
  tiles[op] = tile;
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

void Distributor::syncCluster() {
  make<NVVM::ClusterArriveRelaxedOp>(nullptr);
  make<NVVM::ClusterWaitOp>(nullptr);
}

/// The roles have the barriers 1 and 2 to themselves.
void Distributor::lowerMeeting() {
  if (!inProducer)
    make<NVVM::FenceProxyOp>(NVVM::ProxyKind::async_global, nullptr);
  make<NVVM::BarrierOp>(Type(), i32(3), i32(busyThreads), nullptr, Value());
}

/// A producer that only issues TMA copies needs one warp, and few registers.
bool needsOneWarp(Region &producer) {
  WalkResult walk = producer.walk([](Operation *op) {
    auto push = dyn_cast<PushOp>(op);
    bool needsAll = push ? push.getRing().getDefiningOp<RingOp>().getKind() != RingKind::TMA
                         : !isa<LoadTileOp>(op) && llvm::any_of(op->getResults(), isTensor);
    return needsAll ? WalkResult::interrupt() : WalkResult::advance();
  });
  return !walk.wasInterrupted();
}

LogicalResult Distributor::lowerSpecialize(SpecializeOp op) {
  int64_t producers = op.getProducerWarps();
  bool scalar = needsOneWarp(op.getProducer());
  threads = (warps + producers) * kWarpSize;
  busyThreads = scalar ? (warps + 1) * kWarpSize : threads;
  if (counter)
    turns.emplace(*this, counter, busyThreads / kWarpSize);
  make<NVVM::FenceMbarrierInitOp>();
  make<gpu::BarrierOp>();
  if (rings.isClustered)
    syncCluster();

  auto branch = make<scf::IfOp>(less(warp, warps), true);
  annotation::roles.set(branch, getDenseI64ArrayAttr({warps * kWarpSize, producers * kWarpSize}));
  // No block may exit while the other can still arrive at its mbarriers.
  if (rings.isClustered)
    syncCluster();
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  if (int64_t count = schedule.getConsumerRegisters())
    make<NVVM::SetMaxRegisterOp>(count, NVVM::SetMaxRegisterAction::increase);
  if (failed(lowerBlock(op.getConsumer().front())))
    return failure();
  tensorMaps.awaitStores();

  setInsertionPointToStart(branch.elseBlock());
  if (int64_t count = schedule.getProducerRegisters())
    make<NVVM::SetMaxRegisterOp>(count, NVVM::SetMaxRegisterAction::decrease);
  llvm::SaveAndRestore producerWarp(warp, sub(warp, warps));
  llvm::SaveAndRestore producerCount(warps, producers);
  llvm::SaveAndRestore producing(inProducer, true), alone(rings.inOneWarp, scalar);
  LogicalResult result = success();
  auto produce = [&] { result = lowerBlock(op.getProducer().front()); };
  if (scalar) {
    when(equal(warp, 0), produce);
  } else {
    produce();
    make<NVVM::CpAsyncCommitGroupOp>();
    make<NVVM::CpAsyncWaitGroupOp>(0);
  }
  return result;
}

LogicalResult Distributor::lower(Operation *op) {
  setLoc(op->getLoc());
  if (isControlFlow(op))
    return lowerControl(op);
  if (auto roles = dyn_cast<SpecializeOp>(op))
    return lowerSpecialize(roles);
  if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && isMap(generic))
    return lowerMap(generic), success();
  if (auto reduction = Reduction::of(op))
    return lowerReduction(*this, op, *reduction), success();
  if (auto access = Access::of(op))
    return lowerAccess(*access), success();
  auto gridValue = [&](Value index) { scalars.map(op->getResult(0), resize(index, getI32Type())); };
  bool known = true;
  TypeSwitch<Operation *>(op)
      .Case([&](ConvertOp op) { lowerConvert(op); })
      .Case([&](SliceOp op) { lowerView(op); })
      .Case([&](ScanOp op) { lowerScan(*this, op); })
      .Case([&](HistogramOp op) { lowerHistogram(*this, op); })
      .Case([&](MmaOp op) { lowerMma(*this, op); })
      .Case([&](MmaWaitOp op) { lowerMmaWait(*this, op); })
      .Case([&](RingOp op) { rings.lowerRing(op); })
      .Case([&](PushOp op) { rings.lowerPush(op); })
      .Case([&](PopOp op) { rings.lowerPop(op); })
      .Case([&](ReleaseOp op) { rings.lowerRelease(op); })
      .Case([&](NextTurnOp op) { turns->lower(op); })
      .Case([&](MeetOp) { lowerMeeting(); })
      .Case<PrintOp, AssertOp, InlinePtxOp>([&](Operation *op) { lowerEachElement(op); })
      .Case([&](BarrierOp) { make<gpu::BarrierOp>(); })
      .Case([&](ProgramIdOp op) { gridValue(value<gpu::BlockIdOp>(gpu::Dimension(op.getAxis()))); })
      .Case(
          [&](NumProgramsOp op) { gridValue(value<gpu::GridDimOp>(gpu::Dimension(op.getAxis()))); })
      .Case([&](tensor::EmptyOp op) {
        define(op, Registers(layoutOf(op).count(Register), zero(op.getType().getElementType())));
      })
      .Case([&](tensor::ExtractOp op) { lowerItem(op); })
      .Default([&](Operation *op) {
        known =
            llvm::none_of(op->getOperands(), isTensor) && llvm::none_of(op->getResults(), isTensor);
        if (known)
          scalars.map(op->getResults(), simplify(clone(*op, scalars)));
      });
  return known ? success() : op->emitOpError("has no lowering for a GPU thread");
}

LogicalResult Distributor::lowerBlock(Block &block) {
  // Where registers are short, a thread keeps its offsets neither from one program to the next,
  // nor across a loop of dots.
  bool recomputes =
      inProducer ? schedule.getProducersRecompute() : schedule.getConsumersRecompute();
  llvm::SaveAndRestore keptLane(lane);
  auto forgetOffsets = [&] { lane = bitAnd(pin(*this, {lane})[0], kWarpSize - 1); };
  if (annotation::programs.on(block.getParentOp()) && recomputes)
    forgetOffsets();
  for (Operation &op : block.without_terminator()) {
    if (failed(lower(&op)))
      return failure();
    if (recomputes && isControlFlow(&op) && containsOp<MmaOp>(&op))
      forgetOffsets();
  }
  return success();
}

LogicalResult Distributor::run() {
  if (kernel.walk([](Operation *op) { return WalkResult(checkIsReady(op)); }).wasInterrupted())
    return failure();
  Block &old = kernel.front();
  entry = createBlock(&kernel.getBody(), kernel.getBody().end());
  for (Value argument : old.getArguments())
    scalars.map(argument, entry->addArgument(argument.getType(), argument.getLoc()));
  if (schedule.getDynamic())
    counter = entry->addArgument(getI64Type(), getLoc());
  Value thread = resize(value<gpu::ThreadIdOp>(gpu::Dimension::x), getI32Type());
  lane = urem(thread, kWarpSize);
  warp = udiv(thread, kWarpSize);
  warps = schedule.getWarps();
  threads = warps * kWarpSize;
  if (chip.has(Feature::Wgmma) && containsOp<MmaOp>(kernel))
    warp = showUniform(*this, warp);
  if (failed(lowerBlock(old)))
    return failure();
  make<func::ReturnOp>();
  old.erase();

  SmallVector<DictionaryAttr> attributes;
  kernel.getAllArgAttrs(attributes);
  attributes.resize(entry->getNumArguments(), getDictionaryAttr({}));
  kernel.setType(getFunctionType(entry->getArgumentTypes(), {}));
  kernel.setAllArgAttrs(attributes);
  ArrayAttr maps = tensorMaps.recipes();
  annotation::launch.set(kernel->getParentOp(),
                         getAttr<LaunchAttr>(threads, /*shared_bytes=*/0, rings.isClustered ? 2 : 1,
                                             schedule.getPersistent(), maps, schedule.getWaves(),
                                             mergedPrograms(kernel), schedule.getDynamic()));
  removeDeadCode(kernel);
  return success();
}

struct Distribute : impl::BlockDistributeBase<Distribute> {
  void runOnOperation() override {
    func::FuncOp kernel = findKernel(getOperation());
    if (!kernel || failed(Distributor(kernel).run()))
      signalPassFailure();
  }
};
} // namespace
} // namespace mlir::block
