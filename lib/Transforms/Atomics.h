// The LLVM ops that perform one element of an atomic access.

#ifndef BLOCKDSL_TRANSFORMS_ATOMICS_H
#define BLOCKDSL_TRANSFORMS_ATOMICS_H

#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// LLVM's name for the scope of an atomic op on a GPU.
inline StringRef scopeOf(Operation *op) {
  constexpr StringRef names[] = {"block", "device", ""};
  return names[int(op->getAttrOfType<ScopeAttr>("scope").getValue())];
}

/// A loop that swaps until it succeeds takes a lock. Kernels that ask for no acquire there still
/// expect to see the last holder's stores.
inline bool takesLock(Operation *op) {
  return isa<AtomicCasOp>(op) && op->getParentOfType<scf::WhileOp>();
}

/// Performs a `block.atomic` or a `block.atomic_cas` at `pointer`, and gives the old value.
/// `element` gives this element of an operand. On a GPU, the caller adds the fences.
inline Value buildAtomic(ScalarBuilder &b, Operation *op, Value pointer,
                         function_ref<Value(Value)> element, bool onGpu = false) {
  using Order = LLVM::AtomicOrdering;
  using Update = LLVM::AtomicBinOp;
  constexpr Order orders[] = {Order::monotonic, Order::acquire, Order::release, Order::acq_rel};

  constexpr Update updates[] = {Update::add, Update::_and, Update::_or,  Update::_xor, Update::max,
                                Update::min, Update::umax, Update::umin, Update::xchg};
  Order order = onGpu ? Order::monotonic
                      : orders[int(op->getAttrOfType<OrderingAttr>("ordering").getValue())];
  if (!onGpu && takesLock(op))
    order = Order::acq_rel;
  StringRef scope = onGpu ? scopeOf(op) : StringRef();
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (auto swap = dyn_cast<AtomicCasOp>(op)) {

    Value expected = b.bits(element(swap.getExpected())), value = b.bits(element(swap.getValue()));
    Value pair = b.make<LLVM::AtomicCmpXchgOp>(
        pointer, expected, value, order,
        order == Order::acquire || order == Order::acq_rel ? Order::acquire : Order::monotonic,
        scope);
    return b.bitcast(b.make<LLVM::ExtractValueOp>(pair, ArrayRef<int64_t>{0}), type);
  }
  auto atomic = cast<AtomicOp>(op);
  Update update = updates[int(atomic.getKind())];
  Value value = element(atomic.getValue());
  if (update == Update::xchg)
    value = b.bits(value);
  else if (isa<FloatType>(type))
    update = update == Update::add   ? Update::fadd
             : update == Update::max ? Update::fmax
                                     : Update::fmin;
  Value old = b.make<LLVM::AtomicRMWOp>(update, pointer, value, order, scope);
  return update == Update::xchg ? b.bitcast(old, type) : old;
}

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_ATOMICS_H
