// A thread's share of the accesses to global memory that threads make themselves.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_ACCESSES_H
#define BLOCKDSL_TRANSFORMS_THREAD_ACCESSES_H

#include "lib/Analysis/Dependence.h"
#include "lib/Transforms/Thread/Thread.h"

namespace mlir::block {

/// The elements that one instruction moves.
struct Vector {
  Shape offset;
  /// Their registers.
  SmallVector<int64_t> numbers;
  Value address, enabled;
  /// Where the first element is, if that may be apart from the rest.
  Value head = nullptr;
};

/// How many elements of an access a thread can move at once, in its layout.
int64_t widthOf(const Access &access);
void forEachVector(Thread &b, const Access &access, int64_t width,
                   function_ref<void(const Vector &)> visit);
/// The operand that tells a copy its eviction policy, or null.
Value policyOf(Thread &b, const Access &access);

/// Lowers plain loads and stores.
class Accesses {
public:
  explicit Accesses(Thread &b) : b(b) {}
  void lower(const Access &access);

private:
  IntegerAttr patternOf(const Access &access);

  Thread &b;
  /// The distinct ways in which tiles are laid on threads: a type, an address and its strides.
  SmallVector<std::pair<Type, SmallVector<Value>>> patterns;
};

/// Makes a load by `cp.async`.
void copyAsync(Thread &b, const Access &load, const SharedTile &tile);

// In Atomics.cpp.
void lowerAtomic(Thread &b, const Access &access, const Dependences &dependences);
void lowerHistogram(Thread &b, HistogramOp op);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_ACCESSES_H
