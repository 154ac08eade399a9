// RUN: blockdsl-opt %s --block-select-mma --split-input-file --verify-diagnostics
// RUN: blockdsl-opt %s --block-plan-schedule --split-input-file --verify-diagnostics

#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

func.func @one_count(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>, %c: tensor<64x64xf32>) {
  // expected-error @below {{this dot cannot follow its plan: it needs a count of warps for each axis of the result}}
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warp, warps = [4]>}
      ins(%a, %b : tensor<64x64xf16>, tensor<64x64xf16>) outs(%c : tensor<64x64xf32>) -> tensor<64x64xf32>
  return
}

// -----

#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

module attributes {block.schedule = #block.schedule<warps = 6>} {
  func.func @more_warps_than_the_schedule(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>, %c: tensor<64x64xf32>) {
    // expected-error @below {{the product of its counts of warps must divide the schedule's warps}}
    %d = linalg.contract indexing_maps = #product
        {block.dot_plan = #block.dot_plan<kind = warp, warps = [2, 2]>}
        ins(%a, %b : tensor<64x64xf16>, tensor<64x64xf16>) outs(%c : tensor<64x64xf32>) -> tensor<64x64xf32>
    return
  }
}

// -----

#product = [affine_map<(b, m, n, k) -> (b, m, k)>, affine_map<(b, m, n, k) -> (b, k, n)>, affine_map<(b, m, n, k) -> (b, m, n)>]

func.func @swapped_batch(%a: tensor<2x16x16xf16>, %b: tensor<2x16x16xf16>, %c: tensor<2x16x16xf32>) {
  // expected-error @below {{a batch of products cannot be swapped}}
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warp, warps = [1, 2, 2], swapped = true>}
      ins(%a, %b : tensor<2x16x16xf16>, tensor<2x16x16xf16>) outs(%c : tensor<2x16x16xf32>) -> tensor<2x16x16xf32>
  return
}

// -----

#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

func.func @exact_f32(%a: tensor<64x64xf32>, %b: tensor<64x64xf32>, %c: tensor<64x64xf32>) {
  // expected-error @below {{tensor cores do not take its type at its precision}}
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warp, warps = [2, 2]>}
      ins(%a, %b : tensor<64x64xf32>, tensor<64x64xf32>) outs(%c : tensor<64x64xf32>) -> tensor<64x64xf32>
  return
}

// -----

#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

module attributes {block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @wgmma_on_ampere(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>, %c: tensor<64x64xf32>) {
    // expected-error @below {{the target has no wgmma}}
    %d = linalg.contract indexing_maps = #product
        {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
        ins(%a, %b : tensor<64x64xf16>, tensor<64x64xf16>) outs(%c : tensor<64x64xf32>) -> tensor<64x64xf32>
    return
  }
}

// -----

#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

func.func @too_few_rows(%a: tensor<16x64xf16>, %b: tensor<64x64xf16>, %c: tensor<16x64xf32>) {
  // expected-error @below {{wgmma needs whole warpgroups, and whole tiles along M, N and K}}
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
      ins(%a, %b : tensor<16x64xf16>, tensor<64x64xf16>) outs(%c : tensor<16x64xf32>) -> tensor<16x64xf32>
  return
}

// -----

#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

func.func @warpgroup_is_split(%a: tensor<64x64xf16>, %b: tensor<64x64xf16>, %c: tensor<64x64xf32>) {
  // expected-error @below {{each warpgroup must get a multiple of 64 rows}}
  %d = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [2, 2]>}
      ins(%a, %b : tensor<64x64xf16>, tensor<64x64xf16>) outs(%c : tensor<64x64xf32>) -> tensor<64x64xf32>
  return
}
