// Which loads can be made ahead of their place, as asynchronous copies into shared memory.
//
// Such a load is a *feed*. It fills a *ring*: a queue of tiles, which the dots empty. To run ahead,
// the copy needs everything that its addresses, its mask and the loops around it are computed from.
// That is its slice, and it must be safe to run early and a second time. In
//
//     for k in range(n):
//         page = load(table + k)
//         acc += dot(q, load(cache + page * size + offsets))
//
// the slice of the tile's load is the loop and the load of `page`. If the kernel might store to
// `table` or `cache` first, or if `page` came from `acc`, the tile could not be a feed.

#ifndef BLOCKDSL_ANALYSIS_FEEDS_H
#define BLOCKDSL_ANALYSIS_FEEDS_H

#include "lib/Analysis/Dependence.h"
#include "lib/Analysis/Fragments.h"
#include "lib/Analysis/Slice.h"
#include "lib/Analysis/Tma.h"

namespace mlir::block {

/// A slot starts where the widest swizzle's pattern does.
constexpr int64_t kSlotAlignment = 1024;
/// What a warp stages for one TMA store: 16 rows of 128 bytes.
constexpr int64_t kStoreChunkBytes = 2048;

struct Feed {
  /// `staged` has the types in which dots read the load's result from shared memory. If one suits a
  /// copy, the ring holds that, and the dot reads the ring.
  Feed(const Access &load, ArrayRef<RankedTensorType> staged, int64_t depth);

  int64_t slotBytes() const { return llvm::alignTo(sharedBytes(tile), kSlotAlignment); }
  /// The matrix axis that is not contiguous; -1 if the load has only one axis.
  int rowAxis() const;
  bool isVector() const { return rowAxis() < 0 || load.shape()[rowAxis()] == 1; }
  StringRef whyNotTma() const { return block::whyNotTma(load, rowAxis()); }
  /// Whether the two take turns, as loops do that follow or exclude each other.
  bool canShareRingWith(const Feed &other) const;

  Access load;
  /// The type of a slot. For a vector, it is a matrix with one row.
  RankedTensorType tile;
  int64_t depth;
};

/// Whether a block is an operand of a dot, or goes into one.
bool feedsDot(Value block);

/// Whether the op can run a second time, or earlier, and needs no shared memory of its own.
bool isRepeatable(Operation *op, const Dependences &dependences);

/// Whether the load can be made from the loop's variables alone, so that it waits for no other.
bool standsAlone(const Access &load, scf::ForOp loop, const Dependences &dependences);

/// Why a load cannot run ahead of the rest of `scope`, or nothing. In a loop, the same warps would
/// make it some iterations early. In the kernel, producer warps would.
StringRef whyNotEarly(const Access &load, Operation *scope, const Dependences &dependences);

/// Why the kernel cannot have producer warps, or nothing.
StringRef whyNoProducer(func::FuncOp kernel);

/// Whether producers can tell when the consumers store, so as to wait there. No store may stand in
/// a loop of dots, which holds tiles from one iteration to the next.
bool canMeetAtStores(func::FuncOp kernel, const Dependences &dependences);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_FEEDS_H
