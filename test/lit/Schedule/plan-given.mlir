// The planner keeps what was written by hand.

// RUN: blockdsl-opt %s --block-to-linalg --block-plan-schedule --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK: block.schedule = #block.schedule<warps = 8, producer_warps = 2>
// CHECK-LABEL: func @whole_schedule
// CHECK: #block.feed<ring = 7, kind = async, depth = 5>
// CHECK: #block.dot_plan<kind = warp, warps = [2, 2]>
// CHECK-NOT: block.{{(loop_plan|tma_buffers)}}
module attributes {block.schedule = #block.schedule<warps = 8, producer_warps = 2>} {
  func.func @whole_schedule(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 7, kind = async, depth = 5>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warp, warps = [2, 2]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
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

// A dot with no plan gets one for the schedule's warps, and nothing else is added.
// CHECK: block.schedule = #block.schedule<warps = 2>
// CHECK-LABEL: func @only_the_warps
// CHECK-NOT: block.feed
// CHECK: #block.dot_plan<kind = warp, warps = [{{(1, 2|2, 1)}}]>
// CHECK-NOT: block.loop_plan
module attributes {block.schedule = #block.schedule<warps = 2>,
                   block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @only_the_warps(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// The rest is planned around it.
// CHECK: block.schedule = #block.schedule<warps = 4
// CHECK-LABEL: func @only_a_dot
// CHECK: block.feed
// CHECK: #block.dot_plan<kind = warp, warps = [2, 2]>
func.func @only_a_dot(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = linalg.contract indexing_maps = #product
        {block.dot_plan = #block.dot_plan<kind = warp, warps = [2, 2]>}
        ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

func.func @only_a_feed(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    // expected-error @below {{a feed is part of a whole schedule: give the module a block.schedule}}
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
        {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}
