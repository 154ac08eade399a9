// Tensor maps for strides that the kernel itself loads or computes.
//
// The launcher cannot encode those, so it passes a model. The first block that meets a pitch
// derives a map from that, and enters it in a hash table in the module's own memory. An entry never
// changes again, so all later blocks and launches can use it, on any stream.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_DERIVED_MAPS_H
#define BLOCKDSL_TRANSFORMS_THREAD_DERIVED_MAPS_H

#include "lib/Transforms/Thread/ThreadBuilder.h"

namespace mlir::block {

class DerivedMaps {
public:
  /// `number` sets its table apart from the kernel's others.
  DerivedMaps(ThreadBuilder &b, Value model, size_t number);

  /// The address of the map, for a whole warp. 0 if TMA cannot take the pitch or the table is full.
  Value find(Value pitch);
  /// The address that all the maps are based on.
  Value base() const { return table; }

private:
  Value search(Value pitch);

  ThreadBuilder &b;
  Value model, table;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_DERIVED_MAPS_H
