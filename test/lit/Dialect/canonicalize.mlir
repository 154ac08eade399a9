// RUN: blockdsl-opt %s --canonicalize | FileCheck %s

// CHECK-LABEL: func @constant_through_views
// CHECK-NEXT: %[[C:.+]] = arith.constant dense<2.000000e+00> : tensor<2x6xf32>
// CHECK-NEXT: return %[[C]]
func.func @constant_through_views() -> tensor<2x6xf32> {
  %two = arith.constant 2.0 : f32
  %0 = block.splat %two : tensor<3xf32>
  %1 = block.expand_dims %0 axis 1 : tensor<3xf32> -> tensor<3x1xf32>
  %2 = block.broadcast %1 : tensor<3x1xf32> -> tensor<3x8xf32>
  %3 = block.permute %2 [1, 0] : tensor<3x8xf32> -> tensor<8x3xf32>
  %4 = block.slice %3 starts [0, 0] steps [2, 1] : tensor<8x3xf32> -> tensor<4x3xf32>
  %5 = block.reshape %4 : tensor<4x3xf32> -> tensor<2x6xf32>
  return %5 : tensor<2x6xf32>
}

// CHECK-LABEL: func @splat_through_views
// CHECK-NEXT: %[[S:.+]] = block.splat %arg0 : tensor<2x6xf32>
// CHECK-NEXT: return %[[S]]
func.func @splat_through_views(%s: f32) -> tensor<2x6xf32> {
  %0 = block.splat %s : tensor<3xf32>
  %1 = block.expand_dims %0 axis 1 : tensor<3xf32> -> tensor<3x1xf32>
  %2 = block.broadcast %1 : tensor<3x1xf32> -> tensor<3x8xf32>
  %3 = block.permute %2 [1, 0] : tensor<3x8xf32> -> tensor<8x3xf32>
  %4 = block.slice %3 starts [0, 0] steps [2, 1] : tensor<8x3xf32> -> tensor<4x3xf32>
  %5 = block.reshape %4 : tensor<4x3xf32> -> tensor<2x6xf32>
  return %5 : tensor<2x6xf32>
}

!square = tensor<4x4xf32>

// CHECK-LABEL: func @identities
// CHECK-NEXT: return %arg0
func.func @identities(%x: !square) -> !square {
  %0 = block.broadcast %x : !square -> !square
  %1 = block.reshape %0 : !square -> !square
  %2 = block.permute %1 [0, 1] : !square -> !square
  %3 = block.slice %2 starts [0, 0] steps [1, 1] : !square -> !square
  %4 = block.concat %3 axis 0 : !square -> !square
  return %4 : !square
}

// CHECK-LABEL: func @same_type_is_not_an_identity
// CHECK-NEXT: block.permute %arg0 [1, 0]
// CHECK-NEXT: block.slice %{{.+}} starts [3, 0] steps [-1, 1]
func.func @same_type_is_not_an_identity(%x: !square) -> !square {
  %0 = block.permute %x [1, 0] : !square -> !square
  %1 = block.slice %0 starts [3, 0] steps [-1, 1] : !square -> !square
  return %1 : !square
}

// CHECK-LABEL: func @two_in_a_row
// CHECK-NEXT: %[[B:.+]] = block.broadcast %arg0 : tensor<1x1xf32> -> tensor<6x5xf32>
// CHECK-NEXT: %[[R:.+]] = block.reshape %[[B]] : tensor<6x5xf32> -> tensor<2x3x5xf32>
// CHECK-NEXT: block.permute %[[R]] [2, 1, 0] : tensor<2x3x5xf32> -> tensor<5x3x2xf32>
// CHECK-NEXT: return
func.func @two_in_a_row(%x: tensor<1x1xf32>) -> tensor<5x3x2xf32> {
  %0 = block.broadcast %x : tensor<1x1xf32> -> tensor<6x1xf32>
  %1 = block.broadcast %0 : tensor<6x1xf32> -> tensor<6x5xf32>
  %2 = block.reshape %1 : tensor<6x5xf32> -> tensor<30xf32>
  %3 = block.reshape %2 : tensor<30xf32> -> tensor<2x3x5xf32>
  %4 = block.permute %3 [1, 2, 0] : tensor<2x3x5xf32> -> tensor<3x5x2xf32>
  %5 = block.permute %4 [1, 0, 2] : tensor<3x5x2xf32> -> tensor<5x3x2xf32>
  return %5 : tensor<5x3x2xf32>
}

// CHECK-LABEL: func @items
// CHECK-NEXT: %[[C:.+]] = arith.constant 7 : i32
// CHECK-NEXT: return %arg0, %[[C]]
func.func @items(%s: f32) -> (f32, i32) {
  %splat = block.splat %s : tensor<1x1xf32>
  %0 = block.item %splat : tensor<1x1xf32>
  %constant = arith.constant dense<7> : tensor<1xi32>
  %1 = block.item %constant : tensor<1xi32>
  return %0, %1 : f32, i32
}

// CHECK-LABEL: func @pointers
// CHECK-NEXT: return %arg0
func.func @pointers(%p: !block.ptr<f32>) -> !block.ptr<f32> {
  %zero = arith.constant 0 : i32
  %0 = block.addptr %p, %zero : !block.ptr<f32>, i32
  %1 = block.ptr_cast %0 : !block.ptr<f32> -> i64
  %2 = block.ptr_cast %1 : i64 -> !block.ptr<f32>
  %3 = block.ptr_cast %2 : !block.ptr<f32> -> !block.ptr<f32>
  return %3 : !block.ptr<f32>
}

// CHECK-LABEL: func @sum_becomes_accumulator
// CHECK-NEXT: %[[D:.+]] = block.dot %arg0, %arg0, %arg1 tf32
// CHECK-NEXT: return %[[D]]
func.func @sum_becomes_accumulator(%a: !square, %x: !square) -> !square {
  %zero = arith.constant dense<0.0> : !square
  %0 = block.dot %a, %a, %zero tf32 : !square, !square -> !square
  %1 = arith.addf %x, %0 fastmath<contract> : !square
  return %1 : !square
}

// CHECK-LABEL: func @integer_sum_becomes_accumulator
// CHECK-NEXT: %[[D:.+]] = block.dot %arg0, %arg0, %arg1
// CHECK-NEXT: return %[[D]]
func.func @integer_sum_becomes_accumulator(%a: tensor<4x4xi8>, %x: tensor<4x4xi32>) -> tensor<4x4xi32> {
  %zero = arith.constant dense<0> : tensor<4x4xi32>
  %0 = block.dot %a, %a, %zero ieee : tensor<4x4xi8>, tensor<4x4xi8> -> tensor<4x4xi32>
  %1 = arith.addi %0, %x : tensor<4x4xi32>
  return %1 : tensor<4x4xi32>
}

// CHECK-LABEL: func @exact_sum_stays
// CHECK: block.dot
// CHECK-NEXT: arith.addf
func.func @exact_sum_stays(%a: !square, %x: !square) -> !square {
  %zero = arith.constant dense<0.0> : !square
  %0 = block.dot %a, %a, %zero ieee : !square, !square -> !square
  %1 = arith.addf %x, %0 : !square
  return %1 : !square
}

// CHECK-LABEL: func @bias_stays
// CHECK: block.dot
// CHECK-NEXT: arith.addf
func.func @bias_stays(%a: !square, %row: tensor<1x4xf32>) -> !square {
  %zero = arith.constant dense<0.0> : !square
  %bias = block.broadcast %row : tensor<1x4xf32> -> !square
  %0 = block.dot %a, %a, %zero ieee : !square, !square -> !square
  %1 = arith.addf %0, %bias fastmath<contract> : !square
  return %1 : !square
}

// CHECK-LABEL: func @store_absorbs_permute
// CHECK-NEXT: block.store_tile %arg0, %arg1 strides[%arg4, %arg2, %arg3] limits[%arg7, %arg5, %arg6] {axis = 0 : i64}
func.func @store_absorbs_permute(%p: !block.ptr<f32>, %x: tensor<2x3x5xf32>, %s0: i64, %s1: i64,
                                 %s2: i64, %n0: i32, %n1: i32, %n2: i32) {
  %0 = block.permute %x [1, 2, 0] : tensor<2x3x5xf32> -> tensor<3x5x2xf32>
  block.store_tile %p, %0 strides[%s0, %s1, %s2] limits[%n0, %n1, %n2] {axis = 2} : !block.ptr<f32>, tensor<3x5x2xf32>
  return
}

// CHECK-LABEL: func @masked_store_keeps_permute
// CHECK-NEXT: %[[T:.+]] = block.permute
// CHECK-NEXT: block.store_tile %arg0, %[[T]]
func.func @masked_store_keeps_permute(%p: !block.ptr<f32>, %x: !square, %s: i64, %n: i32,
                                      %m: tensor<4x4xi1>) {
  %0 = block.permute %x [1, 0] : !square -> !square
  block.store_tile %p, %0 strides[%s, %s] limits[%n, %n] mask %m : !block.ptr<f32>, !square
  return
}

// Of the ops whose results are unused, only those with effects stay.
// CHECK-LABEL: func @unused
// CHECK-NEXT: block.load volatile
// CHECK-NEXT: block.inline_ptx "mov
// CHECK-NEXT: block.atomic add
// CHECK-NEXT: return
func.func @unused(%p: !block.ptr<i32>, %x: i32) {
  %0 = block.load %p : !block.ptr<i32> -> i32
  %1 = block.load volatile %p : !block.ptr<i32> -> i32
  %2 = block.inline_ptx pure "mov.b32 $0, $1;", "=r,r" (%x) : (i32) -> i32
  %3 = block.inline_ptx "mov.b32 $0, $1;", "=r,r" (%x) : (i32) -> i32
  %4 = block.atomic add %p, %x relaxed gpu : !block.ptr<i32>, i32
  return
}

// CHECK-LABEL: func @mask_through_integers
// CHECK-NEXT: return %arg0
func.func @mask_through_integers(%mask: tensor<8xi1>) -> tensor<8xi1> {
  %zeros = arith.constant dense<0> : tensor<8xi32>
  %ones = arith.constant dense<1> : tensor<8xi32>
  %0 = arith.select %mask, %ones, %zeros : tensor<8xi1>, tensor<8xi32>
  %1 = arith.cmpi ne, %0, %zeros : tensor<8xi32>
  return %1 : tensor<8xi1>
}
