// The state that `block-lower-to-loops` shares between its files.

#ifndef BLOCKDSL_TRANSFORMS_CPU_LOOPS_H
#define BLOCKDSL_TRANSFORMS_CPU_LOOPS_H

#include "lib/Analysis/Access.h"
#include "lib/Analysis/Generics.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// Copies a kernel into a new body, in which each block is a flat, row-major buffer.
class LoopBuilder : public ScalarBuilder {
public:
  using ScalarBuilder::ScalarBuilder;
  LogicalResult lowerKernel(func::FuncOp kernel);
  int64_t stackBytes = 0;
  bool checks = false;
  /// A description of each checked access.
  SmallVector<Attribute> sites;

private:
  LogicalResult lowerBlock(Block &block);
  LogicalResult lower(Operation *op);
  LogicalResult lowerControl(Operation *op);
  void pollInLoop(Block &body);
  void lowerMap(linalg::GenericOp op);
  void lowerCombining(Operation *op, const Reduction &reduction, bool scans, bool reverse);
  void lowerHistogram(HistogramOp op);
  void lowerEachElement(Operation *op);
  void lowerProduct(const Product &product, Value result);
  void lowerAccess(const Access &access);
  void lowerTile(const Access &access);
  /// Returns whether the checker also performs the access.
  bool checkAccess(const Access &access);

  /// A buffer that nothing else uses until it is released.
  Value allocate(Type element, int64_t size);
  Value allocateLike(Value block);
  void release(Value buffer) { spare[buffer.getType()].push_back(buffer); }
  /// Gives `block` a buffer.
  Value define(Value block);
  void copy(Value from, Value to);
  /// Copies several buffers as if all at once.
  void assign(ValueRange from, ValueRange to);

  void forRange(Value from, Value to, int64_t step, function_ref<void(Value)> body);
  void forEach(ArrayRef<Value> extents, function_ref<void(ArrayRef<Value>)> body);
  void forEach(ArrayRef<int64_t> shape, function_ref<void(ArrayRef<Value>)> body);
  /// Runs `body` on each flat position of a block, or once, on null, for a scalar.
  void forEachOf(Value model, function_ref<void(Value)> body);
  Value flatten(ArrayRef<int64_t> shape, ArrayRef<Value> coordinates);

  /// An element of one of the old kernel's values, which may be a scalar.
  Value read(Value value, Value position);
  void write(Value element, Value value, Value position);
  SmallVector<Value> inlineBody(Block &body, ValueRange arguments, ArrayRef<Value> at = {});

  IRMapping mapping;
  Block *entry = nullptr;
  /// A variable that counts down the work until the next poll.
  Value workUntilPoll;
  DenseMap<Type, SmallVector<Value>> spare;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_CPU_LOOPS_H
