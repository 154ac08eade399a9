// Tile accesses by TMA.
//
// A tensor map here does not describe the user's tensor, whose bounds the launcher cannot know. It
// describes one tile, and has two more dimensions that together reach any 16-byte address. To clip
// an axis to a limit, a copy starts that many elements before the tile's end, and the address is
// moved back to match. So a map depends only on an argument and the row stride, and limits may be
// any run-time value.

#include "lib/Analysis/Feeds.h"
#include "lib/Transforms/Thread/Distributor.h"

namespace mlir::block {

/// The split of a distance from the map's base, in units of 16 bytes. The hardware's sum wraps, so
/// the distance may be negative. The base itself must be mapped: clipped boxes touch it.
static constexpr int64_t kLowBits = 30, kHighBits = 30;

Value Distributor::tensorMap(const Access &access, int rowAxis, int64_t columns, int64_t rows) {
  auto encode = [&](const Polynomial &polynomial) {
    SmallVector<Attribute> terms;
    for (const Polynomial::Term &term : polynomial.terms()) {
      SmallVector<int64_t> numbers{term.coefficient};
      for (Value factor : term.factors)
        numbers.push_back(cast<BlockArgument>(factor).getArgNumber());
      terms.push_back(getDenseI64ArrayAttr(numbers));
    }
    return getArrayAttr(terms);
  };
  ShapeRef shape = access.shape();
  auto recipe = getAttr<TensorMapAttr>(
      *access.root, access.bytes(), /*swizzle_bytes=*/rows == 1 ? 0 : columns * access.bytes(),
      getDenseI64ArrayAttr({shape[access.axis], shape[rowAxis], 1 << kLowBits, 1 << kHighBits}),
      getDenseI64ArrayAttr({columns, rows, 1, 1}),
      getArrayAttr(
          {encode(*hostRowPitch(access, rowAxis)), encode(16), encode(int64_t(16) << kLowBits)}));
  Value &map = tensorMaps[recipe];
  if (!map) {
    map = entry->addArgument(getType<LLVM::LLVMPointerType>(), getLoc());
    InsertionGuard guard(*this);
    setInsertionPointToStart(entry);
    make<NVVM::PrefetchOp>(nullptr, nullptr, map, Value(), getUnitAttr(), nullptr, nullptr);
  }
  return map;
}

/// The coordinates, in the map, of the box whose first element is the tile's `corner`.
SmallVector<Value> Distributor::boxCoordinates(const Access &access, int rowAxis,
                                               ArrayRef<Value> corner) {
  Value address = sub(scalars.lookup(access.address), entry->getArgument(*access.root)),
        inside = boolean(true), at[2];
  for (auto [axis, extent] : llvm::enumerate(access.shape())) {
    Value limit = clamp(scalars.lookup(access.limits[axis]), 0, extent), steps = corner[axis];
    if (int(axis) == access.axis || int(axis) == rowAxis) {
      steps = sub(limit, extent);
      at[int(axis) == rowAxis] = sub(corner[axis], steps);
    } else {
      inside = bitAnd(inside, less(corner[axis], limit));
    }
    address = add(address, mul(resize(steps, getI64Type()),
                               mul(scalars.lookup(access.strides[axis]), access.bytes())));
  }
  return {at[0], select(inside, at[1], access.shape()[rowAxis]),
          bitAnd(resize(shr(address, 4), getI32Type()), (1 << kLowBits) - 1),
          resize(shr(address, 4 + kLowBits), getI32Type())};
}

void Distributor::loadByTma(const Access &load, const SharedTile &tile, Value barrier,
                            Value shared) {
  int rank = tile.shape.size(), rowAxis = 2 * rank - 3 - tile.axis;
  Shape box(rank, 1);
  box[tile.axis] = tile.panel;
  // The halves are whole panels where they can be, and else half of the rows.
  int halved = tile.shape[tile.axis] / tile.panel % 2 == 0 ? tile.axis : rowAxis;
  Shape half = tile.shape;
  half[halved] /= shared ? 2 : 1;
  for (box[rowAxis] = 256; half[rowAxis] % box[rowAxis] != 0;)
    box[rowAxis] = std::max<int64_t>(box[rowAxis] - 8, 1);
  Value map = tensorMap(load, rowAxis, tile.panel, box[rowAxis]);
  make<NVVM::MBarrierArriveExpectTxOp>(Type(), barrier,
                                       i32(llvm::product_of(tile.shape) * tile.bytes()),
                                       NVVM::MemScopeKind::CTA, false, Value());
  auto copy = [&](ShapeRef extents, Value start, Value blocks) {
    for (Shape corner : StaticTileOffsetRange(extents, box)) {
      auto at = llvm::map_to_vector(corner, [&](int64_t coordinate) { return i32(coordinate); });
      at[halved] = add(start, at[halved]);
      Value to = sharedPointer(add(tile.base, tile.linear(*this, at)));
      if (blocks)
        to = make<LLVM::AddrSpaceCastOp>(LLVM::LLVMPointerType::get(getContext(), 7), to);
      make<NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp>(
          to, map, boxCoordinates(load, rowAxis, at), barrier, ValueRange(), blocks, policyOf(load),
          NVVM::TMALoadMode::TILE, !blocks, nullptr, Value());
    }
  };
  if (!shared)
    return copy(tile.shape, i32(0), nullptr);
  auto branch = make<scf::IfOp>(shared, true);
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  Value place = bitAnd(resize(value<gpu::BlockIdOp>(gpu::Dimension::x), getI32Type()), 1);
  copy(half, mul(place, half[halved]), integer(getI16Type(), 0b11));
  setInsertionPointToStart(branch.elseBlock());
  copy(tile.shape, i32(0), nullptr);
}

/// Each warp stages and stores its own rows, a chunk at a time, so no warp waits for another.
bool Distributor::storeByTma(const Access &store) {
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
    emitRemark() << "this store does not use TMA: " << reason;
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
    InsertionGuard guard(*this);
    setInsertionPointToStart(entry);
    storeBuffers = allocateShared(warps * buffers * kStoreChunkBytes, 1024,
                                  "tiles on their way to TMA stores", true);
  }
  SharedTile tile =
      SharedTile::inPanels(chunk, store.axis, chunk[store.axis], getElementTypeOrSelf(store.data));
  tile.mask = tile.panelBytes() - 16;
  ThreadLayout own(layout.clipped(chunk)[Register], lanes, {});
  Value map = tensorMap(store, rowAxis, tile.panel, chunk[rowAxis]);
  touchGlobal(store.op, nullptr, /*byTma=*/true);
  // An earlier store may still be reading the buffers.
  make<NVVM::CpAsyncBulkWaitGroupOp>(0, getUnitAttr());
  int64_t issued = 0;
  when(isFirstReplica(layout), [&] {
    forEachRegister(layout, rank, [&](Shape corner) {
      if (corner[store.axis] % tile.panel != 0 || corner[rowAxis] % chunk[rowAxis] != 0)
        return;
      if (issued >= buffers)
        make<NVVM::CpAsyncBulkWaitGroupOp>(buffers - 1, getUnitAttr());
      tile.base = add(add(storeBuffers, mul(warp, buffers * kStoreChunkBytes)),
                      issued++ % buffers * kStoreChunkBytes);
      syncWarp();
      storeShared(*this, tile, own, windowOf(registers[store.data], layout, own, corner));
      fenceProxy();
      syncWarp();
      SmallVector<Value> at;
      for (auto [axis, offset] : llvm::enumerate(corner))
        at.push_back(add(offsetOf(layout, Warp, axis), offset));
      SmallVector<Value> coordinates = boxCoordinates(store, rowAxis, at);
      inOneLane([&] {
        make<NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp>(map, sharedPointer(tile.base), coordinates,
                                                         policyOf(store), NVVM::TMAStoreMode::TILE,
                                                         Value());
        make<NVVM::CpAsyncBulkCommitGroupOp>();
      });
    });
  });
  return true;
}

} // namespace mlir::block
