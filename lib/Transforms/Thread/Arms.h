// Some functions of libdevice have a short arm for small arguments, and a long one for the rest.
// They run both, and select. So a warp first asks whether all its arguments are small:
//
//     if all(abs(x[i]) < 0.6):  y[i] = the short arm of tanh(x[i])
//     else:                     y[i] = tanh(x[i])
//
// The short arm is libdevice's own, so the results are the same bits.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_ARMS_H
#define BLOCKDSL_TRANSFORMS_THREAD_ARMS_H

#include "lib/Transforms/Thread/ThreadBuilder.h"

namespace mlir::block {

/// The first such call in a map's body, if the loop's plan wants arms tested. Else null.
Operation *callWithArms(linalg::GenericOp op);

/// Makes that call for each of the thread's `arguments`.
Registers callInOneArm(ThreadBuilder &b, Operation *call, const Registers &arguments);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_ARMS_H
