#include "lib/Transforms/GPU/UnevenLoops.h"

#include "lib/Transforms/Linalg/Maps.h"

namespace mlir::block {
namespace {

class Cutter {
public:
  Cutter(ScalarBuilder &b, Widener &widener, const UnevenLoop &uneven)
      : b(b), widener(widener), uneven(uneven), loop(uneven.loop), count(widener.count) {}

  void run() {
    // The copies of scalars within the loop must be there before it is cloned.
    for (Operation *load : uneven.loads)
      for (Value scalar : scalarsOfMask(*Access::of(load)))
        widener.copiesOf(scalar);
    SmallVector<Value> ends = llvm::map_to_vector(llvm::seq(count), [&](int64_t number) {
      return widener.copyOf(loop.getUpperBound(), number);
    });
    scf::ForOp tail = cut(ends);

    b.setInsertionPointToStart(tail.getBody());
    for (Value end : ends)
      running.push_back(b.less(tail.getInductionVar(), end));
    for (auto [op, axis] : widener.accesses)
      if (loop->isAncestor(op)) {
        Access access = *Access::of(inTail.lookup(op));
        widener.narrowMask(access, [&, axis = axis] { return isRunning(access.data, axis); });
      }
    for (Operation *load : uneven.loads)
      loadForAll(*Access::of(load));
    for (Operation &op : llvm::make_early_inc_range(*tail.getBody()))
      if (auto map = dyn_cast<linalg::GenericOp>(op))
        mapEach(map);
      else if (auto dot = dyn_cast<linalg::ContractOp>(op))
        multiplyEach(dot);
    if (widener.instances.varies(ends[0]))
      keepResultsOfEnded(tail);
  }

private:
  Value wide(Value scalar) { return b.resize(scalar, b.getI64Type()); }

  /// The first value of the loop's variable at which a program comes to a margin.
  Value reach(const Margin &margin, int64_t number) {
    Value room = b.i64(0);
    for (const Polynomial::Term &term : margin.room.terms()) {
      Value product = b.i64(term.coefficient);
      for (Value factor : term.factors)
        product = b.mul(product, wide(widener.copyOf(factor, number)));
      room = b.add(room, product);
    }
    if (margin.fall == 0)
      return b.select(b.less(room, 0), b.i64(INT64_MIN), INT64_MAX);
    // The quotient must be rounded down.
    Value below = b.select(b.less(room, 0), b.sub(room, margin.fall - 1), room);
    return b.add(b.binary<arith::DivSIOp>(below, margin.fall), 1);
  }

  /// Ends the loop early, and gives a copy that does the rest. That counts as a slow version, so
  /// the planner judges the kernel by the first part.
  scf::ForOp cut(ArrayRef<Value> ends) {
    b.setInsertionPoint(loop);
    b.setLoc(loop.getLoc());
    Value first = wide(loop.getLowerBound()), step = wide(loop.getStep());
    Value common = wide(ends[0]), last = first;
    for (auto [number, end] : llvm::enumerate(ends)) {
      last = b.max(last, wide(end));
      common = b.min(common, wide(end));
      for (const Margin &margin : uneven.margins)
        common = b.min(common, reach(margin, number));
    }
    common = b.max(common, first);
    Value toNextStep = b.urem(b.sub(step, b.urem(b.sub(common, first), step)), step);
    Value next = b.add(common, b.binary<arith::MinUIOp>(toNextStep, b.sub(last, common)));
    Type type = loop.getInductionVar().getType();
    loop.setUpperBound(b.resize(common, type));
    annotation::cut.set(loop);

    b.setInsertionPointAfter(loop);
    Value isDone = b.make<LLVM::ExpectOp>(b.equal(next, last), b.boolean(true));
    auto branch = b.make<scf::IfOp>(loop.getResultTypes(), isDone, /*withElseRegion=*/true);
    loop->replaceAllUsesWith(branch);
    b.setInsertionPointToStart(branch.thenBlock());
    b.make<scf::YieldOp>(loop.getResults());
    b.setInsertionPointToStart(branch.elseBlock());
    next = b.resize(next, type), last = b.resize(last, type);
    auto tail = cast<scf::ForOp>(b.clone(*loop, inTail));
    tail.setLowerBound(next);
    tail.setUpperBound(last);
    tail.getInitArgsMutable().assign(loop.getResults());
    b.make<scf::YieldOp>(tail.getResults());
    return tail;
  }

  /// Within a map over a wide block.
  Value isRunning(Value block, int axis) {
    return widener.choose(running, axis, shapeOf(block)[axis] / count);
  }

  static SetVector<Value> scalarsOfMask(const Access &load) {
    SetVector<Value> scalars(llvm::from_range, load.limits);
    if (!load.isTile())
      getUsedValuesDefinedAbove(load.mask.getDefiningOp()->getRegions(), scalars);
    return scalars;
  }

  /// Whether a load of the first loop takes an element, given a program's copies of its scalars.
  Value takes(const Access &load, ArrayRef<Value> at, function_ref<Value(Value)> own) {
    if (load.isTile()) {
      Value inside = b.boolean(true);
      for (auto [coordinate, limit] : llvm::zip(at, load.limits))
        if (widener.instances.varies(limit))
          inside = b.less(b.resize(coordinate, limit.getType()), own(limit));
      return inside;
    }
    IRMapping mapping;
    for (Value scalar : scalarsOfMask(load))
      mapping.map(scalar, own(scalar));
    Block *body = indexOnlyProducer(load.mask).getBody();
    for (Operation &op : body->without_terminator())
      if (auto index = dyn_cast<linalg::IndexOp>(op))
        mapping.map(index.getResult(), at[index.getDim()]);
      else
        b.clone(op, mapping);
    return mapping.lookup(body->back().getOperand(0));
  }

  Value copyInTail(Value scalar, int64_t number) {
    return inTail.lookupOrDefault(widener.copyOf(scalar, number));
  }

  /// Makes the second loop's copy of a load take what any running program does.
  void takeUnion(const Access &load) {
    Operation *copy = inTail.lookup(load.op);
    b.setInsertionPoint(copy);
    b.setLoc(copy->getLoc());
    for (auto [axis, limit] : llvm::enumerate(load.limits)) {
      if (!widener.instances.varies(limit))
        continue;
      Value most = b.zero(limit.getType());
      for (auto [number, runs] : llvm::enumerate(running))
        most = b.max(most, b.select(runs, copyInTail(limit, number), 0));
      cast<LoadTileOp>(copy).getLimitsMutable()[axis].set(most);
    }
    if (load.isTile())
      return;
    cast<LoadOp>(copy).getMaskMutable().assign(buildBlock(b, load.mask.getType(), [&] {
      SmallVector<Value> at = buildCoordinates(b, load.shape().size());
      Value any = b.boolean(false);
      for (int64_t number = 0; number < count; ++number) {
        auto own = [&](Value scalar) { return copyInTail(scalar, number); };
        any = b.bitOr(any, b.bitAnd(running[number], takes(load, at, own)));
      }
      return any;
    }));
  }

  RankedTensorType stackedType(Value block) {
    SmallVector<int64_t> shape{count};
    llvm::append_range(shape, shapeOf(block));
    return RankedTensorType::get(shape, getElementTypeOrSelf(block));
  }

  void loadForAll(const Access &load) {
    takeUnion(load);
    Access all = *Access::of(inTail.lookup(load.op));
    b.setInsertionPointAfter(all.op);
    SmallVector<Value> inputs{all.data};
    if (all.other && isTensor(all.other))
      inputs.push_back(all.other);
    size_t rank = load.shape().size();
    SmallVector<AffineMap> maps(inputs.size(),
                                AffineMap::getMinorIdentityMap(rank + 1, rank, b.getContext()));
    auto own = [&](Value scalar) {
      auto copies = llvm::map_to_vector(widener.copiesOf(scalar),
                                        [&](Value copy) { return inTail.lookupOrDefault(copy); });
      return widener.choose(copies, 0, 1);
    };
    auto select = [&](ValueRange in) {
      Value other = in.size() > 1 ? in[1] : all.other ? all.other : b.zero(in[0].getType());
      SmallVector<Value> at = buildCoordinates(b, rank + 1);
      return SmallVector<Value>{
          b.select(takes(load, ArrayRef(at).drop_front(), own), in[0], other)};
    };
    stacked[all.data] = buildMap(b, stackedType(all.data), inputs, maps, select).getResult(0);
  }

  /// A map that reads a stacked block is stacked too.
  void mapEach(linalg::GenericOp map) {
    auto isStacked = [&](Value input) { return stacked.contains(input); };
    if (llvm::none_of(map.getInputs(), isStacked) ||
        llvm::is_contained(llvm::make_second_range(stacked), map.getResult(0)))
      return;
    b.setInsertionPoint(map);
    b.setLoc(map.getLoc());
    SmallVector<Value> inputs;
    SmallVector<AffineMap> maps;
    for (auto [input, indexing] : llvm::zip(map.getInputs(), map.getIndexingMapsArray())) {
      inputs.push_back(stacked.lookup_or(input, input));
      maps.push_back(indexing.shiftDims(1));
      if (isStacked(input))
        maps.back() = maps.back().insertResult(b.getAffineDimExpr(0), 0);
    }
    auto body = [&](ValueRange elements) {
      IRMapping mapping;
      mapping.map(map.getRegionInputArgs(), elements);
      for (Operation &op : map.getBody()->without_terminator())
        b.clone(op, mapping)->walk([](linalg::IndexOp index) { index.setDim(index.getDim() + 1); });
      return SmallVector<Value>{mapping.lookupOrDefault(map.getBody()->back().getOperand(0))};
    };
    Value each = buildMap(b, stackedType(map.getResult(0)), inputs, maps, body).getResult(0);
    stacked[map.getResult(0)] = each;
  }

  /// Each warp holds a whole operand in registers, so it is computed just before its dot.
  void sinkStacked(Value block, Operation *user) {
    if (!block.hasOneUse())
      return;
    Operation *map = block.getDefiningOp();
    map->moveBefore(user);
    for (Value input : map->getOperands())
      if (llvm::is_contained(llvm::make_second_range(stacked), input))
        sinkStacked(input, map);
  }

  void multiplyEach(linalg::ContractOp dot) {
    Value rhs = stacked.lookup(dot.getInputs()[1]);
    auto isWide = [&](auto entry) { return inTail.lookupOrNull(entry) == dot; };
    if (!rhs || llvm::none_of(widener.dots, isWide))
      return;
    b.setInsertionPoint(dot);
    b.setLoc(dot.getLoc());
    auto byProgram = [&](Value rows) -> Value {
      ArrayRef<int64_t> shape = shapeOf(rows);
      return b.make<ConvertOp>(
          RankedTensorType::get({count, shape[0] / count, shape[1]}, getElementTypeOrSelf(rows)),
          rows);
    };
    Value lhs = byProgram(dot.getInputs()[0]), acc = byProgram(dot.getOutputs()[0]);
    bool transposesRhs = contractedAxes(dot)[1] == 1;
    auto batch = b.make<linalg::ContractOp>(acc.getType(), ValueRange{lhs, rhs}, acc,
                                            Product::maps(b.getContext(), 3, false, transposesRhs));
    sinkStacked(rhs, batch);
    for (StringRef name : {annotation::tf32.name, annotation::maxImprecise.name})
      if (Attribute value = dot->getAttr(name))
        batch->setAttr(name, value);
    dot.getResult(0).replaceAllUsesWith(
        b.make<ConvertOp>(dot.getResult(0).getType(), batch.getResult(0)));
  }

  void keepResultsOfEnded(scf::ForOp tail) {
    Operation *yield = tail.getBody()->getTerminator();
    b.setInsertionPoint(yield);
    for (auto [port, old, next] :
         llvm::zip(loop.getResults(), tail.getRegionIterArgs(), yield->getOpOperands())) {
      if (!widener.instances.isWidened(port))
        continue;
      int axis = widener.instances.axisOf(port);
      auto keep = [&, port = port](ValueRange in) {
        return SmallVector<Value>{b.select(isRunning(port, axis), in[0], in[1])};
      };
      next.set(buildMap(b, old.getType(), {next.get(), old}, {}, keep).getResult(0));
    }
  }

  ScalarBuilder &b;
  Widener &widener;
  const UnevenLoop &uneven;
  scf::ForOp loop;
  int64_t count;
  /// From the first loop to the second.
  IRMapping inTail;
  /// Whether each program runs the second loop's iteration.
  SmallVector<Value> running;
  /// For a block of the second loop that differs between programs only by a mask: each one's own,
  /// along a leading axis.
  DenseMap<Value, Value> stacked;
};

} // namespace

void cutUnevenLoop(ScalarBuilder &b, Widener &widener, const UnevenLoop &uneven) {
  Cutter(b, widener, uneven).run();
}

} // namespace mlir::block
