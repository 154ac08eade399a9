// How a block's elements are spread over the registers, lanes and warps of a program.

#ifndef BLOCKDSL_LAYOUT_THREAD_LAYOUT_H
#define BLOCKDSL_LAYOUT_THREAD_LAYOUT_H

#include "lib/Layout/Algebra.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"
#include <array>
#include <optional>

namespace blockdsl {

using Shape = llvm::SmallVector<int64_t>;
using ShapeRef = llvm::ArrayRef<int64_t>;

constexpr int64_t kWarpSize = 32;

enum Level { Register, Lane, Warp };

/// Maps (register, lane, warp) to a coordinate. The digits of each axis form a mixed-radix number
/// that reaches at least the axis's extent; what lies beyond is padding.
///
/// Layouts are kept in a normal form, so two are equal whenever the same threads hold the same
/// elements. In particular the order of registers is not a choice: find one by `registerAt`.
class ThreadLayout {
public:
  ThreadLayout() = default;
  ThreadLayout(Digits registers, Digits lanes, Digits warps);

  /// Gives each thread runs of `width` elements along `axis`, and neighbours adjacent runs.
  static ThreadLayout coalesced(ShapeRef shape, int axis, int64_t width, int64_t warps);

  const Digits &operator[](Level level) const { return levels[level]; }
  int64_t count(Level level) const;
  /// The extent of `axis` with its padding.
  int64_t span(int axis) const;
  /// Whether this is a well-formed layout of a block of that shape.
  bool fits(ShapeRef shape) const;

  /// What register, lane or warp `index` adds to each of `rank` coordinates.
  Shape offset(Level level, int64_t index, int rank) const;
  /// The register whose offset is exactly this, if any.
  std::optional<int64_t> registerAt(ShapeRef offset) const;
  /// How many consecutive elements along `axis` one thread holds.
  int64_t run(int axis) const;
  /// How many consecutive elements along `axis` one warp holds.
  int64_t warpRun(int axis) const;
  /// The largest offset along `axis` at which a thread starts.
  int64_t lastThreadOffset(int axis) const;

  /// Renames axis `a` to `newAxes[a]`. Threads that differ only along an axis renamed to -1 become
  /// replicas.
  ThreadLayout renamed(llvm::ArrayRef<int> newAxes) const;
  /// Adds registers until the layout covers `shape`.
  ThreadLayout covering(ShapeRef shape) const;
  /// Keeps only the registers that lie within `window` of the origin.
  ThreadLayout clipped(ShapeRef window) const;
  /// The layout of a reshaped block in which no element changes thread, if there is one.
  std::optional<ThreadLayout> reshaped(ShapeRef from, ShapeRef to) const;

  /// Where four lanes take turns along an axis, as in a dot's result: the layout in which each
  /// holds a run four times as long instead.
  std::optional<ThreadLayout> withLongerRuns() const;

  bool operator==(const ThreadLayout &other) const { return levels == other.levels; }
  bool operator!=(const ThreadLayout &other) const { return !(*this == other); }
  friend llvm::hash_code hash_value(const ThreadLayout &layout);

private:
  int64_t runWithin(int axis, Level outermost) const;

  std::array<Digits, 3> levels;
};

} // namespace blockdsl

#endif // BLOCKDSL_LAYOUT_THREAD_LAYOUT_H
