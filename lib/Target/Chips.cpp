#include "lib/Target/Chips.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"

namespace blockdsl {

static constexpr int64_t KiB = 1024;

static constexpr Chip kChips[] = {
    {"cpu", "", 0, 0},
    {"sm_80", "sm_80", 163 * KiB, 0},
    {"sm_86", "sm_86", 99 * KiB, 0},
    {"sm_89", "sm_89", 99 * KiB, Float8Conversions},
    {"sm_90", "sm_90a", 227 * KiB,
     Float8Conversions | Wgmma | Tma | Clusters | Stmatrix | Setmaxnreg | VectorAtomics},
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
