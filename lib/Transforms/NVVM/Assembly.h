// The ops that become inline PTX.

#ifndef BLOCKDSL_TRANSFORMS_NVVM_ASSEMBLY_H
#define BLOCKDSL_TRANSFORMS_NVVM_ASSEMBLY_H

#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// Each gives the values that replace the op's results.
SmallVector<Value> assemble(ScalarBuilder &b, PtxLoadOp op);
SmallVector<Value> assemble(ScalarBuilder &b, PtxStoreOp op);
SmallVector<Value> assemble(ScalarBuilder &b, PtxPolicyOp op);
SmallVector<Value> assemble(ScalarBuilder &b, PtxCopyOp op);
SmallVector<Value> assemble(ScalarBuilder &b, PtxDeriveMapOp op);
SmallVector<Value> assemble(ScalarBuilder &b, PtxWgmmaOp op);
SmallVector<Value> assemble(ScalarBuilder &b, PtxPinOp op);
SmallVector<Value> assemble(ScalarBuilder &b, InlinePtxOp op);

/// LLVM drops the scope of an `atomicrmw`, and has no vector forms. Nothing if PTX has no such
/// instruction: LLVM then makes a loop around a compare-and-swap, which keeps the scope. A
/// volatile op reads its old value even if that is unused.
std::optional<SmallVector<Value>> assemble(ScalarBuilder &b, LLVM::AtomicRMWOp op,
                                           bool hasVectorAtomics);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_NVVM_ASSEMBLY_H
