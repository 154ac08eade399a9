// sm_89 and later convert 8-bit floats by instruction. Older GPUs and the emulator use arithmetic.

// RUN: blockdsl-opt %s --block-set-target=target=sm_89 --block-expand-arith | FileCheck %s
// RUN: blockdsl-opt %s --block-set-target=target=sm_86 --block-expand-arith | FileCheck %s --check-prefix=BITS
// RUN: blockdsl-opt %s --block-set-target --block-expand-arith=host=true | FileCheck %s --check-prefix=BITS

// CHECK: nvvm.convert.f8x2.to.f16x2
// CHECK: %[[SQUARE:.+]] = arith.mulf %{{.+}} : f32
// CHECK: nvvm.convert.f32x2.to.f8x2 %{{.+}}, %[[SQUARE]] {{.+}}satfinite

// BITS-NOT: nvvm
// BITS: arith.mulf %{{.+}} : f32
// BITS-NOT: nvvm
// BITS: arith.bitcast %{{.+}} : i8 to f8E4M3FN
func.func @square(%p: !block.ptr<f8E4M3FN>, %x: f8E4M3FN) {
  %y = arith.mulf %x, %x : f8E4M3FN
  block.store %p, %y : !block.ptr<f8E4M3FN>, f8E4M3FN
  return
}
