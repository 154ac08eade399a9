// A product by plain, loop-carried pointers reaches each target's best instructions.

// RUN: blockdsl-opt %s --block-to-nvvm | FileCheck %s --check-prefix=HOPPER
// RUN: blockdsl-opt %s --block-to-nvvm=tma=false | FileCheck %s --check-prefix=NO-TMA
// RUN: blockdsl-opt %s --block-to-nvvm='target=sm_80 num-warps=8 schedule={stages=4}' | FileCheck %s --check-prefix=AMPERE
// RUN: blockdsl-opt %s --block-to-nvvm='num-warps=8 multicast=true' | FileCheck %s --check-prefix=PAIRS
// RUN: blockdsl-opt %s --block-to-nvvm=num-warps=8 | FileCheck %s --check-prefix=ALONE
// RUN: blockdsl-opt %s --block-to-cpu | FileCheck %s --check-prefix=CPU
// RUN: blockdsl-opt %s --block-to-linalg --block-linalg-to-gpu --block-gpu-to-emulator \
// RUN:   | FileCheck %s --check-prefix=EMULATOR

// HOPPER: persistent = true
// HOPPER-SAME: tensor_maps
// HOPPER: llvm.func @matmul({{.+}} nvvm.grid_constant
// HOPPER-DAG: wgmma.mma_async.sync.aligned.m64n128k16.f32.f16.f16
// HOPPER-DAG: cp.async.bulk.tensor

// NO-TMA-NOT: tensor_maps
// NO-TMA: llvm.func @matmul
// NO-TMA-DAG: wgmma.mma_async
// NO-TMA-DAG: cp.async{{.*}}.shared.global

// PAIRS: cluster = 2
// PAIRS: llvm.func @matmul({{.+}}nvvm.cluster_dim = array<i32: 2, 1, 1>
// PAIRS-DAG: nvvm.mapa
// PAIRS-DAG: cp.async.bulk.tensor{{.*}}multicast

// ALONE: could_multicast = true
// ALONE: llvm.func @matmul
// ALONE-NOT: {{cluster_dim|mapa|multicast}}

// AMPERE: nvvm.reqntid = array<i32: 256, 1, 1>
// AMPERE: cp.async{{.*}}.shared.global
// AMPERE: nvvm.cp.async.wait.group 2
// AMPERE: nvvm.ldmatrix
// AMPERE: nvvm.mma.sync
// AMPERE-NOT: wgmma

// CPU: llvm.intr.fma{{.+}} vector<

// EMULATOR-DAG: llvm.call @{{.+}}block.ptx.wgmma
// EMULATOR-DAG: llvm.call @{{.+}}nvvm.cp.async.bulk.tensor.shared.cluster.global

!f16 = !block.ptr<f16>
!pointers = tensor<64x32x!f16>
!offsets = tensor<64x32xi32>
!acc = tensor<64x128xf32>

func.func @matmul(%a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
                  %c: !f16 {block.divisibility = 16}, %m: i32,
                  %k: i32 {block.divisibility = 16, block.nonnegative}) {
  %c0 = arith.constant 0 : i32
  %c32 = arith.constant 32 : i32
  %c64 = arith.constant 64 : i32
  %c128 = arith.constant 128 : i32
  %unit = arith.constant 1 : i64
  %width = arith.constant 128 : i64
  %pid = block.program_id 0
  %top = arith.muli %pid, %c64 : i32

  // A is a block of pointers: a + (top + i) * k + j, where top + i < m.
  %down = block.arange : tensor<64xi32>
  %column = block.expand_dims %down axis 1 : tensor<64xi32> -> tensor<64x1xi32>
  %i = block.broadcast %column : tensor<64x1xi32> -> !offsets
  %across = block.arange : tensor<32xi32>
  %row = block.expand_dims %across axis 0 : tensor<32xi32> -> tensor<1x32xi32>
  %j = block.broadcast %row : tensor<1x32xi32> -> !offsets
  %tops = block.splat %top : !offsets
  %rows = arith.addi %tops, %i : !offsets
  %ks = block.splat %k : !offsets
  %starts = arith.muli %rows, %ks : !offsets
  %offsets = arith.addi %starts, %j : !offsets
  %base = block.splat %a : !pointers
  %first = block.addptr %base, %offsets : !pointers, !offsets
  %ms = block.splat %m : !offsets
  %mask = arith.cmpi slt, %rows, %ms : !offsets

  %step = arith.constant dense<32> : !offsets
  %zero = arith.constant dense<0.0> : !acc
  %sum:2 = scf.for %start = %c0 to %k step %c32 iter_args(%acc = %zero, %at = %first) -> (!acc, !pointers) : i32 {
    %lhs = block.load %at mask %mask : !pointers -> tensor<64x32xf16>
    %skipped = arith.muli %start, %c128 : i32
    %at_b = block.addptr %b, %skipped : !f16, i32
    %rhs = block.load_tile %at_b strides[%width, %unit] limits[%c32, %c128] : !f16 -> tensor<32x128xf16>
    %d = block.dot %lhs, %rhs, %acc ieee : tensor<64x32xf16>, tensor<32x128xf16> -> !acc
    %next = block.addptr %at, %step : !pointers, !offsets
    scf.yield %d, %next : !acc, !pointers
  }
  %narrow = arith.truncf %sum#0 : !acc to tensor<64x128xf16>
  %above = arith.muli %top, %c128 : i32
  %at_c = block.addptr %c, %above : !f16, i32
  %left = arith.subi %m, %top : i32
  block.store_tile %at_c, %narrow strides[%width, %unit] limits[%left, %c128] : !f16, tensor<64x128xf16>
  return
}
