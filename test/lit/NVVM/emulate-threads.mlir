// RUN: blockdsl-opt %s --block-emulate-threads --split-input-file --verify-diagnostics | FileCheck %s

// Operands and results pass through one array.
// CHECK-LABEL: func @instructions_become_calls
// CHECK: %[[SLOTS:.+]] = llvm.alloca
// CHECK: llvm.call @{{.+}}gpu.thread_id(%[[SLOTS]])
// CHECK: llvm.load
// CHECK: llvm.store %arg0
// CHECK: llvm.call @{{.+}}block.ptx.load(%[[SLOTS]])
// CHECK: %[[X:.+]] = llvm.load %{{.+}} -> i32
// CHECK: llvm.call @{{.+}}gpu.barrier(%[[SLOTS]])
// CHECK: arith.muli %[[X]], %[[X]]
module attributes {block.launch = #block.launch<threads = 32>} {
  func.func @instructions_become_calls(%p: i64, %inside: i1, %other: i32) {
    %thread = gpu.thread_id x
    %x = block.ptx.load %p if %inside else %other : i64, (i32) -> i32
    gpu.barrier
    %y = arith.muli %x, %x : i32
    return
  }
}

// -----

// CHECK-LABEL: func @hints_vanish
// CHECK-NOT: llvm.call
// CHECK: arith.negf %arg0
module attributes {block.launch = #block.launch<threads = 32>} {
  func.func @hints_vanish(%x: f32) {
    nvvm.setmaxregister increase 232
    %pinned = block.ptx.pin %x : f32 -> f32
    %y = arith.negf %pinned : f32
    return
  }
}

// -----

// A load of the whole vector checks its alignment.
// CHECK-LABEL: func @vector_atomic
// CHECK-NOT: llvm.fence
// CHECK: llvm.call @{{.+}}block.ptx.load
// CHECK-COUNT-2: llvm.atomicrmw fadd {{.+}}, f32
// CHECK-NOT: llvm.atomicrmw
module attributes {block.launch = #block.launch<threads = 32>} {
  func.func @vector_atomic(%address: i64, %x: f32) {
    %p = llvm.inttoptr %address : i64 to !llvm.ptr<1>
    %pair = vector.broadcast %x : f32 to vector<2xf32>
    llvm.fence release
    %old = llvm.atomicrmw fadd %p, %pair monotonic : !llvm.ptr<1>, vector<2xf32>
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 32>} {
  func.func @unknown() {
    // expected-error @below {{is not an instruction that the emulator knows}}
    %0 = nvvm.read.ptx.sreg.clock : i32
    return
  }
}
