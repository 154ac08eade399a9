// The state that `block-lower-to-loops` shares between its files.

#ifndef BLOCKDSL_TRANSFORMS_CPU_LOOPS_H
#define BLOCKDSL_TRANSFORMS_CPU_LOOPS_H

#include "lib/Analysis/Dependence.h"
#include "lib/Transforms/CPU/Placement.h"
#include "lib/Transforms/CPU/Vectors.h"

namespace mlir::block {

/// Copies a kernel into a new body, in which ops on blocks are loops over vectors.
class LoopBuilder : public VectorBuilder {
public:
  LoopBuilder(func::FuncOp kernel, int64_t vectorBytes, bool checks)
      : VectorBuilder(kernel, vectorBytes), kernel(kernel), dependences(kernel), checks(checks) {}
  LogicalResult lowerKernel();

  int64_t stackBytes = 0;
  /// A description of each checked access.
  SmallVector<Attribute> sites;

private:
  // LowerToLoops.cpp
  /// The blocks that its terminator gives go to `targets`.
  LogicalResult lowerBlock(Block &block, ArrayRef<Memory> targets);
  LogicalResult lower(Operation *op);
  LogicalResult lowerControl(Operation *op);
  void pollInLoop(Block &body);
  void lowerMap(linalg::GenericOp op);
  void lowerReshape(Operation *op);
  void lowerHistogram(HistogramOp op);

  // Reductions.cpp, Products.cpp, Accesses.cpp and Checks.cpp
  void lowerReduction(Operation *op, const Reduction &reduction);
  void combineInOrder(Operation *op, const Reduction &reduction);
  void lowerProduct(const Product &product, Value result);
  /// Memory that has that many rows and steps along K of the left operand, in elements of `type`.
  Memory leftOperand(const Product &product, Type type, Value rows, Value steps);
  void multiplyAlongK(const Product &product, const Memory &lhs, Value result);
  /// How many of a product's rows or columns any store keeps.
  Value keptAlong(Value result, int axis);
  void lowerAccess(const Access &access);
  void lowerAtomic(const Access &access);
  void lowerTile(const Access &access);
  /// The first element of a vector that runs along one axis.
  Value ofFirstLane(Value block, const Point &at);
  /// Returns whether the checker also performs the access.
  bool checkAccess(const Access &access);

  // Blocks.cpp
  Value allocate(int64_t bytes);
  /// A block at `base` in row-major order, but that `innermost` may be another axis than the last.
  Memory packedAt(Value base, ArrayRef<int64_t> shape, Type element, int innermost = -1);
  /// A buffer for the op that is being lowered.
  Memory temporary(ArrayRef<int64_t> shape, Type element, int innermost = -1);
  /// Gives `block` a buffer, until its last read.
  Memory define(Value block, int innermost = -1);
  /// The same, but it takes over the buffer of a loop's carried block if it may.
  Memory defineOver(Value block);
  void release(Value buffer) { spare[sizes[buffer]].push_back(buffer); }
  void releaseTemporaries();
  /// Where a block is, or null for one that is deferred.
  const Memory *memoryOf(Value block);
  bool isRowMajor(const Memory &memory);

  /// Elements of one of the old kernel's values, which may be a scalar or deferred.
  Lanes elementsOf(Value value, const Point &at);
  /// The same as `spread` gives them, or null for null.
  Value vectorOf(Value value, const Point &at) {
    return value ? spread(elementsOf(value, at)) : nullptr;
  }
  Value readClipped(Value block, const Point &at);
  /// Sets elements of one of the old kernel's results, which may be a scalar.
  void setElements(Value result, const Point &at, Value elements);
  SmallVector<Lanes> evaluate(linalg::GenericOp op, const Point &at);
  SmallVector<Lanes> inlineBody(Block &body, ArrayRef<Lanes> arguments, const Point &at = {});
  /// Prepares for reading a block in vectors along `axis`, by transposing what lies across it.
  void lineUp(Value block, int axis);
  void lineUpInputs(linalg::GenericOp op, int axis);
  /// Copies a block, and widens its elements to those of a row-major `target`.
  void copy(Value block, const Memory &target);
  Lanes widen(const Lanes &values, Type element);
  /// `copy`, after `fill` has run, where the condition holds, and elsewhere `original`. Both have
  /// the same contiguous axis.
  Memory copyWhen(Value condition, function_ref<void()> fill, Memory copy, const Memory &original);
  /// Copies several blocks as if all at once.
  void assign(ValueRange blocks, ArrayRef<Memory> targets);

  func::FuncOp kernel;
  Dependences dependences;
  Placement placement;
  bool checks;
  Block *entry = nullptr;
  IRMapping scalars;
  DenseMap<Value, Memory> memories;
  /// Tiles that are read where they lie, although they may end early: their limits, and what
  /// stands for the rest.
  DenseMap<Value, std::pair<SmallVector<Value>, Value>> clipped;
  /// The transposed copies that `lineUp` has made for the current op.
  DenseMap<Value, Memory> turned;
  /// The buffers of blocks, of the current op, and those that are free, by their size.
  DenseMap<Value, Value> owned;
  SmallVector<Value> temporaries;
  DenseMap<int64_t, SmallVector<Value>> spare;
  DenseMap<Value, int64_t> sizes;
  /// A variable that counts down the work until the next poll.
  Value workUntilPoll;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_CPU_LOOPS_H
