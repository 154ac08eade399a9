// Builds the ops by which several iterations or programs run as one, on wider blocks.
// lib/Analysis/Instances.h finds them. Each wide op is built beside its original, which is left for
// dead-code removal.
//
// A group of instances may not be full. Its spare ones repeat the last real one, so whatever they
// load by themselves is safe to load. The wide accesses leave them out.

#ifndef BLOCKDSL_TRANSFORMS_GPU_WIDENER_H
#define BLOCKDSL_TRANSFORMS_GPU_WIDENER_H

#include "lib/Analysis/Instances.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

class Widener {
public:
  /// `active` is the number of real instances. The copies of the seeds are built where `b` stands.
  Widener(ScalarBuilder &b, const Instances &instances, int64_t count, Value active);

  /// One instance's own copy of a scalar or a vector.
  Value copyOf(Value value, int64_t number);
  /// Those of all instances, or just the value if they share it.
  SmallVector<Value> copiesOf(Value value);
  Value widen(Value block, int axis);
  Operation *widenOp(Operation *op, int axis);
  /// A block with zeros in the place of the spare instances.
  Value withZeros(Value block, int axis);

  /// Within a map, the option of the instance that an element belongs to. Each instance has
  /// `extent` elements along `axis`.
  Value choose(ValueRange options, int axis, int64_t extent);
  /// Lets an access that is no tile take only the elements for which `condition` builds true.
  void narrowMask(const Access &access, function_ref<Value()> condition);

  const Instances &instances;
  const int64_t count;
  /// The wide accesses, each with its axis.
  SmallVector<std::pair<Operation *, int>> accesses;
  /// The wide products.
  SmallVector<Operation *> dots;

private:
  RankedTensorType widerType(Value block, int axis) const;
  void moveAfter(Value value);
  Value isReal(Value block, int axis);
  Value repeat(Value block, int axis);
  Value widenPorts(Value port, int axis);
  void leaveOutSpares(const Access &access, int axis);
  Operation *widenMap(linalg::GenericOp op, int axis, ValueRange operands, ArrayRef<int> along);

  ScalarBuilder &b;
  Value active;
  SmallVector<IRMapping> copies;
  DenseMap<std::pair<Value, int>, Value> wide;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_GPU_WIDENER_H
