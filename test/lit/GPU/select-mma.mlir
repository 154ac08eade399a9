// RUN: blockdsl-opt %s --block-convert-to-linalg --block-fuse --block-select-mma \
// RUN:   --mlir-print-local-scope | FileCheck %s

!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
!thin = tensor<16x64xf32>
!fp8 = tensor<64x64xf8E4M3FN>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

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
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
      ins(%a, %b : !tile, !tile) outs(%c : !acc) -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @computed_lhs_stays_in_registers
// CHECK: %[[B:.+]] = block.convert %arg1
// CHECK: block.mma warpgroup %arg0, %[[B]] transposed, %arg2
func.func @computed_lhs_stays_in_registers(%a: !tile, %b: !tile, %c: !acc) -> !acc {
  %turned = block.permute %b [1, 0] : !tile -> !tile
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
      ins(%a, %turned : !tile, !tile) outs(%c : !acc) -> !acc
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
    %d = linalg.contract indexing_maps = #product
        {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
        ins(%a, %b : !tile, !tile) outs(%acc : !acc) -> !acc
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
  %d = linalg.contract indexing_maps = #product
      {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
      ins(%c, %b : !acc, !acc) outs(%c : !acc) -> !acc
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
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], swapped = true, lhs_in_registers = true>}
      ins(%a, %b : tensor<16x64xf16>, !tile) outs(%c : !thin) -> !thin
  return %d : !thin
}

// CHECK-LABEL: func @turned_rhs_swaps
// CHECK: %[[A:.+]] = block.convert {{.+}} #block.shared<[64, 64], axis = 1, panel = 32>
// CHECK-NOT: block.convert
// CHECK: block.mma warpgroup %{{.+}}, %[[A]] transposed, {{.+}} : tensor<64x64xf32>,
func.func @turned_rhs_swaps(%p: tensor<64x64xi64>, %c: !acc) -> !acc {
  %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %b = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %d = linalg.contract indexing_maps = #product
      {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], swapped = true, lhs_in_registers = true>}
      ins(%a, %b : !acc, !acc) outs(%c : !acc) -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @thin_lhs_swaps
// CHECK: block.mma warpgroup %{{.+}} transposed, %{{.+}} transposed, {{.+}} -> tensor<64x16xf32>
func.func @thin_lhs_swaps(%p: tensor<16x64xi64>, %q: tensor<64x64xi64>, %c: !thin) -> !thin {
  %a = block.load %p {axis = 1} : tensor<16x64xi64> -> tensor<16x64xf16>
  %b = block.load %q {axis = 1} : tensor<64x64xi64> -> !tile
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], swapped = true>}
      ins(%a, %b : tensor<16x64xf16>, !tile) outs(%c : !thin) -> !thin
  return %d : !thin
}

// CHECK-LABEL: func @exact_f32
// CHECK: block.mma fma
func.func @exact_f32(%x: !acc) -> !acc {
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = fma, warps = [4, 1]>}
      ins(%x, %x : !acc, !acc) outs(%x : !acc) -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @odd_shape_is_padded
// CHECK: block.convert %arg1 : tensor<7x5xf16> -> tensor<7x5xf16, #block.shared<[16, 16],
// CHECK: block.mma warp %
func.func @odd_shape_is_padded(%a: tensor<3x7xf16>, %b: tensor<7x5xf16>, %c: tensor<3x5xf32>) -> tensor<3x5xf32> {
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warp, warps = [1, 1], lhs_in_registers = true>}
      ins(%a, %b : tensor<3x7xf16>, tensor<7x5xf16>) outs(%c : tensor<3x5xf32>) -> tensor<3x5xf32>
  return %d : tensor<3x5xf32>
}

// CHECK-LABEL: func @narrow_wgmma
// CHECK: block.mma warpgroup {{.+}}columns = 64
func.func @narrow_wgmma(%p: tensor<64x64xi64>, %c: !acc) -> !acc {
  %x = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], columns = 64>}
      ins(%x, %x : !tile, !tile) outs(%c : !acc) -> !acc
  return %d : !acc
}

// Both operands are one block, which is staged once.
// CHECK-LABEL: func @mma_sync
// CHECK: %[[X:.+]] = block.convert
// CHECK-NEXT: block.mma warp %[[X]], %[[X]], %arg1 warps [2, 2]
func.func @mma_sync(%p: tensor<64x64xi64>, %c: !acc) -> !acc {
  %x = block.load %p {axis = 1} : tensor<64x64xi64> -> !tile
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warp, warps = [2, 2]>}
      ins(%x, %x : !tile, !tile) outs(%c : !acc) -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @unpacked_rhs_stays_in_registers
// CHECK: block.mma warp {{.+}} warps [1, 4] : tensor<16x64xf16, #block.shared<{{.+}}>>, tensor<64x64xf16> ->
func.func @unpacked_rhs_stays_in_registers(%p: tensor<16x64xi64>, %q: tensor<64x64xi64>, %c: !thin) -> !thin {
  %a = block.load %p {axis = 1} : tensor<16x64xi64> -> tensor<16x64xf16>
  %bytes = block.load %q {axis = 1} : tensor<64x64xi64> -> tensor<64x64xi8>
  %b = arith.sitofp %bytes : tensor<64x64xi8> to !tile
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warp, warps = [1, 4], rhs_in_registers = true>}
      ins(%a, %b : tensor<16x64xf16>, !tile) outs(%c : !thin) -> !thin
  return %d : !thin
}

// CHECK-LABEL: func @fp8_is_widened
// CHECK-COUNT-2: arith.extf %{{.+}} : f8E4M3FN to f16
// CHECK: block.mma warp {{.+}} : tensor<64x64xf16>, tensor<64x64xf16,
func.func @fp8_is_widened(%a: !fp8, %b: !fp8, %c: !acc) -> !acc {
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warp, warps = [4, 1], lhs_in_registers = true>}
      ins(%a, %b : !fp8, !fp8) outs(%c : !acc) -> !acc
  return %d : !acc
}

// Of each eight columns of a result, and rows of the other operand, the even ones come first.
// CHECK-LABEL: func @tf32_result_is_reordered
// CHECK-DAG: block.convert {{.+}} -> tensor<8x4x2x64xf32>
// CHECK-DAG: block.convert {{.+}} -> tensor<64x8x4x2xf32>
// CHECK-DAG: %[[A:.+]] = block.convert {{.+}} : tensor<64x8x2x4xf32> -> tensor<64x64xf32>
// CHECK-DAG: %[[ROWS:.+]] = block.convert {{.+}} : tensor<8x2x4x64xf32> -> tensor<64x64xf32>
// CHECK-DAG: %[[B:.+]] = block.convert %[[ROWS]] {{.+}} #block.shared
// CHECK: block.mma warpgroup %[[A]], %[[B]],
func.func @tf32_result_is_reordered(%p: tensor<64x64xi64>, %result: !acc) -> !acc {
  %x = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %b = arith.negf %x : !acc
  %d = linalg.contract indexing_maps = #product
      {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
      ins(%result, %b : !acc, !acc) outs(%result : !acc) -> !acc
  return %d : !acc
}

// This right operand would otherwise not pass through registers.
// CHECK-LABEL: func @loaded_rhs_is_not_reordered
// CHECK: block.mma warpgroup %arg1,
func.func @loaded_rhs_is_not_reordered(%p: tensor<64x64xi64>, %result: !acc) -> !acc {
  %b = block.load %p {axis = 0} : tensor<64x64xi64> -> !acc
  %d = linalg.contract indexing_maps = #product
      {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
      ins(%result, %b : !acc, !acc) outs(%result : !acc) -> !acc
  return %d : !acc
}

// A load can have the operand's layout from the start.
// CHECK-LABEL: func @loaded_lhs_is_not_reordered
// CHECK: %[[A:.+]] = block.load
// CHECK: block.mma warpgroup %[[A]],
func.func @loaded_lhs_is_not_reordered(%p: tensor<64x64xi64>, %b: !acc) -> !acc {
  %a = block.load %p {axis = 1} : tensor<64x64xi64> -> !acc
  %d = linalg.contract indexing_maps = #product
      {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
      ins(%a, %b : !acc, !acc) outs(%b : !acc) -> !acc
  return %d : !acc
}
