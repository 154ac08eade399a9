// Each op that a kernel may use lowers completely, at odd shapes and for any number of warps.

// RUN: blockdsl-opt %s --split-input-file --block-to-nvvm | FileCheck %s
// RUN: blockdsl-opt %s --split-input-file --block-to-nvvm='target=sm_86 num-warps=3' | FileCheck %s
// RUN: blockdsl-opt %s --split-input-file --block-to-cpu | FileCheck %s
// RUN: blockdsl-opt %s --split-input-file --block-set-target=target=cpu --block-to-checked-cpu | FileCheck %s

// CHECK-LABEL: module attributes
// CHECK-NOT: {{^ *(%.* = )?(arith|block|builtin|linalg|math|memref|scf|tensor|vector)\.}}
// CHECK: llvm.return
func.func @shapes(%p: !block.ptr<f32> {block.divisibility = 16}, %stride: i64, %n: i32) {
  %unit = arith.constant 1 : i64
  %x = block.load_tile %p strides[%stride, %unit] limits[%n, %n] : !block.ptr<f32> -> tensor<12x20xf32>
  %cube = block.reshape %x : tensor<12x20xf32> -> tensor<12x4x5xf32>
  %turned = block.permute %cube [2, 0, 1] : tensor<12x4x5xf32> -> tensor<5x12x4xf32>
  %flat = block.reshape %turned : tensor<5x12x4xf32> -> tensor<20x12xf32>
  %square = arith.constant dense<0.0> : tensor<12x12xf32>
  %product = block.dot %x, %flat, %square tf32 : tensor<12x20xf32>, tensor<20x12xf32> -> tensor<12x12xf32>
  %indices = arith.fptosi %x : tensor<12x20xf32> to tensor<12x20xi32>
  %picked = block.gather %product[%indices] axis 1 : tensor<12x12xf32>, tensor<12x20xi32> -> tensor<12x20xf32>
  %top = block.slice %picked starts [0, 0] steps [1, 1] : tensor<12x20xf32> -> tensor<1x20xf32>
  %rest = block.slice %x starts [11, 0] steps [-1, 1] : tensor<12x20xf32> -> tensor<11x20xf32>
  %joined = block.concat %top, %rest axis 0 : tensor<1x20xf32>, tensor<11x20xf32> -> tensor<12x20xf32>
  %corner = block.slice %top starts [0, 0] steps [1, 1] : tensor<1x20xf32> -> tensor<1x1xf32>
  %scale = block.item %corner : tensor<1x1xf32>
  %scales = block.splat %scale : tensor<12x20xf32>
  %y = arith.mulf %joined, %scales : tensor<12x20xf32>
  block.store_tile %p, %y strides[%unit, %stride] limits[%n, %n] : !block.ptr<f32>, tensor<12x20xf32>
  return
}

// -----

// CHECK-LABEL: module attributes
// CHECK-NOT: {{^ *(%.* = )?(arith|block|builtin|linalg|math|memref|scf|tensor|vector)\.}}
// CHECK: llvm.return
func.func @combining(%p: !block.ptr<f16> {block.divisibility = 16}, %q: !block.ptr<i32>, %n: i32) {
  %unit = arith.constant 1 : i64
  %stride = arith.constant 256 : i64
  %lowest = arith.constant -1.0 : f16
  %x = block.load_tile %p strides[%stride, %unit] limits[%n, %n] other %lowest : !block.ptr<f16> -> tensor<6x40xf16>
  %sums = block.scan %x axis 1 reverse {
  ^bb0(%a: f16, %b: f16):
    %c = arith.addf %a, %b : f16
    block.yield %c : f16
  } : tensor<6x40xf16> -> tensor<6x40xf16>
  %most = block.reduce %sums axis 0 {
  ^bb0(%a: f16, %b: f16):
    %c = arith.maxnumf %a, %b : f16
    block.yield %c : f16
  } : tensor<6x40xf16> -> tensor<40xf16>
  %row = block.expand_dims %most axis 0 : tensor<40xf16> -> tensor<1x40xf16>
  %rows = block.broadcast %row : tensor<1x40xf16> -> tensor<6x40xf16>
  %below = arith.subf %x, %rows : tensor<6x40xf16>
  %weights = math.exp %below fastmath<afn> : tensor<6x40xf16>
  block.store_tile %p, %weights strides[%stride, %unit] limits[%n, %n] : !block.ptr<f16>, tensor<6x40xf16>
  %i = block.arange : tensor<40xi32>
  %best:2 = block.reduce %most, %i axis 0 {
  ^bb0(%a: f16, %j: i32, %b: f16, %k: i32):
    %first = arith.cmpf oge, %a, %b : f16
    %c = arith.select %first, %a, %b : f16
    %l = arith.select %first, %j, %k : i32
    block.yield %c, %l : f16, i32
  } : tensor<40xf16>, tensor<40xi32> -> f16, i32
  block.store %q, %best#1 : !block.ptr<i32>, i32
  %bins = arith.fptosi %x : tensor<6x40xf16> to tensor<6x40xi32>
  %counts = block.histogram %bins : tensor<6x40xi32> -> tensor<11xi32>
  block.store_tile %q, %counts strides[%unit] limits[%n] : !block.ptr<i32>, tensor<11xi32>
  return
}

// -----

!ints = tensor<40xi32>
!floats = tensor<40xf32>
!pointers = tensor<40x!block.ptr<f32>>

// CHECK-LABEL: module attributes
// CHECK-NOT: {{^ *(%.* = )?(arith|block|builtin|linalg|math|memref|scf|tensor|vector)\.}}
// CHECK: llvm.return
func.func @control(%p: !block.ptr<f32> {block.divisibility = 16}, %address: i64, %n: i32) {
  %c0 = arith.constant 0 : i32
  %count = block.num_programs 1
  %even = block.multiple_of %n, 4 : i32
  %lock = block.ptr_cast %address : i64 -> !block.ptr<i32>
  %range = block.arange : !ints
  %ns = block.splat %even : !ints
  %i = arith.remsi %range, %ns : !ints
  %mask = arith.cmpi slt, %range, %ns : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %i : !pointers, !ints
  %first = block.load %at mask %mask : !pointers -> !floats
  %last = scf.while (%x = %first) : (!floats) -> !floats {
    %old = block.atomic_cas %lock, %c0, %count acq_rel gpu : !block.ptr<i32>, i32
    %busy = arith.cmpi ne, %old, %c0 : i32
    scf.condition(%busy) %x : !floats
  } do {
  ^bb0(%x: !floats):
    %again = block.load volatile %at mask %mask other %x : !pointers -> !floats
    scf.yield %again : !floats
  }
  %many = arith.cmpi sgt, %count, %n : i32
  %chosen = scf.if %many -> !floats {
    %y = block.extern "__nv_j0f" host "j0f" (%last) : (!floats) -> !floats
    scf.yield %y : !floats
  } else {
    %y = block.atomic add %at, %last mask %mask relaxed gpu : !pointers, !floats
    scf.yield %y : !floats
  }
  block.barrier
  block.assert %mask, "in range" : tensor<40xi1>
  block.print "%d" (%i) : !ints
  block.store %at, %chosen mask %mask : !pointers, !floats
  return
}
