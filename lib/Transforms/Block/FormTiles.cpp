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
    Tile tile{b.value<AddPtrOp>(form->pointer, materialize(b, form->base)), mask, {}, {}};
    for (auto [stride, extent] : llvm::zip(form->strides, shapeOf(addresses))) {
      tile.strides.push_back(materialize(b, stride));
      tile.limits.push_back(b.i32(extent));
    }
    absorbMask(b, tile);
    return tile;
  }

  /// Moves a tile's mask into its limits, if it is a box.
  void absorbMask(Scalars &b, Tile &tile) {
    auto box = tile.mask ? lookup(boxes, tile.mask) : std::nullopt;
    if (!box)
      return;
    tile.mask = nullptr;
    for (auto [limit, bounds] : llvm::zip(tile.limits, box->limits)) {
      Value wide = b.resize(limit, b.getI64Type());
      for (const Polynomial &bound : bounds)
        wide = b.clamp(materialize(b, bound), 0, wide);
      limit = b.resize(wide, b.getI32Type());
    }
    // A condition goes to an axis that is not contiguous, if there is one.
    Value &limit = constantOf(tile.strides[0]) == 1 ? tile.limits.back() : tile.limits[0];
    for (Value condition : box->conditions)
      limit = b.select(condition, limit, 0);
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

  /// A block that lies between two multiples of `divisor` has one quotient, and one whose strides
  /// are multiples of it has one remainder.
  std::optional<Affine> divide(Operation *op, Affine dividend, int64_t divisor) {
    int64_t reach = 0;
    bool dividesStrides = true;
    for (auto [stride, extent] : llvm::zip(dividend.strides, shapeOf(op->getResult(0)))) {
      auto step = stride.constant();
      if (!step || !llvm::isUInt<31>(*step))
        return std::nullopt;
      reach += *step * (extent - 1);
      dividesStrides &= *step % divisor == 0;
    }
    Scalars b(op);
    Value base = materialize(b, dividend.base);
    int64_t grain = grainOf(dividend.base, divisor);
    if ((reach >= grain && !dividesStrides) || !runs.get(base).nonnegative)
      return std::nullopt;
    base = b.resize(base, getElementTypeOrSelf(op->getResult(0)));
    bool isQuotient = isa<arith::DivSIOp>(op);
    for (Polynomial &stride : dividend.strides)
      stride = isQuotient ? *stride.constant() / divisor : *stride.constant() % divisor;
    base = isQuotient ? b.binary<arith::DivSIOp>(base, divisor)
                      : b.binary<arith::RemSIOp>(base, divisor);
    return Affine{nullptr, Polynomial::of(base), dividend.strides};
  }

  /// The largest divisor of `most` that is known to divide the polynomial.
  int64_t grainOf(const Polynomial &polynomial, int64_t most) {
    for (const Polynomial::Term &term : polynomial.terms()) {
      int64_t multiple = std::gcd(term.coefficient, most);
      for (Value factor : term.factors)
        multiple *= std::gcd(most / multiple, knownFactor(factor));
      most = multiple;
    }
    return most;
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
    // A tile that starts at a multiple of its extent lies wholly on one side of a lower bound.
    for (auto [axis, extent] : llvm::enumerate(shapeOf(op))) {
      Affine rest = excess;
      if (std::exchange(rest.strides[axis], 0).constant() == -1 && rest.isUniform() &&
          grainOf(excess.base + 1, extent) == extent)
        excess = rest;
    }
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

template <typename Op>
void absorbMask(TileFinder &finder, Op op) {
  Scalars b(op);
  TileFinder::Tile tile{op.getAddress(), op.getMask(), op.getStrides(), op.getLimits()};
  finder.absorbMask(b, tile);
  op.getLimitsMutable().assign(tile.limits);
  if (!tile.mask)
    op.getMaskMutable().clear();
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
      } else {
        TypeSwitch<Operation *>(op).Case<LoadTileOp, StoreTileOp>(
            [&](auto tile) { absorbMask(finder, tile); });
      }
    });
    for (Operation *op : replaced)
      op->erase();
  }
};

} // namespace
} // namespace mlir::block
