// What a module is being compiled for.

#ifndef BLOCKDSL_ANALYSIS_TARGET_H
#define BLOCKDSL_ANALYSIS_TARGET_H

#include "dialect/Block.h"

namespace mlir::block {

struct Target {
  /// 80 for sm_80, and so on; 0 for the CPU.
  int capability = 90;
  int64_t warps = 4, stages = 3;
  bool tma = true;

  /// The target that `block-set-target` recorded around `op`, or the default one.
  static Target of(Operation *op);
  static std::optional<int> parseCapability(StringRef name);

  bool isHopper() const { return capability >= 90; }
  int64_t threads() const { return warps * blockdsl::kWarpSize; }
  /// The most shared memory that a block of threads may ask for.
  int64_t sharedLimit() const { return (isHopper() ? 227 : capability == 80 ? 163 : 99) * 1024; }

  /// Registers for each computing thread, once four producer warps keep `kept` for each of theirs.
  int64_t consumerRegisters(int64_t kept) const {
    int64_t all = threads() + 128, atEntry = 65536 / all / 8 * 8;
    return std::min<int64_t>((atEntry * all - kept * 128) / threads() / 8 * 8, 248);
  }
};

/// How many warps run `op`: the kernel's, or those of the producer region that it is in.
int64_t warpsAt(Operation *op);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_TARGET_H
