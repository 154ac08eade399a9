// The part of a program that some of its ops depend on.
//
// Of a loop or a branch, a slice has the bounds or the condition, and only those ports that it
// needs. In
//
//     for k in range(n): acc += load(p); p += 64
//
// the slice of the load is a loop over `k` that carries `p`, and not `acc`.

#ifndef BLOCKDSL_ANALYSIS_SLICE_H
#define BLOCKDSL_ANALYSIS_SLICE_H

#include "dialect/Block.h"

namespace mlir::block {

class Slice {
public:
  /// What is defined outside `scope` is taken as given.
  explicit Slice(Operation *scope) : scope(scope) {}

  void add(Operation *op);
  void add(Value value);
  bool contains(Value value) const { return values.contains(value); }
  const SetVector<Operation *> &operations() const { return ops; }

  /// Copies the slice's part of an op, or of a block less its terminator.
  void clone(Operation &op, ImplicitLocOpBuilder &b, IRMapping &mapping) const;
  void clone(Block &block, ImplicitLocOpBuilder &b, IRMapping &mapping) const;

private:
  void require(Operation *op);
  void follow(Value value);
  SmallVector<Value> keptOperands(Operation *op, IRMapping &mapping) const;
  void cloneControl(Operation *op, ImplicitLocOpBuilder &b, IRMapping &mapping) const;

  Operation *scope;
  SetVector<Operation *> ops;
  SetVector<Value> values;
  size_t followed = 0;
};

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_SLICE_H
