// The threads of OpenMP, if the process has loaded it, as PyTorch does.
//
// They spin for milliseconds after each of PyTorch's ops. A launch on other threads would share the
// cores with them, and run no faster than on one.

#ifndef BLOCKDSL_RUNTIME_OPEN_MP_H
#define BLOCKDSL_RUNTIME_OPEN_MP_H

#include "llvm/ADT/STLFunctionalExtras.h"

namespace blockdsl {

/// Runs `member` on each thread of this thread's team, which has the number 0 in it. Where there is
/// no team that is safe to use, this thread is a team of one.
void runInTeam(llvm::function_ref<void(int number, int size)> member);

/// How many cores this thread's team has, if OpenMP has bound each of its threads to some, or 0.
[[gnu::visibility("default")]] int coresOfBoundTeam();

} // namespace blockdsl

#endif // BLOCKDSL_RUNTIME_OPEN_MP_H
