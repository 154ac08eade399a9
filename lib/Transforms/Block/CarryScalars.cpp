// A loop that advances a block of pointers or integers by the same amount in every element carries
// only that amount. The block's form then stays visible inside the loop:
//
//     for ...:                      for ...:
//       load(pointers)                load(pointers + offset)
//       pointers += 64 * stride       offset += 64 * stride

#include "lib/Transforms/Block/Uniform.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKCARRYSCALARS
#include "lib/Transforms/Passes.h.inc"

namespace {

/// The uniform blocks, each with its sign, that turn `from` into `to`.
std::optional<SmallVector<std::pair<Value, int>>> findSteps(Value from, Value to) {
  SmallVector<std::pair<Value, int>> steps;
  while (to != from) {
    Operation *op = to.getDefiningOp();
    if (auto promise = dyn_cast_or_null<PromiseOp>(op)) {
      to = promise.getSource();
      continue;
    }
    if (!isa_and_nonnull<AddPtrOp, arith::AddIOp, arith::SubIOp>(op))
      return std::nullopt;
    int step = isa<arith::AddIOp>(op) && isUniform(op->getOperand(0)) ? 0 : 1;
    if (!isUniform(op->getOperand(step)))
      return std::nullopt;
    steps.emplace_back(op->getOperand(step), isa<arith::SubIOp>(op) ? -1 : 1);
    to = op->getOperand(1 - step);
  }
  return steps;
}

void carryScalar(scf::ForOp loop, BlockArgument carried) {
  OpOperand &first = *loop.getTiedLoopInit(carried), &next = *loop.getTiedLoopYieldedValue(carried);
  auto steps = isTensor(carried) ? findSteps(carried, next.get()) : std::nullopt;
  Type element = getElementTypeOrSelf(carried);
  if (!steps || isa<FloatType>(element))
    return;
  ScalarBuilder b(loop);
  Value start = first.get();
  Type type = isa<PointerType>(element) ? b.getI64Type() : element;
  first.set(b.zero(type));

  auto rebuildUses = [&](Value offset) {
    offset.setType(type);
    auto splat = b.make<SplatOp>(withElement(start.getType(), type), offset);
    offset.replaceAllUsesExcept(
        isa<PointerType>(element) ? b.make<AddPtrOp>(start, splat) : b.add(start, splat), splat);
  };
  b.setInsertionPointAfter(loop);
  rebuildUses(loop.getTiedLoopResult(carried));
  b.setInsertionPointToStart(loop.getBody());
  rebuildUses(carried);
  b.setInsertionPoint(next.getOwner());
  Value offset = carried;
  for (auto [step, sign] : *steps)
    offset = b.add(offset, b.mul(b.resize(scalarOf(b, step), type), sign));
  next.set(offset);
}

struct CarryScalars : impl::BlockCarryScalarsBase<CarryScalars> {
  void runOnOperation() override {
    getOperation()->walk([](scf::ForOp loop) {
      for (BlockArgument carried : loop.getRegionIterArgs())
        carryScalar(loop, carried);
    });
  }
};

} // namespace
} // namespace mlir::block
