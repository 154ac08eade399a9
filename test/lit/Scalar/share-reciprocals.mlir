// RUN: blockdsl-opt %s --block-share-reciprocals --cse | FileCheck %s

// A divisor of 0 counts as 1.
// CHECK-LABEL: func @in_a_loop
// CHECK: %[[SIZE:.+]] = arith.maxui %arg1, %c1_i32
// CHECK: %[[RECIPROCAL:.+]] = arith.divui %c-1_i32, %[[SIZE]]
// CHECK: scf.for %[[I:[^ ]+]] =
// CHECK: %{{.+}}, %[[ESTIMATE:.+]] = arith.mului_extended %[[I]], %[[RECIPROCAL]]
// CHECK: %[[TAKEN:.+]] = arith.muli %[[ESTIMATE]], %[[SIZE]]
// CHECK: %[[REST:.+]] = arith.subi %[[I]], %[[TAKEN]]
// CHECK: %[[IS_SHORT:.+]] = arith.cmpi uge, %[[REST]], %[[SIZE]]
// CHECK: %[[NEXT:.+]] = arith.addi %[[ESTIMATE]], %c1_i32
// CHECK: %[[QUOTIENT:.+]] = arith.select %[[IS_SHORT]], %[[NEXT]], %[[ESTIMATE]]
// CHECK: block.print "%d"{{ ?}}(%[[QUOTIENT]])
func.func @in_a_loop(%n: i32, %d: i32) {
  %c1 = arith.constant 1 : i32
  scf.for %i = %c1 to %n step %c1 : i32 {
    %quotient = arith.divui %i, %d : i32
    block.print "%d" (%quotient) : i32
  }
  return
}

// CHECK-LABEL: func @three_in_a_row
// CHECK: arith.divui %c-1_i32
// CHECK-NOT: arith.{{div|rem}}
// CHECK: return
func.func @three_in_a_row(%x: i32, %y: i32, %d: i32) -> (i32, i32, i32) {
  %0 = arith.divsi %x, %d : i32
  %1 = arith.remsi %x, %d : i32
  %2 = arith.divsi %y, %d : i32
  return %0, %1, %2 : i32, i32, i32
}

// CHECK-LABEL: func @lanes
// CHECK: arith.divui %c-1_i32, %{{.+}} : i32
// CHECK: arith.mului_extended {{.+}} : vector<8xi32>
// CHECK-NOT: arith.remsi
func.func @lanes(%x: vector<8xi32>, %d: i32) -> vector<8xi32> {
  %all = vector.broadcast %d : i32 to vector<8xi32>
  %0 = arith.remsi %x, %all : vector<8xi32>
  return %0 : vector<8xi32>
}

// No dividend reaches a divisor that is cut down to 32 bits.
// CHECK-LABEL: func @wide_divisor
// CHECK: arith.minui %{{.+}}, %c4294967295_i64
// CHECK: arith.mului_extended {{.+}} : i32
// CHECK-NOT: arith.divsi
func.func @wide_divisor(%x: i32, %d: i64) -> i64 {
  %wide = arith.extsi %x : i32 to i64
  %0 = arith.divsi %wide, %d : i64
  return %0 : i64
}

// CHECK-LABEL: func @wide_dividends
// CHECK-NOT: arith.mului_extended
// CHECK: return
func.func @wide_dividends(%x: i64, %y: i32, %d: i64) -> (i64, i64) {
  %0 = arith.divsi %x, %d : i64
  %unsigned = arith.extui %y : i32 to i64
  %1 = arith.divsi %unsigned, %d : i64
  return %0, %1 : i64, i64
}

// Signed and unsigned divisions have different reciprocals.
// CHECK-LABEL: func @too_few
// CHECK-NOT: arith.mului_extended
// CHECK: return
func.func @too_few(%x: i32, %d: i32) -> (i32, i32, i32) {
  %0 = arith.divsi %x, %d : i32
  %1 = arith.remsi %x, %d : i32
  %2 = arith.divui %x, %d : i32
  return %0, %1, %2 : i32, i32, i32
}

// CHECK-LABEL: func @constant_or_changing_divisors
// CHECK-NOT: arith.mului_extended
// CHECK: return
func.func @constant_or_changing_divisors(%n: i32, %x: vector<8xi32>) -> vector<8xi32> {
  %c3 = arith.constant 3 : i32
  scf.for %i = %c3 to %n step %c3 : i32 {
    %0 = arith.divui %i, %c3 : i32
    %1 = arith.divui %n, %i : i32
    block.print "%d %d" (%0, %1) : i32, i32
  }
  %2 = arith.divui %x, %x : vector<8xi32>
  return %2 : vector<8xi32>
}

// CHECK-LABEL: func @outer_loop
// CHECK-NOT: arith.mului_extended
// CHECK: return
func.func @outer_loop(%n: i32, %d: i32) {
  %c1 = arith.constant 1 : i32
  scf.for %i = %c1 to %n step %c1 : i32 {
    %quotient = arith.divui %i, %d : i32
    scf.for %j = %c1 to %quotient step %c1 : i32 {
      block.print "%d" (%j) : i32
    }
  }
  return
}
