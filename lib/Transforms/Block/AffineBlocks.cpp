#include "lib/Transforms/Block/AffineBlocks.h"

namespace mlir::block {

/// Bounds the work on a mask that is conjoined with itself again and again.
static constexpr size_t kMostBounds = 32;
/// Integers of this many bits can be added and subtracted in 64 without overflow.
static constexpr unsigned kSafeBits = 62;

bool Affine::isUniform() const {
  return llvm::all_of(strides, [](const Polynomial &stride) { return stride.constant() == 0; });
}

Affine Affine::operator*(const Polynomial &factor) const {
  return {pointer, base * factor,
          llvm::map_to_vector<2>(strides, [&](const Polynomial &s) { return s * factor; })};
}

Affine Affine::operator+(const Affine &other) const {
  Affine sum{pointer, base + other.base, strides};
  for (auto [stride, more] : llvm::zip(sum.strides, other.strides))
    stride = stride + more;
  return sum;
}

Value materialize(ScalarBuilder &b, const Polynomial &polynomial) {
  Value sum = b.i64(0);
  for (const Polynomial::Term &term : polynomial.terms()) {
    Value product = b.i64(term.coefficient);
    for (Value factor : term.factors)
      product = b.mul(b.resize(factor, b.getI64Type()), product);
    sum = b.add(sum, product);
  }
  return sum;
}

/// Applies a rearranging op to a list that has one entry for each axis of the op's source.
template <typename List>
static bool rearrange(Operation *op, List &perAxis) {
  if (auto expand = dyn_cast<ExpandDimsOp>(op))
    perAxis.insert(perAxis.begin() + expand.getAxis(), typename List::value_type());
  else if (auto permute = dyn_cast<PermuteOp>(op))
    perAxis = List(applyPermutation(perAxis, permute.getOrder()));
  return isa<ExpandDimsOp, PermuteOp, BroadcastOp>(op);
}

/// How far the last element lies beyond the first, if all strides are constant and not negative.
static std::optional<int64_t> reachOf(const Affine &form, ArrayRef<int64_t> shape) {
  int64_t reach = 0;
  for (auto [stride, extent] : llvm::zip(form.strides, shape)) {
    auto step = stride.constant();
    if (!step || !llvm::isUInt<31>(*step))
      return std::nullopt;
    reach += *step * (extent - 1);
  }
  return reach;
}

/// Whether the constant strides alone carry a block of i32 across its whole range, as in a hash.
static bool visiblyWraps(const Affine &form, Value block) {
  auto crossesRange = [](const Polynomial &stride, int64_t extent) {
    int64_t step = stride.constant().value_or(0);
    return !llvm::isInt<32>(step) || !llvm::isInt<32>(step * (extent - 1));
  };
  return getElementTypeOrSelf(block).isInteger(32) &&
         llvm::any_of(llvm::zip(form.strides, shapeOf(block)),
                      [&](auto axis) { return std::apply(crossesRange, axis); });
}

void AffineBlocks::visit(Operation *op) {
  if (op->getNumResults() != 1 || !isTensor(op->getResult(0)))
    return;
  Value result = op->getResult(0);
  Type element = getElementTypeOrSelf(result);
  if (element.isInteger(1)) {
    if (auto box = findBox(op))
      boxes[result] = *box;
  } else if (element.isInteger(32) || element.isInteger(64) || isa<PointerType>(element)) {
    auto form = findAffine(op);
    if (form && form->base.isSmall() &&
        llvm::all_of(form->strides, std::mem_fn(&Polynomial::isSmall)) &&
        !visiblyWraps(*form, result))
      forms[result] = *form;
  }
}

std::optional<Affine> AffineBlocks::formOf(Value block) const {
  auto found = forms.find(block);
  return found == forms.end() ? std::nullopt : std::optional(found->second);
}

std::optional<Box> AffineBlocks::boxOf(Value mask) const {
  auto found = boxes.find(mask);
  return found == boxes.end() ? std::nullopt : std::optional(found->second);
}

/// A form that equals the block's elements as whole numbers.
std::optional<Affine> AffineBlocks::exactFormOf(ScalarBuilder &b, Value block, bool isSigned) {
  auto form = formOf(block);
  Value source = block;
  while (isa_and_nonnull<ExpandDimsOp, PermuteOp, BroadcastOp>(source.getDefiningOp()))
    source = source.getDefiningOp()->getOperand(0);
  if (!form || (isSigned && runs.offsets.isTerm(source)))
    return form;

  // Neighbours differ by their stride, unless the place where the type wraps lies between them. It
  // does not if the block is aligned to its reach, or if its values are all close together.
  auto reach = reachOf(*form, shapeOf(block));
  bool isAligned = reach && *reach < grainOf(form->base, 1 << 30);
  Type element = getElementTypeOrSelf(block);
  ConstantIntRanges range = runs.ranges.get(block);
  APInt spread = isSigned ? range.smax() - range.smin() : range.umax() - range.umin();
  bool isNarrow = spread.isNonNegative() && llvm::all_of(form->strides, [](Polynomial &stride) {
                    return stride.constant() && llvm::isInt<32>(*stride.constant());
                  });
  if (!isAligned && !isNarrow)
    return std::nullopt;
  Value first = b.resize(materialize(b, form->base), element);
  form->base = Polynomial::of(isSigned ? first : b.resize(first, b.getI64Type(), false));
  return form;
}

std::optional<Affine> AffineBlocks::findAffine(Operation *op) {
  Value result = op->getResult(0);
  SmallVector<Polynomial, 2> zeros(shapeOf(result).size());
  if (auto constant = constantOf(result))
    return Affine{nullptr, *constant, zeros};
  if (isa<ArangeOp>(op))
    return Affine{nullptr, 0, {shapeOf(result)[0] > 1}};
  if (auto splat = dyn_cast<SplatOp>(op)) {
    Value scalar = splat.getSource();
    return isa<PointerType>(scalar.getType()) ? Affine{scalar, 0, zeros}
                                              : Affine{nullptr, Polynomial::of(scalar), zeros};
  }
  if (isa<arith::ExtSIOp, arith::ExtUIOp, AsSignedOp>(op)) {
    ScalarBuilder b(op);
    return exactFormOf(b, op->getOperand(0), !isa<arith::ExtUIOp>(op));
  }
  auto left = op->getNumOperands() ? formOf(op->getOperand(0)) : std::nullopt;
  if (!left || rearrange(op, left->strides))
    return left;
  if (auto promise = dyn_cast<PromiseOp>(op))
    return withPromise(*left, promise);
  auto right = op->getNumOperands() == 2 ? formOf(op->getOperand(1)) : std::nullopt;
  if (!right)
    return std::nullopt;
  if (isa<arith::AddIOp, AddPtrOp>(op))
    return *left + *right;
  if (isa<arith::SubIOp>(op))
    return *left + *right * -1;
  if (isa<arith::MulIOp>(op) && (left->isUniform() || right->isUniform()))
    return left->isUniform() ? *right * left->base : *left * right->base;
  auto constant = constantOf(op->getOperand(1));
  if (isa<arith::ShLIOp>(op) && constant && *constant >= 0 && *constant < 31)
    return *left * (1 << *constant);
  if (isa<arith::DivSIOp, arith::RemSIOp>(op) && constant && *constant > 0)
    return divide(op, *constant);
  return std::nullopt;
}

/// If every row starts at a multiple, so does the first, and the strides between rows are
/// multiples.
Affine AffineBlocks::withPromise(Affine form, PromiseOp op) {
  ScalarBuilder b(op);
  auto pointer = dyn_cast<PointerType>(getElementTypeOrSelf(op.getType()));
  int64_t unit = pointer ? elementBytes(pointer.getPointee()) : 1;
  auto promise = [&](Polynomial &part, int64_t factor) {
    if (!part.constant() && grainOf(part, factor) < factor)
      part = Polynomial::of(b.make<MultipleOfOp>(materialize(b, part), factor));
  };
  for (auto [axis, promised] : llvm::enumerate(runs.promisedBy(op))) {
    if (promised.contiguous > 1)
      form.strides[axis] = 1;
    if (promised.multiple <= unit)
      continue;
    for (auto [other, stride] : llvm::enumerate(form.strides))
      if (other != axis)
        promise(stride, promised.multiple / unit);
    if (!pointer) {
      promise(form.base, promised.multiple);
      continue;
    }
    Value first = b.value<AddPtrOp>(form.pointer, materialize(b, std::exchange(form.base, 0)));
    form.pointer = b.make<MultipleOfOp>(first, promised.multiple);
  }
  return form;
}

/// A block that lies between two multiples of `divisor` has one quotient, and one whose strides
/// are multiples of it has one remainder.
std::optional<Affine> AffineBlocks::divide(Operation *op, int64_t divisor) {
  ScalarBuilder b(op);
  Value block = op->getOperand(0);
  auto dividend = runs.offsets.feedsAddress(block) ? formOf(block) : exactFormOf(b, block);
  auto reach = dividend ? reachOf(*dividend, shapeOf(block)) : std::nullopt;
  if (!reach || !runs.get(block).nonnegative)
    return std::nullopt;
  bool dividesStrides = llvm::all_of(
      dividend->strides, [&](Polynomial &stride) { return *stride.constant() % divisor == 0; });
  if (*reach >= grainOf(dividend->base, divisor) && !dividesStrides)
    return std::nullopt;
  Value base = b.resize(materialize(b, dividend->base), getElementTypeOrSelf(block));
  bool isQuotient = isa<arith::DivSIOp>(op);
  for (Polynomial &stride : dividend->strides)
    stride = isQuotient ? *stride.constant() / divisor : *stride.constant() % divisor;
  base = isQuotient ? b.binary<arith::DivSIOp>(base, divisor)
                    : b.binary<arith::RemSIOp>(base, divisor);
  return Affine{nullptr, Polynomial::of(base), dividend->strides};
}

/// The largest divisor of `most` that is known to divide the polynomial.
int64_t AffineBlocks::grainOf(const Polynomial &polynomial, int64_t most) {
  for (const Polynomial::Term &term : polynomial.terms()) {
    int64_t multiple = std::gcd(term.coefficient % most, most);
    for (Value factor : term.factors)
      multiple *= std::gcd(most / multiple, knownFactor(factor));
    most = multiple;
  }
  return most;
}

/// A number that divides the scalar. Only a power of two still does once a product has wrapped.
int64_t AffineBlocks::knownFactor(Value scalar) {
  auto product = scalar.getDefiningOp<arith::MulIOp>();
  auto factor = product ? constantOf(product.getRhs()) : std::nullopt;
  bool isExact =
      factor && llvm::isInt<32>(*factor) && *factor != 0 && runs.offsets.feedsAddress(scalar);
  return std::lcm(isExact ? *factor : 1, runs.get(scalar).divisor);
}

std::optional<Box> AffineBlocks::findBox(Operation *op) {
  Value result = op->getResult(0);
  Box box;
  box.limits.resize(shapeOf(result).size());
  if (auto constant = constantOf(result))
    return Box{{ScalarBuilder(op).boolean(*constant)}, box.limits};
  if (auto splat = dyn_cast<SplatOp>(op))
    return Box{{splat.getSource()}, box.limits};
  if (auto comparison = dyn_cast<arith::CmpIOp>(op))
    return boxOfComparison(comparison);
  auto first = op->getNumOperands() ? boxOf(op->getOperand(0)) : std::nullopt;
  if (!first || rearrange(op, first->limits))
    return first;
  auto second = isa<arith::AndIOp>(op) ? boxOf(op->getOperand(1)) : std::nullopt;
  if (!second)
    return std::nullopt;
  llvm::append_range(first->conditions, second->conditions);
  size_t size = first->conditions.size();
  for (auto [limits, more] : llvm::zip(first->limits, second->limits)) {
    llvm::append_range(limits, more);
    size += limits.size();
  }
  return size <= kMostBounds ? first : std::nullopt;
}

bool AffineBlocks::isNonnegativeTerm(Value value) {
  return runs.ranges.isNonnegative(value) ||
         (runs.offsets.isTerm(value) && runs.get(value).nonnegative);
}

/// `indices >= 0`, for indices that count up from a scalar that is not negative. It holds for all
/// of them, or up to the place where they wrap.
std::optional<Box> AffineBlocks::boxOfSignTest(arith::CmpIOp op) {
  Value indices = op.getLhs();
  if (op.getPredicate() != arith::CmpIPredicate::sge || constantOf(op.getRhs()) != 0)
    return std::nullopt;
  Box box;
  box.limits.resize(shapeOf(op).size());
  if (isNonnegativeTerm(indices))
    return box;
  auto form = getElementTypeOrSelf(indices).isInteger(32) ? formOf(indices) : std::nullopt;
  if (!form || form->base.terms().size() != 1)
    return std::nullopt;
  const Polynomial::Term &start = form->base.terms()[0];
  auto *rising = llvm::find_if(form->strides, [](Polynomial &s) { return s.constant() == 1; });
  if (start.coefficient != 1 || start.factors.size() != 1 || !isNonnegativeTerm(start.factors[0]) ||
      rising == form->strides.end())
    return std::nullopt;
  size_t axis = rising - form->strides.begin();
  if (grainOf(form->base, 1 << 30) < shapeOf(op)[axis])
    box.limits[axis].push_back(Polynomial(int64_t(1) << 31) - form->base);
  *rising = 0;
  return form->isUniform() ? std::optional(box) : std::nullopt;
}

/// `left - right`, or where that is huge, a number of the same sign that is beyond any block's
/// reach.
static Value saturatedDifference(ScalarBuilder &b, Value left, Value right) {
  auto distance = [&](Value high, Value low) {
    return b.binary<arith::MinUIOp>(b.sub(high, low), int64_t(1) << kSafeBits);
  };
  return b.select(b.less(left, right), b.mul(distance(right, left), -1), distance(left, right));
}

std::optional<Box> AffineBlocks::boxOfComparison(arith::CmpIOp op) {
  using P = arith::CmpIPredicate;
  P kind = op.getPredicate();
  if (!llvm::is_contained({P::slt, P::sle, P::sgt, P::sge}, kind))
    return std::nullopt;
  if (auto box = boxOfSignTest(op))
    return box;
  ScalarBuilder b(op);
  auto low = exactFormOf(b, op.getLhs()), high = exactFormOf(b, op.getRhs());
  if (!low || !high)
    return std::nullopt;
  if (kind == P::sgt || kind == P::sge)
    std::swap(low, high);

  // The mask is true where `excess` is negative.
  Affine excess = *low + *high * -1;
  if (!runs.ranges.fitsIn(op.getLhs(), kSafeBits) || !runs.ranges.fitsIn(op.getRhs(), kSafeBits))
    excess.base = Polynomial::of(
        saturatedDifference(b, materialize(b, low->base), materialize(b, high->base)));
  excess.base = excess.base - (kind == P::sle || kind == P::sge);

  // A tile that starts at a multiple of its extent lies wholly on one side of a lower bound.
  for (auto [axis, extent] : llvm::enumerate(shapeOf(op))) {
    Affine rest = excess;
    if (std::exchange(rest.strides[axis], 0).constant() == -1 && rest.isUniform() &&
        grainOf(excess.base + 1, extent) == extent)
      excess = rest;
  }
  Box box;
  box.limits.resize(shapeOf(op).size());
  if (excess.isUniform()) {
    box.conditions.push_back(b.less(materialize(b, excess.base), 0));
    return box;
  }
  auto *rising = llvm::find_if(excess.strides, [](Polynomial &s) { return s.constant() > 0; });
  if (rising == excess.strides.end() || !llvm::isUInt<31>(*rising->constant()))
    return std::nullopt;
  int64_t step = *std::exchange(*rising, 0).constant();
  Polynomial limit = excess.base * -1;
  if (step > 1)
    limit = Polynomial::of(b.binary<arith::DivSIOp>(materialize(b, limit + (step - 1)), step));
  box.limits[rising - excess.strides.begin()].push_back(limit);
  return excess.isUniform() ? std::optional(box) : std::nullopt;
}

} // namespace mlir::block
