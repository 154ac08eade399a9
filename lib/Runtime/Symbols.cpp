// Gathers the functions that compiled kernels may call, for the JIT to link.

#include "lib/Runtime/Symbols.h"

#include "llvm/ADT/APFloat.h"
#include <cstring>

namespace blockdsl {

// LLVM calls these where the processor has no instruction, and the C library may lack them. A
// 16-bit float travels in the low bits of a floating-point register, as those of a float do.
template <llvm::APFloat::Semantics To, typename From>
static float narrow(From value) {
  llvm::APFloat number(value);
  bool inexact;
  number.convert(llvm::APFloat::EnumToSemantics(To), llvm::RoundingMode::NearestTiesToEven,
                 &inexact);
  return llvm::bit_cast<float>(uint32_t(number.bitcastToAPInt().getZExtValue()));
}

static float widenHalf(float bits) {
  llvm::APInt half(16, llvm::bit_cast<uint32_t>(bits) & 0xffff);
  return llvm::APFloat(llvm::APFloat::IEEEhalf(), half).convertToFloat();
}

Symbols runtimeSymbols() {
  Symbols symbols = {{"__truncsfbf2", addressOf(narrow<llvm::APFloat::S_BFloat, float>)},
                     {"__truncdfbf2", addressOf(narrow<llvm::APFloat::S_BFloat, double>)},
                     {"__truncsfhf2", addressOf(narrow<llvm::APFloat::S_IEEEhalf, float>)},
                     {"__truncdfhf2", addressOf(narrow<llvm::APFloat::S_IEEEhalf, double>)},
                     {"__extendhfsf2", addressOf(widenHalf)}};
  addCheckerSymbols(symbols);
  addCpuSymbols(symbols);
  addEmulatorSymbols(symbols);
  return symbols;
}

} // namespace blockdsl
