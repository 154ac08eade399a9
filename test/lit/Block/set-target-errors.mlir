// What the pipelines refuse to start from.

// RUN: blockdsl-opt %s --block-set-target --split-input-file --verify-diagnostics

// expected-error @below {{expected one public function}}
module {
  func.func @first() { return }
  func.func @second() { return }
}

// -----

// expected-error @below {{with scalar arguments and no results}}
module {
  func.func @block_argument(%x: tensor<8xf32>) { return }
}

// -----

// expected-error @below {{this file was written by a newer blockdsl}}
module attributes {block.version = 1000} {
  func.func @kernel() { return }
}

// -----

func.func @other_dialect() {
  // expected-error @below {{'gpu.thread_id' op cannot be part of a kernel}}
  %0 = gpu.thread_id x
  return
}

// -----

func.func @internal_op() {
  // expected-error @below {{'block.touch' op cannot be part of a kernel}}
  block.touch read
  return
}

// -----

func.func @other_type() {
  // expected-error @below {{uses 'i4', which is not a scalar or a block}}
  %0 = arith.constant 0 : i4
  return
}

// -----

// expected-error @below {{must have one block}}
func.func @two_blocks() {
  return
^unreachable:
  return
}
