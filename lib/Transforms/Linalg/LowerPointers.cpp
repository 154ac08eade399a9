// Turns each pointer into an i64 byte address, and each `block.addptr` into a product and a sum.
// Offsets are signed. The ops that only change a pointer's type, or say something about a value,
// are replaced by their operand.

#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKLOWERPOINTERS
#include "lib/Transforms/Passes.h.inc"

namespace {

Type lowered(Type type) {
  if (!isa<PointerType>(getElementTypeOrSelf(type)))
    return type;
  return withElement(type, IntegerType::get(type.getContext(), 64));
}

struct LowerPointers : impl::BlockLowerPointersBase<LowerPointers> {
  void runOnOperation() override {
    SmallVector<std::pair<AddPtrOp, int64_t>> advances;
    getOperation()->walk([&](AddPtrOp op) {
      auto pointer = cast<PointerType>(getElementTypeOrSelf(op.getType()));
      advances.emplace_back(op, elementBytes(pointer.getPointee()));
    });
    getOperation()->walk([](Operation *op) {
      for (Value result : op->getResults())
        result.setType(lowered(result.getType()));
      for (Region &region : op->getRegions())
        for (Value argument : region.getArguments())
          argument.setType(lowered(argument.getType()));
      if (auto function = dyn_cast<func::FuncOp>(op))
        function.setType(FunctionType::get(
            op->getContext(), llvm::map_to_vector(function.getArgumentTypes(), lowered),
            llvm::map_to_vector(function.getResultTypes(), lowered)));
      if (isa<PtrCastOp, MultipleOfOp, PromiseOp, AsSignedOp>(op)) {
        op->replaceAllUsesWith(op->getOperands());
        op->erase();
      }
    });
    for (auto [op, bytes] : advances) {
      ScalarBuilder b(op);
      Value offset = b.mul(b.resize(op.getOffset(), op.getType()), bytes);
      op.replaceAllUsesWith(b.add(op.getPointer(), offset));
      op.erase();
    }
  }
};

} // namespace
} // namespace mlir::block
