// RUN: blockdsl-opt %s --block-convert-to-linalg --block-fuse --block-prepare-for-gpu --block-select-mma \
// RUN:   --block-assign-layouts --block-distribute --split-input-file --verify-diagnostics=only-expected | FileCheck %s

!row = tensor<1024xf16>

// CHECK: threads = 128
// CHECK-LABEL: func @eight_elements_a_thread
// CHECK: gpu.thread_id x
// CHECK: block.touch read root 0
// CHECK: block.ptx.load %{{.+}} if %[[INSIDE:[0-9]+]] else {{.+}} -> i32, i32, i32, i32
// CHECK-COUNT-8: arith.negf %{{.+}} : f16
// CHECK-NOT: arith.negf
// CHECK: block.touch write root 0
// CHECK: block.ptx.store {{.+}} if %[[INSIDE]] : i64, i32, i32, i32, i32
// CHECK-NOT: tensor
func.func @eight_elements_a_thread(%p: i64, %n: i32) {
  %unit = arith.constant 1 : i64
  // expected-remark @below {{this load moves 16 bytes at a time in each thread}}
  %x = block.load_tile %p strides[%unit] limits[%n] {axis = 0, root = 0, width = 8} : i64 -> !row
  %y = arith.negf %x : !row
  // expected-remark @below {{this store moves 16 bytes at a time in each thread}}
  block.store_tile %p, %y strides[%unit] limits[%n] {axis = 0, root = 0, width = 8} : i64, !row
  return
}

// -----

!row = tensor<1024xf32>

// Eight registers hold one value, which is computed once.
// CHECK-LABEL: func @equal_work_is_shared
// CHECK: math.sqrt
// CHECK-NOT: math.sqrt
func.func @equal_work_is_shared(%p: i64, %s: i64, %n: i32, %value: f32) {
  %x = block.splat %value : !row
  %y = math.sqrt %x : !row
  block.store_tile %p, %y strides[%s] limits[%n] {axis = 0, width = 1} : i64, !row
  return
}

// -----

// Every thread holds a scalar, and one of them stores it.
// CHECK-LABEL: func @scalars
// CHECK: gpu.block_id y
// CHECK: arith.cmpi eq
// CHECK: block.ptx.store %arg0, %{{.+}} if %{{[0-9]+}} : i64, i32
func.func @scalars(%p: i64) {
  %pid = block.program_id 1
  block.store %p, %pid : i64, i32
  return
}

// -----

// One thread performs the atomic, and tells the others what it found.
// CHECK-LABEL: func @atomic_result
// CHECK: scf.if
// CHECK:   llvm.atomicrmw add
// CHECK: %[[BUFFER:.+]] = block.shared_alloc "the result of an atomic"
// CHECK: block.touch write %[[BUFFER]]
// CHECK: block.touch read %[[BUFFER]]
func.func @atomic_result(%p: i64, %n: i32) {
  %old = block.atomic add %p, %n relaxed gpu : i64, i32
  block.store %p, %old : i64, i32
  return
}

// -----

!row = tensor<512xf32>

// Within a thread, then across lanes, then across warps.
// CHECK-LABEL: func @reduction
// CHECK: arith.addf
// CHECK-COUNT-5: gpu.shuffle xor
// CHECK: block.touch write
// CHECK: block.touch read
// CHECK: arith.addf
func.func @reduction(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s] limits[%n] {axis = 0, width = 4} : i64 -> !row
  %sum = block.reduce %x axis 0 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : !row -> f32
  block.store %p, %sum : i64, f32
  return
}

// -----

// No element changes thread.
// CHECK-LABEL: func @free_reshape
// CHECK-NOT: block.shared_alloc
// CHECK: return
func.func @free_reshape(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s] limits[%n] {axis = 0, width = 4} : i64 -> tensor<4096xf32>
  %y = block.reshape %x : tensor<4096xf32> -> tensor<32x128xf32>
  block.store_tile %p, %y strides[%s, %s] limits[%n, %n] {axis = 1, width = 4} : i64, tensor<32x128xf32>
  return
}

// -----

// CHECK-LABEL: func @reshape_through_memory
// CHECK: %[[BUFFER:.+]] = block.shared_alloc "a 12x80 f32 block that changes layout" bytes 3840
// CHECK: block.touch write %[[BUFFER]]
// CHECK: block.ptx.store
// CHECK: block.touch read %[[BUFFER]]
// CHECK: block.ptx.load
func.func @reshape_through_memory(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 4} : i64 -> tensor<12x80xf32>
  // expected-remark @below {{shared memory holds a 12x80 f32 block that changes layout}}
  %y = block.reshape %x : tensor<12x80xf32> -> tensor<15x64xf32>
  block.store_tile %p, %y strides[%s, %s] limits[%n, %n] {axis = 1, width = 4} : i64, tensor<15x64xf32>
  return
}

// -----

!row = tensor<512xf16>

// CHECK-LABEL: func @loops_carry_words
// CHECK: scf.for {{.+}} -> (i32, i32)
func.func @loops_carry_words(%p: i64, %s: i64, %n: i32, %step: i32) {
  %x = block.load_tile %p strides[%s] limits[%n] {axis = 0, width = 4} : i64 -> !row
  %y = scf.for %k = %step to %n step %step iter_args(%old = %x) -> !row : i32 {
    %new = arith.mulf %old, %x : !row
    scf.yield %new : !row
  }
  block.store_tile %p, %y strides[%s] limits[%n] {axis = 0, width = 4} : i64, !row
  return
}

// -----

!square = tensor<7x7xf64>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK-LABEL: func @dot_by_fma
// CHECK: block.shared_alloc "a 7x7 f64 operand of a dot"
// CHECK: scf.for %{{.+}} = %c0_i32{{.*}} to %c7_i32
// CHECK:   math.fma
func.func @dot_by_fma(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 1} : i64 -> !square
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = fma, warps = [4, 1]>}
      ins(%x, %x : !square, !square) outs(%x : !square) -> !square
  block.store_tile %p, %d strides[%s, %s] limits[%n, %n] {axis = 1, width = 1} : i64, !square
  return
}

// -----

// CHECK-LABEL: func @slice_of_own_registers
// CHECK-NOT: {{block.shared_alloc|gpu.shuffle}}
// CHECK: return
func.func @slice_of_own_registers(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s] limits[%n] {axis = 0, width = 4} : i64 -> tensor<512xf32>
  %odd = block.slice %x starts [1] steps [2] : tensor<512xf32> -> tensor<256xf32>
  block.store_tile %p, %odd strides[%s] limits[%n] {axis = 0, width = 2} : i64, tensor<256xf32>
  return
}

// -----

!rows = tensor<4x32xf32>

// Each warp has a row.
// CHECK-LABEL: func @flip_within_warps
// CHECK-NOT: block.shared_alloc
// CHECK: gpu.shuffle xor %{{.+}}, %c31_i32
// CHECK-NOT: block.shared_alloc
// CHECK: return
func.func @flip_within_warps(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 1} : i64 -> !rows
  %y = block.slice %x starts [0, 31] steps [1, -1] : !rows -> !rows
  block.store_tile %p, %y strides[%s, %s] limits[%n, %n] {axis = 1, width = 1} : i64, !rows
  return
}

// -----

!rows = tensor<4x32xf32>

// CHECK-LABEL: func @flip_across_warps
// CHECK: block.shared_alloc
func.func @flip_across_warps(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 1} : i64 -> !rows
  %y = block.slice %x starts [3, 0] steps [-1, 1] : !rows -> !rows
  block.store_tile %p, %y strides[%s, %s] limits[%n, %n] {axis = 1, width = 1} : i64, !rows
  return
}

// -----

// CHECK-LABEL: func @fences
func.func @fences(%p: i64, %n: i32) {
  // CHECK: llvm.fence syncscope("device") release
  // CHECK: llvm.atomicrmw volatile add {{.+}} syncscope("device") monotonic
  // CHECK: llvm.fence syncscope("device") acquire
  %old = block.atomic add %p, %n acq_rel gpu : i64, i32
  // An unused result still acquires for the accesses that follow. `volatile` keeps its read.
  // CHECK: llvm.fence release
  // CHECK: llvm.atomicrmw volatile _or %{{[^ ]+}}, %{{[^ ]+}} monotonic
  // CHECK: llvm.fence acquire
  %unused = block.atomic or %p, %old acq_rel sys : i64, i32
  // CHECK-NOT: llvm.fence
  // CHECK: llvm.atomicrmw _xor {{.+}} syncscope("block") monotonic
  // CHECK-NOT: llvm.fence
  // CHECK: block.ptx.store
  %relaxed = block.atomic xor %p, %n relaxed cta : i64, i32
  block.store %p, %relaxed : i64, i32
  // Nothing follows that could depend on an acquire.
  // CHECK: llvm.fence syncscope("device") release
  // CHECK: llvm.atomicrmw _and
  // CHECK-NOT: llvm.fence
  %last = block.atomic and %p, %n acq_rel gpu : i64, i32
  return
}

// -----

!addresses = tensor<512xi64>

module attributes {block.target = #block.target<chip = "sm_90", num_warps = 4, num_stages = 3>} {
  // CHECK-LABEL: func @sums_on_sm_90
  // CHECK: llvm.atomicrmw fadd {{.+}} vector<4xf32>
  // CHECK: llvm.atomicrmw fadd {{.+}} vector<4xf16>
  // CHECK-COUNT-4: llvm.atomicrmw add {{.+}}, i32
  func.func @sums_on_sm_90(%p: i64) {
    %at = block.splat %p : !addresses
    %f32 = arith.constant dense<1.0> : tensor<512xf32>
    %0 = block.atomic add %at, %f32 relaxed gpu {axis = 0, width = 4} : !addresses, tensor<512xf32>
    %f16 = arith.constant dense<1.0> : tensor<512xf16>
    %1 = block.atomic add %at, %f16 relaxed gpu {axis = 0, width = 4} : !addresses, tensor<512xf16>
    %i32 = arith.constant dense<1> : tensor<512xi32>
    %2 = block.atomic add %at, %i32 relaxed gpu {axis = 0, width = 4} : !addresses, tensor<512xi32>
    return
  }
}

// -----

!addresses = tensor<512xi64>

module attributes {block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  // CHECK-LABEL: func @sums_on_sm_80
  // CHECK-COUNT-4: llvm.atomicrmw fadd {{.+}}, f32
  // CHECK-COUNT-2: llvm.atomicrmw fadd {{.+}} vector<2xf16>
  func.func @sums_on_sm_80(%p: i64) {
    %at = block.splat %p : !addresses
    %f32 = arith.constant dense<1.0> : tensor<512xf32>
    %0 = block.atomic add %at, %f32 relaxed gpu {axis = 0, width = 4} : !addresses, tensor<512xf32>
    %f16 = arith.constant dense<1.0> : tensor<512xf16>
    %1 = block.atomic add %at, %f16 relaxed gpu {axis = 0, width = 4} : !addresses, tensor<512xf16>
    return
  }
}

// -----

// CHECK-LABEL: func @histogram
// CHECK: %[[BINS:.+]] = block.shared_alloc "the bins of a histogram"
// CHECK: block.ptx.store %
// CHECK: gpu.barrier
// CHECK: block.touch write %[[BINS]]
// CHECK-COUNT-2: block.ptx.store adds
// CHECK-NOT: block.ptx.store
// CHECK: block.touch read %[[BINS]]
// CHECK: block.ptx.load
func.func @histogram(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s] limits[%n] {axis = 0, width = 1} : i64 -> tensor<256xi32>
  %counts = block.histogram %x : tensor<256xi32> -> tensor<10xi32>
  block.store_tile %p, %counts strides[%s] limits[%n] {axis = 0, width = 1} : i64, tensor<10xi32>
  return
}

// -----

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// In a consumer, a thread's 16 words change lanes in fours, and leave as four stores of 16 bytes.
// CHECK-LABEL: func @dot_to_wide_store
// CHECK: nvvm.wgmma.commit.group
// CHECK-NOT: block.touch write %
// CHECK-COUNT-16: gpu.shuffle
// CHECK-NOT: gpu.shuffle
// CHECK-COUNT-4: block.ptx.store {{.+}} : i64, i32, i32, i32, i32
// CHECK-NOT: block.ptx.store
func.func @dot_to_wide_store(%p: i64, %s: i64, %n: i32) {
  %unit = arith.constant 1 : i64
  %zero = arith.constant dense<0.0> : !acc
  block.specialize consumer {
    %x = block.load_tile %p strides[%s, %unit] limits[%n, %n] {axis = 1, width = 8} : i64 -> !tile
    %d = linalg.contract indexing_maps = #product
        {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
        ins(%x, %x : !tile, !tile) outs(%zero : !acc) -> !acc
    %y = arith.truncf %d : !acc to !tile
    block.store_tile %p, %y strides[%s, %unit] limits[%n, %n] {axis = 1, width = 8} : i64, !tile
    block.yield
  } producer warps 1 {
    block.yield
  }
  return
}

// -----

// Threads that read a flag for themselves could see different values, and part at a branch.
// CHECK-LABEL: func @volatile_scalar
// CHECK: block.ptx.load volatile %arg0 if %{{[0-9]+}} else
// CHECK: %[[BUFFER:.+]] = block.shared_alloc "the result of a volatile load"
// CHECK: block.touch write %[[BUFFER]]
// CHECK: block.touch read %[[BUFFER]]
func.func @volatile_scalar(%p: i64) {
  %flag = block.load volatile %p : i64 -> i32
  block.store %p, %flag : i64, i32
  return
}

// -----

// Each element has one thread.
// CHECK-LABEL: func @volatile_block
// CHECK: block.ptx.load volatile
// CHECK-NOT: block.shared_alloc
// CHECK: return
func.func @volatile_block(%p: i64) {
  %at = block.splat %p : tensor<128xi64>
  %flags = block.load volatile %at {axis = 0, width = 1} : tensor<128xi64> -> tensor<128xi32>
  block.store %at, %flags {axis = 0, width = 1} : tensor<128xi64>, tensor<128xi32>
  return
}

// -----

!row = tensor<80xi32>

// CHECK-LABEL: func @inline_ptx_and_padding
func.func @inline_ptx_and_padding(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s] limits[%n] {axis = 0, width = 1} : i64 -> !row
  // Impure PTX may write any memory. Threads that hold padding skip it, since it could use their
  // garbage as an address.
  // CHECK: block.touch write{{$}}
  // CHECK: scf.if
  // CHECK-NEXT: block.inline_ptx "ld.shared.b32
  %y = block.inline_ptx "ld.shared.b32 $0, [$1];", "=r,r" (%x) : (!row) -> !row
  // They must take part where the others would wait for them.
  // CHECK-NOT: scf.if
  // CHECK: block.inline_ptx "shfl.sync
  %w = block.inline_ptx "shfl.sync.bfly.b32 $0, $1, 1, 31, -1;", "=r,r" (%y) : (!row) -> !row
  block.store_tile %p, %w strides[%s] limits[%n] {axis = 0, width = 1} : i64, !row
  return
}

// -----

!row = tensor<256xf32>

// One vote covers both of a thread's elements.
// CHECK-LABEL: func @one_arm
// CHECK-COUNT-2: arith.cmpf olt
// CHECK: %[[SMALL:.+]] = nvvm.vote.sync all
// CHECK-NEXT: scf.if %[[SMALL]]
// CHECK-COUNT-2: block.extern "__nv_tanhf{{[^"]+}}" host "tanhf"
// CHECK: } else {
// CHECK-COUNT-2: block.extern "__nv_tanhf" host "tanhf"
// CHECK-NOT: tanh
func.func @one_arm(%p: i64, %s: i64, %first: i32, %n: i32) {
  scf.for %k = %first to %n step %first : i32 {
    %x = block.load_tile %p strides[%s] limits[%k] {axis = 0, width = 1} : i64 -> !row
    %y = math.tanh %x : !row
    block.store_tile %p, %y strides[%s] limits[%k] {axis = 0, width = 1} : i64, !row
  } {block.loop_plan = #block.loop_plan<tests_arms = true>}
  return
}

// -----

!row = tensor<256xf32>

// CHECK-LABEL: func @approximate_function
// CHECK-NOT: nvvm.vote.sync
// CHECK: math.tanh
func.func @approximate_function(%p: i64, %s: i64, %first: i32, %n: i32) {
  scf.for %k = %first to %n step %first : i32 {
    %x = block.load_tile %p strides[%s] limits[%k] {axis = 0, width = 1} : i64 -> !row
    %y = math.tanh %x fastmath<afn> : !row
    block.store_tile %p, %y strides[%s] limits[%k] {axis = 0, width = 1} : i64, !row
  } {block.loop_plan = #block.loop_plan<tests_arms = true>}
  return
}

// -----

!row = tensor<256xf32>

// CHECK-LABEL: func @arms_are_not_planned
// CHECK-NOT: nvvm.vote.sync
// CHECK: math.erf
func.func @arms_are_not_planned(%p: i64, %s: i64, %first: i32, %n: i32) {
  scf.for %k = %first to %n step %first : i32 {
    %x = block.load_tile %p strides[%s] limits[%k] {axis = 0, width = 1} : i64 -> !row
    %y = math.erf %x : !row
    block.store_tile %p, %y strides[%s] limits[%k] {axis = 0, width = 1} : i64, !row
  }
  return
}

// -----

!row = tensor<128xi32>

// A division is unsigned only if its dividend cannot be negative and its divisor is a positive
// constant.
// CHECK-LABEL: func @divided_indices
// CHECK-NOT: arith.{{(div|rem)}}si
// CHECK: arith.divui %{{.+}}, %c3_i32
// CHECK-NEXT: arith.remui %{{.+}}, %c3_i32
// CHECK: arith.divsi %{{.+}}, %c3_i32
// CHECK: arith.remsi %{{.+}}, %arg2
func.func @divided_indices(%p: i64, %s: i64, %n: i32) {
  %three = arith.constant dense<3> : !row
  %ns = block.splat %n : !row
  %i = block.arange : !row
  %quotient = arith.divsi %i, %three : !row
  %remainder = arith.remsi %i, %three : !row
  %0 = arith.addi %quotient, %remainder : !row
  block.store_tile %p, %0 strides[%s] limits[%n] {axis = 0, width = 1} : i64, !row
  %shifted = arith.subi %i, %three : !row
  %1 = arith.divsi %shifted, %three : !row
  block.store_tile %p, %1 strides[%s] limits[%n] {axis = 0, width = 1} : i64, !row
  %2 = arith.remsi %i, %ns : !row
  block.store_tile %p, %2 strides[%s] limits[%n] {axis = 0, width = 1} : i64, !row
  return
}

// -----

!bytes = tensor<64x64xi8>
!sums = tensor<64x64xi32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// A thread's 32 bytes change lanes as eight words, and not through shared memory.
// CHECK-LABEL: func @result_to_int8_operand
// CHECK: arith.trunci %{{.+}} : i32 to i8
// CHECK-NOT: block.touch write %
// CHECK-COUNT-8: gpu.shuffle idx
// CHECK-NOT: gpu.shuffle
// CHECK: block.ptx.store
func.func @result_to_int8_operand(%p: i64, %s: i64, %n: i32) {
  %zero = arith.constant dense<0> : !sums
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 0, width = 16} : i64 -> !bytes
  %first = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warp, warps = [4, 1]>}
      ins(%x, %x : !bytes, !bytes) outs(%zero : !sums) -> !sums
  %narrow = arith.trunci %first : !sums to !bytes
  %second = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warp, warps = [4, 1], lhs_in_registers = true>}
      ins(%narrow, %x : !bytes, !bytes) outs(%zero : !sums) -> !sums
  block.store_tile %p, %second strides[%s, %s] limits[%n, %n] {axis = 1, width = 2} : i64, !sums
  return
}
