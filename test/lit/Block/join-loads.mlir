// Loads that a dot reads only through their concatenation become one load.

// RUN: blockdsl-opt %s --block-join-loads | FileCheck %s

!p = !block.ptr<f16>
!pointers = tensor<8x16x!p>
!half = tensor<8x16xf16>
!whole = tensor<16x16xf16>
!acc = tensor<16x16xf32>

// CHECK-LABEL: func @joined
// CHECK-NOT: block.load
// CHECK: block.concat {{.+}} -> tensor<16x16x!block.ptr<f16>>
// CHECK: block.load {{.+}} -> tensor<16x16xf16>
// CHECK-NOT: block.load
func.func @joined(%a: !p, %b: !p, %i: tensor<8x16xi32>, %m: tensor<8x16xi1>, %acc: !acc) -> !acc {
  %p = block.splat %a : !pointers
  %bases = block.splat %a : !pointers
  %q = block.addptr %bases, %i : !pointers, tensor<8x16xi32>
  %x = block.load %p : !pointers -> !half
  %y = block.load %q : !pointers -> !half
  %both = block.concat %x, %y axis 0 : !half, !half -> !whole
  %d = block.dot %both, %both, %acc ieee : !whole, !whole -> !acc
  return %d : !acc
}

// The other half's mask is all true.
// CHECK-LABEL: func @one_has_a_mask
// CHECK-NOT: block.load
// CHECK: block.concat {{.+}} -> tensor<16x16x!block.ptr<f16>>
// CHECK: %[[MASK:.+]] = block.concat {{.+}} -> tensor<16x16xi1>
// CHECK: block.load {{.+}} mask %[[MASK]]
func.func @one_has_a_mask(%a: !p, %b: !p, %i: tensor<8x16xi32>, %m: tensor<8x16xi1>, %acc: !acc) -> !acc {
  %p = block.splat %a : !pointers
  %bases = block.splat %a : !pointers
  %q = block.addptr %bases, %i : !pointers, tensor<8x16xi32>
  %x = block.load %p : !pointers -> !half
  %y = block.load %q mask %m : !pointers -> !half
  %both = block.concat %x, %y axis 0 : !half, !half -> !whole
  %d = block.dot %both, %both, %acc ieee : !whole, !whole -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @store_between
// CHECK: block.concat {{.+}} -> tensor<16x16xf16>
func.func @store_between(%a: !p, %b: !p, %i: tensor<8x16xi32>, %m: tensor<8x16xi1>, %acc: !acc) -> !acc {
  %p = block.splat %a : !pointers
  %bases = block.splat %a : !pointers
  %q = block.addptr %bases, %i : !pointers, tensor<8x16xi32>
  %x = block.load %p : !pointers -> !half
  %one = arith.constant 1.0 : f16
  block.store %a, %one : !p, f16
  %y = block.load %q : !pointers -> !half
  %both = block.concat %x, %y axis 0 : !half, !half -> !whole
  %d = block.dot %both, %both, %acc ieee : !whole, !whole -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @two_arrays
// CHECK: block.concat {{.+}} -> tensor<16x16xf16>
func.func @two_arrays(%a: !p, %b: !p, %i: tensor<8x16xi32>, %m: tensor<8x16xi1>, %acc: !acc) -> !acc {
  %p = block.splat %a : !pointers
  %bases = block.splat %b : !pointers
  %q = block.addptr %bases, %i : !pointers, tensor<8x16xi32>
  %x = block.load %p : !pointers -> !half
  %y = block.load %q : !pointers -> !half
  %both = block.concat %x, %y axis 0 : !half, !half -> !whole
  %d = block.dot %both, %both, %acc ieee : !whole, !whole -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @is_volatile
// CHECK: block.concat {{.+}} -> tensor<16x16xf16>
func.func @is_volatile(%a: !p, %b: !p, %i: tensor<8x16xi32>, %m: tensor<8x16xi1>, %acc: !acc) -> !acc {
  %p = block.splat %a : !pointers
  %bases = block.splat %a : !pointers
  %q = block.addptr %bases, %i : !pointers, tensor<8x16xi32>
  %x = block.load %p : !pointers -> !half
  %y = block.load volatile %q : !pointers -> !half
  %both = block.concat %x, %y axis 0 : !half, !half -> !whole
  %d = block.dot %both, %both, %acc ieee : !whole, !whole -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @other_is_not_zero
// CHECK: block.concat {{.+}} -> tensor<16x16xf16>
func.func @other_is_not_zero(%a: !p, %b: !p, %i: tensor<8x16xi32>, %m: tensor<8x16xi1>, %acc: !acc) -> !acc {
  %p = block.splat %a : !pointers
  %bases = block.splat %a : !pointers
  %q = block.addptr %bases, %i : !pointers, tensor<8x16xi32>
  %x = block.load %p : !pointers -> !half
  %ones = arith.constant dense<1.0> : !half
  %y = block.load %q mask %m other %ones : !pointers -> !half
  %both = block.concat %x, %y axis 0 : !half, !half -> !whole
  %d = block.dot %both, %both, %acc ieee : !whole, !whole -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @caches_differ
// CHECK: block.concat {{.+}} -> tensor<16x16xf16>
func.func @caches_differ(%a: !p, %b: !p, %i: tensor<8x16xi32>, %m: tensor<8x16xi1>, %acc: !acc) -> !acc {
  %p = block.splat %a : !pointers
  %bases = block.splat %a : !pointers
  %q = block.addptr %bases, %i : !pointers, tensor<8x16xi32>
  %x = block.load %p : !pointers -> !half
  %y = block.load %q {cache = #block.cache<cg>} : !pointers -> !half
  %both = block.concat %x, %y axis 0 : !half, !half -> !whole
  %d = block.dot %both, %both, %acc ieee : !whole, !whole -> !acc
  return %d : !acc
}

// CHECK-LABEL: func @half_is_used_again
// CHECK: block.concat {{.+}} -> tensor<16x16xf16>
func.func @half_is_used_again(%a: !p, %b: !p, %i: tensor<8x16xi32>, %m: tensor<8x16xi1>, %acc: !acc) -> !acc {
  %p = block.splat %a : !pointers
  %bases = block.splat %a : !pointers
  %q = block.addptr %bases, %i : !pointers, tensor<8x16xi32>
  %x = block.load %p : !pointers -> !half
  %y = block.load %q : !pointers -> !half
  %both = block.concat %x, %y axis 0 : !half, !half -> !whole
  %d = block.dot %both, %both, %acc ieee : !whole, !whole -> !acc
  %to = block.splat %b : !pointers
  block.store %to, %x : !pointers, !half
  return %d : !acc
}

// CHECK-LABEL: func @no_dot
// CHECK: block.concat {{.+}} -> tensor<16x16xf16>
func.func @no_dot(%a: !p, %b: !p, %i: tensor<8x16xi32>, %m: tensor<8x16xi1>, %acc: !acc) -> !acc {
  %p = block.splat %a : !pointers
  %bases = block.splat %a : !pointers
  %q = block.addptr %bases, %i : !pointers, tensor<8x16xi32>
  %x = block.load %p : !pointers -> !half
  %y = block.load %q : !pointers -> !half
  %both = block.concat %x, %y axis 0 : !half, !half -> !whole
  %d = arith.extf %both : !whole to !acc
  return %d : !acc
}
