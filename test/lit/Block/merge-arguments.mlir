// RUN: blockdsl-opt %s --block-merge-arguments | FileCheck %s

!p = !block.ptr<f32>

// The signature stays, because the launcher passes every argument.
// CHECK-LABEL: func @chain_of_equals
// CHECK-SAME: %arg2: !block.ptr<f32>
// CHECK-NEXT: return %arg0, %arg0, %arg0
func.func @chain_of_equals(%x: !p, %y: !p {block.equals = 0}, %z: !p {block.equals = 1}) -> (!p, !p, !p) {
  return %x, %y, %z : !p, !p, !p
}

// CHECK-LABEL: func @overlap_is_not_equality
// CHECK-NEXT: return %arg1
func.func @overlap_is_not_equality(%x: !p, %y: !p {block.overlaps = 0}) -> !p {
  return %y : !p
}

// CHECK-LABEL: func @another_element_type
// CHECK-NEXT: return %arg1
func.func @another_element_type(%x: !block.ptr<i32>, %y: !p {block.equals = 0}) -> !p {
  return %y : !p
}

// CHECK-LABEL: func @another_promise_of_alignment
// CHECK-NEXT: return %arg1
func.func @another_promise_of_alignment(%x: !p, %y: !p {block.divisibility = 16, block.equals = 0}) -> !p {
  return %y : !p
}
