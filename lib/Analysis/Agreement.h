// What neighbouring programs must agree on, if they are to share the right operands of their dots.
//
// Often no proof says that they do, but a test can. The *keys* are the scalars to compare: the
// first values on the way from a program's id that several programs can have in common. In
//
//     sequence = search(starts, id)                          a key
//     end = (id + 1) * 4 - starts[sequence]
//     for j in range(0, end, 32):                            an uneven loop
//         k = load(keys[sequence] + j, mask=j + arange(32) < end)
//
// programs of one sequence load the same tiles, except that some stop sooner and mask off more.

#ifndef BLOCKDSL_ANALYSIS_AGREEMENT_H
#define BLOCKDSL_ANALYSIS_AGREEMENT_H

#include "lib/Analysis/Access.h"
#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Polynomial.h"

namespace mlir::block {

/// A condition in a mask. It holds for a whole tile while `room - fall * variable` is not negative,
/// where the variable is the loop's.
struct Margin {
  Polynomial room;
  int64_t fall;
};

/// A loop of dots whose end, or whose operands' masks, differ between programs.
struct UnevenLoop {
  scf::ForOp loop;
  /// The loads that have such masks or limits, and all their conditions that differ.
  SmallVector<Operation *> loads;
  SmallVector<Margin> margins;
};

struct Agreement {
  /// `place` is what grows by 1 from a program to the next.
  static std::optional<Agreement> of(func::FuncOp kernel, Value place);

  /// The keys are these ops' results.
  SetVector<Operation *> keys;
  SmallVector<UnevenLoop, 1> loops;
  /// What programs have in common if their keys are equal, until a loop comes to a margin.
  Exemptions shared;
};

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_AGREEMENT_H
