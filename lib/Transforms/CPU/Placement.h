// Which blocks need a buffer on the host, and for how long.
//
// A *deferred* block has none. Each reader computes its elements where it needs them:
//
//     x = load(p)
//     squares = x * x           deferred, so x is last read by the sum
//     total = sum(squares)

#ifndef BLOCKDSL_TRANSFORMS_CPU_PLACEMENT_H
#define BLOCKDSL_TRANSFORMS_CPU_PLACEMENT_H

#include "lib/Analysis/Generics.h"

namespace mlir::block {

class Placement {
public:
  /// The map that gives a deferred block, or null. Views and index arithmetic are deferred, and so
  /// is a map whose one reader is an access, a reduction, a scan or a product.
  linalg::GenericOp deferred(Value block);

  /// Whether a block only merges the outer axes of a view, for maps that read along its rows. It
  /// then needs no buffer either.
  bool isReadThrough(Value block);

  /// The last op beside a block's definition that needs its buffer, or null.
  Operation *lastRead(Value block);

  /// The block that a loop carries, if `result` is its next value and may overwrite it.
  Value overwrittenBy(Value result);

  /// Whether reading `block` reads a buffer of some block for which `test` holds.
  bool reads(Value block, function_ref<bool(Value)> test);

private:
  /// Whether an op reads each element of `carried` only for the same element of its results.
  bool readsElementwise(Operation *op, Value carried);

  DenseMap<Value, linalg::GenericOp> maps;
  DenseMap<Value, Operation *> lastReads;
};

/// The limits of the stores that a block's elements go to, if they go nowhere else and keep their
/// place along `axis`. Elements beyond all of those need not be computed.
std::optional<SetVector<Value>> limitsOfStores(Value block, int axis);

inline bool isReshape(Operation *op) {
  return isa_and_nonnull<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op);
}

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_CPU_PLACEMENT_H
