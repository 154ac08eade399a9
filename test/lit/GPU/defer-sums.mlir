// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-defer-sums | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
!rows = tensor<64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// The row sums of the k-th product. Each kernel below adds them up in its own way.
func.func private @row_sums(%in: !f16, %k: i32, %by_dot: i1) -> !rows {
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : !acc
  %at = block.addptr %in, %k : !f16, i32
  %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
  %product = linalg.contract indexing_maps = #product
      {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
      ins(%x, %x : !tile, !tile) outs(%zero : !acc) -> !acc
  %plain = arith.extf %x : !tile to !acc
  %s = arith.select %by_dot, %product, %plain : !acc
  %e = math.exp2 %s : !acc
  %sums = block.reduce %e axis 1 {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : !acc -> !rows
  return %sums : !rows
}

func.func private @load(%out: !f32, %k: i32) -> !rows {
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  %at = block.addptr %out, %k : !f32, i32
  %x = block.load_tile %at strides[%unit] limits[%c64] : !f32 -> !rows
  return %x : !rows
}

func.func private @store(%out: !f32, %x: !rows) {
  %c64 = arith.constant 64 : i32
  %unit = arith.constant 1 : i64
  block.store_tile %out, %x strides[%unit] limits[%c64] : !f32, !rows
  return
}

// Four lanes share a row. Each keeps its own part of the total until the loop ends.
// CHECK-LABEL: func @plain_total
// CHECK: %[[PARTS:.+]] = scf.for {{.+}} -> (tensor<64x4xf32>)
// CHECK:   scf.yield
// CHECK: %[[WHOLE:.+]] = linalg.reduce {{.*}}ins(%[[PARTS]] : {{.+}} dimensions = [1]
// CHECK: block.store_tile %arg1, %[[WHOLE]]
func.func @plain_total(%in: !f16, %out: !f32, %n: i32, %step: i32) {
  %by_dot = arith.constant true
  %ones = arith.constant dense<1.0> : !rows
  %end = scf.for %k = %step to %n step %step iter_args(%total = %ones) -> !rows : i32 {
    %sums = func.call @row_sums(%in, %k, %by_dot) : (!f16, i32, i1) -> !rows
    %next = arith.addf %total, %sums fastmath<contract> : !rows
    scf.yield %next : !rows
  }
  call @store(%out, %end) : (!f32, !rows) -> ()
  return
}

// exp2(old - max(old, new)) is at most 1.
// CHECK-LABEL: func @decaying_total
// CHECK: scf.for {{.+}} -> (tensor<64x4xf32>, tensor<64xf32>)
func.func @decaying_total(%in: !f16, %out: !f32, %n: i32, %step: i32) {
  %by_dot = arith.constant true
  %ones = arith.constant dense<1.0> : !rows
  %end:2 = scf.for %k = %step to %n step %step iter_args(%total = %ones, %old = %ones) -> (!rows, !rows) : i32 {
    %sums = func.call @row_sums(%in, %k, %by_dot) : (!f16, i32, i1) -> !rows
    %new = func.call @load(%out, %k) : (!f32, i32) -> !rows
    %peak = arith.maxnumf %old, %new : !rows
    %drop = arith.subf %old, %peak : !rows
    %factor = math.exp2 %drop : !rows
    %scaled = arith.mulf %total, %factor : !rows
    %next = arith.addf %scaled, %sums fastmath<contract> : !rows
    scf.yield %next, %peak : !rows, !rows
  }
  call @store(%out, %end#0) : (!f32, !rows) -> ()
  return
}

// A lane's part may be zero where the total is not, and zero times infinity is NaN.
// CHECK-LABEL: func @factor_may_be_infinite
// CHECK: scf.for {{.+}} -> (tensor<64xf32>, tensor<64xf32>)
func.func @factor_may_be_infinite(%in: !f16, %out: !f32, %n: i32, %step: i32) {
  %by_dot = arith.constant true
  %ones = arith.constant dense<1.0> : !rows
  %end:2 = scf.for %k = %step to %n step %step iter_args(%total = %ones, %old = %ones) -> (!rows, !rows) : i32 {
    %sums = func.call @row_sums(%in, %k, %by_dot) : (!f16, i32, i1) -> !rows
    %new = func.call @load(%out, %k) : (!f32, i32) -> !rows
    %peak = arith.minnumf %old, %new : !rows
    %drop = arith.subf %old, %peak : !rows
    %factor = math.exp2 %drop : !rows
    %scaled = arith.mulf %total, %factor : !rows
    %next = arith.addf %scaled, %sums fastmath<contract> : !rows
    scf.yield %next, %peak : !rows, !rows
  }
  call @store(%out, %end#0) : (!f32, !rows) -> ()
  return
}

// CHECK-LABEL: func @total_is_read_in_the_loop
// CHECK: scf.for {{.+}} -> (tensor<64xf32>)
func.func @total_is_read_in_the_loop(%in: !f16, %out: !f32, %n: i32, %step: i32) {
  %by_dot = arith.constant true
  %ones = arith.constant dense<1.0> : !rows
  %end = scf.for %k = %step to %n step %step iter_args(%total = %ones) -> !rows : i32 {
    %sums = func.call @row_sums(%in, %k, %by_dot) : (!f16, i32, i1) -> !rows
    %next = arith.addf %total, %sums fastmath<contract> : !rows
    func.call @store(%out, %next) : (!f32, !rows) -> ()
    scf.yield %next : !rows
  }
  call @store(%out, %end) : (!f32, !rows) -> ()
  return
}

// CHECK-LABEL: func @exact_addition
// CHECK: scf.for {{.+}} -> (tensor<64xf32>)
func.func @exact_addition(%in: !f16, %out: !f32, %n: i32, %step: i32) {
  %by_dot = arith.constant true
  %ones = arith.constant dense<1.0> : !rows
  %end = scf.for %k = %step to %n step %step iter_args(%total = %ones) -> !rows : i32 {
    %sums = func.call @row_sums(%in, %k, %by_dot) : (!f16, i32, i1) -> !rows
    %next = arith.addf %total, %sums : !rows
    scf.yield %next : !rows
  }
  call @store(%out, %end) : (!f32, !rows) -> ()
  return
}

// CHECK-LABEL: func @not_from_a_dot
// CHECK: scf.for {{.+}} -> (tensor<64xf32>)
func.func @not_from_a_dot(%in: !f16, %out: !f32, %n: i32, %step: i32) {
  %by_dot = arith.constant false
  %ones = arith.constant dense<1.0> : !rows
  %end = scf.for %k = %step to %n step %step iter_args(%total = %ones) -> !rows : i32 {
    %sums = func.call @row_sums(%in, %k, %by_dot) : (!f16, i32, i1) -> !rows
    %next = arith.addf %total, %sums fastmath<contract> : !rows
    scf.yield %next : !rows
  }
  call @store(%out, %end) : (!f32, !rows) -> ()
  return
}

// Other programs decide where this loop ends, and must not change the order of the sums.
// CHECK-LABEL: func @cut_loop
// CHECK: scf.for {{.+}} -> (tensor<64xf32>)
func.func @cut_loop(%in: !f16, %out: !f32, %n: i32, %step: i32) {
  %by_dot = arith.constant true
  %ones = arith.constant dense<1.0> : !rows
  %end = scf.for %k = %step to %n step %step iter_args(%total = %ones) -> !rows : i32 {
    %sums = func.call @row_sums(%in, %k, %by_dot) : (!f16, i32, i1) -> !rows
    %next = arith.addf %total, %sums fastmath<contract> : !rows
    scf.yield %next : !rows
  } {block.cut}
  call @store(%out, %end) : (!f32, !rows) -> ()
  return
}
