// Which loads the planner gives a ring, how deep it is, and who fills it.

// RUN: blockdsl-opt %s --block-to-linalg --block-plan-schedule --split-input-file \
// RUN:   --verify-diagnostics | FileCheck %s

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// The choice is only written down: the ops are those that came in.
// CHECK: block.schedule = #block.schedule<warps = 4, producer_warps = 1, persistent = true,
// CHECK-SAME: predicted_registers = {{[0-9]+}}, predicted_bytes = {{[0-9]+}}>
// CHECK-LABEL: func @by_tma
// CHECK-NOT: block.{{(ring|specialize|convert)}}
// CHECK: scf.for
// CHECK:   block.load_tile {{.+}} block.feed = #block.feed<ring = 0, kind = tma, depth = 3>
// CHECK:   linalg.contract {{.+}}block.dot_plan = #block.dot_plan<kind = warpgroup, warps = [4, 1]>
// CHECK: } {block.loop_plan = #block.loop_plan<
// CHECK: block.store_tile {{.+}} block.tma_buffers = 2
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1, persistent = 1>} {
  func.func @by_tma(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// The search itself tries no such depth.
// CHECK-LABEL: func @loop_asks_for_stages
// CHECK: kind = tma, depth = 7>
module attributes {block.choices = #block.choices<warps = 4, producers = 1>} {
  func.func @loop_asks_for_stages(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    } {block.num_stages = 7}
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Thirty-two tiles of 8 KiB do not fit.
// CHECK-LABEL: func @too_many_stages
// CHECK: kind = tma, depth = {{2[0-9]}}>
module attributes {block.choices = #block.choices<warps = 4, stages = 32, producers = 1>} {
  func.func @too_many_stages(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK: producer_warps = 4
// CHECK-LABEL: func @unaligned_stride
// CHECK: kind = async
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @unaligned_stride(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                              %stride: i64 {block.divisibility = 2}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      // expected-remark @below {{this load uses cp.async and not TMA: its rows are not known to start and end at multiples of 16 bytes}}
      %x = block.load_tile %at strides[%stride, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK: producer_warps = 1
// CHECK-LABEL: func @stride_from_memory
// CHECK: kind = tma
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @stride_from_memory(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                %strides: !block.ptr<i64>) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %loaded = block.load %strides : !block.ptr<i64> -> i64
    %stride = block.multiple_of %loaded, 16 : i64
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%stride, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK: producer_warps = 4
// CHECK-LABEL: func @residual_mask
// CHECK: kind = async
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @residual_mask(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                           %rows: tensor<64x1xi1>) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %mask = block.broadcast %rows : tensor<64x1xi1> -> tensor<64x64xi1>
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      // expected-remark @below {{this load uses cp.async and not TMA: its mask is more than an upper bound on each axis}}
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] mask %mask : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK: producer_warps = 4
// CHECK-LABEL: func @either_of_two_arguments
// CHECK: kind = async
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @either_of_two_arguments(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                   %second: !f16 {block.divisibility = 16}, %which: i1) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %chosen = arith.select %which, %in, %second : !f16
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %chosen, %k : !f16, i32
      // expected-remark @below {{this load uses cp.async and not TMA: its addresses neither derive from one argument nor are loaded from one}}
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK: producer_warps = 4
// CHECK-LABEL: func @tma_turned_off
// CHECK: kind = async
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>,
                   block.target = #block.target<chip = "sm_90", num_warps = 4, num_stages = 3, tma = false>} {
  func.func @tma_turned_off(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      // expected-remark @below {{this load uses cp.async and not TMA: the target or this launch's strides do not allow it}}
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// A TMA store finishes late, so nothing may depend on it.
// CHECK-LABEL: func @result_is_read_back
// CHECK: kind = tma
// CHECK-NOT: block.tma_buffers
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @result_is_read_back(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    %first = block.load %out : !f32 -> f32
    %wide = arith.extf %first : f32 to f64
    block.print "%f" (%wide) : f64
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @loops_share_a_ring
// CHECK-COUNT-2: #block.feed<ring = 0,
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @loops_share_a_ring(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %half = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %half) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK: producer_warps = 1
// CHECK-LABEL: func @vector_joins_the_tiles
// CHECK: #block.feed<ring = 0, kind = tma{{.+}} -> tensor<64x64xf16>
// CHECK: #block.feed<ring = 1, kind = tma{{.+}} -> tensor<64xf32>
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @vector_joins_the_tiles(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                    %scales: !f32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %from = block.addptr %scales, %k : !f32, i32
      %vector = block.load_tile %from strides[%unit] limits[%c64] : !f32 -> tensor<64xf32>
      %line = block.expand_dims %vector axis 0 : tensor<64xf32> -> tensor<1x64xf32>
      %scale = block.broadcast %line : tensor<1x64xf32> -> !acc
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      %next = arith.mulf %d, %scale : !acc
      scf.yield %next : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// The tiles keep their one producer warp, which could not copy this vector.
// CHECK: producer_warps = 1
// CHECK-LABEL: func @strided_vector_stays_a_load
// CHECK: block.feed{{.+}} -> tensor<64x64xf16>
// CHECK-NOT: block.feed
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @strided_vector_stays_a_load(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                         %scales: !f32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %from = block.addptr %scales, %k : !f32, i32
      %vector = block.load_tile %from strides[%row] limits[%c64] : !f32 -> tensor<64xf32>
      %line = block.expand_dims %vector axis 0 : tensor<64xf32> -> tensor<1x64xf32>
      %scale = block.broadcast %line : tensor<1x64xf32> -> !acc
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      %next = arith.mulf %d, %scale : !acc
      scf.yield %next : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// One store is to another argument, and one comes after the last load.
// CHECK-LABEL: func @stores_that_do_not_matter
// CHECK: kind = tma
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @stores_that_do_not_matter(%in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
                                       %count: !block.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    block.store %count, %n : !block.ptr<i32>, i32
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %ones = arith.constant dense<1.0> : !tile
    block.store_tile %in, %ones strides[%row, %unit] limits[%c64, %c64] : !f16, !tile
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Producers that wait at the store can load the count for themselves.
// CHECK: #block.schedule<{{.*}}producer_warps = 1, {{.*}}meets_at_stores = true>
// CHECK-LABEL: func @count_is_overwritten
// CHECK: kind = tma
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @count_is_overwritten(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
      %count: !block.ptr<i32>) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %end = block.load %count : !block.ptr<i32> -> i32
    %sum = scf.for %k = %c0 to %end step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    block.store %count, %c0 : !block.ptr<i32>, i32
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Of the tiles after the loop, only the first has the result's shape and suits TMA.
// CHECK-LABEL: func @addend
// CHECK: ring = 0, kind = tma, depth = 3>
// CHECK: block.load_tile {{.+}}ring = 1, kind = tma, depth = 1>
// CHECK-NOT: block.feed
// CHECK: return
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @addend(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
      %c: !f32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %addend = block.load_tile %c strides[%row, %unit] limits[%c64, %c64] : !f32 -> !acc
    %odd = arith.constant 4097 : i64
    %unaligned = block.load_tile %c strides[%odd, %unit] limits[%c64, %c64] : !f32 -> !acc
    %half = block.load_tile %c strides[%row, %unit] limits[%c64, %c64] : !f32 -> tensor<32x64xf32>
    %first = arith.addf %sum, %addend : !acc
    %second = arith.addf %first, %unaligned : !acc
    block.store_tile %out, %second strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    block.store_tile %out, %half strides[%row, %unit] limits[%c64, %c64] : !f32, tensor<32x64xf32>
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @addend_is_stored_first
// CHECK: kind = tma, depth = 3>
// CHECK-NOT: block.feed
// CHECK: return
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @addend_is_stored_first(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    block.store_tile %out, %sum strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    %addend = block.load_tile %out strides[%row, %unit] limits[%c64, %c64] : !f32 -> !acc
    %total = arith.addf %sum, %addend : !acc
    block.store_tile %out, %total strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// The loop gives up slots for an addend, but keeps four.
// CHECK-LABEL: func @addend_takes_slots
// CHECK: kind = tma, depth = 4>
// CHECK: kind = tma, depth = 1>
module attributes {block.choices = #block.choices<warps = 4, stages = 6, producers = 1, blocks = 4>} {
  func.func @addend_takes_slots(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
      %c: !f32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %addend = block.load_tile %c strides[%row, %unit] limits[%c64, %c64] : !f32 -> !acc
    %total = arith.addf %sum, %addend : !acc
    block.store_tile %out, %total strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @no_room_for_an_addend
// CHECK: kind = tma, depth = 5>
// CHECK-NOT: block.feed
// CHECK: return
module attributes {block.choices = #block.choices<warps = 4, stages = 6, producers = 1, blocks = 5>} {
  func.func @no_room_for_an_addend(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
      %c: !f32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %addend = block.load_tile %c strides[%row, %unit] limits[%c64, %c64] : !f32 -> !acc
    %total = arith.addf %sum, %addend : !acc
    block.store_tile %out, %total strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// CHECK-LABEL: func @addends_are_declined
// CHECK: #block.feed<ring = 0, kind = tma, depth = 3>
// CHECK-NOT: block.feed
// CHECK: return
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1, addends = 0>} {
  func.func @addends_are_declined(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32,
      %c: !f32 {block.divisibility = 16}) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %addend = block.load_tile %c strides[%row, %unit] limits[%c64, %c64] : !f32 -> !acc
    %total = arith.addf %sum, %addend : !acc
    block.store_tile %out, %total strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// A load that is made once takes the depth of the ring that it joins.
// CHECK-LABEL: func @peeled_step_shares_the_ring
// CHECK: #block.feed<ring = 0, kind = tma, depth = 3>
// CHECK: #block.feed<ring = 0, kind = tma, depth = 3>
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @peeled_step_shares_the_ring(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %end = block.addptr %in, %c64 : !f16, i32
    %y = block.load_tile %end strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %total = block.dot %y, %y, %sum ieee : !tile, !tile -> !acc
    block.store_tile %out, %total strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// One dot needs both tiles, so only one can have the loop's ring.
// CHECK-LABEL: func @two_later_tiles_at_one_time
// CHECK: #block.feed<ring = 0, kind = tma, depth = 3>
// CHECK: #block.feed<ring = 0, kind = tma, depth = 3>
// CHECK: #block.feed<ring = 1, kind = tma, depth = 1>
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @two_later_tiles_at_one_time(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %end = block.addptr %in, %c64 : !f16, i32
    %y = block.load_tile %end strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %z = block.load_tile %in strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %total = block.dot %y, %z, %sum ieee : !tile, !tile -> !acc
    block.store_tile %out, %total strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}

// -----

!f16 = !block.ptr<f16>
!f32 = !block.ptr<f32>
!tile = tensor<64x64xf16>
!acc = tensor<64x64xf32>

// Slots are released in order, so this tile would stop the loop's ring.
// CHECK-LABEL: func @tile_is_held_across_the_loop
// CHECK: #block.feed<ring = 0, kind = tma, depth = 1>
// CHECK: #block.feed<ring = 1, kind = tma, depth = 3>
module attributes {block.choices = #block.choices<warps = 4, stages = 3, producers = 1>} {
  func.func @tile_is_held_across_the_loop(
      %in: !f16 {block.divisibility = 16}, %out: !f32 {block.divisibility = 16}, %n: i32) {
    %c0 = arith.constant 0 : i32
    %c64 = arith.constant 64 : i32
    %unit = arith.constant 1 : i64
    %row = arith.constant 4096 : i64
    %zero = arith.constant dense<0.0> : !acc
    %end = block.addptr %in, %c64 : !f16, i32
    %y = block.load_tile %end strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
    %sum = scf.for %k = %c0 to %n step %c64 iter_args(%acc = %zero) -> !acc : i32 {
      %at = block.addptr %in, %k : !f16, i32
      %x = block.load_tile %at strides[%row, %unit] limits[%c64, %c64] : !f16 -> !tile
      %d = block.dot %x, %x, %acc ieee : !tile, !tile -> !acc
      scf.yield %d : !acc
    }
    %total = block.dot %y, %y, %sum ieee : !tile, !tile -> !acc
    block.store_tile %out, %total strides[%row, %unit] limits[%c64, %c64] : !f32, !acc
    return
  }
}
