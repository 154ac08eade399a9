// RUN: blockdsl-opt %s --block-convert-to-linalg --block-fuse --block-prepare-for-gpu --block-select-mma \
// RUN:   --block-assign-layouts --mlir-print-local-scope | FileCheck %s

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// Each thread takes 16 bytes, and its neighbour the next 16.
// CHECK-LABEL: func @coalesced
// CHECK: block.load_tile {{.+}} #block.layout<reg = [8:1 d1, 4:16 d0], lane = [8:8 d1, 4:1 d0], warp = [4:4 d0]>
// CHECK-NOT: block.convert
func.func @coalesced(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 8} : i64 -> !tile
  %y = arith.negf %x : !tile
  block.store_tile %p, %y strides[%s, %s] limits[%n, %n] {axis = 1, width = 8} : i64, !tile
  return
}

// CHECK-LABEL: func @no_power_of_two
// CHECK: block.load_tile {{.+}} #block.layout<reg = [9:128 d0], lane = [32:1 d0], warp = [4:32 d0]>
func.func @no_power_of_two(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s] limits[%n] {axis = 0, width = 1} : i64 -> tensor<1152xf32>
  block.store_tile %p, %x strides[%s] limits[%n] {axis = 0, width = 1} : i64, tensor<1152xf32>
  return
}

// CHECK-LABEL: func @transpose_converts_once
// CHECK: block.load_tile {{.+}}<reg = [8:1 d1,
// CHECK: block.convert
// CHECK-NOT: block.convert
// CHECK: block.store_tile {{.+}} 8:1 d0
func.func @transpose_converts_once(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 8} : i64 -> !tile
  block.store_tile %p, %x strides[%s, %s] limits[%n, %n] {axis = 0, width = 8} : i64, !tile
  return
}

// CHECK-LABEL: func @indices_are_recomputed
// CHECK-NOT: block.convert
// CHECK: block.store_tile {{.+}} lane = [{{[0-9]+:[0-9]+}} d1
// CHECK-NOT: block.convert
// CHECK: block.store_tile {{.+}} lane = [{{[0-9]+:[0-9]+}} d0
func.func @indices_are_recomputed(%p: i64, %s: i64, %n: i32) {
  %x = block.splat %n : tensor<64x64xi32>
  block.store_tile %p, %x strides[%s, %s] limits[%n, %n] {axis = 1, width = 4} : i64, tensor<64x64xi32>
  block.store_tile %p, %x strides[%s, %s] limits[%n, %n] {axis = 0, width = 4} : i64, tensor<64x64xi32>
  return
}

// The threads that shared a row each hold a copy of its sum, so broadcasting it back is free.
// CHECK-LABEL: func @reduce_and_broadcast
// CHECK-NOT: block.convert
// CHECK: linalg.reduce {{.+}} tensor<64xf32, #block.layout<reg = [8:8 d0], lane = [16:0, 2:1 d0], warp = [4:2 d0]>>
// CHECK-NOT: block.convert
func.func @reduce_and_broadcast(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 4} : i64 -> !acc
  %sums = block.reduce %x axis 1 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : !acc -> tensor<64xf32>
  %column = block.expand_dims %sums axis 1 : tensor<64xf32> -> tensor<64x1xf32>
  %columns = block.broadcast %column : tensor<64x1xf32> -> !acc
  %y = arith.divf %x, %columns : !acc
  block.store_tile %p, %y strides[%s, %s] limits[%n, %n] {axis = 1, width = 4} : i64, !acc
  return
}

// The accumulator keeps the instruction's layout around the loop, and feeds the next dot in it.
// CHECK-LABEL: func @chained_dots
// CHECK: block.convert {{.+}} #block.shared
// CHECK-NOT: block.convert
// CHECK: scf.for {{.+}} lane = [4:2 d1, 8:1 d0], warp = [4:16 d0]>>)
// CHECK-NOT: block.convert
// CHECK: scf.yield
func.func @chained_dots(%p: i64, %s: i64, %n: i32, %step: i32) {
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 8} : i64 -> !tile
  %ones = arith.constant dense<1.0> : !acc
  %power = scf.for %k = %step to %n step %step iter_args(%acc = %ones) -> !acc : i32 {
    %narrow = arith.truncf %acc : !acc to !tile
    %d = linalg.contract indexing_maps = #product
        {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
        ins(%narrow, %x : !tile, !tile) outs(%acc : !acc) -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %p, %power strides[%s, %s] limits[%n, %n] {axis = 1, width = 4} : i64, !acc
  return
}

!bytes = tensor<64x64xi8>
!sums = tensor<64x64xi32>

// A result changes lanes only once it is narrow.
// CHECK-LABEL: func @narrowed_before_it_moves
// CHECK: arith.trunci
// CHECK: block.convert {{.+}}xi8, {{.+}} lane = [4:2 d1, {{.+}} -> {{.+}} lane = [4:4 d1,
// CHECK-NEXT: block.mma
func.func @narrowed_before_it_moves(%p: i64, %s: i64, %n: i32) {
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

!by_rows = tensor<64x64xi8, #block.shared<[64, 64], axis = 1, panel = 64>>
!by_columns = tensor<64x64xi8, #block.shared<[64, 64], axis = 0, panel = 64>>

// With runs of 16 bytes, half of the threads would have nothing to turn.
// CHECK-LABEL: func @small_tile_is_turned
// CHECK: block.convert %arg0 {{.+}} #block.layout<reg = [8:1 d1, 4:1 d0], {{.+}} warp = [4:16 d1]>
func.func @small_tile_is_turned(%staged: !by_rows) -> !by_columns {
  %x = block.convert %staged : !by_rows -> !bytes
  %y = block.convert %x : !bytes -> !by_columns
  return %y : !by_columns
}
