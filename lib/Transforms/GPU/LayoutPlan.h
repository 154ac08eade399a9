// Chooses a register layout for each block, without changing the IR.

#ifndef BLOCKDSL_TRANSFORMS_GPU_LAYOUT_PLAN_H
#define BLOCKDSL_TRANSFORMS_GPU_LAYOUT_PLAN_H

#include "lib/Analysis/Access.h"
#include "lib/Analysis/Layouts.h"
#include <deque>

namespace mlir::block {

/// Dots, then accesses from the largest down, each claim a layout. A claim spreads to every block
/// that could then be used without a conversion, and stops at those that are claimed already.
class LayoutPlan {
public:
  explicit LayoutPlan(func::FuncOp kernel);

  /// The layout in which a block is wanted.
  ThreadLayout of(Value block) const;
  /// The layout in which an access is performed.
  ThreadLayout of(const Access &access) const;

private:
  void claim(Value block, const ThreadLayout &layout, bool forwards = false);
  void spread();
  void spreadForwards(OpOperand &use, const ThreadLayout &layout);
  void spreadBackwards(Value block, const ThreadLayout &layout);
  void settle(const Access &access, const ThreadLayout &offered);
  ThreadLayout coalesced(const Access &access) const;

  DenseMap<Value, ThreadLayout> wanted;
  DenseMap<Operation *, ThreadLayout> performed;
  /// Accesses that seldom run claim last. Until then they only note the first layout on offer.
  DenseMap<Operation *, std::optional<ThreadLayout>> seldomRun;
  /// Values that control flow passes to each other.
  DenseMap<Value, SmallVector<Value, 2>> tied;
  /// For each size of block, the largest element that the kernel loads or stores in one.
  DenseMap<int64_t, int64_t> widestElement;
  std::deque<Value> pending;
};

/// Calls `visit` with each operand of a loop, a branch or their terminators, and with each value
/// that the operand can become.
void forEachTie(Operation *op, function_ref<void(OpOperand &, Value)> visit);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_GPU_LAYOUT_PLAN_H
