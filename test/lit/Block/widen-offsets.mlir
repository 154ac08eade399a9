// RUN: blockdsl-opt %s --block-widen-offsets --cse | FileCheck %s

!p = !block.ptr<i32>
!pointers = tensor<80x!p>
!ints = tensor<80xi32>

// CHECK-LABEL: func @offset_and_its_mask
// CHECK-DAG: %[[ROW:.+]] = arith.extsi %arg1 : i32 to i64
// CHECK-DAG: %[[STRIDE:.+]] = arith.extsi %arg2 : i32 to i64
// CHECK: arith.muli %[[ROW]], %[[STRIDE]] : i64
// CHECK: %[[I:.+]] = arith.addi %{{.+}} : tensor<80xi64>
// CHECK: arith.cmpi slt, %[[I]], %{{.+}} : tensor<80xi64>
// CHECK: block.addptr %{{.+}}, %[[I]] :
func.func @offset_and_its_mask(%p: !p {block.large}, %row: i32, %stride: i32, %n: i32) -> !ints {
  %start = arith.muli %row, %stride : i32
  %starts = block.splat %start : !ints
  %range = block.arange : !ints
  %i = arith.addi %starts, %range : !ints
  %ns = block.splat %n : !ints
  %mask = arith.cmpi slt, %i, %ns : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %i : !pointers, !ints
  %x = block.load %at mask %mask : !pointers -> !ints
  return %x : !ints
}

// CHECK-LABEL: func @no_large_array
// CHECK-NOT: i64
// CHECK: return
func.func @no_large_array(%p: !p, %row: i32, %stride: i32) -> !p {
  %i = arith.muli %row, %stride : i32
  %at = block.addptr %p, %i : !p, i32
  return %at : !p
}

// A hash of an offset, an unsigned comparison and a stored value see its low 32 bits.
// CHECK-LABEL: func @other_uses_still_wrap
// CHECK: %[[I:.+]] = arith.muli %{{.+}} : i64
// CHECK: %[[LOW:.+]] = arith.trunci %[[I]] : i64 to i32
// CHECK: %[[HASH:.+]] = arith.muli %[[LOW]], %arg2 : i32
// CHECK: arith.cmpi slt, %[[HASH]], %arg2 : i32
// CHECK: arith.cmpi ult, %[[LOW]], %arg2 : i32
// CHECK: block.store %{{.+}}, %[[LOW]]
func.func @other_uses_still_wrap(%p: !p {block.large}, %row: i32, %seed: i32) -> (i1, i1) {
  %i = arith.muli %row, %row : i32
  %at = block.addptr %p, %i : !p, i32
  %hash = arith.muli %i, %seed : i32
  %kept = arith.cmpi slt, %hash, %seed : i32
  %below = arith.cmpi ult, %i, %seed : i32
  block.store %at, %i : !p, i32
  return %kept, %below : i1, i1
}

// CHECK-LABEL: func @hashed_and_unsigned_offsets
// CHECK-NOT: i64
// CHECK: return
func.func @hashed_and_unsigned_offsets(%p: !p {block.large}, %x: i32, %y: i32) -> (!p, !p) {
  %product = arith.muli %x, %y : i32
  %bucket = arith.andi %product, %y : i32
  %a = block.addptr %p, %bucket : !p, i32
  %signed = block.as_signed %product : i32
  %b = block.addptr %p, %signed : !p, i32
  return %a, %b : !p, !p
}

// A cast that comes after the product is not too late.
// CHECK-LABEL: func @late_cast
// CHECK: %[[I:.+]] = arith.muli %{{.+}} : i64
// CHECK-NEXT: block.addptr %arg0, %[[I]]
func.func @late_cast(%p: !p {block.large}, %row: i32, %stride: i32) -> !p {
  %i = arith.muli %row, %stride : i32
  %wide = arith.extsi %i : i32 to i64
  %at = block.addptr %p, %wide : !p, i64
  return %at : !p
}

// CHECK-LABEL: func @carried_offset
// CHECK: %[[END:.+]]:2 = scf.for {{.+}} -> (i64, i32) : i32 {
// CHECK:   arith.addi %{{.+}} : i64
// CHECK:   arith.addi %{{.+}} : i32
// CHECK: %[[LOW:.+]] = arith.trunci %[[END]]#0
// CHECK: return %[[LOW]], %[[END]]#1
func.func @carried_offset(%p: !p {block.large}, %n: i32, %step: i32) -> (i32, i32) {
  %end:2 = scf.for %k = %step to %n step %step iter_args(%i = %n, %sum = %n) -> (i32, i32) : i32 {
    %at = block.addptr %p, %i : !p, i32
    %x = block.load %at : !p -> i32
    %next = arith.addi %i, %step : i32
    %more = arith.addi %sum, %x : i32
    scf.yield %next, %more : i32, i32
  }
  return %end#0, %end#1 : i32, i32
}

// CHECK-LABEL: func @loop_over_offsets
// CHECK: %[[START:.+]] = arith.muli %{{.+}} : i64
// CHECK: scf.for %[[K:.+]] = %[[START]] to {{.+}} : i64 {
// CHECK-NEXT: block.addptr %arg0, %[[K]]
func.func @loop_over_offsets(%p: !p {block.large}, %row: i32, %n: i32, %step: i32) {
  %start = arith.muli %row, %n : i32
  %end = arith.addi %start, %n : i32
  scf.for %k = %start to %end step %step : i32 {
    %at = block.addptr %p, %k : !p, i32
    block.store %at, %n : !p, i32
  }
  return
}
