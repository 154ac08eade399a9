// RUN: blockdsl-opt %s --block-summarize-accesses --split-input-file | FileCheck %s

!p = !block.ptr<i32>

// CHECK-LABEL: module attributes {block.arrays = #block.arrays<read = [0, 2], written = [1, 2]>}
// CHECK-NEXT: func @each_kind_of_access
func.func @each_kind_of_access(%loaded: !p, %stored: !p, %updated: !p, %unused: !p) {
  %x = block.load %loaded : !p -> i32
  %old = block.atomic add %updated, %x relaxed gpu : !p, i32
  block.store %stored, %old : !p, i32
  return
}

// -----

!p = !block.ptr<i32>

// An array that gives only an offset is not written.
// CHECK-LABEL: module attributes {block.arrays = #block.arrays<read = [0], written = [1]>}
// CHECK-NEXT: func @scatter
func.func @scatter(%indices: !p, %out: !p) {
  %i = block.load %indices : !p -> i32
  %at = block.addptr %out, %i : !p, i32
  block.store %at, %i : !p, i32
  return
}

// -----

!p = !block.ptr<i32>

// CHECK-LABEL: module attributes {block.arrays = #block.arrays<read = [], written = [0, 1, 2]>}
// CHECK-NEXT: func @through_choices_and_loops
func.func @through_choices_and_loops(%a: !p, %b: !p, %c: !p, %unused: !p, %which: i1, %x: i32) {
  %either = arith.select %which, %a, %b : !p
  %end = scf.while (%at = %either) : (!p) -> !p {
    scf.condition(%which) %at : !p
  } do {
  ^bb0(%at: !p):
    block.store %at, %x : !p, i32
    scf.yield %c : !p
  }
  return
}

// -----

!p = !block.ptr<i32>

// A loaded address may lead anywhere, but does not make its table written.
// CHECK-LABEL: module attributes {block.arrays = #block.arrays<read = [0], written = [], writes_elsewhere = true>}
// CHECK-NEXT: func @table_of_pointers
func.func @table_of_pointers(%table: !block.ptr<i64>, %x: i32) {
  %address = block.load %table : !block.ptr<i64> -> i64
  %at = block.ptr_cast %address : i64 -> !p
  block.store %at, %x : !p, i32
  return
}

// -----

!p = !block.ptr<i32>

// CHECK-LABEL: module attributes {block.arrays = #block.arrays<read = [], written = [0], writes_elsewhere = true>}
// CHECK-NEXT: func @through_an_integer
func.func @through_an_integer(%p: !p, %mask: i64, %x: i32) {
  %address = block.ptr_cast %p : !p -> i64
  %aligned = arith.andi %address, %mask : i64
  %at = block.ptr_cast %aligned : i64 -> !p
  block.store %at, %x : !p, i32
  return
}

// -----

!p = !block.ptr<i32>

// Any 64-bit operand of PTX may be an address, and only impure PTX writes.
// CHECK-LABEL: module attributes {block.arrays = #block.arrays<read = [0, 1], written = [1], writes_elsewhere = true>}
// CHECK-NEXT: func @inline_ptx
func.func @inline_ptx(%p: !p, %q: !p) {
  %from = block.ptr_cast %p : !p -> i64
  %to = block.ptr_cast %q : !p -> i64
  %x = block.inline_ptx pure "ld.global.b32 $0, [$1];", "=r,l" (%from) : (i64) -> i32
  %y = block.inline_ptx "atom.global.add.u32 $0, [$1], $2;", "=r,l,r" (%to, %x) : (i64, i32) -> i32
  return
}
