// RUN: blockdsl-opt %s --split-input-file --block-normalize-linalg --verify-diagnostics

func.func @dynamic(%p: i64, %x: tensor<8xf32>, %n: index) {
  // expected-error @below {{uses 'tensor<?xf32>', whose shape is not known when compiling}}
  %part = tensor.extract_slice %x[0] [%n] [1] : tensor<8xf32> to tensor<?xf32>
  %zero = arith.constant 0.0 : f32
  %start = tensor.from_elements %zero : tensor<f32>
  %sum = linalg.reduce { arith.addf } ins(%part : tensor<?xf32>) outs(%start : tensor<f32>)
      dimensions = [0]
  %r = tensor.extract %sum[] : tensor<f32>
  block.store %p, %r : i64, f32
  return
}

// -----

func.func @buffers(%x: f32, %buffer: memref<8xf32>) {
  // expected-error @below {{but a kernel computes on tensors and scalars}}
  linalg.fill ins(%x : f32) outs(%buffer : memref<8xf32>)
  return
}

// -----

func.func @too_large(%p: i64, %x: tensor<2048x1024xf32>, %i: index) {
  // expected-error @below {{a block has from 1 to 1048576 elements}}
  %r = tensor.extract %x[%i, %i] : tensor<2048x1024xf32>
  block.store %p, %r : i64, f32
  return
}

// -----

func.func @scattered(%p: tensor<8xi64>, %x: tensor<4xf32>, %c: tensor<8xf32>) {
  // expected-error @below {{writes a result through an indexing map that does more than permute}}
  %r = linalg.generic {indexing_maps = [affine_map<(i) -> (i)>, affine_map<(i) -> (i * 2)>],
                       iterator_types = ["parallel"]}
      ins(%x : tensor<4xf32>) outs(%c : tensor<8xf32>) {
  ^bb0(%in: f32, %out: f32):
    linalg.yield %in : f32
  } -> tensor<8xf32>
  block.store %p, %r : tensor<8xi64>, tensor<8xf32>
  return
}

// -----

func.func @side_effect(%p: i64, %x: tensor<4xf32>) {
  // expected-error @below {{has side effects in its body}}
  %r = linalg.map ins(%x : tensor<4xf32>) outs(%x : tensor<4xf32>) (%in: f32, %out: f32) {
    block.store %p, %in : i64, f32
    linalg.yield %in : f32
  }
  return
}

// -----

func.func @nested_tensor(%p: tensor<4xi64>, %x: f32) {
  %r = tensor.generate {
  ^bb0(%i: index):
    // expected-error @below {{makes a tensor within the computation of one element}}
    %all = tensor.splat %x : tensor<4xf32>
    %one = tensor.extract %all[%i] : tensor<4xf32>
    tensor.yield %one : f32
  } : tensor<4xf32>
  block.store %p, %r : tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @rows_and_columns(%p: tensor<4xi64>, %x: tensor<4x4xf32>, %c: tensor<4xf32>) {
  // expected-error @below {{reduces its results along different loops}}
  %r:2 = linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>,
                       affine_map<(i, j) -> (j)>],
      iterator_types = ["reduction", "reduction"]}
      ins(%x : tensor<4x4xf32>) outs(%c, %c : tensor<4xf32>, tensor<4xf32>) {
  ^bb0(%in: f32, %row: f32, %column: f32):
    %a = arith.addf %in, %column : f32
    %b = arith.addf %in, %row : f32
    linalg.yield %a, %b : f32, f32
  } -> (tensor<4xf32>, tensor<4xf32>)
  block.store %p, %r#0 : tensor<4xi64>, tensor<4xf32>
  return
}

// -----

func.func @unknown(%p: tensor<4xi64>, %x: tensor<8xf32>, %at: tensor<4x1xi32>) {
  // expected-error @below {{'tensor.gather' op has no lowering in a kernel}}
  %r = tensor.gather %x[%at] gather_dims([0]) : (tensor<8xf32>, tensor<4x1xi32>) -> tensor<4xf32>
  block.store %p, %r : tensor<4xi64>, tensor<4xf32>
  return
}
