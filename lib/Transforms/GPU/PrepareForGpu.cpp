// Rewrites the two forms that thread layouts cannot express. A reshape, which is a collapse and an
// expansion, becomes one `block.convert`. A reverse scan becomes a forward one between two flips.

#include "lib/Transforms/Linalg/Maps.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKPREPAREFORGPU
#include "lib/Transforms/Passes.h.inc"

namespace {

/// Layouts are chosen for a whole reshape, not for the flat block in the middle of one.
void mergeReshape(Operation *op) {
  Value source = op->getOperand(0);
  auto first = source.getDefiningOp<ConvertOp>();
  ScalarBuilder b(op);
  op->replaceAllUsesWith(
      b.make<ConvertOp>(op->getResultTypes()[0], first ? first.getSource() : source));
  op->erase();
  if (first && first->use_empty())
    first.erase();
}

/// Padding lies at the end of an axis, where only a forward scan can ignore it.
void scanForwards(ScanOp scan) {
  ScalarBuilder b(scan);
  auto flip = [&](Value block) {
    return buildBlock(b, block.getType(), [&] {
      SmallVector<Value> at;
      for (auto [axis, extent] : llvm::enumerate(shapeOf(block))) {
        Value coordinate = b.make<linalg::IndexOp>(axis);
        at.push_back(axis == scan.getAxis() ? b.sub(b.index(extent - 1), coordinate) : coordinate);
      }
      return b.make<tensor::ExtractOp>(block, at);
    });
  };
  Operation *forwards = b.clone(*scan);
  cast<ScanOp>(forwards).setReverse(false);
  b.setInsertionPoint(forwards);
  forwards->setOperands(llvm::map_to_vector(scan.getSources(), flip));
  b.setInsertionPoint(scan);
  scan->replaceAllUsesWith(llvm::map_to_vector(forwards->getResults(), flip));
  scan.erase();
}

struct PrepareForGpu : impl::BlockPrepareForGpuBase<PrepareForGpu> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
        mergeReshape(op);
      else if (auto scan = dyn_cast<ScanOp>(op); scan && scan.getReverse())
        scanForwards(scan);
    });
  }
};

} // namespace
} // namespace mlir::block
