// The errors of the ops that compute.

// RUN: blockdsl-opt %s --split-input-file --verify-diagnostics

func.func @fourth_axis() {
  // expected-error @below {{attribute 'axis' failed to satisfy constraint}}
  %0 = block.program_id 3
  return
}

// -----

func.func @dot_inner_extents(%a: tensor<3x7xf16>, %b: tensor<8x5xf16>, %c: tensor<3x5xf32>) {
  // expected-error @below {{cannot multiply [3, 7] by [8, 5]}}
  %0 = block.dot %a, %b, %c ieee : tensor<3x7xf16>, tensor<8x5xf16> -> tensor<3x5xf32>
  return
}

// -----

func.func @dot_vectors(%a: tensor<7xf16>, %b: tensor<7xf16>, %c: tensor<1xf32>) {
  // expected-error @below {{cannot multiply [7] by [7]}}
  %0 = block.dot %a, %b, %c ieee : tensor<7xf16>, tensor<7xf16> -> tensor<1xf32>
  return
}

// -----

func.func @dot_batches(%a: tensor<2x3x7xf16>, %b: tensor<4x7x5xf16>, %c: tensor<2x3x5xf32>) {
  // expected-error @below {{cannot multiply [2, 3, 7] by [4, 7, 5]}}
  %0 = block.dot %a, %b, %c ieee : tensor<2x3x7xf16>, tensor<4x7x5xf16> -> tensor<2x3x5xf32>
  return
}

// -----

func.func @dot_mixed_types(%a: tensor<3x7xf16>, %b: tensor<7x5xbf16>, %c: tensor<3x5xf32>) {
  // expected-error @below {{cannot accumulate 'f16' times 'bf16' in 'f32'}}
  %0 = block.dot %a, %b, %c ieee : tensor<3x7xf16>, tensor<7x5xbf16> -> tensor<3x5xf32>
  return
}

// -----

func.func @dot_narrow_accumulator(%a: tensor<3x7xf16>, %b: tensor<7x5xf16>, %c: tensor<3x5xf16>) {
  // expected-error @below {{cannot accumulate 'f16' times 'f16' in 'f16'}}
  %0 = block.dot %a, %b, %c ieee : tensor<3x7xf16>, tensor<7x5xf16> -> tensor<3x5xf16>
  return
}

// -----

func.func @dot_accumulator_shape(%a: tensor<3x7xi8>, %b: tensor<7x5xi8>, %c: tensor<5x3xi32>) {
  // expected-error @below {{expected the accumulator to have shape [3, 5]}}
  %0 = block.dot %a, %b, %c ieee : tensor<3x7xi8>, tensor<7x5xi8> -> tensor<5x3xi32>
  return
}

// -----

func.func @reduce_results(%x: tensor<3x80xf32>) {
  // expected-error @below {{needs one result for each source}}
  %0:2 = block.reduce %x axis 1 {
  ^bb0(%a: f32, %b: f32):
    block.yield %a : f32
  } : tensor<3x80xf32> -> tensor<3xf32>, tensor<3xf32>
  return
}

// -----

func.func @reduce_axis(%x: tensor<3x80xf32>) {
  // expected-error @below {{axis 2 is outside rank 2}}
  %0 = block.reduce %x axis 2 {
  ^bb0(%a: f32, %b: f32):
    block.yield %a : f32
  } : tensor<3x80xf32> -> tensor<3xf32>
  return
}

// -----

func.func @reduce_keeps_axis(%x: tensor<3x80xf32>) {
  // expected-error @below {{expected the result to have shape [3]}}
  %0 = block.reduce %x axis 1 {
  ^bb0(%a: f32, %b: f32):
    block.yield %a : f32
  } : tensor<3x80xf32> -> tensor<3x1xf32>
  return
}

// -----

func.func @reduce_casts(%x: tensor<3x80xf32>) {
  // expected-error @below {{keeps the element types}}
  %0 = block.reduce %x axis 1 {
  ^bb0(%a: f32, %b: f32):
    block.yield %a : f32
  } : tensor<3x80xf32> -> tensor<3xf64>
  return
}

// -----

func.func @scan_drops_axis(%x: tensor<3x80xf32>) {
  // expected-error @below {{expected the result to have shape [3, 80]}}
  %0 = block.scan %x axis 1 {
  ^bb0(%a: f32, %b: f32):
    block.yield %a : f32
  } : tensor<3x80xf32> -> tensor<3xf32>
  return
}

// -----

func.func @combiner_arguments(%x: tensor<3x80xf32>) {
  // expected-error @below {{the combiner must take two groups of elements and yield one}}
  %0 = block.scan %x axis 1 {
  ^bb0(%a: f32):
    block.yield %a : f32
  } : tensor<3x80xf32> -> tensor<3x80xf32>
  return
}

// -----

func.func @combiner_reads_memory(%x: tensor<3x80xf32>, %p: !block.ptr<f32>) {
  %0 = block.reduce %x axis 1 {
  ^bb0(%a: f32, %b: f32):
    // expected-error @below {{cannot be in a combiner}}
    %c = block.load %p : !block.ptr<f32> -> f32
    block.yield %c : f32
  } : tensor<3x80xf32> -> tensor<3xf32>
  return
}

// -----

func.func @ptx_constraint_count(%x: i32) {
  // expected-error @below {{needs a result, and one constraint for each result and each input}}
  %0 = block.inline_ptx "mov.b32 $0, $1;", "=r" (%x) : (i32) -> i32
  return
}

// -----

func.func @ptx_constraint_width(%x: i32) {
  // expected-error @below {{constraint 'l' does not suit 'i32'}}
  %0 = block.inline_ptx "mov.b32 $0, $1;", "=r,l" (%x) : (i32) -> i32
  return
}

// -----

func.func @ptx_operand_number(%x: i32) {
  // expected-error @below {{each '$' must be followed by the number of a result or an input}}
  %0 = block.inline_ptx "mov.b32 $0, $2;", "=r,r" (%x) : (i32) -> i32
  return
}

// -----

func.func @multiple_of_zero(%x: i32) {
  // expected-error @below {{attribute 'factor' failed to satisfy constraint}}
  %0 = block.multiple_of %x, 0 : i32
  return
}

// -----

func.func @print_conversion(%x: i64) {
  // expected-error @below {{the format has no conversion for 'i64'}}
  block.print "%d" (%x) : i64
  return
}

// -----

func.func @print_too_few_values(%x: i32) {
  // expected-error @below {{the format has more conversions than there are values}}
  block.print "%d %s" (%x) : i32
  return
}

// -----

func.func @print_shapes(%x: tensor<8xi32>, %y: i32) {
  // expected-error @below {{expected the value to have shape [8]}}
  block.print "%d %d" (%x, %y) : tensor<8xi32>, i32
  return
}

// -----

func.func @assert_integer(%x: i32) {
  // expected-error @below {{must be i1 or block of i1}}
  block.assert %x, "nonzero" : i32
  return
}

// -----

func.func @histogram_of_floats(%x: tensor<8xf32>) {
  // expected-error @below {{takes i32 elements, and gives a vector of them}}
  %0 = block.histogram %x : tensor<8xf32> -> tensor<4xi32>
  return
}

// -----

func.func @histogram_wide_counts(%x: tensor<8xi32>) {
  // expected-error @below {{takes i32 elements, and gives a vector of them}}
  %0 = block.histogram %x : tensor<8xi32> -> tensor<4xi64>
  return
}

// -----

func.func @histogram_matrix_of_bins(%x: tensor<8xi32>) {
  // expected-error @below {{takes i32 elements, and gives a vector of them}}
  %0 = block.histogram %x : tensor<8xi32> -> tensor<2x2xi32>
  return
}

// -----

func.func @promise_about_floats(%x: tensor<8xf32>) {
  // expected-error @below {{takes integers or pointers}}
  %0 = block.promise %x multiple [4] contiguous [1] constant [1] : tensor<8xf32>
  return
}

// -----

func.func @promise_for_two_axes(%x: tensor<8xi32>) {
  // expected-error @below {{needs one positive number of each kind for each axis}}
  %0 = block.promise %x multiple [4, 4] contiguous [1] constant [1] : tensor<8xi32>
  return
}
