#include "lib/Transforms/CPU/Placement.h"

#include "lib/Analysis/Access.h"
#include "lib/Analysis/ControlFlow.h"

namespace mlir::block {

/// A product repeats the code for its accumulator in each register of its tile.
static constexpr size_t kLargestDeferredAccumulator = 4;

static bool isWorthDeferring(linalg::GenericOp op) {
  if (!isMap(op) || op.getNumResults() != 1 || !isMemoryEffectFree(op))
    return false;
  if (isView(op) || indexOnlyProducer(op.getResult(0)))
    return true;
  if (!op->hasOneUse() || op->user_begin()->getBlock() != op->getBlock())
    return false;
  Operation *reader = *op->user_begin();
  if (auto product = dyn_cast<linalg::ContractOp>(reader))
    return !product.isDpsInit(&*op->use_begin()) ||
           llvm::hasNItemsOrLess(*op.getBody(), kLargestDeferredAccumulator);
  return Access::of(reader) || Reduction::of(reader) || isa<ScanOp>(reader);
}

linalg::GenericOp Placement::deferred(Value block) {
  auto [found, isNew] = maps.try_emplace(block);
  if (auto op = block.getDefiningOp<linalg::GenericOp>(); isNew && op && isWorthDeferring(op))
    found->second = op;
  return found->second;
}

bool Placement::isReadThrough(Value block) {
  constexpr int64_t kWidestVector = 16;
  auto collapse = block.getDefiningOp<tensor::CollapseShapeOp>();
  linalg::GenericOp source = collapse ? deferred(collapse.getSrc()) : nullptr;
  if (!source || !isView(source) || shapeOf(block).empty() ||
      collapse.getReassociationIndices().back().size() > 1 || shapeOf(block).back() < kWidestVector)
    return false;
  return llvm::all_of(block.getUses(), [&](OpOperand &use) {
    auto map = dyn_cast<linalg::GenericOp>(use.getOwner());
    return map && isMap(map) && map.isDpsInput(&use) && !isView(map) &&
           map.getMatchingIndexingMap(&use).isIdentity();
  });
}

Operation *Placement::lastRead(Value block) {
  if (auto found = lastReads.find(block); found != lastReads.end())
    return found->second;
  Operation *last = nullptr;
  for (Operation *user : block.getUsers()) {
    Operation *reader = block.getParentBlock()->findAncestorOpInBlock(*user);
    if (isReshape(reader) || (reader->getNumResults() == 1 && deferred(reader->getResult(0))))
      if (Operation *later = lastRead(reader->getResult(0)))
        reader = later;
    if (!last || last->isBeforeInBlock(reader))
      last = reader;
  }
  return lastReads[block] = last;
}

bool Placement::reads(Value block, function_ref<bool(Value)> test) {
  auto through = [&](Value source) { return reads(source, test); };
  if (linalg::GenericOp op = deferred(block))
    return llvm::any_of(op.getInputs(), through) || llvm::any_of(extractedBlocks(op), through);
  Operation *source = block.getDefiningOp();
  return (!isReadThrough(block) && test(block)) ||
         (isReshape(source) && through(source->getOperand(0)));
}

bool Placement::readsElementwise(Operation *op, Value carried) {
  auto readsCarried = [&](Value block) {
    return reads(block, [&](Value stored) { return stored == carried; });
  };
  auto isInStep = [&](Value block) {
    return block == carried || (deferred(block) && readsElementwise(deferred(block), carried));
  };
  if (auto product = dyn_cast<linalg::ContractOp>(op))
    return llvm::none_of(product.getInputs(), readsCarried) && isInStep(product.getOutputs()[0]);
  auto map = cast<linalg::GenericOp>(op);
  return llvm::none_of(extractedBlocks(map), readsCarried) &&
         llvm::all_of(map.getDpsInputOperands(), [&](OpOperand *input) {
           return !readsCarried(input->get()) ||
                  (map.getMatchingIndexingMap(input).isIdentity() && isInStep(input->get()));
         });
}

Value Placement::overwrittenBy(Value result) {
  Operation *op = result.getDefiningOp();
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  if (!loop)
    return nullptr;
  for (auto [next, carried] : llvm::zip(loop.getYieldedValues(), loop.getRegionIterArgs())) {
    if (next != result)
      continue;
    Operation *last = lastRead(carried);
    if (!last || last->isBeforeInBlock(op) || (last == op && readsElementwise(op, carried)))
      return carried;
  }
  return nullptr;
}

/// Whether a map can run on garbage, as it cannot if that gives it a coordinate or a trip count.
static bool takesAnyElements(linalg::GenericOp map) {
  return !containsOp<tensor::ExtractOp, LoopLikeOpInterface>(map);
}

std::optional<SetVector<Value>> limitsOfStores(Value block, int axis) {
  constexpr size_t kMostBlocksFollowed = 256;
  SetVector<Value> limits;
  SetVector<std::pair<Value, int>> reached;
  reached.insert({block, axis});
  for (size_t i = 0; i < reached.size(); ++i) {
    auto [value, along] = reached[i];
    for (OpOperand &use : value.getUses()) {
      Operation *user = use.getOwner();
      ValueRange results = user->getResults();
      SmallVector<Value, 2> ports = flowsOutOf(use);
      int next = -1;
      if (auto store = dyn_cast<StoreTileOp>(user); store && &use == &store.getValueMutable()) {
        limits.insert(store.getLimits()[along]);
        continue;
      }
      if (!ports.empty()) {
        results = ports;
        next = along;
      } else if (auto reduction = Reduction::of(user); reduction && isa<linalg::ReduceOp>(user)) {
        bool isSource = use.getOperandNumber() == 0;
        next = !isSource                  ? along
               : along == reduction->axis ? -1
                                          : along - (along > reduction->axis);
      } else if (auto map = dyn_cast<linalg::GenericOp>(user);
                 map ? takesAnyElements(map) : isa<linalg::ContractOp>(user)) {
        next = loopsOf(cast<linalg::LinalgOp>(user).getMatchingIndexingMap(&use))[along];
      }
      if (next < 0 || next >= int(shapeOf(results[0]).size()) || i > kMostBlocksFollowed)
        return std::nullopt;
      for (Value result : results)
        reached.insert({result, next});
    }
  }
  return limits;
}

} // namespace mlir::block
