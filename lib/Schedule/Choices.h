// The fields of `#block.choices`, in a form that can be changed. What is empty is still open.

#ifndef BLOCKDSL_SCHEDULE_CHOICES_H
#define BLOCKDSL_SCHEDULE_CHOICES_H

#include "dialect/Block.h"

namespace mlir::block {

struct Choices {
  static Choices of(ModuleOp module) {
    ChoicesAttr given = annotation::choices.on(module);
    if (!given)
      return {};
    auto read = [](int64_t value) { return value < 0 ? std::nullopt : std::optional(value); };
    return {read(given.getWarps()),    read(given.getStages()),    read(given.getProducers()),
            read(given.getBlocks()),   read(given.getRegisters()), read(given.getPersistent()),
            read(given.getOrder()),    read(given.getMerge()),     read(given.getIterations()),
            read(given.getPrefetch()), read(given.getDynamic()),   read(given.getAddends())};
  }

  ChoicesAttr asAttribute(MLIRContext *context) const {
    auto field = [](std::optional<int64_t> choice) { return choice.value_or(-1); };
    return ChoicesAttr::get(context, field(warps), field(stages), field(producers), field(blocks),
                            field(registers), field(persistent), field(order), field(merge),
                            field(iterations), field(prefetch), field(dynamic), field(addends));
  }
  void record(ModuleOp module) const {
    annotation::choices.set(module, asAttribute(module.getContext()));
  }

  std::optional<int64_t> warps, stages, producers, blocks, registers, persistent, order, merge,
      iterations, prefetch, dynamic, addends;
};

} // namespace mlir::block

#endif // BLOCKDSL_SCHEDULE_CHOICES_H
