// Every op, type and attribute survives its own syntax, the generic syntax and bytecode.

// RUN: blockdsl-opt %s | blockdsl-opt --mlir-print-local-scope | FileCheck %s
// RUN: blockdsl-opt %s --mlir-print-op-generic | blockdsl-opt --mlir-print-local-scope | FileCheck %s
// RUN: blockdsl-opt %s --emit-bytecode | blockdsl-opt --mlir-print-local-scope | FileCheck %s

// CHECK-LABEL: func @shapes
func.func @shapes(%s: f32, %x: tensor<3x80xf32>, %i: tensor<3x7xi32>, %one: tensor<1x1xf32>) {
  // CHECK: block.arange : tensor<80xi32>
  %0 = block.arange : tensor<80xi32>
  // CHECK: block.splat %arg0 : tensor<3xf32>
  %1 = block.splat %s : tensor<3xf32>
  // CHECK: block.expand_dims %{{.+}} axis 1 : tensor<3xf32> -> tensor<3x1xf32>
  %2 = block.expand_dims %1 axis 1 : tensor<3xf32> -> tensor<3x1xf32>
  // CHECK: block.broadcast %{{.+}} : tensor<3x1xf32> -> tensor<3x80xf32>
  %3 = block.broadcast %2 : tensor<3x1xf32> -> tensor<3x80xf32>
  // CHECK: block.reshape %arg1 : tensor<3x80xf32> -> tensor<5x6x8xf32>
  %4 = block.reshape %x : tensor<3x80xf32> -> tensor<5x6x8xf32>
  // CHECK: block.permute %{{.+}} [2, 0, 1] : tensor<5x6x8xf32> -> tensor<8x5x6xf32>
  %5 = block.permute %4 [2, 0, 1] : tensor<5x6x8xf32> -> tensor<8x5x6xf32>
  // CHECK: block.slice %arg1 starts [2, 1] steps [-1, 2] : tensor<3x80xf32> -> tensor<3x40xf32>
  %6 = block.slice %x starts [2, 1] steps [-1, 2] : tensor<3x80xf32> -> tensor<3x40xf32>
  // CHECK: block.concat %arg1, %{{.+}} axis 1 : tensor<3x80xf32>, tensor<3x1xf32> -> tensor<3x81xf32>
  %7 = block.concat %x, %2 axis 1 : tensor<3x80xf32>, tensor<3x1xf32> -> tensor<3x81xf32>
  // CHECK: block.gather %arg1[%arg2] axis 1 : tensor<3x80xf32>, tensor<3x7xi32> -> tensor<3x7xf32>
  %8 = block.gather %x[%i] axis 1 : tensor<3x80xf32>, tensor<3x7xi32> -> tensor<3x7xf32>
  // CHECK: block.item %arg3 : tensor<1x1xf32>
  %9 = block.item %one : tensor<1x1xf32>
  return
}

// CHECK-LABEL: func @dots
func.func @dots(%a: tensor<3x7xf32>, %b: tensor<7x5xf32>, %c: tensor<3x5xf32>,
                %e4: tensor<2x3x7xf8E4M3FN>, %e5: tensor<2x7x5xf8E5M2>, %batch: tensor<2x3x5xf32>) {
  // CHECK: block.dot %arg0, %arg1, %arg2 tf32 : tensor<3x7xf32>, tensor<7x5xf32> -> tensor<3x5xf32>
  %0 = block.dot %a, %b, %c tf32 : tensor<3x7xf32>, tensor<7x5xf32> -> tensor<3x5xf32>
  // CHECK: block.dot %arg3, %arg4, %arg5 ieee : tensor<2x3x7xf8E4M3FN>, tensor<2x7x5xf8E5M2> -> tensor<2x3x5xf32>
  %1 = block.dot %e4, %e5, %batch ieee : tensor<2x3x7xf8E4M3FN>, tensor<2x7x5xf8E5M2> -> tensor<2x3x5xf32>
  return
}

// CHECK-LABEL: func @combining
func.func @combining(%x: tensor<56xf32>, %i: tensor<56xi32>) {
  // CHECK: block.reduce %arg0, %arg1 axis 0 {
  // CHECK: block.yield %{{.+}}, %{{.+}} : f32, i32
  // CHECK: } : tensor<56xf32>, tensor<56xi32> -> f32, i32
  %0:2 = block.reduce %x, %i axis 0 {
  ^bb0(%a: f32, %j: i32, %b: f32, %k: i32):
    block.yield %a, %j : f32, i32
  } : tensor<56xf32>, tensor<56xi32> -> f32, i32
  // CHECK: block.scan %arg0 axis 0 reverse {
  // CHECK: } : tensor<56xf32> -> tensor<56xf32>
  %1 = block.scan %x axis 0 reverse {
  ^bb0(%a: f32, %b: f32):
    %c = arith.addf %a, %b : f32
    block.yield %c : f32
  } : tensor<56xf32> -> tensor<56xf32>
  // CHECK: block.histogram %arg1 : tensor<56xi32> -> tensor<10xi32>
  %2 = block.histogram %i : tensor<56xi32> -> tensor<10xi32>
  return
}

// CHECK-LABEL: func @program
func.func @program(%x: tensor<8xf64>, %i: tensor<8xi32>, %ok: tensor<8xi1>) {
  // CHECK: block.program_id 2
  %0 = block.program_id 2
  // CHECK: block.num_programs 1
  %1 = block.num_programs 1
  // CHECK: block.multiple_of %{{.+}}, 24 : i32
  %2 = block.multiple_of %0, 24 : i32
  // CHECK: block.extern "__nv_j0" host "j0" (%arg0) : (tensor<8xf64>) -> tensor<8xf64>
  %3 = block.extern "__nv_j0" host "j0" (%x) : (tensor<8xf64>) -> tensor<8xf64>
  // CHECK: block.inline_ptx pure "popc.b32 $0, $1;", "=r,r" (%arg1) : (tensor<8xi32>) -> tensor<8xi32>
  %4 = block.inline_ptx pure "popc.b32 $0, $1;", "=r,r" (%i) : (tensor<8xi32>) -> tensor<8xi32>
  // CHECK: block.print "%d: %.2f%%" (%arg1, %arg0) : tensor<8xi32>, tensor<8xf64>
  block.print "%d: %.2f%%" (%i, %x) : tensor<8xi32>, tensor<8xf64>
  // CHECK: block.print "here"
  block.print "here"
  // CHECK: block.assert %arg2, "in range" : tensor<8xi1>
  block.assert %ok, "in range" : tensor<8xi1>
  return
}

// CHECK-LABEL: func @memory
func.func @memory(%p: tensor<80x!block.ptr<f16>>, %i: tensor<80xi32>, %m: tensor<80xi1>,
                  %x: tensor<80xf16>, %q: !block.ptr<i32>, %n: i32) {
  // CHECK: block.addptr %arg0, %arg1 : tensor<80x!block.ptr<f16>>, tensor<80xi32>
  %0 = block.addptr %p, %i : tensor<80x!block.ptr<f16>>, tensor<80xi32>
  // CHECK: block.ptr_cast %arg4 : !block.ptr<i32> -> i64
  %1 = block.ptr_cast %q : !block.ptr<i32> -> i64
  // CHECK: block.load %arg0 mask %arg2 other %arg3 : tensor<80x!block.ptr<f16>> -> tensor<80xf16>
  %2 = block.load %p mask %m other %x : tensor<80x!block.ptr<f16>> -> tensor<80xf16>
  // CHECK: block.load volatile %arg4 : !block.ptr<i32> -> i32
  %3 = block.load volatile %q : !block.ptr<i32> -> i32
  // CHECK: block.store %arg0, %arg3 mask %arg2 {axis = 0 : i64, root = 0 : i64, width = 8 : i64}
  block.store %p, %x mask %m {axis = 0, root = 0, width = 8} : tensor<80x!block.ptr<f16>>, tensor<80xf16>
  // CHECK: block.atomic add %arg0, %arg3 mask %arg2 relaxed gpu : tensor<80x!block.ptr<f16>>, tensor<80xf16>
  %4 = block.atomic add %p, %x mask %m relaxed gpu : tensor<80x!block.ptr<f16>>, tensor<80xf16>
  // CHECK: block.atomic_cas %arg4, %arg5, %{{.+}} acq_rel sys : !block.ptr<i32>, i32
  %5 = block.atomic_cas %q, %n, %3 acq_rel sys : !block.ptr<i32>, i32
  // CHECK: block.barrier
  block.barrier
  return
}

// CHECK-LABEL: func @tiles
func.func @tiles(%p: !block.ptr<f16>, %s: i64, %n: i32, %m: tensor<3x80xi1>, %other: f16) {
  // CHECK: block.load_tile %arg0 strides[%arg1, %arg1] limits[%arg2, %arg2] mask %arg3 other %arg4 : !block.ptr<f16> -> tensor<3x80xf16>
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] mask %m other %other : !block.ptr<f16> -> tensor<3x80xf16>
  // CHECK: block.store_tile %arg0, %{{.+}} strides[%arg1, %arg1] limits[%arg2, %arg2] mask %arg3 : !block.ptr<f16>, tensor<3x80xf16>
  block.store_tile %p, %x strides[%s, %s] limits[%n, %n] mask %m : !block.ptr<f16>, tensor<3x80xf16>
  return
}

// CHECK-LABEL: func private @layouts
// CHECK-SAME: tensor<16x64xf16, #block.layout<reg = [8:1 d1], lane = [8:8 d1, 4:1 d0], warp = [4:4 d0]>>
// CHECK-SAME: tensor<80xf32, #block.layout<reg = [3:32 d0], lane = [32:1 d0], warp = [4:0]>>
// CHECK-SAME: tensor<60x64xf16, #block.shared<[64, 64], axis = 1, panel = 64>>
func.func private @layouts(
    tensor<16x64xf16, #block.layout<reg = [8:1 d1], lane = [8:8 d1, 4:1 d0], warp = [4:4 d0]>>,
    tensor<80xf32, #block.layout<reg = [3:32 d0], lane = [32:1 d0], warp = [4:0]>>,
    tensor<60x64xf16, #block.shared<[64, 64], axis = 1, panel = 64>>)

// Digits of extent 1 go, and digits that continue each other merge.
// CHECK-LABEL: func private @normal_form
// CHECK-SAME: #block.layout<reg = [], lane = [32:1 d0], warp = [4:0]>
func.func private @normal_form(
    tensor<32xf32, #block.layout<reg = [1:1 d0], lane = [4:1 d0, 8:4 d0], warp = [2:0, 2:0]>>)

!tile = tensor<64x64xf16, #block.shared<[64, 64], axis = 1, panel = 64>>

// CHECK-LABEL: func @schedule
func.func @schedule(%p: tensor<64x64xi64>, %x: tensor<64x64xf16>, %acc: tensor<64x64xf32>) {
  // CHECK: %[[RING:.+]] = block.ring tma depth 3 : <tensor<64x64xf16, #block.shared<[64, 64], axis = 1, panel = 64>>>
  %ring = block.ring tma depth 3 : !block.ring<!tile>
  // CHECK: block.specialize consumer {
  block.specialize consumer {
    // CHECK: %[[A:.+]] = block.convert %arg1 : tensor<64x64xf16> -> tensor<64x64xf16, #block.shared
    %a = block.convert %x : tensor<64x64xf16> -> !tile
    // CHECK: %[[B:.+]] = block.pop %[[RING]]
    %b = block.pop %ring : !block.ring<!tile>
    // CHECK: %[[D:.+]] = block.mma async warpgroup %[[A]], %[[B]] transposed, %arg2 warps [4, 1]
    %d = block.mma async warpgroup %a, %b transposed, %acc warps [4, 1] : !tile, !tile -> tensor<64x64xf32>
    // CHECK: block.mma_wait %[[D]] pending 0 reads %[[A]], %[[B]]
    %e = block.mma_wait %d pending 0 reads %a, %b : (!tile, !tile) : tensor<64x64xf32>
    // CHECK: block.release %[[RING]]
    block.release %ring : !block.ring<!tile>
    block.yield
  // CHECK: } producer warps 1 {
  } producer warps 1 {
    %b = block.load %p : tensor<64x64xi64> -> tensor<64x64xf16>
    // CHECK: block.push %[[RING]], %{{.+}} : <{{.+}}>, tensor<64x64xf16>
    block.push %ring, %b : !block.ring<!tile>, tensor<64x64xf16>
    block.yield
  }
  return
}

// CHECK-LABEL: func @turns_meetings_and_padding
func.func @turns_meetings_and_padding(%i: i32, %n: i32, %x: !tile, %acc: tensor<64x64xf32>) {
  // CHECK: block.next_turn %arg0 of %arg1
  %next = block.next_turn %i of %n
  // CHECK-NEXT: block.meet
  block.meet
  // CHECK-NEXT: block.mma warpgroup %arg2, %arg2, %arg3 padding %arg1 warps [4, 1]
  %d = block.mma warpgroup %x, %x, %acc padding %n warps [4, 1] : !tile, !tile -> tensor<64x64xf32>
  return
}

// CHECK-LABEL: func @threads
func.func @threads(%p: i64, %ok: i1, %w: i32, %f: f32) {
  // CHECK: %[[BUFFER:.+]] = block.shared_alloc permanent "a tile" bytes 256 align 16 at 1024
  %buffer = block.shared_alloc permanent "a tile" bytes 256 align 16 at 1024
  // CHECK: block.touch write %[[BUFFER]]
  block.touch write %buffer
  // CHECK: block.touch read root 0
  block.touch read root 0
  // CHECK: block.ptx.load volatile %arg0 if %arg1 else %arg2, %arg2 : i64, (i32, i32) -> i32, i32
  %0:2 = block.ptx.load volatile %p if %ok else %w, %w : i64, (i32, i32) -> i32, i32
  // CHECK: block.ptx.store %[[BUFFER]], %arg2 if %arg1 : i32, i32
  block.ptx.store %buffer, %w if %ok : i32, i32
  // CHECK: block.ptx.store adds %[[BUFFER]], %arg2 if %arg1 : i32, i32
  block.ptx.store adds %buffer, %w if %ok : i32, i32
  // CHECK: block.ptx.wgmma(%arg0 : i64), %arg0, (%arg3, %arg3, %arg3, %arg3) if %arg1 {lhs_type = f16, rhs_type = f16}
  %1:4 = block.ptx.wgmma (%p : i64), %p, (%f, %f, %f, %f) if %ok {lhs_type = f16, rhs_type = f16}
      : f32, f32, f32, f32 -> f32, f32, f32, f32
  // CHECK: block.ptx.derive_map %arg0 like %arg0 base %arg0 pitch %arg0
  block.ptx.derive_map %p like %p base %p pitch %p
  // CHECK: block.ptx.pin %arg3, %arg2 : f32, i32 -> f32, i32
  %2:2 = block.ptx.pin %f, %w : f32, i32 -> f32, i32
  return
}

// CHECK-LABEL: func @promises
func.func @promises(%i: tensor<8x64xi32>, %holds: i1) {
  // CHECK: block.promise %arg0 multiple [1, 16] contiguous [1, 64] constant [8, 1] : tensor<8x64xi32>
  %0 = block.promise %i multiple [1, 16] contiguous [1, 64] constant [8, 1] : tensor<8x64xi32>
  // CHECK: block.assume %arg1 : i1
  block.assume %holds : i1
  return
}
