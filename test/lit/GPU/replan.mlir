// RUN: blockdsl-opt %s --block-to-linalg --split-input-file --verify-diagnostics=only-expected \
// RUN:   --block-replan=passes=block-plan-schedule,block-select-mma,block-specialize,block-assign-layouts \
// RUN:   | FileCheck %s
// RUN: blockdsl-opt %s --block-to-linalg --block-linalg-to-layouts --split-input-file | FileCheck %s
// RUN: not blockdsl-opt %s --block-replan=passes=no-such-pass --split-input-file 2>&1 \
// RUN:   | FileCheck %s --check-prefix=UNKNOWN

// UNKNOWN: 'no-such-pass' does not refer to a registered pass

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// The trial distribution leaves no trace.
// CHECK-NOT: {{(reserved_bytes|block.launch)}}
// CHECK-LABEL: func @fits
// CHECK: block.ring tma depth
// CHECK: block.mma
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @fits(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

// The ring alone would be 28 deep, which leaves no room to reverse the result.
// CHECK: reserved_bytes
// CHECK-LABEL: func @ring_gives_way
// CHECK: block.ring tma depth {{2[0-6]}} :
module attributes {block.choices = #block.choices<warps = 4, stages = 32, producers = 1>} {
  func.func @ring_gives_way(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
    %reversed = block.slice %sum starts [63, 63] steps [-1, -1] : !acc -> !acc
    block.store_tile %out, %reversed strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK-NOT: reserved_bytes
// CHECK-LABEL: func @given_schedule_is_kept
// CHECK: block.ring tma depth 28 :
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @given_schedule_is_kept(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 28>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    %reversed = block.slice %sum starts [63, 63] steps [-1, -1] : !acc -> !acc
    block.store_tile %out, %reversed strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}
