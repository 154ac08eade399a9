// RUN: blockdsl-opt %s --block-convert-to-linalg --block-fuse --block-select-mma --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
!thin = tensor<16x64xf32>

// Loaded operands go to shared memory, contiguous as they were in global memory, once both
// loads are under way.
// CHECK-LABEL: func @loaded_operands
// CHECK-COUNT-2: block.load
// CHECK-DAG: %[[A:.+]] = block.convert {{.+}} #block.shared<[64, 64], axis = 1, panel = 64>
// CHECK-DAG: %[[B:.+]] = block.convert {{.+}} #block.shared<[64, 64], axis = 0, panel = 64>
// CHECK: block.mma warpgroup %[[A]], %[[B]], %arg1 warps [4, 1]
func.func @loaded_operands(%p: tensor<64x64xi64>, %c: !acc) -> !acc {
  %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
  %b = block.load %p {axis = 0} : tensor<64x64xi64> -> !tile
  %d = block.dot %a, %b, %c ieee : !tile, !tile -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @computed_lhs_stays_in_registers
// CHECK: %[[B:.+]] = block.convert %arg1
// CHECK: block.mma warpgroup %arg0, %[[B]] transposed, %arg2
func.func @computed_lhs_stays_in_registers(%a: !tile, %b: !tile, %c: !acc) -> !acc {
  %turned = block.permute %b [1, 0] : !tile -> !tile
  %d = block.dot %a, %turned, %c ieee : !tile, !tile -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @invariant_lhs_stays_in_registers
// CHECK: %[[A:.+]] = block.load
// CHECK: scf.for
// CHECK:   block.mma warpgroup %[[A]],
func.func @invariant_lhs_stays_in_registers(%p: tensor<64x64xi64>, %c: !acc, %n: i32, %step: i32) -> !acc {
  %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
  %sum = scf.for %k = %step to %n step %step iter_args(%acc = %c) -> !acc : i32 {
    %b = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
    %d = block.dot %a, %b, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  return %sum : !acc
}

// wgmma transposes only 16-bit elements, so this operand must be contiguous along K.
// CHECK-LABEL: func @tf32
// CHECK: block.convert {{.+}} #block.shared<[64, 64], axis = 0, panel = 32>
// CHECK: block.mma warpgroup
func.func @tf32(%p: tensor<64x64xi64>, %c: !acc) -> !acc {
  %b = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %d = block.dot %c, %b, %c tf32 : !acc, !acc -> !acc
  return %d : !acc
}

// The transposed product takes the converted operand from registers.
// CHECK-LABEL: func @unpacked_rhs_swaps
// CHECK: %[[A:.+]] = block.convert {{.+}} -> tensor<16x64xf16, #block.shared
// CHECK-NOT: block.convert
// CHECK: block.mma warpgroup %{{.+}}, %[[A]] transposed, {{.+}} : tensor<64x64xf16>, {{.+}} -> tensor<64x16xf32>
func.func @unpacked_rhs_swaps(%p: tensor<16x64xi64>, %q: tensor<64x64xi64>, %c: !thin) -> !thin {
  %a = block.load %p {axis = 1} : tensor<16x64xi64> -> tensor<16x64xf16>
  %bytes = block.load %q {axis = 1} : tensor<64x64xi64> -> tensor<64x64xi8>
  %b = arith.sitofp %bytes : tensor<64x64xi8> to !tile
  %d = block.dot %a, %b, %c ieee : tensor<16x64xf16>, !tile -> !thin
  return %d : !thin
}

// CHECK-LABEL: func @turned_rhs_swaps
// CHECK: %[[A:.+]] = block.convert {{.+}} #block.shared<[64, 64], axis = 1, panel = 32>
// CHECK-NOT: block.convert
// CHECK: block.mma warpgroup %{{.+}}, %[[A]] transposed, {{.+}} : tensor<64x64xf32>,
func.func @turned_rhs_swaps(%p: tensor<64x64xi64>, %c: !acc) -> !acc {
  %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %b = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %d = block.dot %a, %b, %c tf32 : !acc, !acc -> !acc
  return %d : !acc
}

// wgmma needs 64 rows, and only 8 columns.
// CHECK-LABEL: func @thin_lhs_swaps
// CHECK: block.mma warpgroup %{{.+}} transposed, %{{.+}} transposed, {{.+}} -> tensor<64x16xf32>
func.func @thin_lhs_swaps(%p: tensor<16x64xi64>, %q: tensor<64x64xi64>, %c: !thin) -> !thin {
  %a = block.load %p {axis = 1} : tensor<16x64xi64> -> tensor<16x64xf16>
  %b = block.load %q {axis = 1} : tensor<64x64xi64> -> !tile
  %d = block.dot %a, %b, %c ieee : tensor<16x64xf16>, !tile -> !thin
  return %d : !thin
}

// The second dot would have to turn the first's result again.
// CHECK-LABEL: func @chain_does_not_swap
// CHECK: block.mma warpgroup %{{[0-9]+}}, %{{[0-9]+}}, %arg1
func.func @chain_does_not_swap(%p: tensor<64x64xi64>, %c: !acc) -> !acc {
  %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %b = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %first = block.dot %a, %b, %c tf32 : !acc, !acc -> !acc
  %second = block.dot %first, %b, %c tf32 : !acc, !acc -> !acc
  return %second : !acc
}

// CHECK-LABEL: func @computed_lhs_does_not_swap
// CHECK: block.mma warpgroup %arg0,
func.func @computed_lhs_does_not_swap(%a: !tile, %p: tensor<64x64xi64>, %c: !acc) -> !acc {
  %bytes = block.load %p {axis = 1} : tensor<64x64xi64> -> tensor<64x64xi8>
  %b = arith.sitofp %bytes : tensor<64x64xi8> to !tile
  %d = block.dot %a, %b, %c ieee : !tile, !tile -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @exact_f32
// CHECK: block.mma fma
func.func @exact_f32(%x: !acc) -> !acc {
  // expected-remark @below {{this dot uses FMA: tensor cores do not take exact 'f32'}}
  %d = block.dot %x, %x, %x ieee : !acc, !acc -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @odd_shape_is_padded
// CHECK: block.convert %arg1 : tensor<7x5xf16> -> tensor<7x5xf16, #block.shared<[16, 16],
// CHECK: block.mma warp %
func.func @odd_shape_is_padded(%a: tensor<3x7xf16>, %b: tensor<7x5xf16>, %c: tensor<3x5xf32>) -> tensor<3x5xf32> {
  // expected-remark @below {{this dot uses mma.sync: wgmma needs warps, M, N and K to be multiples of 4, 64, 8 and 16}}
  %d = block.dot %a, %b, %c ieee : tensor<3x7xf16>, tensor<7x5xf16> -> tensor<3x5xf32>
  return %d : tensor<3x5xf32>
}

// CHECK-LABEL: func @reshape_is_one_conversion
// CHECK-NEXT: %[[Y:.+]] = block.convert %arg0 : tensor<12x80xf32> -> tensor<15x64xf32>
// CHECK-NEXT: return %[[Y]]
func.func @reshape_is_one_conversion(%x: tensor<12x80xf32>) -> tensor<15x64xf32> {
  %y = block.reshape %x : tensor<12x80xf32> -> tensor<15x64xf32>
  return %y : tensor<15x64xf32>
}

// CHECK-LABEL: func @reverse_scan
// CHECK: tensor.extract %arg0
// CHECK: %[[SUMS:.+]] = block.scan %{{.+}} axis 0 {
// CHECK: tensor.extract %[[SUMS]]
func.func @reverse_scan(%x: tensor<80xf32>) -> tensor<80xf32> {
  %y = block.scan %x axis 0 reverse {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : tensor<80xf32> -> tensor<80xf32>
  return %y : tensor<80xf32>
}

// -----

!tile = tensor<64x64xf16>
!fp8 = tensor<64x64xf8E4M3FN>
!acc = tensor<64x64xf32>
!thin = tensor<16x64xf32>

module attributes {block.target = "sm_80"} {
  // A square share for each warp is the least to read.
  // CHECK-LABEL: func @ampere
  // CHECK: block.mma warp {{.+}} warps [2, 2]
  func.func @ampere(%p: tensor<64x64xi64>, %c: !acc) -> !acc {
    %x = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
    %d = block.dot %x, %x, %c ieee : !tile, !tile -> !acc
    return %d : !acc
  }

  // Whole rows stay in a warp, so that the first result can be the second's operand.
  // CHECK-LABEL: func @chain
  // CHECK-COUNT-2: block.mma warp {{.+}} warps [4, 1]
  func.func @chain(%p: tensor<64x64xi64>, %c: !acc) -> !acc {
    %x = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
    %first = block.dot %x, %x, %c ieee : !tile, !tile -> !acc
    %narrow = arith.truncf %first : !acc to !tile
    %second = block.dot %narrow, %x, %c ieee : !tile, !tile -> !acc
    return %second : !acc
  }

  // CHECK-LABEL: func @unpacked_rhs_stays_in_registers
  // CHECK: block.mma warp {{.+}} warps [1, 4] : tensor<16x64xf16, #block.shared<{{.+}}>>, tensor<64x64xf16> ->
  func.func @unpacked_rhs_stays_in_registers(%p: tensor<16x64xi64>, %q: tensor<64x64xi64>, %c: !thin) -> !thin {
    %a = block.load %p {axis = 1} : tensor<16x64xi64> -> tensor<16x64xf16>
    %bytes = block.load %q {axis = 1} : tensor<64x64xi64> -> tensor<64x64xi8>
    %b = arith.sitofp %bytes : tensor<64x64xi8> to !tile
    %d = block.dot %a, %b, %c ieee : tensor<16x64xf16>, !tile -> !thin
    return %d : !thin
  }

  // CHECK-LABEL: func @warps_share_their_columns
  // CHECK: block.mma warp {{.+}} warps [2, 2] : {{.+}}>>, tensor<64x64xf16, #block.shared
  func.func @warps_share_their_columns(%p: tensor<64x64xi64>, %c: !acc) -> !acc {
    %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
    %bytes = block.load %p {axis = 1} : tensor<64x64xi64> -> tensor<64x64xi8>
    %b = arith.sitofp %bytes : tensor<64x64xi8> to !tile
    %d = block.dot %a, %b, %c ieee : !tile, !tile -> !acc
    return %d : !acc
  }

  // CHECK-LABEL: func @fp8_is_widened
  // CHECK-COUNT-2: arith.extf %{{.+}} : f8E4M3FN to f16
  // CHECK: block.mma warp {{.+}} : tensor<64x64xf16>, tensor<64x64xf16,
  func.func @fp8_is_widened(%a: !fp8, %b: !fp8, %c: !acc) -> !acc {
    %d = block.dot %a, %b, %c ieee : !fp8, !fp8 -> !acc
    return %d : !acc
  }
}
