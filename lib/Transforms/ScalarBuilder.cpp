#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

SmallVector<Value, 1> ScalarBuilder::simplify(Operation *op) {
  SmallVector<Value, 1> results;
  SmallVector<Operation *> constants;
  if (failed(tryFold(op, results, &constants)) || results.empty())
    return op->getResults();
  op->erase();
  for (Operation *constant : constants) {
    Value made = constant->getResult(0);
    llvm::replace(results, made, simplify(constant)[0]);
  }
  return results;
}

Value ScalarBuilder::integer(Type type, int64_t number) {
  if (auto shaped = dyn_cast<ShapedType>(type))
    return constant(
        DenseElementsAttr::get(shaped, getIntegerAttr(shaped.getElementType(), number)));
  return constant(getIntegerAttr(type, number));
}

Value ScalarBuilder::resize(Value a, Type type, bool isSigned) {
  Type from = getElementTypeOrSelf(a), to = getElementTypeOrSelf(type);
  if (from == to)
    return a;
  type = shapedLike(a, type);
  if (from.isIndex() || to.isIndex())
    return value<arith::IndexCastOp>(type, a);
  if (from.getIntOrFloatBitWidth() > to.getIntOrFloatBitWidth())
    return value<arith::TruncIOp>(type, a);
  return isSigned ? value<arith::ExtSIOp>(type, a) : value<arith::ExtUIOp>(type, a);
}

void ScalarBuilder::either(Value condition, function_ref<void()> ifTrue,
                           function_ref<void()> ifFalse) {
  auto branch = make<scf::IfOp>(condition, /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  ifTrue();
  setInsertionPointToStart(branch.elseBlock());
  ifFalse();
}

void ScalarBuilder::when(Value condition, function_ref<void()> body) {
  if (auto known = constantOf(condition))
    return *known ? body() : void();
  auto branch = make<scf::IfOp>(condition, false);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  body();
}

Value ScalarBuilder::whenElse(Value condition, function_ref<Value()> body, Value otherwise) {
  return whenElse(
      condition, [&] { return SmallVector<Value>{body()}; }, SmallVector<Value>{otherwise})[0];
}

SmallVector<Value> ScalarBuilder::whenElse(Value condition, function_ref<SmallVector<Value>()> body,
                                           const SmallVector<Value> &otherwise) {
  if (auto known = constantOf(condition))
    return *known ? body() : otherwise;
  auto branch = make<scf::IfOp>(ValueRange(otherwise).getTypes(), condition, true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  make<scf::YieldOp>(body());
  setInsertionPointToStart(branch.elseBlock());
  make<scf::YieldOp>(otherwise);
  return branch.getResults();
}

} // namespace mlir::block
