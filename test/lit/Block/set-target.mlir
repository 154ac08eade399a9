// RUN: blockdsl-opt %s --block-set-target | FileCheck %s
// RUN: blockdsl-opt %s --block-set-target='target=sm_86 num-warps=12 num-stages=5 tma=false multicast=true' \
// RUN:   | FileCheck %s --check-prefix=OPTIONS
// RUN: not blockdsl-opt %s --block-set-target=target=sm_70 2>&1 | FileCheck %s --check-prefix=TARGET
// RUN: not blockdsl-opt %s --block-set-target=num-warps=33 2>&1 | FileCheck %s --check-prefix=RANGE
// RUN: not blockdsl-opt %s --block-set-target=num-stages=-1 2>&1 | FileCheck %s --check-prefix=RANGE
// RUN: blockdsl-opt %s --block-set-target='schedule={warps=8,producers=0}' | FileCheck %s --check-prefix=CHOICES
// RUN: not blockdsl-opt %s --block-set-target='schedule={wraps=8}' 2>&1 | FileCheck %s --check-prefix=MISSPELT

// CHOICES: block.choices = #block.choices<warps = 8, producers = 0>
// MISSPELT: error: in the option `schedule`, {{.+}}wraps

// CHECK: module attributes {block.target = #block.target<chip = "sm_90", num_warps = 4, num_stages = 3>}

// OPTIONS: #block.target<chip = "sm_86", num_warps = 12, num_stages = 5, tma = false, multicast = true>
// TARGET: error: unknown target 'sm_70': use cpu, sm_80, sm_86, sm_89, sm_90
// RANGE: error: num_warps must be from 1 to 32, and num_stages 0 or more

func.func private @helper(%x: tensor<8xi32>) -> tensor<8xi32> {
  return %x : tensor<8xi32>
}

func.func @kernel() {
  %i = block.arange : tensor<8xi32>
  %j = call @helper(%i) : (tensor<8xi32>) -> tensor<8xi32>
  return
}
