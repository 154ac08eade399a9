// RUN: blockdsl-opt %s --block-lower-to-nvvm --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: gpu.module @kernels
// CHECK: llvm.mlir.global external @__blockdsl_shared() {addr_space = 3 : i32, alignment = 1024 : i64}
// CHECK: llvm.func @signature(%arg0: i64, %arg1: i8, %arg2: !llvm.ptr {llvm.align = 64 : i64, llvm.byval = !llvm.array<128 x i8>, nvvm.grid_constant})
// CHECK-SAME: nvvm.kernel
// CHECK-SAME: nvvm.reqntid = array<i32: 160, 1, 1>
module attributes {block.launch = #block.launch<threads = 160>} {
  func.func @signature(%p: i64, %scale: f8E5M2, %tensor_map: !llvm.ptr) {
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 128>} {
  // CHECK-LABEL: llvm.func @memory
  func.func @memory(%p: i64, %inside: i1, %other: i32) {
    // CHECK: llvm.mlir.addressof @__blockdsl_shared
    // CHECK: arith.addi %{{.+}}, %c2048_i32
    %buffer = block.shared_alloc "buffer" bytes 64 align 16 at 2048
    // CHECK: llvm.inline_asm {{.+}} ld.global.v2.b32
    %x:2 = block.ptx.load %p if %inside else %other, %other : i64, (i32, i32) -> i32, i32
    // CHECK: llvm.inline_asm {{.+}} st.shared.v2.b32
    block.ptx.store %buffer, %x#0, %x#1 if %inside : i32, i32, i32
    // CHECK: llvm.inline_asm {{.+}}@${{[0-9]}} red.relaxed.cta.shared.add.u32
    block.ptx.store adds %buffer, %other if %inside : i32, i32
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 128>} {
  // CHECK-LABEL: llvm.func @wgmma
  // CHECK: llvm.inline_asm {{.+}}wgmma.mma_async.sync.aligned.m64n8k16.f32.bf16.bf16
  func.func @wgmma(%a: i32, %b: i64, %accumulate: i1, %f: f32) {
    %0:4 = block.ptx.wgmma (%a, %a, %a, %a : i32, i32, i32, i32), %b, (%f, %f, %f, %f) if %accumulate
        {lhs_type = bf16, rhs_type = bf16} : f32, f32, f32, f32 -> f32, f32, f32, f32
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 128>} {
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

module attributes {block.launch = #block.launch<threads = 128>} {
  // CHECK-LABEL: llvm.func @atomics
  func.func @atomics(%address: i64, %i: i32, %byte: i8, %x: f32, %h: f16) {
    %p = llvm.inttoptr %address : i64 to !llvm.ptr<1>
    // CHECK: "atom.relaxed.sys.global.max.s32
    %old = llvm.atomicrmw max %p, %i monotonic : !llvm.ptr<1>, i32
    // CHECK: "red.relaxed.cta.global.add.u32
    %0 = llvm.atomicrmw add %p, %old syncscope("block") monotonic : !llvm.ptr<1>, i32
    // An exchange has no form without a result.
    // CHECK: "atom.relaxed.gpu.global.exch.b32
    %1 = llvm.atomicrmw xchg %p, %i syncscope("device") monotonic : !llvm.ptr<1>, i32
    // CHECK: "red.relaxed.gpu.global.add.v4.f32
    %floats = vector.broadcast %x : f32 to vector<4xf32>
    %2 = llvm.atomicrmw fadd %p, %floats syncscope("device") monotonic : !llvm.ptr<1>, vector<4xf32>
    // CHECK: "red.relaxed.gpu.global.add.noftz.v2.f16x2
    %halves = vector.broadcast %h : f16 to vector<4xf16>
    %3 = llvm.atomicrmw fadd %p, %halves syncscope("device") monotonic : !llvm.ptr<1>, vector<4xf16>
    // PTX has no atomics on bytes.
    // CHECK: llvm.atomicrmw add {{.+}} syncscope("device")
    %4 = llvm.atomicrmw add %p, %byte syncscope("device") monotonic : !llvm.ptr<1>, i8
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 128>} {
  // CHECK-LABEL: llvm.func @integers_to_floats
  func.func @integers_to_floats(%word: i32, %short: i16) {
    // CHECK: nvvm.prmt
    // CHECK: %[[WIDE:.+]] = arith.subf {{.+}} : f32
    // CHECK: arith.truncf %[[WIDE]] : f32 to f16
    %bytes = llvm.bitcast %word : i32 to vector<4xi8>
    %byte = vector.extract %bytes[2] : i8 from vector<4xi8>
    %0 = arith.sitofp %byte : i8 to f16
    // CHECK: arith.extui %arg1
    // CHECK: arith.subf
    %1 = arith.uitofp %short : i16 to f32
    // CHECK: "cvt.rn.f32.s32
    %2 = arith.sitofp %word : i32 to f16
    // CHECK: arith.sitofp %arg0 : i32 to f32
    %3 = arith.sitofp %word : i32 to f32
    // CHECK: arith.sitofp %arg1 : i16 to f64
    %4 = arith.sitofp %short : i16 to f64
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 128>} {
  // CHECK-LABEL: llvm.func @pairs_of_halves
  func.func @pairs_of_halves(%a: f16, %b: f16, %c: f16) {
    // CHECK: %[[LEFT:.+]] = vector.from_elements %arg0, %arg1
    // CHECK: %[[RIGHT:.+]] = vector.from_elements %arg2, %arg0
    // CHECK: arith.mulf %[[LEFT]], %[[RIGHT]] : vector<2xf16>
    %low = arith.mulf %a, %c : f16
    %high = arith.mulf %b, %a : f16
    %alike = vector.from_elements %low, %high : vector<2xf16>
    // CHECK: %[[SUM:.+]] = arith.addf {{.+}} : f16
    // CHECK: vector.from_elements %[[SUM]],
    %sum = arith.addf %a, %b : f16
    %difference = arith.subf %a, %b : f16
    %unlike = vector.from_elements %sum, %difference : vector<2xf16>
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 128>} {
  // CHECK-LABEL: llvm.func @masked_pairs
  func.func @masked_pairs(%a: f16, %b: f16, %s: f16) {
    %zero = arith.constant 0.0 : f16
    %p = arith.cmpf olt, %a, %s : f16
    %q = arith.cmpf olt, %b, %s : f16
    // CHECK-DAG: %[[P:.+]] = arith.cmpf olt, %arg0
    // CHECK-DAG: %[[Q:.+]] = arith.cmpf olt, %arg1
    // CHECK: %[[BOTH:.+]] = arith.mulf {{.+}} : vector<2xf16>
    // CHECK-DAG: %[[LOW:.+]] = arith.select %[[P]], %c65535_i32
    // CHECK-DAG: %[[HIGH:.+]] = arith.select %[[Q]], %c-65536_i32
    // CHECK: %[[KEPT:.+]] = arith.ori %[[LOW]], %[[HIGH]]
    // CHECK: %[[WORD:.+]] = llvm.bitcast %[[BOTH]]
    // CHECK: arith.andi %[[WORD]], %[[KEPT]]
    %0 = arith.mulf %a, %s : f16
    %1 = arith.mulf %b, %s : f16
    %low = arith.select %p, %0, %zero : f16
    %high = arith.select %q, %1, %zero : f16
    %masked = vector.from_elements %low, %high : vector<2xf16>
    // Not all the bits of -0 are zero.
    // CHECK: %[[CHOSEN:.+]] = arith.select %[[P]], {{.+}} : f16
    // CHECK: vector.from_elements %[[CHOSEN]],
    %negative_zero = arith.constant -0.0 : f16
    %2 = arith.addf %a, %s : f16
    %3 = arith.addf %b, %s : f16
    %first = arith.select %p, %2, %negative_zero : f16
    %second = arith.select %q, %3, %zero : f16
    %signed = vector.from_elements %first, %second : vector<2xf16>
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 128>} {
  // CHECK-LABEL: llvm.func @masked_halves_of_a_word
  func.func @masked_halves_of_a_word(%word: i32, %n: i32) {
    %zero = arith.constant 0.0 : f16
    %p = arith.cmpi slt, %word, %n : i32
    %pair = llvm.bitcast %word : i32 to vector<2xf16>
    %a = vector.extract %pair[0] : f16 from vector<2xf16>
    %b = vector.extract %pair[1] : f16 from vector<2xf16>
    // The word is masked without being taken apart.
    // CHECK: %[[KEPT:.+]] = arith.ori
    // CHECK: arith.andi %{{.+}}, %[[KEPT]]
    %low = arith.select %p, %a, %zero : f16
    %high = arith.select %p, %b, %zero : f16
    %in_order = vector.from_elements %low, %high : vector<2xf16>
    // CHECK-NOT: arith.andi
    // CHECK: %[[FIRST:.+]] = arith.select {{.+}} : f16
    // CHECK: vector.from_elements %[[FIRST]],
    %first = arith.select %p, %b, %zero : f16
    %second = arith.select %p, %a, %zero : f16
    %swapped = vector.from_elements %first, %second : vector<2xf16>
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 128>} {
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

module attributes {block.launch = #block.launch<threads = 128>} {
  func.func @not_allocated() {
    // expected-error @below {{has no offset: run --block-allocate-shared first}}
    %buffer = block.shared_alloc "buffer" bytes 64 align 16
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 128>} {
  func.func @not_libdevice(%x: f32) {
    // expected-error @below {{must name a function of libdevice}}
    %0 = block.extern "j0f" host "j0f" (%x) : (f32) -> f32
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 256>,
                   block.schedule = #block.schedule<warps = 4, producer_warps = 4, resident_blocks = 2>} {
  // CHECK-LABEL: llvm.func @two_resident_blocks
  // CHECK-SAME: nvvm.minctasm = 2
  func.func @two_resident_blocks() {
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 128>} {
  // All 128 bytes of the model are copied before two fields change. The fence comes last.
  // CHECK-LABEL: llvm.func @derived_map
  // CHECK: llvm.inline_asm has_side_effects
  // CHECK-SAME: [$1+0]; st.v2.b64 [$0+0]
  // CHECK-SAME: [$1+112]; st.v2.b64 [$0+112]
  // CHECK-SAME: tensormap.replace.tile.global_address.b1024.b64 [$0], $2;
  // CHECK-SAME: tensormap.replace.tile.global_stride.b1024.b64 [$0], 0, $3;
  // CHECK-SAME: fence.proxy.tensormap::generic.release.gpu;
  // CHECK-SAME: %arg0, %arg1, %arg2, %arg3
  func.func @derived_map(%to: i64, %model: i64, %base: i64, %pitch: i64) {
    block.ptx.derive_map %to like %model base %base pitch %pitch
    return
  }
}

// -----

module attributes {block.launch = #block.launch<threads = 128>} {
  // CHECK-LABEL: llvm.func @pairs_of_fp8
  func.func @pairs_of_fp8(%a: f32, %b: f32, %byte: i8) {
    %zero = arith.constant 0.0 : f32
    %low_pair = nvvm.convert.f32x2.to.f8x2 %zero, %a {rnd = #nvvm.fp_rnd_mode<rn>, sat = #nvvm.sat_mode<satfinite>} : i16 (f8E4M3FN)
    %low = arith.trunci %low_pair : i16 to i8
    %high_pair = nvvm.convert.f32x2.to.f8x2 %zero, %b {rnd = #nvvm.fp_rnd_mode<rn>, sat = #nvvm.sat_mode<satfinite>} : i16 (f8E4M3FN)
    %high = arith.trunci %high_pair : i16 to i8
    %other_pair = nvvm.convert.f32x2.to.f8x2 %zero, %b {rnd = #nvvm.fp_rnd_mode<rn>, sat = #nvvm.sat_mode<satfinite>} : i16 (f8E5M2)
    %other = arith.trunci %other_pair : i16 to i8
    // The instruction puts its first operand in the high byte.
    // CHECK: %[[PAIR:.+]] = nvvm.convert.f32x2.to.f8x2 %arg1, %arg0 {{.+}}(f8E4M3FN)
    // CHECK: vector.from_elements %[[PAIR]] : vector<1xi16>
    %alike = vector.from_elements %low, %high : vector<2xi8>
    // CHECK-NOT: nvvm.convert
    // CHECK-COUNT-2: vector.from_elements {{.+}} : vector<2xi8>
    %two_types = vector.from_elements %low, %other : vector<2xi8>
    %one_float = vector.from_elements %byte, %high : vector<2xi8>
    return
  }
}
