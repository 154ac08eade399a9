// One view of how values pass through `scf.for`, `scf.while` and `scf.if`.
//
// Such an op has *ports*: its results and its regions' arguments. Its own operands and those of its
// terminators flow into them. In
//
//     %last = scf.for ... iter_args(%sum = %zero) { ...; scf.yield %next }
//
// both `%zero` and `%next` flow into `%sum`, and both into `%last`.

#ifndef BLOCKDSL_ANALYSIS_CONTROL_FLOW_H
#define BLOCKDSL_ANALYSIS_CONTROL_FLOW_H

#include "dialect/Block.h"

namespace mlir::block {

inline bool isControlFlow(Operation *op) { return isa<scf::ForOp, scf::WhileOp, scf::IfOp>(op); }

/// What decides how often a loop's or a branch's regions run: its bounds, or its condition.
ValueRange controlsOf(Operation *op);

/// Nothing unless `op` is a `for` loop whose bounds are constants.
std::optional<int64_t> staticTripsOf(Operation *op);

/// Whether a branch chooses between a fast version and one for when a test seldom fails. Its
/// condition then comes from `llvm.intr.expect`.
inline bool isVersioned(Operation *op) {
  return isa<scf::IfOp>(op) && op->getOperand(0).getDefiningOp<LLVM::ExpectOp>();
}
/// Whether an op is in such a branch's second version.
bool isSeldomRun(Operation *op);

/// The op that has a value as a result, or as an argument of a region.
Operation *ownerOf(Value value);

/// The operands that flow into a port, the one from outside a loop first. Nothing for any other
/// value, or for an induction variable.
SmallVector<OpOperand *, 2> flowsInto(Value port);

/// The ports that an operand flows into: an argument of a region first, and then a result.
SmallVector<Value, 2> flowsOutOf(OpOperand &operand);

/// An op's operands, and the values from outside that its regions use.
SetVector<Value> inputsOf(Operation *op);

/// Where a dependence is not followed: through some ops, and from the end of some loops.
struct Exemptions {
  DenseSet<Operation *> ops, loopEnds;
};

/// The values within `scope` that may depend on these.
DenseSet<Value> dependentsOf(ArrayRef<Value> seeds, Operation *scope,
                             const Exemptions &exempt = {});

/// Whether an op, with all that it holds, only reads memory and computes with scalars.
bool isScalarCode(Operation *op);

/// Whether `op` holds an op of one of these kinds, or is one.
template <typename... Ops>
bool containsOp(Operation *op) {
  auto stop = [](Operation *inner) {
    return isa<Ops...>(inner) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return op->walk(stop).wasInterrupted();
}

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_CONTROL_FLOW_H
