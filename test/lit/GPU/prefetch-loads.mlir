// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-assign-layouts \
// RUN:   --block-prefetch-loads | FileCheck %s

!f32 = !block.ptr<f32>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// No load is made for an iteration that does not run.
// CHECK-LABEL: func @scalar
// CHECK: %[[FIRST:.+]] = scf.if
// CHECK:   block.load %
// CHECK: scf.for {{.+}} %[[SCALE:[a-z0-9]+]] = %[[FIRST]])
// CHECK:   %[[NEXT:.+]] = scf.if
// CHECK:     block.load %
// CHECK-NOT: block.load
// CHECK:   block.mma
// CHECK:   arith.mulf %{{.+}}, %[[SCALE]]
// CHECK:   scf.yield %{{.+}}, %[[NEXT]]
func.func @scalar(%p: !f32, %out: !f32, %table: !block.ptr<i32>, %s: i64, %first: i32, %n: i32) {
  %c1 = arith.constant 1 : i32
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %sum = scf.for %k = %first to %n step %c1 iter_args(%acc = %x) -> !acc : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %scale = block.load %at : !f32 -> f32
    %scales = block.splat %scale : !acc
    %d = linalg.contract indexing_maps = #product
        {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
        ins(%x, %x : !acc, !acc) outs(%acc : !acc) -> !acc
    %next = arith.mulf %d, %scales : !acc
    scf.yield %next : !acc
  } {block.loop_plan = #block.loop_plan<operand_registers = 64, prefetch_registers = 8>}
  block.store_tile %out, %sum strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}

// The next tile takes this one's registers, once this one is in shared memory.
// CHECK-LABEL: func @operand
// CHECK: %[[FIRST:.+]] = scf.if
// CHECK: scf.for {{.+}} %[[TILE:[a-z0-9]+]] = %[[FIRST]])
// CHECK:   %[[STAGED:.+]] = block.convert %[[TILE]]
// CHECK:   scf.if
// CHECK:     block.load_tile
// CHECK:   block.mma warpgroup %{{.+}}, %[[STAGED]]
func.func @operand(%p: !f32, %out: !f32, %table: !block.ptr<i32>, %s: i64, %first: i32, %n: i32) {
  %c1 = arith.constant 1 : i32
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %sum = scf.for %k = %first to %n step %c1 iter_args(%acc = %x) -> !acc : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %y = block.load_tile %at strides[%s, %s] limits[%n, %n] : !f32 -> !acc
    %next = linalg.contract indexing_maps = #product
        {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
        ins(%acc, %y : !acc, !acc) outs(%acc : !acc) -> !acc
    scf.yield %next : !acc
  } {block.loop_plan = #block.loop_plan<operand_registers = 64, prefetch_registers = 8>}
  block.store_tile %out, %sum strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}

// The index comes early, but the load that must wait for it does not.
// CHECK-LABEL: func @address_from_memory
// CHECK: scf.if {{.+}} -> (i32)
// CHECK: scf.for
// CHECK:   scf.if {{.+}} -> (i32)
// CHECK:   } else {
// CHECK:   block.load {{.+}} -> f32
func.func @address_from_memory(%p: !f32, %out: !f32, %table: !block.ptr<i32>, %s: i64, %first: i32, %n: i32) {
  %c1 = arith.constant 1 : i32
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %sum = scf.for %k = %first to %n step %c1 iter_args(%acc = %x) -> !acc : i32 {
    %entry = block.addptr %table, %k : !block.ptr<i32>, i32
    %index = block.load %entry : !block.ptr<i32> -> i32
    %at = block.addptr %p, %index : !f32, i32
    %scale = block.load %at : !f32 -> f32
    %scales = block.splat %scale : !acc
    %d = linalg.contract indexing_maps = #product
        {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
        ins(%x, %x : !acc, !acc) outs(%acc : !acc) -> !acc
    %next = arith.mulf %d, %scales : !acc
    scf.yield %next : !acc
  } {block.loop_plan = #block.loop_plan<operand_registers = 64, prefetch_registers = 8>}
  block.store_tile %out, %sum strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}

// CHECK-LABEL: func @too_many_registers
// CHECK-NOT: scf.if
// CHECK: return
func.func @too_many_registers(%p: !f32, %out: !f32, %table: !block.ptr<i32>, %s: i64, %first: i32, %n: i32) {
  %c1 = arith.constant 1 : i32
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %sum = scf.for %k = %first to %n step %c1 iter_args(%acc = %x) -> !acc : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %scales = block.load_tile %at strides[%s, %s] limits[%n, %n] : !f32 -> !acc
    %d = linalg.contract indexing_maps = #product
        {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
        ins(%x, %x : !acc, !acc) outs(%acc : !acc) -> !acc
    %next = arith.mulf %d, %scales : !acc
    scf.yield %next : !acc
  } {block.loop_plan = #block.loop_plan<operand_registers = 64, prefetch_registers = 8>}
  block.store_tile %out, %sum strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}

// CHECK-LABEL: func @store_comes_first
// CHECK-NOT: scf.if
// CHECK: return
func.func @store_comes_first(%p: !f32, %out: !f32, %table: !block.ptr<i32>, %s: i64, %first: i32, %n: i32) {
  %c1 = arith.constant 1 : i32
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %sum = scf.for %k = %first to %n step %c1 iter_args(%acc = %x) -> !acc : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %scale = block.load %at : !f32 -> f32
    %scales = block.splat %scale : !acc
    %d = linalg.contract indexing_maps = #product
        {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
        ins(%x, %x : !acc, !acc) outs(%acc : !acc) -> !acc
    %next = arith.mulf %d, %scales : !acc
    block.store %p, %scale : !f32, f32
    scf.yield %next : !acc
  } {block.loop_plan = #block.loop_plan<operand_registers = 64, prefetch_registers = 8>}
  block.store_tile %out, %sum strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}

// CHECK-LABEL: func @no_registers_for_operands
// CHECK-NOT: scf.if
// CHECK: return
func.func @no_registers_for_operands(%p: !f32, %out: !f32, %table: !block.ptr<i32>, %s: i64, %first: i32, %n: i32) {
  %c1 = arith.constant 1 : i32
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %sum = scf.for %k = %first to %n step %c1 iter_args(%acc = %x) -> !acc : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %y = block.load_tile %at strides[%s, %s] limits[%n, %n] : !f32 -> !acc
    %next = linalg.contract indexing_maps = #product
        {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
        ins(%acc, %y : !acc, !acc) outs(%acc : !acc) -> !acc
    scf.yield %next : !acc
  } {block.loop_plan = #block.loop_plan<prefetch_registers = 8>}
  block.store_tile %out, %sum strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}

// CHECK-LABEL: func @no_plan
// CHECK-NOT: scf.if
// CHECK: return
func.func @no_plan(%p: !f32, %out: !f32, %table: !block.ptr<i32>, %s: i64, %first: i32, %n: i32) {
  %c1 = arith.constant 1 : i32
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %sum = scf.for %k = %first to %n step %c1 iter_args(%acc = %x) -> !acc : i32 {
    %at = block.addptr %p, %k : !f32, i32
    %scale = block.load %at : !f32 -> f32
    %scales = block.splat %scale : !acc
    %d = linalg.contract indexing_maps = #product
        {block.tf32, block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1], lhs_in_registers = true>}
        ins(%x, %x : !acc, !acc) outs(%acc : !acc) -> !acc
    %next = arith.mulf %d, %scales : !acc
    scf.yield %next : !acc
  }
  block.store_tile %out, %sum strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}
