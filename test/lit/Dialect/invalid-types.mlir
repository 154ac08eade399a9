// The errors of the dialect's types and attributes.

// RUN: blockdsl-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{memory cannot hold 'i1'}}
func.func private @pointer_to_bool(!block.ptr<i1>)

// -----

// expected-error @below {{memory cannot hold '!block.ptr<f32>'}}
func.func private @pointer_to_pointer(!block.ptr<!block.ptr<f32>>)

// -----

// expected-error @below {{expected a matrix or a batch of them}}
func.func private @shared_vector(tensor<64xf16, #block.shared<[64], axis = 0, panel = 64>>)

// -----

// expected-error @below {{contiguous along a matrix axis}}
func.func private @shared_along_batch(tensor<8x8x8xf32, #block.shared<[8, 8, 8], axis = 0, panel = 8>>)

// -----

// expected-error @below {{the panel must be a power of two that divides the contiguous axis}}
func.func private @partial_panel(tensor<8x80xf16, #block.shared<[8, 80], axis = 1, panel = 64>>)

// -----

// expected-error @below {{this extent or stride is out of range}}
func.func private @empty_digit(tensor<8xf32, #block.layout<reg = [0:1 d0], lane = [], warp = []>>)

// -----

// expected-error @below {{expected an axis, such as d0}}
func.func private @digit_without_axis(tensor<8xf32, #block.layout<reg = [8:1 x], lane = [], warp = []>>)

// -----

func.func @dynamic_block(%s: f32) {
  // expected-error @below {{must be statically shaped, non-empty block}}
  %0 = block.splat %s : tensor<?xf32>
  return
}

// -----

func.func @empty_block(%s: f32) {
  // expected-error @below {{must be statically shaped, non-empty block}}
  %0 = block.splat %s : tensor<3x0xf32>
  return
}

// -----

func.func @rank_0_block(%s: f32) {
  // expected-error @below {{must be statically shaped, non-empty block}}
  %0 = block.splat %s : tensor<f32>
  return
}

// -----

func.func @huge_block(%s: f32) {
  // expected-error @below {{must be statically shaped, non-empty block}}
  %0 = block.splat %s : tensor<65536x65536xf32>
  return
}
