#include "lib/Transforms/CPU/Vectors.h"

namespace mlir::block {

Lanes::Lanes(Value first, ArrayRef<int64_t> offsets) : value(first) {
  if (llvm::any_of(offsets, [](int64_t offset) { return offset != 0; }))
    this->offsets.assign(offsets.begin(), offsets.end());
}

int Memory::contiguousAxis() const {
  for (int axis = shape.size() - 1; axis >= 0; --axis)
    if (shape[axis] > 1 && constantOf(strides[axis]) == 1)
      return axis;
  return -1;
}

int lastLongAxis(ArrayRef<int64_t> shape) {
  int axis = shape.size() - 1;
  while (axis >= 0 && shape[axis] == 1)
    --axis;
  return axis;
}

//===----------------------------------------------------------------------===//
// Arithmetic
//===----------------------------------------------------------------------===//

Value VectorBuilder::spread(const Lanes &values) {
  if (width == 1 || values.isVector())
    return values.value;
  Value all = value<vector::BroadcastOp>(typeInLanes(values.value.getType()), values.value);
  return values.offsets.empty() ? all : add(all, constant(getIndexVectorAttr(values.offsets)));
}

Lanes VectorBuilder::consecutive(Value first) { return {first, llvm::to_vector(llvm::seq(width))}; }

/// a + factor * b, of coordinates.
Lanes VectorBuilder::addLanes(const Lanes &a, const Lanes &b, int64_t factor) {
  if (a.isVector() || b.isVector())
    return add(spread(a), mul(spread(b), factor));
  auto offsets = a.offsets;
  offsets.resize(width);
  for (auto [sum, offset] : llvm::zip(offsets, b.offsets))
    sum += uint64_t(factor) * offset;
  return {add(a.value, mul(b.value, factor)), offsets};
}

std::optional<Lanes> VectorBuilder::applyToOffsets(Operation &op,
                                                   function_ref<Lanes(Value)> lookup) {
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op) || !op.getResultTypes()[0].isIndex())
    return std::nullopt;
  Lanes a = lookup(op.getOperand(0)), b = lookup(op.getOperand(1));
  if (!isa<arith::MulIOp>(op))
    return addLanes(a, b, isa<arith::AddIOp>(op) ? 1 : -1);
  auto factor = constantOf(op.getOperand(1));
  return factor ? std::optional(addLanes(index(0), a, *factor)) : std::nullopt;
}

/// Gives a constant vector of coordinates its offsets back.
Lanes VectorBuilder::splitConstant(Value value) {
  DenseIntElementsAttr known;
  if (!getElementTypeOrSelf(value).isIndex() || !matchPattern(value, m_Constant(&known)))
    return value;
  int64_t first = (*known.begin()).getSExtValue();
  return {index(first),
          llvm::map_to_vector(known, [&](const APInt &n) { return (n - first).getSExtValue(); })};
}

SmallVector<Lanes> VectorBuilder::apply(Operation &op, function_ref<Lanes(Value)> lookup) {
  SetVector<Value> inputs(op.operand_begin(), op.operand_end());
  getUsedValuesDefinedAbove(op.getRegions(), inputs);
  auto copyWith = [&](function_ref<Value(const Lanes &)> take) {
    IRMapping mapping;
    for (Value input : inputs)
      mapping.map(input, take(lookup(input)));
    return clone(op, mapping);
  };
  auto isUniform = [&](Value input) { return lookup(input).isUniform(); };
  if (width == 1 || (isMemoryEffectFree(&op) && llvm::all_of(inputs, isUniform))) {
    Operation *copy = copyWith([](const Lanes &input) { return input.value; });
    return {copy->result_begin(), copy->result_end()};
  }
  if (auto coordinates = applyToOffsets(op, lookup))
    return {*coordinates};
  if (isa<arith::ArithDialect, math::MathDialect>(op.getDialect())) {
    Operation *copy = copyWith([&](const Lanes &input) { return spread(input); });
    for (Value result : copy->getResults())
      result.setType(typeInLanes(result.getType()));
    return llvm::map_to_vector<2>(simplify(copy), [&](Value v) { return splitConstant(v); });
  }
  // Any other op runs once for each lane.
  SmallVector<SmallVector<Value>> elements(op.getNumResults());
  for (int64_t lane = 0; lane < width; ++lane) {
    Operation *copy = copyWith([&](const Lanes &input) {
      return input.isUniform() ? input.value : value<vector::ExtractOp>(spread(input), lane);
    });
    for (auto [list, result] : llvm::zip(elements, copy->getResults()))
      list.push_back(result);
  }
  return llvm::map_to_vector<2>(elements, [&](ArrayRef<Value> list) {
    return Lanes(make<vector::FromElementsOp>(typeInLanes(list[0].getType()), list).getResult());
  });
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

Type VectorBuilder::storedType(Type element) {
  if (element.isIndex())
    return getI64Type();
  bool isOnlyMoved = element.isInteger(1) || element.isBF16() || isFloat8(element);
  return isOnlyMoved ? getIntegerType(8 * elementBytes(element)) : element;
}

Lanes VectorBuilder::positionOf(const Memory &memory, const Point &at) {
  Lanes position = index(0);
  for (auto [coordinate, extent, stride] : llvm::zip(at, memory.shape, memory.strides)) {
    if (extent == 1)
      continue;
    if (auto known = constantOf(stride))
      position = addLanes(position, coordinate, *known);
    else
      position =
          addLanes(position, coordinate.isUniform() ? mul(coordinate.value, stride)
                                                    : mul(spread(coordinate), spread(stride)));
  }
  return position;
}

Value VectorBuilder::pointerTo(const Memory &memory, Value position) {
  return make<LLVM::GEPOp>(shapedLike(position, memory.base.getType()), storedType(memory.element),
                           memory.base, ValueRange(resize(position, getI64Type())));
}

Value VectorBuilder::pointerTo(const Memory &memory, const Point &at) {
  Lanes position = positionOf(memory, at);
  bool isRun = llvm::equal(position.offsets, llvm::seq(width));
  return pointerTo(memory, isRun ? position.value : spread(position));
}

static Value retype(VectorBuilder &b, Value value, Type element) {
  bool isFloat = isa<FloatType>(element) || isa<FloatType>(getElementTypeOrSelf(value));
  return isFloat ? b.bitcast(value, element) : b.resize(value, element, /*isSigned=*/false);
}

Value VectorBuilder::load(Type element, Value pointer, Value mask, Value other) {
  Type type = typeInLanes(storedType(element));
  auto plain = [&]() -> Value { return make<LLVM::LoadOp>(type, pointer, /*alignment=*/1); };
  bool isScattered = isa<VectorType>(pointer.getType());
  if (!mask && !isScattered)
    return retype(*this, plain(), element);
  other = other ? retype(*this, other, storedType(element)) : zero(type);
  mask = mask ? mask : spread(boolean(true));
  Value loaded = width == 1    ? whenElse(mask, plain, other)
                 : isScattered ? make<LLVM::masked_gather>(type, pointer, mask, other, 1).getRes()
                               : make<LLVM::MaskedLoadOp>(type, pointer, mask, other, 1).getRes();
  return retype(*this, loaded, element);
}

void VectorBuilder::store(Value data, Value pointer, Value mask) {
  data = retype(*this, data, storedType(getElementTypeOrSelf(data)));
  if (isa<VectorType>(pointer.getType()))
    make<LLVM::masked_scatter>(data, pointer, mask ? mask : spread(boolean(true)), 1);
  else if (mask && width > 1)
    make<LLVM::MaskedStoreOp>(data, pointer, mask, 1);
  else
    when(mask ? mask : boolean(true), [&] { make<LLVM::StoreOp>(data, pointer, /*alignment=*/1); });
}

/// Elements that lie close together are picked from two loads, one at each end of their span.
Lanes VectorBuilder::read(const Memory &memory, const Point &at) {
  constexpr int64_t kLongestSpanInVectors = 4;
  Lanes position = positionOf(memory, at);
  int64_t reach = kLongestSpanInVectors * width;
  auto isNear = [&](int64_t offset) { return -reach < offset && offset < reach; };
  if (position.isVector() || !llvm::all_of(position.offsets, isNear))
    return load(memory.element, pointerTo(memory, spread(position)));
  auto loadRun = [&](int64_t offset, int64_t length) {
    llvm::SaveAndRestore narrower(width, length);
    return load(memory.element, pointerTo(memory, add(position.value, offset)));
  };
  if (position.isUniform() || llvm::equal(position.offsets, llvm::seq(width)))
    return loadRun(0, position.isUniform() ? 1 : width);
  int64_t begin = *llvm::min_element(position.offsets);
  int64_t end = *llvm::max_element(position.offsets) + 1;
  int64_t length = llvm::bit_floor(uint64_t(end - begin));
  auto picks = llvm::map_to_vector(position.offsets, [&](int64_t offset) {
    return offset - begin < length ? offset - begin : 2 * length - (end - offset);
  });
  Value front = loadRun(begin, length), back = loadRun(end - length, length);
  return value<vector::ShuffleOp>(front, back, picks);
}

int64_t VectorBuilder::sideOfSquares(const Memory &from, int axis) const {
  return std::gcd(lanes, std::gcd(from.shape[axis], from.shape[from.contiguousAxis()]));
}

bool VectorBuilder::canTranspose(const Memory &from, int axis) const {
  int contiguous = from.contiguousAxis();
  return axis >= 0 && contiguous >= 0 && contiguous != axis && sideOfSquares(from, axis) >= 4;
}

/// One round of a transposition. Interleaving takes one instruction for rows of up to 16 bytes.
/// Longer ones exchange the two off-diagonal quarters of squares that have `half` rows in each.
static void shuffleRows(VectorBuilder &b, MutableArrayRef<Value> rows, int64_t half,
                        bool interleaves) {
  int64_t side = rows.size();
  SmallVector<int64_t> upper, lower;
  for (int64_t lane = 0; lane < side; ++lane) {
    int64_t interleaved = lane % 2 * side + lane / 2;
    upper.push_back(interleaves ? interleaved : lane & half ? side + lane - half : lane);
    lower.push_back(interleaves ? interleaved + side / 2 : lane & half ? side + lane : lane + half);
  }
  for (int64_t row = 0; row < side; ++row) {
    if (row & half)
      continue;
    Value first = rows[row], second = rows[row + half];
    rows[row] = b.make<vector::ShuffleOp>(first, second, upper);
    rows[row + half] = b.make<vector::ShuffleOp>(first, second, lower);
  }
}

/// Turns one square at a time in registers.
void VectorBuilder::transpose(const Memory &from, const Memory &to) {
  int across = from.contiguousAxis(), down = to.contiguousAxis();
  assert(across != down && "there is nothing to turn");
  int64_t side = sideOfSquares(from, down);
  SmallVector<int64_t> squares(from.shape);
  squares[across] /= side;
  squares[down] /= side;
  forEach(squares, [&](const Point &square) {
    llvm::SaveAndRestore wider(width, side);
    auto line = [&](int along, int other, int64_t number) {
      Point at = square;
      at[along] = consecutive(mul(square[along].value, side));
      at[other] = add(mul(square[other].value, side), number);
      return at;
    };
    auto rows = llvm::map_to_vector(
        llvm::seq(side), [&](int64_t row) { return read(from, line(across, down, row)).value; });
    for (int64_t half = side / 2; half > 0; half /= 2)
      shuffleRows(*this, rows, half, side * elementBytes(storedType(from.element)) <= 16);
    for (int64_t row = 0; row < side; ++row)
      write(rows[row], to, line(down, across, row));
  });
}

//===----------------------------------------------------------------------===//
// Loops
//===----------------------------------------------------------------------===//

SmallVector<Value> VectorBuilder::carry(int64_t from, Operand to, int64_t step, ValueRange initial,
                                        function_ref<SmallVector<Value>(Value, ValueRange)> body) {
  Value end = to.value ? to.value : index(to.constant);
  if (auto last = constantOf(end); last && *last - from <= step)
    return from < *last ? body(index(from), initial) : SmallVector<Value>(initial);
  auto loop = make<scf::ForOp>(index(from), end, index(step), initial);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  make<scf::YieldOp>(body(loop.getInductionVar(), loop.getRegionIterArgs()));
  return loop.getResults();
}

void VectorBuilder::forRange(Value from, Value to, int64_t step, function_ref<void(Value)> body) {
  auto first = constantOf(from), last = constantOf(to);
  if (from == to)
    return;
  if (first && last && *last - *first <= step)
    return *first < *last ? body(from) : void();
  auto loop = make<scf::ForOp>(from, to, index(step));
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  body(loop.getInductionVar());
}

/// `axis` runs innermost. What is left after its whole vectors goes one element at a time.
void VectorBuilder::forEachVector(ArrayRef<int64_t> shape, int axis, int64_t most, Body body,
                                  ArrayRef<Value> limits) {
  Point at(shape.size());
  auto endOf = [&](int i) { return limits.empty() ? index(shape[i]) : limits[i]; };
  auto run = [&](Value from, Value to, int64_t count) {
    forRange(from, to, count, [&](Value first) {
      llvm::SaveAndRestore wider(width, count);
      at[axis] = consecutive(first);
      body(at);
    });
  };
  std::function<void(int)> nest = [&](int outer) {
    outer += outer == axis;
    if (outer < int(shape.size()))
      return forRange(index(0), endOf(outer), 1, [&](Value coordinate) {
        at[outer] = coordinate;
        nest(outer + 1);
      });
    if (axis < 0)
      return body(at);
    int64_t count = std::min<int64_t>(most, llvm::bit_floor(uint64_t(shape[axis])));
    Value end = endOf(axis), whole = bitAnd(end, -count);
    run(index(0), whole, count);
    run(whole, end, 1);
  };
  nest(0);
}

void VectorBuilder::forEachInOrder(ArrayRef<int64_t> shape, Body body) {
  size_t rank = shape.size();
  int64_t inRow = 1;
  while (rank > 1 && llvm::isPowerOf2_64(shape[rank - 1]) && inRow * shape[rank - 1] < lanes)
    inRow *= shape[--rank];
  forEachVector(shape.take_front(rank), int(rank) - 1, lanes / inRow, [&](const Point &outer) {
    llvm::SaveAndRestore wider(width, width * inRow);
    Point at = outer;
    auto digits = [&](int64_t below, int64_t extent) {
      return llvm::map_to_vector(llvm::seq(width), [&](int64_t n) { return n / below % extent; });
    };
    if (rank > 0)
      at.back() = {at.back().value, digits(inRow, width)};
    for (size_t axis = rank; axis < shape.size(); ++axis)
      at.push_back({index(0), digits(llvm::product_of(shape.drop_front(axis + 1)), shape[axis])});
    body(at);
  });
}

} // namespace mlir::block
