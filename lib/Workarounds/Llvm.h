// What LLVM's own optimiser and back ends must be kept from. Ptxas.h has those of its faults that
// are avoided while the code is still MLIR.

#ifndef BLOCKDSL_WORKAROUNDS_LLVM_H
#define BLOCKDSL_WORKAROUNDS_LLVM_H

#include <string>

namespace llvm {
class Function;
} // namespace llvm

namespace blockdsl {

/// LLVM 22's SimplifyCFG threads one branch in each round, and aborts after 1,000 rounds, which
/// that many tests of one condition take. This leaves them to its jump threading, which needs one.
void limitJumpThreading();

/// At O2, LLVM 22 leaves rolled what O3 unrolls whole, such as a binary search in a table of known
/// length. This gives O2 that threshold, without the time that the rest of O3 takes.
void unrollAsAtO3();

/// ptxas 13.5 unrolls a loop as if several of its steps together could not wrap around, and such a
/// loop may then never end. This forbids it to unroll loops whose steps are that large.
void keepWrappingLoopsRolled(llvm::Function &function);

/// A loop of `wgmma` waits for all but its newest group, and for that one behind the loop. Once the
/// loop is unrolled whole, ptxas 13.5 takes the last partial wait for a complete one, and lifts
/// reads of the sums above the real one. So such a wait becomes complete. test_waits.py has a case.
void completeLastWaits(llvm::Function &function);

/// LLVM takes the high word of 64 bits with `mov.b64 {_, h}`. In a loop, ptxas 13.5 reorders
/// products through that as through the low word, and makes `x * high(m * n)` of `high(m * x) * n`.
/// It leaves a shift alone, so this rewrites such moves. Only the last of LLVM's steps forms them.
std::string shiftForHighWords(const std::string &ptx);

/// LLVM 22's x86 back end forgets a truncation when it makes a one-lane masked store scalar.
void scalarizeOneLaneStores(llvm::Function &function);

} // namespace blockdsl

#endif // BLOCKDSL_WORKAROUNDS_LLVM_H
