// Builds the few forms of linalg that the back ends take.

#ifndef BLOCKDSL_TRANSFORMS_LINALG_MAPS_H
#define BLOCKDSL_TRANSFORMS_LINALG_MAPS_H

#include "lib/Analysis/Generics.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// `body` builds with `b`, and turns one element of each input into one of each result.
linalg::GenericOp buildMap(ScalarBuilder &b, TypeRange types, ValueRange inputs,
                           ArrayRef<AffineMap> inputMaps,
                           function_ref<SmallVector<Value>(ValueRange)> body);
/// Within a map, the place of the element that it computes.
SmallVector<Value> buildCoordinates(ScalarBuilder &b, size_t rank);

/// A block of `type` whose elements are what `element` builds.
Value buildBlock(ScalarBuilder &b, Type type, function_ref<Value()> element);

/// A block of `type` whose elements are those of `source` at these functions of its coordinates.
Value buildView(ScalarBuilder &b, Type type, Value source, ArrayRef<AffineExpr> coordinates);

/// A view if only axes of extent 1 differ. Otherwise a collapse, an expansion or both.
Value buildReshape(ScalarBuilder &b, Value source, ArrayRef<int64_t> shape);

Value buildConcat(ScalarBuilder &b, Type type, ValueRange sources, int64_t axis);

/// `combine` is an op that has an identity.
Value buildReduce(ScalarBuilder &b, Value source, Value init, int64_t axis, Operation *combine);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_LINALG_MAPS_H
