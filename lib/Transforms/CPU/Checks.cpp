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
  auto module = access.op->getParentOfType<ModuleOp>();

  StringRef kind = access.isAtomic() ? "atomic" : access.writes() ? "store" : "load";
  sites.push_back(getAttr<SiteAttr>(kind, getDenseI64ArrayAttr(access.shape()), access.bytes(),
                                    access.root.value_or(-1), LocationAttr(getLoc())));

  int64_t count = llvm::product_of(access.shape());
  SmallVector<Value> temporaries;
  auto temporary = [&](Type element) { return temporaries.emplace_back(allocate(element, count)); };
  auto put = [&](Value element, Value buffer, Value position) {
    make<memref::StoreOp>(resize(element, getElementTypeOrSelf(buffer), false), buffer, position);
  };
  auto bufferOf = [&](Value value) -> Value {
    if (!value || isTensor(value))
      return value ? mapping.lookup(value) : nullptr;
    Value buffer = temporary(value.getType());
    put(mapping.lookup(value), buffer, index(0));
    return buffer;
  };
  Value addresses, mask;
  if (access.isTile()) {
    addresses = temporary(getI64Type()), mask = temporary(getI1Type());
    forEach(access.shape(), [&](ArrayRef<Value> at) {
      Value position = flatten(access.shape(), at), address = mapping.lookup(access.address);
      Value enabled = access.mask ? read(access.mask, position) : boolean(true);
      for (auto [coordinate, stride, limit] : llvm::zip(at, access.strides, access.limits)) {
        address = add(address, mul(resize(coordinate, getI64Type()),
                                   mul(mapping.lookup(stride), access.bytes())));
        enabled = bitAnd(enabled, less(resize(coordinate, getI32Type()), mapping.lookup(limit)));
      }
      put(address, addresses, position);
      put(enabled, mask, position);
    });
  } else {
    addresses = bufferOf(access.address), mask = bufferOf(access.mask);
  }
  int64_t flags = flagsOf(access, module);
  bool delegates = flags & blockdsl::kDelegated;
  if (delegates && !access.writes() && access.mask)
    forEachOf(access.data, [&](Value position) {
      write(access.other ? read(access.other, position) : zero(getElementTypeOrSelf(access.data)),
            access.data, position);
    });
  auto addressOf = [&](Value buffer) {
    return buffer ? resize(make<memref::ExtractAlignedPointerAsIndexOp>(buffer), getI64Type())
                  : i64(0);
  };
  (void)callExternal(*this, "blockdsl.check", nullptr,
                     {i64(sites.size() - 1), i64(flags), i64(access.root.value_or(-1)),
                      i64(access.bytes()), i64(count), addressOf(addresses), addressOf(mask),
                      addressOf(access.writes() || delegates ? bufferOf(access.data) : nullptr)});
  for (Value buffer : temporaries)
    release(buffer);
  return delegates;
}

} // namespace mlir::block
