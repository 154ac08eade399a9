// RUN: blockdsl-opt %s --block-lower-to-loops --block-lower-to-host \
// RUN:   | FileCheck %s --check-prefix=SHORT
// RUN: awk '{ for (i = 0; i < (/repeated$/ ? 200 : 1); i++) print }' %s \
// RUN:   | blockdsl-opt --block-lower-to-loops --block-lower-to-host \
// RUN:   | FileCheck %s --check-prefix=LONG

// A short kernel stays one function.
// SHORT-NOT: blockdsl.part
// SHORT: scf.if
// SHORT-NOT: blockdsl.part

// With 200 branches, each becomes a function, and the kernel only calls them in order.
// LONG: func.func private @blockdsl.part0(
// LONG: scf.if
// LONG: func.func private @blockdsl.part199(
// LONG: func.func @
// LONG-NOT: scf.if
// LONG: call @blockdsl.part0(
// LONG-NEXT: call @blockdsl.part1(
// LONG-NOT: scf.if
// LONG: call @blockdsl.part199(
// LONG-NEXT: return
func.func @kernel(%i: i32, %wanted: i1) {
  scf.if %wanted { block.print "%d" (%i) : i32 } // repeated
  return
}
