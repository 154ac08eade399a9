#include "lib/Transforms/Thread/Turns.h"

#include "lib/Transforms/Calls.h"
#include "lib/Workarounds/Ptxas.h"

namespace mlir::block {

/// The turn lies behind the two mbarriers.
static constexpr int64_t kPlaceOfTurn = 16;

Turns::Turns(Thread &b, Value counter, int64_t readers)
    : b(b), counter(counter),
      mailbox(b.allocateShared(kPlaceOfTurn + 4, 8, "the next program's number", true)),
      parity(b.variable(b.i32(0))) {
  b.when(b.isFirstThread(), [&] {
    for (bool full : {true, false})
      b.make<NVVM::MBarrierInitOp>(barrier(full), b.i32(full ? 1 : readers), Value());
  });
}

/// Each turn is followed by one draw, so the last of `count` draws sets the counter to 0 again.
Value Turns::draw(Value turn, Value count) {
  auto increment = [&]() -> Value {
    return b.make<LLVM::AtomicRMWOp>(LLVM::AtomicBinOp::uinc_wrap, buildPointer(b, counter, 1),
                                     b.sub(count, 1), LLVM::AtomicOrdering::monotonic, "device");
  };
  Value drawn = b.whenElse(b.compare(ScalarBuilder::Predicate::ne, counter, 0), increment, turn);
  return b.add(drawn, b.resize(b.value<gpu::GridDimOp>(gpu::Dimension::x), b.getI32Type()));
}

void Turns::lower(NextTurnOp op) {
  Value phase = b.make<LLVM::LoadOp>(b.getI32Type(), parity), place = b.add(mailbox, kPlaceOfTurn);
  b.make<LLVM::StoreOp>(b.bitXor(phase, 1), parity);
  if (b.inProducer)
    b.when(b.isFirstThread(), [&] {
      Value next = draw(b.scalars.lookup(op.getTurn()), b.scalars.lookup(op.getCount()));
      waitForBarrier(b, barrier(false), b.bitXor(phase, 1));
      b.make<PtxStoreOp>(place, b.boolean(true), next);
      b.make<NVVM::MBarrierArriveOp>(Type(), barrier(true), Value());
    });
  waitForBarrier(b, barrier(true), phase);
  Value next = b.make<PtxLoadOp>(b.getI32Type(), place, b.boolean(true), b.i32(0)).getResult(0);
  b.syncWarp();
  b.when(b.equal(b.lane, 0),
         [&] { b.make<NVVM::MBarrierArriveOp>(Type(), barrier(false), Value()); });
  b.scalars.map(op.getResult(), showUniform(b, next));
}

} // namespace mlir::block
