// RUN: blockdsl-opt %s --block-convert-to-linalg --mlir-print-local-scope --split-input-file --verify-diagnostics | FileCheck %s

!matrix = tensor<3x80xf32>

// A scalar operand stays outside.
// CHECK-LABEL: func @elementwise
// CHECK: linalg.generic {{.+}} ins(%arg1, %arg2 :
// CHECK:   arith.select %arg0, %in, %in_0 : f32
// CHECK: linalg.generic {{.+}} ins(%arg3, %arg3 :
// CHECK:   arith.divsi %{{.+}} : i32
func.func @elementwise(%c: i1, %x: !matrix, %y: !matrix, %i: tensor<8xi32>) {
  %0 = arith.select %c, %x, %y : !matrix
  %1 = arith.divsi %i, %i : tensor<8xi32>
  return
}

// CHECK-LABEL: func @sources
// CHECK: linalg.generic {{.+}} outs(%{{.+}} : tensor<80xi32>)
// CHECK:   linalg.index 0
// CHECK: linalg.generic {{.+}} outs(%{{.+}} : tensor<3x80xf32>)
// CHECK:   linalg.yield %arg0
// CHECK: linalg.generic {{.+}} outs(%{{.+}} : tensor<3x80xf32>)
// CHECK:   arith.constant 1.000000e+00 : f32
func.func @sources(%s: f32) {
  %0 = block.arange : tensor<80xi32>
  %1 = block.splat %s : !matrix
  %2 = arith.constant dense<1.0> : !matrix
  return
}

// CHECK-LABEL: func @views
func.func @views(%x: tensor<3xf32>, %y: tensor<2x3x5xf32>, %z: tensor<1x20x1x3xf32>) {
  // CHECK: indexing_maps = [affine_map<(d0, d1) -> (d0)>, affine_map<(d0, d1) -> (d0, d1)>]
  %0 = block.expand_dims %x axis 1 : tensor<3xf32> -> tensor<3x1xf32>
  // CHECK: indexing_maps = [affine_map<(d0, d1) -> (d0, 0)>,
  %1 = block.broadcast %0 : tensor<3x1xf32> -> !matrix
  // CHECK: indexing_maps = [affine_map<(d0, d1, d2) -> (d2, d0, d1)>,
  %2 = block.permute %y [1, 2, 0] : tensor<2x3x5xf32> -> tensor<3x5x2xf32>
  // CHECK: indexing_maps = [affine_map<(d0, d1, d2) -> (0, d0, 0, d1)>,
  %3 = block.reshape %z : tensor<1x20x1x3xf32> -> tensor<20x3x1xf32>
  return
}

// CHECK-LABEL: func @reshapes
func.func @reshapes(%x: !matrix) {
  // CHECK: tensor.expand_shape %arg0 {{.+}} into tensor<3x5x16xf32>
  %0 = block.reshape %x : !matrix -> tensor<3x5x16xf32>
  // CHECK: tensor.collapse_shape {{.+}} into tensor<15x16xf32>
  %1 = block.reshape %0 : tensor<3x5x16xf32> -> tensor<15x16xf32>
  // CHECK: %[[FLAT:.+]] = tensor.collapse_shape %arg0 {{.+}} into tensor<240xf32>
  // CHECK: tensor.expand_shape %[[FLAT]] {{.+}} into tensor<10x24xf32>
  %2 = block.reshape %x : !matrix -> tensor<10x24xf32>
  return
}

// CHECK-LABEL: func @slice
// CHECK: %[[I:.+]] = linalg.index 0
// CHECK: %[[STEPS:.+]] = arith.muli %[[I]], %c-2
// CHECK: %[[AT:.+]] = arith.addi %[[STEPS]], %c79
// CHECK: tensor.extract %arg0[%[[AT]]]
func.func @slice(%x: tensor<80xf32>) {
  %0 = block.slice %x starts [79] steps [-2] : tensor<80xf32> -> tensor<40xf32>
  return
}

// CHECK-LABEL: func @concat
// CHECK: %[[A:.+]] = tensor.extract %arg0
// CHECK: %[[B:.+]] = tensor.extract %arg1
// CHECK: %[[FIRST:.+]] = arith.cmpi slt, %{{.+}}, %c3
// CHECK: arith.select %[[FIRST]], %[[A]], %[[B]]
func.func @concat(%x: tensor<3xf32>, %y: tensor<5xf32>) {
  %0 = block.concat %x, %y axis 0 : tensor<3xf32>, tensor<5xf32> -> tensor<8xf32>
  return
}

// CHECK-LABEL: func @gather_clamps
// CHECK: linalg.generic {{.+}} ins(%arg1 :
// CHECK:   arith.minsi %in, %c79
// CHECK:   arith.maxsi %{{.+}}, %c0
// CHECK:   tensor.extract %arg0
func.func @gather_clamps(%x: !matrix, %i: tensor<3x7xi32>) {
  %0 = block.gather %x[%i] axis 1 : !matrix, tensor<3x7xi32> -> tensor<3x7xf32>
  return
}

// CHECK-LABEL: func @dots
// CHECK: linalg.contract {{.+}} {block.tf32} ins(%arg0, %arg1 : {{.+}}) outs(%arg2 :
// CHECK: linalg.contract {{.+}}] ins(%arg0, %arg1 :
func.func @dots(%a: tensor<3x7xf32>, %b: tensor<7x5xf32>, %c: tensor<3x5xf32>) {
  %0 = block.dot %a, %b, %c tf32 : tensor<3x7xf32>, tensor<7x5xf32> -> tensor<3x5xf32>
  %1 = block.dot %a, %b, %c ieee : tensor<3x7xf32>, tensor<7x5xf32> -> tensor<3x5xf32>
  return
}

// A sum of negative zeros is a negative zero.
// CHECK-LABEL: func @sums
// CHECK: arith.constant -0.000000e+00 : f32
// CHECK: linalg.reduce {{.*}}ins(%arg0 : {{.+}} dimensions = [1]
// CHECK: arith.constant -2147483648 : i32
// CHECK: %[[MOST:.+]] = linalg.reduce {{.*}}ins(%arg1 : {{.+}} : tensor<i32>) dimensions = [0]
// CHECK: tensor.extract %[[MOST]][]
func.func @sums(%x: !matrix, %i: tensor<80xi32>) {
  %0 = block.reduce %x axis 1 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : !matrix -> tensor<3xf32>
  %1 = block.reduce %i axis 0 {
  ^bb0(%a: i32, %b: i32):
    %c = arith.maxsi %a, %b : i32
    block.yield %c : i32
  } : tensor<80xi32> -> i32
  return
}

// CHECK-LABEL: func @no_identity
// CHECK-NEXT: block.reduce
// CHECK: block.scan
func.func @no_identity(%x: !matrix) {
  %0 = block.reduce %x axis 1 {
  ^bb0(%a: f32, %b: f32):
    %less = arith.cmpf olt, %a, %b : f32
    %c = arith.select %less, %a, %b : f32
    block.yield %c : f32
  } : !matrix -> tensor<3xf32>
  %1 = block.scan %x axis 1 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : !matrix -> !matrix
  return
}

// Fusion may copy a generic's body, so only pure PTX goes into one.
// CHECK-LABEL: func @inline_ptx
// CHECK: block.inline_ptx pure {{.+}} : (i32) -> i32
// CHECK: block.inline_ptx {{.+}} : (tensor<8xi32>) -> tensor<8xi32>
func.func @inline_ptx(%x: tensor<8xi32>) {
  %0 = block.inline_ptx pure "mov.b32 $0, $1;", "=r,r" (%x) : (tensor<8xi32>) -> tensor<8xi32>
  %1 = block.inline_ptx "mov.b32 $0, $1;", "=r,r" (%x) : (tensor<8xi32>) -> tensor<8xi32>
  return
}

// -----

func.func @pointers(%p: !block.ptr<f32>) {
  // expected-error @below {{gives pointers: run --block-lower-pointers first}}
  %0 = block.splat %p : tensor<8x!block.ptr<f32>>
  return
}

// -----

func.func @recursive() {
  // expected-error @below {{must be inlined first}}
  call @recursive() : () -> ()
  return
}
