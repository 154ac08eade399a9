// RUN: blockdsl-opt %s --block-share-comparisons --canonicalize --cse | FileCheck %s

// CHECK-LABEL: func @neighbours
// CHECK: %[[FIRST:.+]] = arith.muli
// CHECK: %[[INSIDE:.+]] = arith.cmpi slt, %[[FIRST]], %arg1
// CHECK: %[[NEXT:.+]] = arith.addi %[[FIRST]], %c8_i32
// CHECK: %[[BEYOND:.+]] = arith.cmpi sle, %arg1, %[[NEXT]]
// CHECK: return %[[INSIDE]], %[[INSIDE]], %[[BEYOND]]
func.func @neighbours(%lane: i32, %n: i32 {block.divisibility = 16}) -> (i1, i1, i1) {
  %c7 = arith.constant 7 : i32
  %c8 = arith.constant 8 : i32
  %c11 = arith.constant 11 : i32
  %first = arith.muli %lane, %c8 : i32
  %last = arith.addi %first, %c7 : i32
  %later = arith.addi %first, %c11 : i32
  %0 = arith.cmpi slt, %first, %n : i32
  %1 = arith.cmpi slt, %last, %n : i32
  %2 = arith.cmpi sle, %n, %later : i32
  return %0, %1, %2 : i1, i1, i1
}

// The bound may lie among the neighbours, or the last of them may equal it.
// CHECK-LABEL: func @kept
// CHECK: %[[LAST:.+]] = arith.addi %{{.+}}, %c7_i32
// CHECK: arith.cmpi slt, %[[LAST]], %arg1
// CHECK: arith.cmpi sle, %[[LAST]], %arg2
func.func @kept(%lane: i32, %any: i32, %n: i32 {block.divisibility = 16}) -> (i1, i1) {
  %c7 = arith.constant 7 : i32
  %c8 = arith.constant 8 : i32
  %first = arith.muli %lane, %c8 : i32
  %last = arith.addi %first, %c7 : i32
  %0 = arith.cmpi slt, %last, %any : i32
  %1 = arith.cmpi sle, %last, %n : i32
  return %0, %1 : i1, i1
}
