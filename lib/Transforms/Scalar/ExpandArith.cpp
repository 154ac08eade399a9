// Rewrites the arithmetic that the target lacks, or would do slowly: on scalars, and on the CPU's
// vectors.
//
//     arithmetic on 8-bit floats, or on bf16 on the host    the same op in f32, between conversions
//     those conversions, if they have no instruction        integer arithmetic on the bits
//     a fast `exp` or `exp2` of an f32 on the CPU           a polynomial
//     a fast division of f32s on the host                   an exact one, or a shared reciprocal
//     a fast `exp` of an f32 on a GPU                       `ex2.approx` of x * log2(e)

#include "lib/Analysis/Target.h"
#include "lib/Transforms/NVVM/NarrowTypes.h"
#include "lib/Transforms/Passes.h"
#include "lib/Workarounds/Ptxas.h"
#include <cmath>

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKEXPANDARITH
#include "lib/Transforms/Passes.h.inc"

namespace {

using Flags = arith::FastMathFlags;

/// Casts between f32 and the narrow floats, as integer arithmetic where no instruction does them.
struct Casts : ScalarBuilder {
  explicit Casts(Operation *op) : ScalarBuilder(op), model(op->getResult(0)) {}
  /// Constants are vectors if this is one.
  Value model;
  bool convertsFloat8 = false;

  Type floats() { return shapedLike(model, getF32Type()); }
  Value word32(int64_t number) { return integer(shapedLike(model, getI32Type()), number); }
  Value f32(double number) {
    auto vector = dyn_cast<VectorType>(floats());
    return vector ? constant(DenseElementsAttr::get(vector, float(number)))
                  : constant(getF32FloatAttr(number));
  }
  Value asFloat(Value word) { return bitcast(word, getF32Type()); }

  Value widen(Value narrow) {
    Type type = getElementTypeOrSelf(narrow);
    Value word = resize(bits(narrow), getI32Type(), false);
    if (type.isBF16())
      return asFloat(shl(word, 16));
    if (convertsFloat8) {
      // One instruction converts the byte and its neighbour.
      auto [whole, place] = wordOfByte(narrow);
      Value both = resize(whole ? shr(whole, place / 2 * 16) : word, getI16Type());
      Value pair = value<LLVM::BitcastOp>(VectorType::get(2, getI8Type()), both);
      Value halves =
          value<NVVM::ConvertF8x2ToF16x2Op>(VectorType::get(2, getF16Type()), pair, false, type);
      return value<arith::ExtFOp>(getF32Type(), value<vector::ExtractOp>(halves, place % 2));
    }
    // An 8-bit float's bits, put in an f16's fields, are off by a power of two at most.
    auto viaHalf = [&](Value half) {
      return value<arith::ExtFOp>(floats(), bitcast(half, getF16Type()));
    };
    Value extended = resize(bits(narrow), getI16Type());
    if (isa<Float8E5M2Type>(type))
      return viaHalf(shl(extended, 8));
    // The exponent's highest bit is set only for NaN, whose other bits are all ones and so carry.
    constexpr int16_t kHighestOfExponent = 0x4000, kLowestOfFraction = 0x80;
    Value half = bitAnd(shl(extended, 7), ~kHighestOfExponent);
    half = bitOr(half, bitAnd(add(half, kLowestOfFraction), kHighestOfExponent));
    return value<arith::MulFOp>(viaHalf(half), f32(256));
  }

  /// Rounds to the nearest, ties to even. The 8-bit floats saturate.
  Value narrow(Value wide, FloatType type) {
    if (convertsFloat8 && isFloat8(type)) {
      Value pair =
          value<NVVM::ConvertF32x2ToF8x2Op>(getI16Type(), f32(0), wide, NVVM::FPRoundingMode::RN,
                                            NVVM::SaturationMode::SATFINITE, false, type);
      return bitcast(resize(pair, getI8Type()), type);
    }
    Value word = bits(wide), magnitude = bitAnd(word, 0x7fffffff);
    Value isNan = greater(magnitude, 0x7f800000);
    int fraction = type.getFPMantissaWidth() - 1, dropped = 23 - fraction;
    auto round = [&](Value exact) {
      Value odd = bitAnd(shr(exact, dropped), 1);
      return shr(add(add(exact, (1 << (dropped - 1)) - 1), odd), dropped);
    };
    if (type.isBF16())
      return bitcast(resize(select(isNan, word32(0x7fff), round(word)), getI16Type()), type);
    bool isE5 = isa<Float8E5M2Type>(type);
    int bias = isE5 ? 15 : 7;
    Value normal = min(round(sub(magnitude, (127 - bias) << 23)), isE5 ? 0x7b : 0x7e);
    // Adding a large power of two leaves a subnormal's rounded bits at the bottom of the sum.
    Value large = f32(std::ldexp(1, 24 - bias - fraction));
    Value subnormal = sub(bits(value<arith::AddFOp>(asFloat(magnitude), large)), bits(large));
    Value rounded = select(less(magnitude, (128 - bias) << 23), subnormal, normal);
    Value signedBits = bitOr(rounded, shl(shr(word, 31), 7));
    return bitcast(resize(select(isNan, word32(0x7f), signedBits), getI8Type()), type);
  }

  /// Given `arcp`, LLVM would share even the reciprocal of a subnormal number, which is infinite.
  /// As on a GPU, such a divisor is scaled up first.
  Value divide(Value x, Value divisor) {
    auto broadcast = divisor.getDefiningOp<vector::BroadcastOp>();
    if (!broadcast)
      return value<arith::DivFOp>(x, divisor);
    auto scalar = [&](float number) -> Value { return constant(getF32FloatAttr(number)); };
    Value shared = broadcast.getSource();
    Value isTiny = value<arith::CmpFOp>(arith::CmpFPredicate::OLT, value<math::AbsFOp>(shared),
                                        scalar(0x1p-126f));
    Value scale = select(isTiny, scalar(0x1p24f), scalar(1));
    Value reciprocal = value<arith::DivFOp>(scalar(1), value<arith::MulFOp>(shared, scale));
    for (Value factor : {scale, reciprocal})
      x = value<arith::MulFOp>(x, value<vector::BroadcastOp>(floats(), factor));
    return x;
  }

  /// Within 2 units in the last place. With x = n + r and |r| <= 1/2, a polynomial gives 2**r. Two
  /// factors make up 2**n, so that the result may be subnormal or infinite.
  Value exp2(Value x) {
    constexpr int kTwoBiases = 2 * 127;
    // A minimax fit of the relative error.
    constexpr double kCoefficients[] = {
        0.00015353362, 0.0013398875, 0.00961843692, 0.0555033237, 0.240226477, 0.693147182, 1};
    // These keep a NaN.
    for (auto [beyond, bound] : {std::pair(arith::CmpFPredicate::OLT, f32(-kTwoBiases)),
                                 std::pair(arith::CmpFPredicate::OGT, f32(kTwoBiases))})
      x = select(value<arith::CmpFOp>(beyond, x, bound), bound, x);
    // The sum has no bits for a fraction, so its lowest ones are n and the biases.
    Value rounder = f32((3 << 22) + kTwoBiases), sum = value<arith::AddFOp>(x, rounder);
    Value rest = value<arith::SubFOp>(x, value<arith::SubFOp>(sum, rounder));
    Value power = f32(kCoefficients[0]);
    for (double coefficient : llvm::drop_begin(kCoefficients))
      power = value<math::FmaOp>(power, rest, f32(coefficient));
    Value half = shr(bits(sum), 1);
    for (Value exponent : {half, sub(bits(sum), half)})
      power = value<arith::MulFOp>(power, asFloat(shl(exponent, 23)));
    return power;
  }
};

struct ExpandArith : impl::BlockExpandArithBase<ExpandArith> {
  using Base::Base;

  /// Whether the target can only move values of this type.
  bool isStorageOnly(Type type) const {
    Type element = getElementTypeOrSelf(type);
    return isFloat8(element) || (host && element.isBF16());
  }

  /// Performs the op in f32.
  Value promote(Casts &b, Operation *op) {
    auto operands = llvm::map_to_vector(op->getOperands(), [&](Value operand) {
      return isStorageOnly(operand.getType()) ? b.widen(operand) : operand;
    });
    Type type = op->getResultTypes()[0], wide = isStorageOnly(type) ? b.floats() : type;
    Value result = operands[0];
    if (!isa<arith::ExtFOp, arith::TruncFOp>(op)) {
      Operation *copy = b.clone(*op);
      copy->setOperands(operands);
      (result = copy->getResult(0)).setType(wide);
    } else if (elementBytes(result.getType()) < elementBytes(wide)) {
      result = b.make<arith::ExtFOp>(wide, result);
    } else if (result.getType() != wide) {
      result = b.make<arith::TruncFOp>(wide, result);
    }
    return isStorageOnly(type) ? b.narrow(result, cast<FloatType>(getElementTypeOrSelf(type)))
                               : result;
  }

  Value expand(Casts &b, Operation *op) {
    auto narrow = [&](Type type) { return isStorageOnly(type); };
    if (isa<arith::ConstantOp, arith::BitcastOp, arith::SelectOp>(op))
      return nullptr;
    // Going through f32 would turn an 8-bit infinity into the largest number.
    Type type = getElementTypeOrSelf(op->getResult(0));
    if (isa<arith::NegFOp>(op) && narrow(type))
      return b.bitcast(
          b.bitXor(b.bits(op->getOperand(0)), llvm::minIntN(type.getIntOrFloatBitWidth())), type);
    if (llvm::any_of(op->getOperandTypes(), narrow) || narrow(type))
      return promote(b, op);
    if (auto division = dyn_cast<arith::DivFOp>(op);
        division && host && type.isF32() && bitEnumContainsAll(division.getFastmath(), Flags::arcp))
      return b.divide(division.getLhs(), division.getRhs());
    if (!isa<math::ExpOp, math::Exp2Op>(op) || !type.isF32() ||
        !bitEnumContainsAll(
            cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr().getValue(), Flags::afn))
      return nullptr;
    bool isCpu = !chipOf(op).isGpu();
    Value x = op->getOperand(0);
    if (isa<math::Exp2Op>(op))
      return isCpu ? b.exp2(x) : nullptr;
    x = b.value<arith::MulFOp>(x, b.f32(M_LOG2E), Flags::contract);
    // The emulator's code is not vectorised, and a call is quicker to compile.
    if (host)
      return isCpu ? b.exp2(x) : b.make<math::Exp2Op>(x);
    // As in Triton, `exp` keeps subnormal results, where `exp2` flushes them.
    return callIntrinsic(b, "llvm.nvvm.ex2.approx", x);
  }

  void runOnOperation() override {
    getOperation()->walk([&](Operation *op) {
      if (!isa_and_nonnull<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
          op->getNumResults() != 1 || isTensor(op->getResult(0)))
        return;
      // A GPU's vectors are pairs for which it has instructions.
      if (isa<VectorType>(op->getResultTypes()[0]) && chipOf(op).isGpu())
        return;
      Casts b(op);
      b.convertsFloat8 = !host && chipOf(op).has(Feature::Float8Conversions);
      if (Value result = expand(b, op)) {
        op->getResult(0).replaceAllUsesWith(result);
        op->erase();
      }
    });
  }
};

} // namespace
} // namespace mlir::block
