// What TableGen's constraints cannot say about each op, and the effects that depend on attributes.

#include "dialect/Block.h"

using namespace mlir;
using namespace mlir::block;
using blockdsl::Shape;

using Effects = SmallVectorImpl<MemoryEffects::EffectInstance>;

static LogicalResult expectShape(Operation *op, Value value, ArrayRef<int64_t> shape,
                                 StringRef what = "result") {
  if (shapeOf(value) == shape)
    return success();
  return op->emitOpError() << "expected the " << what << " to have shape [" << shape
                           << "], but it is " << value.getType();
}

static LogicalResult expectAxis(Operation *op, int64_t axis, int64_t rank) {
  if (axis >= 0 && axis < rank)
    return success();
  return op->emitOpError() << "axis " << axis << " is outside rank " << rank;
}

//===----------------------------------------------------------------------===//
// Shapes
//===----------------------------------------------------------------------===//

LogicalResult ArangeOp::verify() {
  if (getType().getRank() != 1 || !getType().getElementType().isInteger(32))
    return emitOpError("gives a block of i32 of rank 1");
  return success();
}

LogicalResult PromiseOp::verify() {
  if (isa<FloatType>(getType().getElementType()))
    return emitOpError("takes integers or pointers");
  for (ArrayRef<int64_t> numbers : {getMultiple(), getContiguous(), getConstant()})
    if (int64_t(numbers.size()) != getType().getRank() || *llvm::min_element(numbers) < 1)
      return emitOpError("needs one positive number of each kind for each axis");
  return success();
}

LogicalResult BroadcastOp::verify() {
  ArrayRef<int64_t> from = shapeOf(getSource()), to = shapeOf(getResult());
  if (from.size() != to.size())
    return emitOpError("keeps the rank");
  for (auto [axis, extent] : llvm::enumerate(from))
    if (extent != 1 && extent != to[axis])
      return emitOpError() << "cannot stretch axis " << axis << " from " << extent << " to "
                           << to[axis];
  return success();
}

LogicalResult ExpandDimsOp::verify() {
  Shape shape(shapeOf(getSource()));
  if (failed(expectAxis(*this, getAxis(), shape.size() + 1)))
    return failure();
  shape.insert(shape.begin() + getAxis(), 1);
  return expectShape(*this, getResult(), shape);
}

LogicalResult ReshapeOp::verify() {
  int64_t from = getSource().getType().getNumElements(), to = getType().getNumElements();
  if (from != to)
    return emitOpError() << "cannot turn " << from << " elements into " << to;
  return success();
}

LogicalResult PermuteOp::verify() {
  Shape sorted(getOrder());
  llvm::sort(sorted);
  if (!llvm::equal(sorted, llvm::seq<int64_t>(shapeOf(getSource()).size())))
    return emitOpError("the order must name each axis once");
  return expectShape(*this, getResult(), applyPermutation(shapeOf(getSource()), getOrder()));
}

LogicalResult SliceOp::verify() {
  ArrayRef<int64_t> from = shapeOf(getSource()), to = shapeOf(getResult());
  if (!llvm::all_equal({from.size(), to.size(), getStarts().size(), getSteps().size()}))
    return emitOpError("needs a start, a step and a result extent for each axis");
  for (auto [axis, start, step] : llvm::enumerate(getStarts(), getSteps())) {
    auto inside = [&, axis = axis](int64_t i) { return i >= 0 && i < from[axis]; };
    if (!inside(start) || !llvm::isInt<32>(step) || !inside(start + (to[axis] - 1) * step))
      return emitOpError() << "reaches outside axis " << axis;
  }
  return success();
}

LogicalResult ConcatOp::verify() {
  Shape shape(shapeOf(getResult()));
  if (failed(expectAxis(*this, getAxis(), shape.size())))
    return failure();
  int64_t total = 0;
  for (Value source : getSources()) {
    if (shapeOf(source).size() == shape.size())
      total += shape[getAxis()] = shapeOf(source)[getAxis()];
    if (failed(expectShape(*this, source, shape, "source")))
      return failure();
  }
  shape[getAxis()] = total;
  return expectShape(*this, getResult(), shape);
}

LogicalResult GatherOp::verify() {
  Shape shape(shapeOf(getIndices()));
  if (failed(expectAxis(*this, getAxis(), shape.size())) ||
      failed(expectShape(*this, getResult(), shape)))
    return failure();
  if (!getElementTypeOrSelf(getIndices()).isSignlessInteger() ||
      getElementTypeOrSelf(getSource()) != getType().getElementType())
    return emitOpError("needs integer indices, and gives the source's elements");
  if (shapeOf(getSource()).size() == shape.size())
    shape[getAxis()] = shapeOf(getSource())[getAxis()];
  return expectShape(*this, getSource(), shape, "source");
}

LogicalResult ItemOp::verify() {
  return getSource().getType().getNumElements() == 1 ? success()
                                                     : emitOpError("needs exactly one element");
}

//===----------------------------------------------------------------------===//
// Computation
//===----------------------------------------------------------------------===//

static LogicalResult verifyProduct(Operation *op, Shape lhs, Shape rhs, Value acc) {
  size_t rank = lhs.size();
  if (rank < 2 || rank > 3 || rhs.size() != rank || lhs[rank - 1] != rhs[rank - 2] ||
      (rank == 3 && lhs[0] != rhs[0]))
    return op->emitOpError() << "cannot multiply [" << lhs << "] by [" << rhs << "]";
  lhs.back() = rhs.back();
  Type a = getElementTypeOrSelf(op->getOperand(0)), b = getElementTypeOrSelf(op->getOperand(1));
  Type c = getElementTypeOrSelf(acc);
  if (!canAccumulate(a, b, c))
    return op->emitOpError() << "cannot accumulate " << a << " times " << b << " in " << c;
  return expectShape(op, acc, lhs, "accumulator");
}

LogicalResult DotOp::verify() {
  return verifyProduct(*this, Shape(shapeOf(getLhs())), Shape(shapeOf(getRhs())), getAcc());
}

static LogicalResult verifyCombining(Operation *op, int64_t axis, bool dropsAxis) {
  if (op->getNumOperands() == 0 || op->getNumOperands() != op->getNumResults())
    return op->emitOpError("needs one result for each source");
  Shape shape(shapeOf(op->getOperand(0))), reduced = shape;
  if (failed(expectAxis(op, axis, shape.size())))
    return failure();
  if (dropsAxis)
    reduced.erase(reduced.begin() + axis);
  SmallVector<Type> elements;
  for (auto [source, result] : llvm::zip(op->getOperands(), op->getResults())) {
    if (failed(expectShape(op, source, shape, "source")) ||
        failed(expectShape(op, result, reduced)))
      return failure();
    elements.push_back(getElementTypeOrSelf(source));
    if (elements.back() != getElementTypeOrSelf(result))
      return op->emitOpError("keeps the element types");
  }
  Block &body = op->getRegion(0).front();
  auto yield = body.empty() ? nullptr : dyn_cast<YieldOp>(body.back());
  if (!yield || !llvm::equal(yield.getOperandTypes(), elements) ||
      !llvm::equal(body.getArgumentTypes(), llvm::concat<Type>(elements, elements)))
    return op->emitOpError("the combiner must take two groups of elements and yield one");
  WalkResult walk = body.walk([](Operation *inner) {
    return isMemoryEffectFree(inner) && llvm::none_of(inner->getOperands(), isTensor) &&
                   llvm::none_of(inner->getResults(), isTensor)
               ? WalkResult::advance()
               : inner->emitOpError("cannot be in a combiner, which only computes with scalars");
  });
  return failure(walk.wasInterrupted());
}

LogicalResult ReduceOp::verifyRegions() { return verifyCombining(*this, getAxis(), true); }
LogicalResult HistogramOp::verify() {
  if (!getElementTypeOrSelf(getSource()).isSignlessInteger(32) ||
      !getType().getElementType().isSignlessInteger(32) || getType().getRank() != 1)
    return emitOpError("takes i32 elements, and gives a vector of them");
  return success();
}

LogicalResult ScanOp::verifyRegions() { return verifyCombining(*this, getAxis(), false); }

LogicalResult InlinePtxOp::verify() {
  SmallVector<StringRef> constraints;
  getConstraints().split(constraints, ',', -1, false);
  llvm::erase_if(constraints, [](StringRef one) { return one.trim() == "~{memory}"; });
  SmallVector<Type> types(getResultTypes());
  llvm::append_range(types, getOperandTypes());
  if (getNumResults() == 0 || constraints.size() != types.size())
    return emitOpError("needs a result, and one constraint for each result and each input");
  for (auto [index, text, type] : llvm::enumerate(constraints, types)) {
    StringRef letter = text.trim();
    bool output = letter.consume_front("=");
    letter.consume_front("&");
    unsigned bits = getElementTypeOrSelf(type).getIntOrFloatBitWidth();
    StringRef allowed = bits == 1 ? "b" : bits <= 16 ? "chr" : bits == 32 ? "rf" : "ld";
    if (output != (index < getNumResults()) || letter.size() != 1 || !allowed.contains(letter))
      return emitOpError() << "constraint '" << text << "' does not suit " << type;
  }
  for (StringRef rest = getText(); rest.contains('$');) {
    rest = rest.split('$').second;
    unsigned number;
    if (rest.consume_front("$"))
      continue;
    bool braced = rest.consume_front("{");
    if (rest.consumeInteger(10, number) || number >= types.size() ||
        (braced && !rest.consume_front("}")))
      return emitOpError("each '$' must be followed by the number of a result or an input");
  }
  return success();
}

void InlinePtxOp::getEffects(Effects &effects) {
  if (getPure())
    return;
  effects.emplace_back(MemoryEffects::Read::get());
  effects.emplace_back(MemoryEffects::Write::get());
}

LogicalResult PrintOp::verify() {
  StringRef rest = getFormat();
  for (Value value : getValues()) {
    do
      rest = rest.split('%').second;
    while (rest.consume_front("%"));
    rest = rest.ltrim("0123456789.#+- ");
    bool wide = rest.consume_front("ll");
    Type type = getElementTypeOrSelf(value);
    StringRef allowed = type.isF64() && !wide            ? "aefgAEFG"
                        : type.isInteger(wide ? 64 : 32) ? "diuxX"
                                                         : "";
    if (rest.empty() || !allowed.contains(rest.front()))
      return emitOpError() << "the format has no conversion for " << type;
    if (failed(expectShape(*this, value, shapeOf(getValues()[0]), "value")))
      return failure();
  }
  if (rest.count('%') != 2 * rest.count("%%"))
    return emitOpError("the format has more conversions than there are values");
  return success();
}

//===----------------------------------------------------------------------===//
// Memory
//===----------------------------------------------------------------------===//

template <typename Op>
static LogicalResult verifyAccess(Op op, Value value, bool tile = false) {
  Type element = getElementTypeOrSelf(value);
  auto pointer = dyn_cast<PointerType>(getElementTypeOrSelf(op.getAddress()));
  if ((pointer && pointer.getPointee() != element) || element.isInteger(1) ||
      !element.isIntOrFloat())
    return op.emitOpError() << "cannot access " << element << " through "
                            << op.getAddress().getType();
  auto kernel = op->template getParentOfType<func::FuncOp>();
  if (kernel && op.getRoot() && *op.getRoot() >= kernel.getNumArguments())
    return op.emitOpError("has a root that is no argument of its kernel");
  if (op.getAxis() && failed(expectAxis(op, *op.getAxis(), shapeOf(value).size())))
    return failure();
  if (op.getWidth() && (!op.getAxis() || !llvm::isPowerOf2_64(*op.getWidth()) ||
                        shapeOf(value)[*op.getAxis()] % *op.getWidth() != 0))
    return op.emitOpError("the width must be a power of two that divides the axis");
  return expectShape(op, op.getAddress(), tile ? ArrayRef<int64_t>() : shapeOf(value), "address");
}

template <typename Op>
static LogicalResult verifyTile(Op op, Value value) {
  if (!llvm::all_equal({shapeOf(value).size(), op.getStrides().size(), op.getLimits().size()}))
    return op.emitOpError("needs a stride and a limit for each axis");
  return verifyAccess(op, value, true);
}

template <typename Op>
static LogicalResult verifyCacheMode(Op op) {
  constexpr bool isLoad = llvm::is_one_of<Op, LoadOp, LoadTileOp>::value;
  std::optional<CacheMode> mode = op.getCache();
  if (isLoad ? mode == CacheMode::WB || mode == CacheMode::WT : mode == CacheMode::CA)
    return op.emitOpError() << "cannot have the cache operator " << stringifyCacheMode(*mode);
  return success();
}

LogicalResult LoadOp::verify() {
  return failure(failed(verifyAccess(*this, getResult())) || failed(verifyCacheMode(*this)));
}
LogicalResult StoreOp::verify() {
  return failure(failed(verifyAccess(*this, getValue())) || failed(verifyCacheMode(*this)));
}
LogicalResult LoadTileOp::verify() {
  return failure(failed(verifyTile(*this, getResult())) || failed(verifyCacheMode(*this)));
}
LogicalResult StoreTileOp::verify() {
  return failure(failed(verifyTile(*this, getValue())) || failed(verifyCacheMode(*this)));
}

void LoadOp::getEffects(Effects &effects) {
  effects.emplace_back(MemoryEffects::Read::get());
  if (getIsVolatile())
    effects.emplace_back(MemoryEffects::Write::get());
}

LogicalResult AtomicOp::verify() {
  Type element = getElementTypeOrSelf(getValue());
  bool suitsFloats = llvm::is_contained(
      {AtomicKind::Add, AtomicKind::Max, AtomicKind::Min, AtomicKind::Exchange}, getKind());
  if (isFloat8(element) || (isa<FloatType>(element) && !suitsFloats))
    return emitOpError() << "cannot " << stringifyAtomicKind(getKind()) << " " << element;
  return verifyAccess(*this, getValue());
}

LogicalResult AtomicCasOp::verify() { return verifyAccess(*this, getValue()); }

//===----------------------------------------------------------------------===//
// Scheduling and per-thread code
//===----------------------------------------------------------------------===//

LogicalResult ConvertOp::verify() {
  auto from = cast<ShapedType>(getSource().getType()), to = cast<ShapedType>(getType());
  if (from.getNumElements() != to.getNumElements() || from.getElementType() != to.getElementType())
    return emitOpError("keeps the number and the type of the elements");
  return success();
}

LogicalResult MmaOp::verify() {
  auto read = [](Value operand, bool transposed) {
    Shape shape(shapeOf(operand));
    if (transposed && shape.size() > 1)
      std::swap(shape.back(), shape[shape.size() - 2]);
    return shape;
  };
  if (getWarps().size() != shapeOf(getAcc()).size() ||
      llvm::any_of(getWarps(), [](int64_t count) { return count < 1 || count > 32; }))
    return emitOpError("needs a count of warps for each axis");
  if (!llvm::is_contained({64, 128, 256}, int(getColumns())))
    return emitOpError("needs 64, 128 or 256 columns");
  return verifyProduct(*this, read(getLhs(), getTransposeLhs()), read(getRhs(), getTransposeRhs()),
                       getAcc());
}

void MmaOp::getEffects(Effects &effects) {
  // A tile of a ring is only good until its release.
  effects.emplace_back(MemoryEffects::Read::get());
  if (getAsync())
    effects.emplace_back(MemoryEffects::Write::get());
}

LogicalResult RingOp::verify() {
  if (!isa_and_nonnull<SharedAttr>(getType().getTile().getEncoding()))
    return emitOpError("holds tiles with a shared-memory layout");
  return success();
}

LogicalResult PushOp::verify() {
  if (!isa_and_nonnull<LoadOp, LoadTileOp>(getTile().getDefiningOp()))
    return emitOpError("takes the result of a load");
  return expectShape(*this, getTile(), getRing().getType().getTile().getShape(), "tile");
}

LogicalResult TouchOp::verify() {
  return getBuffer() && getRoot() ? emitOpError("names a buffer or a root, not both") : success();
}

static LogicalResult verifyWords(Operation *op, TypeRange words) {
  if (!llvm::is_contained({1, 2, 4}, int(words.size())) || !llvm::all_equal(words))
    return op->emitOpError("moves 1, 2 or 4 words of one type");
  return success();
}

static LogicalResult verifyTied(Operation *op, TypeRange inputs) {
  if (inputs.empty() || inputs != op->getResultTypes())
    return op->emitOpError("needs one result of the same type for each value");
  return success();
}

LogicalResult PtxLoadOp::verify() {
  return failure(failed(verifyTied(*this, getOthers().getTypes())) ||
                 failed(verifyWords(*this, getResultTypes())));
}
LogicalResult PtxStoreOp::verify() {
  if (getAdds() && !(getAddress().getType().isInteger(32) && getWords().size() == 1 &&
                     getWords()[0].getType().isInteger(32)))
    return emitOpError("adds only to one i32 in shared memory");
  return verifyWords(*this, getWords().getTypes());
}
LogicalResult PtxPinOp::verify() { return verifyTied(*this, getOperandTypes()); }

LogicalResult PtxWgmmaOp::verify() {
  if (getAcc().size() % 4 != 0 || (getLhs().size() != 1 && getLhs().size() != 4))
    return emitOpError("needs accumulators in fours, and a descriptor or four registers for A");
  return verifyTied(*this, getAcc().getTypes());
}
