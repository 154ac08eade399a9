// The threads that help with launches on the CPU.

#ifndef BLOCKDSL_RUNTIME_POOL_H
#define BLOCKDSL_RUNTIME_POOL_H

#include "llvm/ADT/STLFunctionalExtras.h"

namespace blockdsl {

/// Runs `own` on this thread, and `help` on up to `helpers` others. Those are OpenMP's where it
/// has any. One that would start after `own` has ended does not. `whileWaiting` is called now and
/// then until the others have ended too.
void runWithHelpers(int helpers, llvm::function_ref<void()> help, llvm::function_ref<void()> own,
                    llvm::function_ref<void()> whileWaiting);

} // namespace blockdsl

#endif // BLOCKDSL_RUNTIME_POOL_H
