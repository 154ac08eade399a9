// RUN: blockdsl-opt %s --block-lower-to-host --split-input-file --verify-diagnostics | FileCheck %s

// Arguments arrive in 64-bit slots, and the program's ids and the grid in an array of six.
// CHECK-LABEL: func.func @{{.+}}(%arg0: !llvm.ptr, %arg1: !llvm.ptr) {
// CHECK: %[[SLOT:.+]] = llvm.getelementptr %arg0[%c1_i64{{.*}}]
// CHECK: %[[BITS:.+]] = llvm.load %[[SLOT]] : !llvm.ptr -> i64
// CHECK: %[[WORD:.+]] = arith.trunci %[[BITS]] : i64 to i32
// CHECK: %[[X:.+]] = arith.bitcast %[[WORD]] : i32 to f32
// CHECK: llvm.getelementptr %arg1[%c2_i64{{.*}}]
// CHECK: llvm.getelementptr %arg1[%c5_i64{{.*}}]
// CHECK: call @j0f(%[[X]])
func.func @convention(%p: i64, %x: f32) {
  %id = block.program_id 2
  %count = block.num_programs 2
  %y = block.extern "__nv_j0f" host "j0f" (%x) : (f32) -> f32
  return
}

// -----

// CHECK: "kernel.py:7: assertion failed: in range\00"
// CHECK: llvm.call @printf
// CHECK: scf.if
// CHECK:   llvm.call @blockdsl.fail
func.func @debugging(%i: i32, %ok: i1) {
  block.print "%d" (%i) : i32
  block.assert %ok, "in range" : i1 loc("kernel.py":7:5)
  return
}

// -----

func.func @one_name_with_two_types(%x: f32, %y: f64) {
  %0 = block.extern "__nv_j0f" host "j0f" (%x) : (f32) -> f32
  // expected-error @below {{'j0f' is already in use with other types}}
  %1 = block.extern "__nv_j0" host "j0f" (%y) : (f64) -> f64
  return
}

// -----

func.func @inline_ptx(%i: i32) {
  // expected-error @below {{inline PTX runs only on a GPU}}
  %0 = block.inline_ptx pure "mov.b32 $0, $1;", "=r,r" (%i) : (i32) -> i32
  return
}
