// RUN: blockdsl-opt %s --block-convert-to-linalg --block-lower-to-loops --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

!row = tensor<80xf32>

// Five blocks take turns in two buffers.
// CHECK: stack_bytes = 640
// CHECK-LABEL: func @buffers_are_reused
// CHECK-COUNT-2: memref.alloca() {alignment = 64 : i64} : memref<80xf32>
// CHECK-NOT: memref.alloca
// CHECK: scf.for
// CHECK:   math.sqrt %{{.+}} : f32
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

// A partial tile is filled first, and the copy stops at the limit with no test in its body.
// CHECK-LABEL: func @limits_bound_the_loop
// CHECK: %[[CAPPED:.+]] = arith.minsi %arg2, %c80_i32
// CHECK: %[[LIMIT:.+]] = arith.index_cast %[[CAPPED]]
// CHECK: scf.if
// CHECK:   memref.store %arg3
// CHECK: scf.for %{{.+}} to %[[LIMIT]]
// CHECK-NOT: scf.if
// CHECK:   llvm.load
func.func @limits_bound_the_loop(%p: i64, %s: i64, %n: i32, %other: f32) {
  %x = block.load_tile %p strides[%s] limits[%n] other %other : i64 -> tensor<80xf32>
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

// Whole register tiles, then one for the columns that are left.
// CHECK-LABEL: func @product
// CHECK: arith.extf %{{.+}} : f16 to f32
// CHECK: vector.fma %{{.+}} : vector<{{[0-9]+}}xf32>
// CHECK: vector.fma %{{.+}} : vector<3xf32>
func.func @product(%x: f16) {
  %a = block.splat %x : tensor<8x7xf16>
  %b = block.splat %x : tensor<7x131xf16>
  %c = arith.constant dense<0.0> : tensor<8x131xf32>
  %d = block.dot %a, %b, %c ieee : tensor<8x7xf16>, tensor<7x131xf16> -> tensor<8x131xf32>
  return
}

// -----

!row = tensor<80xf32>

// LLVM may reorder a sum to vectorise it, but not a scan.
// CHECK-LABEL: func @combining
// CHECK: arith.addf %{{.+}} fastmath<reassoc> : f32
// CHECK: arith.addf %{{[0-9]+}}, %{{[0-9]+}} : f32
func.func @combining(%value: f32) {
  %x = block.splat %value : !row
  %sum = block.reduce %x axis 0 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : !row -> f32
  %sums = block.scan %x axis 0 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : !row -> !row
  return
}

// -----

!row = tensor<80xf32>

// Both carried blocks are saved before either is overwritten.
// CHECK-LABEL: func @swap
// CHECK: memref.copy %{{.+}}, %[[A:[a-z_0-9]+]] :
// CHECK: memref.copy %{{.+}}, %[[B:[a-z_0-9]+]] :
// CHECK: scf.for
// CHECK: memref.copy %[[B]], %[[OLD_B:[a-z_0-9]+]] :
// CHECK-NEXT: memref.copy %[[A]], %[[OLD_A:[a-z_0-9]+]] :
// CHECK-NEXT: memref.copy %[[OLD_B]], %[[A]] :
// CHECK-NEXT: memref.copy %[[OLD_A]], %[[B]] :
func.func @swap(%n: i32, %step: i32) {
  %zeros = arith.constant dense<0.0> : !row
  %ones = arith.constant dense<1.0> : !row
  %0:2 = scf.for %k = %step to %n step %step iter_args(%a = %zeros, %b = %ones) -> (!row, !row) : i32 {
    scf.yield %b, %a : !row, !row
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
// CHECK: memref.store %c0_i32{{.*}}, %[[BINS:[a-z_0-9]+]][{{.+}}] : memref<10xi32>
// CHECK: %[[INSIDE:.+]] = arith.cmpi ult, %[[BIN:.+]], %c10
// CHECK: scf.if %[[INSIDE]]
// CHECK:   memref.load %[[BINS]][%[[BIN]]]
// CHECK:   arith.addi
// CHECK:   memref.store %{{.+}}, %[[BINS]][%[[BIN]]]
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
