// Which loops without dots load ahead, and with how many warps.

// RUN: blockdsl-opt %s --block-to-linalg --block-plan-schedule --split-input-file | FileCheck %s

!f32 = !block.ptr<f32>
!tile = tensor<4x128xf32>

// CHECK-LABEL: func @thin_loop
// CHECK: #block.loop_plan<prefetch_registers = 8>
func.func @thin_loop(%p: !f32 {block.divisibility = 16}, %table: !block.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 128 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !tile
  %sum = scf.for %k = %c0 to %n step %step iter_args(%acc = %zero) -> !tile : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%n, %n] : !f32 -> !tile
    %next = arith.addf %acc, %x : !tile
    scf.yield %next : !tile
  }
  block.store_tile %p, %sum strides[%row, %unit] limits[%n, %n] : !f32, !tile
  return
}

// -----

!f32 = !block.ptr<f32>
!tile = tensor<4x128xf32>

// ptxas unrolls these 16 trips.
// CHECK-LABEL: func @short_loop
// CHECK-NOT: block.loop_plan
// CHECK: return
func.func @short_loop(%p: !f32 {block.divisibility = 16}, %table: !block.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 128 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !tile
  %end = arith.constant 2048 : i32
  %sum = scf.for %k = %c0 to %end step %step iter_args(%acc = %zero) -> !tile : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%n, %n] : !f32 -> !tile
    %next = arith.addf %acc, %x : !tile
    scf.yield %next : !tile
  }
  block.store_tile %p, %sum strides[%row, %unit] limits[%n, %n] : !f32, !tile
  return
}

// -----

!f32 = !block.ptr<f32>
!tile = tensor<4x128xf32>

// CHECK-LABEL: func @address_is_loaded
// CHECK-NOT: block.loop_plan
// CHECK: return
func.func @address_is_loaded(%p: !f32 {block.divisibility = 16}, %table: !block.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 128 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !tile
  %sum = scf.for %k = %c0 to %n step %step iter_args(%acc = %zero) -> !tile : i32 {
    %entry = block.addptr %table, %k : !block.ptr<i32>, i32
    %offset = block.load %entry : !block.ptr<i32> -> i32
    %at = block.addptr %p, %offset : !f32, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%n, %n] : !f32 -> !tile
    %next = arith.addf %acc, %x : !tile
    scf.yield %next : !tile
  }
  block.store_tile %p, %sum strides[%row, %unit] limits[%n, %n] : !f32, !tile
  return
}

// -----

!f32 = !block.ptr<f32>
!tile = tensor<16x128xf32>

// Many programs probably run beside this one.
// CHECK-LABEL: func @along_rows
// CHECK-NOT: block.loop_plan
// CHECK: return
func.func @along_rows(%p: !f32 {block.divisibility = 16}, %table: !block.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 128 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !tile
  %sum = scf.for %k = %c0 to %n step %step iter_args(%acc = %zero) -> !tile : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%n, %n] : !f32 -> !tile
    %next = arith.addf %acc, %x : !tile
    scf.yield %next : !tile
  }
  block.store_tile %p, %sum strides[%row, %unit] limits[%n, %n] : !f32, !tile
  return
}

// -----

!f32 = !block.ptr<f32>
!tile = tensor<16x128xf32>

// Programs can only divide the columns, so they are few.
// CHECK-LABEL: func @down_columns
// CHECK: #block.loop_plan<prefetch_registers = 32>
func.func @down_columns(%p: !f32 {block.divisibility = 16}, %table: !block.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 16 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !tile
  %sum = scf.for %k = %c0 to %n step %step iter_args(%acc = %zero) -> !tile : i32 {
    %wide = arith.extsi %k : i32 to i64
    %offset = arith.muli %wide, %row : i64
    %at = block.addptr %p, %offset : !f32, i64
    %x = block.load_tile %at strides[%row, %unit] limits[%n, %n] : !f32 -> !tile
    %next = arith.addf %acc, %x : !tile
    scf.yield %next : !tile
  }
  block.store_tile %p, %sum strides[%row, %unit] limits[%n, %n] : !f32, !tile
  return
}

// -----

!f32 = !block.ptr<f32>
!tile = tensor<16x128xf32>

// CHECK-LABEL: func @over_a_share
// CHECK: #block.loop_plan<prefetch_registers = 32>
func.func @over_a_share(%p: !f32 {block.divisibility = 16}, %table: !block.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 128 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !tile
  %id = block.program_id 0
  %start = arith.muli %id, %n : i32
  %end = arith.addi %start, %n : i32
  %sum = scf.for %k = %start to %end step %step iter_args(%acc = %zero) -> !tile : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%n, %n] : !f32 -> !tile
    %next = arith.addf %acc, %x : !tile
    scf.yield %next : !tile
  }
  block.store_tile %p, %sum strides[%row, %unit] limits[%n, %n] : !f32, !tile
  return
}

// -----

!f32 = !block.ptr<f32>
!tile = tensor<16x128xf32>

// A table may have any number of programs.
// CHECK-LABEL: func @share_from_a_table
// CHECK-NOT: block.loop_plan
// CHECK: return
func.func @share_from_a_table(%p: !f32 {block.divisibility = 16}, %table: !block.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 128 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !tile
  %id = block.program_id 0
  %entry = block.addptr %table, %id : !block.ptr<i32>, i32
  %start = block.load %entry : !block.ptr<i32> -> i32
  %sum = scf.for %k = %start to %n step %step iter_args(%acc = %zero) -> !tile : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%n, %n] : !f32 -> !tile
    %next = arith.addf %acc, %x : !tile
    scf.yield %next : !tile
  }
  block.store_tile %p, %sum strides[%row, %unit] limits[%n, %n] : !f32, !tile
  return
}

// -----

!f32 = !block.ptr<f32>
!tile = tensor<64x128xf32>

// A thread of four warps would carry 64 elements. Two blocks of eight leave memory idle at times.
// CHECK: #block.schedule<warps = 8, {{.*}}wanted_blocks = 3
// CHECK-LABEL: func @large_tile_in_a_loop
// CHECK-NOT: block.loop_plan
// CHECK: return
func.func @large_tile_in_a_loop(%p: !f32 {block.divisibility = 16}, %table: !block.ptr<i32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %step = arith.constant 128 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !tile
  %sum = scf.for %k = %c0 to %n step %step iter_args(%acc = %zero) -> !tile : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%n, %n] : !f32 -> !tile
    %next = arith.addf %acc, %x : !tile
    scf.yield %next : !tile
  }
  block.store_tile %p, %sum strides[%row, %unit] limits[%n, %n] : !f32, !tile
  return
}
