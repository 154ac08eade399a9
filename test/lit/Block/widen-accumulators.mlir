// RUN: blockdsl-opt %s --block-widen-accumulators | FileCheck %s

!narrow = tensor<16x16xf16>
!wide = tensor<16x16xf32>

// `contract` marks the conversions that a dot adds by itself.
// CHECK-LABEL: func @rounded_once
// CHECK: %[[FIRST:.+]] = arith.extf %arg0
// CHECK: %[[SUM:.+]] = scf.for {{.+}} iter_args(%[[ACC:.+]] = %[[FIRST]]) -> (tensor<16x16xf32>)
// CHECK-NEXT: %[[NEXT:.+]] = block.dot %arg0, %arg0, %[[ACC]]
// CHECK: scf.yield %[[NEXT]]
// CHECK: %[[ROUNDED:.+]] = arith.truncf %[[SUM]]
// CHECK: return %[[ROUNDED]]
func.func @rounded_once(%x: !narrow, %n: i32, %step: i32) -> !narrow {
  %sum = scf.for %k = %step to %n step %step iter_args(%acc = %x) -> !narrow : i32 {
    %wide = arith.extf %acc fastmath<contract> : !narrow to !wide
    %d = block.dot %x, %x, %wide ieee : !narrow, !narrow -> !wide
    %next = arith.truncf %d fastmath<contract> : !wide to !narrow
    scf.yield %next : !narrow
  }
  return %sum : !narrow
}

// CHECK-LABEL: func @also_an_operand
// CHECK: scf.for {{.+}} -> (tensor<16x16xf16>)
func.func @also_an_operand(%x: !narrow, %n: i32, %step: i32) -> !narrow {
  %sum = scf.for %k = %step to %n step %step iter_args(%acc = %x) -> !narrow : i32 {
    %wide = arith.extf %acc fastmath<contract> : !narrow to !wide
    %d = block.dot %acc, %x, %wide ieee : !narrow, !narrow -> !wide
    %next = arith.truncf %d fastmath<contract> : !wide to !narrow
    scf.yield %next : !narrow
  }
  return %sum : !narrow
}

// CHECK-LABEL: func @changed_after_the_dot
// CHECK: scf.for {{.+}} -> (tensor<16x16xf16>)
func.func @changed_after_the_dot(%x: !narrow, %n: i32, %step: i32) -> !narrow {
  %sum = scf.for %k = %step to %n step %step iter_args(%acc = %x) -> !narrow : i32 {
    %wide = arith.extf %acc fastmath<contract> : !narrow to !wide
    %d = block.dot %x, %x, %wide ieee : !narrow, !narrow -> !wide
    %more = arith.addf %d, %d : !wide
    %next = arith.truncf %more fastmath<contract> : !wide to !narrow
    scf.yield %next : !narrow
  }
  return %sum : !narrow
}

// CHECK-LABEL: func @rounding_that_the_kernel_wrote
// CHECK: scf.for {{.+}} -> (tensor<16x16xf16>)
func.func @rounding_that_the_kernel_wrote(%x: !narrow, %n: i32, %step: i32) -> !narrow {
  %sum = scf.for %k = %step to %n step %step iter_args(%acc = %x) -> !narrow : i32 {
    %wide = arith.extf %acc fastmath<contract> : !narrow to !wide
    %d = block.dot %x, %x, %wide ieee : !narrow, !narrow -> !wide
    %next = arith.truncf %d : !wide to !narrow
    scf.yield %next : !narrow
  }
  return %sum : !narrow
}
