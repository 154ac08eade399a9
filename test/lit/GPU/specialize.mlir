// How the loads that feed dots reach the producer warps.

// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-specialize --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @by_tma
// CHECK: %[[RING:.+]] = block.ring tma depth 3 : <tensor<64x64xf16, #block.shared
// CHECK: block.specialize consumer {
// CHECK-NOT: block.load_tile
// CHECK:   %[[TILE:.+]] = block.pop %[[RING]]
// CHECK:   block.mma warpgroup %[[TILE]], %[[TILE]]
// CHECK:   block.release %[[RING]]
// CHECK:   block.store_tile {{.+}} block.tma_buffers
// CHECK: } producer warps 1 {
// CHECK:   %[[LOAD:.+]] = block.load_tile
// CHECK:   block.push %[[RING]], %[[LOAD]]
// CHECK-NOT: block.mma
// CHECK-NOT: block.store_tile
func.func @by_tma(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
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

// CHECK-LABEL: func @loop_asks_for_stages
// CHECK: block.ring tma depth 5
func.func @loop_asks_for_stages(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  } {block.num_stages = 5}
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Thirty-two tiles of 8 KiB do not fit.
// CHECK-LABEL: func @too_many_stages
// CHECK: block.ring tma depth {{2[0-9]}}
func.func @too_many_stages(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  } {block.num_stages = 32}
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @unaligned_stride
// CHECK: block.ring async
// CHECK: producer warps 4
func.func @unaligned_stride(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                            %stride: i64 {block.divisibility = 2}) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    // expected-remark @below {{this load uses cp.async and not TMA: its rows are not known to start and end at multiples of 16 bytes}}
    %x = block.load_tile %at strides[%stride, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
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

// CHECK-LABEL: func @stride_from_memory
// CHECK: block.ring async
// CHECK: producer warps 4
func.func @stride_from_memory(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                              %strides: !block.ptr<i64>) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %loaded = block.load %strides : !block.ptr<i64> -> i64
  %stride = block.multiple_of %loaded, 16 : i64
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    // expected-remark @below {{this load uses cp.async and not TMA: its row stride is not a positive function of the kernel's arguments alone}}
    %x = block.load_tile %at strides[%stride, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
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

// CHECK-LABEL: func @residual_mask
// CHECK: block.ring async
// CHECK: producer warps 4
func.func @residual_mask(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                         %rows: tensor<64x1xi1>) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %mask = block.broadcast %rows : tensor<64x1xi1> -> tensor<64x64xi1>
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    // expected-remark @below {{this load uses cp.async and not TMA: its mask is more than an upper bound on each axis}}
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] mask %mask : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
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

// CHECK-LABEL: func @tma_turned_off
// CHECK: block.ring async
// CHECK: producer warps 4
module attributes {block.no_tma} {
  func.func @tma_turned_off(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      // expected-remark @below {{this load uses cp.async and not TMA: the target or this launch's strides do not allow it}}
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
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

// A TMA store finishes late, so nothing may depend on it.
// CHECK-LABEL: func @result_is_read_back
// CHECK: block.specialize
// CHECK-NOT: block.tma_buffers
func.func @result_is_read_back(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  %first = block.load %out : !f32 -> f32
  %wide = arith.extf %first : f32 to f64
  block.print "%f" (%wide) : f64
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @loops_share_a_ring
// CHECK: %[[RING:.+]] = block.ring
// CHECK-NOT: block.ring
// CHECK-COUNT-2: block.pop %[[RING]]
// CHECK: producer
// CHECK-COUNT-2: block.push %[[RING]]
func.func @loops_share_a_ring(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %half = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %half) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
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

// CHECK-LABEL: func @either_of_two_arguments
// CHECK: block.ring async depth 3
func.func @either_of_two_arguments(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                 %second: !f16 {block.divisibility = 16}, %which: i1) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %chosen = arith.select %which, %in, %second : !f16
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %chosen, %k : !f16, i32
    // expected-remark @below {{this load uses cp.async and not TMA: its addresses do not derive from one argument}}
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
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

// A vector travels as a matrix of one row.
// CHECK-LABEL: func @vector_joins_the_tiles
// CHECK: %[[RING:.+]] = block.ring tma depth 3 : <tensor<1x64xf32,
// CHECK-NOT: block.load_tile
// CHECK: block.pop %[[RING]]
// CHECK: block.release %[[RING]]
// CHECK: producer warps 1
// CHECK: block.push %[[RING]]
func.func @vector_joins_the_tiles(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                  %scales: !f32 {block.divisibility = 16}) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %from = block.addptr %scales, %k : !f32, i32
    %vector = block.load_tile %from strides[%unit] limits[%c64] : !f32 -> tensor<64xf32>
    %line = block.expand_dims %vector axis 0 : tensor<64xf32> -> tensor<1x64xf32>
    %scale = block.broadcast %line : tensor<1x64xf32> -> !acc
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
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

// The tiles keep their one producer warp, which could not copy this vector.
// CHECK-LABEL: func @strided_vector_stays_a_load
// CHECK-NOT: tensor<1x64xf32
// CHECK: block.specialize consumer
// CHECK: block.load_tile {{.+}} -> tensor<64xf32>
// CHECK: producer warps 1
func.func @strided_vector_stays_a_load(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                       %scales: !f32 {block.divisibility = 16}) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %from = block.addptr %scales, %k : !f32, i32
    %vector = block.load_tile %from strides[%row] limits[%c64] : !f32 -> tensor<64xf32>
    %line = block.expand_dims %vector axis 0 : tensor<64xf32> -> tensor<1x64xf32>
    %scale = block.broadcast %line : tensor<1x64xf32> -> !acc
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    %next = arith.mulf %d, %scale : !acc
    scf.yield %next : !acc
  }
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}
