// When TMA can perform an access.

#ifndef BLOCKDSL_ANALYSIS_TMA_H
#define BLOCKDSL_ANALYSIS_TMA_H

#include "lib/Analysis/Access.h"
#include "lib/Analysis/Polynomial.h"

namespace mlir::block {

/// The distance in bytes between a tile's rows along `rowAxis`, if a launcher can compute it. A
/// vector has the `rowAxis` -1.
std::optional<Polynomial> hostRowPitch(const Access &access, int rowAxis);

/// The argument on which the launcher bases a tensor map: the one that the addresses derive from,
/// or the one from which they were loaded. A map reaches any address from there.
std::optional<int64_t> baseOfMap(const Access &access);

/// Why TMA cannot perform the access with boxes along `rowAxis` and the contiguous axis, or
/// nothing.
StringRef whyNotTma(const Access &access, int rowAxis);

} // namespace mlir::block

#endif // BLOCKDSL_ANALYSIS_TMA_H
