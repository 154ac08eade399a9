// RUN: blockdsl-opt %s --block-expand-arith | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: blockdsl-opt %s --block-expand-arith=host=true | FileCheck %s --check-prefixes=CHECK,HOST

module attributes {block.target = #block.target<chip = "cpu", num_warps = 4, num_stages = 3>} {
  // No target computes in 8-bit floats.
  // CHECK-LABEL: func @fp8
  // CHECK: arith.bitcast %arg0 : f8E5M2 to i8
  // CHECK: arith.mulf %{{.+}} : f32
  // CHECK: %[[Y:.+]] = arith.bitcast %{{.+}} : i8 to f8E5M2
  // CHECK: return %[[Y]]
  func.func @fp8(%x: f8E5M2) -> f8E5M2 {
    %y = arith.mulf %x, %x : f8E5M2
    return %y : f8E5M2
  }

  // CHECK-LABEL: func @bf16
  // GPU-NEXT: arith.addf %arg0, %arg0 : bf16
  // HOST: arith.shli %{{.+}}, %c16_i32
  // HOST: arith.addf %{{.+}} : f32
  // HOST: arith.bitcast %{{.+}} : i16 to bf16
  func.func @bf16(%x: bf16) -> bf16 {
    %y = arith.addf %x, %x : bf16
    return %y : bf16
  }

  // Going through f32 would lose an infinity.
  // CHECK-LABEL: func @negated_fp8
  // CHECK-NOT: f32
  // CHECK: arith.xori %{{.+}}, %c-128_i8
  // CHECK-NOT: f32
  // CHECK: return
  func.func @negated_fp8(%x: f8E5M2) -> f8E5M2 {
    %y = arith.negf %x : f8E5M2
    return %y : f8E5M2
  }

  // The GPU's instruction has no `.ftz`, so subnormal results are kept.
  // CHECK-LABEL: func @fast_exp
  // CHECK: %[[SCALED:.+]] = arith.mulf %arg0
  // GPU: llvm.call_intrinsic "llvm.nvvm.ex2.approx"(%[[SCALED]])
  // HOST: math.fma
  // HOST-NOT: math.exp
  func.func @fast_exp(%x: f32) -> f32 {
    %y = math.exp %x fastmath<afn> : f32
    return %y : f32
  }

  // CHECK-LABEL: func @precise_exp
  // CHECK-NEXT: math.exp %arg0 : f32
  func.func @precise_exp(%x: f32) -> f32 {
    %y = math.exp %x : f32
    return %y : f32
  }
}
