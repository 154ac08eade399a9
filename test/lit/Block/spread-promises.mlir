// RUN: blockdsl-opt %s --block-spread-promises | FileCheck %s
// RUN: blockdsl-opt %s --block-spread-promises=check=true | FileCheck %s --check-prefix=ASSERT

!indices = tensor<64xi32>

// CHECK-LABEL: func @only_later_uses
// CHECK-NEXT: arith.addi %arg0, %arg0
// CHECK-NEXT: %[[ALIGNED:.+]] = block.multiple_of %arg0, 16
// CHECK-NEXT: return %{{.+}}, %[[ALIGNED]]
// ASSERT-LABEL: func @only_later_uses
// ASSERT: block.assert {{.+}}`multiple_of` promises a multiple of 16
func.func @only_later_uses(%n: i32) -> (i32, i32) {
  %before = arith.addi %n, %n : i32
  %unused = block.multiple_of %n, 16 : i32
  return %before, %n : i32, i32
}

// CHECK-LABEL: func @promise_in_a_branch
// CHECK: return %arg0
func.func @promise_in_a_branch(%n: i32, %which: i1) -> i32 {
  scf.if %which {
    %unused = block.multiple_of %n, 16 : i32
  }
  return %n : i32
}

// CHECK-LABEL: func @two_promises_are_one
// CHECK-NEXT: %[[BOTH:.+]] = block.promise %arg0 multiple [16] contiguous [64] constant [1]
// CHECK-NEXT: return %[[BOTH]]
// ASSERT-LABEL: func @two_promises_are_one
// ASSERT: block.assert {{.+}}`max_contiguous` promises runs that count up
func.func @two_promises_are_one(%i: !indices) -> !indices {
  %aligned = block.promise %i multiple [16] contiguous [1] constant [1] : !indices
  %runs = block.promise %aligned multiple [1] contiguous [64] constant [1] : !indices
  return %runs : !indices
}

// It is false in a last tile that wraps around.
// CHECK-LABEL: func @promise_about_a_remainder
// CHECK-NEXT: %[[WRAPPED:.+]] = arith.remsi
// CHECK-NEXT: return %[[WRAPPED]]
func.func @promise_about_a_remainder(%i: !indices, %n: !indices) -> !indices {
  %wrapped = arith.remsi %i, %n : !indices
  %runs = block.promise %wrapped multiple [64] contiguous [64] constant [1] : !indices
  return %runs : !indices
}

// CHECK-LABEL: func @assumptions
// CHECK-NOT: block.assume
// CHECK: %[[NATURAL:.+]] = arith.maxsi
// CHECK: %[[ALIGNED:.+]] = block.multiple_of %arg1, 8
// CHECK-NEXT: return %[[NATURAL]], %[[ALIGNED]]
// ASSERT-LABEL: func @assumptions
// ASSERT-COUNT-2: block.assert {{.+}}the condition of `assume` is false
// ASSERT-NEXT: return %{{.+}}, %arg1
func.func @assumptions(%p: !block.ptr<i32>, %stride: i32) -> (i32, i32) {
  %c0 = arith.constant 0 : i32
  %c8 = arith.constant 8 : i32
  %row = block.load %p : !block.ptr<i32> -> i32
  %is_natural = arith.cmpi sge, %row, %c0 : i32
  block.assume %is_natural : i1
  %rest = arith.remsi %stride, %c8 : i32
  %is_aligned = arith.cmpi eq, %rest, %c0 : i32
  block.assume %is_aligned : i1
  return %row, %stride : i32, i32
}
