// Diagnostics that tell a program, and not only a person, what went wrong.
//
// Each carries a dictionary of facts, whose `kind` says what the others mean. An error without one
// is a fault of the compiler.

#ifndef BLOCKDSL_TRANSFORMS_DIAGNOSTICS_H
#define BLOCKDSL_TRANSFORMS_DIAGNOSTICS_H

#include "dialect/Block.h"

namespace mlir::block {

inline InFlightDiagnostic withFacts(InFlightDiagnostic diagnostic, StringRef kind,
                                    ArrayRef<NamedAttribute> details = {}) {
  Diagnostic &inner = *diagnostic.getUnderlyingDiagnostic();
  MLIRContext *context = inner.getLocation().getContext();
  NamedAttrList facts(details);
  facts.set("kind", StringAttr::get(context, kind));
  inner.getMetadata().emplace_back(Attribute(facts.getDictionary(context)));
  return diagnostic;
}

/// A mistake that the kernel's author can correct.
inline InFlightDiagnostic emitKernelError(Location loc) {
  return withFacts(emitError(loc), "kernel");
}

inline InFlightDiagnostic emitOutOfResources(Location loc, StringRef resource, int64_t required,
                                             int64_t limit) {
  Builder b(loc.getContext());
  return withFacts(emitError(loc), "out_of_resources",
                   {{"resource", b.getStringAttr(resource)},
                    {"required", b.getI64IntegerAttr(required)},
                    {"limit", b.getI64IntegerAttr(limit)}});
}

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_DIAGNOSTICS_H
