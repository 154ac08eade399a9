// RUN: blockdsl-opt %s --block-convert-to-linalg --block-lower-to-loops=check=true | FileCheck %s
// RUN: blockdsl-opt %s --block-convert-to-linalg --block-lower-to-loops | FileCheck %s --check-prefix=OFF

// Each access has a site, in program order. -1 stands for an unknown argument.
// CHECK: sites = [
// CHECK-SAME: #block.site<kind = "load", shape = [3, 5], element_bytes = 4, argument = 0,
// CHECK-SAME: #block.site<kind = "store", shape = [3, 5], element_bytes = 4, argument = 1,
// CHECK-SAME: #block.site<kind = "atomic", shape = [], element_bytes = 8, argument = -1,

// The checker sees an access before memory does.
// CHECK-LABEL: func @accesses
// CHECK-NOT: llvm.inttoptr
// CHECK: call @blockdsl.check
// CHECK: llvm.inttoptr %arg0
// CHECK-NOT: llvm.inttoptr
// CHECK: call @blockdsl.check
// CHECK: llvm.inttoptr %arg1
// CHECK-NOT: llvm.atomicrmw
// CHECK: call @blockdsl.check
// CHECK: llvm.atomicrmw

// OFF-NOT: sites
// OFF: func @accesses
// OFF-NOT: blockdsl.check
func.func @accesses(%p: i64, %q: i64, %s: i64, %n: i32) {
  %x = block.load_tile %p strides[%s, %s] limits[%n, %n] {root = 0} : i64 -> tensor<3x5xf32>
  block.store_tile %q, %x strides[%s, %s] limits[%n, %n] {root = 1} : i64, tensor<3x5xf32>
  %old = block.atomic add %q, %s acq_rel gpu : i64, i64
  return
}
