// RUN: blockdsl-opt %s --block-to-linalg --block-plan-merging --split-input-file | FileCheck %s

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

// The choice is only written down.
// CHECK: #block.choices<warps = {{[0-9]+}}, merge = {{([2-9]|[0-9][0-9]+)}},
// CHECK-LABEL: func @tiny_programs
// CHECK: block.load_tile {{.+}} -> tensor<32xf32>
func.func @tiny_programs(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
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
!row = tensor<4096xf32>

// CHECK: merge = 1,
// CHECK-LABEL: func @large_programs
func.func @large_programs(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
  %length = arith.constant 4096 : i32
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

// CHECK: merge = 1,
// CHECK-LABEL: func @prints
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

// -----

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

// CHECK: #block.choices<warps = 2, merge = 3,
// CHECK-LABEL: func @chosen
module attributes {block.choices = #block.choices<warps = 2, merge = 3>} {
  func.func @chosen(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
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
}

// -----

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

// CHECK-NOT: block.choices
// CHECK-LABEL: func @scheduled_by_hand
module attributes {block.schedule = #block.schedule<warps = 4>} {
  func.func @scheduled_by_hand(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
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
}
