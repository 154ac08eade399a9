// RUN: blockdsl-opt %s --block-to-linalg --block-merge-iterations --cse --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// The tiles end where the loop would have, so nothing else needs a mask.
// CHECK-LABEL: func @any_trips
// CHECK: scf.for %[[K:.+]] = %{{.+}} to %arg3 step %c32_i32
// CHECK: arith.subi %arg3, %[[K]]
// CHECK: %[[X:.+]] = block.load_tile {{.+}} limits[%c16_i32, %[[LIMIT:[0-9]+]]] {{.+}} tensor<16x32xf16>
// CHECK: %[[Y:.+]] = block.load_tile {{.+}} limits[%[[LIMIT]], %c16_i32] {{.+}} tensor<32x16xf16>
// CHECK: linalg.contract {{.+}} ins(%[[X]], %[[Y]] :
// CHECK-NOT: linalg.contract
module attributes {block.choices = #block.choices<iterations = 2>} {
  func.func @any_trips(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %rhs = block.addptr %b, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %c, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// CHECK-LABEL: func @whole_groups
// CHECK: scf.for {{.+}} step %c48_i32
// CHECK: block.load_tile {{.+}} limits[%c16_i32, %c48_i32] {{.+}} tensor<16x48xf16>
module attributes {block.choices = #block.choices<iterations = 3>} {
  func.func @whole_groups(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %end = arith.constant 96 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %end step %side iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %rhs = block.addptr %b, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %c, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// What is computed from a spare iteration's zeros need not be zero.
// CHECK-LABEL: func @computed_operand
// CHECK: %[[X:.+]] = linalg.generic {{.+}} outs({{.+}} : tensor<16x32xf16>)
// CHECK: math.exp
// CHECK: arith.select
// CHECK: linalg.contract {{.+}} ins(%[[X]],
module attributes {block.choices = #block.choices<iterations = 2>} {
  func.func @computed_operand(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %rhs = block.addptr %b, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      %e = math.exp %x : !tile
      %d = block.dot %e, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %c, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// CHECK-LABEL: func @not_asked
// CHECK: scf.for {{.+}} step %c16_i32
// CHECK: block.load_tile {{.+}} tensor<16x16xf16>
module attributes {block.choices = #block.choices<iterations = 1>} {
  func.func @not_asked(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %rhs = block.addptr %b, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %c, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

module attributes {block.choices = #block.choices<iterations = 2>} {
  // expected-error @below {{cannot merge iterations: each dot must only accumulate}}
  func.func @gaps_between_tiles(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %step = arith.constant 32 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %step iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %rhs = block.addptr %b, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %c, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

module attributes {block.choices = #block.choices<iterations = 2>} {
  // expected-error @below {{cannot merge iterations: each dot must only accumulate}}
  func.func @same_limit_in_each_tile(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %n] : !f16 -> !tile
      %rhs = block.addptr %b, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %c, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

module attributes {block.choices = #block.choices<iterations = 2>} {
  // expected-error @below {{cannot merge iterations: each dot must only accumulate}}
  func.func @stores(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %rhs = block.addptr %b, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      block.store_tile %c, %zero strides[%row, %unit] limits[%side, %side] : !f32, !acc
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %c, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

module attributes {block.choices = #block.choices<iterations = 2>} {
  // expected-error @below {{cannot merge iterations: each dot must only accumulate}}
  func.func @prints(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %rhs = block.addptr %b, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      block.print "%d" (%k) : i32
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %c, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}
