// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-pipeline-loops --split-input-file \
// RUN:   | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// Each copy is skipped past the loop's end, but its group is committed, so that the count holds.
// CHECK-LABEL: func @two_tiles_ahead
// CHECK: %[[RING:.+]] = block.ring inline depth 3
// CHECK: scf.if
// CHECK:   block.push %[[RING]]
// CHECK: nvvm.cp.async.commit.group
// CHECK: scf.if
// CHECK:   block.push %[[RING]]
// CHECK: nvvm.cp.async.commit.group
// CHECK-NOT: block.push
// CHECK: scf.for
// CHECK-NEXT: nvvm.cp.async.wait.group 1
// CHECK-NEXT: gpu.barrier
// CHECK:   scf.if
// CHECK:     block.push %[[RING]]
// CHECK:   nvvm.cp.async.commit.group
// CHECK-NOT: block.load_tile
// CHECK:   %[[TILE:.+]] = block.pop %[[RING]]
// CHECK:   block.mma warp %[[TILE]], %[[TILE]]
func.func @two_tiles_ahead(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// The copies carry their own version of the pointer.
// CHECK-LABEL: func @carried_pointer
// CHECK: %[[SECOND:.+]] = scf.if {{.+}} -> (i64)
// CHECK:   block.load_tile %arg0
// CHECK: %[[THIRD:.+]] = scf.if {{.+}} -> (i64)
// CHECK:   block.load_tile %[[SECOND]]
// CHECK: scf.for {{.+}} %[[AHEAD:[a-z0-9]+]] = %[[THIRD]])
// CHECK:   block.load_tile %[[AHEAD]]
func.func @carried_pointer(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum:2 = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero, %at = %in) -> (!acc, !f16) : i32 {
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
        {block.feed = #block.feed<ring = 0, kind = inline, depth = 3>} : !f16 -> !tile
    %d = linalg.contract indexing_maps = #product
        {block.dot_plan = #block.dot_plan<kind = warp, warps = [2, 2]>}
        ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
    %next = block.addptr %at, %c64 : !f16, i32
    scf.yield %d, %next : !acc, !f16
  }
  block.store_tile %out, %sum#0 strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// The first copies start after it.
// CHECK-LABEL: func @store_before_the_loop
// CHECK: block.store_tile %arg0
// CHECK: block.push
func.func @store_before_the_loop(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %ones = arith.constant dense<1.0> : !tile
  block.store_tile %in, %ones strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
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

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK-LABEL: func @one_tile_ahead
// CHECK: block.ring inline depth 2
// CHECK: nvvm.cp.async.wait.group 0
func.func @one_tile_ahead(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
        {block.feed = #block.feed<ring = 0, kind = inline, depth = 2>} : !f16 -> !tile
    %d = linalg.contract indexing_maps = #product
        {block.dot_plan = #block.dot_plan<kind = warp, warps = [2, 2]>}
        ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// A vector travels as a matrix of one row.
// CHECK-LABEL: func @vector_joins_the_tiles
// CHECK: %[[RING:.+]] = block.ring inline depth 3 : <tensor<1x64xf32,
// CHECK-COUNT-2: block.push %[[RING]]
// CHECK: scf.for
// CHECK:   block.push %[[RING]]
// CHECK-NOT: block.load_tile
// CHECK:   block.pop %[[RING]]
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
        {block.feed = #block.feed<ring = 0, kind = inline, depth = 3>} : !f16 -> !tile
    %from = block.addptr %scales, %k : !f32, i32
    %vector = block.load_tile %from strides[%unit] limits[%c64]
        {block.feed = #block.feed<ring = 1, kind = inline, depth = 3>} : !f32 -> tensor<64xf32>
    %line = block.expand_dims %vector axis 0 : tensor<64xf32> -> tensor<1x64xf32>
    %scale = block.broadcast %line : tensor<1x64xf32> -> !acc
    %d = linalg.contract indexing_maps = #product
        {block.dot_plan = #block.dot_plan<kind = warp, warps = [2, 2]>}
        ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
    %next = arith.mulf %d, %scale : !acc
    scf.yield %next : !acc
  }
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK-LABEL: func @no_feeds
// CHECK-NOT: block.ring
// CHECK: scf.for
// CHECK: block.load_tile
// CHECK: block.mma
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
        {block.dot_plan = #block.dot_plan<kind = warp, warps = [2, 2]>}
        ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// One slot of the three is kept for the last iteration's dot.
// CHECK-LABEL: func @spare_slot
// CHECK: %[[RING:.+]] = block.ring inline depth 3 spare
// CHECK: block.push %[[RING]]
// CHECK-NOT: block.push
// CHECK: scf.for
// CHECK-NEXT: nvvm.cp.async.wait.group 0
func.func @spare_slot(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
        {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
        ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
    scf.yield %d : !acc
  } {block.loop_plan = #block.loop_plan<spare_slot = true>}
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}
