// Builds the generics that compute a block element by element.

#ifndef BLOCKDSL_TRANSFORMS_LINALG_MAPS_H
#define BLOCKDSL_TRANSFORMS_LINALG_MAPS_H

#include "lib/Analysis/Generics.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// `body` builds with `b`, and turns one element of each input into one of each result.
inline linalg::GenericOp buildMap(ScalarBuilder &b, TypeRange types, ValueRange inputs,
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

/// A block of `type` whose elements are what `element` builds.
inline Value buildBlock(ScalarBuilder &b, Type type, function_ref<Value()> element) {
  return buildMap(b, type, {}, {}, [&](ValueRange) { return SmallVector<Value>{element()}; })
      .getResult(0);
}

/// A block of `type` whose elements are those of `source` at these functions of its coordinates.
inline Value buildView(ScalarBuilder &b, Type type, Value source,
                       ArrayRef<AffineExpr> coordinates) {
  AffineMap map = AffineMap::get(shapeOf(type).size(), 0, coordinates, b.getContext());
  return buildMap(b, type, source, map, [](ValueRange in) { return SmallVector<Value>(in); })
      .getResult(0);
}

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_LINALG_MAPS_H
