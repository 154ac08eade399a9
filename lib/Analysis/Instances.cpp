#include "lib/Analysis/Instances.h"

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Dependence.h"
#include "lib/Analysis/Fragments.h"
#include "lib/Analysis/Generics.h"
#include "lib/Analysis/Programs.h"
#include "lib/Analysis/Ranges.h"

namespace mlir::block {

/// Longer kernels are left alone, which keeps the recursions short.
static constexpr size_t kMostVaryingValues = 1024;

static int axisOfLoop(AffineMap map, int loop) {
  SmallVector<int> loops = loopsOf(map);
  auto *found = llvm::find(loops, loop);
  return found == loops.end() ? -1 : found - loops.begin();
}

int64_t largestBlockOf(func::FuncOp kernel) {
  int64_t largest = 1;
  kernel.walk([&](Operation *op) {
    for (Value result : op->getResults())
      largest = std::max(largest, llvm::product_of(shapeOf(result)));
  });
  return largest;
}

std::array<int, 2> contractedAxes(linalg::ContractOp op) {
  auto maps = op.getIndexingMapsArray();
  int k = op.getNumLoops() - 1;
  return {axisOfLoop(maps[0], k), axisOfLoop(maps[1], k)};
}

std::optional<SmallVector<int>> operandAxes(Operation *op, int axis) {
  if (op->getNumResults() > 1)
    return std::nullopt;
  if (Access::of(op))
    return llvm::map_to_vector(op->getOperands(), [&](Value v) { return isTensor(v) ? axis : -1; });
  if (isa<linalg::GenericOp, linalg::ContractOp>(op))
    return llvm::map_to_vector(cast<linalg::LinalgOp>(op).getIndexingMapsArray(),
                               [&](AffineMap map) { return axisOfLoop(map, axis); });
  if (auto reduction = Reduction::of(op); reduction && isa<linalg::ReduceOp>(op))
    return SmallVector<int>{axis + (axis >= reduction->axis), axis};
  if (!isa<ConvertOp>(op))
    return std::nullopt;
  // A reshape keeps its blocks side by side along an axis that has equally many elements before it.
  ArrayRef<int64_t> source = shapeOf(op->getOperand(0));
  int64_t before = llvm::product_of(shapeOf(op->getResult(0)).take_front(axis));
  for (int same = source.size() - 1; same >= 0; --same)
    if (llvm::product_of(source.take_front(same)) == before)
      return SmallVector<int>{same};
  return std::nullopt;
}

/// Which of an extract's indices is just the coordinate along `axis` of its map, or -1.
static int indexAlong(tensor::ExtractOp extract, int axis) {
  int64_t extent = shapeOf(extract->getParentOp()->getResult(0))[axis];
  for (auto [number, value] : llvm::enumerate(extract.getIndices()))
    if (auto index = value.getDefiningOp<linalg::IndexOp>();
        index && int(index.getDim()) == axis && shapeOf(extract.getTensor())[number] == extent)
      return number;
  return -1;
}

Instances::Instances(Steps given, Operation *scope, Agreement agreed)
    : steps(std::move(given)), agreement(std::move(agreed)),
      varying(
          dependentsOf(llvm::to_vector(llvm::make_first_range(steps)), scope, agreement.shared)) {}

static Polynomial expand(Value scalar, const Instances::Steps &seeds) {
  return Polynomial::ofOffset(scalar, [&](Value value) { return seeds.contains(value); });
}

std::optional<Polynomial> Instances::stepOf(Value scalar) const {
  Polynomial whole = expand(scalar, steps), change;
  for (const Polynomial::Term &term : whole.terms()) {
    Polynomial product = term.coefficient;
    int moving = 0;
    for (Value factor : term.factors) {
      if (varies(factor) && (++moving > 1 || !steps.contains(factor)))
        return std::nullopt;
      Value step = varies(factor) ? steps.lookup(factor) : nullptr;
      product = product * (step             ? expand(step, steps)
                           : varies(factor) ? 1
                                            : Polynomial::of(factor));
    }
    change = change + product * moving;
  }
  return change;
}

/// Whether an instance has elements only if the one before it has them all.
bool Instances::fillsInOrder(Value limit, int64_t extent) const {
  if (!varies(limit))
    return constantOf(limit) >= extent;
  Operation *op = limit.getDefiningOp();
  auto fills = [&](int operand) { return fillsInOrder(op->getOperand(operand), extent); };
  if (isa_and_nonnull<arith::TruncIOp>(op) ||
      (isa_and_nonnull<arith::MaxSIOp>(op) && constantOf(op->getOperand(1)) == 0))
    return fills(0);
  if (isa_and_nonnull<arith::MinSIOp>(op))
    return fills(0) && fills(1);
  if (isa_and_nonnull<arith::SelectOp>(op))
    return !varies(op->getOperand(0)) && constantOf(op->getOperand(2)) == 0 && fills(1);
  auto step = stepOf(limit);
  return step && step->constant() && *step->constant() <= -extent;
}

bool Instances::liesSideBySide(const Access &tile, int axis) const {
  int64_t extent = tile.shape()[axis];
  for (auto [other, stride, limit] : llvm::enumerate(tile.strides, tile.limits))
    if (varies(stride) || (int(other) != axis && varies(limit)))
      return false;
  auto step = stepOf(tile.address);
  return step && !varies(tile.other) && fillsInOrder(tile.limits[axis], extent) &&
         canRepeat(tile.limits[axis]) &&
         (*step - expand(tile.strides[axis], steps) * (extent * tile.bytes())).constant() == 0;
}

bool Instances::canRepeat(Value value) const {
  if (!varies(value) || steps.contains(value) || !repeatable.insert(value).second)
    return true;
  Operation *op = value.getDefiningOp();
  if (!op || (isControlFlow(op) && !isScalarCode(op)) || isMatrix(value) ||
      Footprint::of(op).writes)
    return false;
  return llvm::all_of(inputsOf(op), [&](Value input) { return canRepeat(input); });
}

bool Instances::canWidenOp(Operation *op, int axis) {
  auto along = operandAxes(op, axis);
  auto access = Access::of(op);
  bool isTile = access && access->isTile();
  if (!along || (isTile && !liesSideBySide(*access, axis)))
    return false;
  // Only a map can choose between the instances' own copies of what lacks the axis.
  auto map = dyn_cast<linalg::GenericOp>(op);
  for (auto [operand, own] : llvm::zip(op->getOperands(), *along))
    if (own >= 0 ? !canWiden(operand, own)
                 : !isTile && varies(operand) && !(map && canRepeat(operand)))
      return false;
  if (!map)
    return true;
  for (auto extract : map.getBody()->getOps<tensor::ExtractOp>())
    if (int own = indexAlong(extract, axis);
        varies(extract.getTensor()) && (own < 0 || !canWiden(extract.getTensor(), own)))
      return false;
  return llvm::all_of(inputsOf(op),
                      [&](Value input) { return isTensor(input) || canRepeat(input); });
}

bool Instances::canWiden(Value block, int axis) {
  if (!varies(block))
    return true;
  if (auto [known, isNew] = axes.try_emplace(block, axis); !isNew)
    return known->second == axis;
  auto flows = flowsInto(block);
  if (flows.empty())
    return block.getDefiningOp() && canWidenOp(block.getDefiningOp(), axis);
  return llvm::all_of(flows, [&](OpOperand *flow) {
    return canWiden(flow->get(), axis) &&
           llvm::all_of(flowsOutOf(*flow), [&](Value port) { return canWiden(port, axis); });
  });
}

std::optional<Instances> Instances::ofIterations(scf::ForOp loop) {
  auto step = constantOf(loop.getStep());
  if (loop.getUnsignedCmp() || !step || *step < 1 || !llvm::isInt<24>(*step) ||
      !(loop.getStep().getType().isInteger(32) || loop.getStep().getType().isInteger(64)))
    return std::nullopt;
  Steps steps;
  steps[loop.getInductionVar()] = loop.getStep();
  SmallVector<linalg::ContractOp> dots;
  for (auto [carried, next, result] :
       llvm::zip(loop.getRegionIterArgs(), loop.getYieldedValues(), loop.getResults())) {
    auto dot = next.getDefiningOp<linalg::ContractOp>();
    auto sum = next.getDefiningOp<arith::AddIOp>();
    if (dot && dot.getOutputs()[0] == carried && carried.hasOneUse() && next.hasOneUse() &&
        !annotation::maxImprecise.on(dot) && !annotation::dotPlan.on(dot))
      dots.push_back(dot);
    else if (sum && sum.getLhs() == carried && loop.isDefinedOutsideOfLoop(sum.getRhs()) &&
             result.use_empty())
      steps[carried] = sum.getRhs();
    else
      return std::nullopt;
  }
  for (Operation &op : loop.getBody()->without_terminator()) {
    Footprint footprint = Footprint::of(&op);
    if (footprint.writes || footprint.orders || isControlFlow(&op) || isa<PrintOp>(op) ||
        (isa<linalg::ContractOp>(op) && !llvm::is_contained(dots, &op)))
      return std::nullopt;
  }
  Instances found(steps, loop);
  if (dots.empty() || found.varying.size() > kMostVaryingValues)
    return std::nullopt;
  for (linalg::ContractOp dot : dots) {
    for (auto [operand, axis] : llvm::zip(dot.getInputs(), contractedAxes(dot)))
      if (!found.varies(operand) || !found.canWiden(operand, axis))
        return std::nullopt;
    found.sinks[dot] = dot.getNumLoops() - 1;
  }
  return found;
}

std::vector<std::pair<scf::ForOp, Instances>> mergeableLoops(func::FuncOp kernel) {
  SetVector<Operation *> owners;
  kernel.walk([&](linalg::ContractOp dot) {
    if (dot->getParentOfType<LoopLikeOpInterface>())
      owners.insert(dot->getParentOp());
  });
  std::vector<std::pair<scf::ForOp, Instances>> loops;
  for (Operation *owner : owners) {
    auto loop = dyn_cast<scf::ForOp>(owner);
    auto instances = loop ? Instances::ofIterations(loop) : std::nullopt;
    if (!instances)
      return {};
    loops.emplace_back(loop, *instances);
  }
  return loops;
}

/// A program's place in its row: its first id, or the remainder into which the kernel splits that.
static Value placeInRow(func::FuncOp kernel) {
  auto ids = llvm::filter_to_vector(kernel.getOps<ProgramIdOp>(),
                                    [](ProgramIdOp id) { return id.getAxis() == 0; });
  int64_t all = 0;
  kernel.walk([&](ProgramIdOp id) { all += id.getAxis() == 0; });
  if (ids.size() != 1 || all != 1)
    return nullptr;
  auto remainders = llvm::filter_to_vector(ids[0]->getUsers(), llvm::IsaPred<arith::RemSIOp>);
  if (remainders.size() != 1 || remainders[0]->getBlock() != ids[0]->getBlock())
    return ids[0];
  auto splits = [&](Operation *user) {
    return isa<arith::DivSIOp, arith::RemSIOp>(user) && user->getOperand(1) != ids[0] &&
           user->getOperand(1) == remainders[0]->getOperand(1);
  };
  return llvm::all_of(ids[0]->getUsers(), splits) ? Value(remainders[0]->getResult(0)) : ids[0];
}

bool Instances::canRepeatEnds(const UnevenLoop &uneven) const {
  SetVector<Value> scalars;
  scalars.insert(uneven.loop->getOperand(1));
  for (Operation *op : uneven.loads) {
    Access load = *Access::of(op);
    scalars.insert_range(load.limits);
    if (!load.isTile())
      getUsedValuesDefinedAbove(load.mask.getDefiningOp()->getRegions(), scalars);
  }
  return llvm::all_of(scalars, [&](Value scalar) { return canRepeat(scalar); });
}

std::optional<Instances> Instances::ofPrograms(func::FuncOp kernel) {
  Value place = whyNotMerged(kernel).empty() ? placeInRow(kernel) : nullptr;
  if (!place || dependentsOf(place, kernel).size() > kMostVaryingValues)
    return std::nullopt;
  if (auto proved = ofPrograms(kernel, place, {}))
    return proved;
  auto agreement = Agreement::of(kernel, place);
  return agreement ? ofPrograms(kernel, place, *agreement) : std::nullopt;
}

std::optional<Instances> Instances::ofPrograms(func::FuncOp kernel, Value place,
                                               Agreement agreement) {
  Steps steps;
  steps[place] = nullptr;
  Instances found(steps, kernel, agreement);
  if (!llvm::all_of(agreement.loops,
                    [&](const UnevenLoop &loop) { return found.canRepeatEnds(loop); }))
    return std::nullopt;
  auto varies = [&](Value value) { return found.varies(value); };
  auto widenStore = [&](const Access &store) {
    for (int axis = 0; axis < int(store.shape().size()) && varies(store.address); ++axis)
      if (Instances trial = found; trial.canWidenOp(store.op, axis)) {
        found = std::move(trial);
        found.sinks[store.op] = axis;
        return true;
      }
    return false;
  };
  auto isWidened = [&](Value port) { return !varies(port) || found.axes.contains(port); };
  auto canMerge = [&](Operation *op) {
    if (auto access = Access::of(op); access && access->writes())
      return widenStore(*access);
    if (isa<linalg::ContractOp>(op))
      return !annotation::dotPlan.on(op) && !llvm::all_of(op->getOperands().drop_back(), varies);
    // A slow version is right for every program, so all take it if one must.
    if (isVersioned(op))
      return found.canRepeat(op->getOperand(0));
    return !isControlFlow(op) || isScalarCode(op) || agreement.shared.loopEnds.contains(op) ||
           llvm::none_of(controlsOf(op), varies);
  };
  auto carriesWideBlocks = [&](Operation *op) {
    return !isControlFlow(op) || isScalarCode(op) || llvm::all_of(op->getResults(), isWidened);
  };
  auto holdsForAll = [&](function_ref<bool(Operation *)> test) {
    return !kernel.walk([&](Operation *op) { return WalkResult(success(test(op))); })
                .wasInterrupted();
  };
  bool merges = holdsForAll(canMerge) && holdsForAll(carriesWideBlocks) && !found.sinks.empty();
  return merges ? std::optional(found) : std::nullopt;
}

} // namespace mlir::block
