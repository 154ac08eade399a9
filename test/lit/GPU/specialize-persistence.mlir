// When a block of threads may loop over several programs.

// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-specialize --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s
// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-specialize=persistence=false \
// RUN:   --split-input-file | FileCheck %s --check-prefix=OFF

// OFF-NOT: block.persistent
// OFF: block.specialize
// OFF-NOT: block.programs

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// The user's grid arrives as three more arguments.
// CHECK: block.persistent
// CHECK-LABEL: func @equal_work
// CHECK-SAME: %arg2: i32, %[[X:[a-z0-9]+]]: i32, %{{[a-z0-9]+}}: i32, %{{[a-z0-9]+}}: i32)
// CHECK: consumer
// CHECK: } {block.programs}
// CHECK: producer
// CHECK-NOT: block.program_id
// CHECK: scf.for %[[PROGRAM:[a-z0-9]+]] =
// CHECK:   arith.remui %[[PROGRAM]], %[[X]]
// CHECK:   block.push
// CHECK: } {block.programs}
func.func @equal_work(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %pid = block.program_id 0
  %offset = arith.muli %pid, %c64 : i32
  %mine = block.addptr %in, %offset : !f16, i32
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %mine, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-NOT: block.persistent
// CHECK-LABEL: func @trip_count_depends_on_the_program
// CHECK: block.specialize
// CHECK-NOT: block.programs
func.func @trip_count_depends_on_the_program(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %pid = block.program_id 0
  %end = arith.muli %pid, %n : i32
  %sum = scf.for %k = %c0 to %end step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-NOT: block.persistent
// CHECK-LABEL: func @may_wait_for_another_program
// CHECK: block.specialize
// CHECK-NOT: block.programs
func.func @may_wait_for_another_program(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                        %lock: !block.ptr<i32>) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  scf.while : () -> () {
    %old = block.atomic_cas %lock, %c0, %n acq_rel gpu : !block.ptr<i32>, i32
    %busy = arith.cmpi ne, %old, %c0 : i32
    scf.condition(%busy)
  } do {
    scf.yield
  }
  block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}
