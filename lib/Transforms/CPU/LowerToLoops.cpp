// Turns each op on blocks into loops over the host's vectors. This file has the walk over the
// kernel, its control flow, and the ops that are plain loops.
//
// A loop or a branch owns the buffers of the blocks that it carries or gives. Its terminators copy
// into them, unless a block was computed there in the first place.

#include "lib/Analysis/Programs.h"
#include "lib/Transforms/CPU/Loops.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Passes.h"
#include "llvm/TargetParser/Host.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKLOWERTOLOOPS
#include "lib/Transforms/Passes.h.inc"

void LoopBuilder::lowerMap(linalg::GenericOp op) {
  ArrayRef<int64_t> shape = shapeOf(op.getResult(0));
  lineUpInputs(op, lastLongAxis(shape));
  for (Value result : op.getResults())
    defineOver(result);
  forEachInOrder(shape, [&](const Point &at) {
    for (auto [result, values] : llvm::zip(op.getResults(), evaluate(op, at)))
      setElements(result, at, spread(values));
  });
}

/// An expansion splits strides, and a collapse needs those of a row-major block.
void LoopBuilder::lowerReshape(Operation *op) {
  Value source = op->getOperand(0), result = op->getResult(0);
  const Memory *memory = memoryOf(source);
  auto expansion = dyn_cast<tensor::ExpandShapeOp>(op);
  Type type = getElementTypeOrSelf(source);
  if (placement.isReadThrough(result))
    return;
  if (!memory || (!expansion && !isRowMajor(*memory)))
    return copy(source, packedAt(define(result).base, shapeOf(source), type));
  Memory same = packedAt(memory->base, shapeOf(result), type);
  if (expansion)
    for (auto [stride, axes] : llvm::zip(memory->strides, expansion.getReassociationIndices())) {
      Value next = stride;
      for (int64_t axis : llvm::reverse(axes))
        same.strides[axis] = std::exchange(next, mul(next, same.shape[axis]));
    }
  memories[result] = same;
}

void LoopBuilder::lowerHistogram(HistogramOp op) {
  Memory bins = define(op);
  forEachInOrder(bins.shape, [&](const Point &at) { write(i32(0), bins, at); });
  forEach(shapeOf(op.getSource()), [&](const Point &at) {
    Value bin = resize(vectorOf(op.getSource(), at), getIndexType());
    when(compare(Predicate::ult, bin, bins.shape[0]),
         [&] { write(add(read(bins, {bin}).value, 1), bins, {bin}); });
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
  auto isScalar = [](Value value) { return !isTensor(value); };
  auto newScalars = [&](ValueRange values) {
    return llvm::map_to_vector(llvm::make_filter_range(values, isScalar),
                               [&](Value value) { return scalars.lookup(value); });
  };
  auto blocksOf = [](ValueRange values) { return llvm::filter_to_vector(values, isTensor); };
  auto defineAll = [&](ValueRange values) {
    return llvm::map_to_vector<1>(blocksOf(values), [&](Value block) { return define(block); });
  };

  SmallVector<Memory, 1> results = defineAll(op->getResults());
  ValueRange tested = isa<scf::WhileOp>(op) ? op->getRegion(0).getArguments() : ValueRange();
  SmallVector<Memory, 1> carried = isa<scf::WhileOp>(op) ? defineAll(tested) : results;
  assign(blocksOf(op->getOperands()), carried);
  auto oldResults = llvm::filter_to_vector(op->getResults(), isScalar);
  OperationState state(getLoc(), op->getName(), newScalars(op->getOperands()),
                       llvm::map_to_vector(oldResults, [](Value v) { return v.getType(); }));
  for (unsigned i = 0; i < op->getNumRegions(); ++i)
    state.addRegion();
  Operation *lowered = create(state);
  lowered->copyProperties(op->getPropertiesStorage());
  scalars.map(oldResults, lowered->getResults());

  for (auto [from, to] : llvm::zip(op->getRegions(), lowered->getRegions())) {
    if (from.empty())
      continue;
    InsertionGuard guard(*this);
    Block *block = createBlock(&to);
    for (Value argument : llvm::make_filter_range(from.getArguments(), isScalar))
      scalars.map(argument, block->addArgument(argument.getType(), argument.getLoc()));
    Operation *end = from.front().getTerminator();
    bool leaves = isa<scf::ConditionOp>(end);
    for (auto [argument, memory] :
         llvm::zip(blocksOf(from.getArguments()), leaves ? carried : results))
      memories[argument] = memory;
    if (isa<LoopLikeOpInterface>(op) && !leaves)
      pollInLoop(from.front());
    if (failed(lowerBlock(from.front(), leaves ? results : carried)))
      return failure();
    create(end->getLoc(), end->getName().getIdentifier(), newScalars(end->getOperands()));
  }
  for (Value block : blocksOf(tested))
    release(owned[block]);
  return success();
}

/// Whether an op within a region of this one's body uses a block.
static bool usesBlocksDeepInside(Operation *op) {
  bool uses = false;
  op->walk([&](Operation *inner) {
    bool isDeep = inner != op && inner->getParentOp() != op;
    uses |= isDeep && llvm::any_of(inner->getOperands(), isTensor);
  });
  return uses;
}

LogicalResult LoopBuilder::lower(Operation *op) {
  setLoc(op->getLoc());
  auto generic = dyn_cast<linalg::GenericOp>(op);
  auto contract = dyn_cast<linalg::ContractOp>(op);
  if (isa<scf::ForOp, scf::IfOp, scf::WhileOp>(op))
    return lowerControl(op);
  if (usesBlocksDeepInside(op))
    return op->emitOpError("reads a tensor within a region of its body");
  if (generic && isMap(generic)) {
    if (!placement.deferred(generic.getResult(0)))
      lowerMap(generic);
  } else if (auto product = contract ? Product::of(contract) : std::nullopt) {
    lowerProduct(*product, op->getResult(0));
  } else if (auto reduction = Reduction::of(op)) {
    lowerReduction(op, *reduction);
  } else if (auto scan = dyn_cast<ScanOp>(op)) {
    combineInOrder(op, {scan.getSources(), {}, int(scan.getAxis()), scan.getBody()});
  } else if (auto histogram = dyn_cast<HistogramOp>(op)) {
    lowerHistogram(histogram);
  } else if (auto access = Access::of(op)) {
    lowerAccess(*access);
  } else if (auto extract = dyn_cast<tensor::ExtractOp>(op)) {
    Point at;
    for (Value coordinate : extract.getIndices())
      at.push_back(scalars.lookup(coordinate));
    scalars.map(extract.getResult(), vectorOf(extract.getTensor(), at));
  } else if (isReshape(op)) {
    lowerReshape(op);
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
    forEach(shapeOf(op->getOperand(0)), [&](const Point &at) {
      apply(*op, [&](Value operand) { return elementsOf(operand, at); });
    });
  } else if (llvm::any_of(op->getOperands(), isTensor) ||
             llvm::any_of(op->getResults(), isTensor)) {
    return op->emitOpError("has no lowering for the CPU: run --block-to-linalg first");
  } else if (!isa<BarrierOp>(op)) {
    clone(*op, scalars);
  }
  return success();
}

LogicalResult LoopBuilder::lowerBlock(Block &block, ArrayRef<Memory> targets) {
  DenseMap<Operation *, SmallVector<Value>> dying;
  auto releaseAfter = [&](Operation *op) {
    for (Value buffer : dying.lookup(op))
      release(buffer);
  };
  for (Operation &op : block.without_terminator()) {
    if (failed(lower(&op)))
      return failure();
    releaseTemporaries();
    for (Value result : op.getResults())
      if (Value buffer = owned.lookup(result))
        dying[placement.lastRead(result) ? placement.lastRead(result) : &op].push_back(buffer);
    releaseAfter(&op);
  }
  assign(llvm::filter_to_vector(block.back().getOperands(), isTensor), targets);
  releaseAfter(&block.back());
  return success();
}

LogicalResult LoopBuilder::lowerKernel() {
  Block &old = kernel.front();
  entry = createBlock(&kernel.getBody(), kernel.getBody().end());
  for (Value argument : old.getArguments())
    scalars.map(argument, entry->addArgument(argument.getType(), argument.getLoc()));
  if (failed(lowerBlock(old, {})))
    return failure();
  make<func::ReturnOp>();
  old.erase();
  removeDeadCode(kernel);
  return success();
}

namespace {

int64_t vectorBytesOfHost() {
  static const llvm::StringMap<bool> features = llvm::sys::getHostCPUFeatures();
  return features.lookup("avx512bw") ? 64 : features.lookup("avx") ? 32 : 16;
}

struct LowerToLoops : impl::BlockLowerToLoopsBase<LowerToLoops> {
  using Base::Base;
  void runOnOperation() override {
    int64_t bytes = vectorBytes != 0 ? vectorBytes : vectorBytesOfHost();
    if (!llvm::is_contained({16, 32, 64}, bytes)) {
      getOperation().emitError("vector-bytes must be 16, 32 or 64");
      return signalPassFailure();
    }
    func::FuncOp kernel = findKernel(getOperation());
    if (!kernel)
      return signalPassFailure();
    bool inOrder = mayWaitForOthers(kernel);
    LoopBuilder b(kernel, bytes, check);
    if (failed(b.lowerKernel()))
      return signalPassFailure();
    numBytes += b.stackBytes;
    ArrayAttr sites = check ? b.getArrayAttr(b.sites) : nullptr;
    annotation::hostLaunch.set(getOperation(),
                               b.getAttr<HostLaunchAttr>(b.stackBytes, sites, inOrder));
  }
};

} // namespace
} // namespace mlir::block
