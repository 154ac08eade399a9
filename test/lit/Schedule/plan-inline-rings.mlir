// A loop fills its own rings where producer warps are impossible, or do not pay.

// RUN: blockdsl-opt %s --block-to-linalg --block-plan-schedule --split-input-file | FileCheck %s
// RUN: not blockdsl-opt %s --block-set-target=schedule=producers=1 --block-to-linalg \
// RUN:   --block-plan-schedule --split-input-file 2>&1 >/dev/null \
// RUN:   | FileCheck %s --check-prefix=ASKED

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-NOT: producer_warps
// CHECK-LABEL: func @ampere
// CHECK: kind = inline, depth = 3>
module attributes {block.choices = #block.choices<warps = 4, stages = 3>,
                   block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @ampere(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-NOT: producer_warps
// CHECK-LABEL: func @schedule_overrules_the_loop
// CHECK: kind = inline, depth = 2>
module attributes {block.choices = #block.choices<warps = 4, stages = 2>,
                   block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @schedule_overrules_the_loop(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
    } {block.num_stages = 4}
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @vector_joins_the_tiles
// CHECK: #block.feed<ring = 0, kind = inline{{.+}} -> tensor<64x64xf16>
// CHECK: #block.feed<ring = 1, kind = inline{{.+}} -> tensor<64xf32>
module attributes {block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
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
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-NOT: producer_warps
// CHECK-LABEL: func @many_warps
// CHECK: kind = inline
module attributes {block.choices = #block.choices<warps = 20, stages = 3>,
                   block.target = #block.target<chip = "sm_90", num_warps = 20, num_stages = 3>} {
  func.func @many_warps(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Producers would run ahead of it, unless they wait there.
// CHECK: producer_warps = 1, {{.*}}meets_at_stores = true
// CHECK-LABEL: func @store_to_the_same_root
// CHECK: kind = tma
func.func @store_to_the_same_root(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %ones = arith.constant dense<1.0> : !tile
  block.store_tile %in, %ones strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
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

// CHECK: meets_at_stores = true
// CHECK-LABEL: func @store_to_an_unknown_root
// CHECK: kind = tma
func.func @store_to_an_unknown_root(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                    %address: i64) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %anywhere = block.ptr_cast %address : i64 -> !block.ptr<i32>
  block.store %anywhere, %n : !block.ptr<i32>, i32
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

// CHECK-NOT: producer_warps
// CHECK-LABEL: func @acquire
// CHECK: kind = inline
// ASKED: this kernel cannot have that schedule
// ASKED-NEXT: @acquire
func.func @acquire(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                   %flag: !block.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %old = block.atomic add %flag, %n acquire gpu : !block.ptr<i32>, i32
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

// With three slots, both loads start before the loop.
// CHECK-LABEL: func @two_trips
// CHECK: kind = inline, depth = 3>
module attributes {block.choices = #block.choices<warps = 4, stages = 5, producers = 0>} {
  func.func @two_trips(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %c128 step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}
