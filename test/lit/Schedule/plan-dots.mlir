// Each dot's instruction, its split among the warps, and where its operands are.

// RUN: blockdsl-opt %s --block-convert-to-linalg --block-fuse --block-plan-schedule \
// RUN:   --split-input-file --verify-diagnostics=only-expected | FileCheck %s

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @loaded_operands
// CHECK: #block.dot_plan<kind = warpgroup, warps = [4, 1]>
func.func @loaded_operands(%p: tensor<64x64xi64>, %c: !acc, %out: i64, %s: i64, %e: i32) {
  %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
  %b = block.load %p {axis = 0} : tensor<64x64xi64> -> !tile
  %d = block.dot %a, %b, %c ieee : !tile, !tile -> !acc
  block.store_tile %out, %d strides[%s, %s] limits[%e, %e] : i64, !acc
  return
}

// -----

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @computed_lhs_stays_in_registers
// CHECK: #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>
func.func @computed_lhs_stays_in_registers(%a: !tile, %b: !tile, %c: !acc, %out: i64, %s: i64, %e: i32) {
  %turned = block.permute %b [1, 0] : !tile -> !tile
  %d = block.dot %a, %turned, %c ieee : !tile, !tile -> !acc
  block.store_tile %out, %d strides[%s, %s] limits[%e, %e] : i64, !acc
  return
}

// -----

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @invariant_lhs_stays_in_registers
// CHECK: #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>
func.func @invariant_lhs_stays_in_registers(%p: tensor<64x64xi64>, %c: !acc, %n: i32, %step: i32, %out: i64, %s: i64, %e: i32) {
  %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
  %sum = scf.for %k = %step to %n step %step iter_args(%acc = %c) -> !acc : i32 {
    %b = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
    %d = block.dot %a, %b, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %out, %sum strides[%s, %s] limits[%e, %e] : i64, !acc
  return
}

// -----

!tile = tensor<64x64xf16>
!thin = tensor<16x64xf32>

// The transposed product takes the converted operand from registers.
// CHECK-LABEL: func @unpacked_rhs_swaps
// CHECK: #block.dot_plan<kind = warpgroup, warps = [4, 1], swapped = true, lhs_in_registers = true>
func.func @unpacked_rhs_swaps(%p: tensor<16x64xi64>, %q: tensor<64x64xi64>, %c: !thin, %out: i64, %s: i64, %e: i32) {
  %a = block.load %p {axis = 1} : tensor<16x64xi64> -> tensor<16x64xf16>
  %bytes = block.load %q {axis = 1} : tensor<64x64xi64> -> tensor<64x64xi8>
  %b = arith.sitofp %bytes : tensor<64x64xi8> to !tile
  %d = block.dot %a, %b, %c ieee : tensor<16x64xf16>, !tile -> !thin
  block.store_tile %out, %d strides[%s, %s] limits[%e, %e] : i64, !thin
  return
}

// -----

!acc = tensor<64x64xf32>

// wgmma transposes only 16-bit elements.
// CHECK-LABEL: func @turned_rhs_swaps
// CHECK: #block.dot_plan<kind = warpgroup, warps = [4, 1], swapped = true, lhs_in_registers = true>
func.func @turned_rhs_swaps(%p: tensor<64x64xi64>, %c: !acc, %out: i64, %s: i64, %e: i32) {
  %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %b = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %d = block.dot %a, %b, %c tf32 : !acc, !acc -> !acc
  block.store_tile %out, %d strides[%s, %s] limits[%e, %e] : i64, !acc
  return
}

// -----

!tile = tensor<64x64xf16>
!thin = tensor<16x64xf32>

// wgmma needs 64 rows, and only 8 columns.
// CHECK-LABEL: func @thin_lhs_swaps
// CHECK: #block.dot_plan<kind = warpgroup, warps = [4, 1], swapped = true>
func.func @thin_lhs_swaps(%p: tensor<16x64xi64>, %q: tensor<64x64xi64>, %c: !thin, %out: i64, %s: i64, %e: i32) {
  %a = block.load %p {axis = 1} : tensor<16x64xi64> -> tensor<16x64xf16>
  %b = block.load %q {axis = 1} : tensor<64x64xi64> -> !tile
  %d = block.dot %a, %b, %c ieee : tensor<16x64xf16>, !tile -> !thin
  block.store_tile %out, %d strides[%s, %s] limits[%e, %e] : i64, !thin
  return
}

// -----

!lhs = tensor<16x64xf16>
!tile = tensor<64x64xf16>
!thin = tensor<16x64xf32>

// Steps of one sum are no chain.
// CHECK-LABEL: func @peeled_step_swaps_with_its_loop
// CHECK-COUNT-2: #block.dot_plan<kind = warpgroup, warps = [4, 1], swapped = true>
func.func @peeled_step_swaps_with_its_loop(%p: tensor<16x64xi64>, %q: tensor<64x64xi64>, %c: !thin, %n: i32, %step: i32, %out: i64, %s: i64, %e: i32) {
  %sum = scf.for %k = %step to %n step %step iter_args(%acc = %c) -> !thin : i32 {
    %a = block.load %p {axis = 1} : tensor<16x64xi64> -> !lhs
    %b = block.load %q {axis = 1} : tensor<64x64xi64> -> !tile
    %d = block.dot %a, %b, %acc ieee : !lhs, !tile -> !thin
    scf.yield %d : !thin
  }
  %x = block.load %p {axis = 1} : tensor<16x64xi64> -> !lhs
  %y = block.load %q {axis = 1} : tensor<64x64xi64> -> !tile
  %total = block.dot %x, %y, %sum ieee : !lhs, !tile -> !thin
  block.store_tile %out, %total strides[%s, %s] limits[%e, %e] : i64, !thin
  return
}

// -----

!lhs = tensor<16x64xf16>
!tile = tensor<64x64xf16>
!thin = tensor<16x64xf32>

// The result has the same type, but belongs to another sum.
// CHECK-LABEL: func @sum_that_becomes_an_operand_does_not_swap
// CHECK-COUNT-2: #block.dot_plan<kind = warp,
func.func @sum_that_becomes_an_operand_does_not_swap(%p: tensor<16x64xi64>, %q: tensor<64x64xi64>, %c: !thin, %n: i32, %step: i32, %out: i64, %s: i64, %e: i32) {
  %sum = scf.for %k = %step to %n step %step iter_args(%acc = %c) -> !thin : i32 {
    %a = block.load %p {axis = 1} : tensor<16x64xi64> -> !lhs
    %b = block.load %q {axis = 1} : tensor<64x64xi64> -> !tile
    %d = block.dot %a, %b, %acc ieee : !lhs, !tile -> !thin
    scf.yield %d : !thin
  }
  %x = arith.truncf %sum : !thin to !lhs
  %y = block.load %q {axis = 1} : tensor<64x64xi64> -> !tile
  %total = block.dot %x, %y, %c ieee : !lhs, !tile -> !thin
  block.store_tile %out, %total strides[%s, %s] limits[%e, %e] : i64, !thin
  return
}

// -----

!acc = tensor<64x64xf32>

// The second dot would have to turn the first's result again.
// CHECK-LABEL: func @chain_does_not_swap
// CHECK: #block.dot_plan<kind = warpgroup, warps = [4, 1]>
// CHECK: #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>
func.func @chain_does_not_swap(%p: tensor<64x64xi64>, %c: !acc, %out: i64, %s: i64, %e: i32) {
  %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %b = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %first = block.dot %a, %b, %c tf32 : !acc, !acc -> !acc
  %second = block.dot %first, %b, %c tf32 : !acc, !acc -> !acc
  block.store_tile %out, %second strides[%s, %s] limits[%e, %e] : i64, !acc
  return
}

// -----

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @computed_lhs_does_not_swap
// CHECK: #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>
func.func @computed_lhs_does_not_swap(%a: !tile, %p: tensor<64x64xi64>, %c: !acc, %out: i64, %s: i64, %e: i32) {
  %bytes = block.load %p {axis = 1} : tensor<64x64xi64> -> tensor<64x64xi8>
  %b = arith.sitofp %bytes : tensor<64x64xi8> to !tile
  %d = block.dot %a, %b, %c ieee : !tile, !tile -> !acc
  block.store_tile %out, %d strides[%s, %s] limits[%e, %e] : i64, !acc
  return
}

// -----

!acc = tensor<64x64xf32>

// CHECK-LABEL: func @exact_f32
// CHECK: #block.dot_plan<kind = fma,
func.func @exact_f32(%x: !acc, %out: i64, %s: i64, %e: i32) {
  // expected-remark @below {{this dot uses FMA: tensor cores do not take exact f32}}
  %d = block.dot %x, %x, %x ieee : !acc, !acc -> !acc
  block.store_tile %out, %d strides[%s, %s] limits[%e, %e] : i64, !acc
  return
}

// -----

// CHECK-LABEL: func @odd_shape
// CHECK: #block.dot_plan<kind = warp,
func.func @odd_shape(%a: tensor<3x7xf16>, %b: tensor<7x5xf16>, %c: tensor<3x5xf32>, %out: i64, %s: i64, %e: i32) {
  // expected-remark @below {{this dot uses mma.sync: wgmma needs warps, M, N and K to be multiples of 4, 64, 8 and 16}}
  %d = block.dot %a, %b, %c ieee : tensor<3x7xf16>, tensor<7x5xf16> -> tensor<3x5xf32>
  block.store_tile %out, %d strides[%s, %s] limits[%e, %e] : i64, tensor<3x5xf32>
  return
}

// -----

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// A square share for each warp is the least to read.
// CHECK-LABEL: func @ampere
// CHECK: #block.dot_plan<kind = warp, warps = [2, 2]>
module attributes {block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @ampere(%p: tensor<64x64xi64>, %c: !acc, %out: i64, %s: i64, %e: i32) {
    %x = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
    %d = block.dot %x, %x, %c ieee : !tile, !tile -> !acc
    block.store_tile %out, %d strides[%s, %s] limits[%e, %e] : i64, !acc
    return
  }
}

// -----

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Whole rows stay in a warp, so that the first result can be the second's operand.
// CHECK-LABEL: func @chain
// CHECK-COUNT-2: #block.dot_plan<kind = warp, warps = [4, 1]
module attributes {block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @chain(%p: tensor<64x64xi64>, %c: !acc, %out: i64, %s: i64, %e: i32) {
    %x = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
    %first = block.dot %x, %x, %c ieee : !tile, !tile -> !acc
    %narrow = arith.truncf %first : !acc to !tile
    %second = block.dot %narrow, %x, %c ieee : !tile, !tile -> !acc
    block.store_tile %out, %second strides[%s, %s] limits[%e, %e] : i64, !acc
    return
  }
}

// -----

!tile = tensor<64x64xf16>
!thin = tensor<16x64xf32>

// CHECK-LABEL: func @unpacked_rhs_stays_in_registers
// CHECK: #block.dot_plan<kind = warp, warps = [1, 4], rhs_in_registers = true>
module attributes {block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @unpacked_rhs_stays_in_registers(%p: tensor<16x64xi64>, %q: tensor<64x64xi64>, %c: !thin, %out: i64, %s: i64, %e: i32) {
    %a = block.load %p {axis = 1} : tensor<16x64xi64> -> tensor<16x64xf16>
    %bytes = block.load %q {axis = 1} : tensor<64x64xi64> -> tensor<64x64xi8>
    %b = arith.sitofp %bytes : tensor<64x64xi8> to !tile
    %d = block.dot %a, %b, %c ieee : tensor<16x64xf16>, !tile -> !thin
    block.store_tile %out, %d strides[%s, %s] limits[%e, %e] : i64, !thin
    return
  }
}

// -----

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @warps_share_their_columns
// CHECK: #block.dot_plan<kind = warp, warps = [2, 2]>
module attributes {block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @warps_share_their_columns(%p: tensor<64x64xi64>, %c: !acc, %out: i64, %s: i64, %e: i32) {
    %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
    %bytes = block.load %p {axis = 1} : tensor<64x64xi64> -> tensor<64x64xi8>
    %b = arith.sitofp %bytes : tensor<64x64xi8> to !tile
    %d = block.dot %a, %b, %c ieee : !tile, !tile -> !acc
    block.store_tile %out, %d strides[%s, %s] limits[%e, %e] : i64, !acc
    return
  }
}

// -----

!acc = tensor<16x16xf32>

// Outside a loop, the cost model knows a dot by FMA well enough to overrule `num_warps`.
// CHECK: #block.schedule<warps = 1,
// CHECK-LABEL: func @small_dot_by_fma
// CHECK: #block.dot_plan<kind = fma
module attributes {block.target = #block.target<chip = "sm_90", num_warps = 8, num_stages = 3>} {
  func.func @small_dot_by_fma(%p: i64, %s: i64, %e: i32) {
    %x = block.load_tile %p strides[%s, %s] limits[%e, %e] {axis = 1, width = 4} : i64 -> !acc
    %d = block.dot %x, %x, %x ieee : !acc, !acc -> !acc
    block.store_tile %p, %d strides[%s, %s] limits[%e, %e] {axis = 1, width = 4} : i64, !acc
    return
  }
}
