// The functions that each part of the runtime offers to compiled kernels.

#ifndef BLOCKDSL_RUNTIME_SYMBOLS_H
#define BLOCKDSL_RUNTIME_SYMBOLS_H

#include "lib/Runtime/Launch.h"

namespace blockdsl {

using Symbols = std::vector<std::pair<std::string, void *>>;

template <typename Function>
void *addressOf(Function *function) {
  return reinterpret_cast<void *>(function);
}

/// For code that a program on the CPU calls.
Grid currentProgram();
void failProgram(const char *message);

void addCheckerSymbols(Symbols &symbols);
void addCpuSymbols(Symbols &symbols);
void addEmulatorSymbols(Symbols &symbols);

} // namespace blockdsl

#endif // BLOCKDSL_RUNTIME_SYMBOLS_H
