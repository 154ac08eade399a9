// Rings, their mbarriers, and the warps at their two ends.

#include "lib/Analysis/Feeds.h"
#include "lib/Transforms/Thread/Distributor.h"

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

void Distributor::lowerRing(RingOp op) {
  auto variable = [&] {
    Value cell;
    {
      InsertionGuard guard(*this);
      setInsertionPointToStart(entry);
      cell = make<LLVM::AllocaOp>(getType<LLVM::LLVMPointerType>(), getI32Type(),
                                  make<arith::ConstantOp>(getI32IntegerAttr(1)), 4);
    }
    make<LLVM::StoreOp>(i32(0), cell);
    return cell;
  };
  auto cursor = [&](Cursor Ring::*member, bool (*areInStep)(RingOp, RingOp)) -> Cursor {
    for (const Ring &other : llvm::make_second_range(rings))
      if (areInStep(other.op, op))
        return other.*member;
    return {variable(), variable()};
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
  ring.tiles.base = allocateShared(
      depth * slotBytes(ring.tiles), kSlotAlignment,
      Twine(depth) + " stages of a " +
          describeBlock(op.getType().getTile().getShape(), ring.tiles.element) + " load",
      !isInline);
  if (isInline)
    return touch(ring.tiles.buffer = ring.tiles.base, true);

  ring.barriers = allocateShared(16 * depth, 8, "mbarriers", true);
  SpecializeOp roles = rolesAround(op);
  int64_t fillers =
      op.getKind() == RingKind::TMA || !roles ? 1 : roles.getProducerWarps() * kWarpSize;
  when(isFirstThread(), [&] {
    for (int64_t slot = 0; slot < depth; ++slot)
      for (bool full : {true, false})
        make<NVVM::MBarrierInitOp>(barrierOf(ring, i32(slot), full),
                                   i32(full ? fillers : warps * (op.getMulticast() ? 2 : 1)),
                                   Value());
  });
}

Value Distributor::barrierOf(const Ring &ring, Value slot, bool full) {
  return sharedPointer(add(add(ring.barriers, mul(slot, 16)), full ? 0 : 8));
}

SharedTile Distributor::slotOf(const Ring &ring, Value slot) {
  SharedTile tile = ring.tiles;
  tile.base = add(tile.base, mul(slot, slotBytes(tile)));
  return tile;
}

/// Gives the cursor's values, and moves it on unless a ring in step with this one just has.
Distributor::Cursor Distributor::advance(Operation *op, const Ring &ring, const Cursor &cursor) {
  auto &[now, mover] = advanced[{cursor.slot, op->getBlock()}];
  if (mover && mover != ring.op)
    return now;
  mover = ring.op;
  now = {make<LLVM::LoadOp>(getI32Type(), cursor.slot),
         make<LLVM::LoadOp>(getI32Type(), cursor.parity)};
  int64_t depth = RingOp(ring.op).getDepth();
  if (depth == 1)
    now.slot = i32(0);
  Value wraps = equal(now.slot, depth - 1);
  make<LLVM::StoreOp>(select(wraps, i32(0), add(now.slot, 1)), cursor.slot);
  make<LLVM::StoreOp>(bitXor(now.parity, resize(wraps, getI32Type(), false)), cursor.parity);
  return now;
}

/// A loop in inline assembly would keep ptxas from holding descriptors in uniform registers.
void Distributor::waitFor(Value barrier, Value parity) {
  auto loop = make<scf::WhileOp>(TypeRange(), ValueRange());
  InsertionGuard guard(*this);
  createBlock(&loop.getBefore());
  Value passed = make<NVVM::MBarrierTryWaitOp>(getI1Type(), barrier, parity, Value());
  make<scf::ConditionOp>(bitXor(passed, 1), ValueRange());
  createBlock(&loop.getAfter());
  make<scf::YieldOp>();
}

static bool isReadByWgmma(Operation *user) {
  auto dot = dyn_cast<MmaOp>(user);
  return isa<MmaWaitOp>(user) || (dot && dot.getKind() == MmaKind::Warpgroup);
}

/// Whether threads load from the ring themselves. An mbarrier alone does not keep TMA, which goes
/// through another proxy, from overtaking such loads.
static bool isReadByThreads(RingOp ring) {
  return llvm::any_of(ring->getUsers(),
                      [](Operation *pop) { return !llvm::all_of(pop->getUsers(), isReadByWgmma); });
}

void Distributor::lowerPush(PushOp op) {
  Ring ring = rings[op.getRing()];
  Access load = *Access::of(op.getTile().getDefiningOp());
  Cursor place = advance(op, ring, ring.push);
  SharedTile tile = slotOf(ring, place.slot);
  if (ring.op.getKind() == RingKind::Inline) {
    touchGlobal(load.op);
    return copyAsync(load, tile);
  }
  // A new mbarrier counts as having just finished a phase of parity 1. Only warps that fill the
  // slot may wait: nothing keeps another from falling two phases behind.
  auto waitUntilFree = [&] {
    waitFor(barrierOf(ring, place.slot, false), bitXor(place.parity, 1));
  };
  Value full = barrierOf(ring, place.slot, true);
  Value shared = op.getShared() ? scalars.lookup(op.getShared()) : nullptr;
  // The fence costs the consumers nothing here, but it reaches only this block's memory.
  auto refill = [&] {
    if (isReadByThreads(ring.op) && !ring.op.getMulticast())
      fenceProxy();
    inOneLane([&] { loadByTma(load, tile, full, shared); });
  };

  if (op.getByTma() && ring.op.getKind() == RingKind::Async) {
    waitUntilFree();
    when(equal(warp, 0), refill);
    // The copy's own arrival stands for one thread's.
    return when(bitXor(isFirstThread(), 1),
                [&] { make<NVVM::MBarrierArriveOp>(Type(), full, Value()); });
  }
  if (ring.op.getKind() == RingKind::Async) {
    waitUntilFree();
    copyAsync(load, tile);
    make<NVVM::CpAsyncMBarrierArriveOp>(full, true);
    return;
  }
  // The whole warp runs the loop, so ptxas keeps its arithmetic in uniform registers. Arithmetic in
  // the others takes cycles from the tensor cores.
  when(inOneWarp ? boolean(true) : equal(warp, 0), [&] {
    waitUntilFree();
    refill();
  });
}

void Distributor::lowerPop(PopOp op) {
  Ring ring = rings[op.getRing()];
  Cursor place = advance(op, ring, ring.pop);
  SharedTile &tile = tiles[op] = slotOf(ring, place.slot);
  if (ring.op.getKind() != RingKind::Inline)
    waitFor(barrierOf(ring, place.slot, true), place.parity);
  // What `cp.async` wrote needs a fence before `wgmma` reads it, or before TMA overwrites it.
  bool byThreads = ring.op.getKind() != RingKind::TMA && !op.getByTma();
  bool mixesWithTma = llvm::any_of(ring.op->getUsers(), [](Operation *user) {
    return isa<PushOp>(user) && cast<PushOp>(user).getByTma();
  });
  if (byThreads && (mixesWithTma || llvm::any_of(op->getUsers(), isReadByWgmma)))
    fenceProxy();
  // The loop's own barrier covers an inline ring, which only has to stay allocated.
  touch(tile.buffer, false);
}

void Distributor::lowerRelease(ReleaseOp op) {
  Ring ring = rings[op.getRing()];
  if (ring.op.getKind() == RingKind::Inline)
    return touch(ring.op.getSpare() ? ring.tiles.buffer : nullptr, false);
  if (isReadByThreads(ring.op)) {
    // The other block's producer may refill this slot.
    if (ring.op.getMulticast())
      fenceProxy();
    // One lane speaks for its warp.
    syncWarp();
  }
  Value empty = barrierOf(ring, advance(op, ring, ring.release).slot, false);
  if (!op.getPaired())
    return when(equal(lane, 0), [&] { make<NVVM::MBarrierArriveOp>(Type(), empty, Value()); });
  // A block that works alone is the first of its cluster, and arrives for both.
  Value block = select(scalars.lookup(op.getPaired()), lane, 0);
  when(less(lane, 2), [&] {
    Value remote = make<NVVM::MapaOp>(LLVM::LLVMPointerType::get(getContext(), 7), empty, block);
    make<NVVM::MBarrierArriveOp>(Type(), remote, Value());
  });
}

void Distributor::syncCluster() {
  make<NVVM::ClusterArriveRelaxedOp>(nullptr);
  make<NVVM::ClusterWaitOp>(nullptr);
}

LogicalResult Distributor::lowerSpecialize(SpecializeOp op) {
  int64_t producers = op.getProducerWarps();
  threads = (warps + producers) * kWarpSize;
  make<NVVM::FenceMbarrierInitOp>();
  make<gpu::BarrierOp>();
  if (isClustered)
    syncCluster();

  // A producer that only issues TMA copies needs one warp, and few registers.
  bool scalar =
      !op.getProducer()
           .walk([](Operation *inner) {
             auto push = dyn_cast<PushOp>(inner);
             bool needsAll =
                 push ? push.getRing().getDefiningOp<RingOp>().getKind() != RingKind::TMA
                      : !isa<LoadTileOp>(inner) && llvm::any_of(inner->getResults(), isTensor);
             return needsAll ? WalkResult::interrupt() : WalkResult::advance();
           })
           .wasInterrupted();

  auto branch = make<scf::IfOp>(less(warp, warps), true);
  annotation::roles.set(branch, getDenseI64ArrayAttr({warps * kWarpSize, producers * kWarpSize}));
  // No block may exit while the other can still arrive at its mbarriers.
  if (isClustered)
    syncCluster();
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  if (int64_t count = schedule.getConsumerRegisters())
    make<NVVM::SetMaxRegisterOp>(count, NVVM::SetMaxRegisterAction::increase);
  if (failed(lowerBlock(op.getConsumer().front())))
    return failure();
  // Shared memory must outlive the stores that read it.
  if (storeBuffers)
    make<NVVM::CpAsyncBulkWaitGroupOp>(0, getUnitAttr());

  setInsertionPointToStart(branch.elseBlock());
  if (int64_t count = schedule.getProducerRegisters())
    make<NVVM::SetMaxRegisterOp>(count, NVVM::SetMaxRegisterAction::decrease);
  llvm::SaveAndRestore producerWarp(warp, sub(warp, warps));
  llvm::SaveAndRestore producerCount(warps, producers);
  llvm::SaveAndRestore producing(inProducer, true), alone(inOneWarp, scalar);
  LogicalResult result = success();
  auto produce = [&] { result = lowerBlock(op.getProducer().front()); };
  if (scalar) {
    when(equal(warp, 0), produce);
  } else {
    produce();
    make<NVVM::CpAsyncCommitGroupOp>();
    make<NVVM::CpAsyncWaitGroupOp>(0);
  }
  return result;
}

} // namespace mlir::block
