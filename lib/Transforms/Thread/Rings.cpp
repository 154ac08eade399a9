#include "lib/Transforms/Thread/Rings.h"

#include "lib/Analysis/Feeds.h"
#include "lib/Transforms/Thread/Accesses.h"
#include "lib/Workarounds/Ptxas.h"

namespace mlir::block {

static int64_t slotBytes(const SharedTile &tile) {
  return llvm::alignTo(tile.size, kSlotAlignment);
}

static SpecializeOp rolesAround(RingOp ring) {
  return ring->use_empty() ? nullptr : ring->user_begin()->getParentOfType<SpecializeOp>();
}

/// Whether each op of this kind on one ring has a partner on the other, in the same block and with
/// no loop or branch between them.
template <typename Op>
static bool moveInStep(RingOp a, RingOp b) {
  DenseMap<Block *, SmallVector<Operation *, 2>> pairs;
  for (RingOp ring : {a, b})
    for (Operation *user : llvm::make_filter_range(ring->getUsers(), llvm::IsaPred<Op>))
      pairs[user->getBlock()].push_back(user);
  return a.getDepth() == b.getDepth() && a->getBlock() == b->getBlock() &&
         llvm::all_of(llvm::make_second_range(pairs), [](SmallVector<Operation *, 2> ops) {
           llvm::sort(ops, [](Operation *x, Operation *y) { return x->isBeforeInBlock(y); });
           return ops.size() == 2 && ops[0]->getOperand(0) != ops[1]->getOperand(0) &&
                  std::none_of(ops[0]->getIterator(), ops[1]->getIterator(),
                               [](Operation &op) { return isa<RegionBranchOpInterface>(op); });
         });
}

void Rings::lowerRing(RingOp op) {
  auto cursor = [&](Cursor Ring::*member, bool (*areInStep)(RingOp, RingOp)) -> Cursor {
    for (const Ring &other : llvm::make_second_range(rings))
      if (areInStep(other.op, op))
        return other.*member;
    return {b.variable(b.i32(0)), b.variable(b.i32(0))};
  };
  Ring made{op,
            SharedTile::of(op.getType().getTile()),
            nullptr,
            cursor(&Ring::push, moveInStep<PushOp>),
            cursor(&Ring::pop, moveInStep<PopOp>),
            cursor(&Ring::release, moveInStep<ReleaseOp>)};
  Ring &ring = rings[op] = made;
  isClustered |= op.getMulticast();
  int64_t depth = op.getDepth();
  bool isInline = op.getKind() == RingKind::Inline;
  ring.tiles.base = b.allocateShared(
      depth * slotBytes(ring.tiles), kSlotAlignment,
      Twine(depth) + " stages of a " +
          describeBlock(op.getType().getTile().getShape(), ring.tiles.element) + " load",
      !isInline);
  if (isInline)
    return b.touch(ring.tiles.buffer = ring.tiles.base, true);

  ring.barriers = b.allocateShared(16 * depth, 8, "mbarriers", true);
  SpecializeOp roles = rolesAround(op);
  int64_t fillers =
      op.getKind() == RingKind::TMA || !roles ? 1 : roles.getProducerWarps() * kWarpSize;
  b.when(b.isFirstThread(), [&] {
    for (int64_t slot = 0; slot < depth; ++slot)
      for (bool full : {true, false})
        b.make<NVVM::MBarrierInitOp>(barrierOf(ring, b.i32(slot), full),
                                     b.i32(full ? fillers : b.warps * (op.getMulticast() ? 2 : 1)),
                                     Value());
  });
}

Value Rings::barrierOf(const Ring &ring, Value slot, bool full) {
  return b.sharedPointer(b.add(b.add(ring.barriers, b.mul(slot, 16)), full ? 0 : 8));
}

SharedTile Rings::slotOf(const Ring &ring, Value slot) {
  SharedTile tile = ring.tiles;
  tile.base = b.add(tile.base, b.mul(slot, slotBytes(tile)));
  return tile;
}

/// Gives the cursor's values, and moves it on unless a ring in step with this one just has.
auto Rings::advance(Operation *op, const Ring &ring, const Cursor &cursor) -> Cursor {
  auto &[now, mover] = advanced[{cursor.slot, op->getBlock()}];
  if (mover && mover != ring.op)
    return now;
  mover = ring.op;
  now = {b.make<LLVM::LoadOp>(b.getI32Type(), cursor.slot),
         b.make<LLVM::LoadOp>(b.getI32Type(), cursor.parity)};
  int64_t depth = RingOp(ring.op).getDepth();
  if (depth == 1)
    now.slot = b.i32(0);
  Value wraps = b.equal(now.slot, depth - 1);
  b.make<LLVM::StoreOp>(b.select(wraps, b.i32(0), b.add(now.slot, 1)), cursor.slot);
  b.make<LLVM::StoreOp>(b.bitXor(now.parity, b.resize(wraps, b.getI32Type(), false)),
                        cursor.parity);
  return now;
}

static bool isReadByWgmma(Operation *user) {
  if (isa<SliceOp>(user))
    return llvm::all_of(user->getUsers(), isReadByWgmma);
  auto dot = dyn_cast<MmaOp>(user);
  return isa<MmaWaitOp>(user) || (dot && dot.getKind() == MmaKind::Warpgroup);
}

static bool mayBeReadByWgmma(Operation *user) {
  return isa<SliceOp>(user) ? llvm::any_of(user->getUsers(), mayBeReadByWgmma)
                            : isReadByWgmma(user);
}

/// Whether threads load from the ring themselves. An mbarrier alone does not keep TMA, which goes
/// through another proxy, from overtaking such loads.
static bool isReadByThreads(RingOp ring) {
  return llvm::any_of(ring->getUsers(),
                      [](Operation *pop) { return !llvm::all_of(pop->getUsers(), isReadByWgmma); });
}

void Rings::lowerPush(PushOp op) {
  Ring ring = rings[op.getRing()];
  Access load = *Access::of(op.getTile().getDefiningOp());
  Cursor place = advance(op, ring, ring.push);
  SharedTile tile = slotOf(ring, place.slot);
  if (ring.op.getKind() == RingKind::Inline) {
    b.touchGlobal(load.op);
    return copyAsync(b, load, tile);
  }
  // A new mbarrier counts as having just finished a phase of parity 1. Only warps that fill the
  // slot may wait: nothing keeps another from falling two phases behind.
  auto waitUntilFree = [&] {
    waitForBarrier(b, barrierOf(ring, place.slot, false), b.bitXor(place.parity, 1));
  };
  Value full = barrierOf(ring, place.slot, true);
  Value shared = op.getShared() ? b.scalars.lookup(op.getShared()) : nullptr;
  // The fence costs the consumers nothing here, but it reaches only this block's memory.
  auto refill = [&] {
    if (isReadByThreads(ring.op) && !ring.op.getMulticast())
      b.fenceProxy();
    tensorMaps.load(load, tile, full, shared);
  };

  if (op.getByTma() && ring.op.getKind() == RingKind::Async) {
    waitUntilFree();
    b.when(b.equal(b.warp, 0), refill);
    // One lane arrives for its warp. The copy's own arrival stands for one thread's.
    b.syncWarp();
    Value threads = b.select(b.equal(b.warp, 0), b.i32(kWarpSize - 1), kWarpSize);
    return b.when(b.equal(b.lane, 0),
                  [&] { b.make<NVVM::MBarrierArriveOp>(Type(), full, threads); });
  }
  if (ring.op.getKind() == RingKind::Async) {
    waitUntilFree();
    copyAsync(b, load, tile);
    b.make<NVVM::CpAsyncMBarrierArriveOp>(full, true);
    return;
  }
  // The whole warp runs the loop, so ptxas keeps its arithmetic in uniform registers. Arithmetic in
  // the others takes cycles from the tensor cores.
  b.when(inOneWarp ? b.boolean(true) : b.equal(b.warp, 0), [&] {
    waitUntilFree();
    refill();
  });
}

void Rings::lowerPop(PopOp op) {
  Ring ring = rings[op.getRing()];
  Cursor place = advance(op, ring, ring.pop);
  SharedTile &tile = b.tiles[op] = slotOf(ring, place.slot);
  if (ring.op.getKind() != RingKind::Inline)
    waitForBarrier(b, barrierOf(ring, place.slot, true), place.parity);
  // What `cp.async` wrote needs a fence before `wgmma` reads it, or before TMA overwrites it.
  bool byThreads = ring.op.getKind() != RingKind::TMA && !op.getByTma();
  bool mixesWithTma = llvm::any_of(ring.op->getUsers(), [](Operation *user) {
    return isa<PushOp>(user) && cast<PushOp>(user).getByTma();
  });
  if (byThreads && (mixesWithTma || llvm::any_of(op->getUsers(), mayBeReadByWgmma)))
    b.fenceProxy();
  // The loop's own barrier covers an inline ring, which only has to stay allocated.
  b.touch(tile.buffer, false);
}

void Rings::lowerRelease(ReleaseOp op) {
  Ring ring = rings[op.getRing()];
  if (ring.op.getKind() == RingKind::Inline)
    return b.touch(ring.op.getSpare() ? ring.tiles.buffer : nullptr, false);
  if (isReadByThreads(ring.op)) {
    // The other block's producer may refill this slot.
    if (ring.op.getMulticast())
      b.fenceProxy();
    // One lane speaks for its warp.
    b.syncWarp();
  }
  Value empty = barrierOf(ring, advance(op, ring, ring.release).slot, false);
  if (!op.getPaired())
    return b.when(b.equal(b.lane, 0),
                  [&] { b.make<NVVM::MBarrierArriveOp>(Type(), empty, Value()); });
  // A block that works alone is the first of its cluster, and arrives for both.
  Value block = b.select(b.scalars.lookup(op.getPaired()), b.lane, 0);
  b.when(b.less(b.lane, 2), [&] {
    Value remote =
        b.make<NVVM::MapaOp>(LLVM::LLVMPointerType::get(b.getContext(), 7), empty, block);
    b.make<NVVM::MBarrierArriveOp>(Type(), remote, Value());
  });
}

} // namespace mlir::block
