// RUN: blockdsl-opt %s --block-lower-to-nvvm --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: gpu.module @kernels
// CHECK: llvm.mlir.global external @__blockdsl_shared() {addr_space = 3 : i32, alignment = 1024 : i64}
// CHECK: llvm.func @signature(%arg0: i64, %arg1: i8, %arg2: !llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant})
// CHECK-SAME: nvvm.kernel
// CHECK-SAME: nvvm.reqntid = array<i32: 160, 1, 1>
module attributes {block.threads = 160} {
  func.func @signature(%p: i64, %scale: f8E5M2, %tensor_map: !llvm.ptr) {
    return
  }
}

// -----

module attributes {block.threads = 128} {
  // CHECK-LABEL: llvm.func @memory
  func.func @memory(%p: i64, %inside: i1, %other: i32) {
    // CHECK: llvm.mlir.addressof @__blockdsl_shared
    // CHECK: arith.addi %{{.+}}, %c2048_i32
    %buffer = block.shared_alloc "buffer" bytes 64 align 16 at 2048
    // CHECK: llvm.inline_asm {{.+}} ld.global.v2.b32
    %x:2 = block.ptx.load %p if %inside else %other, %other : i64, (i32, i32) -> i32, i32
    // CHECK: llvm.inline_asm {{.+}} st.shared.v2.b32
    block.ptx.store %buffer, %x#0, %x#1 if %inside : i32, i32, i32
    return
  }
}

// -----

module attributes {block.threads = 128} {
  // CHECK-LABEL: llvm.func @wgmma
  // CHECK: llvm.inline_asm {{.+}}wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16
  func.func @wgmma(%a: i32, %b: i64, %accumulate: i1, %f: f32) {
    %0:4 = block.ptx.wgmma (%a, %a, %a, %a : i32, i32, i32, i32), %b, (%f, %f, %f, %f) if %accumulate
        {lhs_type = bf16, rhs_type = bf16} : f32, f32, f32, f32 -> f32, f32, f32, f32
    return
  }
}

// -----

module attributes {block.threads = 128} {
  // CHECK-LABEL: llvm.func @functions
  func.func @functions(%x: f32, %i: i32) {
    // Only a fast-math flag allows an approximation.
    // CHECK: llvm.call_intrinsic "llvm.nvvm.ex2.approx
    %0 = math.exp2 %x fastmath<afn> : f32
    // CHECK: math.exp2 %arg0 : f32
    %1 = math.exp2 %x : f32
    // CHECK: llvm.call_intrinsic "llvm.nvvm.div.full"
    %2 = arith.divf %x, %x fastmath<arcp> : f32
    // CHECK: arith.divf %arg0, %arg0 : f32
    %3 = arith.divf %x, %x : f32
    // CHECK: llvm.call @__nv_j0f(%arg0)
    %4 = block.extern "__nv_j0f" host "j0f" (%x) : (f32) -> f32
    // CHECK: llvm.inline_asm "popc.b32 $0, $1;", "=r,r" %arg1
    %5 = block.inline_ptx pure "popc.b32 $0, $1;", "=r,r" (%i) : (i32) -> i32
    return
  }
}

// -----

module attributes {block.threads = 128} {
  // CHECK-LABEL: llvm.func @debugging
  // CHECK: llvm.call @vprintf
  // CHECK: scf.if
  // CHECK:   llvm.call @__assertfail
  func.func @debugging(%i: i32, %ok: i1) {
    block.print "%d" (%i) : i32
    block.assert %ok, "in range" : i1
    return
  }
}

// -----

// expected-error @below {{is not per-thread code: run --block-distribute first}}
func.func @not_distributed() {
  return
}

// -----

module attributes {block.threads = 128} {
  func.func @not_allocated() {
    // expected-error @below {{has no offset: run --block-allocate-shared first}}
    %buffer = block.shared_alloc "buffer" bytes 64 align 16
    return
  }
}

// -----

module attributes {block.threads = 128} {
  func.func @not_libdevice(%x: f32) {
    // expected-error @below {{must name a function of libdevice}}
    %0 = block.extern "j0f" host "j0f" (%x) : (f32) -> f32
    return
  }
}
