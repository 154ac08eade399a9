#include "lib/Analysis/Polynomial.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/Scalars.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKFORMTILES
#include "lib/Transforms/Passes.h.inc"

namespace {

/// A block whose element (i, j, ...) is `pointer + base + i * strides[0] + j * strides[1] + ...`.
/// An axis of extent 1 has stride 0.
struct Affine {
  Value pointer;
  Polynomial base;
  SmallVector<Polynomial, 2> strides;

  bool isUniform() const {
    return llvm::all_of(strides, [](const Polynomial &stride) { return stride.constant() == 0; });
  }
  Affine operator*(const Polynomial &factor) const {
    return {pointer, base * factor,
            llvm::map_to_vector<2>(strides, [&](const Polynomial &s) { return s * factor; })};
  }
  Affine operator+(const Affine &other) const {
    Affine sum{pointer, base + other.base, strides};
    for (auto [stride, more] : llvm::zip(sum.strides, other.strides))
      stride = stride + more;
    return sum;
  }
};

/// A mask that is true where all conditions hold and each coordinate is below its axis's limits.
struct Box {
  SmallVector<Value> conditions;
  SmallVector<SmallVector<Polynomial, 1>, 2> limits;
};

/// Applies a rearranging op to a list that has one entry for each axis of the op's source.
template <typename List>
bool rearrange(Operation *op, List &perAxis) {
  if (auto expand = dyn_cast<ExpandDimsOp>(op))
    perAxis.insert(perAxis.begin() + expand.getAxis(), typename List::value_type());
  else if (auto permute = dyn_cast<PermuteOp>(op))
    perAxis = List(applyPermutation(perAxis, permute.getOrder()));
  return isa<ExpandDimsOp, PermuteOp, BroadcastOp>(op);
}

Value materialize(Scalars &b, const Polynomial &polynomial) {
  Value sum = b.i64(0);
  for (const Polynomial::Term &term : polynomial.terms()) {
    Value product = b.i64(term.coefficient);
    for (Value factor : term.factors)
      product = b.mul(b.resize(factor, b.getI64Type()), product);
    sum = b.add(sum, product);
  }
  return sum;
}

class TileFinder {
public:
  /// Ops must be visited in order, so that what is known of their operands is complete.
  void visit(Operation *op) {
    if (op->getNumResults() != 1 || !isTensor(op->getResult(0)))
      return;
    Value result = op->getResult(0);
    Type element = getElementTypeOrSelf(result);
    if (element.isInteger(1)) {
      if (auto box = findBox(op))
        boxes[result] = *box;
    } else if (element.isInteger(32) || element.isInteger(64) || isa<PointerType>(element)) {
      if (auto form = findAffine(op); form && form->base.terms().size() <= kMostTerms)
        forms[result] = *form;
    }
  }

  struct Tile {
    Value address, mask;
    SmallVector<Value> strides, limits;
  };

  std::optional<Tile> buildTile(Scalars &b, Value addresses, Value mask) {
    auto form = affine(addresses);
    if (!form || !form->pointer)
      return std::nullopt;
    auto box = mask ? lookup(boxes, mask) : std::nullopt;
    Tile tile{
        b.value<AddPtrOp>(form->pointer, materialize(b, form->base)), box ? nullptr : mask, {}, {}};
    for (auto [axis, extent] : llvm::enumerate(shapeOf(addresses))) {
      tile.strides.push_back(materialize(b, form->strides[axis]));
      Value limit = b.i64(extent);
      if (box)
        for (const Polynomial &bound : box->limits[axis])
          limit = b.clamp(materialize(b, bound), 0, limit);
      tile.limits.push_back(b.resize(limit, b.getI32Type()));
    }
    if (box) {
      // A condition goes to an axis that is not contiguous, if there is one.
      int axis = form->strides[0].constant() == 1 ? tile.limits.size() - 1 : 0;
      for (Value condition : box->conditions)
        tile.limits[axis] = b.select(condition, tile.limits[axis], 0);
    }
    return tile;
  }

private:
  static constexpr size_t kMostTerms = 32;

  template <typename T>
  static std::optional<T> lookup(DenseMap<Value, T> &map, Value value) {
    auto found = map.find(value);
    return found == map.end() ? std::nullopt : std::optional(found->second);
  }
  std::optional<Affine> affine(Value value) { return lookup(forms, value); }

  std::optional<Affine> findAffine(Operation *op) {
    Value result = op->getResult(0);
    Affine zero{nullptr, 0, SmallVector<Polynomial, 2>(shapeOf(result).size())};
    if (auto constant = constantOf(result))
      return Affine{nullptr, *constant, zero.strides};
    if (isa<ArangeOp>(op))
      return Affine{nullptr, 0, {shapeOf(result)[0] > 1}};
    if (auto splat = dyn_cast<SplatOp>(op)) {
      Value scalar = splat.getSource();
      return isa<PointerType>(scalar.getType())
                 ? Affine{scalar, 0, zero.strides}
                 : Affine{nullptr, Polynomial::of(scalar), zero.strides};
    }
    auto a = op->getNumOperands() ? affine(op->getOperand(0)) : std::nullopt;
    if (!a || rearrange(op, a->strides) || isa<arith::ExtSIOp>(op) ||
        (isa<arith::ExtUIOp>(op) && runs.get(op->getOperand(0)).nonnegative))
      return a;
    auto b = op->getNumOperands() == 2 ? affine(op->getOperand(1)) : std::nullopt;
    if (!b)
      return std::nullopt;
    if (isa<arith::AddIOp, AddPtrOp>(op))
      return *a + *b;
    if (isa<arith::SubIOp>(op))
      return *a + *b * -1;
    if (isa<arith::MulIOp>(op) && (a->isUniform() || b->isUniform()))
      return a->isUniform() ? *b * a->base : *a * b->base;
    auto constant = constantOf(op->getOperand(1));
    if (isa<arith::ShLIOp>(op) && constant && *constant >= 0 && *constant < 31)
      return *a * (1 << *constant);
    if (isa<arith::DivSIOp, arith::RemSIOp>(op) && constant && *constant > 0)
      return divide(op, *a, *constant);
    return std::nullopt;
  }

  /// A block that lies between two multiples of `divisor` has one quotient.
  std::optional<Affine> divide(Operation *op, Affine dividend, int64_t divisor) {
    int64_t reach = 0;
    for (auto [stride, extent] : llvm::zip(dividend.strides, shapeOf(op->getResult(0)))) {
      auto step = stride.constant();
      if (!step || !llvm::isUInt<31>(*step))
        return std::nullopt;
      reach += *step * (extent - 1);
    }
    Scalars b(op);
    Value base = materialize(b, dividend.base);
    int64_t grain = divisor;
    for (const Polynomial::Term &term : dividend.base.terms()) {
      int64_t multiple = std::gcd(term.coefficient, grain);
      for (Value factor : term.factors)
        multiple *= std::gcd(grain / multiple, knownFactor(factor));
      grain = multiple;
    }
    if (reach >= grain || !runs.get(base).nonnegative)
      return std::nullopt;
    base = b.resize(base, getElementTypeOrSelf(op->getResult(0)));
    if (isa<arith::DivSIOp>(op))
      return Affine{nullptr, Polynomial::of(b.binary<arith::DivSIOp>(base, divisor)),
                    (dividend * 0).strides};
    return Affine{nullptr, Polynomial::of(b.binary<arith::RemSIOp>(base, divisor)),
                  dividend.strides};
  }

  /// A number that divides the scalar, and need not be a power of two.
  int64_t knownFactor(Value scalar) {
    auto product = scalar.getDefiningOp<arith::MulIOp>();
    auto factor = product ? constantOf(product.getRhs()) : std::nullopt;
    return std::lcm(factor && llvm::isInt<32>(*factor) && *factor ? *factor : 1,
                    runs.get(scalar).divisor);
  }

  std::optional<Box> findBox(Operation *op) {
    Value result = op->getResult(0);
    Box box;
    box.limits.resize(shapeOf(result).size());
    Scalars b(op);
    if (auto constant = constantOf(result))
      return Box{{b.boolean(*constant)}, box.limits};
    if (auto splat = dyn_cast<SplatOp>(op))
      return Box{{splat.getSource()}, box.limits};
    if (auto comparison = dyn_cast<arith::CmpIOp>(op))
      return bound(b, comparison, box);
    auto first = op->getNumOperands() ? lookup(boxes, op->getOperand(0)) : std::nullopt;
    if (!first || rearrange(op, first->limits))
      return first;
    auto second = isa<arith::AndIOp>(op) ? lookup(boxes, op->getOperand(1)) : std::nullopt;
    if (!second)
      return std::nullopt;
    llvm::append_range(first->conditions, second->conditions);
    size_t size = first->conditions.size();
    for (auto [limits, more] : llvm::zip(first->limits, second->limits)) {
      llvm::append_range(limits, more);
      size += limits.size();
    }
    return size <= kMostTerms ? first : std::nullopt;
  }

  std::optional<Box> bound(Scalars &b, arith::CmpIOp op, Box box) {
    using P = arith::CmpIPredicate;
    P kind = op.getPredicate();
    auto low = affine(op.getLhs()), high = affine(op.getRhs());
    if (!low || !high || !llvm::is_contained({P::slt, P::sle, P::sgt, P::sge}, kind))
      return std::nullopt;
    if (kind == P::sge && constantOf(op.getRhs()) == 0 && runs.get(op.getLhs()).nonnegative)
      return box;
    if (kind == P::sgt || kind == P::sge)
      std::swap(low, high);
    // The mask is true where `excess` is negative.
    Affine excess = *low + *high * -1;
    excess.base = excess.base - (kind == P::sle || kind == P::sge);
    if (excess.isUniform()) {
      box.conditions.push_back(b.less(materialize(b, excess.base), 0));
      return box;
    }
    auto *unit = llvm::find_if(excess.strides, [](Polynomial &s) { return s.constant() == 1; });
    if (unit == excess.strides.end())
      return std::nullopt;
    *unit = 0;
    box.limits[unit - excess.strides.begin()].push_back(excess.base * -1);
    return excess.isUniform() ? std::optional(box) : std::nullopt;
  }

  RunAnalysis runs;
  DenseMap<Value, Affine> forms;
  DenseMap<Value, Box> boxes;
};

/// The scalar that fills a block, if it is visible.
Value uniformValue(Scalars &b, Value block) {
  SplatElementsAttr constant;
  if (matchPattern(block, m_Constant(&constant)))
    return b.constant(constant.getSplatValue<TypedAttr>());
  auto splat = block.getDefiningOp<SplatOp>();
  return splat ? splat.getSource() : nullptr;
}

struct FormTiles : impl::BlockFormTilesBase<FormTiles> {
  void runOnOperation() override {
    TileFinder finder;
    SmallVector<Operation *> replaced;
    getOperation()->walk([&](Operation *op) {
      finder.visit(op);
      Scalars b(op);
      if (auto load = dyn_cast<LoadOp>(op); load && !load.getIsVolatile()) {
        auto tile = finder.buildTile(b, load.getAddress(), load.getMask());
        if (!tile)
          return;
        Value other = load.getMask() ? load.getOther() : nullptr;
        Value fill = other ? uniformValue(b, other) : nullptr;
        bool zero = fill && (matchPattern(fill, m_Zero()) || matchPattern(fill, m_PosZeroFloat()));
        Value loaded =
            b.make<LoadTileOp>(load.getType(), tile->address, tile->strides, tile->limits,
                               tile->mask, zero ? nullptr : fill, nullptr, nullptr, nullptr);
        load.replaceAllUsesWith(other && !fill ? b.select(load.getMask(), loaded, other) : loaded);
        replaced.push_back(op);
      } else if (auto store = dyn_cast<StoreOp>(op)) {
        auto tile = finder.buildTile(b, store.getAddress(), store.getMask());
        if (!tile)
          return;
        b.make<StoreTileOp>(tile->address, store.getValue(), tile->strides, tile->limits,
                            tile->mask, nullptr, nullptr, nullptr);
        replaced.push_back(op);
      }
    });
    for (Operation *op : replaced)
      op->erase();
  }
};

} // namespace
} // namespace mlir::block
