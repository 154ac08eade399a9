#include "lib/Analysis/Tma.h"

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Ranges.h"
#include "lib/Analysis/Target.h"

namespace mlir::block {

std::optional<Polynomial> hostRowPitch(const Access &access, int rowAxis) {
  // Any pitch serves a single row.
  if (rowAxis < 0 || access.shape()[rowAxis] == 1)
    return Polynomial(128);
  auto stride = Polynomial::ofArguments(access.strides[rowAxis]);
  if (!stride)
    return std::nullopt;
  Polynomial pitch = *stride * access.bytes();
  auto fixed = pitch.constant();
  return !fixed || (*fixed > 0 && llvm::isUInt<32>(*fixed)) ? std::optional(pitch) : std::nullopt;
}

std::optional<int64_t> baseOfMap(const Access &access) {
  if (access.root)
    return access.root;
  SetVector<Value> sources;
  sources.insert(access.address);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *owner = ownerOf(sources[i]);
    if (auto load = Access::of(owner); load && load->root && !load->mask)
      return load->root;
    for (OpOperand *flow : flowsInto(sources[i]))
      sources.insert(flow->get());
    if (!isControlFlow(owner))
      sources.insert_range(owner->getOperands());
  }
  return std::nullopt;
}

StringRef whyNotTma(const Access &access, int rowAxis) {
  if (!allowsTma(access.op))
    return "the target or this launch's strides do not allow it";
  if (!access.isTile())
    return "its addresses are not a base plus a stride for each axis";
  if (!baseOfMap(access))
    return "its addresses neither derive from one argument nor are loaded from one";
  if (access.mask)
    return "its mask is more than an upper bound on each axis";
  if (access.cache == CacheMode::WT)
    return "it is to be written through the L2 cache";
  if (access.other)
    return "`other` is not zero";
  if (access.width * access.bytes() < 16)
    return "its rows are not known to start and end at multiples of 16 bytes";
  // A load can make its map as it runs.
  if (!hostRowPitch(access, rowAxis) && (access.writes() || constantOf(access.strides[rowAxis])))
    return "its row stride is not a positive function of the kernel's arguments alone";
  return "";
}

} // namespace mlir::block
