// RUN: blockdsl-opt %s --block-distribute --split-input-file --verify-diagnostics

func.func @no_layout() {
  // expected-error @below {{run --block-assign-layouts first}}
  %0 = tensor.empty() : tensor<128xf32>
  return
}

// -----

func.func @layout_for_two_warps() {
  // expected-error @below {{and 4 warps}}
  %0 = tensor.empty() : tensor<64xf32, #block.layout<reg = [], lane = [32:1 d0], warp = [2:32 d0]>>
  return
}

// -----

func.func @not_linalg() {
  // expected-error @below {{has no lowering for a GPU thread}}
  %0 = block.arange : tensor<128xi32, #block.layout<reg = [], lane = [32:1 d0], warp = [4:32 d0]>>
  return
}

// -----

// expected-error @below {{expected one function}}
module {
}
