// Moves per-thread code between the module's function and a `gpu.func` in a `gpu.module`.

#ifndef BLOCKDSL_TRANSFORMS_THREAD_OUTLINE_H
#define BLOCKDSL_TRANSFORMS_THREAD_OUTLINE_H

#include "dialect/Block.h"

namespace mlir::block {

constexpr StringLiteral kGpuModuleName = "kernels";

/// The module's kernel as a `gpu.func`, which it may be already. Null, with a diagnostic, unless
/// the module is one kernel of per-thread code.
gpu::GPUFuncOp outlineKernel(ModuleOp module);

/// The reverse, for code that will run on the host.
func::FuncOp inlineKernel(gpu::GPUFuncOp kernel);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_THREAD_OUTLINE_H
