#include "lib/Analysis/Programs.h"

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Dependence.h"
#include "lib/Analysis/Generics.h"
#include "lib/Analysis/Ranges.h"

namespace mlir::block {

bool mayWaitForOthers(func::FuncOp kernel) {
  bool waits = false;
  kernel.walk([&](Operation *op) {
    // A loop can only see another program's store by an access that goes past its own caches.
    auto access = Access::of(op);
    bool mayPoll = Footprint::of(op).orders || (access && !access->writes() && access->cache);
    waits |= (mayPoll && op->getParentOfType<scf::WhileOp>()) ||
             (isa<AtomicOp, AtomicCasOp>(op) && !op->use_empty());
  });
  return waits;
}

bool observesWarps(func::FuncOp kernel) {
  bool observes = false;
  kernel.walk([&](InlinePtxOp op) {
    observes |= observesThreads(op) || isCollective(op) || op.getText().contains("%lane");
  });
  return observes;
}

static StringRef whyNotMerged(Operation *op, bool hasDots, RangeAnalysis &ranges) {
  if (isa<scf::WhileOp>(op))
    return hasDots && isScalarCode(op) ? "" : "it has a while loop";
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return loop.getUnsignedCmp() || !ranges.get(loop.getStep()).smin().isStrictlyPositive()
               ? "it has a loop whose step may not be positive"
               : "";
  if (auto access = Access::of(op))
    return access->isVolatile() || isa<AtomicCasOp>(op) ? "its programs may wait for each other"
                                                        : "";
  if (Reduction::of(op) || isa<ScanOp>(op)) {
    SetVector<Value> used;
    getUsedValuesDefinedAbove(op->getRegions(), used);
    auto isConstant = [](Value value) { return matchPattern(value, m_Constant()); };
    return llvm::all_of(used, isConstant) ? "" : "a combine function uses one of its variables";
  }
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return isMap(generic) ? "" : "it has a generic that is no map";
  bool isScalar = llvm::none_of(op->getOperands(), isTensor) && isMemoryEffectFree(op) &&
                  op->getNumResults() > 0;
  bool isKnown =
      isScalar || op->hasTrait<OpTrait::IsTerminator>() ||
      isa<func::FuncOp, scf::IfOp, BarrierOp, ConvertOp, tensor::ExtractOp, linalg::ContractOp>(op);
  return isKnown ? "" : "it prints, asserts or counts a histogram";
}

StringRef whyNotMerged(func::FuncOp kernel) {
  if (mayWaitForOthers(kernel))
    return "its programs may wait for each other";
  if (observesWarps(kernel))
    return "its inline assembly can tell how many threads run it";
  RangeAnalysis ranges;
  StringRef reason;
  bool hasDots = containsOp<linalg::ContractOp>(kernel);
  kernel.walk(
      [&](Operation *op) { reason = reason.empty() ? whyNotMerged(op, hasDots, ranges) : reason; });
  return reason;
}

static bool hasDots(Region &region) {
  return llvm::any_of(region.getOps(),
                      [](Operation &op) { return containsOp<linalg::ContractOp, MmaOp>(&op); });
}

Work workOfPrograms(func::FuncOp kernel) {
  Slice tripCounts(kernel), guards(kernel);
  kernel.walk([&](Operation *op) {
    int64_t withDots = isControlFlow(op) ? llvm::count_if(op->getRegions(), hasDots) : 0;
    // A branch with dots on both sides takes about as long either way.
    if (isa<scf::IfOp>(op) && withDots == 1)
      guards.add(op);
    if (isa<scf::IfOp>(op) || withDots == 0)
      return;
    // The branches around a loop decide whether it runs, and not how often.
    SetVector<Value> sources(llvm::from_range, controlsOf(op));
    for (size_t i = 0; i < sources.size(); ++i) {
      Operation *source = ownerOf(sources[i]);
      if (isa<ProgramIdOp>(source))
        tripCounts.add(source);
      for (OpOperand *flow : flowsInto(sources[i]))
        sources.insert(flow->get());
      sources.insert_range(isControlFlow(source) ? controlsOf(source)
                                                 : ValueRange(source->getOperands()));
      if (isa<linalg::GenericOp>(source))
        getUsedValuesDefinedAbove(source->getRegions(), sources);
    }
  });
  if (!axesUsedBy(tripCounts).empty())
    return Work::Unequal;
  return axesUsedBy(guards).empty() ? Work::Equal : Work::EqualOrNone;
}

int64_t growthAlongRow(func::FuncOp kernel) {
  auto signOf = [](int64_t number) -> int64_t { return (number > 0) - (number < 0); };
  DenseMap<Value, int64_t> growth;
  int64_t total = 0;
  kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto of = [&](int operand) { return growth.lookup(op->getOperand(operand)); };
    if (auto id = dyn_cast<ProgramIdOp>(op))
      growth[id] = id.getAxis() == 0;
    else if (isa<scf::ForOp>(op) && hasDots(op->getRegion(0)))
      total += of(1) - of(0);
    else if (isa<arith::AddIOp, arith::MinSIOp, arith::MaxSIOp, arith::SubIOp>(op))
      growth[op->getResult(0)] = signOf(of(0) + (isa<arith::SubIOp>(op) ? -of(1) : of(1)));
    else if (isa<arith::MulIOp, arith::DivSIOp>(op))
      growth[op->getResult(0)] =
          signOf(of(0) + of(1)) * signOf(constantOf(op->getOperand(1)).value_or(1));
    else if (isa<arith::ExtSIOp, arith::TruncIOp, arith::RemSIOp, MultipleOfOp>(op))
      growth[op->getResult(0)] = of(0);
  });
  return signOf(total);
}

SetVector<int64_t> axesUsedBy(func::FuncOp kernel) {
  SetVector<int64_t> axes;
  kernel.walk([&](ProgramIdOp op) { axes.insert(op.getAxis()); });
  return axes;
}

SetVector<int64_t> axesUsedBy(const Slice &slice) {
  SetVector<int64_t> axes;
  for (Operation *op : slice.operations())
    if (auto id = dyn_cast<ProgramIdOp>(op))
      axes.insert(id.getAxis());
  return axes;
}

Value programsInRow(func::FuncOp kernel) {
  SetVector<Value> divisors;
  bool onlyDivides = true;
  kernel.walk([&](ProgramIdOp id) {
    for (Operation *user : id->getUsers()) {
      onlyDivides &= id.getAxis() == 0 && isa<arith::DivSIOp, arith::RemSIOp>(user);
      if (onlyDivides)
        divisors.insert(user->getOperand(1));
    }
  });
  if (!onlyDivides || divisors.size() != 1)
    return nullptr;
  Operation *source = divisors[0].getDefiningOp();
  if (!source)
    return isa<func::FuncOp>(ownerOf(divisors[0])) ? divisors[0] : nullptr;
  Slice slice(kernel);
  slice.add(source);
  auto isArithmetic = [](Operation *op) { return isa<arith::ArithDialect>(op->getDialect()); };
  return llvm::all_of(slice.operations(), isArithmetic) ? divisors[0] : nullptr;
}

std::optional<TileInputs> TileInputs::of(Operation *load, Operation *program) {
  Block &body = program->getRegion(0).front();
  TileInputs found{body.findAncestorOpInBlock(*load), {}, {}};
  if (found.inner == load)
    return std::nullopt;

  auto loop = dyn_cast<scf::ForOp>(program);
  auto namesProgram = [&](Operation *op) {
    return loop ? llvm::is_contained(op->getOperands(), loop.getInductionVar())
                : isa<ProgramIdOp>(op);
  };
  Slice control(program);
  control.add(load->getParentOp());
  if (llvm::any_of(control.operations(), namesProgram))
    return std::nullopt;

  Slice slice(program);
  slice.add(load);
  for (Operation &op : body)
    if (&op != found.inner && slice.operations().contains(&op))
      found.computation.push_back(&op);
  auto take = [&](Operation *user) {
    for (Value operand : user->getOperands())
      if (slice.contains(operand) && operand.getParentBlock() == &body &&
          operand.getDefiningOp() != found.inner)
        found.inputs.insert(operand);
  };
  for (Operation *op : slice.operations()) {
    if (!found.inner->isAncestor(op))
      continue;
    take(op);
    for (Region &region : op->getRegions())
      for (Block &block : region)
        take(block.getTerminator());
  }

  // An argument of the kernel is the same for all programs, whatever its type.
  auto isComparable = [&](Value input) {
    return input.getType().isSignlessInteger() || (!loop && isa<BlockArgument>(input));
  };
  auto hasRegions = [](Operation *op) { return op->getNumRegions() > 0; };
  if (llvm::any_of(found.computation, hasRegions) || !llvm::all_of(found.inputs, isComparable))
    return std::nullopt;
  return found;
}

bool splitsInHalves(SharedAttr tile) {
  constexpr int64_t kRowsOfPattern = 8;
  int64_t last = tile.getShape().size() - 1;
  int64_t rows = tile.getShape()[tile.getAxis() == last ? last - 1 : last];
  return rows % (2 * kRowsOfPattern) == 0;
}

} // namespace mlir::block
