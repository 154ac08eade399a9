// The errors of the ops that access global memory.

// RUN: blockdsl-opt %s --split-input-file --verify-diagnostics

func.func @addptr_shapes(%p: tensor<6x!block.ptr<f32>>, %i: tensor<8xi32>) {
  // expected-error @below {{all non-scalar operands/results must have the same shape}}
  %0 = block.addptr %p, %i : tensor<6x!block.ptr<f32>>, tensor<8xi32>
  return
}

// -----

func.func @ptr_cast_narrow(%p: !block.ptr<f32>) {
  // expected-error @below {{must be pointer, i64 byte address, or a block of either}}
  %0 = block.ptr_cast %p : !block.ptr<f32> -> i32
  return
}

// -----

func.func @load_other_type(%p: tensor<6x!block.ptr<f32>>) {
  // expected-error @below {{cannot access 'f16' through 'tensor<6x!block.ptr<f32>>'}}
  %0 = block.load %p : tensor<6x!block.ptr<f32>> -> tensor<6xf16>
  return
}

// -----

func.func @load_bool(%p: i64) {
  // expected-error @below {{cannot access 'i1' through 'i64'}}
  %0 = block.load %p : i64 -> i1
  return
}

// -----

func.func @load_shape(%p: tensor<6x!block.ptr<f32>>) {
  // expected-error @below {{expected the address to have shape [8]}}
  %0 = block.load %p : tensor<6x!block.ptr<f32>> -> tensor<8xf32>
  return
}

// -----

func.func @load_axis(%p: tensor<6x!block.ptr<f32>>) {
  // expected-error @below {{axis 1 is outside rank 1}}
  %0 = block.load %p {axis = 1} : tensor<6x!block.ptr<f32>> -> tensor<6xf32>
  return
}

// -----

func.func @load_width(%p: tensor<6x!block.ptr<f32>>) {
  // expected-error @below {{the width must be a power of two that divides the axis}}
  %0 = block.load %p {axis = 0, width = 4} : tensor<6x!block.ptr<f32>> -> tensor<6xf32>
  return
}

// -----

func.func @store_mask(%p: tensor<6x!block.ptr<f32>>, %x: tensor<6xf32>, %m: i1) {
  // expected-error @below {{the mask has the value's shape}}
  "block.store"(%p, %x, %m) : (tensor<6x!block.ptr<f32>>, tensor<6xf32>, i1) -> ()
  return
}

// -----

func.func @store_scalar_to_block(%p: tensor<6x!block.ptr<f32>>, %x: f32) {
  // expected-error @below {{expected the address to have shape []}}
  block.store %p, %x : tensor<6x!block.ptr<f32>>, f32
  return
}

// -----

func.func @tile_strides(%p: i64, %s: i64, %n: i32) {
  // expected-error @below {{needs a stride and a limit for each axis}}
  %0 = block.load_tile %p strides[%s] limits[%n, %n] : i64 -> tensor<3x80xf32>
  return
}

// -----

func.func @tile_of_pointers(%p: tensor<6x!block.ptr<f32>>, %x: tensor<6xf32>, %s: i64, %n: i32) {
  // expected-error @below {{expected the address to have shape []}}
  block.store_tile %p, %x strides[%s] limits[%n] : tensor<6x!block.ptr<f32>>, tensor<6xf32>
  return
}

// -----

func.func @atomic_xor_of_floats(%p: !block.ptr<f32>, %x: f32) {
  // expected-error @below {{cannot xor 'f32'}}
  %0 = block.atomic xor %p, %x relaxed gpu : !block.ptr<f32>, f32
  return
}

// -----

func.func @atomic_fp8(%p: !block.ptr<f8E5M2>, %x: f8E5M2) {
  // expected-error @below {{cannot add 'f8E5M2'}}
  %0 = block.atomic add %p, %x relaxed gpu : !block.ptr<f8E5M2>, f8E5M2
  return
}

// -----

func.func @atomic_cas_type(%p: !block.ptr<i32>, %x: i64) {
  // expected-error @below {{cannot access 'i64' through '!block.ptr<i32>'}}
  %0 = block.atomic_cas %p, %x, %x acq_rel gpu : !block.ptr<i32>, i64
  return
}

// -----

func.func @cache_operator_of_a_store(%p: !block.ptr<i32>) {
  // expected-error @below {{cannot have the cache operator wt}}
  %0 = block.load %p {cache = #block.cache<wt>} : !block.ptr<i32> -> i32
  return
}

// -----

func.func @cache_operator_of_a_load(%p: !block.ptr<i32>, %x: i32) {
  // expected-error @below {{cannot have the cache operator ca}}
  block.store %p, %x {cache = #block.cache<ca>} : !block.ptr<i32>, i32
  return
}

// -----

func.func @root_too_large(%p: i64) {
  // expected-error @below {{has a root that is no argument of its kernel}}
  %0 = block.load %p {root = 1} : i64 -> f32
  return
}

// -----

func.func @negative_root(%p: i64) {
  // expected-error @below {{has a root that is no argument of its kernel}}
  %0 = block.load %p {root = -1} : i64 -> f32
  return
}
