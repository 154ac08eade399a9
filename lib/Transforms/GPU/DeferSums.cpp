// A row of a dot's result is spread over four lanes, so its sum takes two shuffles. A loop that
// only adds such sums up can leave the shuffles to its end, and carry a partial sum in each lane:
//
//     for ...:                                for ...:
//       total = total * decay + sum(p, 1)       partial = partial * decay + own columns of p
//                                             total = sum(partial, 1)

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Fragments.h"
#include "lib/Transforms/Linalg/Maps.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKDEFERSUMS
#include "lib/Transforms/Passes.h.inc"

namespace {

/// In a dot's result, a row's columns go to four lanes, two at a time.
constexpr int64_t kLanesInRow = 4, kColumnsInLane = 2;

/// Looks through the generics that compute vectors element by element, to the op that makes one.
Value scalarBehind(Value value) {
  while (true) {
    auto argument = dyn_cast<BlockArgument>(value);
    auto user = argument ? dyn_cast<linalg::GenericOp>(ownerOf(value)) : nullptr;
    auto producer = value.getDefiningOp<linalg::GenericOp>();
    if (user && user.getMatchingIndexingMap(user.getMatchingOpOperand(argument)).isIdentity())
      value = user.getMatchingOpOperand(argument)->get();
    else if (producer && isMap(producer) && !producer.hasIndexSemantics())
      value = producer.getBody()->back().getOperand(cast<OpResult>(value).getResultNumber());
    else
      return value;
  }
}

/// Whether `peak` is at least `old`, or `old` is minus infinity or NaN.
bool isRunningMaximum(Value peak, Value old) {
  Operation *op = scalarBehind(peak).getDefiningOp();
  auto isOld = [&](Value operand) { return scalarBehind(operand) == scalarBehind(old); };
  if (isa_and_nonnull<arith::MaxNumFOp, arith::MaximumFOp>(op))
    return llvm::any_of(op->getOperands(), isOld);
  // Kernels replace a maximum of minus infinity, which `old` then is too, by a number.
  auto choice = dyn_cast_or_null<arith::SelectOp>(op);
  auto test = choice ? scalarBehind(choice.getCondition()).getDefiningOp<arith::CmpFOp>() : nullptr;
  if (!test || !matchPattern(scalarBehind(test.getRhs()), m_NegInfFloat()))
    return false;
  using P = arith::CmpFPredicate;
  Value usual = test.getPredicate() == P::OEQ ? choice.getFalseValue() : choice.getTrueValue();
  return llvm::is_contained({P::OEQ, P::OGT, P::UNE}, test.getPredicate()) &&
         scalarBehind(usual) == scalarBehind(test.getLhs()) && isRunningMaximum(usual, old);
}

/// Whether a factor is `exp(old - peak)`, and so at most 1. A product can be spread over partial
/// sums only if it is finite: zero times infinity would make one of them NaN.
bool isDecay(Value factor) {
  Operation *power = scalarBehind(factor).getDefiningOp();
  if (!isa_and_nonnull<math::ExpOp, math::Exp2Op>(power))
    return false;
  Value exponent = scalarBehind(power->getOperand(0));
  APFloat scale(0.0);
  if (auto product = exponent.getDefiningOp<arith::MulFOp>();
      product && matchPattern(scalarBehind(product.getRhs()), m_ConstantFloat(&scale)) &&
      !scale.isNegative())
    exponent = scalarBehind(product.getLhs());
  auto difference = exponent.getDefiningOp<arith::SubFOp>();
  return difference && isRunningMaximum(difference.getRhs(), difference.getLhs());
}

/// A loop-carried `total = total * factor + sum(rows)`, with or without the factor.
struct RunningSum {
  static std::optional<RunningSum> match(scf::ForOp loop, BlockArgument total);
  void defer(scf::ForOp loop, BlockArgument total);

  linalg::GenericOp update;
  linalg::ReduceOp sum;
};

std::optional<RunningSum> RunningSum::match(scf::ForOp loop, BlockArgument total) {
  auto update = loop.getTiedLoopYieldedValue(total)->get().getDefiningOp<linalg::GenericOp>();
  if (!update || !isMap(update) || update.getNumResults() != 1 || !update->hasOneUse() ||
      !total.hasOneUse() || *total.user_begin() != update || shapeOf(total).size() != 1)
    return std::nullopt;
  auto add = update.getBody()->back().getOperand(0).getDefiningOp<arith::AddFOp>();
  Value old = update.getMatchingBlockArgument(&*total.use_begin());
  if (!add || !old.hasOneUse() ||
      !bitEnumContainsAll(add.getFastmath(), arith::FastMathFlags::contract))
    return std::nullopt;
  Operation *user = *old.user_begin();
  Value scaled = isa<arith::MulFOp>(user) ? user->getResult(0) : old;
  if (scaled != old && !isDecay(user->getOperand(user->getOperand(0) == old ? 1 : 0)))
    return std::nullopt;
  auto added = dyn_cast<BlockArgument>(add.getLhs() == scaled ? add.getRhs() : add.getLhs());
  if (!llvm::is_contained(add->getOperands(), scaled) || !added ||
      added.getOwner() != update.getBody() || !added.hasOneUse())
    return std::nullopt;
  auto sum = update->getOperand(added.getArgNumber()).getDefiningOp<linalg::ReduceOp>();
  if (!sum || !sum->hasOneUse() || sum.getNumResults() != 1 ||
      !isa<arith::AddFOp>(sum.getBody()->front()) || sum.getDimensions() != ArrayRef<int64_t>{1} ||
      shapeOf(sum.getResult(0)) != shapeOf(total) ||
      shapeOf(sum.getInputs()[0])[1] % (kLanesInRow * kColumnsInLane) != 0)
    return std::nullopt;
  auto start = indexOnlyProducer(sum.getInits()[0]);
  bool fromDot = llvm::any_of(loop.getOps<MmaOp>(), [&](MmaOp dot) {
    return reaches(dot, [&](OpOperand &use) { return use.getOwner() == sum; });
  });
  if (!fromDot || !start || !matchPattern(start.getBody()->back().getOperand(0), m_AnyZeroFloat()))
    return std::nullopt;
  return RunningSum{update, sum};
}

void RunningSum::defer(scf::ForOp loop, BlockArgument total) {
  ScalarBuilder b(sum);
  Type element = getElementTypeOrSelf(total);
  auto addUp = [&](Value block, int64_t axis) {
    Shape shape(shapeOf(block));
    shape.erase(shape.begin() + axis);
    Value zeros = buildBlock(b, RankedTensorType::get(shape, element),
                             [&] { return b.constant(b.getFloatAttr(element, -0.0)); });
    auto reduce = b.make<linalg::ReduceOp>(block, zeros, axis, nullptr);
    IRMapping mapping;
    reduce.getCombiner().getBlocks().clear();
    sum.getCombiner().cloneInto(&reduce.getCombiner(), mapping);
    return reduce.getResult(0);
  };
  Value rows = sum.getInputs()[0];
  int64_t m = shapeOf(rows)[0], groups = shapeOf(rows)[1] / (kLanesInRow * kColumnsInLane);
  Value byLane = b.make<ConvertOp>(
      RankedTensorType::get({m, groups, kLanesInRow, kColumnsInLane}, element), rows);
  Value partial = addUp(addUp(byLane, 3), 1);
  Type type = partial.getType();
  AffineMap byRow = AffineMap::get(2, 0, b.getAffineDimExpr(0));

  b.setInsertionPoint(update);
  total.setType(type);
  SmallVector<Value> inputs(update.getInputs());
  llvm::replace(inputs, Value(sum.getResult(0)), partial);
  SmallVector<AffineMap> maps;
  for (auto [input, map] : llvm::zip(inputs, update.getIndexingMapsArray()))
    maps.push_back(input == total || input == partial ? b.getMultiDimIdentityMap(2)
                                                      : map.compose(byRow));
  update->replaceAllUsesWith(buildMap(b, type, inputs, maps, [&](ValueRange elements) {
    IRMapping mapping;
    mapping.map(update.getRegionInputArgs(), elements);
    for (Operation &op : update.getBody()->without_terminator())
      b.clone(op, mapping);
    return SmallVector<Value>{mapping.lookup(update.getBody()->back().getOperand(0))};
  }));
  update.erase();

  b.setInsertionPoint(loop);
  OpOperand &first = *loop.getTiedLoopInit(total);
  first.set(buildMap(b, type, first.get(), byRow, [&](ValueRange in) {
              return SmallVector<Value>{
                  b.select(b.equal(b.make<linalg::IndexOp>(1), 0), in[0], b.zero(element))};
            }).getResult(0));
  b.setInsertionPointAfter(loop);
  Value result = loop.getTiedLoopResult(total);
  result.setType(type);
  Value whole = addUp(result, 1);
  result.replaceAllUsesExcept(whole, whole.getDefiningOp());
  sum.erase();
}

struct DeferSums : impl::BlockDeferSumsBase<DeferSums> {
  void runOnOperation() override {
    getOperation()->walk([&](scf::ForOp loop) {
      if (annotation::cut.on(loop))
        return;
      for (BlockArgument total : loop.getRegionIterArgs())
        if (auto sum = RunningSum::match(loop, total)) {
          sum->defer(loop, total);
          ++numDeferred;
        }
    });
  }
};

} // namespace
} // namespace mlir::block
