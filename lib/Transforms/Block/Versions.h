// Gives a loop or an access a second version, behind a test of facts that cannot be proved.

#ifndef BLOCKDSL_TRANSFORMS_BLOCK_VERSIONS_H
#define BLOCKDSL_TRANSFORMS_BLOCK_VERSIONS_H

#include "lib/Analysis/Runs.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// The arithmetic on blocks, outside `op`, that leads to these of its accesses. In program order.
SetVector<Operation *> addressArithmetic(Operation *op, ArrayRef<Operation *> accesses);

class Versions {
public:
  /// Each version gets its own copy of `arithmetic`, so that neither holds the other's registers.
  Versions(Operation *op, SetVector<Operation *> arithmetic);

  /// The fast version runs only if this holds.
  void require(Value condition) { test = b.bitAnd(test, condition); }
  /// Tests a guess, and tells the fast version of it.
  void require(const Guess &guess);
  /// In the fast version, `better` stands for `old`. It must have been built by `b`, or be one of
  /// the values of the arithmetic that come before `old`.
  void replace(Value old, Value better) { replacements[old] = better; }

  /// Replaces the op by a branch between its versions.
  void build();

  /// Builds in front of the op.
  ScalarBuilder b;

private:
  void addDependents();

  Operation *op;
  SetVector<Operation *> arithmetic;
  Value test;
  llvm::MapVector<Value, Value> replacements;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_BLOCK_VERSIONS_H
