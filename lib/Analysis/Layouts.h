// How the register layouts of an op's operands and results bear on each other.

#ifndef BLOCKDSL_ANALYSIS_LAYOUTS_H
#define BLOCKDSL_ANALYSIS_LAYOUTS_H

#include "lib/Analysis/Fragments.h"
#include "lib/Analysis/Generics.h"

namespace mlir::block {

inline bool inRegisters(Value value) { return isTensor(value) && !isShared(value); }

/// Null until `block-assign-layouts` has run.
inline LayoutAttr layoutAttrOf(Value block) {
  return dyn_cast_or_null<LayoutAttr>(cast<RankedTensorType>(block.getType()).getEncoding());
}
inline const ThreadLayout &layoutOf(Value block) { return layoutAttrOf(block).getValue(); }

/// The layout of an operand that an iteration space in `layout` reads through `map`.
inline ThreadLayout throughMap(const ThreadLayout &layout, AffineMap map) {
  SmallVector<int> axes(map.getNumDims(), -1);
  for (auto [axis, loop] : llvm::enumerate(loopsOf(map)))
    if (loop >= 0)
      axes[loop] = axis;
  return layout.renamed(axes);
}

/// What is left of a layout once `axis` is reduced.
inline ThreadLayout withoutAxis(const ThreadLayout &layout, int rank, int axis) {
  auto axes = llvm::map_to_vector(llvm::seq(rank),
                                  [&](int old) { return old == axis ? -1 : old - (old > axis); });
  return layout.renamed(axes);
}

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_LAYOUTS_H
