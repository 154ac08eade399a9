// RUN: blockdsl-opt %s --split-input-file --block-normalize-linalg --mlir-print-local-scope \
// RUN:   | FileCheck %s

// The pass takes one function without results, so `block.store` keeps each value alive.

// CHECK-LABEL: func @named_product
// CHECK-NOT: linalg.matmul
// CHECK: linalg.contract {{.+}} ins(%arg1, %arg2 : tensor<64x32xf16>, tensor<32x16xf16>) outs(%arg3 :
func.func @named_product(%p: tensor<64x16xi64>, %a: tensor<64x32xf16>, %b: tensor<32x16xf16>,
                         %c: tensor<64x16xf32>) {
  %r = linalg.matmul ins(%a, %b : tensor<64x32xf16>, tensor<32x16xf16>)
      outs(%c : tensor<64x16xf32>) -> tensor<64x16xf32>
  block.store %p, %r : tensor<64x16xi64>, tensor<64x16xf32>
  return
}

// -----

// What was fused into a factor becomes a map before the product.
// CHECK-LABEL: func @fused_factor
// CHECK: %[[LHS:.+]] = linalg.generic
// CHECK: math.exp
// CHECK: linalg.contract {{.+}} ins(%[[LHS]], %arg2 : {{.+}}
// CHECK-NOT: "reduction"
!square = tensor<16x16xf32>
func.func @fused_factor(%p: tensor<16x16xi64>, %a: !square, %b: !square, %c: !square) {
  %r = linalg.generic {
      indexing_maps = [affine_map<(k, m, n) -> (m, k)>, affine_map<(k, m, n) -> (k, n)>,
                       affine_map<(k, m, n) -> (m, n)>],
      iterator_types = ["reduction", "parallel", "parallel"]}
      ins(%a, %b : !square, !square) outs(%c : !square) {
  ^bb0(%x: f32, %y: f32, %sum: f32):
    %e = math.exp %x : f32
    %term = arith.mulf %y, %e : f32
    %next = arith.addf %term, %sum : f32
    linalg.yield %next : f32
  } -> !square
  block.store %p, %r : tensor<16x16xi64>, !square
  return
}

// -----

// CHECK-LABEL: func @convolution
// CHECK: tensor.extract %arg1
// CHECK: linalg.contract {{.+}} : tensor<16x24xf16>, tensor<24x32xf16>) outs({{.+}} : tensor<16x32xf32>)
func.func @convolution(%p: tensor<1x16x32xi64>, %x: tensor<1x18x8xf16>, %w: tensor<3x8x32xf16>,
                       %c: tensor<1x16x32xf32>) {
  %r = linalg.conv_1d_nwc_wcf ins(%x, %w : tensor<1x18x8xf16>, tensor<3x8x32xf16>)
      outs(%c : tensor<1x16x32xf32>) -> tensor<1x16x32xf32>
  block.store %p, %r : tensor<1x16x32xi64>, tensor<1x16x32xf32>
  return
}

// -----

// CHECK-LABEL: func @a_vector_is_no_matrix
// CHECK-NOT: linalg.contract
// CHECK: arith.mulf
// CHECK: linalg.reduce {{.+}} outs(%arg3 : tensor<16xf32>) dimensions = [1]
func.func @a_vector_is_no_matrix(%p: tensor<16xi64>, %a: tensor<16x8xf32>, %x: tensor<8xf32>,
                                 %c: tensor<16xf32>) {
  %r = linalg.matvec ins(%a, %x : tensor<16x8xf32>, tensor<8xf32>)
      outs(%c : tensor<16xf32>) -> tensor<16xf32>
  block.store %p, %r : tensor<16xi64>, tensor<16xf32>
  return
}

// -----

// CHECK-LABEL: func @two_axes
// CHECK: %[[ONCE:.+]] = linalg.reduce {{.*}}ins(%arg1 : tensor<4x8x16xi32>) {{.+}} dimensions = [0]
// CHECK: linalg.reduce {{.*}}ins(%[[ONCE]] : tensor<8x16xi32>) outs(%arg2 : tensor<8xi32>) dimensions = [1]
func.func @two_axes(%p: tensor<8xi64>, %x: tensor<4x8x16xi32>, %c: tensor<8xi32>) {
  %r = linalg.reduce { arith.maxsi } ins(%x : tensor<4x8x16xi32>) outs(%c : tensor<8xi32>)
      dimensions = [0, 2]
  block.store %p, %r : tensor<8xi64>, tensor<8xi32>
  return
}

// -----

// CHECK-LABEL: func @order_matters
// CHECK: scf.for {{.+}} iter_args(%[[SO_FAR:.+]] = %arg2)
// CHECK: linalg.generic {{.+}} ins(%[[SO_FAR]] :
// CHECK: arith.divf
// CHECK-NOT: linalg.reduce
func.func @order_matters(%p: tensor<8xi64>, %x: tensor<8x4xf32>, %c: tensor<8xf32>) {
  %r = linalg.reduce { arith.divf } ins(%x : tensor<8x4xf32>) outs(%c : tensor<8xf32>)
      dimensions = [1]
  block.store %p, %r : tensor<8xi64>, tensor<8xf32>
  return
}

// -----

// CHECK-LABEL: func @softmax
// CHECK: linalg.reduce
// CHECK: math.exp
// CHECK: linalg.reduce
// CHECK: arith.divf
// CHECK-NOT: linalg.softmax
func.func @softmax(%p: tensor<4x8xi64>, %x: tensor<4x8xf32>) {
  %r = linalg.softmax dimension(1) ins(%x : tensor<4x8xf32>)
      outs(%x : tensor<4x8xf32>) -> tensor<4x8xf32>
  block.store %p, %r : tensor<4x8xi64>, tensor<4x8xf32>
  return
}

// -----

// CHECK-LABEL: func @slices
// CHECK-NOT: {{tensor\.(pad|concat|[a-z]*_slice)}}
// CHECK: block.store
func.func @slices(%p: tensor<12xi64>, %x: tensor<8xf32>, %at: index, %other: f32) {
  %part = tensor.extract_slice %x[%at] [3] [2] : tensor<8xf32> to tensor<3xf32>
  %more = tensor.pad %part low[1] high[0] {
  ^bb0(%i: index):
    tensor.yield %other : f32
  } : tensor<3xf32> to tensor<4xf32>
  %patched = tensor.insert_slice %part into %x[1] [3] [1] : tensor<3xf32> into tensor<8xf32>
  %r = tensor.concat dim(0) %more, %patched : (tensor<4xf32>, tensor<8xf32>) -> tensor<12xf32>
  block.store %p, %r : tensor<12xi64>, tensor<12xf32>
  return
}

// -----

// CHECK: llvm.mlir.global internal constant @[[TABLE:.+]]("\01\02\03")
// CHECK-LABEL: func @dense
// CHECK: llvm.mlir.addressof @[[TABLE]]
// CHECK: block.load_tile {{.+}} -> tensor<3xi8>
func.func @dense(%p: tensor<3xi64>) {
  %r = arith.constant dense<[1, 2, 3]> : tensor<3xi8>
  block.store %p, %r : tensor<3xi64>, tensor<3xi8>
  return
}

// -----

// Not even the two maps are fused.
// CHECK-LABEL: func @normal_already
// CHECK-COUNT-2: linalg.generic
#same = affine_map<(i) -> (i)>
#map = {indexing_maps = [#same, #same], iterator_types = ["parallel"]}
func.func @normal_already(%p: tensor<8xi64>, %x: tensor<8xf32>) {
  %empty = tensor.empty() : tensor<8xf32>
  %y = linalg.generic #map ins(%x : tensor<8xf32>) outs(%empty : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %e = math.exp %in : f32
    linalg.yield %e : f32
  } -> tensor<8xf32>
  %r = linalg.generic #map ins(%y : tensor<8xf32>) outs(%empty : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    %e = arith.negf %in : f32
    linalg.yield %e : f32
  } -> tensor<8xf32>
  block.store %p, %r : tensor<8xi64>, tensor<8xf32>
  return
}

// -----

// Only the short last tile gets code of its own.
// CHECK-LABEL: func @uneven_tiles
// CHECK: scf.for
// CHECK: -> tensor<8xf32>
// CHECK: scf.yield
// CHECK: -> tensor<4xf32>
// CHECK-NOT: math.exp
// CHECK: block.store
func.func @uneven_tiles(%p: tensor<100xi64>, %x: tensor<100xf32>) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  %c100 = arith.constant 100 : index
  %r = scf.for %i = %c0 to %c100 step %c8 iter_args(%all = %x) -> tensor<100xf32> {
    %n = affine.min affine_map<(i) -> (100 - i, 8)>(%i)
    %tile = tensor.extract_slice %x[%i] [%n] [1] : tensor<100xf32> to tensor<?xf32>
    %e = linalg.exp ins(%tile : tensor<?xf32>) outs(%tile : tensor<?xf32>) -> tensor<?xf32>
    %next = tensor.insert_slice %e into %all[%i] [%n] [1] : tensor<?xf32> into tensor<100xf32>
    scf.yield %next : tensor<100xf32>
  }
  block.store %p, %r : tensor<100xi64>, tensor<100xf32>
  return
}
