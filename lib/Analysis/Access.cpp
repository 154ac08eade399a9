#include "lib/Analysis/Access.h"

namespace mlir::block {

template <typename Op>
static Access describe(Op op, Value data, Value mask, Value other = {}) {
  Access access{op,           op.getAddress(),   data, mask, other, {}, {}, 0, 1,
                op.getRoot(), op.getFirstApart()};
  access.axis = op.getAxis().value_or(shapeOf(data).size() - 1);
  access.width = std::min<int64_t>(op.getWidth().value_or(1), 16 / access.bytes());
  if constexpr (llvm::is_one_of<Op, LoadTileOp, StoreTileOp>::value) {
    access.strides = op.getStrides();
    access.limits = op.getLimits();
  }
  if constexpr (!llvm::is_one_of<Op, AtomicOp, AtomicCasOp>::value) {
    access.cache = op.getCache();
    access.eviction = op.getEviction();
  }
  return access;
}

std::optional<Access> Access::of(Operation *op) {
  return TypeSwitch<Operation *, std::optional<Access>>(op)
      .Case<LoadOp, LoadTileOp>(
          [](auto op) { return describe(op, op.getResult(), op.getMask(), op.getOther()); })
      .Case<StoreOp, StoreTileOp, AtomicOp>(
          [](auto op) { return describe(op, op.getValue(), op.getMask()); })
      .Case([](AtomicCasOp op) { return describe(op, op.getValue(), nullptr); })
      .Default(std::nullopt);
}

} // namespace mlir::block
