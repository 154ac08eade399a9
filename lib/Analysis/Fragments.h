// The layouts that the matrix instructions dictate, in registers and in shared memory.

#ifndef BLOCKDSL_ANALYSIS_FRAGMENTS_H
#define BLOCKDSL_ANALYSIS_FRAGMENTS_H

#include "dialect/Block.h"

namespace mlir::block {

using blockdsl::Shape;
using blockdsl::ThreadLayout;

/// The bytes along K that one tensor-core instruction consumes.
constexpr int64_t kStepBytes = 32;

/// How the warps share one product.
struct Tiling {
  static Tiling of(MmaOp op);

  ThreadLayout accumulator() const;
  /// For [M, K] and [K, N] operands of a tensor-core instruction, in registers.
  ThreadLayout lhs() const;
  ThreadLayout rhs() const;

  int rank() const { return shape.size(); }
  int rowAxis() const { return rank() - 2; }
  int columnAxis() const { return rank() - 1; }
  int64_t step() const { return kStepBytes / bytes; }

  MmaKind kind;
  /// The result's shape, and the warps along each of its axes. Any others repeat their work.
  Shape shape, warps;
  int64_t k, bytes, allWarps;
};

/// The arrangement of a block that is contiguous along `axis`, padded to at least `shape`.
SharedAttr arrangeShared(Shape shape, int axis, Type element);

/// Whether a part of a tile that starts here is arranged like the whole: at a panel, and at a
/// multiple of the eight rows that the swizzle repeats after.
inline bool startsAtPattern(SharedAttr tile, ArrayRef<int64_t> start) {
  int64_t rows = 2 * start.size() - 3 - tile.getAxis();
  return start[tile.getAxis()] % tile.getPanel() == 0 && start[rows] % 8 == 0;
}

inline SharedAttr sharedLayoutOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? dyn_cast_or_null<SharedAttr>(tensor.getEncoding()) : nullptr;
}
inline bool isShared(Value value) { return bool(sharedLayoutOf(value.getType())); }

/// Whether a block is more than a vector, whatever its rank.
inline bool isMatrix(Value block) {
  return llvm::count_if(shapeOf(block), [](int64_t extent) { return extent > 1; }) > 1;
}

/// The bytes of a block in shared memory, with its padding.
inline int64_t sharedBytes(Type type) {
  return llvm::product_of(sharedLayoutOf(type).getShape()) * elementBytes(type);
}

enum class Through {
  /// Elementwise ops, reshapes, and the results of loops and branches.
  SameSize,
  /// Those, and broadcasts, slices, joins, and the ways into a loop's body.
  AnyView,
};

/// Whether a block's elements flow to a use that `accepts` them.
bool reaches(Value block, function_ref<bool(OpOperand &)> accepts,
             Through through = Through::SameSize);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_FRAGMENTS_H
