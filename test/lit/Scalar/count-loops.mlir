// RUN: blockdsl-opt %s --block-count-loops | FileCheck %s

// CHECK-LABEL: func @last_step_may_overflow
// CHECK: %[[RUNS:.+]] = arith.cmpi slt, %arg0, %arg1
// CHECK: %[[DISTANCE:.+]] = arith.subi %arg1, %arg0
// CHECK: arith.divui %{{.+}}, %arg2
// CHECK: %[[TRIPS:.+]] = arith.select %[[RUNS]], %{{.+}}, %c0_i32
// CHECK: scf.for unsigned %[[N:.+]] = %c0_i32{{.*}} to %[[TRIPS]] step %c1_i32
// CHECK-NEXT: %[[MOVED:.+]] = arith.muli %[[N]], %arg2
// CHECK-NEXT: %[[I:.+]] = arith.addi %[[MOVED]], %arg0
// CHECK-NEXT: block.print "%d" (%[[I]])
func.func @last_step_may_overflow(%lower: i32, %upper: i32, %step: i32) {
  scf.for %i = %lower to %upper step %step : i32 {
    block.print "%d" (%i) : i32
  }
  return
}

// CHECK-LABEL: func @starts_at_zero
// CHECK: %[[END:.+]] = arith.maxsi %arg0, %c0_i32
// CHECK: scf.for unsigned %{{.+}} = %c0_i32{{.*}} to %[[END]] step %c64_i32
func.func @starts_at_zero(%upper: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  scf.for %i = %c0 to %upper step %c64 : i32 {
  }
  return
}

// CHECK-LABEL: func @unsigned_bounds
// CHECK: %[[RUNS:.+]] = arith.cmpi ult, %arg0, %arg1
// CHECK: %[[TRIPS:.+]] = arith.select %[[RUNS]]
// CHECK: scf.for unsigned %{{.+}} to %[[TRIPS]]
func.func @unsigned_bounds(%lower: i32, %upper: i32) {
  %c2 = arith.constant 2 : i32
  scf.for unsigned %i = %lower to %upper step %c2 : i32 {
  }
  return
}

// Below 2147483584, a step of 64 ends at the largest i32 at most. One more, and it could pass it.
// CHECK-LABEL: func @room_for_one_more_step
// CHECK: scf.for %{{.+}} = %arg0 to %c2147483584_i32 step %c64_i32
// CHECK: scf.for unsigned
func.func @room_for_one_more_step(%lower: i32) {
  %c64 = arith.constant 64 : i32
  %safe = arith.constant 2147483584 : i32
  %unsafe = arith.constant 2147483585 : i32
  scf.for %i = %lower to %safe step %c64 : i32 {
  }
  scf.for %i = %lower to %unsafe step %c64 : i32 {
  }
  return
}

// A step of 1 stops at the bound itself, and a quotient is far from the largest i32.
// CHECK-LABEL: func @cannot_overflow
// CHECK-NOT: arith.select
// CHECK: return
func.func @cannot_overflow(%lower: i32, %upper: i32) {
  %c1 = arith.constant 1 : i32
  %c64 = arith.constant 64 : i32
  scf.for %i = %lower to %upper step %c1 : i32 {
  }
  scf.for unsigned %i = %lower to %upper step %c1 : i32 {
  }
  %tiles = arith.divsi %upper, %c64 : i32
  scf.for %i = %lower to %tiles step %c64 : i32 {
  }
  return
}

// CHECK-LABEL: func @loops_over_elements_and_programs
// CHECK-NOT: arith.select
// CHECK: return
func.func @loops_over_elements_and_programs(%element: index, %program: i32) {
  scf.for %i = %element to %element step %element {
  }
  scf.for %i = %program to %program step %program : i32 {
  } {block.programs}
  return
}
