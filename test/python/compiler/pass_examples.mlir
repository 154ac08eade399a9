// The whole programs behind the examples of lib/Transforms/*Passes.td, which quote a few lines of
// each. In `EXAMPLE: A => B`, the flags A give the IR before, and A then B give the IR after. The
// first flag of B is the pass that the example belongs to.

// EXAMPLE: => --block-set-target='target=sm_80 schedule={warps=2}'
// EXAMPLE: => --block-summarize-accesses
// EXAMPLE: => --block-merge-arguments
// EXAMPLE: => --block-lower-pointers
// EXAMPLE: => --block-check-offsets
// EXAMPLE: => --block-widen-offsets --canonicalize
func.func @copy(%x: !block.ptr<f32> {block.large}, %y: !block.ptr<f32> {block.equals = 0}, %row: i32, %n: i32) {
  %offset = arith.muli %row, %n : i32
  %at = block.addptr %x, %offset : !block.ptr<f32>, i32
  %value = block.load %at : !block.ptr<f32> -> f32
  block.store %y, %value : !block.ptr<f32>, f32
  return
}

// -----

// EXAMPLE: => --block-spread-promises
func.func @promise(%p: !block.ptr<f32>, %start: i32) -> !block.ptr<f32> {
  %unused = block.multiple_of %start, 16 : i32
  %at = block.addptr %p, %start : !block.ptr<f32>, i32
  return %at : !block.ptr<f32>
}

// -----

// EXAMPLE: => --block-carry-scalars --canonicalize
!pointers = tensor<80x!block.ptr<f32>>
func.func @advance(%first: !pointers, %x: tensor<80xf32>, %n: i32, %stride: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %steps = block.splat %stride : tensor<80xi32>
  %end = scf.for %k = %c0 to %n step %c1 iter_args(%at = %first) -> !pointers : i32 {
    block.store %at, %x : !pointers, tensor<80xf32>
    %next = block.addptr %at, %steps : !pointers, tensor<80xi32>
    scf.yield %next : !pointers
  }
  return
}

// -----

// EXAMPLE: => --block-widen-accumulators --canonicalize
!half = tensor<16x16xf16>
!wide = tensor<16x16xf32>
func.func @accumulate(%x: !half, %first: !half, %n: i32, %step: i32) -> !half {
  %sum = scf.for %k = %step to %n step %step iter_args(%acc = %first) -> !half : i32 {
    %wide = arith.extf %acc fastmath<contract> : !half to !wide
    %product = block.dot %x, %x, %wide ieee : !half, !half -> !wide
    %next = arith.truncf %product fastmath<contract> : !wide to !half
    scf.yield %next : !half
  }
  return %sum : !half
}

// -----

// EXAMPLE: => --block-test-alignment
!pointers = tensor<1024x!block.ptr<f32>>
func.func @loaded_pointer(%table: !block.ptr<i64>, %x: tensor<1024xf32>) {
  %address = block.load %table : !block.ptr<i64> -> i64
  %p = block.ptr_cast %address : i64 -> !block.ptr<f32>
  %i = block.arange : tensor<1024xi32>
  %bases = block.splat %p : !pointers
  %at = block.addptr %bases, %i : !pointers, tensor<1024xi32>
  block.store %at, %x : !pointers, tensor<1024xf32>
  return
}

// -----

// EXAMPLE: => --block-unwrap-indices --canonicalize
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
!offsets = tensor<64x64xi32>
!pointers = tensor<64x64x!block.ptr<f16>>
func.func @rows_wrap(%p: !block.ptr<f16> {block.divisibility = 16}, %top: i32, %m: i32, %n: i32) -> !acc {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %pitch = arith.constant dense<4096> : !offsets
  %zeros = arith.constant dense<0.0> : !acc
  %i = block.arange : tensor<64xi32>
  %tops = block.splat %top : tensor<64xi32>
  %ms = block.splat %m : tensor<64xi32>
  %rows = arith.addi %tops, %i : tensor<64xi32>
  %wrapped = arith.remsi %rows, %ms : tensor<64xi32>
  %down = block.expand_dims %wrapped axis 1 : tensor<64xi32> -> tensor<64x1xi32>
  %across = block.expand_dims %i axis 0 : tensor<64xi32> -> tensor<1x64xi32>
  %r = block.broadcast %down : tensor<64x1xi32> -> !offsets
  %c = block.broadcast %across : tensor<1x64xi32> -> !offsets
  %starts = arith.muli %r, %pitch : !offsets
  %offsets = arith.addi %starts, %c : !offsets
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zeros) -> !acc : i32 {
    %base = block.addptr %p, %k : !block.ptr<f16>, i32
    %bases = block.splat %base : !pointers
    %at = block.addptr %bases, %offsets : !pointers, !offsets
    %x = block.load %at : !pointers -> !tile
    %next = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %next : !acc
  }
  return %sum : !acc
}

// -----

// EXAMPLE: => --block-join-loads
!offsets = tensor<8x64xi32>
!pointers = tensor<8x64x!block.ptr<f16>>
!acc = tensor<16x16xf32>
func.func @halves(%a: !block.ptr<f16>, %i: !offsets, %j: !offsets, %rhs: tensor<64x16xf16>, %acc: !acc) -> !acc {
  %bases = block.splat %a : !pointers
  %p = block.addptr %bases, %i : !pointers, !offsets
  %q = block.addptr %bases, %j : !pointers, !offsets
  %x = block.load %p : !pointers -> tensor<8x64xf16>
  %y = block.load %q : !pointers -> tensor<8x64xf16>
  %joined = block.concat %x, %y axis 0 : tensor<8x64xf16>, tensor<8x64xf16> -> tensor<16x64xf16>
  %next = block.dot %joined, %rhs, %acc ieee : tensor<16x64xf16>, tensor<64x16xf16> -> !acc
  return %next : !acc
}

// -----

// EXAMPLE: => --block-shrink-loads --canonicalize
!pointers = tensor<48x!block.ptr<f32>>
func.func @runs_of_eight(%p: !block.ptr<f32>) -> tensor<48xf32> {
  %i = block.arange : tensor<48xi32>
  %eights = arith.constant dense<8> : tensor<48xi32>
  %group = arith.divsi %i, %eights : tensor<48xi32>
  %bases = block.splat %p : !pointers
  %at = block.addptr %bases, %group : !pointers, tensor<48xi32>
  %x = block.load %at : !pointers -> tensor<48xf32>
  return %x : tensor<48xf32>
}

// -----

// EXAMPLE: => --block-form-tiles --canonicalize
// EXAMPLE: => --block-analyze-accesses
!pointers = tensor<80x!block.ptr<f32>>
func.func @row(%p: !block.ptr<f32> {block.divisibility = 16}, %n: i32 {block.divisibility = 16}) -> tensor<80xf32> {
  %i = block.arange : tensor<80xi32>
  %ns = block.splat %n : tensor<80xi32>
  %inside = arith.cmpi slt, %i, %ns : tensor<80xi32>
  %bases = block.splat %p : !pointers
  %at = block.addptr %bases, %i : !pointers, tensor<80xi32>
  %x = block.load %at mask %inside : !pointers -> tensor<80xf32>
  return %x : tensor<80xf32>
}

// -----

// EXAMPLE: => --block-warn-overlap
func.func @rows_overlap(%p: !block.ptr<f32>, %from: !block.ptr<f32>) {
  %c1 = arith.constant 1 : i64
  %c48 = arith.constant 48 : i64
  %row = arith.constant 64 : i64
  %c4 = arith.constant 4 : i32
  %c64 = arith.constant 64 : i32
  %x = block.load_tile %from strides[%row, %c1] limits[%c4, %c64] : !block.ptr<f32> -> tensor<4x64xf32>
  block.store_tile %p, %x strides[%c48, %c1] limits[%c4, %c64] : !block.ptr<f32>, tensor<4x64xf32>
  return
}

// -----

// EXAMPLE: => --block-convert-to-linalg
// EXAMPLE: --block-convert-to-linalg => --block-fuse
func.func @subtract(%x: tensor<4x8xf32>, %top: tensor<4x1xf32>) -> tensor<4x8xf32> {
  %tops = block.broadcast %top : tensor<4x1xf32> -> tensor<4x8xf32>
  %y = arith.subf %x, %tops : tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}

// -----

// EXAMPLE: => --block-normalize-linalg
!tile = tensor<16x16xf16>
!acc = tensor<16x16xf32>
func.func @named(%out: tensor<16x16xi64>, %a: !tile, %b: !tile, %acc: !acc) {
  %c = linalg.matmul ins(%a, %b : !tile, !tile) outs(%acc : !acc) -> !acc
  block.store %out, %c : tensor<16x16xi64>, !acc
  return
}

// -----

// EXAMPLE: --block-convert-to-linalg => --block-prepare-for-gpu
func.func @reshape(%x: tensor<12x80xf32>) -> tensor<15x64xf32> {
  %y = block.reshape %x : tensor<12x80xf32> -> tensor<15x64xf32>
  return %y : tensor<15x64xf32>
}

// -----

// EXAMPLE: --block-to-linalg --block-plan-merging => --block-merge-iterations
func.func @short_tiles(%a: !block.ptr<f16> {block.divisibility = 16}, %c: !block.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c32 = arith.constant 32 : i32
  %c64 = arith.constant 64 : i32
  %c1 = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zero = arith.constant dense<0.0> : tensor<64x64xf32>
  %sum = scf.for %k = %c0 to %n step %c32 iter_args(%acc = %zero) -> tensor<64x64xf32> : i32 {
    %at = block.addptr %a, %k : !block.ptr<f16>, i32
    %lhs = block.load_tile %at strides[%row, %c1] limits[%c64, %c32] : !block.ptr<f16> -> tensor<64x32xf16>
    %rhs = block.load_tile %at strides[%c1, %row] limits[%c32, %c64] : !block.ptr<f16> -> tensor<32x64xf16>
    %next = block.dot %lhs, %rhs, %acc ieee : tensor<64x32xf16>, tensor<32x64xf16> -> tensor<64x64xf32>
    scf.yield %next : tensor<64x64xf32>
  }
  block.store_tile %c, %sum strides[%row, %c1] limits[%c64, %c64] : !block.ptr<f32>, tensor<64x64xf32>
  return
}

// -----

// EXAMPLE: --block-to-linalg => --block-plan-merging
// EXAMPLE: --block-to-linalg --block-plan-merging => --block-merge-programs
// EXAMPLE: --block-to-linalg => --block-lower-to-loops
func.func @tiny(%p: !block.ptr<f32> {block.divisibility = 16}) {
  %c1 = arith.constant 1 : i64
  %c128 = arith.constant 128 : i32
  %program = block.program_id 0
  %start = arith.muli %program, %c128 : i32
  %at = block.addptr %p, %start : !block.ptr<f32>, i32
  %x = block.load_tile %at strides[%c1] limits[%c128] : !block.ptr<f32> -> tensor<128xf32>
  %y = arith.negf %x : tensor<128xf32>
  block.store_tile %at, %y strides[%c1] limits[%c128] : !block.ptr<f32>, tensor<128xf32>
  return
}

// -----

// EXAMPLE: --block-set-target='schedule={warps=4}' --block-to-linalg --block-plan-schedule => --block-assign-layouts
// EXAMPLE: --block-set-target='schedule={warps=4}' --block-to-linalg --block-plan-schedule --block-assign-layouts => --block-distribute
// EXAMPLE: --block-set-target='schedule={warps=4}' --block-to-linalg --block-linalg-to-layouts --block-distribute => --block-outline-kernel
// EXAMPLE: --block-set-target='schedule={warps=4}' --block-to-linalg --block-linalg-to-gpu => --block-lower-to-nvvm
// EXAMPLE: --block-set-target='schedule={warps=4}' --block-to-linalg --block-linalg-to-gpu => --block-emulate-threads
func.func @negate(%p: !block.ptr<f32> {block.divisibility = 16}) {
  %c1 = arith.constant 1 : i64
  %c256 = arith.constant 256 : i32
  %x = block.load_tile %p strides[%c1] limits[%c256] : !block.ptr<f32> -> tensor<256xf32>
  %y = arith.negf %x : tensor<256xf32>
  block.store_tile %p, %y strides[%c1] limits[%c256] : !block.ptr<f32>, tensor<256xf32>
  return
}

// -----

// EXAMPLE: --block-set-target='schedule={warps=8,stages=3,producers=1,blocks=1,persistent=0}' --block-to-linalg => --block-plan-schedule
// EXAMPLE: --block-set-target='schedule={warps=8,stages=3,producers=1,blocks=1,persistent=0}' --block-to-linalg --block-plan-schedule => --block-select-mma
// EXAMPLE: --block-set-target='schedule={warps=8,stages=3,producers=1,blocks=1,persistent=0}' --block-to-linalg --block-plan-schedule --block-select-mma => --block-specialize
// EXAMPLE: --block-set-target='schedule={warps=8,stages=3,producers=1,blocks=1,persistent=0}' --block-to-linalg --block-plan-schedule --block-select-mma --block-specialize => --block-overlap-mma
// EXAMPLE: --block-set-target='multicast=true schedule={warps=8,stages=3,producers=1,blocks=1,persistent=1}' --block-to-linalg --block-plan-schedule --block-select-mma --block-specialize => --block-multicast
// EXAMPLE: --block-set-target='target=sm_80 schedule={warps=8,stages=3}' --block-to-linalg --block-plan-schedule --block-select-mma => --block-pipeline-loops
!f16 = !block.ptr<f16>
!acc = tensor<128x64xf32>
func.func @product(%a: !f16 {block.divisibility = 16}, %b: !f16 {block.divisibility = 16},
                   %out: !block.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %c128 = arith.constant 128 : i32
  %c1 = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zeros = arith.constant dense<0.0> : !acc
  %program = block.program_id 0
  %left = arith.muli %program, %c64 : i32
  %columns = block.addptr %b, %left : !f16, i32
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zeros) -> !acc : i32 {
    %at_a = block.addptr %a, %k : !f16, i32
    %at_b = block.addptr %columns, %k : !f16, i32
    %lhs = block.load_tile %at_a strides[%row, %c1] limits[%c128, %c64] : !f16 -> tensor<128x64xf16>
    %rhs = block.load_tile %at_b strides[%row, %c1] limits[%c64, %c64] : !f16 -> tensor<64x64xf16>
    %next = block.dot %lhs, %rhs, %acc ieee : tensor<128x64xf16>, tensor<64x64xf16> -> !acc
    scf.yield %next : !acc
  }
  %at = block.addptr %out, %left : !block.ptr<f32>, i32
  block.store_tile %at, %sum strides[%row, %c1] limits[%c128, %c64] : !block.ptr<f32>, !acc
  return
}

// -----

// EXAMPLE: --block-set-target='schedule={warps=4}' --block-to-linalg --block-plan-schedule --block-select-mma => --block-defer-sums
// EXAMPLE: --block-set-target='target=sm_80 schedule={warps=4,stages=2}' --block-to-linalg --block-plan-schedule --block-select-mma --block-pipeline-loops --block-assign-layouts => --block-prefetch-loads
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
!rows = tensor<64xf32>
func.func @row_sums(%p: !block.ptr<f16> {block.divisibility = 16}, %scales: !block.ptr<f32>,
                    %out: !block.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %c1 = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zeros = arith.constant dense<0.0> : !acc
  %none = arith.constant dense<0.0> : !rows
  %totals = scf.for %k = %c0 to %n step %c64 iter_args(%total = %none) -> !rows : i32 {
    %at = block.addptr %p, %k : !block.ptr<f16>, i32
    %x = block.load_tile %at strides[%row, %c1] limits[%c64, %c64] : !block.ptr<f16> -> !tile
    %at_scale = block.addptr %scales, %k : !block.ptr<f32>, i32
    %scale = block.load %at_scale : !block.ptr<f32> -> f32
    %factors = block.splat %scale : !acc
    %scores = block.dot %x, %x, %zeros ieee : !tile, !tile -> !acc
    %scaled = arith.mulf %scores, %factors : !acc
    %weights = math.exp2 %scaled : !acc
    %sums = block.reduce %weights axis 1 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      block.yield %c : f32
    } : !acc -> !rows
    %next = arith.addf %total, %sums fastmath<contract> : !rows
    scf.yield %next : !rows
  }
  block.store_tile %out, %totals strides[%c1] limits[%c64] : !block.ptr<f32>, !rows
  return
}

// -----

// EXAMPLE: --block-set-target='schedule={warps=4,stages=28,producers=1,blocks=1,persistent=0}' --block-to-linalg => --block-replan=passes=block-plan-schedule,block-select-mma,block-specialize,block-assign-layouts
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>
func.func @flipped(%p: !block.ptr<f16> {block.divisibility = 16}, %out: !block.ptr<f32>, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c64 = arith.constant 64 : i32
  %c1 = arith.constant 1 : i64
  %row = arith.constant 4096 : i64
  %zeros = arith.constant dense<0.0> : !acc
  %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zeros) -> !acc : i32 {
    %at = block.addptr %p, %k : !block.ptr<f16>, i32
    %x = block.load_tile %at strides[%row, %c1] limits[%c64, %c64] : !block.ptr<f16> -> !tile
    %next = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
    scf.yield %next : !acc
  }
  %flipped = block.slice %sum starts [63, 63] steps [-1, -1] : !acc -> !acc
  block.store_tile %out, %flipped strides[%row, %c1] limits[%c64, %c64] : !block.ptr<f32>, !acc
  return
}

// -----

// EXAMPLE: => --block-allocate-shared
// EXAMPLE: --block-allocate-shared => --block-insert-barriers
module attributes {block.launch = #block.launch<threads = 128>} {
  func.func @buffers(%x: i32, %true: i1) {
    %a = block.shared_alloc "a" bytes 4096 align 16
    block.touch write %a
    block.ptx.store %a, %x if %true : i32, i32
    block.touch read %a
    %y = block.ptx.load %a if %true else %x : i32, (i32) -> i32
    %b = block.shared_alloc "b" bytes 1024 align 16
    block.touch write %b
    block.ptx.store %b, %y if %true : i32, i32
    return
  }
}

// -----

// EXAMPLE: => --block-share-reciprocals
func.func @groups(%n: i32, %size: i32) {
  %c1 = arith.constant 1 : i32
  scf.for %i = %c1 to %n step %c1 : i32 {
    %group = arith.divui %i, %size : i32
    block.print "%d" (%group) : i32
  }
  return
}

// -----

// EXAMPLE: => --block-share-comparisons
func.func @sixth(%first: i32 {block.divisibility = 8}, %n: i32 {block.divisibility = 8}) -> i1 {
  %c5 = arith.constant 5 : i32
  %index = arith.addi %first, %c5 : i32
  %inside = arith.cmpi slt, %index, %n : i32
  return %inside : i1
}

// -----

// EXAMPLE: => --block-count-loops
// EXAMPLE: => --block-define-arith
// EXAMPLE: => --block-expand-arith=host=true
func.func @scalars(%n: i32, %step: i32, %x: bf16) -> (i32, f32) {
  %c0 = arith.constant 0 : i32
  scf.for %i = %c0 to %n step %step : i32 {
    block.print "%d" (%i) : i32
  }
  %quotient = arith.divui %n, %step : i32
  %wide = arith.extf %x : bf16 to f32
  return %quotient, %wide : i32, f32
}

// -----

// EXAMPLE: => --block-lower-to-host
func.func @kernel(%n: i32) {
  %program = block.program_id 0
  %sum = arith.addi %program, %n : i32
  return
}
