#ifndef BLOCK_TD
#define BLOCK_TD

include "dialect/ShapeOps.td"
include "dialect/Attributes.td"
include "dialect/ComputeOps.td"
include "dialect/MemoryOps.td"
include "dialect/ScheduleOps.td"
include "dialect/ThreadOps.td"

#endif // BLOCK_TD
