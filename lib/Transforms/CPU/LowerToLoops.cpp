// Gives each block a flat, row-major buffer on the stack, and turns each op into loops over
// buffers. This file has the buffers, control flow, and the ops that are plain loops.
//
// Every shape is static, so one walk in program order can assign the buffers. An op's results take
// spare buffers of their type, or new ones. A buffer is spare again after its block's last use:
//
//     x = load(p)      buffer 0
//     y = exp(x)       buffer 1; 0 is spare
//     z = y + 1        buffer 0; 1 is spare
//
// A loop or a branch owns the buffers of the blocks that it carries or gives. Its terminators copy
// into them, all as if at once, since a loop may exchange two blocks.

#include "lib/Transforms/CPU/Loops.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKLOWERTOLOOPS
#include "lib/Transforms/Passes.h.inc"

Value LoopBuilder::allocate(Type element, int64_t size) {
  // LLVM does not vectorise loops over arrays of i1.
  auto type = MemRefType::get({size}, element.isInteger(1) ? getI8Type() : element);
  if (!spare[type].empty())
    return spare[type].pop_back_val();
  InsertionGuard guard(*this);
  setInsertionPointToStart(entry);
  stackBytes += llvm::alignTo(size * elementBytes(element), 64);
  return make<memref::AllocaOp>(type, getI64IntegerAttr(64));
}

Value LoopBuilder::allocateLike(Value block) {
  return allocate(getElementTypeOrSelf(block), cast<ShapedType>(block.getType()).getNumElements());
}

Value LoopBuilder::define(Value block) {
  mapping.map(block, allocateLike(block));
  return mapping.lookup(block);
}

void LoopBuilder::copy(Value from, Value to) {
  if (from != to)
    make<memref::CopyOp>(from, to);
}

void LoopBuilder::assign(ValueRange from, ValueRange to) {
  SmallVector<Value> sources(from), saved;
  for (auto [source, target] : llvm::zip(sources, to))
    if (source != target && llvm::is_contained(to, source)) {
      saved.push_back(allocateLike(source));
      copy(source, saved.back());
      source = saved.back();
    }
  for (auto [source, target] : llvm::zip(sources, to))
    copy(source, target);
  for (Value buffer : saved)
    release(buffer);
}

void LoopBuilder::forRange(Value from, Value to, int64_t step, function_ref<void(Value)> body) {
  auto first = constantOf(from), last = constantOf(to);
  if (first && last && *last - *first <= step)
    return *first < *last ? body(from) : void();
  auto loop = make<scf::ForOp>(from, to, index(step));
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  body(loop.getInductionVar());
}

void LoopBuilder::forEach(ArrayRef<Value> extents, function_ref<void(ArrayRef<Value>)> body) {
  if (extents.empty())
    return body({});
  forEach(extents.drop_back(), [&](ArrayRef<Value> outer) {
    forRange(index(0), extents.back(), 1, [&](Value inner) {
      SmallVector<Value> at(outer);
      at.push_back(inner);
      body(at);
    });
  });
}

void LoopBuilder::forEach(ArrayRef<int64_t> shape, function_ref<void(ArrayRef<Value>)> body) {
  forEach(llvm::map_to_vector(shape, [&](int64_t extent) { return index(extent); }), body);
}

void LoopBuilder::forEachOf(Value model, function_ref<void(Value)> body) {
  if (!isTensor(model))
    return body(nullptr);
  forRange(index(0), index(cast<ShapedType>(model.getType()).getNumElements()), 1, body);
}

Value LoopBuilder::flatten(ArrayRef<int64_t> shape, ArrayRef<Value> coordinates) {
  Value position = index(0);
  for (auto [extent, coordinate] : llvm::zip(shape, coordinates))
    position = add(mul(position, extent), coordinate);
  return position;
}

Value LoopBuilder::read(Value value, Value position) {
  if (!isTensor(value))
    return mapping.lookup(value);
  Value element = make<memref::LoadOp>(mapping.lookup(value), position);
  return resize(element, getElementTypeOrSelf(value));
}

void LoopBuilder::write(Value element, Value value, Value position) {
  if (!isTensor(value))
    return mapping.map(value, element);
  Value buffer = mapping.lookup(value);
  make<memref::StoreOp>(resize(element, getElementTypeOrSelf(buffer), false), buffer, position);
}

SmallVector<Value> LoopBuilder::inlineBody(Block &body, ValueRange arguments, ArrayRef<Value> at) {
  mapping.map(body.getArguments(), arguments);
  for (Operation &op : body.without_terminator()) {
    if (auto coordinate = dyn_cast<linalg::IndexOp>(op))
      mapping.map(coordinate.getResult(), at[coordinate.getDim()]);
    else if (isa<tensor::ExtractOp>(op))
      (void)lower(&op);
    else
      clone(op, mapping);
  }
  return llvm::map_to_vector(body.getTerminator()->getOperands(),
                             [&](Value value) { return mapping.lookup(value); });
}

void LoopBuilder::lowerMap(linalg::GenericOp op) {
  for (Value result : op.getResults())
    define(result);
  ArrayRef<int64_t> shape = shapeOf(op.getResult(0));
  forEach(shape, [&](ArrayRef<Value> at) {
    SmallVector<Value> elements;
    for (OpOperand *input : op.getDpsInputOperands()) {
      auto coordinates =
          llvm::map_to_vector(loopsOf(op.getMatchingIndexingMap(input)),
                              [&](int loop) { return loop < 0 ? index(0) : at[loop]; });
      elements.push_back(read(input->get(), flatten(shapeOf(input->get()), coordinates)));
    }
    for (auto [element, result] :
         llvm::zip(inlineBody(*op.getBody(), elements, at), op.getResults()))
      write(element, result, flatten(shape, at));
  });
}

/// Sees the sources as [outer, axis, inner], and keeps the running values in the results.
void LoopBuilder::lowerCombining(Operation *op, const Reduction &reduction, bool scans,
                                 bool reverse) {
  ArrayRef<int64_t> shape = shapeOf(reduction.sources[0]);
  int64_t length = shape[reduction.axis];
  int64_t inner = llvm::product_of(shape.drop_front(reduction.axis + 1));
  int64_t outer = llvm::product_of(shape.take_front(reduction.axis));
  auto running = llvm::map_to_vector(reduction.sources, [&](Value source) {
    return allocate(getElementTypeOrSelf(source), outer * inner * (scans ? length : 1));
  });
  auto position = [&](ArrayRef<Value> at, Value step) {
    return flatten({outer, length, inner},
                   {at[0], reverse ? sub(index(length - 1), step) : step, at[1]});
  };
  auto slot = [&](ArrayRef<Value> at, Value step) {
    return scans ? position(at, step) : flatten({outer, inner}, at);
  };
  auto keep = [&](ValueRange values, Value where) {
    for (auto [value, buffer] : llvm::zip(values, running))
      make<memref::StoreOp>(resize(value, getElementTypeOrSelf(buffer), false), buffer, where);
  };
  auto recall = [&](Value where) {
    SmallVector<Value> values;
    for (auto [buffer, source] : llvm::zip(running, reduction.sources))
      values.push_back(resize(make<memref::LoadOp>(buffer, where), getElementTypeOrSelf(source)));
    return values;
  };
  auto readAll = [&](ValueRange blocks, Value where) {
    return llvm::map_to_vector(blocks, [&](Value block) { return read(block, where); });
  };

  bool seeded = !reduction.inits.empty();
  forEach({outer, inner}, [&](ArrayRef<Value> at) {
    keep(seeded ? readAll(reduction.inits, slot(at, index(0)))
                : readAll(reduction.sources, position(at, index(0))),
         slot(at, index(0)));
  });
  forEach({outer, length - !seeded, inner}, [&](ArrayRef<Value> all) {
    Value at[] = {all[0], all[2]}, step = add(all[1], int(!seeded));
    SmallVector<Value> pair = recall(slot(at, all[1]));
    pair.append(readAll(reduction.sources, position(at, step)));
    SmallVector<Value> combined = inlineBody(*reduction.combiner, pair);
    if (auto sum = combined[0].getDefiningOp<arith::AddFOp>(); sum && seeded)
      sum.setFastmath(sum.getFastmath() | arith::FastMathFlags::reassoc);
    keep(combined, slot(at, step));
  });
  if (isTensor(op->getResult(0)))
    return mapping.map(op->getResults(), running);
  mapping.map(op->getResults(), recall(index(0)));
  for (Value buffer : running)
    release(buffer);
}

void LoopBuilder::lowerHistogram(HistogramOp op) {
  define(op);
  forEachOf(op, [&](Value bin) { write(i32(0), op, bin); });
  forEachOf(op.getSource(), [&](Value position) {
    Value bin = resize(read(op.getSource(), position), getIndexType());
    when(compare(Predicate::ult, bin, op.getType().getNumElements()),
         [&] { write(add(read(op, bin), 1), op, bin); });
  });
}

void LoopBuilder::lowerEachElement(Operation *op) {
  forEachOf(op->getOperand(0), [&](Value position) {
    IRMapping elements;
    for (Value operand : op->getOperands())
      elements.map(operand, read(operand, position));
    clone(*op, elements);
  });
}

/// Lets the runtime interrupt one of the kernel's own loops. The call costs as much as a few dozen
/// elements, so it comes only once the iterations have handled many more.
void LoopBuilder::pollInLoop(Block &body) {
  constexpr int64_t kElementsBetweenPolls = 1 << 14;
  if (!workUntilPoll) {
    InsertionGuard guard(*this);
    setInsertionPointToStart(entry);
    workUntilPoll = make<LLVM::AllocaOp>(getType<LLVM::LLVMPointerType>(), getI32Type(), i32(1), 4);
    make<LLVM::StoreOp>(i32(kElementsBetweenPolls), workUntilPoll);
  }
  int64_t work = 1;
  for (Operation &op : body)
    for (Value value : llvm::concat<Value>(op.getOperands(), op.getResults()))
      work = std::max(work, llvm::product_of(shapeOf(value)));
  Value left = sub(make<LLVM::LoadOp>(getI32Type(), workUntilPoll), work);
  make<LLVM::StoreOp>(left, workUntilPoll);
  when(less(left, 0), [&] {
    (void)callExternal(*this, "blockdsl.poll", nullptr, {});
    make<LLVM::StoreOp>(i32(kElementsBetweenPolls), workUntilPoll);
  });
}

/// Blocks that pass through control flow live in buffers that the op owns; scalars stay operands.
LogicalResult LoopBuilder::lowerControl(Operation *op) {
  auto scalars = [&](ValueRange values) {
    SmallVector<Value> kept;
    for (Value value : values)
      if (!isTensor(value))
        kept.push_back(mapping.lookup(value));
    return kept;
  };
  auto buffers = [&](ValueRange values) {
    return llvm::map_to_vector(llvm::make_filter_range(values, isTensor),
                               [&](Value block) { return mapping.lookup(block); });
  };
  auto defineAll = [&](ValueRange values) {
    return llvm::map_to_vector(llvm::make_filter_range(values, isTensor),
                               [&](Value block) { return define(block); });
  };
  auto isScalar = [](Value value) { return !isTensor(value); };

  SmallVector<Value> results = defineAll(op->getResults());
  bool isWhile = isa<scf::WhileOp>(op);
  SmallVector<Value> carried = isWhile ? defineAll(op->getRegion(0).getArguments()) : results;
  assign(buffers(op->getOperands()), carried);
  auto oldResults = llvm::filter_to_vector(op->getResults(), isScalar);
  OperationState state(getLoc(), op->getName(), scalars(op->getOperands()),
                       llvm::map_to_vector(oldResults, [](Value v) { return v.getType(); }));
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *lowered = create(state);
  lowered->copyProperties(op->getPropertiesStorage());
  mapping.map(oldResults, lowered->getResults());

  for (auto [from, to] : llvm::zip(op->getRegions(), lowered->getRegions())) {
    if (from.empty())
      continue;
    InsertionGuard guard(*this);
    Block *block = createBlock(&to);
    for (Value argument : llvm::make_filter_range(from.getArguments(), isScalar))
      mapping.map(argument, block->addArgument(argument.getType(), argument.getLoc()));
    Operation *end = from.front().getTerminator();
    bool leaves = isa<scf::ConditionOp>(end);
    mapping.map(llvm::make_filter_range(from.getArguments(), isTensor), leaves ? carried : results);
    if (isa<LoopLikeOpInterface>(op) && !leaves)
      pollInLoop(from.front());
    if (failed(lowerBlock(from.front())))
      return failure();
    assign(buffers(end->getOperands()), leaves ? results : carried);
    create(end->getLoc(), end->getName().getIdentifier(), scalars(end->getOperands()));
  }
  if (isWhile)
    for (Value buffer : carried)
      release(buffer);
  return success();
}

LogicalResult LoopBuilder::lower(Operation *op) {
  setLoc(op->getLoc());
  auto generic = dyn_cast<linalg::GenericOp>(op);
  auto contract = dyn_cast<linalg::ContractOp>(op);
  if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
    return lowerControl(op);
  if (generic && isMap(generic)) {
    lowerMap(generic);
  } else if (auto product = contract ? Product::of(contract) : std::nullopt) {
    lowerProduct(*product, op->getResult(0));
  } else if (auto reduction = Reduction::of(op)) {
    lowerCombining(op, *reduction, false, false);
  } else if (auto scan = dyn_cast<ScanOp>(op)) {
    lowerCombining(op, {scan.getSources(), {}, int(scan.getAxis()), scan.getBody()}, true,
                   scan.getReverse());
  } else if (auto histogram = dyn_cast<HistogramOp>(op)) {
    lowerHistogram(histogram);
  } else if (auto access = Access::of(op)) {
    lowerAccess(*access);
  } else if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    auto at = llvm::map_to_vector(extract.getIndices(), [&](Value v) { return mapping.lookup(v); });
    Value block = extract.getTensor();
    mapping.map(extract.getResult(), read(block, flatten(shapeOf(block), at)));
  } else if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op)) {
    copy(mapping.lookup(op->getOperand(0)), define(op->getResult(0)));
  } else if (isa<InlinePtxOp>(op)) {
    return emitKernelError(op->getLoc()) << "inline PTX runs only on a GPU";
  } else if (isa<tensor::EmptyOp>(op)) {
    auto isOutput = [](OpOperand &use) {
      auto user = dyn_cast<linalg::GenericOp>(use.getOwner());
      return user && user.isDpsInit(&use);
    };
    if (!llvm::all_of(op->getUses(), isOutput))
      define(op->getResult(0));
  } else if (isa<PrintOp, AssertOp>(op) && op->getNumOperands() > 0) {
    lowerEachElement(op);
  } else if (llvm::any_of(op->getOperands(), isTensor) ||
             llvm::any_of(op->getResults(), isTensor)) {
    return op->emitOpError("has no lowering for the CPU: run --block-to-linalg first");
  } else if (!isa<BarrierOp>(op)) {
    clone(*op, mapping);
  }
  return success();
}

LogicalResult LoopBuilder::lowerBlock(Block &block) {
  DenseMap<Operation *, SmallVector<Value>> dying;
  for (Operation &op : block.without_terminator()) {
    if (failed(lower(&op)))
      return failure();
    for (Value result : llvm::make_filter_range(op.getResults(), isTensor)) {
      Operation *last = &op;
      for (Operation *user : result.getUsers())
        if (Operation *here = block.findAncestorOpInBlock(*user); last->isBeforeInBlock(here))
          last = here;
      if (Value buffer = mapping.lookupOrNull(result))
        dying[last].push_back(buffer);
    }
    for (Value buffer : dying.lookup(&op))
      release(buffer);
  }
  return success();
}

LogicalResult LoopBuilder::lowerKernel(func::FuncOp kernel) {
  Block &old = kernel.front();
  entry = createBlock(&kernel.getBody(), kernel.getBody().end());
  for (Value argument : old.getArguments())
    mapping.map(argument, entry->addArgument(argument.getType(), argument.getLoc()));
  if (failed(lowerBlock(old)))
    return failure();
  make<func::ReturnOp>();
  old.erase();
  return success();
}

namespace {
struct LowerToLoops : impl::BlockLowerToLoopsBase<LowerToLoops> {
  using Base::Base;
  void runOnOperation() override {
    func::FuncOp kernel = findKernel(getOperation());
    LoopBuilder b(getOperation());
    b.checks = check;
    if (!kernel || failed(b.lowerKernel(kernel)))
      return signalPassFailure();
    numBytes += b.stackBytes;
    ArrayAttr sites = check ? b.getArrayAttr(b.sites) : nullptr;
    annotation::hostLaunch.set(getOperation(), b.getAttr<HostLaunchAttr>(b.stackBytes, sites));
  }
};
} // namespace
} // namespace mlir::block
