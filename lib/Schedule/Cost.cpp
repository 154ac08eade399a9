#include "lib/Schedule/Cost.h"

namespace mlir::block {

double estimateCost(const Plan &plan) { return 1; }

} // namespace mlir::block
