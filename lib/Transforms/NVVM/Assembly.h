// The ops that become inline PTX.

#ifndef BLOCKDSL_TRANSFORMS_NVVM_ASSEMBLY_H
#define BLOCKDSL_TRANSFORMS_NVVM_ASSEMBLY_H

#include "lib/Transforms/Scalars.h"

namespace mlir::block {

/// Each gives the values that replace the op's results.
SmallVector<Value> assemble(Scalars &b, PtxLoadOp op);
SmallVector<Value> assemble(Scalars &b, PtxStoreOp op);
SmallVector<Value> assemble(Scalars &b, PtxPolicyOp op);
SmallVector<Value> assemble(Scalars &b, PtxCopyOp op);
SmallVector<Value> assemble(Scalars &b, PtxWgmmaOp op);
SmallVector<Value> assemble(Scalars &b, PtxPinOp op);
SmallVector<Value> assemble(Scalars &b, InlinePtxOp op);

/// LLVM drops the scope of an `atomicrmw`, and has no vector forms. Nothing if PTX has no such
/// instruction: LLVM then makes a loop around a compare-and-swap, which keeps the scope. A
/// volatile op reads its old value even if that is unused.
std::optional<SmallVector<Value>> assemble(Scalars &b, LLVM::AtomicRMWOp op, bool isHopper);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_NVVM_ASSEMBLY_H
