// The part of a program that some of its ops depend on.

#ifndef BLOCKDSL_ANALYSIS_SLICE_H
#define BLOCKDSL_ANALYSIS_SLICE_H

#include "dialect/Block.h"

namespace mlir::block {

/// Takes only what is needed of each `scf.for` and `scf.if`, and any other op whole.
class Slice {
public:
  /// What is defined outside `scope` is taken as given.
  explicit Slice(Operation *scope) : scope(scope) {}

  void add(Operation *op);
  bool contains(Value value) const { return values.contains(value); }
  const SetVector<Operation *> &operations() const { return ops; }

  /// Copies the slice's part of a block, less the terminator.
  void clone(Block &block, ImplicitLocOpBuilder &b, IRMapping &mapping) const;

private:
  void require(Operation *op);
  void follow(Value value);
  SmallVector<Value> keep(ValueRange candidates, ValueRange results, IRMapping &mapping) const;

  Operation *scope;
  SetVector<Operation *> ops;
  SetVector<Value> values;
  size_t followed = 0;
};

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_SLICE_H
