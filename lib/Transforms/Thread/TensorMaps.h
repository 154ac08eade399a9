// Tile accesses by TMA.
//
// A tensor map here does not describe the user's tensor, whose bounds the launcher cannot know. It
// describes one tile, and has two more dimensions that together reach any 16-byte address. To clip
// an axis to a limit, a copy starts that many elements before the tile's end, and the address is
// moved back to match. So a map depends only on an argument and the row stride, and limits may be
// any run-time value.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_TENSOR_MAPS_H
#define BLOCKDSL_TRANSFORMS_THREAD_TENSOR_MAPS_H

#include "lib/Analysis/Tma.h"
#include "lib/Transforms/Thread/DerivedMaps.h"
#include "lib/Transforms/Thread/Thread.h"

namespace mlir::block {

class TensorMaps {
public:
  explicit TensorMaps(Thread &b) : b(b) {}

  /// For a whole warp. Where `shared` is true, the cluster's other block does half of the work.
  void load(const Access &load, const SharedTile &tile, Value barrier, Value shared);
  /// False if the schedule or the block's layout rules TMA out.
  bool store(const Access &store);
  /// Shared memory must outlive the stores that read it.
  void awaitStores();
  /// The maps that the kernel now takes as arguments; null if there are none.
  ArrayAttr recipes() const;

private:
  Value tensorMap(const Access &access, int rowAxis, int64_t columns, int64_t rows);
  SmallVector<Value> boxCoordinates(const Access &access, int rowAxis, ArrayRef<Value> corner,
                                    Value base);
  Value baseOf(const Access &access) { return b.entry->getArgument(*baseOfMap(access)); }
  void loadWithoutMap(const Access &load, const SharedTile &tile, Value barrier);

  Thread &b;
  llvm::MapVector<Attribute, Value> maps;
  /// By their models.
  DenseMap<Value, DerivedMaps> derived;
  /// Where stores are staged; null if there are none.
  Value storeBuffers;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_TENSOR_MAPS_H
