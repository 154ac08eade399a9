// How a block's elements are spread over the registers, lanes and warps of a program.
//
// The register, lane and warp numbers are each read as a mixed-radix number, from its least
// significant digit on. A digit `extent:stride dN` takes `extent` values, and adds its value times
// `stride` to coordinate N. This is the 16 x 8 result of one `mma.sync`:
//
//     reg = [2:1 d1, 2:8 d0], lane = [4:2 d1, 8:1 d0], warp = []
//
// The table gives the lane and the register of each element, as `lane.register`:
//
//              column 0     1     2     3     4     5     6     7
//     row  0        0.0   0.1   1.0   1.1   2.0   2.1   3.0   3.1
//     row  1        4.0   4.1   5.0   5.1   6.0   6.1   7.0   7.1
//     ...
//     row  7       28.0  28.1  29.0  29.1  30.0  30.1  31.0  31.1
//     row  8        0.2   0.3   1.2   1.3   2.2   2.3   3.2   3.3
//     row  9        4.2   4.3   5.2   5.3   6.2   6.3   7.2   7.3
//     ...
//     row 15       28.2  28.3  29.2  29.3  30.2  30.3  31.2  31.3
//
// To find what register 3 of lane 6 holds, split both numbers into their digits and add up:
//
//                         digit     value    row    column
//     register 3 = 1 + 2  2:1 d1      1               1
//                         2:8 d0      1       8
//     lane 6 = 2 + 4      4:2 d1      2               4
//                         8:1 d0      1       1
//                                             9       5
//
// Other layouts follow from this one:
//
// - More warps. `warp = [4:16 d0]` stacks four such tables, for a block of 64 x 8.
// - Replicas. A digit `extent:0` has no axis, so the threads that differ only in it hold the same
//   elements. The sums of the table's rows have `reg = [2:8 d0], lane = [4:0, 8:1 d0]`.
// - Any extent. With `3:8 d1` among the registers' digits, the table is 24 columns wide.
// - Padding. That layout also serves a block of 20 columns. The slots of columns 20 to 23 then hold
//   garbage, which memory accesses, reductions and dots must mask.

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

  /// The layout for a coalesced access: each thread holds vectors of `width` elements along `axis`,
  /// and neighbouring lanes hold adjacent vectors.
  static ThreadLayout coalesced(ShapeRef shape, int axis, int64_t width, int64_t warps);

  const Digits &operator[](Level level) const { return levels[level]; }
  /// How many registers, lanes or warps there are.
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
  /// holds a run four times as long instead. Lane 0's columns 0, 1, 8, 9, 16, 17, 24 and 25 become
  /// columns 0 to 7.
  std::optional<ThreadLayout> withLongerRuns() const;

  bool operator==(const ThreadLayout &other) const { return levels == other.levels; }
  bool operator!=(const ThreadLayout &other) const { return !(*this == other); }
  friend llvm::hash_code hash_value(const ThreadLayout &layout);

private:
  /// How many consecutive elements along `axis` the levels up to `outermost` hold together.
  int64_t runWithin(int axis, Level outermost) const;

  std::array<Digits, 3> levels;
};

} // namespace blockdsl

#endif // BLOCKDSL_LAYOUT_THREAD_LAYOUT_H
