// RUN: blockdsl-opt %s --block-allocate-shared --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: shared_bytes = 4096
// CHECK: "first" {{.+}} at 0
// CHECK: "second" {{.+}} at 0
module attributes {block.launch = #block.launch<threads = 128>} {
  func.func @one_after_the_other() {
    %first = block.shared_alloc "first" bytes 4096 align 16
    block.touch read %first
    %second = block.shared_alloc "second" bytes 1024 align 16
    block.touch read %second
    return
  }
}

// -----

// CHECK-LABEL: shared_bytes = 2560
// CHECK: "aligned" {{.+}} at 2048
// CHECK: "large" {{.+}} at 0
module attributes {block.launch = #block.launch<threads = 128>} {
  func.func @both_at_once() {
    %aligned = block.shared_alloc "aligned" bytes 512 align 1024
    %large = block.shared_alloc "large" bytes 1040 align 16
    block.touch read %large
    block.touch read %aligned
    return
  }
}

// -----

// The next iteration reads the outer buffer again.
// CHECK-LABEL: shared_bytes = 3072
// CHECK: "outer" {{.+}} at 0
// CHECK: "inner" {{.+}} at 2048
// CHECK: "later" {{.+}} at 0
module attributes {block.launch = #block.launch<threads = 128>} {
  func.func @alive_through_a_loop(%n: i32, %step: i32) {
    %outer = block.shared_alloc "outer" bytes 2048 align 16
    scf.for %k = %step to %n step %step : i32 {
      block.touch read %outer
      %inner = block.shared_alloc "inner" bytes 1024 align 16
      block.touch write %inner
    }
    %later = block.shared_alloc "later" bytes 1024 align 16
    return
  }
}

// -----

// CHECK-LABEL: shared_bytes = 1072
// CHECK: "earlier" {{.+}} at 0
// CHECK: "mbarriers" {{.+}} at 1024
module attributes {block.launch = #block.launch<threads = 128>} {
  func.func @permanent() {
    %earlier = block.shared_alloc "earlier" bytes 1024 align 16
    block.touch read %earlier
    %barriers = block.shared_alloc permanent "mbarriers" bytes 48 align 8
    return
  }
}

// -----

module attributes {block.target = #block.target<chip = "sm_89", num_warps = 4, num_stages = 3>} {
  func.func @out_of_resources() {
    %a = block.shared_alloc "one operand" bytes 65536 align 16
    // expected-error-re @below {{out of resources: the kernel needs 131072 bytes of shared memory, and the target has 101376. It holds:{{.+}}65536 bytes for one operand{{.+}}65536 bytes for the other}}
    %b = block.shared_alloc "the other" bytes 65536 align 16
    block.touch read %a
    return
  }
}
