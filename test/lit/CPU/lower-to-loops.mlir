// RUN: blockdsl-opt %s --block-convert-to-linalg --block-lower-to-loops=vector-bytes=32 \
// RUN:   --split-input-file --verify-diagnostics | FileCheck %s

!row = tensor<80xf32>

// Four blocks take turns in two buffers. The store computes the last one itself.
// CHECK: stack_bytes = 640
// CHECK-LABEL: func @buffers_are_reused
// CHECK-COUNT-2: llvm.alloca
// CHECK-NOT: llvm.alloca
// CHECK-COUNT-3: math.sqrt %{{.+}} : vector<8xf32>
// CHECK: llvm.inttoptr
// CHECK: math.sqrt %{{.+}} : vector<8xf32>
// CHECK-NOT: tensor
func.func @buffers_are_reused(%p: i64, %s: i64, %n: i32) {
  %0 = block.load_tile %p strides[%s] limits[%n] : i64 -> !row
  %1 = math.sqrt %0 : !row
  %2 = math.sqrt %1 : !row
  %3 = math.sqrt %2 : !row
  %4 = math.sqrt %3 : !row
  block.store_tile %p, %4 strides[%s] limits[%n] : i64, !row
  return
}

// -----

// A partial tile is filled first. The copy takes whole vectors up to the limit, and then the rest.
// CHECK-LABEL: func @limits_bound_the_loop
// CHECK: %[[LIMIT:.+]] = arith.index_cast %{{.+}} : i32 to index
// CHECK: scf.if
// CHECK:   vector.broadcast %arg2
// CHECK: %[[WHOLE:.+]] = arith.andi %[[LIMIT]], %c-8
// CHECK: scf.for %{{.+}} to %[[WHOLE]] step %c8
// CHECK-NOT: scf.if
// CHECK:   llvm.load {{.+}} -> vector<8xf32>
// CHECK: scf.for %{{.+}} = %[[WHOLE]] to %[[LIMIT]]
// CHECK:   llvm.load {{.+}} -> f32
func.func @limits_bound_the_loop(%p: i64, %n: i32, %other: f32) {
  %one = arith.constant 1 : i64
  %x = block.load_tile %p strides[%one] limits[%n] other %other : i64 -> tensor<80xf32>
  block.store_tile %p, %x strides[%one] limits[%n] : i64, tensor<80xf32>
  return
}

// -----

// A whole tile is read where it lies, unless a store may change it first.
// CHECK: stack_bytes = 0
// CHECK-LABEL: func @read_in_place
func.func @read_in_place(%p: i64, %q: i64) {
  %one = arith.constant 1 : i64
  %all = arith.constant 80 : i32
  %x = block.load_tile %p strides[%one] limits[%all] {root = 0} : i64 -> tensor<80xf32>
  block.store_tile %q, %x strides[%one] limits[%all] {root = 1} : i64, tensor<80xf32>
  return
}

// -----

// CHECK: stack_bytes = 320
// CHECK-LABEL: func @copied_before_a_store
func.func @copied_before_a_store(%p: i64, %q: i64 {block.overlaps = 0}) {
  %one = arith.constant 1 : i64
  %all = arith.constant 80 : i32
  %x = block.load_tile %p strides[%one] limits[%all] {root = 0} : i64 -> tensor<80xf32>
  block.store_tile %q, %x strides[%one] limits[%all] {root = 1} : i64, tensor<80xf32>
  return
}

// -----

// Squares of 8 x 8 are turned in registers, in three rounds.
// CHECK-LABEL: func @transpose
// CHECK-COUNT-24: vector.shuffle
// CHECK-NOT: vector.shuffle
// CHECK-NOT: gather
func.func @transpose(%p: i64, %q: i64, %s: i64) {
  %one = arith.constant 1 : i64
  %all = arith.constant 16 : i32
  %x = block.load_tile %p strides[%one, %s] limits[%all, %all] {axis = 0, root = 0}
      : i64 -> tensor<16x16xf32>
  block.store_tile %q, %x strides[%s, %one] limits[%all, %all] {root = 1} : i64, tensor<16x16xf32>
  return
}

// -----

// Addresses are tested for being neighbours.
// CHECK-LABEL: func @addresses
// CHECK: vector.reduction <and>
// CHECK: llvm.load {{.+}} -> vector<8xf32>
// CHECK: } else {
// CHECK: llvm.intr.masked.gather
func.func @addresses(%p: i64, %s: i64, %n: i32) {
  %at = block.load_tile %p strides[%s] limits[%n] : i64 -> tensor<8xi64>
  %x = block.load %at : tensor<8xi64> -> tensor<8xf32>
  block.store_tile %p, %x strides[%s] limits[%n] : i64, tensor<8xf32>
  return
}

// -----

// CHECK-LABEL: func @masked_addresses
// CHECK: scf.for
// CHECK:   scf.if
// CHECK:     llvm.atomicrmw add
func.func @masked_addresses(%p: i64, %active: i1) {
  %at = block.splat %p : tensor<8xi64>
  %mask = block.splat %active : tensor<8xi1>
  %old = block.atomic add %at, %at mask %mask relaxed gpu : tensor<8xi64>, tensor<8xi64>
  return
}

// -----

// Whole register tiles, then one for the columns that are left. None lies beyond the store's limit.
// CHECK-LABEL: func @product
// CHECK: arith.index_cast %arg3
// CHECK: arith.extf %{{.+}} : vector<4xf16> to vector<4xf32>
// CHECK-COUNT-12: math.fma %{{.+}} : vector<8xf32>
// CHECK: math.fma %{{.+}} : vector<2xf32>
// CHECK: math.fma %{{.+}} : f32
func.func @product(%p: i64, %s: i64, %x: f16, %n: i32) {
  %a = block.splat %x : tensor<6x7xf16>
  %b = block.splat %x : tensor<7x131xf16>
  %c = arith.constant dense<0.0> : tensor<6x131xf32>
  %d = block.dot %a, %b, %c ieee : tensor<6x7xf16>, tensor<7x131xf16> -> tensor<6x131xf32>
  block.store_tile %p, %d strides[%s, %s] limits[%n, %n] : i64, tensor<6x131xf32>
  return
}

// -----

!row = tensor<80xf32>

// A sum is spread over the lanes, and a scan goes in order.
// CHECK-LABEL: func @combining
// CHECK: arith.addf %{{.+}} : vector<8xf32>
// CHECK: arith.addf %{{.+}} : vector<4xf32>
// CHECK: arith.addf %{{.+}} : vector<2xf32>
// CHECK: scf.for {{.+}} -> (f32)
// CHECK:   arith.mulf %{{.+}} : f32
func.func @combining(%p: i64, %s: i64, %n: i32, %value: f32) {
  %x = block.splat %value : !row
  %sum = block.reduce %x axis 0 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : !row -> f32
  %products = block.scan %x axis 0 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.mulf %a, %b : f32
    block.yield %c : f32
  } : !row -> !row
  block.store %p, %sum : i64, f32
  block.store_tile %p, %products strides[%s] limits[%n] : i64, !row
  return
}

// -----

!row = tensor<80xf32>

// Both carried blocks are saved before either is overwritten.
// CHECK: stack_bytes = 1280
// CHECK-LABEL: func @swap
func.func @swap(%n: i32, %step: i32) {
  %zeros = arith.constant dense<0.0> : !row
  %ones = arith.constant dense<1.0> : !row
  %0:2 = scf.for %k = %step to %n step %step iter_args(%a = %zeros, %b = %ones) -> (!row, !row) : i32 {
    scf.yield %b, %a : !row, !row
  }
  return
}

// -----

!square = tensor<8x8xf32>

// A carried block is updated in place, but not if its elements change places.
// CHECK: stack_bytes = 256
// CHECK-LABEL: func @in_place
func.func @in_place(%n: i32, %step: i32) {
  %ones = arith.constant dense<1.0> : !square
  %0 = scf.for %k = %step to %n step %step iter_args(%a = %ones) -> !square : i32 {
    %next = arith.addf %a, %a : !square
    scf.yield %next : !square
  }
  return
}

// -----

!square = tensor<8x8xf32>

// CHECK: stack_bytes = 768
// CHECK-LABEL: func @not_in_place
func.func @not_in_place(%n: i32, %step: i32) {
  %ones = arith.constant dense<1.0> : !square
  %0 = scf.for %k = %step to %n step %step iter_args(%a = %ones) -> !square : i32 {
    %next = block.dot %a, %a, %a ieee : !square, !square -> !square
    scf.yield %next : !square
  }
  return
}

// -----

func.func @inline_ptx() {
  %i = block.arange : tensor<8xi32>
  // expected-error @below {{inline PTX runs only on a GPU}}
  %0 = block.inline_ptx "mov.b32 $0, $1;", "=r,r" (%i) : (tensor<8xi32>) -> tensor<8xi32>
  return
}

// -----

// One unsigned comparison leaves out the numbers on both sides of the bins.
// CHECK-LABEL: func @histogram
// CHECK: %[[INSIDE:.+]] = arith.cmpi ult, %{{.+}}, %c10
// CHECK: scf.if %[[INSIDE]]
// CHECK:   llvm.load
// CHECK:   arith.addi
// CHECK:   llvm.store
func.func @histogram(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s] limits[%n] : i64 -> tensor<80xi32>
  %counts = block.histogram %x : tensor<80xi32> -> tensor<10xi32>
  block.store_tile %p, %counts strides[%s] limits[%n] : i64, tensor<10xi32>
  return
}

// -----

// The kernel's own loops let the runtime interrupt them. The loops over a block's elements do not.
// CHECK-LABEL: func @loops_poll
// CHECK: scf.for {{.+}} : i32 {
// CHECK:   scf.if
// CHECK-NEXT: llvm.call @blockdsl.poll()
// CHECK:   scf.for
// CHECK-NOT: @blockdsl.poll
// CHECK: scf.while
// CHECK: } do {
// CHECK:   llvm.call @blockdsl.poll()
func.func @loops_poll(%p: i64, %s: i64, %n: i32, %again: i1) {
  scf.for %k = %n to %n step %n : i32 {
    %x = block.load_tile %p strides[%s] limits[%n] : i64 -> tensor<80xf32>
  }
  scf.while : () -> () {
    scf.condition(%again)
  } do {
    scf.yield
  }
  return
}
