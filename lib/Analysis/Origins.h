// Where the operands of a product come from.

#ifndef BLOCKDSL_ANALYSIS_ORIGINS_H
#define BLOCKDSL_ANALYSIS_ORIGINS_H

#include "lib/Analysis/Access.h"

namespace mlir::block {

/// The load that gives a block, if any.
std::optional<Access> loadOf(Value block);

/// A block that is a box within a loaded one.
struct Window {
  Value whole;
  SmallVector<int64_t> corner;
};
std::optional<Window> windowOnLoad(Value block);

/// The elements of the largest load that a block is computed from, and the block's axis that is
/// contiguous there, or -1.
struct Origin {
  int64_t size = 0;
  int axis = -1;
};

/// Nothing if any matrix goes into the block that is not computed from loads and indices, element
/// by element.
std::optional<Origin> originOf(Value block);
/// The origin's axis, or -1. Of a block that a branch gives, it is that of either side.
int likelyContiguousAxis(Value block);

/// Whether no other dot's result goes into this one, and this one's into no other.
/// Further steps of the same sum do not count.
bool isAlone(linalg::ContractOp op);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_ORIGINS_H
