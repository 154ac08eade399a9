#include "lib/Transforms/NVVM/NarrowTypes.h"

namespace mlir::block {

std::pair<Value, int64_t> wordOfByte(Value byte) {
  if (auto cast = byte.getDefiningOp<arith::BitcastOp>())
    byte = cast.getIn();
  auto extract = byte.getDefiningOp<vector::ExtractOp>();
  auto cast = extract ? extract.getSource().getDefiningOp<LLVM::BitcastOp>() : nullptr;
  if (!cast || !byte.getType().isInteger(8) || extract.hasDynamicPosition() ||
      !(cast.getArg().getType().isInteger(16) || cast.getArg().getType().isInteger(32)))
    return {};
  return {cast.getArg(), extract.getStaticPosition()[0]};
}

/// Only the conversion from 32 bits to f32 runs at the speed of other arithmetic.
Value convertInteger(ScalarBuilder &b, Operation *op) {
  Value source = op->getOperand(0), wide;
  Type type = op->getResultTypes()[0];
  if (!type.isIntOrFloat() || type.isF64())
    return nullptr;
  int64_t bits = source.getType().getIntOrFloatBitWidth();
  bool isSigned = isa<arith::SIToFPOp>(op);
  if (bits == 8 || bits == 16) {
    // A small natural number, put in the last bits of 2**23, adds itself to that.
    constexpr int64_t kTwoToThe23 = 0x4b000000;
    Value bias = b.i32(kTwoToThe23 + (isSigned << (bits - 1)));
    Value sum = b.bitXor(b.resize(source, b.getI32Type(), false), bias);
    if (auto [word, place] = wordOfByte(source); word) {
      Value all =
          b.bitXor(b.resize(word, b.getI32Type(), false), isSigned ? int32_t(0x80808080) : 0);
      sum =
          b.make<LLVM::CallIntrinsicOp>(b.getI32Type(), b.getStringAttr("llvm.nvvm.prmt"),
                                        ValueRange{all, b.i32(kTwoToThe23), b.i32(0x7440 + place)})
              .getResult(0);
    }
    wide = b.make<arith::SubFOp>(b.bitcast(sum, b.getF32Type()), b.bitcast(bias, b.getF32Type()));
  } else if (bits == 32 && !type.isF32()) {
    // LLVM would merge the two conversions again.
    wide =
        b.make<LLVM::InlineAsmOp>(b.getF32Type(), source,
                                  isSigned ? "cvt.rn.f32.s32 $0, $1;" : "cvt.rn.f32.u32 $0, $1;",
                                  "=f,r", false, false, LLVM::TailCallKind::None, nullptr, nullptr)
            .getRes();
  }
  return !wide || type.isF32() ? wide : b.make<arith::TruncFOp>(type, wide);
}

static bool areAlike(Value low, Value high) {
  Operation *first = low.getDefiningOp(), *second = high.getDefiningOp();
  return isa_and_nonnull<arith::AddFOp, arith::SubFOp, arith::MulFOp>(first) && second &&
         first->getName() == second->getName() && first->hasOneUse() && second->hasOneUse() &&
         first->getAttrDictionary() == second->getAttrDictionary();
}

static Value pair(ScalarBuilder &b, Type type, Value low, Value high, int depth) {
  if (depth > 16 || !areAlike(low, high))
    return b.make<vector::FromElementsOp>(type, ValueRange{low, high});
  Operation *first = low.getDefiningOp(), *second = high.getDefiningOp();
  Value operands[2];
  for (int i : {0, 1})
    operands[i] = pair(b, type, first->getOperand(i), second->getOperand(i), depth + 1);
  Operation *both = b.clone(*first);
  both->setOperands(operands);
  both->getResult(0).setType(type);
  return both->getResult(0);
}

/// ptxas pairs them too, but not with their neighbours in memory, and then has to shuffle bytes.
Value computeInPairs(ScalarBuilder &b, vector::FromElementsOp op) {
  Type element = op.getType().getElementType();
  ValueRange halves = op.getElements();
  if (!(element.isF16() || element.isBF16()) || halves.size() != 2 ||
      !areAlike(halves[0], halves[1]))
    return nullptr;
  return pair(b, op.getType(), halves[0], halves[1], 0);
}

} // namespace mlir::block
