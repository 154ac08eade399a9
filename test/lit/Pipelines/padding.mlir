// The last wgmma of a loop skips the steps along K at which both operands are masked off.

// RUN: blockdsl-opt %s --block-to-linalg --block-plan-schedule --block-select-mma \
// RUN:   --split-input-file -o %t
// RUN: FileCheck %s --input-file=%t
// RUN: blockdsl-opt %t --block-specialize --block-multicast --block-overlap-mma \
// RUN:   --split-input-file -o %t.overlapped
// RUN: FileCheck %s --input-file=%t.overlapped --check-prefix=OVERLAP
// RUN: blockdsl-opt %t.overlapped --block-assign-layouts --block-distribute --split-input-file \
// RUN:   | FileCheck %s --check-prefix=THREAD

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!lhs = tensor<128x64xf16>
!rhs = tensor<64x64xf16>
!acc = tensor<128x64xf32>

// CHECK-LABEL: func @both_are_masked
// CHECK: block.mma warpgroup {{.+}} padding %
// CHECK: #block.loop_plan<{{.*}}tests_arms = true, trims_last_dot = true>
//
// Only the last iteration, in a loop of its own, looks for padding.
// OVERLAP-LABEL: func @both_are_masked
// OVERLAP: block.mma async warpgroup %{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}} warps
// OVERLAP: %[[SUM:.+]] = scf.for %{{.+}} to %[[LAST:[0-9]+]] step
// OVERLAP:   block.mma async warpgroup %{{[^ ]+}}, %{{[^ ]+}}, %{{[^ ]+}} warps
// OVERLAP: scf.for %{{.+}} = %[[LAST]] to %arg2 {{.+}} = %[[SUM]])
// OVERLAP:   block.mma async warpgroup {{.+}} padding %
//
// Its first step always runs.
// THREAD-LABEL: func @both_are_masked
// THREAD-COUNT-9: block.ptx.wgmma
// THREAD: %[[NEEDED:.+]] = arith.cmpi sgt, %[[PADDING:.+]], %c16_i32
// THREAD-NEXT: scf.if %[[NEEDED]]
// THREAD:   block.ptx.wgmma
// THREAD: arith.cmpi sgt, %[[PADDING]], %c32_i32
// THREAD: arith.cmpi sgt, %[[PADDING]], %c48_i32
module attributes {block.choices = #block.choices<warps = 8, stages = 3, producers = 1, persistent = 1>,
                   block.target = #block.target<chip = "sm_90", num_warps = 8, num_stages = 3, multicast = true>} {
  func.func @both_are_masked(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16},
      %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %left = arith.subi %n, %k : i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c128, %left] : !f16 -> !lhs
      %y = block.load_tile %at strides[%unit, %row] limits[%left, %c64] : !f16 -> !rhs
      %d = block.dot %x, %y, %acc ieee : !lhs, !rhs -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c128, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!lhs = tensor<128x64xf16>
!rhs = tensor<64x64xf16>
!acc = tensor<128x64xf32>

// Zero times the other operand may be NaN.
// CHECK-LABEL: func @one_is_whole
// CHECK-NOT: padding
// CHECK: trims_last_dot = true
module attributes {block.choices = #block.choices<warps = 8, stages = 3, producers = 1, persistent = 1>,
                   block.target = #block.target<chip = "sm_90", num_warps = 8, num_stages = 3, multicast = true>} {
  func.func @one_is_whole(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16},
      %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %left = arith.subi %n, %k : i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c128, %left] : !f16 -> !lhs
      %y = block.load_tile %at strides[%unit, %row] limits[%c64, %c64] : !f16 -> !rhs
      %d = block.dot %x, %y, %acc ieee : !lhs, !rhs -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c128, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!lhs = tensor<128x64xf16>
!rhs = tensor<64x64xf16>
!acc = tensor<128x64xf32>

// CHECK-LABEL: func @without_multicast
// CHECK-NOT: {{padding|trims_last_dot}}
module attributes {block.choices = #block.choices<warps = 8, stages = 3, producers = 1, persistent = 1>,
                   block.target = #block.target<chip = "sm_90", num_warps = 8, num_stages = 3>} {
  func.func @without_multicast(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16},
      %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %left = arith.subi %n, %k : i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c128, %left] : !f16 -> !lhs
      %y = block.load_tile %at strides[%unit, %row] limits[%left, %c64] : !f16 -> !rhs
      %d = block.dot %x, %y, %acc ieee : !lhs, !rhs -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c128, %c64] : !f32, !acc
    return
  }
}
