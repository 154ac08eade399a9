#include "lib/Analysis/Ranges.h"

namespace mlir::block {

/// Keeps the recursion within a thread's stack. A longer chain of ops is taken as unknown.
static constexpr int kDeepestRange = 200;

std::optional<int64_t> constantOf(Value value) {
  APInt constant;
  if (!matchPattern(value, m_ConstantInt(&constant)))
    return std::nullopt;
  return constant.trySExtValue();
}

static unsigned widthOf(Value value) {
  Type element = getElementTypeOrSelf(value);
  return element.isInteger() ? element.getIntOrFloatBitWidth() : 64;
}

static ConstantIntRanges anyValue(Value value) {
  return ConstantIntRanges::maxRange(widthOf(value));
}

static ConstantIntRanges between(Value value, int64_t least, int64_t most) {
  return ConstantIntRanges::fromSigned(APInt(widthOf(value), least), APInt(widthOf(value), most));
}

ConstantIntRanges RangeAnalysis::get(Value value) {
  if (auto found = known.find(value); found != known.end())
    return found->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  ConstantIntRanges range = depth < kDeepestRange ? compute(value) : anyValue(value);
  known.try_emplace(value, range);
  return range;
}

bool RangeAnalysis::fitsIn(Value value, unsigned bits) {
  ConstantIntRanges range = get(value);
  return range.smin().isSignedIntN(bits) && range.smax().isSignedIntN(bits);
}

bool RangeAnalysis::canStepPastEnd(scf::ForOp loop) {
  APInt end = get(loop.getUpperBound()).smax(), step = get(loop.getStep()).smax();
  bool overflows = false;
  (void)end.sadd_ov(step - 1, overflows);
  return loop.getUnsignedCmp() ? constantOf(loop.getStep()) == 1 : !overflows;
}

ConstantIntRanges RangeAnalysis::ofArgument(BlockArgument argument) {
  Operation *owner = argument.getOwner()->getParentOp();
  if (auto kernel = dyn_cast<FunctionOpInterface>(owner);
      kernel && argument.getOwner()->isEntryBlock() &&
      argument.getArgNumber() < kernel.getNumArguments()) {
    bool isPositive = bool(annotation::positive.on(kernel, argument.getArgNumber()));
    if (isPositive || annotation::nonnegative.on(kernel, argument.getArgNumber()))
      return between(argument, isPositive, llvm::maxIntN(widthOf(argument)));
  }
  auto loop = dyn_cast<scf::ForOp>(owner);
  if (!loop || argument != loop.getInductionVar() || loop.getUnsignedCmp())
    return anyValue(argument);
  APInt first = get(loop.getLowerBound()).smin(), end = get(loop.getUpperBound()).smax();
  return ConstantIntRanges::fromSigned(first, end.sgt(first) ? end - 1 : first);
}

ConstantIntRanges RangeAnalysis::compute(Value value) {
  if (!getElementTypeOrSelf(value).isIntOrIndex())
    return anyValue(value);
  if (auto argument = dyn_cast<BlockArgument>(value))
    return ofArgument(argument);
  Operation *op = value.getDefiningOp();
  if (isa<ProgramIdOp>(op))
    return between(value, 0, INT32_MAX - 1);
  if (isa<NumProgramsOp>(op))
    return between(value, 1, INT32_MAX);
  if (isa<ArangeOp>(op))
    return between(value, 0, shapeOf(value)[0] - 1);
  if (auto index = dyn_cast<linalg::IndexOp>(op)) {
    int64_t extent = op->getParentOfType<linalg::LinalgOp>().getStaticLoopRanges()[index.getDim()];
    return extent > 0 ? between(value, 0, extent - 1) : anyValue(value);
  }
  if (isa<SplatOp, BroadcastOp, ExpandDimsOp, ReshapeOp, PermuteOp, SliceOp, ItemOp, MultipleOfOp,
          PromiseOp, AsSignedOp>(op))
    return get(op->getOperand(0));

  // Upstream's rule for a division leaves out a divisor of zero, which has a result here.
  bool divides = isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp>(op);
  if (divides && !get(op->getOperand(1)).smin().isStrictlyPositive()) {
    bool isBounded = isNonnegative(op->getOperand(0)) &&
                     (isa<arith::RemSIOp>(op) || isNonnegative(op->getOperand(1)));
    return isBounded ? between(value, 0, get(op->getOperand(0)).smax().getSExtValue())
                     : anyValue(value);
  }
  if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op) &&
      get(op->getOperand(1)).umax().uge(widthOf(value)))
    return anyValue(value);

  auto rules = dyn_cast<InferIntRangeInterface>(op);
  auto isInteger = [](Type type) { return getElementTypeOrSelf(type).isIntOrIndex(); };
  ConstantIntRanges range = anyValue(value);
  if (rules && llvm::all_of(op->getOperandTypes(), isInteger))
    rules.inferResultRanges(llvm::map_to_vector(op->getOperands(), [&](Value v) { return get(v); }),
                            [&](Value result, const ConstantIntRanges &inferred) {
                              if (result == value)
                                range = inferred;
                            });
  return range;
}

} // namespace mlir::block
