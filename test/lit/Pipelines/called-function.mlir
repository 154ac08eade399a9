// Ops from an inlined call have a chain of locations, which a string's global must not take.

// RUN: blockdsl-opt %s --block-to-nvvm | FileCheck %s

// CHECK-DAG: llvm.mlir.global {{.+}}here
// CHECK-DAG: llvm.mlir.global {{.+}}must hold
// CHECK: llvm.func @kernel
// CHECK: llvm.call @vprintf
func.func private @helper(%condition: i1) {
  block.print "here"
  block.assert %condition, "must hold" : i1
  return
}

func.func @kernel(%condition: i1) {
  call @helper(%condition) : (i1) -> ()
  return
}
