// NVIDIA's library of mathematical functions.

#ifndef BLOCKDSL_TARGET_LIBDEVICE_H
#define BLOCKDSL_TARGET_LIBDEVICE_H

#include "llvm/Support/Error.h"

namespace llvm {
class Module;
} // namespace llvm

namespace blockdsl {

/// A function's name, this, and the bits of an f32 in decimal, name a copy of the function in which
/// whatever is compared with that number is below it.
constexpr char kBelow[] = ".below.";

/// Links in the functions that the module calls.
llvm::Error linkLibdevice(llvm::Module &module);

} // namespace blockdsl

#endif // BLOCKDSL_TARGET_LIBDEVICE_H
