// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-specialize \
// RUN:   --block-overlap-mma --block-assign-layouts --block-prefetch-loads | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// The next iteration's scale is loaded while the tensor cores work.
// CHECK: %[[DOT:.+]] = block.mma async
// CHECK: scf.if
// CHECK:   block.load %
// CHECK: block.mma_wait %[[DOT]]
// CHECK-NOT: block.load %
// CHECK: scf.yield
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @scaled(%in: !f16 {block.divisibility = 16}, %table: !f32, %out: !f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %entry = block.addptr %table, %k : !f32, i32
      %scale = block.load %entry : !f32 -> f32
      %scales = block.splat %scale : !acc
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      %next = arith.mulf %d, %scales : !acc
      scf.yield %next : !acc
    } {block.loop_plan = #block.loop_plan<operand_registers = 64, prefetch_registers = 8>}
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}
