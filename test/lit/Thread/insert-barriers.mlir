// RUN: blockdsl-opt %s --block-insert-barriers | FileCheck %s

// The prints mark where the accesses would be.

// CHECK-LABEL: func @shared
// CHECK-NEXT: block.shared_alloc
// CHECK-NEXT: "write"
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "read"
// CHECK-NEXT: "read again"
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "overwrite"
// CHECK-NEXT: return
func.func @shared() {
  %buffer = block.shared_alloc "buffer" bytes 64 align 16 at 0
  block.touch write %buffer
  block.print "write"
  block.touch read %buffer
  block.print "read"
  block.touch read %buffer
  block.print "read again"
  block.touch write %buffer
  block.print "overwrite"
  return
}

// CHECK-LABEL: func @reused_bytes
// CHECK: "first"
// CHECK-NEXT: "beside"
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "over"
func.func @reused_bytes() {
  %first = block.shared_alloc "a" bytes 64 align 16 at 0
  %beside = block.shared_alloc "b" bytes 64 align 16 at 64
  %over = block.shared_alloc "c" bytes 16 align 16 at 48
  block.touch read %first
  block.print "first"
  block.touch write %beside
  block.print "beside"
  block.touch write %over
  block.print "over"
  return
}

// CHECK-LABEL: func @global
// CHECK-NEXT: "store to 0"
// CHECK-NEXT: "load from 1"
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "load from 0"
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "store anywhere"
func.func @global() {
  block.touch write root 0
  block.print "store to 0"
  block.touch read root 1
  block.print "load from 1"
  block.touch read root 0
  block.print "load from 0"
  block.touch write
  block.print "store anywhere"
  return
}

// CHECK-LABEL: func @barrier_is_there_already
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: return
func.func @barrier_is_there_already() {
  block.touch write root 0
  gpu.barrier
  block.touch read root 0
  return
}

// The write must wait for the last iteration's read.
// CHECK-LABEL: func @loop
// CHECK: scf.for
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "write"
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "read"
// CHECK-NEXT: }
func.func @loop(%n: i32, %step: i32) {
  %buffer = block.shared_alloc "buffer" bytes 64 align 16 at 0
  scf.for %k = %step to %n step %step : i32 {
    block.touch write %buffer
    block.print "write"
    block.touch read %buffer
    block.print "read"
  }
  return
}

// CHECK-LABEL: func @barriers_that_may_be_skipped
// CHECK: scf.if
// CHECK: }
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "read"
func.func @barriers_that_may_be_skipped(%n: i32, %step: i32, %taken: i1) {
  block.touch write root 0
  scf.for %k = %step to %n step %step : i32 {
    gpu.barrier
  }
  scf.if %taken {
    gpu.barrier
  }
  block.touch read root 0
  block.print "read"
  return
}

// Programs promise each other no order in global memory.
// CHECK-LABEL: func @loop_over_programs
// CHECK-NOT: gpu.barrier
// CHECK: return
func.func @loop_over_programs(%n: i32, %step: i32) {
  scf.for %k = %step to %n step %step : i32 {
    block.touch write root 0
    block.print "store"
  } {block.programs}
  return
}

// CHECK-LABEL: func @roles_meet_apart
// CHECK: nvvm.barrier id = %c1_i32 number_of_threads = %c256_i32
// CHECK: } else {
// CHECK: nvvm.barrier id = %c2_i32 number_of_threads = %c128_i32
// CHECK-NOT: gpu.barrier
func.func @roles_meet_apart(%consumes: i1) {
  scf.if %consumes {
    block.touch write root 0
    block.print "store"
    block.touch read root 0
  } else {
    gpu.barrier
  } {block.roles = array<i64: 256, 128>}
  return
}
