// Cache operators and eviction policies reach the instructions, whichever way the data moves.

// Only `by_copies` can have producers, which TMA needs.
// RUN: blockdsl-opt %s --block-to-nvvm --split-input-file | FileCheck %s
// RUN: not blockdsl-opt %s --block-to-nvvm=schedule=producers=1 --split-input-file \
// RUN:   | FileCheck %s --check-prefix=TMA
// RUN: blockdsl-opt %s --block-to-nvvm=target=sm_80 --split-input-file | FileCheck %s --check-prefixes=CHECK,COPY

!p = !block.ptr<f32>

// CHECK-LABEL: llvm.func @by_threads
func.func @by_threads(%p: !p, %q: !p) {
  // CHECK: llvm.load {{.+}} : !llvm.ptr<1>
  %0 = block.load %p : !p -> f32
  // CHECK: st.global.wt.b32
  block.store %q, %0 {cache = #block.cache<wt>} : !p, f32
  // CHECK: ld.global.cg.b32
  %1 = block.load %p {cache = #block.cache<cg>} : !p -> f32
  // CHECK: createpolicy.fractional.L2::evict_first.b64
  // CHECK: st.global.L1::evict_first.L2::cache_hint.b32
  block.store %q, %1 {eviction = #block.evict<first>} : !p, f32
  // An instruction takes only one hint for the L1 cache.
  // CHECK: createpolicy.fractional.L2::evict_last.b64
  // CHECK: ld.global.ca.L2::cache_hint.b32
  %2 = block.load %p {cache = #block.cache<ca>, eviction = #block.evict<last>} : !p -> f32
  // CHECK: st.global.b32
  block.store %q, %2 : !p, f32
  // A volatile load takes none.
  // CHECK: ld.volatile.global.b32
  %3 = block.load volatile %p {cache = #block.cache<ca>, eviction = #block.evict<last>} : !p -> f32
  block.store %q, %3 : !p, f32
  return
}

// -----

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: llvm.func @by_copies
// TMA-LABEL: llvm.func @by_copies
// TMA-DAG: createpolicy.fractional.L2::evict_last.b64
// TMA-DAG: createpolicy.fractional.L2::evict_first.b64
// TMA-DAG: nvvm.cp.async.bulk.tensor.shared.cluster.global {{.+}} l2_cache_hint
// TMA-DAG: nvvm.cp.async.bulk.tensor.global.shared.cta {{.+}} l2_cache_hint
// COPY: createpolicy.fractional.L2::evict_last.b64
// COPY: cp.async.cg.shared.global.L2::cache_hint [$0], [$1], 16, $2, $3;
// COPY: st.global.cs
func.func @by_copies(%in: !f16 {block.divisibility = 16}, %out: !f16 {block.divisibility = 16}, %n: i32) {
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] {eviction = #block.evict<last>} : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  %y = arith.truncf %sum : !acc to !tile
  block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] {cache = #block.cache<cs>} : !f16, !tile
  return
}

// -----

!f16 = !block.ptr<f16>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Only a copy of 16 bytes can pass by the L1 cache, so a narrower load stays a load.
// CHECK-LABEL: llvm.func @too_narrow_to_copy
// CHECK-NOT: cp.async
// CHECK: ld.global.cg
// CHECK-NOT: cp.async
func.func @too_narrow_to_copy(%in: !f16 {block.divisibility = 4}, %out: !f16, %n: i32) {
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c64 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] {cache = #block.cache<cg>} : !f16 -> !tile
    %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  %y = arith.truncf %sum : !acc to !tile
  block.store_tile %out, %y strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
  return
}
