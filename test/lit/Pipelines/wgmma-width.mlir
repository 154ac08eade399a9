// One `wgmma` needs all its accumulators in registers, and more threads have fewer each.

// RUN: blockdsl-opt %s --block-to-nvvm=schedule=warps=8 | FileCheck %s --check-prefix=WIDE
// RUN: blockdsl-opt %s --block-to-nvvm=schedule=warps=16 | FileCheck %s --check-prefix=NARROW

// WIDE-COUNT-2: wgmma.mma_async.sync.aligned.m64n256k16
// WIDE-NOT: wgmma.mma_async

// NARROW-COUNT-2: wgmma.mma_async.sync.aligned.m64n128k16
// NARROW-NOT: wgmma.mma_async

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!acc = tensor<256x256xf32>

func.func @product(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}) {
  %all = arith.constant 256 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 256 : i64
  %zero = arith.constant dense<0.0> : !acc
  %a = block.load_tile %in strides[%row, %unit] limits[%all, %all] : !f16 -> tensor<256x16xf16>
  %b = block.load_tile %in strides[%row, %unit] limits[%all, %all] : !f16 -> tensor<16x256xf16>
  %d = block.dot %a, %b, %zero ieee : tensor<256x16xf16>, tensor<16x256xf16> -> !acc
  block.store_tile %out, %d strides[%row, %unit] limits[%all, %all] : !f32, !acc
  return
}
