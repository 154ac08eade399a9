// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-defer-sums --split-input-file \
// RUN:   | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
!rows = tensor<64xf32>

// Four lanes share a row. Each keeps its own part of the total until the loop ends.
// CHECK-LABEL: func @rescaled_total
// CHECK: %[[PARTS:.+]] = scf.for {{.+}} -> (tensor<64x4xf32>)
// CHECK:   scf.yield
// CHECK: %[[WHOLE:.+]] = linalg.reduce {{.*}}ins(%[[PARTS]] : {{.+}} dimensions = [1]
// CHECK: block.store_tile %arg1, %[[WHOLE]]
func.func @rescaled_total(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %x = block.load_tile %in strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
  %start = arith.constant dense<1.0> : !rows
  %factor = arith.constant dense<0.5> : !rows
  %end = scf.for %k = %c0 to %n step %c64 iter_args(%total = %start) -> !rows : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %y = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %s = block.dot %x, %y, %zero ieee : !tile, !tile -> !acc
    %e = math.exp2 %s : !acc
    %sums = block.reduce %e axis 1 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      block.yield %c : f32
    } : !acc -> !rows
    %scaled = arith.mulf %total, %factor : !rows
    %next = arith.addf %scaled, %sums fastmath<contract> : !rows
    scf.yield %next : !rows
  }
  block.store_tile %out, %end strides[%unit] limits[%c64] : !f32, !rows
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
!rows = tensor<64xf32>

// CHECK-LABEL: func @total_is_read_in_the_loop
// CHECK: scf.for {{.+}} -> (tensor<64xf32>)
func.func @total_is_read_in_the_loop(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %x = block.load_tile %in strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
  %start = arith.constant dense<1.0> : !rows
  %factor = arith.constant dense<0.5> : !rows
  %end = scf.for %k = %c0 to %n step %c64 iter_args(%total = %start) -> !rows : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %y = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %s = block.dot %x, %y, %zero ieee : !tile, !tile -> !acc
    %e = math.exp2 %s : !acc
    %sums = block.reduce %e axis 1 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      block.yield %c : f32
    } : !acc -> !rows
    %scaled = arith.mulf %total, %factor : !rows
    %next = arith.addf %scaled, %sums fastmath<contract> : !rows
    block.store_tile %out, %next strides[%unit] limits[%c64] : !f32, !rows
    scf.yield %next : !rows
  }
  block.store_tile %out, %end strides[%unit] limits[%c64] : !f32, !rows
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
!rows = tensor<64xf32>

// CHECK-LABEL: func @exact_addition
// CHECK: scf.for {{.+}} -> (tensor<64xf32>)
func.func @exact_addition(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %x = block.load_tile %in strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
  %start = arith.constant dense<1.0> : !rows
  %factor = arith.constant dense<0.5> : !rows
  %end = scf.for %k = %c0 to %n step %c64 iter_args(%total = %start) -> !rows : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %y = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %s = block.dot %x, %y, %zero ieee : !tile, !tile -> !acc
    %e = math.exp2 %s : !acc
    %sums = block.reduce %e axis 1 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      block.yield %c : f32
    } : !acc -> !rows
    %scaled = arith.mulf %total, %factor : !rows
    %next = arith.addf %scaled, %sums : !rows
    scf.yield %next : !rows
  }
  block.store_tile %out, %end strides[%unit] limits[%c64] : !f32, !rows
  return
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
!rows = tensor<64xf32>

// CHECK-LABEL: func @not_from_a_dot
// CHECK: scf.for {{.+}} -> (tensor<64xf32>)
func.func @not_from_a_dot(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %start = arith.constant dense<1.0> : !rows
  %factor = arith.constant dense<0.5> : !rows
  %end = scf.for %k = %c0 to %n step %c64 iter_args(%total = %start) -> !rows : i32 {
    %at = block.addptr %in, %k : !f16, i32
    %y = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %s = arith.extf %y : !tile to !acc
    %e = math.exp2 %s : !acc
    %sums = block.reduce %e axis 1 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      block.yield %c : f32
    } : !acc -> !rows
    %scaled = arith.mulf %total, %factor : !rows
    %next = arith.addf %scaled, %sums fastmath<contract> : !rows
    scf.yield %next : !rows
  }
  block.store_tile %out, %end strides[%unit] limits[%c64] : !f32, !rows
  return
}
