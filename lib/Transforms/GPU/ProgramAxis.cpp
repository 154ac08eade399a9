// Makes one program do the work of several neighbours, in step. Whatever differs between them gets
// a leading axis over them, and the rest is computed once. With four programs:
//
//     row = program_id(0)                    rows = program_id(0) * 4 + arange(4)
//     x = load(p + row * n + arange(128))    x = load(p + rows[:, None] * n + arange(128),
//     store(out + row, sum(x))                        mask=rows[:, None] < programs)
//                                            store(out + rows, sum(x, 1), mask=rows < programs)
//
// A mask says which of the programs are active. Where their conditions differ, both arms of a
// branch run, each for its own programs and only if it has any. Where their trip counts differ, a
// loop runs as often as the longest needs.

#include "lib/Analysis/Access.h"
#include "lib/Analysis/ControlFlow.h"
#include "lib/Transforms/GPU/Grid.h"
#include "lib/Transforms/GPU/Merging.h"
#include "lib/Transforms/Linalg/Maps.h"

namespace mlir::block {
namespace {

/// The values that may differ between programs.
DenseSet<Value> findVarying(func::FuncOp kernel) {
  SmallVector<Value> ids;
  kernel.walk([&](ProgramIdOp id) { ids.push_back(id); });
  return dependentsOf(ids, kernel);
}

class Merger {
public:
  Merger(func::FuncOp kernel, int64_t count)
      : b(kernel), kernel(kernel), count(count), varying(findVarying(kernel)),
        grid(Grid::takenBy(kernel)) {}

  void run() {
    Block &body = kernel.front();
    Block *old = body.splitBlock(body.begin());
    b.setInsertionPointToStart(&body);
    Value first = b.mul(b.make<ProgramIdOp>(0), count), size = grid.size(b);
    programs =
        each({}, {}, [&](ValueRange) { return b.add(first, coordinate(0, b.getI32Type())); });
    active = each({}, programs, [&](ValueRange in) {
      return b.compare(ScalarBuilder::Predicate::ult, in[0], size);
    });
    copyBody(*old);
    b.make<func::ReturnOp>();
    old->erase();
  }

private:
  Value copyOf(Value old) { return copies.lookupOrDefault(old); }
  Value coordinate(int axis, Type type) { return b.resize(b.make<linalg::IndexOp>(axis), type); }

  RankedTensorType withPrograms(ArrayRef<int64_t> shape, Type element) {
    blockdsl::Shape all{count};
    llvm::append_range(all, shape);
    return RankedTensorType::get(all, element);
  }
  Type withPrograms(Type type) { return withPrograms(shapeOf(type), getElementTypeOrSelf(type)); }

  /// Notes that these new values have the leading axis.
  template <typename Values>
  Values markMerged(Values values) {
    merged.insert_range(values);
    return values;
  }

  /// A block of `shape` for each program, computed element by element. An input is a scalar or a
  /// block of that shape, with or without the leading axis.
  Value each(ArrayRef<int64_t> shape, ValueRange inputs, function_ref<Value(ValueRange)> compute) {
    AffineMap all = b.getMultiDimIdentityMap(shape.size() + 1);
    auto blocks = llvm::filter_to_vector(inputs, isTensor);
    auto maps = llvm::map_to_vector(blocks, [&](Value block) {
      return all.getSliceMap(!merged.contains(block), shapeOf(block).size());
    });
    // The type of the elements is known only once the body has been built.
    auto op = buildMap(b, withPrograms(shape, b.getI1Type()), blocks, maps, [&](ValueRange in) {
      auto next = in.begin();
      return SmallVector<Value>{compute(llvm::map_to_vector(
          inputs, [&](Value v) -> Value { return isTensor(v) ? *next++ : v; }))};
    });
    Type element = op.getBody()->back().getOperand(0).getType();
    op.getRegionOutputArgs()[0].setType(element);
    op.getOutputs()[0].setType(withPrograms(shape, element));
    op.getResult(0).setType(withPrograms(shape, element));
    return markMerged(op.getResults())[0];
  }

  /// A new value, with the leading axis even if all programs agree on it.
  Value forAll(Value value) {
    return merged.contains(value)
               ? value
               : each(shapeOf(value), value, [](ValueRange in) { return in[0]; });
  }

  /// The new values that flow into these old ports.
  SmallVector<Value> flowing(ValueRange sources, ValueRange ports) {
    SmallVector<Value> values;
    for (auto [source, port] : llvm::zip(sources, ports))
      values.push_back(varying.contains(port) ? forAll(copyOf(source)) : copyOf(source));
    return values;
  }

  void bind(ValueRange olds, ValueRange values) {
    copies.map(olds, values);
    for (auto [old, value] : llvm::zip(olds, values))
      if (varying.contains(old))
        merged.insert(value);
  }

  Value choose(Value condition, Value ifTrue, Value ifFalse) {
    return each(shapeOf(ifTrue).drop_front(), {condition, ifTrue, ifFalse},
                [&](ValueRange in) { return b.select(in[0], in[1], in[2]); });
  }

  /// The largest of the programs' unsigned integers, as a scalar.
  Value largest(Value integers) {
    Type type = getElementTypeOrSelf(integers);
    Value zero = buildBlock(b, RankedTensorType::get({}, type), [&] { return b.zero(type); });
    auto reduce = b.make<linalg::ReduceOp>(
        integers, zero, 0, [](OpBuilder &inside, Location loc, ValueRange pair) {
          Value larger = arith::MaxUIOp::create(inside, loc, pair[0], pair[1]);
          linalg::YieldOp::create(inside, loc, larger);
        });
    return b.make<tensor::ExtractOp>(reduce.getResult(0), ValueRange());
  }

  void copyBody(Block &block) {
    for (Operation &op : block.without_terminator()) {
      b.setLoc(op.getLoc());
      copy(&op);
    }
  }

  void copy(Operation *op) {
    auto access = Access::of(op);
    bool varies = op->getNumResults() > 0 && varying.contains(op->getResult(0));
    if (auto loop = dyn_cast<scf::ForOp>(op))
      copyLoop(loop);
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      copyBranch(branch);
    else if (auto extent = dyn_cast<NumProgramsOp>(op))
      copies.map(extent, grid.extents[extent.getAxis()]);
    else if (access && (varies || access->writes()))
      copyAccess(*access);
    else if (!varies)
      b.clone(*op, copies);
    else if (auto id = dyn_cast<ProgramIdOp>(op))
      copies.map(id, each({}, programs,
                          [&](ValueRange in) { return grid.coordinate(b, in[0], id.getAxis()); }));
    else if (Reduction::of(op) || isa<ScanOp, ConvertOp>(op))
      copyWhole(op);
    else if (auto item = dyn_cast<tensor::ExtractOp>(op); item && item.getIndices().empty())
      copies.map(item, copyOf(item.getTensor()));
    else
      copyElementwise(op);
  }

  /// An op that works along one axis, or on a whole block.
  void copyWhole(Operation *op) {
    auto operands =
        llvm::map_to_vector(op->getOperands(), [&](Value v) { return forAll(copyOf(v)); });
    Operation *copy = b.clone(*op, copies);
    copy->setOperands(operands);
    for (Value result : markMerged(copy->getResults()))
      result.setType(withPrograms(result.getType()));
    if (auto reduce = dyn_cast<linalg::ReduceOp>(copy))
      reduce.setDimensions(reduce.getDimensions()[0] + 1);
    else if (auto axis = copy->getAttrOfType<IntegerAttr>("axis"))
      copy->setAttr("axis", b.getI64IntegerAttr(axis.getInt() + 1));
  }

  /// A generic, or an op on scalars. The varying scalars that it uses become inputs.
  void copyElementwise(Operation *op) {
    auto generic = dyn_cast<linalg::GenericOp>(op);
    unsigned rank = shapeOf(op->getResult(0)).size();
    AffineMap all = b.getMultiDimIdentityMap(rank + 1), program = all.getMajorSubMap(1);
    SmallVector<Value> olds, inputs;
    SmallVector<AffineMap> maps;
    for (OpOperand *input : generic ? generic.getDpsInputOperands() : SmallVector<OpOperand *>()) {
      olds.push_back(generic.getMatchingBlockArgument(input));
      inputs.push_back(copyOf(input->get()));
      maps.push_back(generic.getMatchingIndexingMap(input).shiftDims(1));
      if (merged.contains(inputs.back()))
        maps.back() = maps.back().insertResult(program.getResult(0), 0);
    }
    SetVector<Value> used = inputsOf(op);
    for (Value scalar : used)
      if (!isTensor(scalar) && varying.contains(scalar)) {
        olds.push_back(scalar);
        inputs.push_back(copyOf(scalar));
        maps.push_back(program);
      }
    auto types = llvm::map_to_vector(op->getResultTypes(), [&](Type t) { return withPrograms(t); });
    auto map = buildMap(b, types, inputs, maps, [&](ValueRange elements) {
      IRMapping mapping;
      for (Value value : used)
        mapping.map(value, copyOf(value));
      mapping.map(olds, elements);
      if (!generic)
        return SmallVector<Value>(copyIntoMap(*op, mapping)->getResults());
      for (Operation &inner : generic.getBody()->without_terminator())
        copyIntoMap(inner, mapping);
      return llvm::map_to_vector(generic.getBody()->back().getOperands(),
                                 [&](Value v) { return mapping.lookup(v); });
    });
    bind(op->getResults(), map.getResults());
  }

  Operation *copyIntoMap(Operation &op, IRMapping &mapping) {
    Operation *copy = b.clone(op, mapping);
    copy->walk([&](Operation *inner) {
      if (auto index = dyn_cast<linalg::IndexOp>(inner))
        index.setDim(index.getDim() + 1);
      if (isa<tensor::ExtractOp>(inner) && merged.contains(inner->getOperand(0)))
        inner->insertOperands(1, ScalarBuilder(inner).make<linalg::IndexOp>(0).getResult());
    });
    return copy;
  }

  /// The programs' tiles need not be evenly spaced, so each element gets its own address. What is
  /// known of the access's vectors still holds.
  void copyAccess(const Access &access) {
    ArrayRef<int64_t> shape = access.shape();
    auto copiesOf = [&](Value first, ValueRange others) {
      SmallVector<Value> values{first};
      for (Value other : others)
        values.push_back(copyOf(other));
      return values;
    };
    Value address =
        each(shape, copiesOf(copyOf(access.address), access.strides), [&](ValueRange in) {
          Value sum = in[0];
          for (auto [axis, stride] : llvm::enumerate(in.drop_front()))
            sum = b.add(sum,
                        b.mul(coordinate(axis + 1, b.getI64Type()), b.mul(stride, access.bytes())));
          return sum;
        });
    Value mask = each(shape, copiesOf(active, access.limits), [&](ValueRange in) {
      Value inside = in[0];
      for (auto [axis, limit] : llvm::enumerate(in.drop_front()))
        if (constantOf(limit) < shape[axis])
          inside = b.bitAnd(inside, b.less(coordinate(axis + 1, b.getI32Type()), limit));
      return inside;
    });
    if (access.mask)
      mask = each(shape, {mask, copyOf(access.mask)},
                  [&](ValueRange in) { return b.bitAnd(in[0], in[1]); });

    Operation *op = access.op, *copy;
    Type type = withPrograms(access.data.getType());
    if (auto atomic = dyn_cast<AtomicOp>(op)) {
      copy = b.make<AtomicOp>(atomic.getKind(), address, forAll(copyOf(access.data)), mask,
                              atomic.getOrdering(), atomic.getScope(), nullptr, nullptr, nullptr);
    } else if (access.writes()) {
      copy = b.make<StoreOp>(address, forAll(copyOf(access.data)), mask, nullptr, nullptr, nullptr,
                             nullptr, nullptr);
    } else {
      Value other = access.other
                        ? each(shape, copyOf(access.other), [](ValueRange in) { return in[0]; })
                        : nullptr;
      copy = b.make<LoadOp>(type, address, mask, other, false, nullptr, nullptr, nullptr, nullptr,
                            nullptr);
      bind(access.data, copy->getResults());
    }
    for (StringRef fact : {"cache", "eviction", "width", "root", "first_apart"})
      if (Attribute value = op->getAttr(fact))
        copy->setAttr(fact, value);
    copy->setAttr("axis", b.getI64IntegerAttr(shape.empty() ? 0 : access.axis + 1));
  }

  /// Builds a copy of a region of `op` at the end of `block`, and gives what it yields.
  SmallVector<Value> copyRegion(Region &region, Block *block) {
    b.setInsertionPointToEnd(block);
    if (region.empty())
      return {};
    copyBody(region.front());
    return flowing(region.front().back().getOperands(), region.getParentOp()->getResults());
  }

  void copyBranch(scf::IfOp op) {
    Value condition = copyOf(op.getCondition());
    auto types = llvm::map_to_vector(op.getResults(), [&](Value result) {
      return varying.contains(result) ? withPrograms(result.getType()) : result.getType();
    });
    if (!merged.contains(condition)) {
      auto copy = b.make<scf::IfOp>(types, condition, true, true);
      for (auto [from, to] : llvm::zip(op->getRegions(), copy->getRegions()))
        b.make<scf::YieldOp>(copyRegion(from, &to.front()));
      b.setInsertionPointAfter(copy);
      return bind(op.getResults(), copy.getResults());
    }
    SmallVector<Value> arms[2];
    for (auto [isElse, region] : llvm::enumerate(op->getRegions())) {
      if (region.empty())
        continue;
      Value takers = each({}, {active, condition}, [&, isElse = isElse](ValueRange in) {
        return b.bitAnd(in[0], b.bitXor(in[1], int(isElse)));
      });
      Value any = largest(
          each({}, takers, [&](ValueRange in) { return b.resize(in[0], b.getI32Type(), false); }));
      auto copy = b.make<scf::IfOp>(types, b.greater(any, 0), true, true);
      llvm::SaveAndRestore narrowed(active, takers);
      b.make<scf::YieldOp>(copyRegion(region, copy.thenBlock()));
      b.setInsertionPointToEnd(copy.elseBlock());
      b.make<scf::YieldOp>(llvm::map_to_vector(types, [&](Type type) {
        return buildBlock(b, type, [&] { return b.zero(getElementTypeOrSelf(type)); });
      }));
      b.setInsertionPointAfter(copy);
      arms[isElse] = markMerged(copy.getResults());
    }
    for (auto [result, ifTrue, ifFalse] : llvm::zip(op.getResults(), arms[0], arms[1]))
      copies.map(result, choose(condition, ifTrue, ifFalse));
  }

  void copyLoop(scf::ForOp op) {
    Value first = copyOf(op.getLowerBound()), end = copyOf(op.getUpperBound());
    Value step = copyOf(op.getStep()), trips;
    Type type = op.getInductionVar().getType();
    if (merged.contains(first) || merged.contains(end) || merged.contains(step))
      trips = each({}, {active, first, end, step}, [&](ValueRange in) {
        Value some = b.add(b.udiv(b.sub(b.sub(in[2], in[1]), 1), in[3]), 1);
        return b.select(b.bitAnd(in[0], b.less(in[1], in[2])), some, 0);
      });
    SmallVector<Value> initial = flowing(op.getInitArgs(), op.getResults());
    auto noBody = [](OpBuilder &, Location, Value, ValueRange) {};
    auto copy = trips ? b.make<scf::ForOp>(b.zero(type), largest(trips), b.integer(type, 1),
                                           initial, noBody, /*unsignedCmp=*/true)
                      : b.make<scf::ForOp>(first, end, step, initial, noBody);
    copy->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    bind(op.getRegionIterArgs(), copy.getRegionIterArgs());

    b.setInsertionPointToEnd(copy.getBody());
    llvm::SaveAndRestore narrowed(active);
    Value trip = copy.getInductionVar(), variable = trip;
    if (trips) {
      active = each({}, trips, [&](ValueRange in) {
        return b.compare(ScalarBuilder::Predicate::ult, trip, in[0]);
      });
      auto advance = [&](ValueRange in) { return b.add(in[0], b.mul(trip, in[1])); };
      variable = varying.contains(op.getInductionVar()) ? each({}, {first, step}, advance)
                                                        : advance({first, step});
    }
    copies.map(op.getInductionVar(), variable);
    SmallVector<Value> next = copyRegion(op.getRegion(), copy.getBody());
    for (auto [value, previous] : llvm::zip(next, copy.getRegionIterArgs()))
      value = trips ? choose(active, value, previous) : value;
    b.make<scf::YieldOp>(next);
    b.setInsertionPointAfter(copy);
    bind(op.getResults(), copy.getResults());
  }

  ScalarBuilder b;
  func::FuncOp kernel;
  int64_t count;
  /// Values of the old kernel that differ between programs, and new ones that have their axis.
  DenseSet<Value> varying, merged;
  Grid grid;
  IRMapping copies;
  /// The number of each program, and whether it takes part in the op that is being copied.
  Value programs, active;
};

} // namespace

void addProgramAxis(func::FuncOp kernel, int64_t count) { Merger(kernel, count).run(); }

} // namespace mlir::block
