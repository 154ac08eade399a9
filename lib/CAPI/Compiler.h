// What the Python extension and `blockdsl-opt` call in the compiler's library.

#ifndef BLOCKDSL_CAPI_COMPILER_H
#define BLOCKDSL_CAPI_COMPILER_H

#include "mlir-c/Diagnostics.h"
#include "mlir-c/IR.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Adds the dialects that the compiler reads or writes, and registers its passes.
MLIR_CAPI_EXPORTED void blockdslRegister(MlirDialectRegistry registry);

MLIR_CAPI_EXPORTED int blockdslOptMain(int argc, char **argv);

/// `!block.ptr<pointee>`; null, with a diagnostic, if memory cannot hold that type.
MLIR_CAPI_EXPORTED MlirType blockdslPointerTypeGet(MlirType pointee);

/// The dictionary that lib/Transforms/Diagnostics.h describes, or null.
MLIR_CAPI_EXPORTED MlirAttribute blockdslDiagnosticFacts(MlirDiagnostic diagnostic);

/// A dictionary of builtin attributes, with as much of the launch interface as the module has yet.
MLIR_CAPI_EXPORTED MlirAttribute blockdslDescribeKernel(MlirOperation module);

/// The functions below pass their product to `out`. If they fail, they pass it the reason.

/// PTX for a module that `--block-to-nvvm` has lowered.
MLIR_CAPI_EXPORTED MlirLogicalResult blockdslEmitPtx(MlirOperation module, MlirStringCallback out,
                                                     void *userData);

/// An object file for a module that `--block-to-cpu` or `--block-to-emulator` has lowered.
MLIR_CAPI_EXPORTED MlirLogicalResult blockdslEmitHostObject(MlirOperation module,
                                                            MlirStringCallback out, void *userData);

/// The processor that host objects are compiled for, and its features.
MLIR_CAPI_EXPORTED MlirLogicalResult blockdslDescribeHost(MlirStringCallback out, void *userData);

/// Links a host object into this process, and gives its entry point or null.
MLIR_CAPI_EXPORTED void *blockdslLoadHostObject(MlirStringRef object, MlirStringCallback error,
                                                void *userData);

/// Frees the object behind an entry point, which no launch may be running.
MLIR_CAPI_EXPORTED void blockdslUnloadHostObject(void *entry);

#ifdef __cplusplus
}
#endif

#endif // BLOCKDSL_CAPI_COMPILER_H
