// The two ends of each kind of ring, and the dots between them.

// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-specialize \
// RUN:   --block-pipeline-loops --block-overlap-mma --block-assign-layouts --block-distribute \
// RUN:   --split-input-file --verify-diagnostics=only-expected | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK: #block.launch<threads = 160, tensor_maps = [
// CHECK-SAME: #block.tensor_map<argument = 1, element_bytes = 4, swizzle_bytes = 128,
// CHECK-SAME: #block.tensor_map<argument = 0, element_bytes = 2, swizzle_bytes = 128,
// CHECK-LABEL: func @tma
// CHECK-SAME: !llvm.ptr
// CHECK-DAG: block.shared_alloc permanent "3 stages of a 64x64 f16 load" bytes 24576 align 1024
// CHECK-DAG: block.shared_alloc permanent "mbarriers"
// CHECK-COUNT-6: nvvm.mbarrier.init
// CHECK: gpu.barrier
// CHECK: scf.for
// CHECK:   nvvm.mbarrier.try_wait
// CHECK:   nvvm.wgmma.fence.aligned
// CHECK-COUNT-4: block.ptx.wgmma
// CHECK-NOT: block.ptx.wgmma
// CHECK:   nvvm.wgmma.commit.group.sync.aligned
// CHECK:   nvvm.mbarrier.arrive
// CHECK: nvvm.fence.proxy
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
// CHECK: } else {
// CHECK-NOT: nvvm.elect.sync
// CHECK: scf.for
// CHECK:   nvvm.mbarrier.try_wait
// CHECK-NOT: nvvm.fence.proxy
// CHECK:   nvvm.elect.sync
// CHECK:   nvvm.mbarrier.arrive.expect_tx %{{.+}}, %c8192_i32
// CHECK:   nvvm.cp.async.bulk.tensor.shared.cluster.global
// CHECK: } {block.roles = array<i64: 128, 32>}
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @tma(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] {block.tma_buffers = 2} : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK: threads = 384
// CHECK-LABEL: func @registers_shift
// CHECK: nvvm.setmaxregister increase
// CHECK: block.ptx.wgmma
// CHECK: nvvm.setmaxregister decrease
module attributes {block.schedule = #block.schedule<warps = 8, producer_warps = 4, consumer_registers = 216, producer_registers = 72>} {
  func.func @registers_shift(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] {block.tma_buffers = 2} : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// wgmma sees what cp.async wrote only behind a fence.
// CHECK-NOT: tensor_maps
// CHECK-LABEL: func @cp_async_producer
// CHECK: nvvm.mbarrier.try_wait
// CHECK: nvvm.fence.proxy
// CHECK: block.ptx.wgmma
// CHECK: block.ptx.store
// CHECK: nvvm.mbarrier.try_wait
// CHECK-COUNT-4: nvvm.cp.async.shared.global %{{.+}}, %{{.+}}, 16, cache = cg
// CHECK: nvvm.cp.async.mbarrier.arrive
// CHECK: } {block.roles = array<i64: 128, 128>}
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 4>} {
  func.func @cp_async_producer(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = async, depth = 3>} : !f16 -> !tile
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

// A warp's 32x32x64 share is 2 x 4 x 4 instructions.
// CHECK: threads = 128
// CHECK-LABEL: func @inline
// CHECK-NOT: nvvm.mbarrier
// CHECK: nvvm.cp.async.shared.global
// CHECK: scf.for
// CHECK:   nvvm.cp.async.wait.group 1
// CHECK:   gpu.barrier
// CHECK:   nvvm.cp.async.shared.global
// CHECK:   nvvm.ldmatrix
// CHECK-COUNT-32: nvvm.mma.sync
// CHECK-NOT: nvvm.mma.sync
// CHECK:   scf.yield
module attributes {block.schedule = #block.schedule<warps = 4>,
                   block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @inline(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = inline, depth = 3>} : !f16 -> !tile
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

// CHECK-LABEL: func @unaligned_store
// CHECK-NOT: nvvm.cp.async.bulk.tensor.global
// CHECK: block.ptx.store
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @unaligned_store(%in: !f16 {block.divisibility = 16}, %out: !f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    // expected-remark @below {{this store does not use TMA: its rows are not known to start and end at multiples of 16 bytes}}
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] {block.tma_buffers = 2} : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// Both rings use the same slot and parity for each of push, pop and release.
// CHECK-LABEL: func @rings_in_step
// CHECK-COUNT-6: llvm.alloca
// CHECK-NOT: llvm.alloca
// CHECK-COUNT-2: nvvm.cp.async.bulk.tensor.shared.cluster.global
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @rings_in_step(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %pitch = arith.constant 512 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %y = block.load_tile %at strides[%pitch, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 1, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %y : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] {block.tma_buffers = 2} : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!wide = tensor<64x192xf16>
!acc = tensor<64x192xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// One computing warpgroup and its producer keep to half of the registers.
// CHECK: resident_blocks = 2
// CHECK-LABEL: func @two_blocks_fit
// CHECK: nvvm.setmaxregister increase 200
// CHECK: nvvm.setmaxregister decrease 56
// CHECK: nvvm.cp.async.shared.global
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 4, consumer_registers = 200, producer_registers = 56, resident_blocks = 2>} {
  func.func @two_blocks_fit(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %c192 = arith.constant 192 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %pitch = arith.constant 512 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = async, depth = 3>} : !f16 -> !tile
      %y = block.load_tile %at strides[%pitch, %unit] limits[%c64, %c192]
          {block.feed = #block.feed<ring = 1, kind = async, depth = 3>} : !f16 -> !wide
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %y : !tile, !wide) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c192] {block.tma_buffers = 2} : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// Each store announces itself, and waits until no earlier one is reading its buffers.
// CHECK-LABEL: func @two_stores
// CHECK: block.touch write root 1 {by_tma}
// CHECK-NEXT: nvvm.cp.async.bulk.wait_group 0 {read}
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
// CHECK: block.touch write root 1 {by_tma}
// CHECK-NEXT: nvvm.cp.async.bulk.wait_group 0 {read}
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @two_stores(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] {block.tma_buffers = 2} : !f32, !acc
    %further = block.addptr %out, %c64 : !f32, i32
    block.store_tile %further, %sum strides[%row, %unit] limits[%c64, %c64] {block.tma_buffers = 2} : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// Threads load the tile to negate it, so its producer needs a fence before it refills the slot.
// CHECK-LABEL: func @read_by_threads
// CHECK: nvvm.ldmatrix
// CHECK: nvvm.bar.warp.sync
// CHECK: nvvm.mbarrier.arrive
// CHECK: nvvm.cp.async.bulk.tensor.global.shared.cta
// CHECK: nvvm.mbarrier.try_wait
// CHECK: nvvm.fence.proxy
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @read_by_threads(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %y = arith.negf %x : !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
          ins(%y, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] {block.tma_buffers = 2} : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// The counter follows the grid's extents. The producer draws from it, unless its address is 0, and
// the last draw sets it to 0 again. The consumers get each turn through shared memory.
// CHECK: #block.launch<threads = 160, persistent = true, {{.+}}, dynamic = true>
// CHECK-LABEL: func @dynamic
// CHECK-SAME: %arg5: i32 {block.positive}, %arg6: i64, %arg7: !llvm.ptr
// CHECK: block.shared_alloc permanent "the next program's number"
// CHECK-NOT: llvm.atomicrmw
// CHECK: block.ptx.wgmma
// CHECK-NOT: llvm.atomicrmw
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global
// CHECK: %[[HAS_COUNTER:.+]] = arith.cmpi ne, %arg6, %c0_i64
// CHECK: scf.if %[[HAS_COUNTER]]
// CHECK:   llvm.atomicrmw uinc_wrap
// CHECK-NOT: llvm.atomicrmw
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, persistent = true, dynamic = true>} {
  func.func @dynamic(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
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

// Of four producer warps only one has work, so a meeting is of 160 threads. The consumers' stores
// must become visible to TMA.
// CHECK: #block.launch<threads = 256
// CHECK-LABEL: func @meetings
// CHECK: block.ptx.store
// CHECK: nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.global>}
// CHECK-NEXT: nvvm.barrier id = %c3_i32 number_of_threads = %c160_i32
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global
// CHECK-COUNT-2: nvvm.barrier id = %c3_i32 number_of_threads = %c160_i32
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 4, meets_at_stores = true>} {
  func.func @meetings(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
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

// Whoever claims an entry of the table derives its map, and then publishes it. Without a map the
// tile comes by cp.async.
// CHECK: llvm.mlir.global internal @__blockdsl_maps0
// CHECK-LABEL: func @loaded_pitch
// CHECK: llvm.cmpxchg {{.+}} acquire acquire
// CHECK: block.ptx.derive_map
// CHECK-NEXT: llvm.store {{.+}} release
// CHECK: nvvm.fence.proxy.acquire
// CHECK-DAG: nvvm.cp.async.bulk.tensor.shared.cluster.global
// CHECK-DAG: nvvm.cp.async.shared.global
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @loaded_pitch(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
      %lengths: !block.ptr<i64>) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %length = block.load %lengths : !block.ptr<i64> -> i64
    %pitch = arith.muli %length, %row : i64
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%pitch, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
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

// The launcher can encode this one.
// CHECK-NOT: __blockdsl_maps
// CHECK-LABEL: func @passed_pitch
// CHECK-NOT: derive_map
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @passed_pitch(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
      %pitch: i64 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%pitch, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}
