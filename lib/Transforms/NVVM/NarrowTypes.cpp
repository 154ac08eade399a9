#include "lib/Transforms/NVVM/NarrowTypes.h"

#include "lib/Workarounds/Ptxas.h"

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

/// Each digit of `selector` names one of the eight bytes, from the lowest of `low` on.
static Value pickBytes(ScalarBuilder &b, Value low, Value high, int64_t selector) {
  return b.make<NVVM::PermuteOp>(b.getI32Type(), low, high, b.i32(selector),
                                 NVVM::PermuteMode::DEFAULT);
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
      sum = pickBytes(b, all, b.i32(kTwoToThe23), 0x7440 + place);
    }
    wide = b.make<arith::SubFOp>(b.bitcast(sum, b.getF32Type()), b.bitcast(bias, b.getF32Type()));
  } else if (bits == 32 && !type.isF32()) {
    wide = convertToF32(b, source, isSigned);
  }
  return !wide || type.isF32() ? wide : b.make<arith::TruncFOp>(type, wide);
}

namespace {

/// Where the lowest bits of an integer come from: those of `word` from `offset` up.
struct Field {
  Value word;
  int64_t offset = 0;
};

/// Looks through the shifts, masks and conversions that leave those `width` bits as they are.
Field fieldOf(Value integer, int64_t width) {
  for (Field field{integer};;) {
    Operation *op = field.word.getDefiningOp();
    if (auto [word, place] = wordOfByte(field.word); word)
      return {word, field.offset + 8 * place};
    if (!op || op->getNumOperands() == 0 || !op->getOperand(0).getType().isSignlessInteger())
      return field;
    int64_t bits = op->getOperand(0).getType().getIntOrFloatBitWidth(), offset = field.offset;
    auto other = op->getNumOperands() == 2 ? constantOf(op->getOperand(1)) : std::nullopt;
    int64_t wanted = llvm::maxUIntN(width) << offset;
    if (isa<arith::ShRSIOp, arith::ShRUIOp>(op) && other >= 0 && other < bits)
      offset += *other;
    else if (isa<arith::ShLIOp>(op) && other >= 0 && other < bits)
      offset -= *other;
    else if (!isa<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp>(op) &&
             !(isa<arith::AndIOp>(op) && other && (*other & wanted) == wanted))
      return field;
    if (offset < 0 || offset + width > bits || bits > 32)
      return field;
    field = {op->getOperand(0), offset};
  }
}

/// Computes two 16-bit floats side by side.
class Pairing {
public:
  Pairing(ScalarBuilder &b, VectorType type) : b(b), type(type) {}

  /// Null if the two are not computed alike.
  Value build(Value low, Value high, int depth = 0) {
    if (Value converted = fromSmallIntegers(low, high))
      return converted;
    if (Value masked = withZeros(low, high, depth))
      return masked;
    Operation *first = low.getDefiningOp(), *second = high.getDefiningOp();
    bool areAlike = isa_and_nonnull<arith::AddFOp, arith::SubFOp, arith::MulFOp>(first) && second &&
                    first->getName() == second->getName() && first->hasOneUse() &&
                    second->hasOneUse() &&
                    first->getAttrDictionary() == second->getAttrDictionary();
    if (depth > kDeepestPair || !areAlike)
      return nullptr;
    Value operands[2];
    for (int i : {0, 1}) {
      Value halves[] = {first->getOperand(i), second->getOperand(i)};
      if (!(operands[i] = build(halves[0], halves[1], depth + 1)))
        operands[i] = b.make<vector::FromElementsOp>(type, halves);
    }
    Operation *both = b.clone(*first);
    both->setOperands(operands);
    both->getResult(0).setType(type);
    return both->getResult(0);
  }

private:
  /// The pair that two floats were taken from, in that order, or null.
  Value pairOf(Value low, Value high) const {
    auto first = low.getDefiningOp<vector::ExtractOp>(),
         second = high.getDefiningOp<vector::ExtractOp>();
    bool areHalves = first && second && first.getSource() == second.getSource() &&
                     first.getSource().getType() == type && first.getStaticPosition()[0] == 0 &&
                     second.getStaticPosition()[0] == 1;
    return areHalves ? first.getSource() : Value();
  }

  /// Two choices between a number and zero are one `and`.
  Value withZeros(Value low, Value high, int depth) {
    auto first = low.getDefiningOp<arith::SelectOp>(),
         second = high.getDefiningOp<arith::SelectOp>();
    auto choosesZero = [](arith::SelectOp op) {
      return op && op->hasOneUse() && matchPattern(op.getFalseValue(), m_PosZeroFloat());
    };
    if (!choosesZero(first) || !choosesZero(second) || depth > kDeepestPair)
      return nullptr;
    Value both = build(first.getTrueValue(), second.getTrueValue(), depth + 1);
    both = both ? both : pairOf(first.getTrueValue(), second.getTrueValue());
    if (!both)
      return nullptr;
    Value kept = b.bitOr(b.select(first.getCondition(), b.i32(0xffff), 0),
                         b.select(second.getCondition(), b.i32(~0xffff), 0));
    return asFloats(b.bitAnd(b.value<LLVM::BitcastOp>(b.getI32Type(), both), kept));
  }

  /// The `arith.sitofp` or `arith.uitofp` behind any conversions between floats.
  static Operation *conversionBehind(Value value) {
    Operation *op = value.getDefiningOp();
    while (isa_and_nonnull<arith::ExtFOp, arith::TruncFOp>(op))
      op = op->getOperand(0).getDefiningOp();
    return isa_and_nonnull<arith::SIToFPOp, arith::UIToFPOp>(op) ? op : nullptr;
  }

  /// The bits that all these integers fit, as signed or as unsigned ones.
  int64_t widthOf(ArrayRef<Value> integers, bool isSigned) {
    unsigned width = 1;
    for (Value integer : integers) {
      ConstantIntRanges range = ranges.get(integer);
      width = isSigned ? std::max({width, range.smin().getSignificantBits(),
                                   range.smax().getSignificantBits()})
                       : std::max(width, range.umax().getActiveBits());
    }
    return width;
  }

  /// The float whose last bit counts 1. A natural number that is put in its fraction adds itself.
  int64_t unitFloat() const { return type.getElementType().isF16() ? 0x6400 : 0x4300; }
  int64_t widestField() const { return type.getElementType().isF16() ? 8 : 7; }
  Value twice(int64_t half) { return b.i32(int32_t(half << 16 | half)); }
  Value asFloats(Value word) { return b.value<LLVM::BitcastOp>(type, word); }

  /// The lowest `width` bits of two integers, exclusive-ored with `bias`, as floats.
  Value biased(Value low, Value high, int64_t width, int64_t bias) {
    Field fields[] = {fieldOf(low, width), fieldOf(high, width)};
    auto bytesOf = [&](Field field) {
      return b.shr(b.resize(field.word, b.getI32Type(), false), field.offset % 8);
    };
    Value both = pickBytes(b, bytesOf(fields[0]), bytesOf(fields[1]),
                           fields[0].offset / 8 | (4 + fields[1].offset / 8) << 8);
    return asFloats(b.bitXor(b.bitAnd(both, twice(llvm::maxUIntN(width))), twice(bias)));
  }

  Value fromSmallIntegers(Value low, Value high) {
    Operation *first = conversionBehind(low), *second = conversionBehind(high);
    if (!first || !second || first->getName() != second->getName())
      return nullptr;
    Value integers[] = {first->getOperand(0), second->getOperand(0)};
    if (integers[0].getType().isInteger(1) || integers[1].getType().isInteger(1))
      return nullptr;
    bool isSigned = isa<arith::SIToFPOp>(first) &&
                    !(ranges.isNonnegative(integers[0]) && ranges.isNonnegative(integers[1]));
    int64_t width = widthOf(integers, isSigned);
    if (width > widestField())
      return nullptr;

    // In a weight less its zero point, the two biases cancel.
    auto lows = integers[0].getDefiningOp<arith::SubIOp>();
    auto highs = integers[1].getDefiningOp<arith::SubIOp>();
    if (isSigned && lows && highs) {
      int64_t parts =
          widthOf({lows.getLhs(), lows.getRhs(), highs.getLhs(), highs.getRhs()}, false);
      if (parts < std::min<int64_t>(widestField() + 1, lows.getType().getIntOrFloatBitWidth()))
        return b.make<arith::SubFOp>(biased(lows.getLhs(), highs.getLhs(), parts, unitFloat()),
                                     biased(lows.getRhs(), highs.getRhs(), parts, unitFloat()));
    }
    // Flipping its sign bit makes a signed number a natural one.
    int64_t bias = unitFloat() | int64_t(isSigned) << (width - 1);
    return b.make<arith::SubFOp>(biased(integers[0], integers[1], width, bias),
                                 asFloats(twice(bias)));
  }

  static constexpr int kDeepestPair = 16;
  ScalarBuilder &b;
  VectorType type;
  RangeAnalysis ranges;
};

} // namespace

/// The instruction that made an 8-bit float, in the low byte of its result.
static NVVM::ConvertF32x2ToF8x2Op narrowingBehind(Value byte) {
  while (auto cast = byte.getDefiningOp<arith::BitcastOp>())
    byte = cast.getIn();
  auto low = byte.getDefiningOp<arith::TruncIOp>();
  return low ? low.getIn().getDefiningOp<NVVM::ConvertF32x2ToF8x2Op>() : nullptr;
}

void narrowInPairs(vector::FromElementsOp op) {
  auto singles = llvm::map_to_vector(op.getElements(), narrowingBehind);
  auto isAlike = [&](NVVM::ConvertF32x2ToF8x2Op single) {
    return single && single->getAttrDictionary() == singles[0]->getAttrDictionary();
  };
  if (elementBytes(op.getType().getElementType()) != 1 || singles.size() % 2 != 0 ||
      !llvm::all_of(singles, isAlike))
    return;
  ScalarBuilder b(op);
  SmallVector<Value> pairs;
  for (size_t i = 0; i < singles.size(); i += 2) {
    auto pair = cast<NVVM::ConvertF32x2ToF8x2Op>(b.clone(*singles[i]));
    pair.getAMutable().assign(singles[i + 1].getB());
    pairs.push_back(pair);
  }
  Value all = b.make<vector::FromElementsOp>(VectorType::get(pairs.size(), b.getI16Type()), pairs);
  op.replaceAllUsesWith(b.value<LLVM::BitcastOp>(op.getType(), all));
  op.erase();
}

/// ptxas pairs them too, but not with their neighbours in memory, and then has to shuffle bytes.
void computeInPairs(vector::FromElementsOp op) {
  Type element = op.getType().getElementType();
  ValueRange halves = op.getElements();
  if (!(element.isF16() || element.isBF16()) || halves.size() != 2)
    return;
  ScalarBuilder b(op);
  if (Value both = Pairing(b, op.getType()).build(halves[0], halves[1])) {
    op.replaceAllUsesWith(both);
    op.erase();
  }
}

} // namespace mlir::block
