// RUN: blockdsl-opt %s --block-to-linalg --block-merge-programs --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

// What all programs have in common is loaded once. The user's grid arrives as three more arguments.
// CHECK: block.merged = 4
// CHECK-LABEL: func @rows
// CHECK-SAME: %arg5: i32
// CHECK: block.load{{.+}} -> tensor<4x32xf32>
// CHECK: block.load %arg0 {{.*}}-> f32
// CHECK: block.store{{.+}} tensor<4x32xf32>
module attributes {block.choices = #block.choices<merge = 4>} {
  func.func @rows(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
    %length = arith.constant 32 : i32
    %unit = arith.constant 1 : i64
    %pid = block.program_id 0
    %start = arith.muli %pid, %length : i32
    %from = block.addptr %in, %start : !f32, i32
    %x = block.load_tile %from strides[%unit] limits[%length] : !f32 -> !row
    %common = block.load %in : !f32 -> f32
    block.store %out, %common : !f32, f32
    %to = block.addptr %out, %start : !f32, i32
    block.store_tile %to, %x strides[%unit] limits[%length] : !f32, !row
    return
  }
}

// -----

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

// The arm runs if any program takes it, and masks out the others.
// CHECK-LABEL: func @branch
// CHECK: scf.if
// CHECK:   block.store{{.+}} mask {{.+}} tensor<4x32xf32>
module attributes {block.choices = #block.choices<merge = 4>} {
  func.func @branch(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
    %length = arith.constant 32 : i32
    %unit = arith.constant 1 : i64
    %pid = block.program_id 0
    %start = arith.muli %pid, %length : i32
    %from = block.addptr %in, %start : !f32, i32
    %x = block.load_tile %from strides[%unit] limits[%length] : !f32 -> !row
    %is_early = arith.cmpi slt, %pid, %n : i32
    scf.if %is_early {
      block.store_tile %from, %x strides[%unit] limits[%n] : !f32, !row
    }
    %to = block.addptr %out, %start : !f32, i32
    block.store_tile %to, %x strides[%unit] limits[%length] : !f32, !row
    return
  }
}

// -----

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

// CHECK-NOT: block.merged
// CHECK-LABEL: func @not_chosen
// CHECK: block.load_tile {{.+}} -> tensor<32xf32>
func.func @not_chosen(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
  %length = arith.constant 32 : i32
  %unit = arith.constant 1 : i64
  %pid = block.program_id 0
  %start = arith.muli %pid, %length : i32
  %from = block.addptr %in, %start : !f32, i32
  %x = block.load_tile %from strides[%unit] limits[%length] : !f32 -> !row
  %to = block.addptr %out, %start : !f32, i32
  block.store_tile %to, %x strides[%unit] limits[%length] : !f32, !row
  return
}

// -----

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

module attributes {block.choices = #block.choices<merge = 4>} {
  // expected-error @below {{this kernel cannot merge programs: it prints}}
  func.func @prints(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
    %length = arith.constant 32 : i32
    %unit = arith.constant 1 : i64
    %pid = block.program_id 0
    %start = arith.muli %pid, %length : i32
    %from = block.addptr %in, %start : !f32, i32
    %x = block.load_tile %from strides[%unit] limits[%length] : !f32 -> !row
    block.print "here"
    %to = block.addptr %out, %start : !f32, i32
    block.store_tile %to, %x strides[%unit] limits[%length] : !f32, !row
    return
  }
}

// -----

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

module attributes {block.choices = #block.choices<merge = 4>} {
  // expected-error @below {{its programs may wait for each other}}
  func.func @takes_a_ticket(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32, %count: !block.ptr<i32>) {
    %length = arith.constant 32 : i32
    %unit = arith.constant 1 : i64
    %pid = block.program_id 0
    %start = arith.muli %pid, %length : i32
    %from = block.addptr %in, %start : !f32, i32
    %x = block.load_tile %from strides[%unit] limits[%length] : !f32 -> !row
    %ticket = block.atomic add %count, %n relaxed gpu : !block.ptr<i32>, i32
    block.store %count, %ticket : !block.ptr<i32>, i32
    %to = block.addptr %out, %start : !f32, i32
    block.store_tile %to, %x strides[%unit] limits[%length] : !f32, !row
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

module attributes {block.choices = #block.choices<merge = 4>} {
  // expected-error @below {{it has a dot}}
  func.func @dot(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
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

// A scalar that differs between programs becomes an input of the generic that uses it.
// CHECK-LABEL: func @captured_scalar
// CHECK: arith.addi
// CHECK: block.store {{.+}} tensor<4x32xi32>
module attributes {block.choices = #block.choices<merge = 4>} {
  func.func @captured_scalar(%out: !block.ptr<i32>, %n: i32) {
    %unit = arith.constant 1 : i64
    %pid = block.program_id 0
    %pids = block.splat %pid : tensor<32xi32>
    %i = block.arange : tensor<32xi32>
    %x = arith.addi %i, %pids : tensor<32xi32>
    %start = arith.muli %pid, %n : i32
    %to = block.addptr %out, %start : !block.ptr<i32>, i32
    block.store_tile %to, %x strides[%unit] limits[%n] : !block.ptr<i32>, tensor<32xi32>
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// The grid stays as it is, and every fourth program works.
// CHECK: block.merged = 1
// CHECK-LABEL: func @shared_operand
// CHECK: %[[ID:.+]] = block.program_id 0
// CHECK: block.num_programs 0
// CHECK: arith.remui %[[ID]], %c4_i32
// CHECK: scf.if
// CHECK:   scf.for {{.+}} -> (tensor<16x64xf32>)
// CHECK:     block.load_tile {{.+}} -> tensor<16x16xf16>
// CHECK:     block.load_tile {{.+}} -> tensor<16x64xf16>
// CHECK:   block.store_tile {{.+}} tensor<16x64xf32>
// CHECK-NOT: block.store_tile
module attributes {block.choices = #block.choices<merge = 4>} {
  func.func @shared_operand(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %column = arith.muli %pid, %side : i32
    %pitch = arith.constant 4096 : i32
    %offset = arith.muli %column, %pitch : i32
    %start = block.addptr %b, %offset : !f16, i32
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %rhs = block.addptr %start, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %c, %column : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// CHECK-LABEL: func @rows_of_a_flat_grid
// CHECK: %[[PLACE:.+]] = arith.remsi %{{.+}}, %arg3
// CHECK: arith.remui %[[PLACE]], %c4_i32
// CHECK: block.store_tile {{.+}} tensor<16x64xf32>
module attributes {block.choices = #block.choices<merge = 4>} {
  func.func @rows_of_a_flat_grid(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %id = block.program_id 0
    %pid = arith.remsi %id, %n : i32
    %column = arith.muli %pid, %side : i32
    %pitch = arith.constant 4096 : i32
    %offset = arith.muli %column, %pitch : i32
    %start = block.addptr %b, %offset : !f16, i32
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %rhs = block.addptr %start, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %c, %column : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

module attributes {block.choices = #block.choices<merge = 4>} {
  // expected-error @below {{cannot merge programs: it has a dot}}
  func.func @gaps_between_programs(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %step = arith.constant 32 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %column = arith.muli %pid, %step : i32
    %pitch = arith.constant 4096 : i32
    %offset = arith.muli %column, %pitch : i32
    %start = block.addptr %b, %offset : !f16, i32
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %rhs = block.addptr %start, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %c, %column : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

module attributes {block.choices = #block.choices<merge = 4>} {
  // expected-error @below {{cannot merge programs: it has a dot}}
  func.func @no_shared_operand(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %column = arith.muli %pid, %side : i32
    %pitch = arith.constant 4096 : i32
    %offset = arith.muli %column, %pitch : i32
    %start = block.addptr %b, %offset : !f16, i32
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f16, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %rhs = block.addptr %start, %k : !f16, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
      %d = block.dot %y, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %c, %column : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}
