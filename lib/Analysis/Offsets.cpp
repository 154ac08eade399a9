#include "lib/Analysis/Offsets.h"

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Ranges.h"

namespace mlir::block {

SmallVector<OpOperand *, 2> signedSourcesOf(Value value) {
  Operation *op = ownerOf(value);
  auto operands = [&](size_t first, size_t count) {
    return llvm::to_vector<2>(llvm::make_pointer_range(op->getOpOperands().slice(first, count)));
  };
  if (auto loop = dyn_cast<scf::ForOp>(op); loop && value == loop.getInductionVar())
    return loop.getUnsignedCmp() ? operands(0, 0) : operands(0, 3);
  if (isa<BlockArgument>(value) || isa<RegionBranchOpInterface>(op))
    return flowsInto(value);
  if (isa<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::DivSIOp, arith::RemSIOp,
          arith::MinSIOp, arith::MaxSIOp, arith::ExtSIOp, SplatOp, BroadcastOp, ExpandDimsOp,
          ReshapeOp, PermuteOp, SliceOp, ConcatOp, ItemOp, MultipleOfOp, PromiseOp>(op))
    return operands(0, op->getNumOperands());
  if (isa<arith::SelectOp>(op))
    return operands(1, 2);
  if (isa<GatherOp>(op))
    return operands(0, 1);
  // A shift by a constant is a product.
  auto shift = isa<arith::ShLIOp>(op) ? constantOf(op->getOperand(1)) : std::nullopt;
  return operands(0, shift && *shift >= 0 && *shift < 31 ? 2 : 0);
}

static void addWithSources(SetVector<Value> &values, ValueRange offsets, bool throughDivisions) {
  size_t next = values.size();
  values.insert_range(offsets);
  for (; next < values.size(); ++next)
    if (throughDivisions ||
        !isa_and_nonnull<arith::DivSIOp, arith::RemSIOp>(values[next].getDefiningOp()))
      for (OpOperand *source : signedSourcesOf(values[next]))
        values.insert(source->get());
}

Offsets::Offsets(Operation *scope) {
  scope->walk([&](Operation *op) { addFrom(op); });
}

void Offsets::addFrom(Operation *op) {
  SmallVector<Value> offsets;
  TypeSwitch<Operation *>(op)
      .Case([&](AddPtrOp op) { offsets.push_back(op.getOffset()); })
      .Case<LoadTileOp, StoreTileOp>([&](auto op) { offsets = op.getStrides(); })
      .Case([&](PtrCastOp op) {
        if (getElementTypeOrSelf(op.getSource()).isInteger())
          offsets.push_back(op.getSource());
      });
  addWithSources(feeding, offsets, /*throughDivisions=*/true);
  addWithSources(terms, offsets, /*throughDivisions=*/false);
}

} // namespace mlir::block
