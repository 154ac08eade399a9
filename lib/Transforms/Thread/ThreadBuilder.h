// Builds the code of one thread: its place in a layout, its words, its exchanges with its warp.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_THREAD_BUILDER_H
#define BLOCKDSL_TRANSFORMS_THREAD_THREAD_BUILDER_H

#include "lib/Analysis/Layouts.h"
#include "lib/Analysis/Target.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

using blockdsl::Digit;
using blockdsl::Digits;
using blockdsl::kWarpSize;
using blockdsl::Lane;
using blockdsl::Level;
using blockdsl::Register;
using blockdsl::ShapeRef;
using blockdsl::Warp;

/// A thread's elements of one block, by register number.
using Registers = SmallVector<Value>;

inline Shape plus(ShapeRef a, ShapeRef b) {
  Shape sum(a);
  for (auto [left, right] : llvm::zip(sum, b))
    left += right;
  return sum;
}

/// Calls `visit` with the offset of every register of a layout, in order.
inline void forEachRegister(const ThreadLayout &layout, int rank, function_ref<void(Shape)> visit) {
  for (int64_t number = 0, count = layout.count(Register); number < count; ++number)
    visit(layout.offset(Register, number, rank));
}

/// Builds each pure op at most once, so callers need not remember what they have computed.
class ThreadBuilder : public ScalarBuilder {
public:
  explicit ThreadBuilder(Operation *kernel) : ScalarBuilder(kernel), chip(chipOf(kernel)) {}
  SmallVector<Value, 1> simplify(Operation *op) override;

  /// The value of digit `number` of the lane or of the warp.
  Value digitOf(const ThreadLayout &layout, Level level, size_t number);
  /// What this lane or this warp adds to a coordinate.
  Value offsetOf(const ThreadLayout &layout, Level level, int axis);
  Value offsetOf(const ThreadLayout &layout, int axis) {
    return add(offsetOf(layout, Warp, axis), offsetOf(layout, Lane, axis));
  }
  /// Whether the coordinate of the register at `offset` is below a limit.
  Value isBelow(const ThreadLayout &layout, int axis, int64_t offset, Value limit);
  Value isInside(const ThreadLayout &layout, ShapeRef offset, ShapeRef shape);
  Value isFirstReplica(const ThreadLayout &layout);
  Value isFirstThread() { return bitAnd(equal(warp, 0), equal(lane, 0)); }

  /// Joins elements into words of four bytes, or as near as their size and their number allow.
  Registers pack(ArrayRef<Value> elements);
  Registers unpack(ValueRange words, Type element);
  /// The types that `pack` gives.
  SmallVector<Type> wordTypes(Type element, int64_t count);

  /// The value of the lane whose number differs from this one's by the bits of `mask`.
  Value shuffle(Value value, int64_t mask) {
    return shuffle(value, i32(mask), gpu::ShuffleMode::XOR);
  }
  Value shuffle(Value value, Value other, gpu::ShuffleMode mode = gpu::ShuffleMode::IDX);
  /// Runs `body` in one lane of each warp, always the same.
  void inOneLane(function_ref<void()> body);
  /// Orders this thread's ordinary accesses to shared memory with those of TMA and `wgmma`.
  void fenceProxy();
  void syncWarp() { make<NVVM::SyncWarpOp>(i32(-1)); }
  /// The address of a new variable of this thread, which has this value from here on.
  Value variable(Value initial);
  Value sharedPointer(Value address);
  Value allocateShared(int64_t bytes, int64_t alignment, const Twine &purpose,
                       bool permanent = false);
  void touch(Value buffer, bool write);

  const Chip &chip;
  /// Within the kernel's warps, or within the producer's.
  Value lane, warp;
  /// The block that holds the kernel's variables and permanent buffers.
  Block *entry = nullptr;
  bool inProducer = false;

private:
  struct SameOp : DenseMapInfo<Operation *> {
    static unsigned getHashValue(const Operation *op);
    static bool isEqual(const Operation *a, const Operation *b);
  };
  DenseSet<Operation *, SameOp> built;
  /// The word that each unpacked element came from, and its place there.
  DenseMap<Value, std::pair<Value, int64_t>> origins;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_THREAD_BUILDER_H
