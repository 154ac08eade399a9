// RUN: blockdsl-opt %s --block-convert-to-linalg --block-select-mma --verify-diagnostics

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

func.func @no_plan(%p: tensor<64x64xi64>, %c: !acc) -> !acc {
  %x = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
  // expected-error @below {{has no plan: run --block-plan-schedule first}}
  %d = block.dot %x, %x, %c ieee : !tile, !tile -> !acc
  return %d : !acc
}
