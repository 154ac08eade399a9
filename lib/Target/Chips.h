// The features and limits of each chip. Passes ask for a feature, and never for a chip by name.
// The figures are from the tables of compute capabilities in CUDA's programming guide.

#ifndef BLOCKDSL_TARGET_CHIPS_H
#define BLOCKDSL_TARGET_CHIPS_H

#include "llvm/ADT/StringRef.h"
#include <cstdint>
#include <string>

namespace blockdsl {

enum Feature : unsigned {
  /// Conversions between 8-bit floats and wider ones.
  Float8Conversions = 1 << 0,
  /// Asynchronous products by four warps together, which read their operands from shared memory.
  Wgmma = 1 << 1,
  /// The tensor memory accelerator, which copies whole tiles, and the mbarriers that it signals.
  Tma = 1 << 2,
  /// Groups of blocks that can reach each other's shared memory.
  Clusters = 1 << 3,
  /// A store of tensor-core fragments to shared memory, the inverse of `ldmatrix`.
  Stmatrix = 1 << 4,
  /// Warpgroups can hand registers to each other.
  Setmaxnreg = 1 << 5,
  /// Atomic sums of bf16, and of up to 16 bytes of floats at once.
  VectorAtomics = 1 << 6,
};

struct Chip {
  bool has(Feature feature) const { return features & feature; }
  bool isGpu() const { return !architecture.empty(); }

  llvm::StringRef name;
  /// What ptxas calls it.
  llvm::StringRef architecture;
  /// The oldest version of PTX that has all that we use of it.
  llvm::StringRef ptxVersion;
  /// The most shared memory that a block may ask for.
  int64_t sharedBytes;
  /// The most that a multiprocessor holds at once.
  int64_t residentWarps, residentBlocks;
  unsigned features;
};

/// The chip of that name, or null.
const Chip *findChip(llvm::StringRef name);
/// All names, as a list for a message.
std::string chipNames();

// What all our GPUs have in common.

constexpr int64_t kMaxWarps = 32;
constexpr int64_t kMostResidentBlocks = 32;
/// A multiprocessor has this many parts, each with its own warps, registers and tensor core.
constexpr int64_t kSchedulers = 4;
/// Shared memory that the system takes for each block.
constexpr int64_t kSystemSharedBytes = 1024;
constexpr int64_t kWarpsInGroup = 4;
constexpr int64_t kRegistersPerMultiprocessor = 65536;
/// Threads get registers in multiples of this.
constexpr int64_t kRegisterGranule = 8;
/// The range of `setmaxnreg`.
constexpr int64_t kFewestRegisters = 24, kMostRegisters = 256;
constexpr int64_t kWidestWgmma = 256;

} // namespace blockdsl

#endif // BLOCKDSL_TARGET_CHIPS_H
