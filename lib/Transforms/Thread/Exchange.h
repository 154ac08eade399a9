// Moves elements between threads, by shuffles or through shared memory.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_EXCHANGE_H
#define BLOCKDSL_TRANSFORMS_THREAD_EXCHANGE_H

#include "lib/Transforms/Thread/SharedTile.h"

namespace mlir::block {

struct Spread {
  ThreadLayout layout;
  Shape shape;
};

/// The registers of `to`, given those of `from`. Elements keep their row-major order.
Registers convertLayout(ThreadBuilder &b, const Registers &values, Spread from, Spread to);

/// The registers of a layout clipped to a window, taken from the window at `origin`.
Registers windowOf(const Registers &values, const ThreadLayout &layout, const ThreadLayout &clipped,
                   ShapeRef origin);

/// Allocates `tile` and writes a block to it. Readers must `touch` it first.
SharedTile stage(ThreadBuilder &b, SharedTile tile, const ThreadLayout &layout,
                 const Registers &values, const Twine &purpose);

/// `values` of each of the warps that differ from this one only in the warp digits that `varies`,
/// in the order of those digits' combined value. `layout` says which lanes hold equal values. That
/// many `teams`, from the first digit of such lanes, share the warps: each takes every `teams`th.
SmallVector<Registers> gatherFromWarps(ThreadBuilder &b, const Registers &values,
                                       const ThreadLayout &layout, function_ref<bool(Digit)> varies,
                                       int64_t teams = 1);

/// "128x64 f16", for messages.
std::string describeBlock(ShapeRef shape, Type element);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_EXCHANGE_H
