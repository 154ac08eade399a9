// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-fit-shared --split-input-file \
// RUN:   --verify-diagnostics=only-expected | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-NOT: block.withheld_bytes
// CHECK-LABEL: func @fits
// CHECK: block.shared_alloc permanent "3 stages of a 64x64 f16 load" {{.+}} at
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

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// The ring alone would be 28 deep, which leaves no room to reverse the result.
// CHECK: block.withheld_bytes
// CHECK-LABEL: func @ring_gives_way
// CHECK: block.shared_alloc permanent "{{2[0-6]}} stages of a 64x64 f16 load"
// CHECK: block.shared_alloc "a 64x64 f32 block that is indexed"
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
  } {block.num_stages = 32}
  %reversed = block.slice %sum starts [63, 63] steps [-1, -1] : !acc -> !acc
  block.store_tile %out, %reversed strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f32 = !block.ptr<f32>
!large = tensor<256x128xf32>

module attributes {block.target = "sm_86", block.num_warps = 32} {
  func.func @never_fits(%p: !f32 {block.divisibility = 16}, %n: i32) {
    %unit = arith.constant 1 : i64
    %row = arith.constant 128 : i64
    %x = block.load_tile %p strides[%row, %unit] limits[%n, %n] : !f32 -> !large
    // expected-error @below {{out of resources: the kernel needs 131072 bytes of shared memory, and the target has 101376}}
    %y = block.slice %x starts [255, 127] steps [-1, -1] : !large -> !large
    block.store_tile %p, %y strides[%row, %unit] limits[%n, %n] : !f32, !large
    return
  }
}
