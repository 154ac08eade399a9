// Programs with dots that share their right operands only if a test says so, or only for a while.

// RUN: blockdsl-opt %s --block-to-linalg --block-merge-programs --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!i32 = !block.ptr<i32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// A program leads if it is the first of its four, or if its key differs from the one before. It
// takes those after it that have its key.
// CHECK-LABEL: func @loaded_key
// CHECK: %[[KEY:.+]] = block.load
// CHECK: %[[LEADS:.+]] = scf.if
// CHECK:   %[[BEFORE:.+]] = block.load
// CHECK:   arith.cmpi eq, %[[KEY]], %[[BEFORE]]
// CHECK: scf.if %[[LEADS]]
// CHECK:   scf.for
// CHECK:     %[[AFTER:.+]] = block.load
// CHECK:     arith.cmpi eq, %[[KEY]], %[[AFTER]]
// CHECK:   linalg.contract {{.+}} : tensor<64x16xf16>, tensor<16x16xf16>)
// CHECK-NOT: block.cut
// CHECK:   block.store_tile {{.+}} tensor<64x16xf32>
module attributes {block.choices = #block.choices<merge = 4>} {
  func.func @loaded_key(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32, %table: !i32) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %size = arith.constant 256 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 16 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %entry = block.addptr %table, %pid : !i32, i32
    %key = block.load %entry : !i32 -> i32
    %own = arith.muli %pid, %size : i32
    %lhs = block.addptr %a, %own : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %first = arith.addi %key, %k : i32
      %offset = arith.muli %first, %side : i32
      %rhs = block.addptr %b, %offset : !f16, i32
      %y = block.load_tile %rhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %c, %own : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// The first loop multiplies all rows by one tile. The second is seldom run. It masks the tile for
// each program, and keeps the sums of those that have ended.
// CHECK-LABEL: func @uneven_ends
// CHECK: %[[SHARED:.+]] = scf.for
// CHECK:   linalg.contract {{.+}} : tensor<64x16xf16>, tensor<16x16xf16>)
// CHECK: } {block.cut}
// CHECK: llvm.intr.expect
// CHECK: scf.for {{.+}} iter_args(%[[ACC:.+]] = %[[SHARED]])
// CHECK:   %[[TILE:.+]] = block.load_tile {{.+}} -> tensor<16x16xf16>
// CHECK:   %[[OWN:.+]] = linalg.generic {{.+}} ins(%[[TILE]] :
// CHECK:     arith.select {{.+}} : f16
// CHECK:   linalg.contract {{.+}}, %[[OWN]] : tensor<4x16x16xf16>, tensor<4x16x16xf16>)
// CHECK:   linalg.generic {{.+}}, %[[ACC]] :
// CHECK:     arith.select {{.+}} : f32
// CHECK: } {block.cut}
module attributes {block.choices = #block.choices<merge = 4>} {
  func.func @uneven_ends(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %size = arith.constant 256 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 16 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %end = arith.addi %pid, %n : i32
    %own = arith.muli %pid, %size : i32
    %lhs = block.addptr %a, %own : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
    %sum = scf.for %k = %c0 to %end step %side iter_args(%acc = %zero) -> !acc : i32 {
      %offset = arith.muli %k, %side : i32
      %rhs = block.addptr %b, %offset : !f16, i32
      %left = arith.subi %end, %k : i32
      %y = block.load_tile %rhs strides[%row, %unit] limits[%left, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %c, %own : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// No two programs have the same right operand.
module attributes {block.choices = #block.choices<merge = 4>} {
  // expected-error @below {{cannot merge programs: it has a dot}}
  func.func @address_moves_with_the_id(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %size = arith.constant 256 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 16 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %key = arith.muli %pid, %n : i32
    %own = arith.muli %pid, %size : i32
    %lhs = block.addptr %a, %own : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %first = arith.addi %key, %k : i32
      %offset = arith.muli %first, %side : i32
      %rhs = block.addptr %b, %offset : !f16, i32
      %y = block.load_tile %rhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %c, %own : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!i32 = !block.ptr<i32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// A neighbour might find the old key or the new one.
module attributes {block.choices = #block.choices<merge = 4>} {
  // expected-error @below {{cannot merge programs: it has a dot}}
  func.func @key_is_overwritten(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32, %table: !i32) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %size = arith.constant 256 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 16 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %entry = block.addptr %table, %pid : !i32, i32
    %key = block.load %entry : !i32 -> i32
    %own = arith.muli %pid, %size : i32
    %lhs = block.addptr %a, %own : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %first = arith.addi %key, %k : i32
      %offset = arith.muli %first, %side : i32
      %rhs = block.addptr %b, %offset : !f16, i32
      %y = block.load_tile %rhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %c, %own : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    block.store %entry, %c0 : !i32, i32
    return
  }
}
