// Calls from generated code to functions outside the module.

#ifndef BLOCKDSL_TRANSFORMS_CALLS_H
#define BLOCKDSL_TRANSFORMS_CALLS_H

#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {

/// Declares the function if need be. `result` may be null. The function is variadic if it has fewer
/// `fixed` parameters than there are arguments. Fails if the name is taken by something else.
FailureOr<Value> callExternal(ScalarBuilder &b, StringRef name, Type result, ValueRange arguments,
                              std::optional<size_t> fixed = std::nullopt);

/// The generic address of a new constant that holds `text` and a final zero.
Value buildString(ScalarBuilder &b, StringRef text);

/// A pointer to an integer address.
Value buildPointer(ScalarBuilder &b, Value address, unsigned addressSpace = 0);

/// "file:line: " for an op that has such a location.
std::string describeLocation(Location loc);

/// The module's kernel; null, with a diagnostic, unless the module has exactly one function.
func::FuncOp findKernel(ModuleOp module);

/// Keeps the kernel's name, type and promises on the module, for launches of the last stage.
void recordEntry(FunctionOpInterface kernel, ModuleOp module);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_CALLS_H
