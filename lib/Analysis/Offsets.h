// The integers that feed an address.
//
// Integers wrap, except that these may be computed exactly. In
//
//     load(x + (row * stride + column % width), mask = column * hash < limit)
//
// `row * stride`, the remainder and their sum are *terms* of the address. `column` only *feeds* it,
// through the remainder. `column * hash` does neither, so it wraps.

#ifndef BLOCKDSL_ANALYSIS_OFFSETS_H
#define BLOCKDSL_ANALYSIS_OFFSETS_H

#include "dialect/Block.h"

namespace mlir::block {

class Offsets {
public:
  explicit Offsets(Operation *scope);
  /// Takes in the offsets of an op that was built later.
  void addFrom(Operation *op);

  /// Whether the value reaches an address through signed arithmetic, choices and rearrangements.
  bool feedsAddress(Value value) const { return feeding.contains(value); }
  /// Whether no division lies on that way, so that an overflow would move the address far away.
  bool isTerm(Value value) const { return terms.contains(value); }
  ArrayRef<Value> all() const { return feeding.getArrayRef(); }

private:
  SetVector<Value> feeding, terms;
};

/// The operands that signed arithmetic, a choice, a rearrangement or control flow makes an integer
/// from. Nothing if it has any other origin, such as a load or a bitwise op.
SmallVector<OpOperand *, 2> signedSourcesOf(Value value);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_OFFSETS_H
