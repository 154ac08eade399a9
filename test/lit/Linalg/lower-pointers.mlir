// RUN: blockdsl-opt %s --block-lower-pointers | FileCheck %s

// CHECK-LABEL: func @offsets_become_bytes(%arg0: tensor<8xi64>, %arg1: tensor<8xi32>)
// CHECK-DAG: %[[WIDE:.+]] = arith.extsi %arg1 : tensor<8xi32> to tensor<8xi64>
// CHECK-DAG: %[[SIZE:.+]] = arith.constant dense<2>
// CHECK: %[[BYTES:.+]] = arith.muli %[[WIDE]], %[[SIZE]]
// CHECK: %[[AT:.+]] = arith.addi %arg0, %[[BYTES]]
// CHECK: block.load %[[AT]] : tensor<8xi64> -> tensor<8xf16>
func.func @offsets_become_bytes(%p: tensor<8x!block.ptr<f16>>, %i: tensor<8xi32>) {
  %at = block.addptr %p, %i : tensor<8x!block.ptr<f16>>, tensor<8xi32>
  %x = block.load %at : tensor<8x!block.ptr<f16>> -> tensor<8xf16>
  return
}

// The offset counts in the elements of the type that the pointer was cast to.
// CHECK-LABEL: func @casts_and_hints_vanish(%arg0: i64, %arg1: i64) -> i64
// CHECK-NEXT: %[[SIZE:.+]] = arith.constant 8 : i64
// CHECK-NEXT: %[[BYTES:.+]] = arith.muli %arg1, %[[SIZE]]
// CHECK-NEXT: %[[AT:.+]] = arith.addi %arg0, %[[BYTES]]
// CHECK-NEXT: return %[[AT]]
func.func @casts_and_hints_vanish(%p: !block.ptr<i8>, %i: i64) -> !block.ptr<f64> {
  %aligned = block.multiple_of %p, 16 : !block.ptr<i8>
  %q = block.ptr_cast %aligned : !block.ptr<i8> -> !block.ptr<f64>
  %at = block.addptr %q, %i : !block.ptr<f64>, i64
  return %at : !block.ptr<f64>
}

// CHECK-LABEL: func @carried
// CHECK: scf.for {{.+}} -> (i64)
// CHECK-NOT: !block.ptr
func.func @carried(%start: !block.ptr<f32>, %n: i32, %step: i32) -> !block.ptr<f32> {
  %end = scf.for %k = %step to %n step %step iter_args(%p = %start) -> !block.ptr<f32> : i32 {
    %next = block.addptr %p, %k : !block.ptr<f32>, i32
    scf.yield %next : !block.ptr<f32>
  }
  return %end : !block.ptr<f32>
}
