// Files of format 1 still compile. Those in Inputs are what the front end of commit 5334fab wrote
// to `BLOCKDSL_DUMP_DIR`, for its examples and for kernels that use its other ops. Never edit them.

// RUN: blockdsl-opt %S/Inputs/vector_add.mlir --block-to-cpu | FileCheck %s --check-prefix=VECTOR-ADD-CPU
// RUN: blockdsl-opt %S/Inputs/vector_add.mlir --block-to-nvvm=target=sm_90 | FileCheck %s --check-prefix=VECTOR-ADD
// VECTOR-ADD-CPU: llvm.fadd
// VECTOR-ADD: llvm.func @add(
// VECTOR-ADD: llvm.fadd

// RUN: blockdsl-opt %S/Inputs/softmax.mlir --block-to-cpu | FileCheck %s --check-prefix=SOFTMAX-CPU
// RUN: blockdsl-opt %S/Inputs/softmax.mlir --block-to-nvvm=target=sm_90 | FileCheck %s --check-prefix=SOFTMAX
// SOFTMAX-CPU: llvm.fdiv
// SOFTMAX: llvm.func @softmax_rows(
// SOFTMAX: nvvm.shfl.sync

// RUN: blockdsl-opt %S/Inputs/matmul.mlir --block-to-cpu | FileCheck %s --check-prefix=MATMUL-CPU
// RUN: blockdsl-opt %S/Inputs/matmul.mlir --block-to-nvvm=target=sm_90 | FileCheck %s --check-prefix=MATMUL
// MATMUL-CPU: llvm.intr.fma
// MATMUL: llvm.func @matmul_tiles(
// MATMUL-DAG: wgmma.mma_async
// MATMUL-DAG: cp.async.bulk.tensor

// RUN: blockdsl-opt %S/Inputs/matmul_views.mlir --block-to-cpu | FileCheck %s --check-prefix=MATMUL-VIEWS-CPU
// RUN: blockdsl-opt %S/Inputs/matmul_views.mlir --block-to-nvvm=target=sm_90 | FileCheck %s --check-prefix=MATMUL-VIEWS
// MATMUL-VIEWS-CPU: llvm.intr.fma
// MATMUL-VIEWS: llvm.func @matmul_tiles(
// MATMUL-VIEWS-DAG: wgmma.mma_async
// MATMUL-VIEWS-DAG: cp.async.bulk.tensor

// RUN: blockdsl-opt %S/Inputs/attention.mlir --block-to-cpu | FileCheck %s --check-prefix=ATTENTION-CPU
// RUN: blockdsl-opt %S/Inputs/attention.mlir --block-to-nvvm=target=sm_90 | FileCheck %s --check-prefix=ATTENTION
// ATTENTION-CPU: llvm.intr.fma
// ATTENTION: llvm.func @attend(
// ATTENTION-DAG: wgmma.mma_async
// ATTENTION-DAG: ex2

// RUN: blockdsl-opt %S/Inputs/products.mlir --block-to-cpu | FileCheck %s --check-prefix=PRODUCTS-CPU
// RUN: blockdsl-opt %S/Inputs/products.mlir --block-to-nvvm=target=sm_90 | FileCheck %s --check-prefix=PRODUCTS
// PRODUCTS-CPU: llvm.intr.fma
// PRODUCTS: llvm.func @products(
// PRODUCTS-DAG: wgmma.mma_async{{.+}}.e4m3.e4m3
// PRODUCTS-DAG: wgmma.mma_async{{.+}}.s8.s8
// PRODUCTS-DAG: wgmma.mma_async{{.+}}.tf32.tf32

// RUN: blockdsl-opt %S/Inputs/shapes.mlir --block-to-cpu | FileCheck %s --check-prefix=SHAPES-CPU
// RUN: blockdsl-opt %S/Inputs/shapes.mlir --block-to-nvvm=target=sm_90 | FileCheck %s --check-prefix=SHAPES
// SHAPES-CPU: llvm.call @tgammaf
// SHAPES: llvm.func @shapes(
// SHAPES: llvm.call @__nv_tgammaf

// RUN: blockdsl-opt %S/Inputs/control_flow.mlir --block-to-cpu | FileCheck %s --check-prefix=CONTROL-FLOW-CPU
// RUN: blockdsl-opt %S/Inputs/control_flow.mlir --block-to-nvvm=target=sm_90 | FileCheck %s --check-prefix=CONTROL-FLOW
// CONTROL-FLOW-CPU: llvm.cmpxchg
// CONTROL-FLOW: llvm.func @control_flow(
// CONTROL-FLOW-DAG: llvm.cmpxchg
// CONTROL-FLOW-DAG: llvm.call @vprintf

// RUN: blockdsl-opt %S/Inputs/assembly.mlir --block-to-nvvm=target=sm_90 | FileCheck %s --check-prefix=ASSEMBLY
// ASSEMBLY: llvm.func @assembly(
// ASSEMBLY: tanh.approx.f32
