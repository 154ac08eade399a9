#include "lib/Transforms/Passes.h"
void mlir::block::registerPassesAndPipelines() {}
