#include "lib/Transforms/GPU/Grid.h"

#include "lib/Analysis/Dependence.h"
#include "lib/Analysis/Programs.h"
#include "lib/Analysis/Target.h"

namespace mlir::block {

Grid Grid::takenBy(func::FuncOp kernel) {
  Builder b(kernel);
  // An empty grid is never launched.
  for (int axis = 0; axis < 3 && mergedPrograms(kernel) == 1; ++axis)
    (void)kernel.insertArgument(kernel.getNumArguments(), b.getI32Type(),
                                b.getDictionaryAttr({{annotation::positive.name, b.getUnitAttr()}}),
                                kernel.getLoc());
  ArrayRef<BlockArgument> last = kernel.getArguments().take_back(3);
  return {{last[0], last[1], last[2]}};
}

Value Grid::coordinate(ScalarBuilder &b, Value program, int64_t axis) const {
  for (int64_t inner = 0; inner < axis; ++inner)
    program = b.udiv(program, extents[inner]);
  return b.urem(program, extents[axis]);
}

/// The program that takes turn `turn`, if bands of `height` rows run column by column. With two
/// rows of three, the turns go to programs 0 3 1 4 2 5. Programs beyond the last whole row keep
/// their turns.
static Value inBands(ScalarBuilder &b, Value turn, Value programs, Value rowLength,
                     int64_t height) {
  rowLength = b.clamp(rowLength, 1, INT32_MAX / height);
  Value rows = b.udiv(programs, rowLength), bandSize = b.mul(rowLength, height);
  Value top = b.mul(b.udiv(turn, bandSize), height), within = b.urem(turn, bandSize);
  Value ownHeight = b.clamp(b.sub(rows, top), 1, height);
  Value row = b.add(top, b.urem(within, ownHeight));
  Value moved = b.add(b.mul(row, rowLength), b.udiv(within, ownHeight));
  return b.select(b.less(turn, b.mul(rows, rowLength)), moved, turn);
}

/// The same if each row starts with its longest program, and the last few rows run as one band. The
/// blocks then end together, on the shortest programs of all those rows.
static Value longestFirst(ScalarBuilder &b, Value turn, Value programs, Value rowLength,
                          int64_t growth) {
  // Several for each block on the largest GPU.
  constexpr int64_t kProgramsInLastBand = 512;
  rowLength = b.clamp(rowLength, 1, INT32_MAX);
  Value rows = b.udiv(programs, rowLength);
  Value height = b.max(b.min(b.add(b.udiv(b.i32(kProgramsInLastBand - 1), rowLength), 1), rows), 1);
  Value top = b.sub(rows, height), within = b.sub(turn, b.mul(top, rowLength));
  Value isBefore = b.less(within, 0);
  Value row = b.select(isBefore, b.udiv(turn, rowLength), b.add(top, b.urem(within, height)));
  Value column = b.select(isBefore, b.urem(turn, rowLength), b.udiv(within, height));
  if (growth > 0)
    column = b.sub(b.sub(rowLength, 1), column);
  return b.select(b.less(turn, b.mul(rows, rowLength)), b.add(b.mul(row, rowLength), column), turn);
}

/// Builds a copy of the kernel's own count of the programs in a row, or gives the grid's.
static Value buildRowLength(ScalarBuilder &b, func::FuncOp kernel, const Grid &grid) {
  Value length = programsInRow(kernel);
  if (!length || !length.getDefiningOp())
    return length ? length : grid.extents[0];
  Slice slice(kernel);
  slice.add(length.getDefiningOp());
  IRMapping mapping;
  slice.clone(kernel.front(), b, mapping);
  return mapping.lookup(length);
}

static bool hasEffects(Operation *op) {
  bool found = false;
  op->walk([&](Operation *inner) {
    Footprint footprint = Footprint::of(inner);
    found |= footprint.writes || footprint.orders || isa<PrintOp>(inner);
  });
  return found;
}

namespace {

/// Tells whether a program does anything, from the early returns at its start. The test computes
/// with scalars alone, so each lane can make it for a program of its own.
class IdleTest {
public:
  explicit IdleTest(func::FuncOp kernel) : kernel(kernel), conditions(kernel) {
    findGuards(kernel.front());
  }

  bool exists() const { return !guards.empty(); }

  /// Builds whether a program has work in `block`.
  Value build(ScalarBuilder &b, Block &block, IRMapping &mapping) const {
    if (llvm::none_of(block, [&](Operation &op) { return guards.contains(&op); }))
      return b.boolean(llvm::any_of(block, [](Operation &op) { return hasEffects(&op); }));
    Operation *op = &block.front();
    for (; !guards.contains(op); op = op->getNextNode())
      conditions.clone(*op, b, mapping);
    auto test =
        b.make<scf::IfOp>(b.getI1Type(), mapping.lookupOrDefault(op->getOperand(0)), true, true);
    for (auto [from, to] : llvm::zip(op->getRegions(), test->getRegions())) {
      b.setInsertionPointToStart(&to.front());
      b.make<scf::YieldOp>(from.empty() ? b.boolean(false) : build(b, from.front(), mapping));
    }
    b.setInsertionPointAfter(test);
    return test.getResult(0);
  }

private:
  /// A guard is a branch that holds all the effects of its block.
  void findGuards(Block &block) {
    auto effects = llvm::filter_to_vector(llvm::make_pointer_range(block), hasEffects);
    if (effects.size() != 1 || !isa<scf::IfOp>(effects[0]))
      return;
    Slice own(kernel);
    own.add(effects[0]);
    auto isScalar = [](Operation *op) { return llvm::none_of(op->getResults(), isTensor); };
    if (!llvm::all_of(own.operations(), isScalar))
      return;
    conditions.add(effects[0]);
    guards.insert(effects[0]);
    for (Region &region : effects[0]->getRegions())
      if (!region.empty())
        findGuards(region.front());
  }

  func::FuncOp kernel;
  Slice conditions;
  DenseSet<Operation *> guards;
};

class ProgramLoop {
public:
  explicit ProgramLoop(func::FuncOp kernel)
      : b(&kernel.front().front()), kernel(kernel), grid(Grid::takenBy(kernel)),
        merged(mergedPrograms(kernel)), idleTest(kernel) {}

  void build() {
    Block &body = kernel.front();
    Operation *first = &body.front();
    b.setLoc(kernel.getLoc());
    ScheduleAttr schedule = scheduleOf(kernel);
    int64_t growth = schedule.getGrowth();
    Value rowLength = (schedule.getOrder() > 1 || growth != 0) && merged == 1
                          ? buildRowLength(b, kernel, grid)
                          : nullptr;
    count = b.udiv(b.add(grid.size(b), merged - 1), merged);
    block = b.resize(b.make<gpu::BlockIdOp>(gpu::Dimension::x), b.getI32Type());
    blocks = b.resize(b.make<gpu::GridDimOp>(gpu::Dimension::x), b.getI32Type());
    auto programOf = [&](Value turn) {
      return !rowLength    ? turn
             : growth != 0 ? longestFirst(b, turn, count, rowLength, growth)
                           : inBands(b, turn, count, rowLength, schedule.getOrder());
    };
    bool skips = schedule.getWaves() > 0 && idleTest.exists();
    Value program = programOf(schedule.getDynamic() ? enterFreeTurns()
                              : skips               ? enterBusyTurns(programOf)
                                                    : enterAllTurns());
    Block *inner = b.getBlock();
    annotation::programs.set(inner->getParentOp());
    inner->getOperations().splice(b.getInsertionPoint(), body.getOperations(), first->getIterator(),
                                  std::prev(body.end()));
    answerGridOps(inner->getParentOp(), program);
  }

private:
  /// These open a loop, go on building in its body, and give the turn that it runs.
  Value enterAllTurns() {
    auto loop = b.make<scf::ForOp>(block, count, blocks);
    b.setInsertionPointToStart(loop.getBody());
    return loop.getInductionVar();
  }

  Value enterFreeTurns() {
    auto loop = b.make<scf::WhileOp>(b.getI32Type(), block);
    Value turn = b.createBlock(&loop.getBefore(), {}, b.getI32Type(), b.getLoc())->getArgument(0);
    b.make<scf::ConditionOp>(b.compare(ScalarBuilder::Predicate::ult, turn, count), turn);
    turn = b.createBlock(&loop.getAfter(), {}, b.getI32Type(), b.getLoc())->getArgument(0);
    auto next = b.make<NextTurnOp>(turn, count);
    b.make<scf::YieldOp>(next.getResult());
    b.setInsertionPoint(next);
    return turn;
  }

  /// The lanes test the block's next 32 turns at once, and the loop runs those that have work.
  Value enterBusyTurns(function_ref<Value(Value)> programOf) {
    Value turns = b.udiv(b.sub(b.add(count, b.sub(blocks, 1)), block), blocks);
    auto batches = b.make<scf::ForOp>(b.i32(0), turns, b.i32(kWarpSize));
    b.setInsertionPointToStart(batches.getBody());
    auto turnOf = [&](Value lane) {
      return b.add(block, b.mul(b.add(batches.getInductionVar(), lane), blocks));
    };
    Value thread = b.resize(b.make<gpu::ThreadIdOp>(gpu::Dimension::x), b.getI32Type());
    Value lane = b.urem(thread, kWarpSize), program;
    auto test = [&] {
      program = programOf(turnOf(lane));
      IRMapping mapping;
      return idleTest.build(b, kernel.front(), mapping);
    };
    Value exists = b.less(lane, b.sub(turns, batches.getInductionVar()));
    Value hasWork = b.whenElse(exists, test, b.boolean(false));
    answerGridOps(hasWork.getDefiningOp(), program);
    Value busy = b.shl(b.resize(hasWork, b.getI32Type(), false), lane);
    for (int bit = 1; bit < kWarpSize; bit *= 2)
      busy = b.bitOr(
          busy,
          b.make<gpu::ShuffleOp>(busy, bit, kWarpSize, gpu::ShuffleMode::XOR).getShuffleResult());

    auto loop = b.make<scf::ForOp>(b.i32(0), b.make<math::CtPopOp>(busy), b.i32(1), busy);
    b.setInsertionPointToStart(loop.getBody());
    Value left = loop.getRegionIterArg(0);
    b.setInsertionPoint(b.make<scf::YieldOp>(b.bitAnd(left, b.sub(left, 1))));
    return turnOf(b.make<math::CountTrailingZerosOp>(left));
  }

  void answerGridOps(Operation *scope, Value program) {
    scope->walk([&](Operation *op) {
      ScalarBuilder here(op);
      if (auto id = dyn_cast<ProgramIdOp>(op))
        id.replaceAllUsesWith(merged > 1 ? program : grid.coordinate(here, program, id.getAxis()));
      else if (auto extent = dyn_cast<NumProgramsOp>(op))
        extent.replaceAllUsesWith(grid.extents[extent.getAxis()]);
      if (isa<ProgramIdOp, NumProgramsOp>(op))
        op->erase();
    });
  }

  ScalarBuilder b;
  func::FuncOp kernel;
  Grid grid;
  int64_t merged;
  IdleTest idleTest;
  Value count, block, blocks;
};

} // namespace

void loopOverPrograms(func::FuncOp kernel) { ProgramLoop(kernel).build(); }

} // namespace mlir::block
