#include "lib/Transforms/Linalg/Maps.h"

namespace mlir::block {

linalg::GenericOp buildMap(ScalarBuilder &b, TypeRange types, ValueRange inputs,
                           ArrayRef<AffineMap> inputMaps,
                           function_ref<SmallVector<Value>(ValueRange)> body) {
  size_t rank = shapeOf(types[0]).size();
  SmallVector<AffineMap> maps(inputMaps);
  maps.resize(inputs.size() + types.size(), b.getMultiDimIdentityMap(rank));
  auto outputs = llvm::map_to_vector(
      types, [&](Type type) -> Value { return b.make<tensor::EmptyOp>(type, ValueRange()); });
  return b.make<linalg::GenericOp>(
      types, inputs, outputs, maps,
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &inside, Location, ValueRange elements) {
        OpBuilder::InsertionGuard guard(b);
        b.restoreInsertionPoint(inside.saveInsertionPoint());
        b.make<linalg::YieldOp>(body(elements.take_front(inputs.size())));
      });
}

SmallVector<Value> buildCoordinates(ScalarBuilder &b, size_t rank) {
  return llvm::map_to_vector(llvm::seq(rank),
                             [&](size_t axis) -> Value { return b.make<linalg::IndexOp>(axis); });
}

Value buildBlock(ScalarBuilder &b, Type type, function_ref<Value()> element) {
  return buildMap(b, type, {}, {}, [&](ValueRange) { return SmallVector<Value>{element()}; })
      .getResult(0);
}

Value buildView(ScalarBuilder &b, Type type, Value source, ArrayRef<AffineExpr> coordinates) {
  AffineMap map = AffineMap::get(shapeOf(type).size(), 0, coordinates, b.getContext());
  return buildMap(b, type, source, map, [](ValueRange in) { return SmallVector<Value>(in); })
      .getResult(0);
}

Value buildReshape(ScalarBuilder &b, Value source, ArrayRef<int64_t> to) {
  auto sourceType = cast<RankedTensorType>(source.getType());
  RankedTensorType type = sourceType.clone(to);
  ArrayRef<int64_t> from = sourceType.getShape();
  if (from == to)
    return source;
  auto isLong = [](int64_t extent) { return extent > 1; };
  if (llvm::equal(llvm::make_filter_range(from, isLong), llvm::make_filter_range(to, isLong))) {
    SmallVector<AffineExpr> coordinates;
    const int64_t *next = to.begin();
    for (int64_t extent : from) {
      if (isLong(extent))
        next = std::find_if(next, to.end(), isLong) + 1;
      coordinates.push_back(isLong(extent) ? b.getAffineDimExpr(next - to.begin() - 1)
                                           : b.getAffineConstantExpr(0));
    }
    return buildView(b, type, source, coordinates);
  }
  if (auto groups = getReassociationIndicesForReshape(sourceType, type)) {
    if (from.size() > to.size())
      return b.make<tensor::CollapseShapeOp>(type, source, *groups);
    return b.make<tensor::ExpandShapeOp>(type, source, *groups);
  }
  auto all = [](size_t rank) {
    return SmallVector<ReassociationIndices>{llvm::to_vector<2>(llvm::seq<int64_t>(rank))};
  };
  Value flat = b.make<tensor::CollapseShapeOp>(source, all(from.size()));
  return b.make<tensor::ExpandShapeOp>(type, flat, all(to.size()));
}

Value buildConcat(ScalarBuilder &b, Type type, ValueRange sources, int64_t axis) {
  return buildBlock(b, type, [&] {
    SmallVector<Value> at = buildCoordinates(b, shapeOf(type).size());
    Value along = at[axis], result;
    int64_t start = 0;
    for (Value source : sources) {
      int64_t extent = shapeOf(source)[axis];
      // Unlike a clamp, this keeps each element that is not chosen in the thread that holds it.
      at[axis] = llvm::isPowerOf2_64(extent) ? b.bitAnd(b.sub(along, start), extent - 1)
                                             : b.clamp(b.sub(along, start), 0, extent - 1);
      Value element = b.make<tensor::ExtractOp>(source, at);
      result = result ? b.select(b.less(along, start), result, element) : element;
      start += extent;
    }
    return result;
  });
}

Value buildReduce(ScalarBuilder &b, Value source, Value init, int64_t axis, Operation *combine) {
  auto body = [&](OpBuilder &inside, Location loc, ValueRange pair) {
    Operation *copy = inside.clone(*combine);
    copy->setOperands(pair);
    linalg::YieldOp::create(inside, loc, copy->getResults());
  };
  return b.make<linalg::ReduceOp>(source, init, axis, body).getResult(0);
}

} // namespace mlir::block
