// RUN: blockdsl-opt %s --block-convert-to-linalg --block-fuse --mlir-print-local-scope | FileCheck %s

!square = tensor<16x16xf32>

// CHECK-LABEL: func @chain
// CHECK: linalg.generic {{.+}} ins(%arg0 : tensor<16x16xf32>)
// CHECK-NEXT: ^bb0
// CHECK-NEXT: math.exp
// CHECK-NEXT: arith.mulf
// CHECK-NEXT: arith.truncf
// CHECK-NOT: linalg.generic
func.func @chain(%x: !square) -> tensor<16x16xf16> {
  %0 = math.exp %x : !square
  %1 = arith.mulf %0, %x : !square
  %2 = arith.truncf %1 : !square to tensor<16x16xf16>
  return %2 : tensor<16x16xf16>
}

// CHECK-LABEL: func @views_become_maps
// CHECK: linalg.generic {indexing_maps = [affine_map<(d0, d1) -> (d1, d0)>, affine_map<(d0, d1) -> (d0)>,
// CHECK-SAME: ins(%arg0, %arg1 :
// CHECK-NOT: linalg.generic
func.func @views_become_maps(%x: !square, %y: tensor<16xf32>) -> !square {
  %turned = block.permute %x [1, 0] : !square -> !square
  %column = block.expand_dims %y axis 1 : tensor<16xf32> -> tensor<16x1xf32>
  %columns = block.broadcast %column : tensor<16x1xf32> -> !square
  %sum = arith.addf %turned, %columns : !square
  return %sum : !square
}

// CHECK-LABEL: func @indices_are_copied
// CHECK: linalg.generic {{.+}} ins(%arg0 : tensor<16xi32>)
// CHECK:   linalg.index 0
// CHECK:   arith.addi
// CHECK: linalg.generic {{.+}} ins(%arg0 : tensor<16xi32>)
// CHECK:   linalg.index 0
// CHECK:   arith.muli
func.func @indices_are_copied(%x: tensor<16xi32>) -> (tensor<16xi32>, tensor<16xi32>) {
  %i = block.arange : tensor<16xi32>
  %0 = arith.addi %x, %i : tensor<16xi32>
  %1 = arith.muli %x, %i : tensor<16xi32>
  return %0, %1 : tensor<16xi32>, tensor<16xi32>
}

// CHECK-LABEL: func @not_into_two_users
// CHECK: math.exp
// CHECK-NEXT: linalg.yield
// CHECK-NOT: math.exp
func.func @not_into_two_users(%x: !square) -> (!square, !square) {
  %e = math.exp %x : !square
  %0 = arith.addf %e, %x : !square
  %1 = arith.mulf %e, %x : !square
  return %0, %1 : !square, !square
}

// CHECK-LABEL: func @not_across_a_broadcast
// CHECK: math.exp
// CHECK-NEXT: linalg.yield
// CHECK-NEXT: } -> tensor<16x1xf32>
func.func @not_across_a_broadcast(%x: !square, %y: tensor<16x1xf32>) -> !square {
  %e = math.exp %y : tensor<16x1xf32>
  %columns = block.broadcast %e : tensor<16x1xf32> -> !square
  %product = arith.mulf %x, %columns : !square
  return %product : !square
}

// CHECK-LABEL: func @not_into_a_loop
// CHECK: math.exp
// CHECK: scf.for
// CHECK-NOT: math.exp
func.func @not_into_a_loop(%x: !square, %n: i32, %step: i32) -> !square {
  %e = math.exp %x : !square
  %total = scf.for %k = %step to %n step %step iter_args(%sum = %x) -> !square : i32 {
    %next = arith.addf %sum, %e : !square
    scf.yield %next : !square
  }
  return %total : !square
}

// The transpose folds into the product, and the arithmetic does not.
// CHECK-LABEL: func @product
// CHECK: %[[E:.+]] = linalg.generic
// CHECK:   math.exp
// CHECK-NOT: linalg.generic
// CHECK: linalg.contract indexing_maps = [affine_map<(d0, d1, d2) -> (d0, d2)>, affine_map<(d0, d1, d2) -> (d1, d2)>,
// CHECK-SAME: ins(%[[E]], %arg1 :
func.func @product(%a: !square, %b: !square, %c: !square) -> !square {
  %e = math.exp %a : !square
  %turned = block.permute %b [1, 0] : !square -> !square
  %d = block.dot %e, %turned, %c ieee : !square, !square -> !square
  return %d : !square
}

// The cast stays, and works on the block as it lies.
// CHECK-LABEL: func @cast_of_a_transpose
// CHECK: %[[CAST:.+]] = linalg.generic {{.+}} ins(%arg0 : tensor<32x16xf32>) outs(%{{.+}} : tensor<32x16xf16>)
// CHECK:   arith.truncf
// CHECK: linalg.contract indexing_maps = [affine_map<(d0, d1, d2) -> (d2, d0)>, affine_map<(d0, d1, d2) -> (d2, d1)>,
// CHECK-SAME: ins(%[[CAST]], %arg1 :
func.func @cast_of_a_transpose(%a: tensor<32x16xf32>, %b: tensor<32x16xf16>, %c: !square) -> !square {
  %turned = block.permute %a [1, 0] : tensor<32x16xf32> -> tensor<16x32xf32>
  %halves = arith.truncf %turned : tensor<16x32xf32> to tensor<16x32xf16>
  %d = block.dot %halves, %b, %c ieee : tensor<16x32xf16>, tensor<32x16xf16> -> !square
  return %d : !square
}
