// RUN: blockdsl-opt %s --block-carry-scalars --canonicalize | FileCheck %s

!pointers = tensor<80x!block.ptr<f32>>

// CHECK-LABEL: func @pointers_advance
// CHECK: %[[TOTAL:.+]] = scf.for {{.+}} iter_args(%[[OFFSET:.+]] = %c0_i64) -> (i64)
// CHECK:   %[[SPLAT:.+]] = block.splat %[[OFFSET]]
// CHECK:   %[[NOW:.+]] = block.addptr %arg0, %[[SPLAT]]
// CHECK:   block.store %[[NOW]]
// CHECK:   %[[STEP:.+]] = arith.extsi %arg3 : i32 to i64
// CHECK:   %[[NEXT:.+]] = arith.addi %[[OFFSET]], %[[STEP]]
// CHECK:   scf.yield %[[NEXT]]
// CHECK: %[[ALL:.+]] = block.splat %[[TOTAL]]
// CHECK: %[[END:.+]] = block.addptr %arg0, %[[ALL]]
// CHECK: return %[[END]]
func.func @pointers_advance(%start: !pointers, %x: tensor<80xf32>, %n: i32, %stride: i32) -> !pointers {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %step = block.splat %stride : tensor<80xi32>
  %end = scf.for %k = %c0 to %n step %c1 iter_args(%p = %start) -> !pointers : i32 {
    block.store %p, %x : !pointers, tensor<80xf32>
    %next = block.addptr %p, %step : !pointers, tensor<80xi32>
    scf.yield %next : !pointers
  }
  return %end : !pointers
}

// CHECK-LABEL: func @offsets_retreat
// CHECK: scf.for {{.+}} iter_args(%[[OFFSET:.+]] = %c0_i32) -> (i32)
// CHECK:   %[[NEXT:.+]] = arith.addi %[[OFFSET]], %c-16_i32
// CHECK:   scf.yield %[[NEXT]]
func.func @offsets_retreat(%start: tensor<80xi32>, %n: i32) -> tensor<80xi32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %step = arith.constant dense<16> : tensor<80xi32>
  %end = scf.for %k = %c0 to %n step %c1 iter_args(%i = %start) -> tensor<80xi32> : i32 {
    %next = arith.subi %i, %step : tensor<80xi32>
    scf.yield %next : tensor<80xi32>
  }
  return %end : tensor<80xi32>
}

// CHECK-LABEL: func @elements_advance_differently
// CHECK: scf.for {{.+}} -> (tensor<80x!block.ptr<f32>>)
func.func @elements_advance_differently(%start: !pointers, %n: i32) -> !pointers {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %step = block.arange : tensor<80xi32>
  %end = scf.for %k = %c0 to %n step %c1 iter_args(%p = %start) -> !pointers : i32 {
    %next = block.addptr %p, %step : !pointers, tensor<80xi32>
    scf.yield %next : !pointers
  }
  return %end : !pointers
}

// CHECK-LABEL: func @block_is_subtracted
// CHECK: scf.for {{.+}} -> (tensor<80xi32>)
func.func @block_is_subtracted(%start: tensor<80xi32>, %n: i32) -> tensor<80xi32> {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %from = arith.constant dense<16> : tensor<80xi32>
  %end = scf.for %k = %c0 to %n step %c1 iter_args(%i = %start) -> tensor<80xi32> : i32 {
    %next = arith.subi %from, %i : tensor<80xi32>
    scf.yield %next : tensor<80xi32>
  }
  return %end : tensor<80xi32>
}
