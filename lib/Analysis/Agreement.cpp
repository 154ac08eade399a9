#include "lib/Analysis/Agreement.h"

#include "lib/Analysis/Dependence.h"
#include "lib/Analysis/Fragments.h"
#include "lib/Analysis/Generics.h"
#include "lib/Analysis/Ranges.h"
#include "lib/Analysis/Slice.h"

namespace mlir::block {

/// Whether the op runs at most once, and may give equal integers for different operands.
static bool couldBeKey(Operation *op) {
  for (Operation *outer = op->getParentOp(); !isa<func::FuncOp>(outer);
       outer = outer->getParentOp())
    if (!isa<scf::IfOp>(outer) || outer->getNumResults() > 0 || isVersioned(outer))
      return false;
  bool losesBits =
      isControlFlow(op) ||
      isa<arith::DivSIOp, arith::DivUIOp, arith::ShRSIOp, arith::ShRUIOp, arith::CmpIOp, LoadOp>(
          op);
  return losesBits && isScalarCode(op) &&
         llvm::all_of(op->getResultTypes(), llvm::IsaPred<IntegerType>);
}

/// The loads within a dot's own loop from which maps compute its right operand.
static SmallVector<Operation *> loadsOfRhs(linalg::ContractOp dot) {
  SmallVector<Operation *> loads;
  SetVector<Value> blocks;
  blocks.insert(dot.getInputs()[1]);
  for (size_t i = 0; i < blocks.size(); ++i) {
    Operation *op = Value(blocks[i]).getDefiningOp();
    if (!op || op->getBlock() != dot->getBlock() || !isa<scf::ForOp>(dot->getParentOp()))
      continue;
    if (auto map = dyn_cast<linalg::GenericOp>(op))
      blocks.insert_range(map.getInputs());
    else if (isa<LoadOp, LoadTileOp>(op))
      loads.push_back(op);
  }
  return loads;
}

/// Whether a block goes nowhere but through maps into the right operands of dots beside it, and
/// those have left operands that differ.
static bool feedsOnlyRhs(Value block, const DenseSet<Value> &varying) {
  SetVector<Value> reached;
  reached.insert(block);
  auto isFine = [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (user->getBlock() != block.getParentBlock())
      return false;
    if (auto map = dyn_cast<linalg::GenericOp>(user)) {
      reached.insert(map.getResult(0));
      return map.getNumResults() == 1 && !varying.contains(map.getResult(0));
    }
    auto dot = dyn_cast<linalg::ContractOp>(user);
    auto product = dot ? Product::of(dot) : std::nullopt;
    return product && use.getOperandNumber() == 1 && product->rank() == 2 &&
           !product->transposeLhs && varying.contains(product->lhs);
  };
  for (size_t i = 0; i < reached.size(); ++i)
    if (!llvm::all_of(Value(reached[i]).getUses(), isFine))
      return false;
  return true;
}

namespace {

/// Finds the margins of one loop's loads.
class MarginFinder {
public:
  MarginFinder(UnevenLoop &uneven, const DenseSet<Value> &varying)
      : uneven(uneven), varying(varying) {}

  bool addLoad(const Access &load) {
    auto limits = llvm::filter_to_vector(llvm::seq(load.limits.size()),
                                         [&](size_t axis) { return varies(load.limits[axis]); });
    bool masks = load.mask && varies(load.mask);
    if (!masks && limits.empty())
      return true;
    uneven.loads.push_back(load.op);
    if (!feedsOnlyRhs(load.data, varying))
      return false;
    if (load.isTile())
      return !masks && limits.size() == 1 &&
             addLimit(load.limits[limits[0]], load.shape()[limits[0]]);
    linalg::GenericOp mask = indexOnlyProducer(load.mask);
    return mask && addCondition(mask.getBody()->back().getOperand(0), load.shape());
  }

private:
  static bool isInMap(Value scalar) {
    return isa<linalg::GenericOp>(scalar.getParentBlock()->getParentOp());
  }

  /// Whether the code in front of the loop can use the scalar.
  bool isInvariant(Value scalar) const {
    return uneven.loop.isDefinedOutsideOfLoop(scalar) && !isInMap(scalar);
  }

  /// Also for the scalars within a map.
  bool varies(Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || !isInMap(value))
      return varying.contains(value);
    if (!variesInMap.contains(op)) {
      bool found = llvm::any_of(inputsOf(op), [&](Value input) { return varies(input); });
      variesInMap[op] = found;
    }
    return variesInMap[op];
  }

  /// What the kernel computes in front of the loop may wrap or drop bits, so it stays whole.
  Polynomial expand(Value scalar) const {
    return Polynomial::ofOffset(scalar, [&](Value value) {
      return isInvariant(value) || value.getDefiningOp<arith::TruncIOp>();
    });
  }

  /// Whether it lies between two constants, by a minimum and a maximum.
  static bool isClamp(Value scalar) {
    using namespace matchers;
    return matchPattern(scalar, m_Op<arith::MinSIOp>(m_Op<arith::MaxSIOp>(m_Any(), m_Constant()),
                                                     m_Constant())) ||
           matchPattern(scalar, m_Op<arith::MaxSIOp>(m_Op<arith::MinSIOp>(m_Any(), m_Constant()),
                                                     m_Constant()));
  }

  bool addLimit(Value limit, int64_t extent) {
    Operation *op = limit.getDefiningOp();
    if (auto known = constantOf(limit))
      return *known >= extent;
    if (!added.insert({limit, extent}).second)
      return true;
    if (isInvariant(limit))
      return addMargin(Polynomial::of(limit) - extent, {});
    if ((isa_and_nonnull<arith::TruncIOp>(op) && isClamp(op->getOperand(0))) ||
        (isa_and_nonnull<arith::MaxSIOp>(op) && constantOf(op->getOperand(1)) == 0))
      return addLimit(op->getOperand(0), extent);
    if (isa_and_nonnull<arith::MinSIOp>(op))
      return addLimit(op->getOperand(0), extent) && addLimit(op->getOperand(1), extent);
    return addMargin(expand(limit) - extent, {});
  }

  bool addCondition(Value condition, ArrayRef<int64_t> shape) {
    if (!varies(condition) || !added.insert({condition, 0}).second)
      return true;
    if (auto both = condition.getDefiningOp<arith::AndIOp>())
      return addCondition(both.getLhs(), shape) && addCondition(both.getRhs(), shape);
    using P = arith::CmpIPredicate;
    auto test = condition.getDefiningOp<arith::CmpIOp>();
    if (!test || !llvm::is_contained({P::slt, P::sle, P::sgt, P::sge}, test.getPredicate()) ||
        test.getLhs().getType().isIndex() || test.getLhs().getType().getIntOrFloatBitWidth() < 32)
      return false;
    bool isLess = test.getPredicate() == P::slt || test.getPredicate() == P::sle;
    bool isStrict = test.getPredicate() == P::slt || test.getPredicate() == P::sgt;
    Polynomial small = expand(test->getOperand(!isLess)), large = expand(test->getOperand(isLess));
    return addRange(small, large, test.getLhs().getType(), shape) &&
           addMargin(large - small - isStrict, shape);
  }

  /// The sides of a comparison may wrap. If the small one is the smaller as a whole number, then
  /// neither does, unless it lies below the type's range, or the large one above it.
  bool addRange(const Polynomial &small, const Polynomial &large, Type type,
                ArrayRef<int64_t> shape) {
    if (type.isInteger(32))
      return addMargin(withoutRise(small - INT32_MIN), shape) &&
             addMargin(withoutRise(Polynomial(INT32_MAX) - large), shape);
    // Margins have only 64 bits themselves, so nothing may be added to an unknown number.
    auto isPlain = [&](const Polynomial &side) {
      return side.terms().size() == 1 ||
             llvm::none_of(side.terms(), [&](const Polynomial::Term &term) {
               return llvm::any_of(term.factors, [&](Value each) { return isInvariant(each); });
             });
    };
    return isPlain(small) && isPlain(large);
  }

  /// Where `room` grows with the loop's variable, its least value.
  Polynomial withoutRise(const Polynomial &room) const {
    Value variable = uneven.loop.getInductionVar();
    for (const Polynomial::Term &term : room.terms())
      if (term.coefficient > 0 && ArrayRef(term.factors) == ArrayRef(variable))
        return room + (Polynomial::of(uneven.loop.getLowerBound()) - Polynomial::of(variable)) *
                          term.coefficient;
    return room;
  }

  /// `room` must not be negative at any coordinates in `shape`.
  bool addMargin(const Polynomial &room, ArrayRef<int64_t> shape) {
    Margin margin{0, 0};
    for (const Polynomial::Term &term : room.terms()) {
      Value alone = term.factors.size() == 1 ? term.factors[0] : nullptr;
      auto cast = alone ? alone.getDefiningOp<arith::IndexCastOp>() : nullptr;
      auto index = cast ? cast.getIn().getDefiningOp<linalg::IndexOp>() : nullptr;
      if (index && alone.getType().getIntOrFloatBitWidth() >= 32) {
        margin.room = margin.room + Polynomial(std::min<int64_t>(term.coefficient, 0)) *
                                        (shape[index.getDim()] - 1);
      } else if (alone == uneven.loop.getInductionVar()) {
        margin.fall = -term.coefficient;
      } else {
        Polynomial product = term.coefficient;
        for (Value factor : term.factors) {
          if (!isInvariant(factor))
            return false;
          product = product * Polynomial::of(factor);
        }
        margin.room = margin.room + product;
      }
    }
    uneven.margins.push_back(margin);
    return margin.fall >= 0;
  }

  UnevenLoop &uneven;
  const DenseSet<Value> &varying;
  DenseMap<Operation *, bool> variesInMap;
  /// The conditions, and the limits with their extents, that have their margins.
  DenseSet<std::pair<Value, int64_t>> added;
};

} // namespace

/// Whether a program that has ended the loop can be kept from all effects of further iterations.
static bool canMaskIterations(scf::ForOp loop, const DenseSet<Value> &varying) {
  Type type = loop.getInductionVar().getType();
  auto varies = [&](Value value) { return varying.contains(value); };
  WalkResult walk = loop.getBody()->walk([&](Operation *op) {
    // With values that its program never had, a loop might not end, nor a branch guard its load.
    if (isControlFlow(op) && !isVersioned(op) && llvm::any_of(controlsOf(op), varies))
      return WalkResult::interrupt();
    auto access = Access::of(op);
    bool isOwn = access && (access->writes() || varying.contains(access->data));
    return WalkResult(success(!isOwn || (!access->isTile() && isMatrix(access->data))));
  });
  auto isCommonResult = [&](Value result) {
    return !result.use_empty() && !varying.contains(result);
  };
  return !walk.wasInterrupted() && llvm::none_of(loop.getResults(), isCommonResult) &&
         (type.isInteger(32) || type.isInteger(64));
}

/// The first possible keys behind some values, which are those that `moving` values go into.
static SetVector<Operation *> keysBehind(SetVector<Value> values, const DenseSet<Value> &moving,
                                         const Exemptions &exempt) {
  SetVector<Operation *> keys;
  for (size_t i = 0; i < values.size(); ++i) {
    Value value = values[i];
    Operation *op = ownerOf(value);
    if (isa<func::FuncOp>(op) || (exempt.ops.contains(op) && isTensor(value)))
      continue;
    if (isControlFlow(op) && !exempt.ops.contains(op)) {
      for (OpOperand *flow : flowsInto(value))
        values.insert(flow->get());
      if (!exempt.loopEnds.contains(op))
        values.insert_range(controlsOf(op));
    } else if (llvm::any_of(inputsOf(op), [&](Value input) { return moving.contains(input); })) {
      keys.insert(op);
    } else {
      values.insert_range(inputsOf(op));
    }
  }
  return keys;
}

/// Each block works out its neighbours' keys, and all must come to the same.
static bool areStable(const SetVector<Operation *> &keys, func::FuncOp kernel) {
  Slice slice(kernel);
  for (Operation *key : keys)
    for (Value result : key->getResults())
      slice.add(result);
  Dependences dependences(kernel);
  return llvm::all_of(slice.operations(), [&](Operation *op) {
    bool holdsKey = llvm::any_of(keys, [&](Operation *key) { return op->isProperAncestor(key); });
    return holdsKey ||
           (isScalarCode(op) && dependences.mayRunEarly(op) && dependences.mayRunLate(op));
  });
}

std::optional<Agreement> Agreement::of(func::FuncOp kernel, Value place) {
  Agreement found;
  SetVector<Value> needed;
  SetVector<Operation *> loads, loops, possibleKeys;
  kernel.walk([&](linalg::ContractOp dot) {
    needed.insert(dot.getInputs()[1]);
    loads.insert_range(loadsOfRhs(dot));
    if (isa<scf::ForOp>(dot->getParentOp()))
      loops.insert(dot->getParentOp());
  });
  for (Operation *op : loads) {
    Access load = *Access::of(op);
    needed.insert(load.address);
    needed.insert_range(load.strides);
    if (load.other)
      needed.insert(load.other);
  }
  kernel.getBody().walk([&](Operation *op) {
    if (couldBeKey(op))
      possibleKeys.insert(op);
    if (loops.contains(op))
      needed.insert_range(ArrayRef{op->getOperand(0), op->getOperand(2)});
    else if (isControlFlow(op) && !isVersioned(op) && !isScalarCode(op))
      needed.insert_range(controlsOf(op));
  });
  found.shared = {{llvm::from_range, loads}, {llvm::from_range, loops}};

  Exemptions atMost = found.shared;
  atMost.ops.insert_range(possibleKeys);
  DenseSet<Value> moving = dependentsOf(place, kernel, atMost);
  if (llvm::any_of(needed, [&](Value value) { return moving.contains(value); }))
    return std::nullopt;
  found.keys = keysBehind(needed, moving, atMost);
  found.shared.ops.insert_range(found.keys);
  DenseSet<Value> varying = dependentsOf(place, kernel, found.shared);
  if (!areStable(found.keys, kernel) ||
      llvm::any_of(needed, [&](Value value) { return varying.contains(value); }))
    return std::nullopt;

  for (Operation *loop : loops) {
    UnevenLoop uneven{cast<scf::ForOp>(loop), {}, {}};
    MarginFinder margins(uneven, varying);
    for (Operation *load : loads)
      if (load->getParentOp() == loop && !margins.addLoad(*Access::of(load)))
        return std::nullopt;
    if (uneven.loads.empty() && !varying.contains(uneven.loop.getUpperBound()))
      continue;
    auto isWithin = [&](Operation *other) { return loop->isProperAncestor(other); };
    if (!canMaskIterations(uneven.loop, varying) || llvm::any_of(loops, isWithin))
      return std::nullopt;
    found.loops.push_back(uneven);
  }
  return found;
}

} // namespace mlir::block
