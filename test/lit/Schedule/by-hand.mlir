// Schedules that the planner would not choose, applied by the whole pipeline.

// RUN: blockdsl-opt %s --block-to-linalg --block-linalg-to-gpu --block-gpu-to-nvvm --split-input-file \
// RUN:   | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK: #block.launch<threads = 192, shared_bytes = {{41[0-9]+}}, tensor_maps
// CHECK-LABEL: llvm.func @mma_sync_fed_by_tma
// CHECK-NOT: wgmma
// CHECK-DAG: nvvm.mma.sync
// CHECK-DAG: cp.async.bulk.tensor
// CHECK-NOT: wgmma
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 2>} {
  func.func @mma_sync_fed_by_tma(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 5>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warp, warps = [2, 2]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK: #block.launch<threads = 128, shared_bytes = {{[0-9]+}}>
// CHECK-LABEL: llvm.func @wgmma_without_producers
// CHECK-NOT: mbarrier
// CHECK: nvvm.cp.async.wait.group 2
// CHECK: wgmma.mma_async
// CHECK-NOT: mbarrier
module attributes {block.schedule = #block.schedule<warps = 4>} {
  func.func @wgmma_without_producers(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = inline, depth = 4>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK: #block.launch<threads = 256, shared_bytes = {{[0-9]+}}, cluster = 2, persistent = true,
// CHECK-LABEL: llvm.func @pairs_of_small_blocks
// CHECK-SAME: nvvm.cluster_dim = array<i32: 2, 1, 1>
// CHECK-DAG: nvvm.setmaxregister increase 216
// CHECK-DAG: nvvm.setmaxregister decrease 40
// CHECK-DAG: cp.async.bulk.tensor{{.*}}multicast
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 4, persistent = true, resident_blocks = 2,
                                                    consumer_registers = 216, producer_registers = 40>} {
  func.func @pairs_of_small_blocks(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] {block.tma_buffers = 1} : !f32, !acc
    return
  }
}
