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

// A barrier does not end a TMA store.
// CHECK-LABEL: func @read_after_tma_store
// CHECK-NEXT: "TMA store to 0"
// CHECK-NEXT: "load from 1"
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: nvvm.cp.async.bulk.wait_group 0{{$}}
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "load from 0"
// CHECK-NEXT: "load from 0 again"
func.func @read_after_tma_store() {
  block.touch write root 0 {by_tma}
  block.print "TMA store to 0"
  block.touch read root 1
  block.print "load from 1"
  gpu.barrier
  block.touch read root 0
  block.print "load from 0"
  block.touch read root 0
  block.print "load from 0 again"
  return
}

// Nor does it stand for the fence between the threads' accesses and TMA's.
// CHECK-LABEL: func @tma_store_after_threads
// CHECK-NEXT: "store to 0"
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "TMA store to 1"
// CHECK-NEXT: nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.global>}
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "TMA store to 0"
func.func @tma_store_after_threads() {
  block.touch write root 0
  block.print "store to 0"
  gpu.barrier
  block.touch write root 1 {by_tma}
  block.print "TMA store to 1"
  block.touch write root 0 {by_tma}
  block.print "TMA store to 0"
  return
}

// The earlier store must have reached memory, and not only have read its buffer.
// CHECK-LABEL: func @tma_store_in_a_loop
// CHECK-NEXT: scf.for
// CHECK-NEXT: nvvm.cp.async.bulk.wait_group 0{{$}}
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "TMA store"
// CHECK-NEXT: nvvm.cp.async.bulk.wait_group 0 {read}
// CHECK-NEXT: }
func.func @tma_store_in_a_loop(%n: i32, %step: i32) {
  scf.for %k = %step to %n step %step : i32 {
    block.touch write root 0 {by_tma}
    block.print "TMA store"
    nvvm.cp.async.bulk.wait_group 0 {read}
  }
  return
}

// CHECK-LABEL: func @tma_stores_of_separate_programs
// CHECK-NEXT: scf.for
// CHECK-NEXT: "TMA store"
// CHECK-NEXT: }
func.func @tma_stores_of_separate_programs(%n: i32, %step: i32) {
  scf.for %k = %step to %n step %step : i32 {
    block.touch write root 0 {by_tma}
    block.print "TMA store"
  } {block.programs}
  return
}

// With one pattern, each thread meets only its own addresses.
// CHECK-LABEL: func @patterns
// CHECK-NEXT: "load"
// CHECK-NEXT: "store in place"
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "store elsewhere"
func.func @patterns() {
  block.touch read root 0 {pattern = 0}
  block.print "load"
  block.touch write root 0 {pattern = 0}
  block.print "store in place"
  block.touch write root 0 {pattern = 1}
  block.print "store elsewhere"
  return
}

// In the next iteration, the same pattern has other addresses.
// CHECK-LABEL: func @pattern_in_a_loop
// CHECK-NEXT: scf.for
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "load"
// CHECK-NEXT: "store in place"
// CHECK-NEXT: }
func.func @pattern_in_a_loop(%n: i32, %step: i32) {
  scf.for %k = %step to %n step %step : i32 {
    block.touch read root 0 {pattern = 0}
    block.print "load"
    block.touch write root 0 {pattern = 0}
    block.print "store in place"
  }
  return
}

// CHECK-LABEL: func @while_loop
// CHECK-NEXT: scf.while
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "test"
// CHECK: } do {
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: "body"
func.func @while_loop(%again: i1) {
  scf.while : () -> () {
    block.touch read root 0
    block.print "test"
    scf.condition(%again)
  } do {
    block.touch write root 0
    block.print "body"
    scf.yield
  }
  return
}

// CHECK-LABEL: func @loop_of_loads
// CHECK-NEXT: "store"
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: scf.for
// CHECK-NEXT: "load"
func.func @loop_of_loads(%n: i32) {
  block.touch write
  block.print "store"
  scf.for %i = %n to %n step %n : i32 {
    block.touch read
    block.print "load"
  }
  return
}
