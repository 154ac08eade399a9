// Passes for the host. Passes.td includes this file.

def BlockLowerToLoops : ModulePass<"lower-to-loops"> {
  let summary = "Turns each op on blocks into loops over the host's vectors";
  let description = [{
    A block gets a buffer on the stack, which is used again once the block is dead. Two kinds need
    none: a whole tile that nothing can change is read where it lies, and a map with one reader is
    computed by that reader. Products work on tiles of registers.

    ```mlir
    // Before
    %y = linalg.generic ... ins(%x : tensor<128xf32>) ...
      %negated = arith.negf %in : f32
    // After
    scf.for %i = %c0 to %c128 ...
      %in = llvm.load %source {alignment = 1 : i64} : !llvm.ptr -> vector<...xf32>
      %negated = arith.negf %in : vector<...xf32>
      llvm.store %negated, %target {alignment = 1 : i64} : vector<...xf32>, !llvm.ptr
    ```
  }];
  let options = [
    Option<"check", "check", "bool", "false", "Whether to show each access to the checker first">,
    Option<"vectorBytes", "vector-bytes", "int64_t", "0", "16, 32 or 64; 0 for this machine's">
  ];
  let statistics = [Statistic<"numBytes", "bytes", "Bytes of the stack">];
}

def BlockCountLoops : BlockPass<"count-loops"> {
  let summary = "Runs a loop by its trip count if its variable could overflow";
  let description = [{
    Upstream's lowering adds the step and then compares, which never ends if that sum overflows. A
    loop stays as it is if the ranges of its bound and its step rule that out.

    ```mlir
    // Before
    scf.for %i = %c0 to %n step %step : i32 {
    // After
    %more_trips = arith.divui %last, %step : i32
    scf.for unsigned %trip = %c0 to %trips step %c1 : i32 {
      %i = arith.muli %trip, %step : i32
    ```
  }];
}

def BlockShareReciprocals : BlockPass<"share-reciprocals"> {
  let summary = "Turns divisions by one integer into multiplications by its reciprocal";
  let description = [{
    A GPU has no instruction that divides integers, and a CPU has none for vectors. Where a loop
    divides by a 32-bit number that it does not change, or one block does so several times, the
    reciprocal is computed once. Its product is at most one less than the quotient, so one
    comparison makes it exact.

    ```mlir
    // Before
    %group = arith.divui %i, %size : i32
    // After
    %reciprocal = arith.divui %c-1_i32, %size : i32
    %low, %estimate = arith.mului_extended %i, %reciprocal : i32
    ```
  }];
  let statistics = [Statistic<"numDivisions", "divisions", "Divisions that became products">];
}

def BlockDefineArith : BlockPass<"define-arith"> {
  let summary = "Gives a value to the integer arithmetic that LLVM leaves undefined";
  let description = [{
    A kernel may divide by zero, shift too far or convert a float that is out of range, in elements
    that it then masks out. LLVM would conclude that the mask is true. So each such op gets a guard,
    unless the range of its operand shows that it needs none.

    ```mlir
    // Before
    %quotient = arith.divui %n, %divisor : i32
    // After
    %safe = arith.maxui %divisor, %c1 : i32
    %quotient = arith.divui %n, %safe : i32
    ```
  }];
}

def BlockExpandArith : BlockPass<"expand-arith"> {
  let summary = "Rewrites the scalar arithmetic that the target lacks or that would trap";
  let description = [{
    Arithmetic on 8-bit floats, and on the host that on bf16, is done in f32. A conversion that has
    no instruction becomes integer arithmetic. A fast f32 `exp` becomes `ex2.approx` on a GPU, and
    on the CPU a polynomial that LLVM can vectorise.

    ```mlir
    // Before
    %wide = arith.extf %x : bf16 to f32
    // After
    %bits = arith.bitcast %x : bf16 to i16
    %word = arith.extui %bits : i16 to i32
    %shifted = arith.shli %word, %c16 : i32
    %wide = arith.bitcast %shifted : i32 to f32
    ```
  }];
  let options = [Option<"host", "host", "bool", "false", "Whether the code will run on the host">];
}

def BlockLowerToHost : ModulePass<"lower-to-host"> {
  let summary = "Gives a kernel the host runtime's calling convention, and calls the C library";
  let description = [{
    Every kernel gets one signature: a pointer to its arguments, 64 bits each, and a pointer to the
    program's ids and the grid's extents. Prints, assertions and external functions become calls.

    ```mlir
    // Before
    func.func @kernel(%n: i32) {
      %program = block.program_id 0
    // After
    func.func @blockdsl.entry(%arguments: !llvm.ptr, %grid: !llvm.ptr) {
      %slot = llvm.load %at_n : !llvm.ptr -> i64
      %program = llvm.load %at_id : !llvm.ptr -> i32
    ```
  }];
}
