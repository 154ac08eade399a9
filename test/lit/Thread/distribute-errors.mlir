// RUN: blockdsl-opt %s --block-distribute --split-input-file --verify-diagnostics

func.func @no_layout() {
  // expected-error @below {{run --block-assign-layouts first}}
  %0 = tensor.empty() : tensor<128xf32>
  return
}

// -----

func.func @layout_for_two_warps() {
  // expected-error @below {{and 4 warps}}
  %0 = tensor.empty() : tensor<64xf32, #block.layout<reg = [], lane = [32:1 d0], warp = [2:32 d0]>>
  return
}

// -----

func.func @not_linalg() {
  // expected-error @below {{has no lowering for a GPU thread}}
  %0 = block.arange : tensor<128xi32, #block.layout<reg = [], lane = [32:1 d0], warp = [4:32 d0]>>
  return
}

// -----

// expected-error @below {{expected one function}}
module {
}

// -----

!staged = tensor<64x64xf16, #block.shared<[64, 64], axis = 1, panel = 64>>

func.func @load_into_shared_memory(%p: i64, %s: i64, %n: i32) {
  // expected-error @below {{cannot work on a block in shared memory}}
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 8} : i64 -> !staged
  return
}

// -----

!tile = tensor<64x64xf16, #block.layout<reg = [8:1 d1, 4:16 d0], lane = [8:8 d1, 4:1 d0], warp = [4:4 d0]>>
!staged = tensor<64x64xf16, #block.shared<[64, 64], axis = 1, panel = 64>>
!acc = tensor<64x64xf32, #block.layout<reg = [2:1 d1, 8:8 d1, 2:8 d0], lane = [4:2 d1, 8:1 d0], warp = [4:16 d0]>>

func.func @warpgroup_is_split(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 8} : i64 -> !tile
  %c = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 1} : i64 -> !acc
  %y = block.convert %x : !tile -> !staged
  // expected-error @below {{must give each warpgroup a multiple of 64 rows}}
  %d = block.mma warpgroup %y, %y, %c warps [2, 2] : !staged, !staged -> !acc
  return
}

// -----

!tile = tensor<64x64xf16, #block.layout<reg = [8:1 d1, 4:16 d0], lane = [8:8 d1, 4:1 d0], warp = [4:4 d0]>>
!staged = tensor<64x64xf16, #block.shared<[64, 64], axis = 1, panel = 64>>
!acc = tensor<64x64xf32, #block.layout<reg = [2:1 d1, 8:8 d1, 2:8 d0], lane = [4:2 d1, 8:1 d0], warp = [4:16 d0]>>

func.func @layout_of_another_instruction(%p: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 8} : i64 -> !tile
  %c = block.load_tile %p strides[%s, %s] limits[%n, %n] {axis = 1, width = 1} : i64 -> !acc
  %y = block.convert %x : !tile -> !staged
  // expected-error @below {{has an operand in a layout that its instruction does not take}}
  %d = block.mma fma %y, %y, %c warps [4, 1] : !staged, !staged -> !acc
  return
}

// -----

func.func @meeting_without_producers() {
  // expected-error @below {{must stand in a block.specialize}}
  block.meet
  return
}

// -----

func.func @turn_without_producers(%n: i32) {
  // expected-error @below {{must stand in a block.specialize}}
  %next = block.next_turn %n of %n
  return
}

// -----

module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, persistent = true>} {
  func.func @turn_without_a_counter(%n: i32) {
    block.specialize consumer {
      // expected-error @below {{needs a dynamic schedule}}
      %next = block.next_turn %n of %n
      block.yield
    } producer warps 1 {
      block.yield
    }
    return
  }
}
