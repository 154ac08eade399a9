#include "lib/Target/Chips.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace blockdsl {

static constexpr int64_t KiB = 1024;

/// Later chips have other instructions in place of `wgmma`, which we do not use yet.
static constexpr unsigned kFromHopperOn =
    Float8Conversions | Tma | Stmatrix | Setmaxnreg | VectorAtomics;

static constexpr Chip kChips[] = {
    {"cpu", "", "", 0, 0, 0, 0},
    {"sm_80", "sm_80", "8.6", 163 * KiB, 64, 32, 0},
    {"sm_86", "sm_86", "8.6", 99 * KiB, 48, 16, 0},
    {"sm_89", "sm_89", "8.6", 99 * KiB, 48, 24, Float8Conversions},
    {"sm_90", "sm_90a", "8.6", 227 * KiB, 64, 32, kFromHopperOn | Wgmma | Clusters},
    {"sm_100", "sm_100f", "8.8", 227 * KiB, 64, 32, kFromHopperOn | Clusters},
    {"sm_103", "sm_103f", "8.8", 227 * KiB, 64, 32, kFromHopperOn | Clusters},
    {"sm_110", "sm_110f", "9.0", 227 * KiB, 48, 24, kFromHopperOn | Clusters},
    // These multicast only by a slow call into the driver.
    {"sm_120", "sm_120f", "8.8", 99 * KiB, 48, 24, kFromHopperOn},
    {"sm_121", "sm_121f", "8.8", 99 * KiB, 48, 24, kFromHopperOn},
};

const Chip *findChip(llvm::StringRef name) {
  const Chip *chip = llvm::find_if(kChips, [&](const Chip &chip) { return chip.name == name; });
  return chip == std::end(kChips) ? nullptr : chip;
}

std::string chipNames() {
  auto names = llvm::map_range(llvm::drop_end(kChips), [](const Chip &chip) { return chip.name; });
  return llvm::join(names, ", ") + " or " + std::prev(std::end(kChips))->name.str();
}

} // namespace blockdsl
