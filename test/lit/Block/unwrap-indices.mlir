// RUN: blockdsl-opt %s --block-unwrap-indices --canonicalize | FileCheck %s
// RUN: blockdsl-opt %s --block-set-target=target=cpu --block-unwrap-indices --canonicalize \
// RUN:   | FileCheck %s
// RUN: blockdsl-opt %s --block-set-target=target=sm_80 --block-unwrap-indices \
// RUN:   | FileCheck %s --check-prefix=AMPERE
// RUN: blockdsl-opt %s --block-to-linalg --block-plan-schedule | FileCheck %s --check-prefix=RING

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
!offsets = tensor<64x64xi32>

// CHECK-LABEL: func @rows_wrap
// CHECK: arith.cmpi slt
// CHECK: scf.if %
// CHECK-NOT: arith.remsi
// CHECK:   block.dot
// CHECK: } else {
// CHECK:   arith.remsi
// CHECK:   block.dot
// CHECK: block.store_tile

// AMPERE-NOT: scf.if

// The versions share one ring.
// RING: #block.feed<ring = 0, kind = tma
// RING: } else {
// RING: #block.feed<ring = 0, kind = async
func.func @rows_wrap(%in: !f16 {block.divisibility = 16}, %out: !f32, %first: i32, %m: i32, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 64 : i64
  %pitch = arith.constant dense<4096> : !offsets
  %zero = arith.constant dense<0.0> : !acc
  %i = block.arange : tensor<64xi32>
  %firsts = block.splat %first : tensor<64xi32>
  %ms = block.splat %m : tensor<64xi32>
  %rows = arith.addi %firsts, %i : tensor<64xi32>
  %wrapped = arith.remsi %rows, %ms : tensor<64xi32>
  %down = block.expand_dims %wrapped axis 1 : tensor<64xi32> -> tensor<64x1xi32>
  %across = block.expand_dims %i axis 0 : tensor<64xi32> -> tensor<1x64xi32>
  %r = block.broadcast %down : tensor<64x1xi32> -> !offsets
  %c = block.broadcast %across : tensor<1x64xi32> -> !offsets
  %starts = arith.muli %r, %pitch : !offsets
  %offsets = arith.addi %starts, %c : !offsets
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %base = block.addptr %in, %k : !f16, i32
    %bases = block.splat %base : tensor<64x64x!f16>
    %at = block.addptr %bases, %offsets : tensor<64x64x!f16>, !offsets
    %x = block.load %at : tensor<64x64x!f16> -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}
