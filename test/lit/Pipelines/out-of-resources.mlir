// RUN: blockdsl-opt %s --block-to-linalg --block-linalg-to-gpu --split-input-file \
// RUN:   --verify-diagnostics=only-expected

!f32 = !block.ptr<f32>
!large = tensor<256x128xf32>

module attributes {block.target = #block.target<chip = "sm_86", num_warps = 32, num_stages = 3>} {
  func.func @never_fits(%p: !f32 {block.divisibility = 16}, %n: i32) {
    %unit = arith.constant 1 : i64
    %row = arith.constant 128 : i64
    %x = block.load_tile %p strides[%row, %unit] limits[%n, %n] : !f32 -> !large
    // expected-error @below {{out of resources: the kernel needs 131072 bytes of shared memory, and the target has 101376}}
    %y = block.slice %x starts [255, 127] steps [-1, -1] : !large -> !large
    block.store_tile %p, %y strides[%row, %unit] limits[%n, %n] : !f32, !large
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @given_ring_is_too_deep(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      // expected-error @below {{out of resources: the kernel needs}}
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 30>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}
