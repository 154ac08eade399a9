// Loads that must stay where they are.

// RUN: blockdsl-opt %s --block-to-linalg --block-plan-schedule --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-NOT: producer_warps
// CHECK-LABEL: func @store_in_an_earlier_iteration
// CHECK-NOT: block.feed
// CHECK: linalg.contract
func.func @store_in_an_earlier_iteration(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    // expected-remark @below {{this load is not made ahead of its dot: a store, an atomic or a barrier may have to come first}}
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    %ones = arith.constant dense<1.0> : !tile
    block.store_tile %in, %ones strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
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
// CHECK-LABEL: func @barrier
// CHECK-NOT: block.feed
// CHECK: linalg.contract
func.func @barrier(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    // expected-remark @below {{this load is not made ahead of its dot: a store, an atomic or a barrier may have to come first}}
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    block.barrier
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
// CHECK-LABEL: func @nonzero_other
// CHECK-NOT: block.feed
// CHECK: linalg.contract
func.func @nonzero_other(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %one = arith.constant 1.0 : f16
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    // expected-remark @below {{this load is not made ahead of its dot: `other` is not zero}}
    %x = block.load_tile %at strides[%row, %unit] limits[%n, %c64] other %one : !f16 -> !tile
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
// CHECK-LABEL: func @odd_stride
// CHECK-NOT: block.feed
// CHECK: linalg.contract
func.func @odd_stride(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                      %stride: i64) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    // expected-remark @below {{this load is not made ahead of its dot: it is not known to be contiguous and aligned for 4 bytes}}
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

// CHECK-NOT: producer_warps
// CHECK-LABEL: func @address_from_the_dot
// CHECK-NOT: block.feed
// CHECK: linalg.contract
func.func @address_from_the_dot(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %corner = block.slice %acc starts [0, 0] steps [1, 1] : !acc -> tensor<1x1xf32>
    %value = block.item %corner : tensor<1x1xf32>
    %count = arith.fptosi %value : f32 to i32
    %offset = arith.muli %count, %c64 : i32
    %at = block.addptr %in, %offset : !f16, i32
    // expected-remark @below {{this load is not made ahead of its dot: its addresses or its loop depend on what the kernel computes}}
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
// CHECK-LABEL: func @store_in_the_loop_on_ampere
// CHECK-NOT: block.feed
// CHECK: linalg.contract
module attributes {block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @store_in_the_loop_on_ampere(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      // expected-remark @below {{this load is not made ahead of its dot: a store, an atomic or a barrier may have to come first}}
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      %ones = arith.constant dense<1.0> : !tile
      block.store_tile %in, %ones strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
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
// CHECK-LABEL: func @nonzero_other_on_ampere
// CHECK-NOT: block.feed
// CHECK: linalg.contract
module attributes {block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @nonzero_other_on_ampere(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %one = arith.constant 1.0 : f16
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      // expected-remark @below {{this load is not made ahead of its dot: `other` is not zero}}
      %x = block.load_tile %at strides[%row, %unit] limits[%n, %c64] other %one : !f16 -> !tile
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
// CHECK-LABEL: func @one_stage
// CHECK-NOT: block.feed
// CHECK: linalg.contract
module attributes {block.choices = #block.choices<warps = 4, stages = 1>,
                   block.target = #block.target<chip = "sm_90", num_warps = 4, num_stages = 1>} {
  func.func @one_stage(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
// CHECK-LABEL: func @loop_asks_for_one_stage
// CHECK-NOT: block.feed
// CHECK: linalg.contract
module attributes {block.choices = #block.choices<warps = 4>,
                   block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @loop_asks_for_one_stage(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
    } {block.num_stages = 1}
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Less is left than two tiles take.
// CHECK-NOT: producer_warps
// CHECK-LABEL: func @no_room
// CHECK-NOT: block.feed
// CHECK: linalg.contract
module attributes {block.target = #block.target<chip = "sm_90", num_warps = 4, num_stages = 3, reserved_bytes = 220000>} {
  func.func @no_room(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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
