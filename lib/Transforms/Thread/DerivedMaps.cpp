#include "lib/Transforms/Thread/DerivedMaps.h"

#include "lib/Transforms/Calls.h"

namespace mlir::block {

static constexpr int64_t kEntryBits = 9, kEntries = 1 << kEntryBits, kMostProbes = 16;
/// An entry starts with its map, and ends with its pitch: 0 while it is free, and odd while its map
/// is being written.
static constexpr int64_t kEntryBytes = 256, kMapBytes = 128, kPlaceOfPitch = kEntryBytes - 4;

DerivedMaps::DerivedMaps(ThreadBuilder &b, Value model, size_t number) : b(b), model(model) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(b.entry->getParentOp());
  auto type = LLVM::LLVMArrayType::get(b.getI8Type(), kEntries * kEntryBytes);
  auto global = b.make<LLVM::GlobalOp>(type, /*isConstant=*/false, LLVM::Linkage::Internal,
                                       llvm::formatv("__blockdsl_maps{0}", number).str(),
                                       b.getAttr<LLVM::ZeroAttr>(), kEntryBytes);
  b.setInsertionPointToStart(b.entry);
  table = b.make<LLVM::PtrToIntOp>(b.getI64Type(), b.make<LLVM::AddressOfOp>(global));
}

/// For one thread.
Value DerivedMaps::search(Value pitch) {
  using Order = LLVM::AtomicOrdering;
  constexpr int32_t kGoldenRatio = 0x61c88647;
  Value key = b.resize(pitch, b.getI32Type()), unfinished = b.bitOr(key, 1);
  Value home = b.shr(b.mul(b.shr(key, 4), kGoldenRatio), 32 - kEntryBits);
  SmallVector<Value> initial{b.i32(0), b.i64(0)};
  SmallVector<Type> types{b.getI32Type(), b.getI64Type()};
  SmallVector<Location> places(2, b.getLoc());
  auto loop = b.make<scf::WhileOp>(types, initial);
  OpBuilder::InsertionGuard guard(b);
  ValueRange state = b.createBlock(&loop.getBefore(), {}, types, places)->getArguments();
  b.make<scf::ConditionOp>(b.bitAnd(b.less(state[0], kMostProbes), b.equal(state[1], 0)), state);

  Value probe = b.createBlock(&loop.getAfter(), {}, types, places)->getArgument(0);
  Value offset = b.mul(b.bitAnd(b.add(home, probe), kEntries - 1), kEntryBytes);
  Value entry = b.add(table, b.resize(offset, b.getI64Type()));
  Value place = buildPointer(b, b.add(entry, kPlaceOfPitch));
  Value swapped = b.make<LLVM::AtomicCmpXchgOp>(place, b.i32(0), unfinished, Order::acquire,
                                                Order::acquire, "device");
  Value found = b.make<LLVM::ExtractValueOp>(swapped, ArrayRef<int64_t>{0});
  b.when(b.equal(found, 0), [&] {
    b.make<PtxDeriveMapOp>(entry, b.make<LLVM::PtrToIntOp>(b.getI64Type(), model), table, pitch);
    b.make<LLVM::StoreOp>(key, place, 4, false, false, false, Order::release, "device");
  });
  Value isReady = b.bitOr(b.equal(found, 0), b.equal(found, key));
  b.make<scf::YieldOp>(ValueRange{b.select(b.equal(found, unfinished), probe, b.add(probe, 1)),
                                  b.select(isReady, entry, 0)});
  return loop.getResult(1);
}

Value DerivedMaps::find(Value pitch) {
  // The pitch seldom changes, so each load remembers its last one.
  Value lastPitch, lastMap;
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfterValue(table);
    Value zero = b.make<arith::ConstantOp>(b.getI64IntegerAttr(0));
    lastPitch = b.variable(zero), lastMap = b.variable(zero);
  }
  using Predicate = ScalarBuilder::Predicate;
  b.when(b.compare(Predicate::ne, pitch, b.make<LLVM::LoadOp>(b.getI64Type(), lastPitch)), [&] {
    Value fits = b.bitAnd(b.compare(Predicate::ult, b.sub(pitch, 1), int64_t(UINT32_MAX)),
                          b.equal(b.urem(pitch, 16), 0));
    Value map =
        b.whenElse(b.bitAnd(fits, b.equal(b.lane, 0)), [&] { return search(pitch); }, b.i64(0));
    b.syncWarp();
    map = b.shuffle(map, b.i32(0));
    b.when(b.compare(Predicate::ne, map, 0), [&] {
      b.make<NVVM::FenceProxyAcquireOp>(NVVM::MemScopeKind::GPU, buildPointer(b, map),
                                        b.i32(kMapBytes));
    });
    b.make<LLVM::StoreOp>(pitch, lastPitch);
    b.make<LLVM::StoreOp>(map, lastMap);
  });
  return b.shuffle(b.make<LLVM::LoadOp>(b.getI64Type(), lastMap), b.i32(0));
}

} // namespace mlir::block
