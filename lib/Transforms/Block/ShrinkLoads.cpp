// Where runs of neighbours have one address, one mask and one `other`, only the first of each run
// is loaded, and then repeated:
//
//     x = load(p + arange(64) // 8)       firsts = load(p + arange(8))
//                                         x = firsts[:, None].broadcast(8, 8).reshape(64)

#include "lib/Analysis/Fragments.h"
#include "lib/Analysis/Runs.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKSHRINKLOADS
#include "lib/Transforms/Passes.h.inc"

namespace {

/// Computes every `step`th element of blocks of indices along one axis, and no others.
class Sampler {
public:
  Sampler(ScalarBuilder &b, int64_t step, Offsets &offsets) : b(b), step(step), offsets(offsets) {}

  /// Null if the block is not just index arithmetic.
  Value sample(Value block, int axis, int depth = 0) {
    if (!isTensor(block) || shapeOf(block)[axis] == 1)
      return block;
    if (auto found = samples.find({block, axis}); found != samples.end())
      return found->second;
    Value made = block.getDefiningOp() && depth < 64 ? build(block, axis, depth) : nullptr;
    return samples[{block, axis}] = made;
  }

private:
  Value build(Value block, int axis, int depth) {
    Operation *op = block.getDefiningOp();
    Shape shape(shapeOf(block));
    shape[axis] /= step;
    auto type = cast<RankedTensorType>(block.getType()).clone(shape);
    if (SplatElementsAttr constant; matchPattern(block, m_Constant(&constant)))
      return b.constant(constant.resizeSplat(type));
    if (auto promise = dyn_cast<PromiseOp>(op))
      return sample(promise.getSource(), axis, depth + 1);
    if (isa<ArangeOp>(op))
      return b.mul(b.make<ArangeOp>(type), step);
    if (auto expand = dyn_cast<ExpandDimsOp>(op))
      axis -= axis > int(expand.getAxis());
    else if (auto permute = dyn_cast<PermuteOp>(op))
      axis = permute.getOrder()[axis];
    else if (!isa<SplatOp, BroadcastOp, AddPtrOp, AsSignedOp>(op) &&
             !isa<arith::ArithDialect>(op->getDialect()))
      return nullptr;
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value v) { return sample(v, axis, depth + 1); });
    if (op->getNumResults() != 1 || operands.empty() || llvm::is_contained(operands, nullptr))
      return nullptr;
    Operation *copy = b.clone(*op);
    copy->setOperands(operands);
    copy->getResult(0).setType(type);
    offsets.addFrom(copy);
    return copy->getResult(0);
  }

  ScalarBuilder &b;
  int64_t step;
  Offsets &offsets;
  DenseMap<std::pair<Value, int>, Value> samples;
};

/// Gives the smaller load that takes this one's place, or else this one.
LoadOp shrink(LoadOp load, int axis, RunAnalysis &runs) {
  Shape shape(shapeOf(load));
  int64_t step = 1;
  auto repeats = [&](Value operand) {
    return matchPattern(operand, m_Constant())
               ? isa<SplatElementsAttr>(operand.getDefiningOp()->getAttr("value"))
               : runs.get(operand, axis, 2 * step).isUniform();
  };
  while (shape[axis] % (2 * step) == 0 && llvm::all_of(load->getOperands(), repeats))
    step *= 2;
  if (step == 1)
    return load;
  ScalarBuilder b(load);
  Sampler sampler(b, step, runs.offsets);
  auto operands =
      llvm::map_to_vector(load->getOperands(), [&](Value v) { return sampler.sample(v, axis); });
  if (llvm::is_contained(operands, nullptr))
    return load;

  auto type = cast<RankedTensorType>(load.getType());
  auto smaller = cast<LoadOp>(b.clone(*load));
  smaller->setOperands(operands);
  shape[axis] /= step;
  Value block = smaller.getResult();
  block.setType(type.clone(shape));
  if (shape[axis] > 1) {
    shape.insert(shape.begin() + axis + 1, 1);
    block = b.make<ExpandDimsOp>(type.clone(shape), block, axis + 1);
    shape[axis + 1] = step;
    block = b.make<ReshapeOp>(type, b.make<BroadcastOp>(type.clone(shape), block));
  } else {
    block = b.make<BroadcastOp>(type, block);
  }
  load.replaceAllUsesWith(block);
  return smaller;
}

struct ShrinkLoads : impl::BlockShrinkLoadsBase<ShrinkLoads> {
  void runOnOperation() override {
    RunAnalysis runs(getOperation());
    // The analysis knows values by their addresses, so nothing is erased while it is in use.
    SmallVector<LoadOp> replaced;
    getOperation()->walk([&](LoadOp load) {
      for (int axis = 0; !load.getIsVolatile() && axis < int(shapeOf(load).size()); ++axis)
        if (LoadOp smaller = shrink(load, axis, runs); smaller != load)
          replaced.push_back(std::exchange(load, smaller));
    });
    numShrunk += replaced.size();
    for (LoadOp load : replaced)
      load.erase();
  }
};

} // namespace
} // namespace mlir::block
