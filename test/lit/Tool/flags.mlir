// What blockdsl-opt offers besides our passes.

// RUN: blockdsl-opt %s --block-to-nvvm --emit-ptx | FileCheck %s --check-prefix=PTX
// RUN: blockdsl-opt %s --block-to-nvvm | blockdsl-opt --emit-ptx -o %t.ptx
// RUN: FileCheck %s --check-prefix=PTX --input-file %t.ptx
// PTX-NOT: module
// PTX: .target sm_90a
// PTX: .entry square
// PTX: wgmma.mma_async

// RUN: not blockdsl-opt %s --emit-ptx 2>&1 | FileCheck %s --check-prefix=EARLY
// RUN: not blockdsl-opt %s --block-to-cpu --emit-ptx 2>&1 | FileCheck %s --check-prefix=EARLY
// EARLY: error: {{.+}}run --block-to-nvvm first

// RUN: blockdsl-opt %s --block-to-nvvm --mlir-pass-statistics -o %t 2>&1 \
// RUN:   | FileCheck %s --check-prefix=COUNTS
// COUNTS: BlockAnalyzeAccesses
// COUNTS-NEXT: (S) 2 accesses
// COUNTS: BlockNormalizeLinalg
// COUNTS-NEXT: (S) 1 rewritten
// COUNTS: BlockReplan
// COUNTS-NEXT: (S) 1 attempts

// RUN: blockdsl-opt %s --block-to-linalg --block-linalg-to-layouts | FileCheck %s --check-prefix=ALIASES
// ALIASES-DAG: #layout = #block.layout<reg =
// ALIASES-DAG: #shared = #block.shared<
// ALIASES: module
// ALIASES-NOT: {{#block\.(layout|shared)<}}
// ALIASES: tensor<64x64xf32, #layout{{[0-9]*}}>

// RUN: blockdsl-opt %s --transform-preload-library=transform-library-paths=%S/Inputs/tiling.mlir \
// RUN:   --transform-interpreter --block-to-linalg --block-linalg-to-layouts \
// RUN:   | FileCheck %s --check-prefix=TILED
// TILED: scf.for
// TILED: block.mma {{.+}} tensor<64x16xf16

// Padding makes ops of a dialect that no input has.
// RUN: blockdsl-opt %s --transform-preload-library=transform-library-paths=%S/Inputs/padding.mlir \
// RUN:   --transform-interpreter | blockdsl-opt --block-to-nvvm --emit-ptx \
// RUN:   | FileCheck %s --check-prefix=PTX

// Upstream's passes for GPUs apply to the gpu stage.
// RUN: blockdsl-opt %s --block-to-linalg --block-linalg-to-gpu \
// RUN:   | blockdsl-opt --nvvm-attach-target=chip=sm_90a | FileCheck %s --check-prefix=GPU
// GPU: #block.launch<threads = 128
// GPU: gpu.module @kernels [#nvvm.target<chip = "sm_90a">]
// GPU: gpu.func @square(%{{.+}}: i64 {block.divisibility = 16 : i64}, {{.+}}) kernel
// GPU: gpu.return

// A reproducer fails as the run that wrote it.
// RUN: not blockdsl-opt %s --block-to-nvvm='schedule={warps=32,producers=1}' \
// RUN:   --mlir-pass-pipeline-crash-reproducer=%t.again 2>&1 | FileCheck %s --check-prefix=FAILS
// RUN: not blockdsl-opt %t.again --run-reproducer 2>&1 | FileCheck %s --check-prefix=FAILS
// FAILS: error: {{.*}}cannot have that schedule

// RUN: blockdsl-opt --help | FileCheck %s --check-prefix=HELP
// HELP-NOT: {{--load-(pass|dialect)-plugin}}
// HELP: --emit-ptx
// HELP-NOT: {{--load-(pass|dialect)-plugin}}

func.func @square(%p: !block.ptr<f16> {block.divisibility = 16},
                  %out: !block.ptr<f32> {block.divisibility = 16}) {
  %one = arith.constant 1 : i64
  %row = arith.constant 64 : i64
  %all = arith.constant 64 : i32
  %x = block.load_tile %p strides[%row, %one] limits[%all, %all] : !block.ptr<f16> -> tensor<64x64xf16>
  %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
  %y = linalg.matmul ins(%x, %x : tensor<64x64xf16>, tensor<64x64xf16>)
      outs(%zeros : tensor<64x64xf32>) -> tensor<64x64xf32>
  block.store_tile %out, %y strides[%row, %one] limits[%all, %all] : !block.ptr<f32>, tensor<64x64xf32>
  return
}
