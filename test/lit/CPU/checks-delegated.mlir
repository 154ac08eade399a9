// RUN: blockdsl-opt %s --block-convert-to-linalg --block-lower-to-loops=check=true | FileCheck %s

// The checker itself moves the elements of a block of addresses. A masked load starts as `other`.
// CHECK-LABEL: func @delegated
// CHECK: %[[OTHER:.+]] = vector.broadcast %arg2
// CHECK: llvm.store %[[OTHER]]
// CHECK: %[[AT:.+]] = llvm.getelementptr %[[X:[a-z_0-9]+]][
// CHECK: llvm.store %arg2, %[[AT]]
// CHECK: llvm.ptrtoint %[[X]] :
// CHECK: call @blockdsl.check
// CHECK-NOT: llvm.load
// CHECK: llvm.ptrtoint %[[X]] :
// CHECK: call @blockdsl.check
// CHECK-NOT: llvm.store
func.func @delegated(%p: i64, %inside: i1, %fill: f32) {
  %at = block.splat %p : tensor<40xi64>
  %mask = block.splat %inside : tensor<40xi1>
  %other = block.splat %fill : tensor<40xf32>
  %x = block.load %at mask %mask other %other : tensor<40xi64> -> tensor<40xf32>
  block.store %at, %x : tensor<40xi64>, tensor<40xf32>
  return
}
