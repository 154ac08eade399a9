#include "lib/Workarounds/Ptxas.h"

namespace mlir::block {

SmallVector<Value> pin(ScalarBuilder &b, ValueRange values) {
  return b.make<PtxPinOp>(values.getTypes(), values).getResults();
}

Value showUniform(ScalarBuilder &b, Value value) {
  return b.make<gpu::ShuffleOp>(value, b.i32(0), b.i32(blockdsl::kWarpSize), gpu::ShuffleMode::IDX)
      .getShuffleResult();
}

void waitForBarrier(ScalarBuilder &b, Value barrier, Value parity) {
  auto loop = b.make<scf::WhileOp>(TypeRange(), ValueRange());
  OpBuilder::InsertionGuard guard(b);
  b.createBlock(&loop.getBefore());
  Value passed = b.make<NVVM::MBarrierTryWaitOp>(b.getI1Type(), barrier, parity, Value());
  b.make<scf::ConditionOp>(b.bitXor(passed, 1), ValueRange());
  b.createBlock(&loop.getAfter());
  b.make<scf::YieldOp>();
}

bool isLongDivision(Operation *op) {
  return isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op) &&
         op->getResult(0).getType().isSignlessInteger() && !constantOf(op->getOperand(1));
}

void finishDivisions(ScalarBuilder &b, ValueRange values) {
  Value mixed;
  for (Value value : values)
    if (isLongDivision(value.getDefiningOp())) {
      Value word = b.resize(value, b.getI32Type());
      mixed = mixed ? b.bitXor(mixed, word) : word;
    }
  if (mixed)
    b.when(b.equal(mixed, INT32_MIN), [&] { b.make<NVVM::NanosleepOp>(b.i32(0)); });
}

Value convertToF32(ScalarBuilder &b, Value integer, bool isSigned) {
  StringRef text = isSigned ? "cvt.rn.f32.s32 $0, $1;" : "cvt.rn.f32.u32 $0, $1;";
  return b
      .make<LLVM::InlineAsmOp>(b.getF32Type(), integer, text, "=f,r", false, false,
                               LLVM::TailCallKind::None, nullptr, nullptr)
      .getRes();
}

Value callIntrinsic(ScalarBuilder &b, StringRef name, ValueRange arguments) {
  return b.make<LLVM::CallIntrinsicOp>(arguments[0].getType(), b.getStringAttr(name), arguments)
      .getResult(0);
}

} // namespace mlir::block
