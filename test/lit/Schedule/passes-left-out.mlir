// A schedule that a pass has not applied is an error, and names the pass.

// RUN: not blockdsl-opt %s --block-to-linalg --block-select-mma --block-assign-layouts \
// RUN:   --block-distribute 2>&1 | FileCheck %s --check-prefix=FEED
// RUN: not blockdsl-opt %s --block-to-linalg --block-select-mma --block-specialize \
// RUN:   --block-assign-layouts --block-distribute 2>&1 | FileCheck %s --check-prefix=PARTNER
// RUN: not blockdsl-opt %s --block-to-linalg --block-select-mma --block-specialize --block-multicast \
// RUN:   --block-distribute 2>&1 | FileCheck %s --check-prefix=LAYOUTS

// FEED: is a feed: run --block-specialize and --block-pipeline-loops first
// PARTNER: has no partner: run --block-multicast first
// LAYOUTS: run --block-assign-layouts first

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, persistent = true>} {
  func.func @kernel(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %offset = arith.muli %pid, %c64 : i32
    %mine = block.addptr %in, %offset : !f16, i32
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %mine, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3, multicast = true>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}
