// Passes for a GPU, thread by thread. Passes.td includes this file.

def BlockDistribute : ModulePass<"distribute"> {
  let summary = "Rewrites the kernel as the scalar code of one thread";
  let description = [{
    Each block becomes the scalars that its layout gives to one thread, and each op the instructions
    that work on them. The pass places no buffers, and no barriers against hazards: it announces
    each use of memory by a `block.touch`, for the next two passes. It puts `block.launch` on the
    module.

    ```mlir
    // Before
    %x = block.load_tile ... #block.layout<reg = [2:1 d0], ...
    %y = linalg.generic ...
      arith.negf %in : f32
    // After
    %thread = gpu.thread_id x
    block.touch read root 0 ...
    %words:2 = block.ptx.load %address ...
    %y0 = arith.negf %x0 : f32
    %y1 = arith.negf %x1 : f32
    ```
  }];
}

def BlockShareComparisons : BlockPass<"share-comparisons"> {
  let summary = "Makes a thread's neighbouring indices take one comparison with an aligned bound";
  let description = [{
    A mask that also goes into arithmetic is computed for each element. If a thread's first index
    and the bound are both multiples of 8, its eight neighbours compare alike. Each is rounded down
    to the first, which leaves LLVM equal comparisons to merge.

    ```mlir
    // Before
    %index = arith.addi %first, %c5 : i32
    %inside = arith.cmpi slt, %index, %n : i32
    // After
    %zero = arith.constant 0 : i32
    %rounded = arith.addi %first, %zero : i32
    %inside = arith.cmpi slt, %rounded, %n : i32
    ```
  }];
  let statistics = [Statistic<"numRounded", "rounded", "Comparisons whose index was rounded">];
}

def BlockAllocateShared : ModulePass<"allocate-shared"> {
  let summary = "Places the buffers in shared memory, by their lifetimes";
  let description = [{
    A buffer lives until its last `block.touch`. From the largest on, each gets the lowest offset
    that is free for its whole life. If they do not fit, the error lists the buffers that are live
    together, with their source lines.

    ```mlir
    // Before
    %a = block.shared_alloc "a" bytes 4096 align 16
    block.touch read %a
    %b = block.shared_alloc "b" bytes 1024 align 16
    // After
    %a = block.shared_alloc "a" bytes 4096 align 16 at 0
    block.touch read %a
    %b = block.shared_alloc "b" bytes 1024 align 16 at 0
    ```
  }];
  let statistics = [Statistic<"numBytes", "bytes", "Bytes of shared memory">];
}

def BlockInsertBarriers : BlockPass<"insert-barriers"> {
  let summary = "Puts a barrier between any two touches of the same memory of which one writes";
  let description = [{
    Buffers must have their offsets, since two that share bytes are the same memory, as `%a` and
    `%b` are here. Where TMA makes one of the accesses, the barrier comes with a proxy fence or a
    wait. The touches are then removed.

    ```mlir
    // Before
    block.touch write %a
    block.ptx.store %a, ...
    block.touch read %a
    %y = block.ptx.load %a ...
    block.touch write %b
    block.ptx.store %b, ...
    // After
    block.ptx.store %a, ...
    gpu.barrier
    %y = block.ptx.load %a ...
    gpu.barrier
    block.ptx.store %b, ...
    ```
  }];
  let statistics = [Statistic<"numBarriers", "barriers", "Barriers in the kernel">];
}

def BlockOutlineKernel : ModulePass<"outline-kernel"> {
  let summary = "Makes the kernel a gpu.func in a gpu.module, where upstream's passes expect it";
  let description = [{
    The launch interface stays on the outer module.

    ```mlir
    // Before
    func.func @negate(...
    // After
    gpu.module @kernels {
      gpu.func @negate(...) kernel attributes {known_block_size = array<i32: 128, 1, 1>} {
    ```
  }];
}

def BlockLowerToNvvm : ModulePass<"lower-to-nvvm"> {
  let summary = "Lowers the ops that upstream's conversions do not know";
  let description = [{
    A load or store with no mask and no cache hint becomes LLVM's. The other `block.ptx` ops become
    inline assembly. The pass also takes the ops that upstream would lower to something slower, and
    gives the kernel the attributes of its launch.

    ```mlir
    // Before
    gpu.func @negate(...
      %words:2 = block.ptx.load %address ...
    // After
    gpu.module @kernels {
      llvm.func @negate(...) attributes {nvvm.kernel, nvvm.reqntid = array<i32: 128, 1, 1>} {
        %words = llvm.load %pointer {alignment = 8 : i64} : !llvm.ptr<1> -> vector<2xi32>
    ```
  }];
}

def BlockEmulateThreads : ModulePass<"emulate-threads"> {
  let summary = "Turns each GPU instruction into a call of the emulator";
  let description = [{
    An op's attributes and operands are stored in an array of 64-bit slots. The function of that
    op's name in `lib/Runtime/Emulator` leaves the results there. What remains is host code.

    ```mlir
    // Before
    %words:2 = block.ptx.load %address ...
    // After
    llvm.store %address, %slot : i64, !llvm.ptr
    llvm.call @blockdsl.emulator.block.ptx.load(%slots) ...
    %word = llvm.load %first_slot : !llvm.ptr -> i32
    ```
  }];
}
