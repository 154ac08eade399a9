#include "lib/Analysis/Tma.h"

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

StringRef whyNotTma(const Access &access, int rowAxis) {
  if (!allowsTma(access.op))
    return "the target or this launch's strides do not allow it";
  if (!access.isTile())
    return "its addresses are not a base plus a stride for each axis";
  if (!access.root)
    return "its addresses do not derive from one argument";
  if (access.mask)
    return "its mask is more than an upper bound on each axis";
  if (access.cache == CacheMode::WT)
    return "it is to be written through the L2 cache";
  if (access.other)
    return "`other` is not zero";
  if (access.width * access.bytes() < 16)
    return "its rows are not known to start and end at multiples of 16 bytes";
  if (!hostRowPitch(access, rowAxis))
    return "its row stride is not a positive function of the kernel's arguments alone";
  return "";
}

} // namespace mlir::block
