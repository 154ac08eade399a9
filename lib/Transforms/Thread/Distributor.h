// The state that `block-distribute` shares between its files.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_DISTRIBUTOR_H
#define BLOCKDSL_TRANSFORMS_THREAD_DISTRIBUTOR_H

#include "lib/Analysis/Dependence.h"
#include "lib/Transforms/Thread/Exchange.h"

namespace mlir::block {

/// Copies a kernel into a new body that one thread runs.
class Distributor : public ThreadBuilder {
public:
  explicit Distributor(func::FuncOp kernel)
      : ThreadBuilder(kernel), kernel(kernel), schedule(scheduleOf(kernel)), dependences(kernel) {}
  LogicalResult run();

private:
  // Distribute.cpp
  LogicalResult lowerBlock(Block &block);
  LogicalResult lower(Operation *op);
  LogicalResult lowerControl(Operation *op);
  void lowerMap(linalg::GenericOp op);
  void lowerConvert(ConvertOp op);
  void lowerExtract(tensor::ExtractOp op);
  void lowerEachElement(Operation *op);
  SmallVector<Value> inlineBody(Block &body, ValueRange arguments, ArrayRef<Value> at = {});
  void stageForExtraction(ArrayRef<Value> blocks);
  /// Register `number` of a block of the old kernel, or the copy of a scalar.
  Value element(Value value, int64_t number);
  void define(Value value, Registers elements);
  Spread spreadOf(Value value);

  // Combining.cpp
  void lowerReduction(Operation *op, const Reduction &reduction);
  void lowerScan(ScanOp op);

  // Accesses.cpp
  struct Vector {
    Shape offset;
    SmallVector<int64_t> numbers;
    Value address, enabled;
    /// Where the first element is, if that may be apart from the rest.
    Value head = nullptr;
  };
  void forEachVector(const Access &access, int64_t width, function_ref<void(const Vector &)> visit);
  int64_t widthOf(const Access &access);
  void lowerAccess(const Access &access);

  /// Announces what an op of the old kernel does to global memory.
  void touchGlobal(Operation *op, IntegerAttr pattern = nullptr, bool byTma = false);
  IntegerAttr patternOf(const Access &access);
  /// Gives all replicas the values that only the first of them has.
  Registers shareWithReplicas(const Registers &values, Value block, const Twine &purpose);
  /// The operand that tells a copy its eviction policy, or null.
  Value policyOf(const Access &access);
  void copyAsync(const Access &load, const SharedTile &tile);
  Registers loadVector(const Access &load, const Vector &vector);

  // Atomics.cpp
  void lowerAtomic(const Access &access);
  void lowerHistogram(HistogramOp op);

  // Products.cpp
  void lowerMma(MmaOp op);
  void lowerFma(MmaOp op, const Tiling &tiling, Registers &acc);
  void lowerWarpMma(MmaOp op, const Tiling &tiling, Registers &acc);
  void lowerWarpgroupMma(MmaOp op, const Tiling &tiling, Registers &acc);
  void issueWgmma(MmaOp op, const Tiling &tiling, Registers &acc, int64_t firstK, int64_t lastK);
  void lowerMmaWait(MmaWaitOp op);
  SharedTile operandTile(Value operand, bool transposed);
  Registers pin(const Registers &values);

  // Rings.cpp
  /// A place in a ring, kept in two variables. Rings that move in step share theirs.
  struct Cursor {
    Value slot, parity;
  };
  struct Ring {
    RingOp op;
    SharedTile tiles;
    Value barriers;
    Cursor push, pop, release;
  };
  void lowerRing(RingOp op);
  void lowerPush(PushOp op);
  void lowerPop(PopOp op);
  void lowerRelease(ReleaseOp op);
  LogicalResult lowerSpecialize(SpecializeOp op);
  Cursor advance(Operation *op, const Ring &ring, const Cursor &cursor);
  SharedTile slotOf(const Ring &ring, Value slot);
  Value barrierOf(const Ring &ring, Value slot, bool full);
  void waitFor(Value barrier, Value parity);
  void syncCluster();

  // TensorMaps.cpp
  Value tensorMap(const Access &access, int rowAxis, int64_t columns, int64_t rows);
  SmallVector<Value> boxCoordinates(const Access &access, int rowAxis, ArrayRef<Value> corner);
  /// Where `shared` is true, the cluster's other block does half of the work.
  void loadByTma(const Access &load, const SharedTile &tile, Value barrier, Value shared);
  bool storeByTma(const Access &store);

  func::FuncOp kernel;
  ScheduleAttr schedule;
  Dependences dependences;
  /// The distinct ways in which tiles are laid on threads: a type, an address and its strides.
  SmallVector<std::pair<Type, SmallVector<Value>>> patterns;
  IRMapping scalars;
  DenseMap<Value, Registers> registers;
  DenseMap<Value, SharedTile> tiles, extractable;
  /// The next result of each `tensor.extract` that needs no shared memory.
  DenseMap<Operation *, Value> fetched;
  llvm::MapVector<Value, Ring> rings;
  /// Where a cursor stood when a block of the old kernel last moved it, and for which ring.
  DenseMap<std::pair<Value, Block *>, std::pair<Cursor, RingOp>> advanced;
  llvm::MapVector<Attribute, Value> tensorMaps;

  /// Where TMA stores are staged; null if there are none.
  Value storeBuffers;
  /// The warps of the role that is being lowered, and the threads of all roles.
  int64_t warps = 0, threads = 0;
  bool inOneWarp = false, isClustered = false;
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_DISTRIBUTOR_H
