// Which loads may leave their place in program order, for producer warps or for earlier iterations.

// RUN: blockdsl-opt %s --block-set-target --block-to-linalg --block-linalg-to-gpu --split-input-file \
// RUN:   | FileCheck %s
// RUN: not blockdsl-opt %s --block-set-target=schedule=producers=1 --block-to-linalg \
// RUN:   --block-plan-schedule --split-input-file 2>&1 >/dev/null \
// RUN:   | FileCheck %s --check-prefix=ASKED

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @store_to_a_separate_array
// CHECK: nvvm.cp.async.shared.global
// CHECK: scf.for
func.func @store_to_a_separate_array(
    %in: !f16 {block.divisibility = 16}, %out: !f16 {block.divisibility = 16}, %n: i32) {
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    %half = arith.constant 0.5 : f16
    block.store %out, %half : !f16, f16
    scf.yield %d : !acc
  }
  %y = arith.truncf %sum : !acc to !tile
  block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
  return
}

// -----

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @store_to_an_overlapping_array
// CHECK-NOT: nvvm.cp.async
// CHECK: block.ptx.wgmma
// CHECK-NOT: nvvm.cp.async
// ASKED: this kernel cannot have that schedule
// ASKED-NEXT: @store_to_an_overlapping_array
func.func @store_to_an_overlapping_array(
    %in: !f16 {block.divisibility = 16}, %out: !f16 {block.divisibility = 16, block.overlaps = 0}, %n: i32) {
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    %half = arith.constant 0.5 : f16
    block.store %out, %half : !f16, f16
    scf.yield %d : !acc
  }
  %y = arith.truncf %sum : !acc to !tile
  block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
  return
}

// -----

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// The consumers have waited for every tile before they store.
// CHECK-LABEL: func @overlapping_store_after_the_loop
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global
module attributes {block.choices = #block.choices<producers = 1>} {
  func.func @overlapping_store_after_the_loop(
      %in: !f16 {block.divisibility = 16}, %out: !f16 {block.divisibility = 16, block.overlaps = 0}, %n: i32) {
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %y = arith.truncf %sum : !acc to !tile
    block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @loaded_trip_count
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global
module attributes {block.choices = #block.choices<producers = 1>} {
  func.func @loaded_trip_count(
      %in: !f16 {block.divisibility = 16}, %out: !f16 {block.divisibility = 16}, %count: !block.ptr<i32>) {
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %n = block.load %count : !block.ptr<i32> -> i32
    %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %y = arith.truncf %sum : !acc to !tile
    block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Producers load the count for themselves, so the store waits until they have.
// CHECK-LABEL: func @trip_count_is_overwritten
// CHECK: block.ptx.load
// CHECK: nvvm.barrier id = %[[MEETING:c3[_a-z0-9]*]]
// CHECK: block.ptx.store
// CHECK: nvvm.barrier id = %[[MEETING]]
// CHECK: nvvm.wgmma.fence
// CHECK: block.ptx.load
// CHECK: nvvm.barrier id = %c3
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global
func.func @trip_count_is_overwritten(
    %in: !f16 {block.divisibility = 16}, %out: !f16 {block.divisibility = 16}, %count: !block.ptr<i32>) {
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %n = block.load %count : !block.ptr<i32> -> i32
  block.store %count, %c64 : !block.ptr<i32>, i32
  %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  %y = arith.truncf %sum : !acc to !tile
  block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
  return
}

// -----

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Two loads could give two counts.
// CHECK-LABEL: func @volatile_trip_count
// CHECK-NOT: nvvm.mbarrier
// CHECK: nvvm.cp.async.shared.global
// CHECK-NOT: nvvm.mbarrier
// ASKED: this kernel cannot have that schedule
// ASKED-NEXT: @volatile_trip_count
func.func @volatile_trip_count(
    %in: !f16 {block.divisibility = 16}, %out: !f16 {block.divisibility = 16}, %count: !block.ptr<i32>) {
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %n = block.load volatile %count : !block.ptr<i32> -> i32
  %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  %y = arith.truncf %sum : !acc to !tile
  block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
  return
}

// -----

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @ptx_that_only_computes
// CHECK: nvvm.cp.async.bulk.tensor.shared.cluster.global
module attributes {block.choices = #block.choices<producers = 1>} {
  func.func @ptx_that_only_computes(
      %in: !f16 {block.divisibility = 16}, %out: !f16 {block.divisibility = 16}, %flag: !block.ptr<i32>, %n: i32) {
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %m = block.inline_ptx pure "popc.b32 $0, $1;", "=r,r" (%n) : (i32) -> i32
    block.store %flag, %m : !block.ptr<i32>, i32
    %y = arith.truncf %sum : !acc to !tile
    block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Such PTX gets one block of `num_warps` for each program.
// CHECK-LABEL: func @ptx_that_reads_its_block_number
// CHECK-NOT: nvvm.mbarrier
// CHECK: nvvm.cp.async.shared.global
// CHECK-NOT: nvvm.mbarrier
// ASKED: this kernel cannot have that schedule
// ASKED-NEXT: @ptx_that_reads_its_block_number
func.func @ptx_that_reads_its_block_number(
    %in: !f16 {block.divisibility = 16}, %out: !f16 {block.divisibility = 16}, %flag: !block.ptr<i32>, %n: i32) {
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  %m = block.inline_ptx pure "mov.u32 $0, %ctaid.x;", "=r,r" (%n) : (i32) -> i32
  block.store %flag, %m : !block.ptr<i32>, i32
  %y = arith.truncf %sum : !acc to !tile
  block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
  return
}

// -----

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @ptx_that_waits_for_all_threads
// CHECK-NOT: nvvm.mbarrier
// CHECK: nvvm.cp.async.shared.global
// CHECK-NOT: nvvm.mbarrier
// ASKED: this kernel cannot have that schedule
// ASKED-NEXT: @ptx_that_waits_for_all_threads
func.func @ptx_that_waits_for_all_threads(
    %in: !f16 {block.divisibility = 16}, %out: !f16 {block.divisibility = 16}, %flag: !block.ptr<i32>, %n: i32) {
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  %m = block.inline_ptx "bar.sync 0; mov.u32 $0, $1;", "=r,r" (%n) : (i32) -> i32
  block.store %flag, %m : !block.ptr<i32>, i32
  %y = arith.truncf %sum : !acc to !tile
  block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
  return
}
