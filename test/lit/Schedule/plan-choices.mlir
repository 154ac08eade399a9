// The planner keeps the choices that it is given, or says why it cannot.

// RUN: blockdsl-opt %s --block-to-linalg --block-plan-schedule --split-input-file \
// RUN:   --verify-diagnostics=only-expected | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// It fills in the others.
// CHECK: #block.choices<warps = 8, stages = 5, producers = 0, blocks = {{[0-9]+}}, registers =
// CHECK-SAME: #block.schedule<warps = 8,
// CHECK-NOT: producer_warps
// CHECK-LABEL: func @no_producers
// CHECK: kind = inline, depth = 5>
module attributes {block.choices = #block.choices<warps = 8, stages = 5, producers = 0>} {
  func.func @no_producers(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

// CHECK: #block.schedule<{{.*}}persistent = true, {{.*}}waves = 2, order = 4
// CHECK-LABEL: func @waves_in_bands
module attributes {block.choices = #block.choices<persistent = 2, order = 4>} {
  func.func @waves_in_bands(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

// Each gets a quarter of the shared memory.
// CHECK: resident_blocks = 4
// CHECK-LABEL: func @four_blocks
// CHECK: depth = {{[2-7]}}>
module attributes {block.choices = #block.choices<stages = 16, blocks = 4>} {
  func.func @four_blocks(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

// CHECK: max_registers = 96
// CHECK-LABEL: func @few_registers
module attributes {block.choices = #block.choices<registers = 96>} {
  func.func @few_registers(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

module attributes {block.choices = #block.choices<persistent = 1>} {
  // expected-error @below {{this kernel cannot have that schedule: its programs may wait for each other}}
  func.func @persistent_but_waits(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                  %lock: !block.ptr<i32>) {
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
    scf.while : () -> () {
      %old = block.atomic_cas %lock, %c0, %n acq_rel gpu : !block.ptr<i32>, i32
      %busy = arith.cmpi ne, %old, %c0 : i32
      scf.condition(%busy)
    } do {
      scf.yield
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

module attributes {block.choices = #block.choices<persistent = 0, order = 8>} {
  // expected-error @below {{only a persistent kernel has an order}}
  func.func @order_without_persistence(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

module attributes {block.choices = #block.choices<producers = 1>} {
  // expected-error @below {{producer warps could make none of its loads ahead}}
  func.func @nothing_to_produce(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      block.barrier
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

module attributes {block.choices = #block.choices<warps = 32, blocks = 3>} {
  // expected-error @below {{a multiprocessor cannot hold that many warps}}
  func.func @too_many_warps(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
