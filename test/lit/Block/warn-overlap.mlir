// RUN: blockdsl-opt %s --block-warn-overlap --verify-diagnostics

!f32 = !block.ptr<f32>
!tile = tensor<4x64xf32>

func.func @strides(%in: !f32, %out: !f32, %stride: i64, %limit: i32, %mask: tensor<4x64xi1>) {
  %s0 = arith.constant 0 : i64
  %s1 = arith.constant 1 : i64
  %s48 = arith.constant 48 : i64
  %s64 = arith.constant 64 : i64
  %c4 = arith.constant 4 : i32
  %c48 = arith.constant 48 : i32
  %c64 = arith.constant 64 : i32
  %x = block.load_tile %in strides[%s64, %s1] limits[%c4, %c64] : !f32 -> !tile

  // expected-warning @below {{elements [0, 48] and [1, 0] go to the same address, so one of them is lost. Give axis 0 a stride of at least 64}}
  block.store_tile %out, %x strides[%s48, %s1] limits[%c4, %c64] : !f32, !tile
  // expected-warning @below {{elements [0, 0] and [1, 0] go to the same address}}
  block.store_tile %out, %x strides[%s0, %s1] limits[%c4, %c64] : !f32, !tile

  // These do not overlap, or may not.
  block.store_tile %out, %x strides[%s64, %s1] limits[%c4, %c64] : !f32, !tile
  block.store_tile %out, %x strides[%s48, %s1] limits[%c4, %c48] : !f32, !tile
  block.store_tile %out, %x strides[%s48, %s1] limits[%c4, %limit] : !f32, !tile
  block.store_tile %out, %x strides[%stride, %s1] limits[%c4, %c64] : !f32, !tile
  block.store_tile %out, %x strides[%s48, %s1] limits[%c4, %c64] mask %mask : !f32, !tile
  return
}

// Nothing is lost where the elements that meet are equal.
func.func @equal_elements(%in: !f32, %out: !f32) {
  %s0 = arith.constant 0 : i64
  %s1 = arith.constant 1 : i64
  %s48 = arith.constant 48 : i64
  %c4 = arith.constant 4 : i32
  %c64 = arith.constant 64 : i32
  %zeros = arith.constant dense<0.0> : !tile
  block.store_tile %out, %zeros strides[%s48, %s1] limits[%c4, %c64] : !f32, !tile

  %row = block.load_tile %in strides[%s0, %s1] limits[%c4, %c64] : !f32 -> tensor<1x64xf32>
  %rows = block.broadcast %row : tensor<1x64xf32> -> !tile
  block.store_tile %out, %rows strides[%s0, %s1] limits[%c4, %c64] : !f32, !tile

  %windows = block.load_tile %in strides[%s48, %s1] limits[%c4, %c64] : !f32 -> !tile
  %negated = arith.negf %windows : !tile
  block.store_tile %out, %negated strides[%s48, %s1] limits[%c4, %c64] : !f32, !tile
  return
}
