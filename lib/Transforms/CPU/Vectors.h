// Builds the host's vector code from scalar ops, so that one op does the work of `width` lanes.

#ifndef BLOCKDSL_TRANSFORMS_CPU_VECTORS_H
#define BLOCKDSL_TRANSFORMS_CPU_VECTORS_H

#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// A value in each lane. Coordinates keep their offsets apart, which shows where they lead:
///
///     {x}                      x in every lane
///     {i, [0, 1, 2, 3]}        i, i + 1, i + 2, i + 3
///     {v}                      the elements of the vector v
struct Lanes {
  Lanes(Value value = nullptr) : value(value) {}
  Lanes(Value first, ArrayRef<int64_t> offsets);

  bool isVector() const { return isa<VectorType>(value.getType()); }
  bool isUniform() const { return offsets.empty() && !isVector(); }

  Value value;
  SmallVector<int64_t, 0> offsets;
};

/// The coordinates of one element of a block for each lane.
using Point = SmallVector<Lanes, 3>;

/// Where a block lies, on the stack or in the kernel's arrays. Strides count elements.
struct Memory {
  /// The axis along which elements are neighbours, or -1.
  int contiguousAxis() const;

  Value base;
  SmallVector<int64_t> shape;
  SmallVector<Value> strides;
  Type element;
};

class VectorBuilder : public ScalarBuilder {
public:
  VectorBuilder(Operation *op, int64_t vectorBytes)
      : ScalarBuilder(op), vectorBytes(vectorBytes), lanes(vectorBytes / 4) {}

  /// A vector of `width` elements, or a scalar if that is 1.
  Value spread(const Lanes &values);
  /// `first` and the `width` - 1 numbers after it.
  Lanes consecutive(Value first);
  Lanes addLanes(const Lanes &a, const Lanes &b, int64_t factor = 1);
  /// Copies a scalar op for all lanes. `lookup` gives its operands, and what its regions capture.
  SmallVector<Lanes> apply(Operation &op, function_ref<Lanes(Value)> lookup);

  /// The type that holds such elements in memory.
  Type storedType(Type element);
  /// One pointer if the lanes' elements are neighbours, and otherwise a vector of pointers.
  Value pointerTo(const Memory &memory, const Point &at);
  /// These take either kind of pointer. A null mask is true.
  Value load(Type element, Value pointer, Value mask = nullptr, Value other = nullptr);
  void store(Value data, Value pointer, Value mask = nullptr);
  Lanes read(const Memory &memory, const Point &at);
  void write(const Lanes &data, const Memory &memory, const Point &at) {
    store(spread(data), pointerTo(memory, at));
  }
  /// Whether `transpose` can make a copy of `from` that is contiguous along `axis`.
  bool canTranspose(const Memory &from, int axis) const;
  void transpose(const Memory &from, const Memory &to);

  using Body = function_ref<void(const Point &)>;
  /// A loop that carries values, and gives their last ones.
  SmallVector<Value> carry(int64_t from, Operand to, int64_t step, ValueRange initial,
                           function_ref<SmallVector<Value>(Value, ValueRange)> body);
  void forRange(Value from, Value to, int64_t step, function_ref<void(Value)> body);
  /// Runs `body` for each element by itself.
  void forEach(ArrayRef<int64_t> shape, Body body) { forEachVector(shape, -1, 1, body); }
  /// Runs it for up to `most` elements along `axis` at once, and below the limits if there are any.
  void forEachVector(ArrayRef<int64_t> shape, int axis, int64_t most, Body body,
                     ArrayRef<Value> limits = {});
  /// The same in row-major order. A vector takes several rows if those are short.
  void forEachInOrder(ArrayRef<int64_t> shape, Body body);

  /// The size of the host's vectors, and how many 32-bit elements that is.
  const int64_t vectorBytes, lanes;
  /// The lanes of the code that is being built.
  int64_t width = 1;

private:
  Type typeInLanes(Type element) const {
    return width == 1 ? element : VectorType::get({width}, element);
  }
  Lanes positionOf(const Memory &memory, const Point &at);
  Value pointerTo(const Memory &memory, Value position);
  std::optional<Lanes> applyToOffsets(Operation &op, function_ref<Lanes(Value)> lookup);
  Lanes splitConstant(Value value);
  int64_t sideOfSquares(const Memory &from, int axis) const;
};

/// The last axis with more than one element, or -1.
int lastLongAxis(ArrayRef<int64_t> shape);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_CPU_VECTORS_H
