// RUN: blockdsl-opt %s | blockdsl-opt | FileCheck %s
// RUN: blockdsl-opt %s --emit-bytecode | blockdsl-opt | FileCheck %s

// CHECK: #block.target<chip = "sm_86", num_warps = 8, num_stages = 2, tma = false, multicast = true, reserved_bytes = 64>
module attributes {test.value = #block.target<chip = "sm_86", num_warps = 8, num_stages = 2, tma = false, multicast = true, reserved_bytes = 64>} {}

// CHECK: #block.choices<warps = 8, stages = 2, producers = 0, persistent = 4, order = 8>
module attributes {test.value = #block.choices<warps = 8, stages = 2, producers = 0, persistent = 4, order = 8>} {}

// CHECK: #block.schedule<warps = 8, producer_warps = 4, persistent = true, consumer_registers = 232, producer_registers = 40>
module attributes {test.value = #block.schedule<warps = 8, producer_warps = 4, persistent = true, consumer_registers = 232, producer_registers = 40>} {}

// CHECK: #block.dot_plan<kind = warpgroup, warps = [8, 1], swapped = true, lhs_in_registers = true, columns = 128>
module attributes {test.value = #block.dot_plan<kind = warpgroup, warps = [8, 1], swapped = true, lhs_in_registers = true, columns = 128>} {}

// CHECK: #block.feed<ring = 1, kind = tma, depth = 4, multicast = true>
module attributes {test.value = #block.feed<ring = 1, kind = tma, depth = 4, multicast = true>} {}

// CHECK: #block.loop_plan<delay_last_dot = true, operand_registers = 32, prefetch_registers = 8>
module attributes {test.value = #block.loop_plan<delay_last_dot = true, operand_registers = 32, prefetch_registers = 8>} {}

// CHECK: #block.arrays<read = [0, 2], written = [], writes_elsewhere = true>
module attributes {test.value = #block.arrays<read = [0, 2], written = [], writes_elsewhere = true>} {}

// CHECK{LITERAL}: #block.tensor_map<argument = 0, element_bytes = 2, swizzle_bytes = 128, extents = [64, 64], box = [64, 32], strides = [[array<i64: 2, 3>]]>
module attributes {test.value = #block.tensor_map<argument = 0, element_bytes = 2, swizzle_bytes = 128, extents = [64, 64], box = [64, 32], strides = [[array<i64: 2, 3>]]>} {}

// CHECK: #block.launch<threads = 384, shared_bytes = 1024, cluster = 2, persistent = true>
module attributes {test.value = #block.launch<threads = 384, shared_bytes = 1024, cluster = 2, persistent = true>} {}

// CHECK: #block.host_launch<stack_bytes = 640>
module attributes {test.value = #block.host_launch<stack_bytes = 640>} {}

// CHECK: #block.choices<merge = 4, dynamic = 0>
module attributes {test.value = #block.choices<merge = 4, dynamic = 0>} {}

// CHECK: #block.schedule<warps = 4, producer_warps = 1, persistent = true, dynamic = true, meets_at_stores = true, growth = -1>
module attributes {test.value = #block.schedule<warps = 4, producer_warps = 1, persistent = true, dynamic = true, meets_at_stores = true, growth = -1>} {}

// CHECK: #block.loop_plan<tests_arms = true, trims_last_dot = true>
module attributes {test.value = #block.loop_plan<tests_arms = true, trims_last_dot = true>} {}

// CHECK: #block.launch<threads = 160, persistent = true, dynamic = true>
module attributes {test.value = #block.launch<threads = 160, persistent = true, dynamic = true>} {}

// CHECK: #block.host_launch<stack_bytes = 0, in_order = true>
module attributes {test.value = #block.host_launch<stack_bytes = 0, in_order = true>} {}

// A field that has its default is left out.
// CHECK: #block.schedule<warps = 4>
module attributes {test.value = #block.schedule<persistent = false, warps = 4, producer_warps = 0>} {}
