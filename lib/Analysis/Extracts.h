// Reads of a block at places that depend only on the reader's coordinates: slices, joins, flips and
// the partners of a sorting network.

#ifndef BLOCKDSL_ANALYSIS_EXTRACTS_H
#define BLOCKDSL_ANALYSIS_EXTRACTS_H

#include "lib/Analysis/Layouts.h"

namespace mlir::block {

class FixedRead {
public:
  /// Nothing unless `op` is in a generic, and each of its indices follows from one loop at most.
  static std::optional<FixedRead> of(tensor::ExtractOp op);

  /// Where it starts, if it reads a box of neighbours and keeps the order of the axes.
  std::optional<Shape> corner() const;

  /// A layout of the generic's result, or of the block that it reads, in which elements may stay in
  /// their warps, given the other's.
  std::optional<ThreadLayout> resultLayout(const ThreadLayout &source) const;
  std::optional<ThreadLayout> sourceLayout(const ThreadLayout &result) const;

  /// An element is in this register of the lane whose number differs by the bits of `laneMask`.
  struct Place {
    int64_t number, laneMask;
  };
  /// For each register of the result, where every thread finds its element, if there is such a
  /// place.
  std::optional<SmallVector<Place>> places(const ThreadLayout &source,
                                           const ThreadLayout &result) const;

private:
  /// How far apart the elements are that neighbours read along an axis of the source.
  int64_t step(int axis) const;

  Shape from, to;
  /// For each axis of the source, its loop or -1, and the index at each of that loop's positions.
  SmallVector<int> loops;
  SmallVector<Shape> indices;
};

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_EXTRACTS_H
