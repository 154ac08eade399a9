// The errors of the ops that make and rearrange blocks.

// RUN: blockdsl-opt %s --split-input-file --verify-diagnostics

func.func @arange_matrix() {
  // expected-error @below {{gives a block of i32 of rank 1}}
  %0 = block.arange : tensor<2x2xi32>
  return
}

// -----

func.func @arange_i64() {
  // expected-error @below {{gives a block of i32 of rank 1}}
  %0 = block.arange : tensor<4xi64>
  return
}

// -----

func.func @broadcast_adds_axis(%x: tensor<80xf32>) {
  // expected-error @below {{keeps the rank}}
  %0 = block.broadcast %x : tensor<80xf32> -> tensor<3x80xf32>
  return
}

// -----

func.func @broadcast_long_axis(%x: tensor<3x80xf32>) {
  // expected-error @below {{cannot stretch axis 0 from 3 to 6}}
  %0 = block.broadcast %x : tensor<3x80xf32> -> tensor<6x80xf32>
  return
}

// -----

func.func @expand_dims_axis(%x: tensor<3x80xf32>) {
  // expected-error @below {{axis 3 is outside rank 3}}
  %0 = block.expand_dims %x axis 3 : tensor<3x80xf32> -> tensor<3x80x1xf32>
  return
}

// -----

func.func @expand_dims_result(%x: tensor<3x80xf32>) {
  // expected-error @below {{expected the result to have shape [1, 3, 80], but it is 'tensor<3x80x1xf32>'}}
  %0 = block.expand_dims %x axis 0 : tensor<3x80xf32> -> tensor<3x80x1xf32>
  return
}

// -----

func.func @reshape_count(%x: tensor<3x80xf32>) {
  // expected-error @below {{cannot turn 240 elements into 256}}
  %0 = block.reshape %x : tensor<3x80xf32> -> tensor<4x64xf32>
  return
}

// -----

func.func @reshape_casts(%x: tensor<3x80xf32>) {
  // expected-error @below {{requires the same element type}}
  %0 = block.reshape %x : tensor<3x80xf32> -> tensor<240xi32>
  return
}

// -----

func.func @permute_repeats_axis(%x: tensor<3x80xf32>) {
  // expected-error @below {{the order must name each axis once}}
  %0 = block.permute %x [0, 0] : tensor<3x80xf32> -> tensor<3x3xf32>
  return
}

// -----

func.func @permute_result(%x: tensor<3x80xf32>) {
  // expected-error @below {{expected the result to have shape [80, 3]}}
  %0 = block.permute %x [1, 0] : tensor<3x80xf32> -> tensor<3x80xf32>
  return
}

// -----

func.func @slice_rank(%x: tensor<3x80xf32>) {
  // expected-error @below {{needs a start, a step and a result extent for each axis}}
  %0 = block.slice %x starts [0] steps [1] : tensor<3x80xf32> -> tensor<3x80xf32>
  return
}

// -----

func.func @slice_past_end(%x: tensor<3x80xf32>) {
  // expected-error @below {{reaches outside axis 1}}
  %0 = block.slice %x starts [0, 2] steps [1, 2] : tensor<3x80xf32> -> tensor<3x40xf32>
  return
}

// -----

func.func @slice_before_start(%x: tensor<3x80xf32>) {
  // expected-error @below {{reaches outside axis 0}}
  %0 = block.slice %x starts [1, 0] steps [-1, 1] : tensor<3x80xf32> -> tensor<3x80xf32>
  return
}

// -----

func.func @concat_axis(%x: tensor<3x80xf32>) {
  // expected-error @below {{axis 2 is outside rank 2}}
  %0 = block.concat %x, %x axis 2 : tensor<3x80xf32>, tensor<3x80xf32> -> tensor<6x80xf32>
  return
}

// -----

func.func @concat_other_axis(%x: tensor<3x80xf32>, %y: tensor<2x64xf32>) {
  // expected-error @below {{expected the source to have shape [2, 80]}}
  %0 = block.concat %x, %y axis 0 : tensor<3x80xf32>, tensor<2x64xf32> -> tensor<5x80xf32>
  return
}

// -----

func.func @concat_total(%x: tensor<3x80xf32>) {
  // expected-error @below {{expected the result to have shape [6, 80]}}
  %0 = block.concat %x, %x axis 0 : tensor<3x80xf32>, tensor<3x80xf32> -> tensor<8x80xf32>
  return
}

// -----

func.func @gather_axis(%x: tensor<3x80xf32>, %i: tensor<3x7xi32>) {
  // expected-error @below {{axis -1 is outside rank 2}}
  %0 = block.gather %x[%i] axis -1 : tensor<3x80xf32>, tensor<3x7xi32> -> tensor<3x7xf32>
  return
}

// -----

func.func @gather_result(%x: tensor<3x80xf32>, %i: tensor<3x7xi32>) {
  // expected-error @below {{expected the result to have shape [3, 7]}}
  %0 = block.gather %x[%i] axis 1 : tensor<3x80xf32>, tensor<3x7xi32> -> tensor<3x80xf32>
  return
}

// -----

func.func @gather_float_indices(%x: tensor<3x80xf32>) {
  // expected-error @below {{needs integer indices}}
  %0 = block.gather %x[%x] axis 1 : tensor<3x80xf32>, tensor<3x80xf32> -> tensor<3x80xf32>
  return
}

// -----

func.func @gather_other_axis(%x: tensor<3x80xf32>, %i: tensor<4x7xi32>) {
  // expected-error @below {{expected the source to have shape [4, 80]}}
  %0 = block.gather %x[%i] axis 1 : tensor<3x80xf32>, tensor<4x7xi32> -> tensor<4x7xf32>
  return
}

// -----

func.func @item_of_many(%x: tensor<3x80xf32>) {
  // expected-error @below {{needs exactly one element}}
  %0 = block.item %x : tensor<3x80xf32>
  return
}
