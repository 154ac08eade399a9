#include "lib/Transforms/GPU/Grid.h"

#include "lib/Analysis/Programs.h"
#include "lib/Analysis/Target.h"

namespace mlir::block {

Grid Grid::takenBy(func::FuncOp kernel) {
  Builder b(kernel);
  for (int axis = 0; axis < 3 && mergedPrograms(kernel) == 1; ++axis)
    (void)kernel.insertArgument(
        kernel.getNumArguments(), b.getI32Type(),
        b.getDictionaryAttr({{annotation::nonnegative.name, b.getUnitAttr()}}), kernel.getLoc());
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

void loopOverPrograms(func::FuncOp kernel) {
  Block &body = kernel.front();
  Operation *first = &body.front();
  ScalarBuilder b(first);
  b.setLoc(kernel.getLoc());
  Grid grid = Grid::takenBy(kernel);
  int64_t merged = mergedPrograms(kernel), height = merged > 1 ? 1 : scheduleOf(kernel).getOrder();
  Value rowLength = height > 1 ? buildRowLength(b, kernel, grid) : nullptr;
  Value count = b.udiv(b.add(grid.size(b), merged - 1), merged);
  auto loop =
      b.make<scf::ForOp>(b.resize(b.make<gpu::BlockIdOp>(gpu::Dimension::x), b.getI32Type()), count,
                         b.resize(b.make<gpu::GridDimOp>(gpu::Dimension::x), b.getI32Type()));
  annotation::programs.set(loop);
  b.setInsertionPointToStart(loop.getBody());
  Value program = loop.getInductionVar();
  if (rowLength)
    program = inBands(b, program, count, rowLength, height);
  loop.getBody()->getOperations().splice(std::prev(loop.getBody()->end()), body.getOperations(),
                                         first->getIterator(), std::prev(body.end()));
  loop.walk([&](Operation *op) {
    b.setInsertionPoint(op);
    if (auto id = dyn_cast<ProgramIdOp>(op))
      id.replaceAllUsesWith(merged > 1 ? program : grid.coordinate(b, program, id.getAxis()));
    else if (auto extent = dyn_cast<NumProgramsOp>(op))
      extent.replaceAllUsesWith(grid.extents[extent.getAxis()]);
    if (isa<ProgramIdOp, NumProgramsOp>(op))
      op->erase();
  });
}

} // namespace mlir::block
