// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-specialize \
// RUN:   --block-overlap-mma --split-input-file | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// The first iteration stands apart. Each later one frees the tile before its own, and the end of the
// loop frees the last. An empty loop frees nothing.
// CHECK-LABEL: func @only_accumulates
// CHECK: %[[RUNS:.+]] = arith.cmpi sgt, %arg2, %c0_i32
// CHECK: scf.if %[[RUNS]]
// CHECK-NEXT: block.pop
// CHECK-NEXT: %[[FIRST:.+]] = block.mma async warpgroup
// CHECK-NOT: block.release
// CHECK:   %[[SUM:.+]] = scf.for %{{.+}} = %c64_i32{{.*}} to %arg2 {{.+}} = %[[FIRST]])
// CHECK-NEXT: block.pop
// CHECK-NEXT: block.mma async warpgroup
// CHECK-NEXT: nvvm.wgmma.wait.group.sync.aligned 1
// CHECK-NEXT: block.release
// CHECK-NEXT: scf.yield
// CHECK-NOT: block.release
// CHECK:   block.mma_wait %[[SUM]] pending 0
// CHECK-NEXT: block.release
// CHECK: } else {
// CHECK-NOT: block.release
// CHECK: block.store_tile
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @only_accumulates(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

// CHECK-LABEL: func @result_is_read_in_the_loop
// CHECK: %[[TILE:.+]] = block.pop
// CHECK: %[[DOT:.+]] = block.mma async
// CHECK-NOT: block.release
// CHECK: %[[DONE:.+]] = block.mma_wait %[[DOT]] pending 0 reads %[[TILE]]
// CHECK-NEXT: block.release
// CHECK: linalg.generic {{.+}} ins(%[[DONE]]
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @result_is_read_in_the_loop(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %s = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      %d = math.sqrt %s : !acc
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

// The first dot is peeled, and the second then runs an iteration late, beside `exp2`.
// CHECK-LABEL: func @second_dot_rotates
// CHECK: scf.if
// CHECK:   block.mma async
// CHECK:   math.exp2
// CHECK-NOT: block.mma async
// CHECK:   scf.for
// CHECK:     %[[FIRST:.+]] = block.mma async
// CHECK-NOT: block.mma_wait
// CHECK:     %[[SECOND:.+]] = block.mma async warpgroup %arg
// CHECK:     block.mma_wait %[[FIRST]] pending 1
// CHECK:     math.exp2
// CHECK:     block.mma_wait %[[SECOND]] pending 0
// CHECK:     scf.yield
// CHECK:   block.mma async
// CHECK: } else {
// CHECK: block.store_tile
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @second_dot_rotates(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %s = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%zero : !acc) -> !acc
      %e = math.exp2 %s : !acc
      %p = arith.truncf %e : !acc to !tile
      %next = block.addptr %at, %c64 : !f16, i32
      %v = block.load_tile %next strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 1, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
          ins(%p, %v : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    } {block.loop_plan = #block.loop_plan<delay_last_dot = true>}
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

// CHECK-LABEL: func @second_result_is_read
// CHECK-NOT: block.mma async
// CHECK: scf.for
// CHECK:   %[[FIRST:.+]] = block.mma async
// CHECK:   block.mma_wait %[[FIRST]] pending 0
// CHECK:   math.exp2
// CHECK:   %[[SECOND:.+]] = block.mma async
// CHECK:   block.mma_wait %[[SECOND]] pending 0
// CHECK:   math.sqrt
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @second_result_is_read(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %s = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%zero : !acc) -> !acc
      %e = math.exp2 %s : !acc
      %p = arith.truncf %e : !acc to !tile
      %next = block.addptr %at, %c64 : !f16, i32
      %v = block.load_tile %next strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 1, kind = tma, depth = 3>} : !f16 -> !tile
      %o = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
          ins(%p, %v : !tile, !tile) outs(%acc : !acc) -> !acc
      %d = math.sqrt %o : !acc
      scf.yield %d : !acc
    } {block.loop_plan = #block.loop_plan<delay_last_dot = true>}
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

// Without a ring, the next iteration writes the buffer that this dot reads.
// CHECK-LABEL: func @tile_is_overwritten
// CHECK: scf.for
// CHECK:   block.convert
// CHECK:   %[[DOT:.+]] = block.mma async
// CHECK:   %[[DONE:.+]] = block.mma_wait %[[DOT]] pending 0
// CHECK:   scf.yield %[[DONE]]
module attributes {block.schedule = #block.schedule<warps = 4>} {
  func.func @tile_is_overwritten(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

// CHECK-LABEL: func @mma_sync
// CHECK: block.mma warp %
// CHECK-NOT: block.mma_wait
module attributes {block.schedule = #block.schedule<warps = 2, producer_warps = 1>} {
  func.func @mma_sync(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
          {block.dot_plan = #block.dot_plan<kind = warp, warps = [1, 2]>}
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

// What needs no result of the loop runs beside its last dot.
// CHECK-LABEL: func @epilogue_starts_early
// CHECK-NOT: arith.divsi
// CHECK: block.mma async
// CHECK: arith.divsi
// CHECK: block.load_tile
// CHECK: block.mma_wait %{{.+}} pending 0
// CHECK: arith.mulf
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @epilogue_starts_early(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %rows = arith.divsi %n, %c64 : i32
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    %scale = block.load_tile %out strides[%row, %unit] limits[%rows, %c64] : !f32 -> !acc
    %result = arith.mulf %sum, %scale : !acc
    block.store_tile %out, %result strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// A division that only the store needs runs beside the last dots.
// CHECK-LABEL: func @divides_before_the_wait
// CHECK: block.mma async warpgroup
// CHECK: %[[ROW:.+]] = arith.divsi
// CHECK: arith.cmpi eq, %[[ROW]]
// CHECK: nvvm.nanosleep
// CHECK: block.mma_wait
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1>} {
  func.func @divides_before_the_wait(%in: !f16 {block.divisibility = 16}, %out: !f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %first = arith.divsi %c64, %n : i32
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %out, %first : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}
