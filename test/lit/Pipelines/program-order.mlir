// What orders one program's accesses, from the arguments' attributes to the threads' code.

// RUN: blockdsl-opt %s --block-set-target --block-to-linalg --block-linalg-to-gpu --split-input-file \
// RUN:   | FileCheck %s

!p = !block.ptr<f32>
!row = tensor<1024xf32>

// CHECK-LABEL: func @separate_arrays
// CHECK-NOT: gpu.barrier
// CHECK: return
func.func @separate_arrays(%x: !p, %y: !p, %n: i32) {
  %unit = arith.constant 1 : i64
  %0 = block.load_tile %x strides[%unit] limits[%n] : !p -> !row
  block.store_tile %y, %0 strides[%unit] limits[%n] : !p, !row
  return
}

// -----

!p = !block.ptr<f32>
!row = tensor<1024xf32>

// CHECK-LABEL: func @overlapping_arrays
// CHECK-COUNT-8: block.ptx.load
// CHECK: gpu.barrier
// CHECK-COUNT-8: block.ptx.store
func.func @overlapping_arrays(%x: !p, %y: !p {block.overlaps = 0}, %n: i32) {
  %unit = arith.constant 1 : i64
  %0 = block.load_tile %x strides[%unit] limits[%n] : !p -> !row
  block.store_tile %y, %0 strides[%unit] limits[%n] : !p, !row
  return
}

// -----

!p = !block.ptr<f32>
!row = tensor<1024xf32>

// Each thread stores where it has loaded.
// CHECK-LABEL: func @in_place
// CHECK-NOT: gpu.barrier
// CHECK: return
func.func @in_place(%x: !p, %y: !p {block.equals = 0}, %n: i32) {
  %unit = arith.constant 1 : i64
  %0 = block.load_tile %x strides[%unit] limits[%n] : !p -> !row
  %1 = arith.negf %0 : !row
  block.store_tile %y, %1 strides[%unit] limits[%n] : !p, !row
  return
}

// -----

!p = !block.ptr<f32>
!row = tensor<1024xf32>

// CHECK-LABEL: func @reversed_in_place
// CHECK-COUNT-8: block.ptx.load
// CHECK: gpu.barrier
// CHECK-COUNT-8: block.ptx.store
func.func @reversed_in_place(%x: !p, %y: !p {block.equals = 0}, %n: i32) {
  %forward = arith.constant 1 : i64
  %backward = arith.constant -1 : i64
  %0 = block.load_tile %x strides[%forward] limits[%n] : !p -> !row
  %last = block.addptr %y, %n : !p, i32
  block.store_tile %last, %0 strides[%backward] limits[%n] : !p, !row
  return
}

// -----

!p = !block.ptr<f32>
!row = tensor<1024xf32>

// If the stride is 0, all threads share one address.
// CHECK-LABEL: func @in_place_with_any_stride
// CHECK-COUNT-8: block.ptx.load
// CHECK: gpu.barrier
// CHECK-COUNT-8: block.ptx.store
func.func @in_place_with_any_stride(%x: !p, %stride: i64, %n: i32) {
  %0 = block.load_tile %x strides[%stride] limits[%n] : !p -> !row
  %1 = arith.negf %0 : !row
  block.store_tile %x, %1 strides[%stride] limits[%n] : !p, !row
  return
}

// -----

!p = !block.ptr<f32>
!row = tensor<32xf32>

// Four warps load each element, and one stores it.
// CHECK-LABEL: func @in_place_with_replicas
// CHECK: block.ptx.load
// CHECK: gpu.barrier
// CHECK: block.ptx.store
module attributes {block.choices = #block.choices<warps = 4>} {
  func.func @in_place_with_replicas(%x: !p, %n: i32) {
    %unit = arith.constant 1 : i64
    %0 = block.load_tile %x strides[%unit] limits[%n] : !p -> !row
    %1 = arith.negf %0 : !row
    block.store_tile %x, %1 strides[%unit] limits[%n] : !p, !row
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// The second store may overlap what another warp stored.
// CHECK-LABEL: func @two_tma_stores
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
// CHECK: nvvm.cp.async.bulk.wait_group 0{{$}}
// CHECK: nvvm.barrier
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
module attributes {block.choices = #block.choices<producers = 1>} {
  func.func @two_tma_stores(%in: !f16 {block.divisibility = 16}, %out: !f16 {block.divisibility = 16}, %n: i32) {
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %y = arith.truncf %sum : !acc to !tile
    block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
    %further = block.addptr %out, %c64 : !f16, i32
    block.store_tile %further, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
    return
  }
}
