// RUN: blockdsl-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{unknown attribute "block.shedule"; the nearest is "block.schedule"}}
module attributes {block.shedule = #block.schedule<warps = 4>} {}

// -----

// expected-error @below {{"block.schedule" cannot be 4}}
module attributes {block.schedule = 4} {}

// -----

// expected-error @below {{"block.target" cannot be #block.schedule<warps = 4>}}
module attributes {block.target = #block.schedule<warps = 4>} {}

// -----

// expected-error @below {{"block.version" cannot be 1 : ui8}}
module attributes {block.version = 1 : ui8} {}

// -----

// expected-error @below {{"block.feed" cannot stand on builtin.module}}
module attributes {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} {}

// -----

func.func @f(%p: !block.ptr<f32>) {
  // expected-error @below {{unknown attribute "block.fead"; the nearest is "block.feed"}}
  %x = block.load %p {block.fead = #block.feed<ring = 0, kind = tma, depth = 3>} : !block.ptr<f32> -> f32
  return
}

// -----

func.func @f(%p: !block.ptr<f32>) {
  // expected-error @below {{"block.feed" cannot be "tma"}}
  %x = block.load %p {block.feed = "tma"} : !block.ptr<f32> -> f32
  return
}

// -----

func.func @f(%p: i64, %n: i32, %x: tensor<8xf32>) {
  // expected-error @below {{block.tma_buffers must be from 1 to 8, not 0}}
  block.store_tile %p, %x strides[%p] limits[%n] {block.tma_buffers = 0} : i64, tensor<8xf32>
  return
}

// -----

func.func @f(%which: i1) {
  // expected-error @below {{block.roles needs two counts of threads}}
  scf.if %which {} {block.roles = array<i64: 128>}
  return
}

// -----

// expected-error @below {{unknown attribute "block.divisible"; the nearest is "block.divisibility"}}
func.func private @f(%n: i32 {block.divisible = 16})

// -----

// expected-error @below {{"block.nonnegative" cannot be true}}
func.func private @f(%n: i32 {block.nonnegative = true})

// -----

// expected-error @below {{"block.divisibility" cannot stand on a result}}
func.func private @f() -> (i32 {block.divisibility = 16})

// -----

// expected-error @below {{duplicate or unknown struct parameter name: wraps}}
module attributes {block.schedule = #block.schedule<wraps = 4>} {}

// -----

// expected-error @below {{struct is missing required parameter: warps}}
module attributes {block.schedule = #block.schedule<producer_warps = 1>} {}

// -----

// expected-error @below {{expected integer value}}
// expected-error @below {{failed to parse Block_ScheduleAttr parameter 'warps'}}
module attributes {block.schedule = #block.schedule<warps = "4">} {}

// -----

// expected-error @below {{to be one of: }}
// expected-error @below {{failed to parse Block_FeedAttr parameter 'kind'}}
module attributes {test.value = #block.feed<ring = 0, kind = dma, depth = 3>} {}

// -----

// expected-error @below {{unknown target 'sm_70'}}
module attributes {block.target = #block.target<chip = "sm_70", num_warps = 4, num_stages = 3>} {}

// -----

// expected-error @below {{num_warps must be from 1 to 32}}
module attributes {block.target = #block.target<chip = "sm_90", num_warps = 33, num_stages = 3>} {}

// -----

// expected-error @below {{reserved_bytes must be from 0 to}}
module attributes {block.target = #block.target<chip = "sm_90", num_warps = 4, num_stages = 3, reserved_bytes = -1>} {}

// -----

// expected-error @below {{warps must be from 1 to 32, not 0}}
module attributes {block.schedule = #block.schedule<warps = 0>} {}

// -----

// expected-error @below {{producer_warps must be from 0 to 2, not 4}}
module attributes {block.schedule = #block.schedule<warps = 30, producer_warps = 4>} {}

// -----

// expected-error @below {{resident_blocks must be from 0 to 2, not 3}}
module attributes {block.schedule = #block.schedule<warps = 32, resident_blocks = 3>} {}

// -----

// expected-error @below {{wanted_blocks must be from 0 to 2, not -1}}
module attributes {block.schedule = #block.schedule<warps = 32, wanted_blocks = -1>} {}

// -----

// expected-error @below {{only a persistent kernel has waves or an order}}
module attributes {block.schedule = #block.schedule<warps = 4, order = 8>} {}

// -----

// expected-error @below {{only whole warpgroups can hand over registers}}
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, consumer_registers = 232>} {}

// -----

// expected-error @below {{must be multiples of 8, from 24 to}}
module attributes {block.schedule = #block.schedule<warps = 8, producer_warps = 4, consumer_registers = 230>} {}

// -----

// expected-error @below {{each count of warps must be from 1 to 32, not 0}}
module attributes {test.value = #block.dot_plan<kind = warp, warps = [0, 4]>} {}

// -----

// expected-error @below {{FMA reads both operands from shared memory}}
module attributes {test.value = #block.dot_plan<kind = fma, warps = [4, 1], lhs_in_registers = true>} {}

// -----

// expected-error @below {{only mma.sync takes its right operand from registers}}
module attributes {test.value = #block.dot_plan<kind = warpgroup, warps = [4, 1], rhs_in_registers = true>} {}

// -----

// expected-error @below {{columns must be 64, 128 or 256}}
module attributes {test.value = #block.dot_plan<kind = warpgroup, warps = [4, 1], columns = 100>} {}

// -----

// expected-error @below {{only TMA can multicast}}
module attributes {test.value = #block.feed<ring = 0, kind = async, depth = 3, multicast = true>} {}

// -----

// expected-error @below {{ring must be from 0 to}}
module attributes {test.value = #block.feed<ring = -1, kind = tma, depth = 3>} {}

// -----

// expected-error @below {{depth must be from 2 to}}
module attributes {test.value = #block.feed<ring = 0, kind = inline, depth = 1>} {}

// -----

// expected-error @below {{a polynomial for the stride of each but the first}}
module attributes {test.value = #block.tensor_map<argument = 0, element_bytes = 2, swizzle_bytes = 128, extents = [64, 64], box = [64, 64], strides = []>} {}

// -----

// expected-error @below {{expected whole warps of threads}}
module attributes {block.launch = #block.launch<threads = 100>} {}

// -----

// expected-error @below {{cluster must be from 1 to 2, not 4}}
module attributes {block.launch = #block.launch<threads = 128, cluster = 4>} {}

// -----

// expected-error @below {{tensor_maps must be a list of #block.tensor_map}}
module attributes {block.launch = #block.launch<threads = 128, tensor_maps = [1]>} {}

// -----

// expected-error @below {{sites must be a list of #block.site}}
module attributes {block.host_launch = #block.host_launch<stack_bytes = 0, sites = [1]>} {}

// -----

// expected-error @below {{stack_bytes must be from 0 to}}
module attributes {block.host_launch = #block.host_launch<stack_bytes = -1>} {}

// -----

// expected-error @below {{waves must be from 0 to 64, not 65}}
module attributes {block.schedule = #block.schedule<warps = 4, persistent = true, waves = 65>} {}

// -----

// expected-error @below {{max_registers must be from 24 to 255, not 256}}
module attributes {block.schedule = #block.schedule<warps = 4, max_registers = 256>} {}

// -----

// expected-error @below {{max_registers rules out handing registers over}}
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 4, consumer_registers = 232, max_registers = 128>} {}

// -----

// expected-error @below {{producers must be from 0 to 1, not 2}}
module attributes {block.choices = #block.choices<producers = 2>} {}

// -----

// expected-error @below {{merge must be from 1 to 1024, not 0}}
module attributes {block.choices = #block.choices<merge = 0>} {}

// -----

// expected-error @below {{block.merged must be from 1 to 1024, not 0}}
module attributes {block.merged = 0} {}

// -----

// expected-error @below {{dynamic must be from 0 to 1, not 2}}
module attributes {block.choices = #block.choices<dynamic = 2>} {}

// -----

// expected-error @below {{a dynamic kernel must be persistent, with producer warps and no waves}}
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, dynamic = true>} {}

// -----

// expected-error @below {{a dynamic kernel must be persistent, with producer warps and no waves}}
module attributes {block.schedule = #block.schedule<warps = 4, persistent = true, dynamic = true>} {}

// -----

// expected-error @below {{a dynamic kernel must be persistent, with producer warps and no waves}}
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, persistent = true, waves = 4, dynamic = true>} {}

// -----

// expected-error @below {{growth must be from -1 to 1, not 2}}
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, persistent = true, dynamic = true, growth = 2>} {}
