// The errors of the ops that only passes create.

// RUN: blockdsl-opt %s --split-input-file --verify-diagnostics

func.func @convert_count(%x: tensor<3x80xf32>) {
  // expected-error @below {{keeps the number and the type of the elements}}
  %0 = block.convert %x : tensor<3x80xf32> -> tensor<256xf32>
  return
}

// -----

func.func @mma_warps(%a: tensor<16x32xf16>, %b: tensor<32x8xf16>, %c: tensor<16x8xf32>) {
  // expected-error @below {{needs a count of warps for each axis}}
  %0 = block.mma warp %a, %b, %c warps [4] : tensor<16x32xf16>, tensor<32x8xf16> -> tensor<16x8xf32>
  return
}

// -----

func.func @mma_transposed(%a: tensor<16x32xf16>, %b: tensor<32x8xf16>, %c: tensor<16x8xf32>) {
  // expected-error @below {{cannot multiply [16, 32] by [8, 32]}}
  %0 = block.mma warp %a, %b transposed, %c warps [1, 1] : tensor<16x32xf16>, tensor<32x8xf16> -> tensor<16x8xf32>
  return
}

// -----

func.func @ring_of_registers() {
  // expected-error @below {{holds tiles with a shared-memory layout}}
  %0 = block.ring tma depth 2 : !block.ring<tensor<64x64xf16>>
  return
}

// -----

!tile = tensor<64x64xf16, #block.shared<[64, 64], axis = 1, panel = 64>>
func.func @ring_without_slots() {
  // expected-error @below {{attribute 'depth' failed to satisfy constraint}}
  %0 = block.ring tma depth 0 : !block.ring<!tile>
  return
}

// -----

!tile = tensor<64x64xf16, #block.shared<[64, 64], axis = 1, panel = 64>>
func.func @push_computed(%ring: !block.ring<!tile>, %x: tensor<64x64xf16>) {
  // expected-error @below {{takes the result of a load}}
  block.push %ring, %x : !block.ring<!tile>, tensor<64x64xf16>
  return
}

// -----

!tile = tensor<64x64xf16, #block.shared<[64, 64], axis = 1, panel = 64>>
func.func @push_shape(%ring: !block.ring<!tile>, %p: tensor<8x64xi64>) {
  %x = block.load %p : tensor<8x64xi64> -> tensor<8x64xf16>
  // expected-error @below {{expected the tile to have shape [64, 64]}}
  block.push %ring, %x : !block.ring<!tile>, tensor<8x64xf16>
  return
}

// -----

func.func @too_many_producers() {
  // expected-error @below {{attribute 'producer_warps' failed to satisfy constraint}}
  block.specialize consumer {
    block.yield
  } producer warps 5 {
    block.yield
  }
  return
}

// -----

func.func @empty_buffer() {
  // expected-error @below {{attribute 'bytes' failed to satisfy constraint}}
  %0 = block.shared_alloc "nothing" bytes 0 align 16
  return
}

// -----

func.func @touch_both(%buffer: i32) {
  // expected-error @below {{names a buffer or a root, not both}}
  block.touch read %buffer root 0
  return
}

// -----

func.func @load_results(%p: i64, %ok: i1, %w: i32) {
  // expected-error @below {{needs one result of the same type for each value}}
  %0 = block.ptx.load %p if %ok else %w : i64, (i32) -> i64
  return
}

// -----

func.func @store_three_words(%p: i64, %ok: i1, %w: i32) {
  // expected-error @below {{moves 1, 2 or 4 words of one type}}
  block.ptx.store %p, %w, %w, %w if %ok : i64, i32, i32, i32
  return
}

// -----

func.func @wgmma_accumulators(%d: i64, %ok: i1, %f: f32) {
  // expected-error @below {{needs accumulators in fours}}
  %0:2 = block.ptx.wgmma (%d : i64), %d, (%f, %f) if %ok {lhs_type = f16, rhs_type = f16} : f32, f32 -> f32, f32
  return
}

// -----

func.func @pin_casts(%f: f32) {
  // expected-error @below {{needs one result of the same type for each value}}
  %0 = block.ptx.pin %f : f32 -> i32
  return
}

// -----

func.func @add_to_global_memory(%p: i64, %ok: i1, %w: i32) {
  // expected-error @below {{adds only to one i32 in shared memory}}
  block.ptx.store adds %p, %w if %ok : i64, i32
  return
}

// -----

func.func @add_to_two_words(%p: i32, %ok: i1, %w: i32) {
  // expected-error @below {{adds only to one i32 in shared memory}}
  block.ptx.store adds %p, %w, %w if %ok : i32, i32, i32
  return
}

// -----

func.func @add_to_a_long_word(%p: i32, %ok: i1, %w: i64) {
  // expected-error @below {{adds only to one i32 in shared memory}}
  block.ptx.store adds %p, %w if %ok : i32, i64
  return
}
