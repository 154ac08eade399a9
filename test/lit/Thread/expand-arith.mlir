// RUN: blockdsl-opt %s --block-expand-arith | FileCheck %s --check-prefixes=CHECK,GPU
// RUN: blockdsl-opt %s --block-expand-arith=host=true | FileCheck %s --check-prefixes=CHECK,HOST

module attributes {block.target = "cpu"} {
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

  // CHECK-LABEL: func @division_must_not_trap
  // GPU-NEXT: arith.divsi %arg0, %arg1
  // HOST-DAG: arith.cmpi eq, %arg1, %c0_i32
  // HOST-DAG: arith.cmpi eq, %arg1, %c-1_i32
  // HOST-DAG: arith.cmpi eq, %arg0, %c-2147483648_i32
  // HOST: %[[SAFE:.+]] = arith.select %{{.+}}, %c1_i32, %arg1
  // HOST: arith.divsi %arg0, %[[SAFE]]
  func.func @division_must_not_trap(%x: i32, %y: i32) -> i32 {
    %z = arith.divsi %x, %y : i32
    return %z : i32
  }

  // CHECK-LABEL: func @positive_divisor
  // CHECK-NEXT: arith.constant 3
  // CHECK-NEXT: arith.remsi %arg0, %c3_i32
  func.func @positive_divisor(%x: i32) -> i32 {
    %three = arith.constant 3 : i32
    %y = arith.remsi %x, %three : i32
    return %y : i32
  }

  // CHECK-LABEL: func @fast_exp
  // CHECK: %[[SCALED:.+]] = arith.mulf %arg0
  // GPU: math.exp2 %[[SCALED]] fastmath<afn>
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
