// The LLVM ops that perform one element of an atomic access.

#ifndef BLOCKDSL_TRANSFORMS_ATOMICS_H
#define BLOCKDSL_TRANSFORMS_ATOMICS_H

#include "lib/Transforms/Scalars.h"

namespace mlir::block {

/// Performs a `block.atomic` or a `block.atomic_cas` at `pointer`, and gives the old value.
/// `element` gives this element of an operand.
inline Value buildAtomic(Scalars &b, Operation *op, Value pointer,
                         function_ref<Value(Value)> element) {
  using Order = LLVM::AtomicOrdering;
  using Update = LLVM::AtomicBinOp;
  constexpr Order orders[] = {Order::monotonic, Order::acquire, Order::release, Order::acq_rel};
  constexpr StringRef scopes[] = {"block", "device", ""};
  constexpr Update updates[] = {Update::add, Update::_and, Update::_or,  Update::_xor, Update::max,
                                Update::min, Update::umax, Update::umin, Update::xchg};
  // Only the global address space has scopes.
  bool scoped = cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() != 0;
  Type type = getElementTypeOrSelf(op->getResult(0));
  if (auto swap = dyn_cast<AtomicCasOp>(op)) {
    Order order = orders[int(swap.getOrdering())];
    Value expected = b.bits(element(swap.getExpected())), value = b.bits(element(swap.getValue()));
    Value pair = b.make<LLVM::AtomicCmpXchgOp>(
        pointer, expected, value, order,
        order == Order::acquire || order == Order::acq_rel ? Order::acquire : Order::monotonic,
        scoped ? scopes[int(swap.getScope())] : StringRef());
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
  return b.bitcast(b.make<LLVM::AtomicRMWOp>(update, pointer, value,
                                             orders[int(atomic.getOrdering())],
                                             scoped ? scopes[int(atomic.getScope())] : StringRef()),
                   type);
}

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_ATOMICS_H
