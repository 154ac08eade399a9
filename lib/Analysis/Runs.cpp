#include "lib/Analysis/Runs.h"

#include "lib/Analysis/ControlFlow.h"
#include "llvm/Support/CheckedArithmetic.h"

namespace mlir::block {

static constexpr int64_t kLargestDivisor = 1 << 30;
static constexpr int kDeepestSearch = 400;

static int64_t divisorOf(int64_t value) { return llvm::MinAlign(value, kLargestDivisor); }

static int64_t multiply(int64_t a, int64_t b) { return std::min(a * b, kLargestDivisor); }

static Run meet(Run a, Run b) {
  return {a.step == b.step ? a.step : std::nullopt, std::min(a.divisor, b.divisor),
          a.nonnegative && b.nonnegative, a.firstIsApart || b.firstIsApart};
}

static Run scale(Run run, int64_t factor) {
  return {run.step ? llvm::checkedMul(*run.step, factor) : std::nullopt,
          multiply(run.divisor, divisorOf(factor)), run.nonnegative && factor >= 0,
          run.firstIsApart};
}

static Run add(Run a, Run b) {
  Run sum = meet(a, b);
  sum.step = a.step && b.step ? llvm::checkedAdd(*a.step, *b.step) : std::nullopt;
  return sum;
}

static int64_t pointeeBytes(Value value) {
  auto pointer = dyn_cast<PointerType>(getElementTypeOrSelf(value));
  return pointer ? elementBytes(pointer.getPointee()) : 1;
}

/// What is left of a run whose integers may have wrapped, once they are read in another type. Only
/// equal elements, and an aligned run of consecutive ones, cannot straddle the place where they do.
static Run afterWrapping(Run run, int64_t length) {
  bool isIntact = run.step == 0 || (run.step == 1 && run.divisor >= length);
  return {isIntact ? run.step : std::nullopt, run.divisor, false, run.firstIsApart};
}

Run RunAnalysis::get(Value value, int axis, int64_t length) {
  if (!isTensor(value))
    length = 1;
  Key key(value, length == 1 ? 0 : axis, length);
  if (auto found = known.find(key); found != known.end())
    return found->second;
  if (auto found = assumed.find(key); found != assumed.end())
    return found->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  Run run = depth < kDeepestSearch ? compute(value, std::get<1>(key), length) : Run();
  if (length == 1)
    run.step = 0;
  if (isa_and_nonnull<arith::AddIOp, arith::SubIOp, arith::MulIOp, arith::ShLIOp>(
          value.getDefiningOp()) &&
      !offsets.feedsAddress(value))
    run.nonnegative = false;
  run.nonnegative |= ranges.isNonnegative(value);
  return known[key] = run;
}

/// Assumes of a port what holds of the first value that flows into it, and weakens that until all
/// the others preserve it. What was concluded from a wrong assumption is forgotten.
Run RunAnalysis::ofPort(Value port, int axis, int64_t length) {
  Key key(port, axis, length);
  SmallVector<OpOperand *, 2> sources = flowsInto(port);
  Run run = get(sources.front()->get(), axis, length);
  for (size_t established = known.size(); sources.size() > 1;) {
    assumed[key] = run;
    Run kept = meet(run, get(sources.back()->get(), axis, length));
    assumed.erase(key);
    // Neither arm of a branch can depend on its result.
    if (std::exchange(run, kept) == kept || port.getDefiningOp<scf::IfOp>())
      break;
    while (known.size() > established)
      known.pop_back();
  }
  return run;
}

Run RunAnalysis::ofArgument(BlockArgument argument) {
  Operation *owner = argument.getOwner()->getParentOp();
  if (auto kernel = dyn_cast<func::FuncOp>(owner); kernel && argument.getOwner()->isEntryBlock()) {
    unsigned number = argument.getArgNumber();
    auto promised = annotation::divisibility.on(kernel, number);
    return {std::nullopt, promised ? divisorOf(promised.getValue().getLimitedValue()) : 1};
  }
  auto loop = dyn_cast<scf::ForOp>(owner);
  if (!loop)
    return {};
  Run first = get(loop.getLowerBound());
  return {0, std::min(first.divisor, get(loop.getStep()).divisor),
          first.nonnegative && !loop.getUnsignedCmp()};
}

Run RunAnalysis::ofElementwise(Operation *op, int axis, int64_t length) {
  auto in = llvm::map_to_vector(op->getOperands(), [&](Value v) { return get(v, axis, length); });
  Run plain;
  if (llvm::all_of(in, [](Run run) { return run.isUniform(); }))
    plain.step = 0;
  Type type = getElementTypeOrSelf(op->getResult(0));
  // Narrow integers do wrap.
  if (type.isInteger(8) || type.isInteger(16))
    return plain;
  // Whether no run of operand `i` straddles a multiple of the other operand.
  auto within = [&](int i) {
    return in[i].step == 1 && !in[i].firstIsApart && in[1 - i].isUniform() &&
           std::min(in[0].divisor, in[1].divisor) >= length;
  };
  auto with = [&](std::optional<int64_t> step, int64_t divisor, bool nonnegative) {
    return Run{step ? step : plain.step, divisor, nonnegative};
  };
  auto when = [](bool holds, int64_t step) { return holds ? std::optional(step) : std::nullopt; };
  return TypeSwitch<Operation *, Run>(op)
      .Case([&](arith::AddIOp) { return type.isInteger(1) ? plain : add(in[0], in[1]); })
      .Case([&](arith::SubIOp) { return type.isInteger(1) ? plain : add(in[0], scale(in[1], -1)); })
      .Case([&](AddPtrOp op) { return add(in[0], scale(in[1], pointeeBytes(op))); })
      .Case([&](arith::MulIOp op) {
        for (int i : {1, 0})
          if (auto factor = valueOf(op.getOperand(i)))
            return scale(in[1 - i], *factor);
        return with({}, multiply(in[0].divisor, in[1].divisor), meet(in[0], in[1]).nonnegative);
      })
      .Case([&](arith::ShLIOp op) {
        auto shift = constantOf(op.getRhs());
        return shift && *shift >= 0 && *shift < 31 ? scale(in[0], 1 << *shift) : plain;
      })
      .Case([&](arith::DivSIOp op) {
        auto by = constantOf(op.getRhs());
        bool exact = by && llvm::isPowerOf2_64(*by) && in[0].divisor % *by == 0;
        return with(when(within(0) && in[0].nonnegative, 0), exact ? in[0].divisor / *by : 1,
                    meet(in[0], in[1]).nonnegative);
      })
      .Case([&](arith::RemSIOp op) {
        if (auto inner = op.getLhs().getDefiningOp<arith::RemSIOp>();
            inner && inner.getRhs() == op.getRhs())
          return in[0];
        Run run = with(when(within(0), 1), meet(in[0], in[1]).divisor, in[0].nonnegative);
        run.firstIsApart = within(0) && !in[0].nonnegative;
        return run;
      })
      .Case([&](arith::DivUIOp) { return with(when(within(0), 0), 1, in[0].nonnegative); })
      .Case([&](arith::RemUIOp) {
        return with(when(within(0), 1), meet(in[0], in[1]).divisor, in[1].nonnegative);
      })
      .Case([&](arith::ShRSIOp) { return with({}, 1, in[0].nonnegative); })
      .Case([&](arith::AndIOp) {
        return with({}, std::max(in[0].divisor, in[1].divisor),
                    in[0].nonnegative || in[1].nonnegative);
      })
      .Case([&](arith::MinSIOp) {
        return with({}, meet(in[0], in[1]).divisor, meet(in[0], in[1]).nonnegative);
      })
      .Case([&](arith::MinUIOp) { return with({}, meet(in[0], in[1]).divisor, false); })
      .Case([&](arith::MaxSIOp) {
        return with({}, meet(in[0], in[1]).divisor, in[0].nonnegative || in[1].nonnegative);
      })
      .Case([&](arith::SelectOp) {
        Run either = meet(in[1], in[2]);
        return in[0].isUniform() ? either : with({}, either.divisor, either.nonnegative);
      })
      .Case([&](arith::CmpIOp op) {
        using P = arith::CmpIPredicate;
        P kind = op.getPredicate();
        bool rising = llvm::is_contained({P::slt, P::sge, P::ult, P::uge}, kind);
        bool falling = llvm::is_contained({P::sgt, P::sle, P::ugt, P::ule}, kind);
        return with(when((rising && within(0)) || (falling && within(1)), 0), 1, false);
      })
      .Case([&](PtrCastOp) { return in[0]; })
      .Case<arith::ExtSIOp, arith::ExtUIOp, arith::TruncIOp, AsSignedOp>([&](auto) {
        Value source = op->getOperand(0);
        unsigned bits = std::min(type.getIntOrFloatBitWidth(),
                                 getElementTypeOrSelf(source).getIntOrFloatBitWidth());
        if (bits < 32)
          return plain;
        bool extendsSign = isa<arith::ExtSIOp>(op);
        // Numbers that lie within 2**30 of zero are too close for a step to have wrapped.
        if ((extendsSign && offsets.feedsAddress(source)) ||
            (ranges.fitsIn(source, 31) && ranges.isNonnegative(source) &&
             llvm::isInt<31>(in[0].step.value_or(0))))
          return in[0];
        Run run = afterWrapping(in[0], length);
        run.nonnegative = extendsSign && in[0].nonnegative;
        return run;
      })
      .Default(plain);
}

/// Whether a block is computed from consecutive integers, which it may still have runs of.
static bool mayCountUp(Value block) {
  SetVector<Value> sources;
  sources.insert(block);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *op = sources[i].getDefiningOp();
    if (isa_and_nonnull<ArangeOp>(op))
      return true;
    for (OpOperand *source : flowsInto(sources[i]))
      sources.insert(source->get());
    bool isScaled = isa_and_nonnull<arith::MulIOp>(op) && constantOf(op->getOperand(1)) > 1;
    if (op && isMemoryEffectFree(op) && !isScaled)
      sources.insert_range(llvm::make_filter_range(op->getOperands(), isTensor));
  }
  return false;
}

SmallVector<PromisedRuns, 2> RunAnalysis::promisedBy(PromiseOp op) {
  SmallVector<PromisedRuns, 2> axes;
  for (auto [axis, extent] : llvm::enumerate(shapeOf(op))) {
    int64_t longest = divisorOf(extent);
    PromisedRuns &runs = axes.emplace_back();
    runs.constant = std::gcd(op.getConstant()[axis], longest);
    runs.contiguous = std::gcd(op.getContiguous()[axis], longest);
    while (runs.contiguous < longest &&
           get(op.getSource(), axis, 2 * runs.contiguous).step == pointeeBytes(op))
      runs.contiguous *= 2;
  }
  auto countsUp = [](const PromisedRuns &runs) { return runs.contiguous > 1; };
  bool isAboutAll = llvm::none_of(axes, countsUp) && !mayCountUp(op.getSource());
  for (auto [runs, factor] : llvm::zip(axes, op.getMultiple()))
    if (isAboutAll || countsUp(runs))
      runs.multiple = divisorOf(factor);
  return axes;
}

Run RunAnalysis::ofPromise(PromiseOp op, int axis, int64_t length) {
  Run run = get(op.getSource(), axis, length);
  for (auto [along, runs] : llvm::enumerate(promisedBy(op))) {
    int64_t own = int(along) == axis ? length : 1, unit = pointeeBytes(op);
    int64_t divisor = own < runs.contiguous ? std::min(runs.multiple, own * unit) : runs.multiple;
    run.divisor = std::max(run.divisor, divisor);
    if (own > 1 && own <= std::max(runs.contiguous, runs.constant)) {
      run.step = own <= runs.contiguous ? unit : 0;
      run.firstIsApart = false;
    }
  }
  return run;
}

void RunAnalysis::suppose(ArrayRef<Guess> guesses) {
  supposed.assign(guesses.begin(), guesses.end());
  known.clear();
}

std::optional<int64_t> RunAnalysis::valueOf(Value value) {
  while (
      isa_and_nonnull<SplatOp, BroadcastOp, ExpandDimsOp, arith::ExtSIOp>(value.getDefiningOp()) &&
      !getElementTypeOrSelf(value.getDefiningOp()->getOperand(0)).isInteger(1))
    value = value.getDefiningOp()->getOperand(0);
  auto isOne = [&](const Guess &guess) { return guess.scalar == value && !guess.factor; };
  return llvm::any_of(supposed, isOne) ? 1 : constantOf(value);
}

Run RunAnalysis::compute(Value value, int axis, int64_t length) {
  if (auto constant = constantOf(value))
    return {0, divisorOf(*constant), *constant >= 0};
  for (const Guess &guess : supposed)
    if (guess.scalar == value)
      return {0, guess.factor.value_or(1)};
  if (auto loop = value.getDefiningOp<scf::ForOp>())
    return get(loop.getTiedLoopRegionIterArg(cast<OpResult>(value)), axis, length);
  if (!flowsInto(value).empty())
    return ofPort(value, axis, length);
  if (auto argument = dyn_cast<BlockArgument>(value))
    return ofArgument(argument);
  auto loosely = [&](Value source) {
    Run run = get(source);
    run.step.reset();
    return run;
  };
  return TypeSwitch<Operation *, Run>(value.getDefiningOp())
      .Case([&](ArangeOp) {
        return Run{1, shapeOf(value)[0] == length ? kLargestDivisor : length, true};
      })
      .Case<ProgramIdOp, NumProgramsOp>([](auto) { return Run{0, 1, true}; })
      .Case([&](SplatOp op) { return get(op.getSource()); })
      .Case([&](MultipleOfOp op) {
        Run run = get(op.getSource());
        run.divisor = std::max(run.divisor, divisorOf(op.getFactor()));
        return run;
      })
      .Case([&](PromiseOp op) { return ofPromise(op, axis, length); })
      .Case([&](ConcatOp op) {
        bool isCut = llvm::any_of(op.getSources(),
                                  [&](Value part) { return shapeOf(part)[axis] % length != 0; });
        auto ofPart = [&](Value part) { return isCut ? loosely(part) : get(part, axis, length); };
        Run all = ofPart(op.getSources()[0]);
        for (Value part : op.getSources().drop_front())
          all = meet(all, ofPart(part));
        return all;
      })
      .Case([&](BroadcastOp op) {
        return get(op.getSource(), axis, shapeOf(op.getSource())[axis] == 1 ? 1 : length);
      })
      .Case([&](ExpandDimsOp op) {
        return get(op.getSource(), axis - (axis > int(op.getAxis())), length);
      })
      .Case([&](PermuteOp op) { return get(op.getSource(), op.getOrder()[axis], length); })
      .Case([&](ReshapeOp op) {
        ArrayRef<int64_t> from = shapeOf(op.getSource());
        bool kept = axis + 1 == op.getType().getRank() && from.back() % length == 0;
        return kept ? get(op.getSource(), from.size() - 1, length) : loosely(op.getSource());
      })
      .Case([&](LoadTileOp op) {
        bool repeats = constantOf(op.getStrides()[axis]) == 0 && !op.getMask() &&
                       get(op.getLimits()[axis]).divisor >= length;
        return repeats ? Run{0} : Run();
      })
      .Default([&](Operation *op) {
        bool elementwise = op->hasTrait<OpTrait::Elementwise>() && !isa<InlinePtxOp>(op);
        return elementwise ? ofElementwise(op, axis, length) : Run();
      });
}

} // namespace mlir::block
