// RUN: blockdsl-opt %s --block-outline-kernel | FileCheck %s
// RUN: blockdsl-opt %s --block-outline-kernel --block-outline-kernel | FileCheck %s

// CHECK: module attributes {block.launch = #block.launch<threads = 64>
// CHECK-NEXT: gpu.module @kernels {
// CHECK-NEXT: gpu.func @wait(%arg0: i32 {block.nonnegative}) kernel
// CHECK-SAME: known_block_size = array<i32: 64, 1, 1>
// CHECK-NEXT: gpu.barrier
// CHECK-NEXT: gpu.return
// CHECK-NOT: func
module attributes {block.launch = #block.launch<threads = 64>} {
  func.func @wait(%n: i32 {block.nonnegative}) {
    gpu.barrier
    return
  }
}
