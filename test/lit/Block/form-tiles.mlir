// RUN: blockdsl-opt %s --block-form-tiles --canonicalize --cse | FileCheck %s

!pointers = tensor<80x!block.ptr<f32>>
!row = tensor<80xf32>
!ints = tensor<80xi32>

// p[start + i] where start + i < n.
// CHECK-LABEL: func @bounded_row
// CHECK-DAG: %[[START:.+]] = arith.extsi %arg1
// CHECK-DAG: %[[N:.+]] = arith.extsi %arg2
// CHECK-DAG: %[[BASE:.+]] = block.addptr %arg0, %[[START]] : !block.ptr<f32>, i64
// CHECK-DAG: %[[LEFT:.+]] = arith.subi %[[N]], %[[START]]
// CHECK: %[[CAPPED:.+]] = arith.minsi %[[LEFT]], %c80_i64
// CHECK: %[[CLAMPED:.+]] = arith.maxsi %[[CAPPED]], %c0_i64
// CHECK: %[[LIMIT:.+]] = arith.trunci %[[CLAMPED]]
// CHECK: %[[X:.+]] = block.load_tile %[[BASE]] strides[%c1_i64] limits[%[[LIMIT]]] : !block.ptr<f32>
// CHECK: block.store_tile %[[BASE]], %[[X]] strides[%c1_i64] limits[%[[LIMIT]]] : !block.ptr<f32>
func.func @bounded_row(%p: !block.ptr<f32>, %start: i32, %n: i32) {
  %range = block.arange : !ints
  %starts = block.splat %start : !ints
  %i = arith.addi %starts, %range : !ints
  %ns = block.splat %n : !ints
  %mask = arith.cmpi slt, %i, %ns : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %i : !pointers, !ints
  %zero = arith.constant dense<0.0> : !row
  %x = block.load %at mask %mask other %zero : !pointers -> !row
  block.store %at, %x mask %mask : !pointers, !row
  return
}

// The transpose of p[i * stride + j] where i <= 1 and a scalar condition holds.
// CHECK-LABEL: func @transposed_matrix
// CHECK-DAG: %[[STRIDE:.+]] = arith.extsi %arg1
// CHECK-DAG: %[[ROWS:.+]] = arith.select %arg2, %c2_i32, %c0_i32
// CHECK: block.load_tile %arg0 strides[%c1_i64, %[[STRIDE]]] limits[%c80_i32, %[[ROWS]]] : !block.ptr<f32> -> tensor<80x3xf32>
func.func @transposed_matrix(%p: !block.ptr<f32>, %stride: i32, %active: i1) -> tensor<80x3xf32> {
  %three = block.arange : tensor<3xi32>
  %column = block.expand_dims %three axis 1 : tensor<3xi32> -> tensor<3x1xi32>
  %i = block.broadcast %column : tensor<3x1xi32> -> tensor<3x80xi32>
  %eighty = block.arange : !ints
  %row = block.expand_dims %eighty axis 0 : !ints -> tensor<1x80xi32>
  %j = block.broadcast %row : tensor<1x80xi32> -> tensor<3x80xi32>
  %strides = block.splat %stride : tensor<3x80xi32>
  %down = arith.muli %i, %strides : tensor<3x80xi32>
  %offsets = arith.addi %down, %j : tensor<3x80xi32>
  %turned = block.permute %offsets [1, 0] : tensor<3x80xi32> -> tensor<80x3xi32>
  %base = block.splat %p : tensor<80x3x!block.ptr<f32>>
  %at = block.addptr %base, %turned : tensor<80x3x!block.ptr<f32>>, tensor<80x3xi32>
  %one = arith.constant dense<1> : tensor<3x80xi32>
  %inside = arith.cmpi sle, %i, %one : tensor<3x80xi32>
  %all = block.splat %active : tensor<3x80xi1>
  %both = arith.andi %inside, %all : tensor<3x80xi1>
  %mask = block.permute %both [1, 0] : tensor<3x80xi1> -> tensor<80x3xi1>
  %x = block.load %at mask %mask : tensor<80x3x!block.ptr<f32>> -> tensor<80x3xf32>
  return %x : tensor<80x3xf32>
}

// CHECK-LABEL: func @lower_bound_stays_a_mask
// CHECK: %[[MASK:.+]] = arith.cmpi sge
// CHECK: block.load_tile %arg0 strides[%c1_i64] limits[%c80_i32] mask %[[MASK]] :
func.func @lower_bound_stays_a_mask(%p: !block.ptr<f32>, %first: i32) -> !row {
  %i = block.arange : !ints
  %firsts = block.splat %first : !ints
  %mask = arith.cmpi sge, %i, %firsts : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %i : !pointers, !ints
  %x = block.load %at mask %mask : !pointers -> !row
  return %x : !row
}

// A uniform `other` becomes the tile's, even -0.0. Any other is selected afterwards.
// CHECK-LABEL: func @others
// CHECK: %[[FILL:.+]] = arith.constant -0.000000e+00 : f32
// CHECK: block.load_tile {{.+}} mask %arg1 other %[[FILL]] :
// CHECK: %[[X:.+]] = block.load_tile {{.+}} mask %arg1 :
// CHECK: arith.select %arg1, %[[X]], %arg2
func.func @others(%p: !block.ptr<f32>, %mask: tensor<80xi1>, %varied: !row) -> (!row, !row) {
  %i = block.arange : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %i : !pointers, !ints
  %uniform = arith.constant dense<-0.0> : !row
  %x = block.load %at mask %mask other %uniform : !pointers -> !row
  %y = block.load %at mask %mask other %varied : !pointers -> !row
  return %x, %y : !row, !row
}

// (80 * pid + i) % 240 never wraps within the block, but (80 * pid + i) % 200 can.
// CHECK-LABEL: func @remainders
// CHECK: arith.remsi %{{.+}}, %c240_i32 : i32
// CHECK: block.load_tile %{{.+}} strides[%c1_i64] limits[%c80_i32]
// CHECK: block.load %
func.func @remainders(%p: !block.ptr<f32>) -> (!row, !row) {
  %c80 = arith.constant 80 : i32
  %pid = block.program_id 0
  %start = arith.muli %pid, %c80 : i32
  %starts = block.splat %start : !ints
  %range = block.arange : !ints
  %i = arith.addi %starts, %range : !ints
  %base = block.splat %p : !pointers
  %c240 = arith.constant dense<240> : !ints
  %whole = arith.remsi %i, %c240 : !ints
  %a = block.addptr %base, %whole : !pointers, !ints
  %x = block.load %a : !pointers -> !row
  %c200 = arith.constant dense<200> : !ints
  %wraps = arith.remsi %i, %c200 : !ints
  %b = block.addptr %base, %wraps : !pointers, !ints
  %y = block.load %b : !pointers -> !row
  return %x, %y : !row, !row
}

// A tile's own mask moves into its limits too.
// CHECK-LABEL: func @mask_of_a_tile
// CHECK: %[[LIMIT:.+]] = arith.select %arg2, %arg3, %c0_i32
// CHECK: %[[X:.+]] = block.load_tile %arg0 strides[%arg1] limits[%[[LIMIT]]] :
// CHECK: block.store_tile %arg0, %[[X]] strides[%arg1] limits[%[[LIMIT]]] :
func.func @mask_of_a_tile(%p: !block.ptr<f32>, %s: i64, %active: i1, %n: i32) {
  %mask = block.splat %active : tensor<80xi1>
  %x = block.load_tile %p strides[%s] limits[%n] mask %mask : !block.ptr<f32> -> !row
  block.store_tile %p, %x strides[%s] limits[%n] mask %mask : !block.ptr<f32>, !row
  return
}

// i >= 64 * tiles holds for the whole tile, or for none of it.
// CHECK-LABEL: func @aligned_lower_bound
// CHECK: %[[LIMIT:.+]] = arith.select %{{.+}}, %c64_i32, %c0_i32
// CHECK: block.load_tile %arg0 strides[%c1_i64] limits[%[[LIMIT]]] :
func.func @aligned_lower_bound(%p: !block.ptr<f32>, %tiles: i32) -> tensor<64xf32> {
  %c64 = arith.constant 64 : i32
  %first = arith.muli %tiles, %c64 : i32
  %i = block.arange : tensor<64xi32>
  %firsts = block.splat %first : tensor<64xi32>
  %mask = arith.cmpi sge, %i, %firsts : tensor<64xi32>
  %base = block.splat %p : tensor<64x!block.ptr<f32>>
  %at = block.addptr %base, %i : tensor<64x!block.ptr<f32>>, tensor<64xi32>
  %x = block.load %at mask %mask : tensor<64x!block.ptr<f32>> -> tensor<64xf32>
  return %x : tensor<64xf32>
}

// 80 * tiles feeds no address, so it wraps, and may then be any multiple of 16.
// CHECK-LABEL: func @lower_bound_that_may_wrap
// CHECK: %[[MASK:.+]] = arith.cmpi sge
// CHECK: block.load_tile %arg0 strides[%c1_i64] limits[%c80_i32] mask %[[MASK]] :
func.func @lower_bound_that_may_wrap(%p: !block.ptr<f32>, %tiles: i32) -> !row {
  %c80 = arith.constant 80 : i32
  %first = arith.muli %tiles, %c80 : i32
  %i = block.arange : !ints
  %firsts = block.splat %first : !ints
  %mask = arith.cmpi sge, %i, %firsts : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %i : !pointers, !ints
  %x = block.load %at mask %mask : !pointers -> !row
  return %x : !row
}

// In i >= j, the lower bound on i differs from column to column.
// CHECK-LABEL: func @triangle_stays_a_mask
// CHECK: %[[MASK:.+]] = arith.cmpi sge
// CHECK: block.load_tile {{.+}} mask %[[MASK]] :
func.func @triangle_stays_a_mask(%p: !block.ptr<f32>, %s: i64, %n: i32) -> tensor<8x8xf32> {
  %range = block.arange : tensor<8xi32>
  %column = block.expand_dims %range axis 1 : tensor<8xi32> -> tensor<8x1xi32>
  %i = block.broadcast %column : tensor<8x1xi32> -> tensor<8x8xi32>
  %j = block.permute %i [1, 0] : tensor<8x8xi32> -> tensor<8x8xi32>
  %mask = arith.cmpi sge, %i, %j : tensor<8x8xi32>
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] mask %mask : !block.ptr<f32> -> tensor<8x8xf32>
  return %x : tensor<8x8xf32>
}

// p[6 * i // 3] where 6 * i < 100. The strides of 6 * i // 4 are uneven.
// CHECK-LABEL: func @strides_above_one
// CHECK: block.load_tile %arg0 strides[%c2_i64] limits[%c17_i32] :
// CHECK: block.load %
func.func @strides_above_one(%p: !block.ptr<f32>) -> (!row, !row) {
  %c3 = arith.constant dense<3> : !ints
  %c4 = arith.constant dense<4> : !ints
  %c6 = arith.constant dense<6> : !ints
  %c100 = arith.constant dense<100> : !ints
  %range = block.arange : !ints
  %i = arith.muli %range, %c6 : !ints
  %mask = arith.cmpi slt, %i, %c100 : !ints
  %base = block.splat %p : !pointers
  %even = arith.divsi %i, %c3 : !ints
  %a = block.addptr %base, %even : !pointers, !ints
  %x = block.load %a mask %mask : !pointers -> !row
  %uneven = arith.divsi %i, %c4 : !ints
  %b = block.addptr %base, %uneven : !pointers, !ints
  %y = block.load %b : !pointers -> !row
  return %x, %y : !row, !row
}

// Gathered, quadratic and volatile loads.
// CHECK-LABEL: func @not_tiles
// CHECK-NOT: block.load_tile
// CHECK: return
func.func @not_tiles(%p: !block.ptr<f32>, %indices: !ints) -> (!row, !row, !row) {
  %base = block.splat %p : !pointers
  %gathered = block.addptr %base, %indices : !pointers, !ints
  %x = block.load %gathered : !pointers -> !row
  %i = block.arange : !ints
  %square = arith.muli %i, %i : !ints
  %quadratic = block.addptr %base, %square : !pointers, !ints
  %y = block.load %quadratic : !pointers -> !row
  %plain = block.addptr %base, %i : !pointers, !ints
  %z = block.load volatile %plain : !pointers -> !row
  return %x, %y, %z : !row, !row, !row
}

// Neither 1103515245 * i nor start + i feeds an address, so each may wrap within the block.
// CHECK-LABEL: func @masks_that_may_wrap
// CHECK: block.load_tile %arg0 strides[%c1_i64] limits[%c80_i32] mask
// CHECK: block.load_tile %arg0 strides[%c1_i64] limits[%c80_i32] mask
func.func @masks_that_may_wrap(%p: !block.ptr<f32>, %start: i32, %n: i32) -> (!row, !row) {
  %i = block.arange : !ints
  %ns = block.splat %n : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %i : !pointers, !ints
  %factor = arith.constant dense<1103515245> : !ints
  %hash = arith.muli %i, %factor : !ints
  %kept = arith.cmpi slt, %hash, %ns : !ints
  %x = block.load %at mask %kept : !pointers -> !row
  %starts = block.splat %start : !ints
  %j = arith.addi %starts, %i : !ints
  %inside = arith.cmpi slt, %j, %ns : !ints
  %y = block.load %at mask %inside : !pointers -> !row
  return %x, %y : !row, !row
}

// An unsigned start + i may wrap although it feeds an address. It cannot if start is aligned to
// more than the block's extent, and then only the start needs converting.
// CHECK-LABEL: func @unsigned_offsets
// CHECK: block.load %
// CHECK: block.load %
// CHECK: %[[START:.+]] = arith.extui %arg2 : i32 to i64
// CHECK: %[[BASE:.+]] = block.addptr %arg0, %[[START]]
// CHECK: block.load_tile %[[BASE]] strides[%c1_i64] limits[%c80_i32] :
func.func @unsigned_offsets(%p: !block.ptr<f32>, %any: i32, %aligned: i32 {block.divisibility = 128})
    -> (!row, !row, !row) {
  %range = block.arange : !ints
  %base = block.splat %p : !pointers
  %anys = block.splat %any : !ints
  %i = arith.addi %anys, %range : !ints
  %signed = block.as_signed %i : !ints
  %a = block.addptr %base, %signed : !pointers, !ints
  %x = block.load %a : !pointers -> !row
  %wide_i = arith.extui %i : !ints to tensor<80xi64>
  %b = block.addptr %base, %wide_i : !pointers, tensor<80xi64>
  %y = block.load %b : !pointers -> !row
  %starts = block.splat %aligned : !ints
  %j = arith.addi %starts, %range : !ints
  %wide_j = arith.extui %j : !ints to tensor<80xi64>
  %c = block.addptr %base, %wide_j : !pointers, tensor<80xi64>
  %z = block.load %c : !pointers -> !row
  return %x, %y, %z : !row, !row, !row
}

// The distance to either end of i64 does not fit in an i64.
// CHECK-LABEL: func @bounds_at_the_ends_of_i64
// CHECK: block.load_tile %arg0 strides[%c1_i64] limits[%c80_i32] :
// CHECK: block.load_tile %arg0 strides[%c1_i64] limits[%c0_i32] :
// CHECK: %[[MASK:.+]] = arith.cmpi sge
// CHECK: block.load_tile %arg0 strides[%c1_i64] limits[%c80_i32] mask %[[MASK]] :
func.func @bounds_at_the_ends_of_i64(%p: !block.ptr<f32>, %n: i64) -> (!row, !row, !row) {
  %range = block.arange : !ints
  %i = arith.extsi %range : !ints to tensor<80xi64>
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %range : !pointers, !ints
  %most = arith.constant dense<9223372036854775807> : tensor<80xi64>
  %all = arith.cmpi sle, %i, %most : tensor<80xi64>
  %x = block.load %at mask %all : !pointers -> !row
  %least = arith.constant dense<-9223372036854775808> : tensor<80xi64>
  %none = arith.cmpi slt, %i, %least : tensor<80xi64>
  %y = block.load %at mask %none : !pointers -> !row
  %j = arith.addi %i, %least : tensor<80xi64>
  %ns = block.splat %n : tensor<80xi64>
  %some = arith.cmpi sge, %j, %ns : tensor<80xi64>
  %z = block.load %at mask %some : !pointers -> !row
  return %x, %y, %z : !row, !row, !row
}

// CHECK-LABEL: func @cache_hints
// CHECK: block.load_tile {{.+}} {cache = #block.cache<cg>, eviction = #block.evict<last>}
// CHECK: block.store_tile {{.+}} {cache = #block.cache<wt>}
func.func @cache_hints(%p: !block.ptr<f32>) {
  %i = block.arange : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %i : !pointers, !ints
  %x = block.load %at {cache = #block.cache<cg>, eviction = #block.evict<last>} : !pointers -> !row
  block.store %at, %x {cache = #block.cache<wt>} : !pointers, !row
  return
}
