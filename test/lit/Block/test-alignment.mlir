// RUN: blockdsl-opt %s --block-test-alignment --block-analyze-accesses --split-input-file | FileCheck %s

!f32 = !block.ptr<f32>

// CHECK-LABEL: func @loaded_pointer
// CHECK: scf.if
// CHECK:   block.store {{.+}} width = 4
// CHECK: } else {
// CHECK:   block.store {{.+}} width = 1
func.func @loaded_pointer(%table: !block.ptr<i64>, %x: tensor<1024xf32>) {
  %address = block.load %table : !block.ptr<i64> -> i64
  %p = block.ptr_cast %address : i64 -> !f32
  %i = block.arange : tensor<1024xi32>
  %bases = block.splat %p : tensor<1024x!f32>
  %at = block.addptr %bases, %i : tensor<1024x!f32>, tensor<1024xi32>
  block.store %at, %x : tensor<1024x!f32>, tensor<1024xf32>
  return
}

// -----

!f32 = !block.ptr<f32>

// CHECK-LABEL: func @loop_is_tested_once
// CHECK: scf.if
// CHECK:   scf.for
// CHECK-NOT: scf.if
// CHECK:     block.store {{.+}} width = 4
// CHECK: } else {
// CHECK:   scf.for
// CHECK:     block.store {{.+}} width = 1
func.func @loop_is_tested_once(%table: !block.ptr<i64>, %x: tensor<1024xf32>, %n: i32, %end: i32) {
  %address = block.load %table : !block.ptr<i64> -> i64
  %p = block.ptr_cast %address : i64 -> !f32
  %i = block.arange : tensor<1024xi32>
  %bases = block.splat %p : tensor<1024x!f32>
  %at = block.addptr %bases, %i : tensor<1024x!f32>, tensor<1024xi32>
  scf.for %k = %n to %end step %n : i32 {
    block.store %at, %x : tensor<1024x!f32>, tensor<1024xf32>
  }
  return
}

// -----

!f32 = !block.ptr<f32>

// CHECK-LABEL: func @small_block
// CHECK-NOT: scf.if
// CHECK: return
func.func @small_block(%table: !block.ptr<i64>, %x: tensor<64xf32>) {
  %address = block.load %table : !block.ptr<i64> -> i64
  %p = block.ptr_cast %address : i64 -> !f32
  %i = block.arange : tensor<64xi32>
  %bases = block.splat %p : tensor<64x!f32>
  %at = block.addptr %bases, %i : tensor<64x!f32>, tensor<64xi32>
  block.store %at, %x : tensor<64x!f32>, tensor<64xf32>
  return
}

// -----

!f32 = !block.ptr<f32>

// The launcher would have said so, if this argument were aligned.
// CHECK-LABEL: func @not_loaded
// CHECK-NOT: scf.if
// CHECK: return
func.func @not_loaded(%address: i64, %x: tensor<1024xf32>) {
  %p = block.ptr_cast %address : i64 -> !f32
  %i = block.arange : tensor<1024xi32>
  %bases = block.splat %p : tensor<1024x!f32>
  %at = block.addptr %bases, %i : tensor<1024x!f32>, tensor<1024xi32>
  block.store %at, %x : tensor<1024x!f32>, tensor<1024xf32>
  return
}

// -----

!f32 = !block.ptr<f32>

// CHECK-LABEL: func @on_the_cpu
// CHECK-NOT: scf.if
// CHECK: return
module attributes {block.target = #block.target<chip = "cpu", num_warps = 4, num_stages = 3>} {
  func.func @on_the_cpu(%table: !block.ptr<i64>, %x: tensor<1024xf32>) {
    %address = block.load %table : !block.ptr<i64> -> i64
    %p = block.ptr_cast %address : i64 -> !f32
    %i = block.arange : tensor<1024xi32>
    %bases = block.splat %p : tensor<1024x!f32>
    %at = block.addptr %bases, %i : tensor<1024x!f32>, tensor<1024xi32>
    block.store %at, %x : tensor<1024x!f32>, tensor<1024xf32>
    return
  }
}

// -----

!f32 = !block.ptr<f32>

// Only the launch can tell. The value that is stored has no bearing on the width.
// CHECK-LABEL: func @asks_for_a_divisor
// CHECK-SAME: %arg1: i32 {block.wanted_divisors = 4 : i64}, %arg2: i32)
// CHECK-NOT: scf.if
func.func @asks_for_a_divisor(%p: !f32 {block.divisibility = 16}, %n: i32, %value: i32) {
  %i = block.arange : tensor<1024xi32>
  %ns = block.splat %n : tensor<1024xi32>
  %inside = arith.cmpi slt, %i, %ns : tensor<1024xi32>
  %bases = block.splat %p : tensor<1024x!f32>
  %at = block.addptr %bases, %i : tensor<1024x!f32>, tensor<1024xi32>
  %float = arith.sitofp %value : i32 to f32
  %x = block.splat %float : tensor<1024xf32>
  block.store %at, %x mask %inside : tensor<1024x!f32>, tensor<1024xf32>
  return
}
