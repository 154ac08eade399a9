// How the planner spends registers: among roles, among blocks, and in loops.

// RUN: blockdsl-opt %s --block-to-linalg --block-plan-schedule --split-input-file \
// RUN:   --verify-diagnostics=only-expected | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK: producer_warps
// CHECK-NOT: consumer_registers
// CHECK-LABEL: func @light_kernel
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @light_kernel(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<128x64xf16>
!wide = tensor<64x192xf16>
!acc = tensor<128x192xf32>

// CHECK: producer_warps = 4, {{.*}}consumer_registers = {{2[0-9]+}}, producer_registers = {{[2-7][0-9]}}
// CHECK-LABEL: func @large_accumulator
module attributes {block.choices = #block.choices<warps = 8, stages = 3, producers = 1>,
                   block.target = #block.target<chip = "sm_90", num_warps = 8, num_stages = 3>} {
  func.func @large_accumulator(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %c192 = arith.constant 192 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %pitch = arith.constant 512 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %y = block.load_tile %at strides[%pitch, %unit] limits[%c64, %c192] : !f16 -> !wide
      %d = block.dot %x, %y, %acc ieee : !tile, !wide -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c192] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!wide = tensor<64x192xf16>
!acc = tensor<64x192xf32>

// One computing warpgroup and its producers keep to half of the registers.
// CHECK: consumer_registers = 200, producer_registers = 56, {{.*}}resident_blocks = 2
// CHECK-LABEL: func @two_blocks_fit
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>,
                   block.target = #block.target<chip = "sm_90", num_warps = 4, num_stages = 3, tma = false>} {
  func.func @two_blocks_fit(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %c192 = arith.constant 192 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %pitch = arith.constant 512 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %y = block.load_tile %at strides[%pitch, %unit] limits[%c64, %c192] : !f16 -> !wide
      %d = block.dot %x, %y, %acc ieee : !tile, !wide -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c192] : !f32, !acc
    return
  }
}

// -----

!f32 = !block.ptr<f32>
!acc = tensor<64x64xf32>

// CHECK: wanted_blocks = 4
// CHECK-LABEL: func @no_dot
// CHECK-NOT: block.loop_plan
func.func @no_dot(%p: !f32, %out: !f32, %table: !block.ptr<i32>, %s: i64, %first: i32, %n: i32) {
  %c1 = arith.constant 1 : i32
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %sum = scf.for %k = %first to %n step %c1 iter_args(%acc = %x) -> !acc : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %scale = block.load %at : !f32 -> f32
    %scales = block.splat %scale : !acc
    %next = arith.mulf %acc, %scales : !acc
    scf.yield %next : !acc
  }
  block.store_tile %out, %sum strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @two_wgmmas
// CHECK: #block.loop_plan<delay_last_dot = true
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @two_wgmmas(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %s = block.dot %x, %x, %zero ieee : !tile, !tile -> !acc
      %e = math.exp2 %s : !acc
      %p = arith.truncf %e : !acc to !tile
      %next = block.addptr %at, %c64 : !f16, i32
      %v = block.load_tile %next strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %p, %v, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @one_wgmma
// CHECK: #block.loop_plan<operand_registers = {{[0-9]+}}, prefetch_registers = {{[0-9]+}}, tests_arms = true>
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @one_wgmma(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @one_stage
// CHECK-NOT: {{(operand|prefetch)_registers}}
module attributes {block.choices = #block.choices<warps = 4, stages = 1>,
                   block.target = #block.target<chip = "sm_90", num_warps = 4, num_stages = 1>} {
  func.func @one_stage(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}
