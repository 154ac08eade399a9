// RUN: blockdsl-opt %s --block-shrink-loads --canonicalize | FileCheck %s

!pointers = tensor<48x!block.ptr<f32>>
!row = tensor<48xf32>
!ints = tensor<48xi32>

// CHECK-LABEL: func @runs_of_eight
// CHECK: block.load {{.+}} -> tensor<6xf32>
// CHECK: %[[RUNS:.+]] = block.broadcast {{.+}} -> tensor<6x8xf32>
// CHECK: %[[X:.+]] = block.reshape %[[RUNS]]
// CHECK: return %[[X]]
func.func @runs_of_eight(%p: !block.ptr<f32>) -> !row {
  %i = block.arange : !ints
  %size = arith.constant dense<8> : !ints
  %group = arith.divsi %i, %size : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %group : !pointers, !ints
  %x = block.load %at : !pointers -> !row
  return %x : !row
}

// The mask is only known to be the same for pairs.
// CHECK-LABEL: func @mask_shortens_the_runs
// CHECK: block.load %{{.+}} mask {{.+}} -> tensor<24xf32>
func.func @mask_shortens_the_runs(%p: !block.ptr<f32>, %n: i32 {block.divisibility = 2}) -> !row {
  %i = block.arange : !ints
  %ns = block.splat %n : !ints
  %mask = arith.cmpi slt, %i, %ns : !ints
  %size = arith.constant dense<8> : !ints
  %group = arith.divsi %i, %size : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %group : !pointers, !ints
  %x = block.load %at mask %mask : !pointers -> !row
  return %x : !row
}

// CHECK-LABEL: func @mask_may_vary_anywhere
// CHECK: block.load {{.+}} -> tensor<48xf32>
func.func @mask_may_vary_anywhere(%p: !block.ptr<f32>, %mask: tensor<48xi1>) -> !row {
  %i = block.arange : !ints
  %size = arith.constant dense<8> : !ints
  %group = arith.divsi %i, %size : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %group : !pointers, !ints
  %x = block.load %at mask %mask : !pointers -> !row
  return %x : !row
}

// Quotients round towards zero, so runs of negative indices start one later.
// CHECK-LABEL: func @start_may_be_negative
// CHECK: block.load {{.+}} -> tensor<48xf32>
func.func @start_may_be_negative(%p: !block.ptr<f32>, %start: i32 {block.divisibility = 16}) -> !row {
  %i = block.arange : !ints
  %starts = block.splat %start : !ints
  %k = arith.addi %starts, %i : !ints
  %size = arith.constant dense<8> : !ints
  %group = arith.divsi %k, %size : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %group : !pointers, !ints
  %x = block.load %at : !pointers -> !row
  return %x : !row
}

// CHECK-LABEL: func @runs_of_odd_length
// CHECK: block.load {{.+}} -> tensor<48xf32>
func.func @runs_of_odd_length(%p: !block.ptr<f32>) -> !row {
  %i = block.arange : !ints
  %size = arith.constant dense<3> : !ints
  %group = arith.divsi %i, %size : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %group : !pointers, !ints
  %x = block.load %at : !pointers -> !row
  return %x : !row
}

// CHECK-LABEL: func @volatile
// CHECK: block.load {{.+}} -> tensor<48xf32>
func.func @volatile(%p: !block.ptr<f32>) -> !row {
  %i = block.arange : !ints
  %size = arith.constant dense<8> : !ints
  %group = arith.divsi %i, %size : !ints
  %base = block.splat %p : !pointers
  %at = block.addptr %base, %group : !pointers, !ints
  %x = block.load volatile %at : !pointers -> !row
  return %x : !row
}
