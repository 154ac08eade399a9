// The elements of a strided array, as a set of addresses.

#ifndef BLOCKDSL_RUNTIME_VIEW_H
#define BLOCKDSL_RUNTIME_VIEW_H

#include <algorithm>
#include <cstdint>
#include <utility>
#include <vector>

namespace blockdsl {

/// A piece of `pieceBytes` from `begin`, repeated along each of `axes`.
struct View {
  uint64_t begin, pieceBytes;
  /// Strides in bytes, with their extents. Each steps over all that the later ones reach.
  std::vector<std::pair<uint64_t, uint64_t>> axes;

  /// Whether these bytes lie in one piece.
  bool holds(uint64_t address, uint64_t bytes) const {
    if (address < begin)
      return false;
    uint64_t offset = address - begin;
    for (auto [stride, extent] : axes)
      offset -= stride * std::min(offset / stride, extent - 1);
    return offset < pieceBytes && bytes <= pieceBytes - offset;
  }
};

} // namespace blockdsl

#endif // BLOCKDSL_RUNTIME_VIEW_H
