// Blocks in shared memory, and their way to and from registers.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_SHARED_TILE_H
#define BLOCKDSL_TRANSFORMS_THREAD_SHARED_TILE_H

#include "lib/Transforms/Thread/ThreadBuilder.h"

namespace mlir::block {

/// The contiguous `axis` is cut into panels. An element's byte offset is linear in its panel and
/// its coordinates, and is then swizzled: bits 4 and up are flipped by those `shift` places higher.
struct SharedTile {
  /// As `#block.shared` describes it.
  static SharedTile of(Type type);
  static SharedTile inPanels(ShapeRef shape, int axis, int64_t panel, Type element);
  static SharedTile rowMajor(ShapeRef shape, Type element);
  /// The same memory, with the last two axes exchanged.
  SharedTile transposed() const;

  int64_t bytes() const { return elementBytes(element); }
  int64_t panelBytes() const { return panel * bytes(); }
  int64_t linear(ShapeRef coordinates) const;
  int64_t swizzle(int64_t offset) const { return blockdsl::swizzle(offset, mask, shift); }
  Value linear(ThreadBuilder &b, ArrayRef<Value> coordinates) const;
  Value swizzle(ThreadBuilder &b, Value offset) const;

  /// `base` is a multiple of 1024 if the hardware is to undo the swizzle. `buffer` is what to
  /// `block.touch`, if anything.
  Value base, buffer;
  Type element;
  Shape shape, strides;
  int axis = 0;
  int64_t panel = 1, panelStride = 0, size = 0, mask = 0, shift = 3;
};

/// A run-time distance along an axis of a tile. It is a multiple of `step`.
struct Slide {
  Value distance;
  int axis = 0;
  int64_t step = 1;
};

/// Gives the addresses of one thread's registers in a tile, with as little arithmetic as it can.
class SharedAddresses {
public:
  SharedAddresses(ThreadBuilder &b, const SharedTile &tile, const ThreadLayout &layout,
                  Slide slide = {});
  Value at(ShapeRef offset);

private:
  ThreadBuilder &b;
  const SharedTile &tile;
  SmallVector<Value> start;
  /// Over all threads: the bits set in their first offsets, and how far into a panel those lie.
  int64_t usedBits = 0, deepest = 0;
};

/// What lies outside the tile is not written, and reads as garbage. `origin` is added to every
/// coordinate. Four matrices that `ldmatrix` reads together are first adjacent along `firstAxis`.
void storeShared(ThreadBuilder &b, const SharedTile &tile, const ThreadLayout &layout,
                 const Registers &values);
Registers loadShared(ThreadBuilder &b, const SharedTile &tile, const ThreadLayout &layout,
                     ShapeRef origin = {}, int firstAxis = -1, Slide slide = {});

/// About how many cycles shared memory spends on one warp's share of such a copy.
int64_t transferCost(const SharedTile &tile, const ThreadLayout &layout);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_SHARED_TILE_H
