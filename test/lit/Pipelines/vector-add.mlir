// A kernel as the front end writes it, through every pipeline.

// RUN: blockdsl-opt %s --block-to-linalg | FileCheck %s --check-prefix=LINALG
// RUN: blockdsl-opt %s --block-to-nvvm | FileCheck %s --check-prefix=NVVM
// RUN: blockdsl-opt %s --block-to-cpu | FileCheck %s --check-prefix=CPU
// RUN: blockdsl-opt %s --block-set-target=target=cpu --inline --symbol-dce --block-to-checked-cpu \
// RUN:   | FileCheck %s --check-prefix=CHECKED

// Each stage reads back what the one before printed.
// RUN: blockdsl-opt %s --block-set-target --block-to-linalg | blockdsl-opt --block-linalg-to-gpu -o %t
// RUN: FileCheck %s --check-prefix=GPU --input-file %t
// RUN: blockdsl-opt %s --block-to-linalg --block-linalg-to-layouts | blockdsl-opt --block-layouts-to-gpu \
// RUN:   | FileCheck %s --check-prefix=GPU
// RUN: blockdsl-opt %t --block-gpu-to-nvvm | FileCheck %s --check-prefix=NVVM
// RUN: blockdsl-opt %t --block-gpu-to-emulator | FileCheck %s --check-prefix=EMULATOR
// RUN: blockdsl-opt %s --block-set-target=target=cpu --block-to-linalg | blockdsl-opt --block-linalg-to-cpu \
// RUN:   | FileCheck %s --check-prefix=CPU

// LINALG-NOT: @plus
// LINALG: func @add(%arg0: i64
// LINALG: %[[X:.+]] = block.load_tile {{.+}} {axis = 0 : i64, root = 0 : i64, width = 4 : i64}
// LINALG: %[[Y:.+]] = block.load_tile {{.+}} root = 1
// LINALG: %[[SUM:.+]] = linalg.generic {{.+}} ins(%[[X]], %[[Y]] :
// LINALG-NOT: linalg.generic
// LINALG: block.store_tile %{{.+}}, %[[SUM]]

// GPU: #block.launch<threads = 128>
// GPU-NOT: gpu.barrier
// GPU-COUNT-4: block.ptx.load
// GPU-NOT: gpu.barrier
// GPU-COUNT-2: block.ptx.store
// GPU-NOT: {{tensor|linalg|block.touch}}

// NVVM: llvm.func @add
// NVVM-SAME: nvvm.reqntid = array<i32: 128, 1, 1>
// NVVM-COUNT-4: ld.global.v4.b32
// NVVM-COUNT-8: llvm.fadd
// NVVM-COUNT-2: st.global.v4.b32
// NVVM: llvm.return

// CPU: stack_bytes
// CPU: llvm.func @{{.+}}(%arg0: !llvm.ptr, %arg1: !llvm.ptr)
// CPU: llvm.fadd
// CPU-NOT: {{ (arith|block|memref|scf)\.}}

// CHECKED: sites = [#block.site<kind = "load", {{.+}}<kind = "load", {{.+}}<kind = "store"
// CHECKED-COUNT-3: llvm.call @blockdsl.check

// EMULATOR: llvm.call @{{.+}}block.ptx.load
// EMULATOR: llvm.fadd
// EMULATOR: llvm.call @{{.+}}block.ptx.store
// EMULATOR-NOT: {{ (arith|block|gpu|nvvm)\.}}

!f32 = !block.ptr<f32>
!pointers = tensor<1024x!f32>
!ints = tensor<1024xi32>
!floats = tensor<1024xf32>

func.func private @plus(%x: !floats, %y: !floats) -> !floats {
  %sum = arith.addf %x, %y : !floats
  return %sum : !floats
}

func.func @add(%x: !f32 {block.divisibility = 16}, %y: !f32 {block.divisibility = 16},
               %out: !f32 {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) {
  %size = arith.constant 1024 : i32
  %pid = block.program_id 0
  %start = arith.muli %pid, %size : i32
  %starts = block.splat %start : !ints
  %range = block.arange : !ints
  %i = arith.addi %starts, %range : !ints
  %ns = block.splat %n : !ints
  %mask = arith.cmpi slt, %i, %ns : !ints
  %xs = block.splat %x : !pointers
  %at_x = block.addptr %xs, %i : !pointers, !ints
  %a = block.load %at_x mask %mask : !pointers -> !floats
  %ys = block.splat %y : !pointers
  %at_y = block.addptr %ys, %i : !pointers, !ints
  %b = block.load %at_y mask %mask : !pointers -> !floats
  %sum = call @plus(%a, %b) : (!floats, !floats) -> !floats
  %outs = block.splat %out : !pointers
  %at_out = block.addptr %outs, %i : !pointers, !ints
  block.store %at_out, %sum mask %mask : !pointers, !floats
  return
}
