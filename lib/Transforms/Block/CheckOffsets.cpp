// For checked launches. Each 32-bit offset is computed again in 64 bits. If the two differ, the
// address gets a mark that lies in no array, by which the checker can name the overflow.

#include "lib/Runtime/Checker.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKCHECKOFFSETS
#include "lib/Transforms/Passes.h.inc"

namespace {

/// Repeats 32-bit sums and products in 64 bits.
class Widener {
public:
  Value widen(Value narrow, int depth = 0) {
    if (Value known = wide.lookup(narrow))
      return known;
    ScalarBuilder b(narrow.getLoc(), OpBuilder(narrow.getContext()));
    Type type = withElement(narrow.getType(), b.getI64Type());
    Operation *op = narrow.getDefiningOp();
    if (depth > 64 || !isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp, SplatOp,
                                       BroadcastOp, ExpandDimsOp, PermuteOp, ReshapeOp>(op)) {
      b.setInsertionPointAfterValue(narrow);
      return wide[narrow] = b.resize(narrow, type);
    }
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value v) { return widen(v, depth + 1); });
    b.setInsertionPoint(op);
    return wide[narrow] =
               b.create(op->getLoc(), op->getName().getIdentifier(), operands, type, op->getAttrs())
                   ->getResult(0);
  }

private:
  DenseMap<Value, Value> wide;
};

struct CheckOffsets : impl::BlockCheckOffsetsBase<CheckOffsets> {
  void runOnOperation() override {
    Widener widener;
    getOperation()->walk([&](PtrCastOp op) {
      if (getElementTypeOrSelf(op.getSource()).isInteger())
        annotation::foreignPointers.set(op->getParentOfType<ModuleOp>());
    });
    getOperation()->walk([&](AddPtrOp op) {
      Value offset = op.getOffset();
      if (auto extension = offset.getDefiningOp<arith::ExtSIOp>())
        offset = extension.getIn();
      if (!getElementTypeOrSelf(offset).isInteger(32))
        return;
      Value exact = widener.widen(offset);
      ScalarBuilder b(op);
      Value actual = b.resize(offset, exact.getType());
      int64_t mark =
          blockdsl::kOverflowMark /
          elementBytes(cast<PointerType>(getElementTypeOrSelf(op.getType())).getPointee());
      op.getOffsetMutable().assign(b.select(b.equal(actual, exact), actual, mark));
    });
  }
};

} // namespace
} // namespace mlir::block
