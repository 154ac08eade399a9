// A loop of merged programs that end it at different times, or mask its operands differently. It is
// cut in two. The first part runs while all programs load whole tiles. The second, usually one
// iteration or two, loads what any of them needs, and gives each just what it would have loaded:
//
//     for j in range(0, min(ends) // 32 * 32, 32):
//         acc = dot(p, load(v + j), acc)                          64 rows by one operand
//     for j in range(min(ends) // 32 * 32, max(ends), 32):
//         tile = load(v + j, mask=j + arange(32) < max(ends))
//         own = where(j + arange(32) < ends, tile, 0)
//         acc = where(j < ends, dot(p, own, acc), acc)            a batch of 4 times 16 rows
//
// So a NaN that only a neighbour loads stays with that neighbour.

#ifndef BLOCKDSL_TRANSFORMS_GPU_UNEVEN_LOOPS_H
#define BLOCKDSL_TRANSFORMS_GPU_UNEVEN_LOOPS_H

#include "lib/Transforms/GPU/Widener.h"

namespace mlir::block {

/// The loop's blocks must be wide already.
void cutUnevenLoop(ScalarBuilder &b, Widener &widener, const UnevenLoop &uneven);

} // namespace mlir::block

#endif // BLOCKDSL_TRANSFORMS_GPU_UNEVEN_LOOPS_H
