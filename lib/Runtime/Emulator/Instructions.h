// What compiled code and the emulator agree on.
//
// An instruction is a function named by `kPrefix` and its op's name. It takes an array of 64-bit
// slots, which holds some of the op's attributes and then its operands. It leaves the results at
// the start of the array.

#ifndef BLOCKDSL_RUNTIME_EMULATOR_INSTRUCTIONS_H
#define BLOCKDSL_RUNTIME_EMULATOR_INSTRUCTIONS_H

#include <cstdint>
#include <string>

namespace blockdsl::emulator {

constexpr char kPrefix[] = "blockdsl.emulator.";
constexpr int64_t kSlots = 144;

/// The operand types of the tensor cores.
enum class Element { F16, BF16, TF32, S8, E4M3, E5M2 };

bool knowsInstruction(const std::string &name);

} // namespace blockdsl::emulator

#endif // BLOCKDSL_RUNTIME_EMULATOR_INSTRUCTIONS_H
