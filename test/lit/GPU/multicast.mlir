// RUN: blockdsl-opt %s --block-to-linalg --block-select-mma --block-specialize --block-multicast \
// RUN:   --split-input-file | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK-LABEL: func @compares_with_its_partner
// CHECK: %[[RING:.+]] = block.ring tma multicast
// CHECK: block.release %[[RING]] paired
// CHECK: producer
// CHECK: scf.for %[[PROGRAM:[a-z0-9]+]] =
// CHECK:   arith.xori %[[PROGRAM]], %c1
// CHECK:   arith.cmpi eq
// CHECK:   scf.for
// CHECK:     block.push %[[RING]], %{{.+}} shared %
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, persistent = true>} {
  func.func @compares_with_its_partner(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %offset = arith.muli %pid, %c64 : i32
    %mine = block.addptr %in, %offset : !f16, i32
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %mine, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3, multicast = true>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK-LABEL: func @not_asked
// CHECK: block.ring tma depth
// CHECK-NOT: {{(paired|shared %)}}
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, persistent = true>} {
  func.func @not_asked(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %pid = block.program_id 0
    %offset = arith.muli %pid, %c64 : i32
    %mine = block.addptr %in, %offset : !f16, i32
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %mine, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3>} : !f16 -> !tile
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %x : !tile, !tile) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x24xf32>
#product = [affine_map<(m, n, k) -> (m, k)>, affine_map<(m, n, k) -> (k, n)>, affine_map<(m, n, k) -> (m, n)>]

// CHECK-LABEL: func @one_ring_of_two
// CHECK-DAG: %[[BOTH:.+]] = block.ring tma multicast depth 3 : <tensor<64x64xf16
// CHECK-DAG: %[[OWN:.+]] = block.ring tma depth 3 : <tensor<24x64xf16
// CHECK-DAG: block.release %[[BOTH]] paired
// CHECK-DAG: block.release %[[OWN]] :
// CHECK: producer
// CHECK: block.push %[[BOTH]], %{{[0-9]+}} shared %
// CHECK: block.push %[[OWN]], %{{[0-9]+}} :
module attributes {block.schedule = #block.schedule<warps = 4, producer_warps = 1, persistent = true>} {
  func.func @one_ring_of_two(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 0, kind = tma, depth = 3, multicast = true>} : !f16 -> !tile
      %y = block.load_tile %at strides[%row, %unit] limits[%c64, %c64]
          {block.feed = #block.feed<ring = 1, kind = tma, depth = 3>} : !f16 -> tensor<24x64xf16>
      %turned = block.permute %y [1, 0] : tensor<24x64xf16> -> tensor<64x24xf16>
      %d = linalg.contract indexing_maps = #product
          {block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>}
          ins(%x, %turned : !tile, tensor<64x24xf16>) outs(%acc : !acc) -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}
