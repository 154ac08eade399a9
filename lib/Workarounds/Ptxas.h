// Code that is only there for what ptxas, or LLVM on the way to it, would otherwise make of a
// kernel. Each says which version needs it, and how to see whether a later one still does. The one
// workaround on ptxas's command line is in python/blockdsl/compiler/ptxas.py.

#ifndef BLOCKDSL_WORKAROUNDS_PTXAS_H
#define BLOCKDSL_WORKAROUNDS_PTXAS_H

#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// Gives back the values, and keeps their uses from moving above this point or out of a loop.
///
/// LLVM 22 does not know that a `wgmma` is still writing its results when it has been issued, and
/// moves reads of them above the wait. It also hoists address arithmetic until registers run out.
SmallVector<Value> pin(ScalarBuilder &b, ValueRange values);

/// The same number, for a value that all lanes agree on.
///
/// ptxas 13.5 keeps `wgmma`'s descriptors in uniform registers only if it can see that they are
/// uniform, which it does not of `threadIdx.x / 32`. Without this, look for R2UR in a loop of dots.
Value showUniform(ScalarBuilder &b, Value value);

/// Waits until an mbarrier has finished its phase of that parity.
///
/// The loop is not in inline assembly, where it would keep ptxas 13.5 from using uniform registers.
void waitForBarrier(ScalarBuilder &b, Value barrier, Value parity);

/// A division that the hardware has no instruction for.
bool isLongDivision(Operation *op);

/// Keeps a later wait for `wgmma` behind the long divisions among these values.
///
/// ptxas 13.5 lifts a wait above whatever it does not depend on, which leaves the tensor cores idle
/// while a program finds its tile. A harmless test of the results stops it.
void finishDivisions(ScalarBuilder &b, ValueRange values);

/// The count of a wait for `wgmma` in the arm of a branch that has issued none.
///
/// ptxas 13.5 serialises every dot (note C7515) if one path sets the accumulators before another's
/// wait. So both arms wait, and with different counts, since LLVM 22 would merge equal waits.
constexpr int64_t kPendingInIdleArm = 1;

/// Converts an i32 to f32, in a way that LLVM 22 cannot merge with a later rounding to 16 bits. The
/// merged conversion runs at a fraction of the speed.
Value convertToF32(ScalarBuilder &b, Value integer, bool isSigned);

/// Calls an intrinsic of LLVM by its name.
///
/// MLIR 22 has no op for some of NVVM's, and its conversion for GPUs refuses LLVM's ops for the
/// functions that libdevice has too.
Value callIntrinsic(ScalarBuilder &b, StringRef name, ValueRange arguments);

} // namespace mlir::block

#endif // BLOCKDSL_WORKAROUNDS_PTXAS_H
