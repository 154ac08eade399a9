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
    {"sm_80", "sm_80", "+ptx86", 163 * KiB, 64, 32, 0},
    {"sm_86", "sm_86", "+ptx86", 99 * KiB, 48, 16, 0},
    {"sm_89", "sm_89", "+ptx86", 99 * KiB, 48, 24, Float8Conversions},
    {"sm_90", "sm_90a", "+ptx86", 227 * KiB, 64, 32, kFromHopperOn | Wgmma | Clusters},
    {"sm_100", "sm_100f", "+ptx88", 227 * KiB, 64, 32, kFromHopperOn | Clusters},
    {"sm_103", "sm_103f", "+ptx88", 227 * KiB, 64, 32, kFromHopperOn | Clusters},
    {"sm_110", "sm_110f", "+ptx90", 227 * KiB, 48, 24, kFromHopperOn | Clusters},
    // These multicast only by a slow call into the driver.
    {"sm_120", "sm_120f", "+ptx88", 99 * KiB, 48, 24, kFromHopperOn},
    {"sm_121", "sm_121f", "+ptx88", 99 * KiB, 48, 24, kFromHopperOn},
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
