// When TMA can perform an access.

#ifndef BLOCKDSL_ANALYSIS_TMA_H
#define BLOCKDSL_ANALYSIS_TMA_H

#include "lib/Analysis/Access.h"
#include "lib/Analysis/Polynomial.h"

namespace mlir::block {

/// The distance in bytes between a tile's rows along `rowAxis`, if a launcher can compute it. A
/// vector has the `rowAxis` -1.
std::optional<Polynomial> hostRowPitch(const Access &access, int rowAxis);

/// Why TMA cannot perform the access with boxes along `rowAxis` and the contiguous axis, or
/// nothing.
StringRef whyNotTma(const Access &access, int rowAxis);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_TMA_H
