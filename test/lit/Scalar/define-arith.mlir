// RUN: blockdsl-opt %s --block-define-arith --cse | FileCheck %s

// 0 and -1 become 1, and the quotient by -1 is then negated.
// CHECK-LABEL: func @signed_division
// CHECK: %[[NEXT:.+]] = arith.addi %arg1, %c1_i32
// CHECK: %[[TRAPS:.+]] = arith.cmpi ule, %[[NEXT]], %c1_i32
// CHECK: %[[SAFE:.+]] = arith.select %[[TRAPS]], %c1_i32, %arg1
// CHECK: %[[QUOTIENT:.+]] = arith.divsi %arg0, %[[SAFE]]
// CHECK-DAG: %[[NEGATES:.+]] = arith.cmpi eq, %arg1, %c-1_i32
// CHECK-DAG: %[[NEGATED:.+]] = arith.muli %[[QUOTIENT]], %c-1_i32
// CHECK: %[[RESULT:.+]] = arith.select %[[NEGATES]], %[[NEGATED]], %[[QUOTIENT]]
// CHECK: %[[REMAINDER:.+]] = arith.remsi %arg0, %[[SAFE]]
// CHECK: return %[[RESULT]], %[[REMAINDER]]
func.func @signed_division(%x: i32, %y: i32) -> (i32, i32) {
  %quotient = arith.divsi %x, %y : i32
  %remainder = arith.remsi %x, %y : i32
  return %quotient, %remainder : i32, i32
}

// CHECK-LABEL: func @only_zero_is_a_danger
// CHECK: %[[UNSIGNED:.+]] = arith.maxui %arg1, %c1_i32
// CHECK-NEXT: arith.remui %arg0, %[[UNSIGNED]]
// CHECK-NEXT: %[[NONNEGATIVE:.+]] = arith.maxui %arg2, %c1_i32
// CHECK-NEXT: arith.divsi %arg0, %[[NONNEGATIVE]]
// CHECK-NEXT: return
func.func @only_zero_is_a_danger(%x: i32, %y: i32, %n: i32 {block.nonnegative}) -> (i32, i32) {
  %remainder = arith.remui %x, %y : i32
  %quotient = arith.divsi %x, %n : i32
  return %remainder, %quotient : i32, i32
}

// CHECK-LABEL: func @safe_divisors
// CHECK-NOT: {{arith.select|arith.maxui}}
// CHECK: return
func.func @safe_divisors(%x: i32, %y: i32) -> (i32, i32, i32) {
  %c3 = arith.constant 3 : i32
  %minus_two = arith.constant -2 : i32
  %at_least_three = arith.maxsi %y, %c3 : i32
  %a = arith.remsi %x, %c3 : i32
  %b = arith.divsi %x, %minus_two : i32
  %c = arith.divsi %x, %at_least_three : i32
  return %a, %b, %c : i32, i32, i32
}

// CHECK-LABEL: func @long_shifts
// CHECK: %[[SHIFTED:.+]] = arith.shli %arg0, %arg1
// CHECK: %[[SHORT:.+]] = arith.cmpi ule, %arg1, %c15_i16
// CHECK: %[[LEFT:.+]] = arith.select %[[SHORT]], %[[SHIFTED]], %c0_i16
// CHECK: %[[RIGHT:.+]] = arith.select %[[SHORT]], %{{.+}}, %c0_i16
// CHECK: %[[CAPPED:.+]] = arith.minui %arg1, %c15_i16
// CHECK: %[[SIGNED:.+]] = arith.shrsi %arg0, %[[CAPPED]]
// CHECK: return %[[LEFT]], %[[RIGHT]], %[[SIGNED]]
func.func @long_shifts(%x: i16, %n: i16) -> (i16, i16, i16) {
  %left = arith.shli %x, %n : i16
  %right = arith.shrui %x, %n : i16
  %signed = arith.shrsi %x, %n : i16
  return %left, %right, %signed : i16, i16, i16
}

// CHECK-LABEL: func @short_shifts
// CHECK-NOT: {{arith.select|arith.minui}}
// CHECK: return
func.func @short_shifts(%x: i32, %n: i32) -> (i32, i32) {
  %c31 = arith.constant 31 : i32
  %count = arith.andi %n, %c31 : i32
  %left = arith.shli %x, %count : i32
  %right = arith.shrsi %x, %c31 : i32
  return %left, %right : i32, i32
}

// CHECK-LABEL: func @float_out_of_range
// CHECK: %[[POISON:.+]] = arith.fptosi
// CHECK: %[[VALUE:.+]] = llvm.freeze %[[POISON]]
// CHECK: return %[[VALUE]]
func.func @float_out_of_range(%x: f32) -> i32 {
  %y = arith.fptosi %x : f32 to i32
  return %y : i32
}
