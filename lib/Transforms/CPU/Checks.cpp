// Shows each access to the checker before it is performed.
//
// The addresses, the mask and any data to store are laid out in buffers, and passed to
// `blockdsl.check` of lib/Runtime/Checker.cpp. Each access also gets a `#block.site`, by which a
// fault is traced back to its line.

#include "lib/Runtime/Checker.h"
#include "lib/Transforms/CPU/Loops.h"
#include "lib/Transforms/Calls.h"

namespace mlir::block {

static int64_t flagsOf(const Access &access, ModuleOp module) {
  using namespace blockdsl;
  int64_t flags = access.writes() ? kWrites : 0;
  auto load = dyn_cast<LoadOp>(access.op);
  if (load && load.getIsVolatile())
    flags |= kAtomic | kAcquires;
  if (access.isAtomic()) {
    Ordering ordering = access.op->getAttrOfType<OrderingAttr>("ordering").getValue();
    flags |= kAtomic |
             (ordering == Ordering::Acquire || ordering == Ordering::Acq_Rel ? kAcquires : 0) |
             (ordering == Ordering::Release || ordering == Ordering::Acq_Rel ? kReleases : 0);
  }
  if (!(flags & kAtomic) && !access.isTile() && isTensor(access.data))
    flags |= kDelegated;
  return flags | (!access.root && annotation::foreignPointers.on(module) ? kForeign : 0);
}

bool LoopBuilder::checkAccess(const Access &access) {
  // The table of a dense constant is the compiler's own.
  if (auto table = access.address.getDefiningOp<LLVM::PtrToIntOp>();
      table && table.getArg().getDefiningOp<LLVM::AddressOfOp>())
    return false;
  auto module = access.op->getParentOfType<ModuleOp>();

  StringRef kind = access.isAtomic() ? "atomic" : access.writes() ? "store" : "load";
  sites.push_back(getAttr<SiteAttr>(kind, getDenseI64ArrayAttr(access.shape()), access.bytes(),
                                    access.root.value_or(-1), LocationAttr(getLoc())));

  ArrayRef<int64_t> shape = access.shape();
  auto laidOut = [&](Value value) -> Value {
    if (!value)
      return nullptr;
    if (const Memory *memory = memoryOf(value); memory && isRowMajor(*memory))
      return memory->base;
    Memory buffer = temporary(shape, getElementTypeOrSelf(value));
    copy(value, buffer);
    return buffer.base;
  };
  Value addresses, mask;
  if (access.isTile()) {
    Memory each = temporary(shape, getI64Type()), inside = temporary(shape, getI1Type());
    forEachInOrder(shape, [&](const Point &at) {
      Value address = vectorOf(access.address, at);
      Value enabled = access.mask ? vectorOf(access.mask, at) : spread(boolean(true));
      for (auto [along, stride, limit] : llvm::zip(at, access.strides, access.limits)) {
        Value coordinate = resize(spread(along), getI64Type());
        address = add(address, mul(coordinate, mul(vectorOf(stride, at), access.bytes())));
        enabled = bitAnd(enabled, less(coordinate, resize(vectorOf(limit, at), getI64Type())));
      }
      write(address, each, at);
      write(enabled, inside, at);
    });
    addresses = each.base, mask = inside.base;
  } else {
    addresses = laidOut(access.address), mask = laidOut(access.mask);
  }
  int64_t flags = flagsOf(access, module);
  bool delegates = flags & blockdsl::kDelegated;
  Value data = access.writes() ? laidOut(access.data) : nullptr;
  if (delegates && !access.writes()) {
    Memory loaded = define(access.data);
    data = loaded.base;
    if (access.mask)
      forEachInOrder(shape, [&](const Point &at) {
        write(access.other ? elementsOf(access.other, at) : zero(loaded.element), loaded, at);
      });
  }
  auto addressOf = [&](Value buffer) {
    return buffer ? value<LLVM::PtrToIntOp>(getI64Type(), buffer) : i64(0);
  };
  (void)callExternal(*this, "blockdsl.check", nullptr,
                     {i64(sites.size() - 1), i64(flags), i64(access.root.value_or(-1)),
                      i64(access.bytes()), i64(llvm::product_of(shape)), addressOf(addresses),
                      addressOf(mask), addressOf(data)});
  return delegates;
}

} // namespace mlir::block
