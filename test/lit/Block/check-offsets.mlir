// RUN: blockdsl-opt %s --block-check-offsets --split-input-file | FileCheck %s

// CHECK-NOT: block.foreign_pointers

// The product is repeated in 64 bits. Where the two differ, the address moves by 2^58 bytes.
// CHECK-LABEL: func @product
// CHECK-DAG: %[[ROW:.+]] = arith.extsi %arg1 : i32 to i64
// CHECK-DAG: %[[STRIDE:.+]] = arith.extsi %arg2 : i32 to i64
// CHECK-DAG: %[[EXACT:.+]] = arith.muli %[[ROW]], %[[STRIDE]] : i64
// CHECK-DAG: %[[NARROW:.+]] = arith.muli %arg1, %arg2 : i32
// CHECK-DAG: %[[ACTUAL:.+]] = arith.extsi %[[NARROW]]
// CHECK: %[[SAME:.+]] = arith.cmpi eq, %[[ACTUAL]], %[[EXACT]]
// CHECK: %[[OFFSET:.+]] = arith.select %[[SAME]], %[[ACTUAL]], %c72057594037927936_i64
// CHECK: block.addptr %arg0, %[[OFFSET]]
func.func @product(%p: !block.ptr<f32>, %row: i32, %stride: i32) {
  %offset = arith.muli %row, %stride : i32
  %at = block.addptr %p, %offset : !block.ptr<f32>, i32
  return
}

// CHECK-LABEL: func @widened_too_late
// CHECK: arith.muli %{{.+}} : tensor<8xi64>
// CHECK: %[[OFFSET:.+]] = arith.select
// CHECK: block.addptr %arg0, %[[OFFSET]]
func.func @widened_too_late(%p: tensor<8x!block.ptr<f32>>, %stride: i32) {
  %rows = block.arange : tensor<8xi32>
  %strides = block.splat %stride : tensor<8xi32>
  %narrow = arith.muli %rows, %strides : tensor<8xi32>
  %wide = arith.extsi %narrow : tensor<8xi32> to tensor<8xi64>
  %at = block.addptr %p, %wide : tensor<8x!block.ptr<f32>>, tensor<8xi64>
  return
}

// CHECK-LABEL: func @unsigned_product_may_wrap
// CHECK-NEXT: arith.muli
// CHECK-NEXT: block.as_signed
// CHECK-NOT: arith.muli
// CHECK: return
func.func @unsigned_product_may_wrap(%p: !block.ptr<f32>, %key: i32, %factor: i32) {
  %hash = arith.muli %key, %factor : i32
  %offset = block.as_signed %hash : i32
  %at = block.addptr %p, %offset : !block.ptr<f32>, i32
  return
}

// CHECK-LABEL: func @already_wide
// CHECK-NEXT: %[[OFFSET:.+]] = arith.muli
// CHECK-NEXT: block.addptr %arg0, %[[OFFSET]]
func.func @already_wide(%p: !block.ptr<f32>, %row: i64, %stride: i64) {
  %offset = arith.muli %row, %stride : i64
  %at = block.addptr %p, %offset : !block.ptr<f32>, i64
  return
}

// -----

// The checker cannot know the bounds of an address that was an integer.
// CHECK: block.foreign_pointers
// CHECK-NEXT: func @from_an_integer
func.func @from_an_integer(%address: i64) {
  %p = block.ptr_cast %address : i64 -> !block.ptr<f32>
  return
}
