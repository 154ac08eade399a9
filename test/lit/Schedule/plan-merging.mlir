// RUN: blockdsl-opt %s --block-to-linalg --block-plan-merging --split-input-file | FileCheck %s

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

// The choice is only written down.
// CHECK: #block.choices<warps = {{[0-9]+}}, merge = {{([2-9]|[0-9][0-9]+)}}, iterations = 1>
// CHECK-LABEL: func @tiny_programs
// CHECK: block.load_tile {{.+}} -> tensor<32xf32>
func.func @tiny_programs(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
  %length = arith.constant 32 : i32
  %unit = arith.constant 1 : i64
  %pid = block.program_id 0
  %start = arith.muli %pid, %length : i32
  %from = block.addptr %in, %start : !f32, i32
  %x = block.load_tile %from strides[%unit] limits[%length] : !f32 -> !row
  %to = block.addptr %out, %start : !f32, i32
  block.store_tile %to, %x strides[%unit] limits[%length] : !f32, !row
  return
}

// -----

!f32 = !block.ptr<f32>
!row = tensor<4096xf32>

// CHECK: merge = 1, iterations = 1>
// CHECK-LABEL: func @large_programs
func.func @large_programs(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
  %length = arith.constant 4096 : i32
  %unit = arith.constant 1 : i64
  %pid = block.program_id 0
  %start = arith.muli %pid, %length : i32
  %from = block.addptr %in, %start : !f32, i32
  %x = block.load_tile %from strides[%unit] limits[%length] : !f32 -> !row
  %to = block.addptr %out, %start : !f32, i32
  block.store_tile %to, %x strides[%unit] limits[%length] : !f32, !row
  return
}

// -----

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

// CHECK: merge = 1, iterations = 1>
// CHECK-LABEL: func @prints
func.func @prints(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
  %length = arith.constant 32 : i32
  %unit = arith.constant 1 : i64
  %pid = block.program_id 0
  %start = arith.muli %pid, %length : i32
  %from = block.addptr %in, %start : !f32, i32
  %x = block.load_tile %from strides[%unit] limits[%length] : !f32 -> !row
  block.print "here"
  %to = block.addptr %out, %start : !f32, i32
  block.store_tile %to, %x strides[%unit] limits[%length] : !f32, !row
  return
}

// -----

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

// CHECK: #block.choices<warps = 2, merge = 3, iterations = 1>
// CHECK-LABEL: func @chosen
module attributes {block.choices = #block.choices<warps = 2, merge = 3>} {
  func.func @chosen(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
    %length = arith.constant 32 : i32
    %unit = arith.constant 1 : i64
    %pid = block.program_id 0
    %start = arith.muli %pid, %length : i32
    %from = block.addptr %in, %start : !f32, i32
    %x = block.load_tile %from strides[%unit] limits[%length] : !f32 -> !row
    %to = block.addptr %out, %start : !f32, i32
    block.store_tile %to, %x strides[%unit] limits[%length] : !f32, !row
    return
  }
}

// -----

!f32 = !block.ptr<f32>
!row = tensor<32xf32>

// CHECK-NOT: block.choices
// CHECK-LABEL: func @scheduled_by_hand
module attributes {block.schedule = #block.schedule<warps = 4>} {
  func.func @scheduled_by_hand(%in: !f32 {block.divisibility = 16}, %out: !f32, %n: i32) {
    %length = arith.constant 32 : i32
    %unit = arith.constant 1 : i64
    %pid = block.program_id 0
    %start = arith.muli %pid, %length : i32
    %from = block.addptr %in, %start : !f32, i32
    %x = block.load_tile %from strides[%unit] limits[%length] : !f32 -> !row
    %to = block.addptr %out, %start : !f32, i32
    block.store_tile %to, %x strides[%unit] limits[%length] : !f32, !row
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<32x32xf16>
!acc = tensor<32x32xf32>

// Only some programs work, so blocks must not take turns.
// CHECK: #block.choices<persistent = 0, merge = 4, iterations = 1>
// CHECK-LABEL: func @dots_of_one_warp
func.func @dots_of_one_warp(
    %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
    %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
  %c0 = arith.constant 0 : i32
  %side = arith.constant 32 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %pid = block.program_id 0
  %column = arith.muli %pid, %side : i32
  %pitch = arith.constant 4096 : i32
  %offset = arith.muli %column, %pitch : i32
  %start = block.addptr %b, %offset : !f16, i32
  %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
    %lhs = block.addptr %a, %k : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
    %rhs = block.addptr %start, %k : !f16, i32
    %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
    %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  %to = block.addptr %c, %column : !f32, i32
  block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<32x32xf16>
!acc = tensor<32x32xf32>

// CHECK: #block.choices<merge = 1, iterations = 1>
// CHECK-LABEL: func @few_results
func.func @few_results(
    %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
    %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
  %c0 = arith.constant 0 : i32
  %side = arith.constant 32 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
    %lhs = block.addptr %a, %k : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
    %rhs = block.addptr %b, %k : !f16, i32
    %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
    %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %c, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!lhs = tensor<64x32xf16>
!rhs = tensor<32x64xf16>
!acc = tensor<64x64xf32>

// CHECK: #block.choices<merge = 1, iterations = 2>
// CHECK-LABEL: func @short_tiles
func.func @short_tiles(
    %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
    %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
  %c0 = arith.constant 0 : i32
  %c32 = arith.constant 32 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero) -> !acc : i32 {
    %lhs = block.addptr %a, %k : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%c64, %c32] : !f16 -> !lhs
    %rhs = block.addptr %b, %k : !f16, i32
    %y = block.load_tile %rhs strides[%unit, %row] limits[%c32, %c64] : !f16 -> !rhs
    %d = block.dot %x, %y, %acc ieee : !lhs, !rhs -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %c, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK: #block.choices<merge = 1, iterations = 1>
// CHECK-LABEL: func @tiles_of_a_cache_line
func.func @tiles_of_a_cache_line(
    %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
    %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
  %c0 = arith.constant 0 : i32
  %side = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %pid = block.program_id 0
  %column = arith.muli %pid, %side : i32
  %pitch = arith.constant 4096 : i32
  %offset = arith.muli %column, %pitch : i32
  %start = block.addptr %b, %offset : !f16, i32
  %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
    %lhs = block.addptr %a, %k : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
    %rhs = block.addptr %start, %k : !f16, i32
    %y = block.load_tile %rhs strides[%unit, %row] limits[%side, %side] : !f16 -> !tile
    %d = block.dot %x, %y, %acc ieee : !tile, !tile -> !acc
    scf.yield %d : !acc
  }
  %to = block.addptr %c, %column : !f32, i32
  block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!lhs = tensor<64x32xf16>
!rhs = tensor<32x64xf16>
!acc = tensor<64x64xf32>

// CHECK: #block.choices<merge = 1, iterations = 1>
// CHECK-LABEL: func @few_trips
func.func @few_trips(
    %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
    %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
  %c0 = arith.constant 0 : i32
  %c32 = arith.constant 32 : i32
  %end = arith.constant 128 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %end step %c32 iter_args(%acc = %zero) -> !acc : i32 {
    %lhs = block.addptr %a, %k : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%c64, %c32] : !f16 -> !lhs
    %rhs = block.addptr %b, %k : !f16, i32
    %y = block.load_tile %rhs strides[%unit, %row] limits[%c32, %c64] : !f16 -> !rhs
    %d = block.dot %x, %y, %acc ieee : !lhs, !rhs -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %c, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!lhs = tensor<64x32xf16>
!rhs = tensor<32x64xf16>
!acc = tensor<64x64xf32>

// CHECK: #block.choices<merge = 1, iterations = 1>
// CHECK-LABEL: func @gaps_between_tiles
func.func @gaps_between_tiles(
    %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
    %c: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
  %c0 = arith.constant 0 : i32
  %c32 = arith.constant 32 : i32
  %step = arith.constant 64 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %step iter_args(%acc = %zero) -> !acc : i32 {
    %lhs = block.addptr %a, %k : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%c64, %c32] : !f16 -> !lhs
    %rhs = block.addptr %b, %k : !f16, i32
    %y = block.load_tile %rhs strides[%unit, %row] limits[%c32, %c64] : !f16 -> !rhs
    %d = block.dot %x, %y, %acc ieee : !lhs, !rhs -> !acc
    scf.yield %d : !acc
  }
  block.store_tile %c, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// Four programs have the 64 rows of a wgmma.
// CHECK: #block.choices<persistent = 0, merge = 4, iterations = 1>
// CHECK-LABEL: func @chain_of_16_rows
module attributes {block.target = #block.target<chip = "sm_90", num_warps = 4, num_stages = 3>} {
  func.func @chain_of_16_rows(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %size = arith.constant 256 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 16 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %key = arith.divsi %pid, %n : i32
    %own = arith.muli %pid, %size : i32
    %lhs = block.addptr %a, %own : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %first = arith.addi %key, %k : i32
      %offset = arith.muli %first, %side : i32
      %rhs = block.addptr %b, %offset : !f16, i32
      %y = block.load_tile %rhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %scores = block.dot %x, %y, %zero ieee : !tile, !tile -> !acc
      %weights = arith.truncf %scores : !acc to !tile
      %d = block.dot %weights, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %c, %own : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// CHECK: #block.choices<merge = 1, iterations = 1>
// CHECK-LABEL: func @chain_without_wgmma
module attributes {block.target = #block.target<chip = "sm_80", num_warps = 4, num_stages = 3>} {
  func.func @chain_without_wgmma(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %size = arith.constant 256 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 16 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %key = arith.divsi %pid, %n : i32
    %own = arith.muli %pid, %size : i32
    %lhs = block.addptr %a, %own : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %first = arith.addi %key, %k : i32
      %offset = arith.muli %first, %side : i32
      %rhs = block.addptr %b, %offset : !f16, i32
      %y = block.load_tile %rhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %scores = block.dot %x, %y, %zero ieee : !tile, !tile -> !acc
      %weights = arith.truncf %scores : !acc to !tile
      %d = block.dot %weights, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %c, %own : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!i32 = !block.ptr<i32>
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// What a program looks up for itself is seldom its neighbour's too.
// CHECK: #block.choices<merge = 1, iterations = 1>
// CHECK-LABEL: func @chain_with_a_loaded_key
module attributes {block.target = #block.target<chip = "sm_90", num_warps = 4, num_stages = 3>} {
  func.func @chain_with_a_loaded_key(
      %a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
      %c: !f32 {block.divisibility = 16}, %n: i32, %table: !i32) {
    %c0 = arith.constant 0 : i32
    %side = arith.constant 16 : i32
    %size = arith.constant 256 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 16 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %entry = block.addptr %table, %pid : !i32, i32
    %key = block.load %entry : !i32 -> i32
    %own = arith.muli %pid, %size : i32
    %lhs = block.addptr %a, %own : !f16, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
    %sum = scf.for %k = %c0 to %n step %side iter_args(%acc = %zero) -> !acc : i32 {
      %first = arith.addi %key, %k : i32
      %offset = arith.muli %first, %side : i32
      %rhs = block.addptr %b, %offset : !f16, i32
      %y = block.load_tile %rhs strides[%row, %unit] limits[%side, %side] : !f16 -> !tile
      %scores = block.dot %x, %y, %zero ieee : !tile, !tile -> !acc
      %weights = arith.truncf %scores : !acc to !tile
      %d = block.dot %weights, %y, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %to = block.addptr %c, %own : !f32, i32
    block.store_tile %to, %sum strides[%row, %unit] limits[%side, %side] : !f32, !acc
    return
  }
}

// -----

!f32 = !block.ptr<f32>
!lhs = tensor<64x16xf32>
!rhs = tensor<16x64xf32>
!acc = tensor<64x64xf32>

// The CPU merges at most four iterations. The choices that are given are meant for a GPU.
// CHECK: #block.choices<merge = 1, iterations = 4>
// CHECK-LABEL: func @short_tiles_on_the_cpu
module attributes {block.target = #block.target<chip = "cpu", num_warps = 4, num_stages = 3>,
                   block.choices = #block.choices<merge = 2, iterations = 2>} {
  func.func @short_tiles_on_the_cpu(%a: !f32, %b: !f32, %c: !f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %step = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %step iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f32, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%c64, %step] : !f32 -> !lhs
      %rhs = block.addptr %b, %k : !f32, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%step, %c64] : !f32 -> !rhs
      %d = block.dot %x, %y, %acc ieee : !lhs, !rhs -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %c, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f32 = !block.ptr<f32>
!lhs = tensor<64x128xf32>
!rhs = tensor<128x64xf32>
!acc = tensor<64x64xf32>

// It stops at 128 elements along K.
// CHECK: #block.choices<merge = 1, iterations = 1>
// CHECK-LABEL: func @long_tiles_on_the_cpu
module attributes {block.target = #block.target<chip = "cpu", num_warps = 4, num_stages = 3>} {
  func.func @long_tiles_on_the_cpu(%a: !f32, %b: !f32, %c: !f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %step = arith.constant 128 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %step iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f32, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%c64, %step] : !f32 -> !lhs
      %rhs = block.addptr %b, %k : !f32, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%step, %c64] : !f32 -> !rhs
      %d = block.dot %x, %y, %acc ieee : !lhs, !rhs -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %c, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f32 = !block.ptr<f32>
!lhs = tensor<64x16xf32>
!rhs = tensor<16x64xf32>
!acc = tensor<64x64xf32>

// A dot outside all loops is no obstacle.
// CHECK: #block.choices<merge = 1, iterations = 4>
// CHECK-LABEL: func @peeled_step
module attributes {block.target = #block.target<chip = "cpu", num_warps = 4, num_stages = 3>} {
  func.func @peeled_step(%a: !f32, %b: !f32, %c: !f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %step = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %step iter_args(%acc = %zero) -> !acc : i32 {
      %lhs = block.addptr %a, %k : !f32, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%c64, %step] : !f32 -> !lhs
      %rhs = block.addptr %b, %k : !f32, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%step, %c64] : !f32 -> !rhs
      %d = block.dot %x, %y, %acc ieee : !lhs, !rhs -> !acc
      scf.yield %d : !acc
    }
    %lhs = block.addptr %a, %n : !f32, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%c64, %step] : !f32 -> !lhs
    %rhs = block.addptr %b, %n : !f32, i32
    %y = block.load_tile %rhs strides[%unit, %row] limits[%step, %c64] : !f32 -> !rhs
    %total = block.dot %x, %y, %sum ieee : !lhs, !rhs -> !acc
    block.store_tile %c, %total strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f32 = !block.ptr<f32>
!lhs = tensor<64x16xf32>
!rhs = tensor<16x64xf32>
!acc = tensor<64x64xf32>

// Merged iterations would count past the end.
// CHECK: #block.choices<merge = 1, iterations = 1>
// CHECK-LABEL: func @peeled_step_needs_a_counter
module attributes {block.target = #block.target<chip = "cpu", num_warps = 4, num_stages = 3>} {
  func.func @peeled_step_needs_a_counter(%a: !f32, %b: !f32, %c: !f32, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %step = arith.constant 16 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum, %end = scf.for %k = %c0 to %n step %step iter_args(%acc = %zero, %at = %c0) -> (!acc, i32) : i32 {
      %lhs = block.addptr %a, %k : !f32, i32
      %x = block.load_tile %lhs strides[%row, %unit] limits[%c64, %step] : !f32 -> !lhs
      %rhs = block.addptr %b, %k : !f32, i32
      %y = block.load_tile %rhs strides[%unit, %row] limits[%step, %c64] : !f32 -> !rhs
      %d = block.dot %x, %y, %acc ieee : !lhs, !rhs -> !acc
      %next = arith.addi %at, %step : i32
      scf.yield %d, %next : !acc, i32
    }
    %lhs = block.addptr %a, %end : !f32, i32
    %x = block.load_tile %lhs strides[%row, %unit] limits[%c64, %step] : !f32 -> !lhs
    %rhs = block.addptr %b, %end : !f32, i32
    %y = block.load_tile %rhs strides[%unit, %row] limits[%step, %c64] : !f32 -> !rhs
    %total = block.dot %x, %y, %sum ieee : !lhs, !rhs -> !acc
    block.store_tile %c, %total strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}
