// The values of a kernel as one of its threads holds them, while `block-distribute` builds that
// thread's code. A block becomes the thread's registers, or a tile in shared memory. The lowering
// of each family of instructions reads its operands here, and defines its results here.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_THREAD_H
#define BLOCKDSL_TRANSFORMS_THREAD_THREAD_H

#include "lib/Transforms/Thread/Exchange.h"

namespace mlir::block {

class Thread : public ThreadBuilder {
public:
  explicit Thread(func::FuncOp kernel) : ThreadBuilder(kernel), schedule(scheduleOf(kernel)) {}

  /// Register `number` of a block of the old kernel, or the copy of a scalar.
  Value element(Value value, int64_t number);
  void define(Value value, Registers elements);
  Spread spreadOf(Value value);

  /// Computes a generic for each of the thread's elements.
  void lowerMap(linalg::GenericOp op);
  /// Reads one element of a block as a scalar.
  void lowerItem(tensor::ExtractOp op);
  /// Builds a copy of a generic's or a combiner's body. `at` has the coordinates of its element.
  SmallVector<Value> inlineBody(Block &body, ValueRange arguments, ArrayRef<Value> at = {});

  /// Announces what an op of the old kernel does to global memory.
  void touchGlobal(Operation *op, IntegerAttr pattern = nullptr, bool byTma = false);
  /// Gives all replicas the values that only the first of them has.
  Registers shareWithReplicas(const Registers &values, Value block, const Twine &purpose);

  ScheduleAttr schedule;
  /// The warps of the role that is being lowered.
  int64_t warps = 0;
  IRMapping scalars;
  DenseMap<Value, Registers> registers;
  DenseMap<Value, SharedTile> tiles;

private:
  void stageForExtraction(ArrayRef<Value> blocks);
  void lowerExtract(tensor::ExtractOp op);
  /// Builds the ops of a body that come before `end`.
  void inlineUpTo(Operation *end, ValueRange arguments, ArrayRef<Value> at);
  bool hasNoSigns(Operation *division);
  Value divideUnsigned(Operation *division);

  /// Of the old kernel.
  RangeAnalysis ranges;
  DenseMap<Value, SharedTile> extractable;
  /// The next result of an op of a map's body, if it is known already: that of a `tensor.extract`
  /// which needs no shared memory, or of a call that was made for all elements at once.
  DenseMap<Operation *, Value> fetched;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_THREAD_H
