// Builds scalar arithmetic tersely, folding as it goes.

#ifndef BLOCKDSL_TRANSFORMS_SCALAR_BUILDER_H
#define BLOCKDSL_TRANSFORMS_SCALAR_BUILDER_H

#include "lib/Analysis/Ranges.h"

namespace mlir::block {

inline void removeDeadCode(Operation *scope) {
  IRRewriter rewriter(scope->getContext());
  (void)runRegionDCE(rewriter, scope->getRegions());
}

/// A value, or an integer that takes the type of the value it meets.
struct Operand {
  Operand(Value value) : value(value) {}
  template <typename Op, typename = decltype(Value(std::declval<Op>().getResult()))>
  Operand(Op op) : value(op.getResult()) {}
  Operand(int64_t constant) : constant(constant) {}
  Operand(int constant) : constant(constant) {}

  Value value;
  int64_t constant = 0;
};

class ScalarBuilder : public ImplicitLocOpBuilder {
public:
  using Predicate = arith::CmpIPredicate;

  /// Builds before `op`, at its location.
  explicit ScalarBuilder(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}
  ScalarBuilder(Location loc, const OpBuilder &builder) : ImplicitLocOpBuilder(loc, builder) {}
  virtual ~ScalarBuilder() = default;

  template <typename Op, typename... Arguments>
  Op make(Arguments &&...arguments) {
    return Op::create(*this, getLoc(), std::forward<Arguments>(arguments)...);
  }
  /// The result of a new pure op, or an existing value that equals it.
  template <typename Op, typename... Arguments>
  Value value(Arguments &&...arguments) {
    return simplify(make<Op>(std::forward<Arguments>(arguments)...))[0];
  }
  /// Folds a pure op that was just built, and gives its results.
  virtual SmallVector<Value, 1> simplify(Operation *op);

  Value constant(TypedAttr attribute) { return value<arith::ConstantOp>(attribute); }
  Value integer(Type type, int64_t number);
  Value i32(int64_t number) { return integer(getI32Type(), number); }
  Value i64(int64_t number) { return integer(getI64Type(), number); }
  Value index(int64_t number) { return integer(getIndexType(), number); }
  Value boolean(bool truth) { return integer(getI1Type(), truth); }
  Value zero(Type type) { return constant(getZeroAttr(type)); }

  template <typename Op>
  Value binary(Value a, Operand b) {
    return value<Op>(a, like(a, b));
  }
  Value add(Value a, Operand b) { return binary<arith::AddIOp>(a, b); }
  Value sub(Value a, Operand b) { return binary<arith::SubIOp>(a, b); }
  Value mul(Value a, Operand b) { return binary<arith::MulIOp>(a, b); }
  Value udiv(Value a, Operand b) { return binary<arith::DivUIOp>(a, b); }
  Value urem(Value a, Operand b) { return binary<arith::RemUIOp>(a, b); }
  Value min(Value a, Operand b) { return binary<arith::MinSIOp>(a, b); }
  Value max(Value a, Operand b) { return binary<arith::MaxSIOp>(a, b); }
  Value clamp(Value a, Operand low, Operand high) { return max(min(a, high), low); }
  Value bitAnd(Value a, Operand b) { return binary<arith::AndIOp>(a, b); }
  Value bitOr(Value a, Operand b) { return binary<arith::OrIOp>(a, b); }
  Value bitXor(Value a, Operand b) { return binary<arith::XOrIOp>(a, b); }
  Value shl(Value a, Operand b) { return binary<arith::ShLIOp>(a, b); }
  Value shr(Value a, Operand b) { return binary<arith::ShRUIOp>(a, b); }
  Value compare(Predicate kind, Value a, Operand b) {
    return value<arith::CmpIOp>(kind, a, like(a, b));
  }
  Value less(Value a, Operand b) { return compare(Predicate::slt, a, b); }
  Value greater(Value a, Operand b) { return compare(Predicate::sgt, a, b); }
  Value equal(Value a, Operand b) { return compare(Predicate::eq, a, b); }
  Value select(Value condition, Value a, Operand b) {
    return value<arith::SelectOp>(condition, a, like(a, b));
  }

  /// `type`, or a vector of it if `model` is one.
  static Type shapedLike(Value model, Type type) {
    auto vector = dyn_cast<VectorType>(model.getType());
    return vector && !isa<VectorType>(type) ? VectorType::get(vector.getShape(), type) : type;
  }
  /// Converts between integer and index types.
  Value resize(Value a, Type type, bool isSigned = true);
  Value bitcast(Value a, Type type) { return value<arith::BitcastOp>(shapedLike(a, type), a); }
  /// The integer with the same bits.
  Value bits(Value a) {
    return bitcast(a, getIntegerType(getElementTypeOrSelf(a).getIntOrFloatBitWidth()));
  }

  /// Runs what `body` builds only where the condition holds.
  void when(Value condition, function_ref<void()> body);
  void either(Value condition, function_ref<void()> ifTrue, function_ref<void()> ifFalse);
  /// The value that `body` builds where the condition holds, and `otherwise` elsewhere.
  Value whenElse(Value condition, function_ref<Value()> body, Value otherwise);
  SmallVector<Value> whenElse(Value condition, function_ref<SmallVector<Value>()> body,
                              const SmallVector<Value> &otherwise);

private:
  Value like(Value model, Operand operand) {
    return operand.value ? operand.value : integer(model.getType(), operand.constant);
  }
};

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_SCALAR_BUILDER_H
