// `wgmma` adds the products of 8-bit floats with about 14 bits. `max_imprecise` limits how many.

// RUN: blockdsl-opt %s --block-set-target --block-to-linalg --block-linalg-to-gpu --split-input-file \
// RUN:   | FileCheck %s

!f8 = !block.ptr<f8E4M3FN>
!f32 = !block.ptr<f32>
!acc = tensor<64x8xf32>

// 80 rounds down to two instructions. Each pair starts afresh, and is added to the four sums in f32.
// CHECK-LABEL: func @limited
// CHECK: block.ptx.wgmma({{.+}} if %false
// CHECK: block.ptx.wgmma({{.+}} if %true
// CHECK: nvvm.wgmma.wait.group.sync.aligned 0
// CHECK-COUNT-4: arith.addf
// CHECK: block.ptx.wgmma({{.+}} if %false
// CHECK: block.ptx.wgmma({{.+}} if %true
// CHECK: nvvm.wgmma.wait.group.sync.aligned 0
// CHECK-COUNT-4: arith.addf
// CHECK-NOT: block.ptx.wgmma
func.func @limited(%in: !f8, %out: !f32, %s: i64, %n: i32) {
  %a = block.load_tile %in strides[%s, %s] limits[%n, %n] : !f8 -> tensor<64x128xf8E4M3FN>
  %b = block.load_tile %in strides[%s, %s] limits[%n, %n] : !f8 -> tensor<128x8xf8E4M3FN>
  %c = block.load_tile %out strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %d = block.dot %a, %b, %c ieee {max_imprecise = 80} : tensor<64x128xf8E4M3FN>, tensor<128x8xf8E4M3FN> -> !acc
  block.store_tile %out, %d strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}

// -----

!f8 = !block.ptr<f8E4M3FN>
!f32 = !block.ptr<f32>
!acc = tensor<64x8xf32>

// CHECK-LABEL: func @unlimited
// CHECK-COUNT-4: block.ptx.wgmma({{.+}} if %true
// CHECK-NOT: arith.addf
func.func @unlimited(%in: !f8, %out: !f32, %s: i64, %n: i32) {
  %a = block.load_tile %in strides[%s, %s] limits[%n, %n] : !f8 -> tensor<64x128xf8E4M3FN>
  %b = block.load_tile %in strides[%s, %s] limits[%n, %n] : !f8 -> tensor<128x8xf8E4M3FN>
  %c = block.load_tile %out strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %d = block.dot %a, %b, %c ieee : tensor<64x128xf8E4M3FN>, tensor<128x8xf8E4M3FN> -> !acc
  block.store_tile %out, %d strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}

// -----

!f8 = !block.ptr<f8E4M3FN>
!f32 = !block.ptr<f32>
!acc = tensor<64x8xf32>

// An addition that the kernel wrote is not folded into the instruction.
// CHECK-LABEL: func @added_afterwards
// CHECK: block.ptx.wgmma({{.+}} if %false
// CHECK-COUNT-3: block.ptx.wgmma({{.+}} if %true
// CHECK-COUNT-4: arith.addf
func.func @added_afterwards(%in: !f8, %out: !f32, %s: i64, %n: i32) {
  %zero = arith.constant dense<0.0> : !acc
  %a = block.load_tile %in strides[%s, %s] limits[%n, %n] : !f8 -> tensor<64x128xf8E4M3FN>
  %b = block.load_tile %in strides[%s, %s] limits[%n, %n] : !f8 -> tensor<128x8xf8E4M3FN>
  %c = block.load_tile %out strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %d = block.dot %a, %b, %zero ieee : tensor<64x128xf8E4M3FN>, tensor<128x8xf8E4M3FN> -> !acc
  %sum = arith.addf %c, %d fastmath<contract> : !acc
  block.store_tile %out, %sum strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!acc = tensor<64x8xf32>

// CHECK-LABEL: func @halves_are_precise
// CHECK-COUNT-4: block.ptx.wgmma({{.+}} if %true
// CHECK-NOT: arith.addf
func.func @halves_are_precise(%in: !f16, %out: !f32, %s: i64, %n: i32) {
  %a = block.load_tile %in strides[%s, %s] limits[%n, %n] : !f16 -> tensor<64x64xf16>
  %b = block.load_tile %in strides[%s, %s] limits[%n, %n] : !f16 -> tensor<64x8xf16>
  %c = block.load_tile %out strides[%s, %s] limits[%n, %n] : !f32 -> !acc
  %d = block.dot %a, %b, %c ieee {max_imprecise = 32} : tensor<64x64xf16>, tensor<64x8xf16> -> !acc
  block.store_tile %out, %d strides[%s, %s] limits[%n, %n] : !f32, !acc
  return
}
