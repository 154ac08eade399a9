// How the feeds of a schedule reach the producer warps.

// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-specialize --split-input-file \
// RUN:   --mlir-print-local-scope | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK-LABEL: func @by_tma
// CHECK: %[[RING:.+]] = block.ring tma depth 3 : <tensor<64x64xf16, #block.shared
// CHECK: block.specialize consumer {
// CHECK-NOT: block.{{(load_tile|programs)}}
// CHECK:   %[[TILE:.+]] = block.pop %[[RING]]
// CHECK:   block.mma warpgroup %[[TILE]], %[[TILE]]
// CHECK:   block.release %[[RING]]
// CHECK:   block.store_tile {{.+}} block.tma_buffers
// CHECK: } producer warps 1 {
// CHECK:   %[[LOAD:.+]] = block.load_tile
// CHECK:   block.push %[[RING]], %[[LOAD]]
// CHECK-NOT: block.mma
// CHECK-NOT: block.store_tile
// CHECK-NOT: block.programs
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @by_tma(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

// CHECK-LABEL: func @by_cp_async
// CHECK: %[[RING:.+]] = block.ring async depth 5
// CHECK: } producer warps 4 {
// CHECK:   block.push %[[RING]]
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 4>} {
  func.func @by_cp_async(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = async, depth = 5>} : !f16 -> !tile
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

// CHECK-LABEL: func @loops_share_a_ring
// CHECK: %[[RING:.+]] = block.ring
// CHECK-NOT: block.ring
// CHECK-COUNT-2: block.pop %[[RING]]
// CHECK: producer
// CHECK-COUNT-2: block.push %[[RING]]
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @loops_share_a_ring(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %half = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %half) -> !acc : i32 {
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

// CHECK-LABEL: func @one_ring_both_ways
// CHECK: %[[RING:.+]] = block.ring async
// CHECK-NOT: block.ring {{(async|tma)}}
// CHECK: block.pop %[[RING]] {by_tma}
// CHECK: block.pop %[[RING]] :
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 4>} {
  func.func @one_ring_both_ways(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %half = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %half) -> !acc : i32 {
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

// A vector travels as a matrix of one row.
// CHECK-LABEL: func @vector_joins_the_tiles
// CHECK: %[[RING:.+]] = block.ring tma depth 3 : <tensor<1x64xf32,
// CHECK-NOT: block.load_tile
// CHECK: block.pop %[[RING]]
// CHECK: block.release %[[RING]]
// CHECK: producer warps 1
// CHECK: block.push %[[RING]]
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @vector_joins_the_tiles(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                    %scales: !f32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %from = block.addptr %scales, %k : !f32, i32
      %vector = block.load_tile %from strides[%unit] limits[%c64]
          {block.feed = #block.feed<ring = 1, kind = tma, depth = 3>} : !f32 -> tensor<64xf32>
      %line = block.expand_dims %vector axis 0 : tensor<64xf32> -> tensor<1x64xf32>
      %scale = block.broadcast %line : tensor<1x64xf32> -> !acc
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      %next = arith.mulf %d, %scale : !acc
      scf.yield %next : !acc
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

// CHECK-LABEL: func @other_loads_stay
// CHECK-NOT: tensor<1x64xf32
// CHECK: block.specialize consumer
// CHECK: block.load_tile {{.+}} -> tensor<64xf32>
// CHECK: producer warps 1
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @other_loads_stay(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                              %scales: !f32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %from = block.addptr %scales, %k : !f32, i32
      %vector = block.load_tile %from strides[%unit] limits[%c64] : !f32 -> tensor<64xf32>
      %line = block.expand_dims %vector axis 0 : tensor<64xf32> -> tensor<1x64xf32>
      %scale = block.broadcast %line : tensor<1x64xf32> -> !acc
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      %next = arith.mulf %d, %scale : !acc
      scf.yield %next : !acc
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

// The user's grid arrives as three more arguments.
// CHECK-LABEL: func @persistent
// CHECK-SAME: %arg2: i32, %[[X:[a-z0-9]+]]: i32 {block.positive}, %arg4: i32 {{.+}}, %arg5: i32
// CHECK: consumer
// CHECK: } {block.programs}
// CHECK: producer
// CHECK-NOT: block.program_id
// CHECK: scf.for %[[PROGRAM:[a-z0-9]+]] =
// CHECK:   arith.remui %[[PROGRAM]], %[[X]]
// CHECK:   block.push
// CHECK: } {block.programs}
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, persistent = true>} {
  func.func @persistent(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

// CHECK-LABEL: func @no_feeds
// CHECK-NOT: block.{{(ring|specialize)}}
// CHECK: block.load_tile
// CHECK: block.mma
module attributes {block.schedule = #block.schedule<warps = 4>} {
  func.func @no_feeds(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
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

// CHECK-LABEL: func @persistent_without_producers
// CHECK-NOT: block.{{(specialize|program_id)}}
// CHECK: gpu.block_id
// CHECK: scf.for
// CHECK:   block.mma
// CHECK: } {block.programs}
module attributes {block.schedule = #block.schedule<warps = 4, persistent = true>} {
  func.func @persistent_without_producers(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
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

// Both sides take the same turns, and ask for the next at the end of each.
// CHECK-LABEL: func @dynamic
// CHECK: block.specialize consumer {
// CHECK:   scf.while
// CHECK:     arith.cmpi ult, %{{.+}}, %[[COUNT:[0-9]+]]
// CHECK:   ^bb0(%[[TURN:.+]]: i32):
// CHECK:     block.store_tile
// CHECK-NEXT: %[[NEXT:.+]] = block.next_turn %[[TURN]] of %[[COUNT]]
// CHECK-NEXT: scf.yield %[[NEXT]]
// CHECK-NEXT: block.programs
// CHECK: } producer warps 1 {
// CHECK:   scf.while
// CHECK:     block.push
// CHECK:     %[[NEXT:.+]] = block.next_turn
// CHECK-NEXT: scf.yield %[[NEXT]]
// CHECK-NEXT: block.programs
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

// The producers load the count too. Both sides meet before and after every store.
// CHECK-LABEL: func @meets_at_stores
// CHECK: block.specialize consumer {
// CHECK:   block.load %arg3
// CHECK:   block.meet
// CHECK-NEXT: block.store_tile
// CHECK-NEXT: block.meet
// CHECK-NEXT: block.meet
// CHECK-NEXT: block.store %arg3
// CHECK-NEXT: block.meet
// CHECK: } producer warps 1 {
// CHECK:   block.load %arg3
// CHECK:   block.push
// CHECK-NOT: block.store
// CHECK-COUNT-4: block.meet
// CHECK-NEXT: block.yield
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, meets_at_stores = true>} {
  func.func @meets_at_stores(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
      %count: !block.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %end = block.load %count : !block.ptr<i32> -> i32
    %sum = scf.for %k = %c0 to %end step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    block.store %count, %c0 : !block.ptr<i32>, i32
    return
  }
}
