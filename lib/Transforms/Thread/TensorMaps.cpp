#include "lib/Transforms/Thread/TensorMaps.h"

#include "lib/Analysis/Feeds.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Thread/Accesses.h"
#include "lib/Workarounds/Ptxas.h"

namespace mlir::block {

/// The split of a distance from the map's base, in units of 16 bytes. The hardware's sum wraps, so
/// the distance may be negative. The base itself must be mapped: clipped boxes touch it.
static constexpr int64_t kLowBits = 30, kHighBits = 30;
/// Any will do.
static constexpr int64_t kPitchOfModel = 1 << 20;

Value TensorMaps::tensorMap(const Access &access, int rowAxis, int64_t columns, int64_t rows) {
  auto encode = [&](const Polynomial &polynomial) {
    SmallVector<Attribute> terms;
    for (const Polynomial::Term &term : polynomial.terms()) {
      SmallVector<int64_t> numbers{term.coefficient};
      for (Value factor : term.factors)
        numbers.push_back(cast<BlockArgument>(factor).getArgNumber());
      terms.push_back(b.getDenseI64ArrayAttr(numbers));
    }
    return b.getArrayAttr(terms);
  };
  ShapeRef shape = access.shape();
  auto recipe = b.getAttr<TensorMapAttr>(
      *baseOfMap(access), access.bytes(),
      /*swizzle_bytes=*/rows == 1 ? 0 : columns * access.bytes(),
      b.getDenseI64ArrayAttr({shape[access.axis], shape[rowAxis], 1 << kLowBits, 1 << kHighBits}),
      b.getDenseI64ArrayAttr({columns, rows, 1, 1}),
      b.getArrayAttr({encode(hostRowPitch(access, rowAxis).value_or(kPitchOfModel)), encode(16),
                      encode(int64_t(16) << kLowBits)}));
  Value &map = maps[recipe];
  if (!map) {
    map = b.entry->addArgument(b.getType<LLVM::LLVMPointerType>(), b.getLoc());
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(b.entry);
    b.make<NVVM::PrefetchOp>(nullptr, nullptr, map, Value(), b.getUnitAttr(), nullptr, nullptr);
  }
  return map;
}

/// The coordinates, in the map, of the box whose first element is the tile's `corner`.
SmallVector<Value> TensorMaps::boxCoordinates(const Access &access, int rowAxis,
                                              ArrayRef<Value> corner, Value base) {
  Value address = b.sub(b.scalars.lookup(access.address), base), inside = b.boolean(true), at[2];
  for (auto [axis, extent] : llvm::enumerate(access.shape())) {
    Value limit = b.clamp(b.scalars.lookup(access.limits[axis]), 0, extent), steps = corner[axis];
    if (int(axis) == access.axis || int(axis) == rowAxis) {
      steps = b.sub(limit, extent);
      at[int(axis) == rowAxis] = b.sub(corner[axis], steps);
    } else {
      inside = b.bitAnd(inside, b.less(corner[axis], limit));
    }
    address = b.add(address, b.mul(b.resize(steps, b.getI64Type()),
                                   b.mul(b.scalars.lookup(access.strides[axis]), access.bytes())));
  }
  return {at[0], b.select(inside, at[1], access.shape()[rowAxis]),
          b.bitAnd(b.resize(b.shr(address, 4), b.getI32Type()), (1 << kLowBits) - 1),
          b.resize(b.shr(address, 4 + kLowBits), b.getI32Type())};
}

void TensorMaps::load(const Access &load, const SharedTile &tile, Value barrier, Value shared) {
  int rank = tile.shape.size(), rowAxis = 2 * rank - 3 - tile.axis;
  Shape box(rank, 1);
  box[tile.axis] = tile.panel;
  // The halves are whole panels where they can be, and else half of the rows.
  int halved = tile.shape[tile.axis] / tile.panel % 2 == 0 ? tile.axis : rowAxis;
  Shape half = tile.shape;
  half[halved] /= shared ? 2 : 1;
  for (box[rowAxis] = 256; half[rowAxis] % box[rowAxis] != 0;)
    box[rowAxis] = std::max<int64_t>(box[rowAxis] - 8, 1);
  Value map = tensorMap(load, rowAxis, tile.panel, box[rowAxis]), base = baseOf(load);
  auto copy = [&](ShapeRef extents, Value start, Value blocks) {
    for (Shape corner : StaticTileOffsetRange(extents, box)) {
      auto at = llvm::map_to_vector(corner, [&](int64_t coordinate) { return b.i32(coordinate); });
      at[halved] = b.add(start, at[halved]);
      Value to = b.sharedPointer(b.add(tile.base, tile.linear(b, at)));
      if (blocks)
        to = b.make<LLVM::AddrSpaceCastOp>(LLVM::LLVMPointerType::get(b.getContext(), 7), to);
      b.make<NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp>(
          to, map, boxCoordinates(load, rowAxis, at, base), barrier, ValueRange(), blocks,
          policyOf(b, load), NVVM::TMALoadMode::TILE, !blocks, nullptr, Value());
    }
  };
  auto copyWhole = [&] { copy(tile.shape, b.i32(0), nullptr); };
  auto copyHalf = [&] {
    Value block = b.resize(b.value<gpu::BlockIdOp>(gpu::Dimension::x), b.getI32Type());
    copy(half, b.mul(b.bitAnd(block, 1), half[halved]), b.integer(b.getI16Type(), 0b11));
  };
  auto issue = [&] {
    b.inOneLane([&] {
      b.make<NVVM::MBarrierArriveExpectTxOp>(Type(), barrier,
                                             b.i32(llvm::product_of(tile.shape) * tile.bytes()),
                                             NVVM::MemScopeKind::CTA, false, Value());
      shared ? b.either(shared, copyHalf, copyWhole) : copyWhole();
    });
  };
  if (hostRowPitch(load, rowAxis))
    return issue();

  DerivedMaps &table = derived.try_emplace(map, b, map, derived.size()).first->second;
  Value stride = b.scalars.lookup(load.strides[rowAxis]), found;
  {
    OpBuilder::InsertionGuard guard(b);
    auto loop = b.getBlock()->getParent()->getParentOfType<LoopLikeOpInterface>();
    if (loop && loop.isDefinedOutsideOfLoop(stride))
      b.setInsertionPoint(loop);
    found = table.find(b.mul(stride, load.bytes()));
  }
  map = buildPointer(b, found), base = table.base();
  b.either(b.equal(found, 0), [&] { loadWithoutMap(load, tile, barrier); }, issue);
}

/// The warp copies 16 bytes at a time, in a loop that takes few registers.
void TensorMaps::loadWithoutMap(const Access &load, const SharedTile &tile, Value barrier) {
  constexpr int64_t kBytes = 16;
  Shape pieces = tile.shape;
  pieces[tile.axis] /= kBytes / tile.bytes();
  int64_t count = llvm::product_of(pieces);
  auto loop = b.make<scf::ForOp>(b.i32(0), b.i32(count), b.i32(kWarpSize));
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    // The pin keeps the addresses out of the producer's own loop.
    Value number = b.add(loop.getInductionVar(), pin(b, b.lane)[0]);
    Value from = b.scalars.lookup(load.address), inside = b.boolean(true);
    SmallVector<Value> at;
    for (auto [axis, stride] : llvm::enumerate(computeStrides(pieces))) {
      Value piece = b.urem(b.udiv(number, stride), pieces[axis]);
      at.push_back(b.mul(piece, tile.shape[axis] / pieces[axis]));
      Value limit = b.min(b.scalars.lookup(load.limits[axis]), load.shape()[axis]);
      inside = b.bitAnd(inside, b.less(at.back(), limit));
      from = b.add(from, b.mul(b.resize(at.back(), b.getI64Type()),
                               b.mul(b.scalars.lookup(load.strides[axis]), load.bytes())));
    }
    b.when(count % kWarpSize == 0 ? b.boolean(true) : b.less(number, count), [&] {
      b.make<NVVM::CpAsyncOp>(
          b.sharedPointer(b.add(tile.base, tile.swizzle(b, tile.linear(b, at)))),
          buildPointer(b, from, 1), kBytes, NVVM::LoadCacheModifierKind::CG,
          b.select(inside, b.i32(kBytes), 0));
    });
  }
  b.make<NVVM::CpAsyncCommitGroupOp>();
  b.make<NVVM::CpAsyncWaitGroupOp>(0);
  b.fenceProxy();
  b.syncWarp();
  b.inOneLane([&] { b.make<NVVM::MBarrierArriveOp>(Type(), barrier, Value()); });
}

/// Each warp stages and stores its own rows, a chunk at a time, so no warp waits for another.
bool TensorMaps::store(const Access &store) {
  IntegerAttr allowed = annotation::tmaBuffers.on(store.op);
  if (!allowed || !store.isTile())
    return false;
  const ThreadLayout &layout = layoutOf(store.data);
  const Digits &lanes = layout[Lane];
  int rank = store.shape().size(), rowAxis = lanes[0].axis + lanes.back().axis - store.axis;
  if (lanes.size() != 2 || rowAxis == store.axis || rowAxis < 0 || rowAxis >= rank ||
      llvm::none_of(lanes, [&](Digit digit) { return digit.axis == store.axis; }))
    return false;
  if (StringRef reason = whyNotTma(store, rowAxis); !reason.empty()) {
    b.emitRemark() << "this store does not use TMA: " << reason;
    return false;
  }
  Shape chunk(rank, 1);
  chunk[store.axis] = std::gcd(layout.warpRun(store.axis), 128 / store.bytes());
  chunk[rowAxis] = std::gcd(layout.warpRun(rowAxis), 16);
  if (chunk[store.axis] * store.bytes() < 32 || chunk[rowAxis] < 8 ||
      llvm::any_of(
          lanes,
          [&](Digit digit) { return chunk[digit.axis] % (digit.extent * digit.stride) != 0; }))
    return false;

  int64_t buffers = allowed.getInt();
  if (!storeBuffers) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(b.entry);
    storeBuffers = b.allocateShared(b.warps * buffers * kStoreChunkBytes, 1024,
                                    "tiles on their way to TMA stores", true);
  }
  SharedTile tile =
      SharedTile::inPanels(chunk, store.axis, chunk[store.axis], getElementTypeOrSelf(store.data));
  tile.mask = tile.panelBytes() - 16;
  ThreadLayout own(layout.clipped(chunk)[Register], lanes, {});
  Value map = tensorMap(store, rowAxis, tile.panel, chunk[rowAxis]);
  b.touchGlobal(store.op, nullptr, /*byTma=*/true);
  // An earlier store may still be reading the buffers.
  b.make<NVVM::CpAsyncBulkWaitGroupOp>(0, b.getUnitAttr());
  int64_t issued = 0;
  b.when(b.isFirstReplica(layout), [&] {
    forEachRegister(layout, rank, [&](Shape corner) {
      if (corner[store.axis] % tile.panel != 0 || corner[rowAxis] % chunk[rowAxis] != 0)
        return;
      if (issued >= buffers)
        b.make<NVVM::CpAsyncBulkWaitGroupOp>(buffers - 1, b.getUnitAttr());
      tile.base = b.add(b.add(storeBuffers, b.mul(b.warp, buffers * kStoreChunkBytes)),
                        issued++ % buffers * kStoreChunkBytes);
      b.syncWarp();
      storeShared(b, tile, own, windowOf(b.registers[store.data], layout, own, corner));
      b.fenceProxy();
      b.syncWarp();
      SmallVector<Value> at;
      for (auto [axis, offset] : llvm::enumerate(corner))
        at.push_back(b.add(b.offsetOf(layout, Warp, axis), offset));
      SmallVector<Value> coordinates = boxCoordinates(store, rowAxis, at, baseOf(store));
      b.inOneLane([&] {
        b.make<NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp>(map, b.sharedPointer(tile.base),
                                                           coordinates, policyOf(b, store),
                                                           NVVM::TMAStoreMode::TILE, Value());
        b.make<NVVM::CpAsyncBulkCommitGroupOp>();
      });
    });
  });
  return true;
}

void TensorMaps::awaitStores() {
  if (storeBuffers)
    b.make<NVVM::CpAsyncBulkWaitGroupOp>(0, b.getUnitAttr());
}

ArrayAttr TensorMaps::recipes() const {
  return maps.empty() ? nullptr : b.getArrayAttr(llvm::to_vector(maps.keys()));
}

} // namespace mlir::block
