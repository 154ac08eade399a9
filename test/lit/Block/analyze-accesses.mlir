// RUN: blockdsl-opt %s --block-analyze-accesses --split-input-file | FileCheck %s

!f16 = !block.ptr<f16>
!tile = tensor<32x64xf16>

// CHECK-LABEL: func @tiles
func.func @tiles(%aligned: !f16 {block.divisibility = 16}, %unaligned: !f16,
                 %by16: i64 {block.divisibility = 16}, %by2: i64 {block.divisibility = 2},
                 %rows: i32, %columns: i32 {block.divisibility = 4}) {
  %one = arith.constant 1 : i64
  %all = arith.constant 64 : i32
  // Any number of rows leaves the rows whole.
  // CHECK: block.load_tile {{.+}} {axis = 1 : i64, root = 0 : i64, width = 8 : i64}
  %0 = block.load_tile %aligned strides[%by16, %one] limits[%rows, %all] : !f16 -> !tile
  // CHECK: block.load_tile {{.+}} {axis = 0 : i64, root = 0 : i64, width = 8 : i64}
  %1 = block.load_tile %aligned strides[%one, %by16] limits[%all, %all] : !f16 -> !tile
  // The address, the other strides, the limit and the extent each narrow an access.
  // CHECK: block.load_tile {{.+}} {axis = 1 : i64, root = 1 : i64, width = 1 : i64}
  %2 = block.load_tile %unaligned strides[%by16, %one] limits[%all, %all] : !f16 -> !tile
  // CHECK: block.load_tile {{.+}} width = 2 :
  %3 = block.load_tile %aligned strides[%by2, %one] limits[%all, %all] : !f16 -> !tile
  // CHECK: block.load_tile {{.+}} width = 4 :
  %4 = block.load_tile %aligned strides[%by16, %one] limits[%all, %columns] : !f16 -> !tile
  // CHECK: block.load_tile {{.+}} width = 2 :
  %5 = block.load_tile %aligned strides[%by16, %one] limits[%all, %all] : !f16 -> tensor<32x6xf16>
  // No stride is 1.
  // CHECK: block.load_tile {{.+}} width = 1 :
  %6 = block.load_tile %aligned strides[%by16, %by16] limits[%all, %all] : !f16 -> !tile
  return
}

// -----

!pointers = tensor<64x!block.ptr<f32>>
!ints = tensor<64xi32>

// CHECK-LABEL: func @wrapped_pointers
func.func @wrapped_pointers(%p: !block.ptr<f32> {block.divisibility = 16},
                            %by16: i32 {block.divisibility = 16}, %any: i32) {
  %i = block.arange : !ints
  %base = block.splat %p : !pointers
  %even = block.splat %by16 : !ints
  %odd = block.splat %any : !ints
  %j = arith.remsi %i, %even : !ints
  %at = block.addptr %base, %j : !pointers, !ints
  // CHECK: block.load {{.+}} width = 4 :
  %0 = block.load %at : !pointers -> tensor<64xf32>
  %whole_runs = arith.cmpi slt, %i, %even : !ints
  // CHECK: block.load {{.+}} width = 4 :
  %1 = block.load %at mask %whole_runs : !pointers -> tensor<64xf32>
  %splits_runs = arith.cmpi sle, %i, %even : !ints
  // CHECK: block.load {{.+}} width = 1 :
  %2 = block.load %at mask %splits_runs : !pointers -> tensor<64xf32>
  %k = arith.remsi %i, %odd : !ints
  %wraps_anywhere = block.addptr %base, %k : !pointers, !ints
  // CHECK: block.load {{.+}} width = 1 :
  %3 = block.load %wraps_anywhere : !pointers -> tensor<64xf32>
  return
}

// -----

!pointers = tensor<64x!block.ptr<f32>>
!ints = tensor<64xi32>

// -16 % 16 is 0 but -15 % 16 is -15, so the first element of a run may lie apart from the rest.
// CHECK-LABEL: func @remainders_of_negative_numbers
func.func @remainders_of_negative_numbers(%p: !block.ptr<f32> {block.divisibility = 16},
                                          %start: i32 {block.divisibility = 16},
                                          %n: i32 {block.divisibility = 16}) {
  %range = block.arange : !ints
  %starts = block.splat %start : !ints
  %ns = block.splat %n : !ints
  %i = arith.addi %starts, %range : !ints
  %j = arith.remsi %i, %ns : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %j : !pointers, !ints
  // CHECK: block.load {{.+}} first_apart, root = 0 : i64, width = 4 :
  %x = block.load %at : !pointers -> tensor<64xf32>
  // CHECK: block.store {{.+}} width = 1 :
  block.store %at, %x : !pointers, tensor<64xf32>
  return
}

// -----

!f32 = !block.ptr<f32>

// The first iteration is aligned for 4 elements, but the second only for 2.
// CHECK-LABEL: func @carried_alignment
// CHECK: block.load_tile {{.+}} root = 0 : i64, width = 2 :
func.func @carried_alignment(%start: !f32 {block.divisibility = 16}, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c66 = arith.constant 66 : i32
  %all = arith.constant 64 : i32
  %one = arith.constant 1 : i64
  %end = scf.for %k = %c0 to %n step %c66 iter_args(%p = %start) -> !f32 : i32 {
    %x = block.load_tile %p strides[%one] limits[%all] : !f32 -> tensor<64xf32>
    %next = block.addptr %p, %c66 : !f32, i32
    scf.yield %next : !f32
  }
  return
}

// -----

!f32 = !block.ptr<f32>

// CHECK-LABEL: func @promised_alignment
// CHECK: block.load_tile {{.+}} width = 4 :
func.func @promised_alignment(%p: !f32 {block.divisibility = 16}, %offset: i32) {
  %all = arith.constant 64 : i32
  %one = arith.constant 1 : i64
  %promised = block.multiple_of %offset, 12 : i32
  %q = block.addptr %p, %promised : !f32, i32
  %x = block.load_tile %q strides[%one] limits[%all] : !f32 -> tensor<64xf32>
  return
}

// -----

!f32 = !block.ptr<f32>

// CHECK-LABEL: func @roots
func.func @roots(%p: !f32, %q: !f32, %address: i64, %which: i1) {
  // CHECK: block.load %arg0 {root = 0 : i64}
  %x = block.load %p : !f32 -> f32
  // CHECK: block.store %arg1, %{{.+}} {root = 1 : i64}
  block.store %q, %x : !f32, f32
  %either = arith.select %which, %p, %q : !f32
  // CHECK: block.load %{{[0-9]+}} : !block.ptr<f32>
  %y = block.load %either : !f32 -> f32
  %made = block.ptr_cast %address : i64 -> !f32
  // CHECK: block.load %{{[0-9]+}} : !block.ptr<f32>
  %z = block.load %made : !f32 -> f32
  return
}
