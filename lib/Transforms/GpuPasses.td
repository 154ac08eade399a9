// Passes for a GPU, while blocks are whole. Passes.td includes this file.

def BlockPrepareForGpu : BlockPass<"prepare-for-gpu"> {
  let summary =
    "Turns each reshape into a `block.convert`, and each reverse scan into a forward one";
  let description = [{
    Thread layouts cannot express these two forms. The conversion costs nothing if layouts are then
    found in which no element changes thread. The forward scan stands between two flips.

    ```mlir
    // Before
    %flat = tensor.collapse_shape %x ... into tensor<960xf32>
    %y = tensor.expand_shape %flat ... into tensor<15x64xf32>
    // After
    %y = block.convert %x : tensor<12x80xf32> -> tensor<15x64xf32>
    ```
  }];
}

def BlockPlanMerging : ModulePass<"plan-merging"> {
  let summary = "Chooses how many programs, and how many iterations of a loop, run as one";
  let description = [{
    A program that moves and computes very little takes less time than its block takes to start.
    Such programs are merged until each thread has whole vectors of their largest access, and so are
    programs whose dots are the work of one warp, or have too few rows for `wgmma`. Iterations are
    merged where tiles are short along K. On a GPU, what the user chose is kept. The pass only
    writes its choices on the module.

    ```mlir
    // Before
    %x = block.load_tile ... -> tensor<128xf32>
    // After
    module attributes {... block.choices = #block.choices<warps = 4, merge = 8, iterations = 1>} {
    ```
  }];
}

def BlockMergePrograms : ModulePass<"merge-programs"> {
  let summary = "Runs several programs as one, on larger blocks";
  let description = [{
    What differs between the programs gets a leading axis, and the rest is computed once. A mask says
    which programs are active: at the end of the grid, in a branch that only some take, and in a
    loop that some have left. The kernel gains three arguments, the extents of the user's grid.

    Programs that have dots must share one operand of each. The other operand and the result become
    wider instead, so that tiles stay tiles. The grid stays as it is: one program of each group does
    the work, and the others return at once. Where no proof says that neighbours share their right
    operands, each compares the few scalars that those depend on. A loop that they end at different
    times is cut in two, and its second part masks each program by itself.

    ```mlir
    // Before
    %x = block.load_tile %at ... -> tensor<128xf32>
    // After
    %first = arith.muli %block, %c8 : i32
    %x = block.load %addresses mask %active ... -> tensor<8x128xf32>
    ```
  }];
  let statistics = [Statistic<"numMerged", "merged", "Programs that run as one">];
}

def BlockMergeIterations : ModulePass<"merge-iterations"> {
  let summary = "Runs several iterations of a loop of dots as one, on tiles that are longer along K";
  let description = [{
    The loop must only accumulate its products, and the tiles of one iteration must lie beside those
    of the next. Where the last iteration has fewer left, the operands are zero in their place. The
    products are added in the same order as before.

    ```mlir
    // Before
    %lhs = block.load_tile %at ... -> tensor<64x32xf16>
    // After
    %lhs = block.load_tile %at ... -> tensor<64x64xf16>
    ```
  }];
  let statistics = [Statistic<"numLoops", "loops", "Loops whose iterations are merged">];
}

def BlockReplan : ModulePass<"replan"> {
  let summary =
    "Runs passes that plan and apply a schedule, and again with shallower rings until it fits";
  let description = [{
    The planner predicts the shared memory of rings and operands, but not that of conversions and
    reductions. If the result does not fit, this pass restores the module, raises the target's
    `reserved_bytes`, and runs `passes` again. A schedule that was written by hand is never changed.
    Here 28 slots leave no room to flip the result.

    ```mlir
    // Before
    module attributes {... #block.choices<warps = 4, stages = 28, ...
    // After
    module attributes {... #block.target<... reserved_bytes = ...
      %ring = block.ring tma depth 26 ...
    ```
  }];
  let options = [Option<"passes", "passes", "std::string", "", "The passes of one attempt">];
  let statistics = [Statistic<"numAttempts", "attempts", "Plans that were tried">];
}

def BlockPlanSchedule : ModulePass<"plan-schedule"> {
  let summary = "Chooses the whole schedule, and writes it on the IR as attributes";
  let description = [{
    This is the only pass that judges what pays; the next ones apply what it writes. It keeps the
    fields of `block.choices` that are given, and fills in the others. If the module has a
    `block.schedule` already, it only plans the dots that have no plan.

    ```mlir
    // Before
    %lhs = block.load_tile ...
    %next = linalg.contract ...
    // After
    module attributes {... #block.schedule<warps = 8, producer_warps = 4, ...
      %lhs = block.load_tile ... block.feed = #block.feed<ring = 0, kind = tma, depth = 3> ...
      %next = linalg.contract ... #block.dot_plan<kind = warpgroup, warps = [8, 1]> ...
    ```
  }];
}

def BlockSelectMma : BlockPass<"select-mma"> {
  let summary = "Turns each product into the `block.mma` that its plan describes";
  let description = [{
    Each product needs a `block.dot_plan`. An operand that the plan does not keep in registers is
    converted to a tile in shared memory. A plan that the hardware cannot follow is an error. Where
    that saves converting another product's result, both tf32 operands are reordered along K.

    ```mlir
    // Before
    %next = linalg.contract ... #block.dot_plan<kind = warpgroup, warps = [8, 1]> ...
    // After
    %a = block.convert %lhs : tensor<128x64xf16> -> tensor<128x64xf16, #block.shared<...
    %b = block.convert %rhs ...
    %next = block.mma warpgroup %a, %b, %acc warps [8, 1] ...
    ```
  }];
  let statistics = [
    Statistic<"numWgmma", "wgmma", "Products that use wgmma">,
    Statistic<"numMmaSync", "mma-sync", "Products that use mma.sync">,
    Statistic<"numFma", "fma", "Products that use FMA">
  ];
}

def BlockDeferSums : BlockPass<"defer-sums"> {
  let summary =
    "Keeps a loop's running row sums of a dot's result apart by lane, until the loop ends";
  let description = [{
    Four lanes share each row of a dot's result, so a row sum needs shuffles. If the loop only adds
    the sums to a total, which it may also scale by `exp(old maximum - new maximum)`, each lane
    keeps a total of its own. The shuffles then run once, after the loop.

    ```mlir
    // Before
    %totals = scf.for ... -> (tensor<64xf32>) ...
      %sums = linalg.reduce ins(%weights : tensor<64x64xf32>) ...
    // After
    %by_lane = scf.for ... -> (tensor<64x4xf32>) ...
      %split = block.convert %weights : tensor<64x64xf32> -> tensor<64x8x4x2xf32>
    %totals = linalg.reduce ins(%by_lane : tensor<64x4xf32>) ...
    ```
  }];
  let statistics = [Statistic<"numDeferred", "deferred", "Sums that wait for their loop's end">];
}

def BlockSpecialize : ModulePass<"specialize"> {
  let summary =
    "Gives the schedule's feeds to producer warps, and loops over programs if it says so";
  let description = [{
    This is warp specialisation. Each load with a `block.feed` of kind `tma` or `async` becomes a
    push into a ring, and its users get a pop. The kernel is then sliced in two: what the pushes
    need, and what everything else does. A feed that would change the kernel's meaning is an error.
    If the schedule says so, both slices get a `block.meet` on each side of every store, and take
    their programs from `block.next_turn`.

    ```mlir
    // Before
    scf.for ...
      %lhs = block.load_tile ... #block.feed<ring = 0, kind = tma, depth = 3> ...
      %next = block.mma ...
    // After
    %ring = block.ring tma depth 3 ...
    block.specialize consumer {
      scf.for ...
        %lhs = block.pop %ring ...
        %next = block.mma ...
        block.release %ring ...
    } producer warps 4 {
      scf.for ...
        %tile = block.load_tile ...
        block.push %ring, %tile ...
    ```
  }];
  let statistics = [Statistic<"numRings", "rings", "Rings that producers fill">];
}

def BlockMulticast : ModulePass<"multicast"> {
  let summary =
    "Lets the two blocks of a cluster share a TMA load whenever their tiles are the same";
  let description = [{
    The two blocks run neighbouring programs. Once for each program, the producer tests whether its
    partner will load the same tiles. If so, each block copies half of every tile to both, and a
    slot is free when both have released it.

    ```mlir
    // Before
    block.release %ring : ...
    block.push %ring, %tile : ...
    // After
    block.release %ring paired %has_partner : ...
    %partner = arith.xori %program, %c1 : i32
    block.push %ring, %tile shared %same_tile : ...
    ```
  }];
}

def BlockPipelineLoops : BlockPass<"pipeline-loops"> {
  let summary = "Copies the loads that feed a loop's dots some iterations ahead, by cp.async";
  let description = [{
    This is software pipelining, for the loads with a `block.feed` of kind `inline`. The warps that
    compute fill the rings themselves, `depth - 1` iterations ahead. Each copy stands behind a test
    of whether its iteration exists.

    ```mlir
    // Before
    scf.for ...
      %lhs = block.load_tile ... #block.feed<ring = 0, kind = inline, depth = 3> ...
      %next = block.mma ...
    // After
    %ring = block.ring inline depth 3 ...
    block.push %ring, %first ...
    block.push %ring, %second ...
    scf.for ...
      nvvm.cp.async.wait.group 1
      gpu.barrier
      block.push %ring, %two_ahead ...
      %lhs = block.pop %ring ...
      %next = block.mma ...
    ```
  }];
  let statistics = [Statistic<"numRings", "rings", "Rings that loops fill themselves">];
}

def BlockOverlapMma : BlockPass<"overlap-mma"> {
  let summary = "Makes wgmma asynchronous, and waits for each as late as it can";
  let description = [{
    Dots that only accumulate stay in flight across iterations, of which the first is peeled. Where
    a loop's second dot consumes what is computed from its first, and the loop's plan allows, the
    second is delayed to run beside the next such computation. A tile is released only once the dot
    that reads it has finished. A dot keeps its `padding` only in a loop's last iteration.

    ```mlir
    // Before
    %sum = scf.for ...
      %next = block.mma warpgroup %lhs, %rhs, %acc ...
      block.release %ring ...
    // After
    %first = block.mma async warpgroup %first_lhs, %first_rhs, %zeros ...
    %running = scf.for ...
      %next = block.mma async warpgroup %lhs, %rhs, %acc ...
      nvvm.wgmma.wait.group.sync.aligned 1
      block.release %ring ...
    %sum = block.mma_wait %running pending 0 ...
    ```
  }];
  let statistics = [
    Statistic<"numDelayed", "delayed", "Loops whose last dot runs into the next iteration">
  ];
}

def BlockAssignLayouts : BlockPass<"assign-layouts"> {
  let summary = "Gives each block a register layout, with a conversion wherever two disagree";
  let description = [{
    Dots choose their layouts first, then memory accesses, and each choice spreads through indexing
    maps and loops. Where two choices meet, index arithmetic is computed again, and any other block
    gets a `block.convert`.

    ```mlir
    // Before
    %x = block.load_tile ... -> tensor<256xf32>
    // After
    %x = block.load_tile ...
        -> tensor<256xf32, #block.layout<reg = [2:1 d0], lane = [32:2 d0], warp = [4:64 d0]>>
    ```
  }];
  let statistics = [Statistic<"numConversions", "conversions", "Conversions in the kernel">];
}

def BlockPrefetchLoads : BlockPass<"prefetch-loads"> {
  let summary = "Makes the loads that remain in a loop of dots one iteration early, into registers";
  let description = [{
    A load qualifies if nothing in its loop may write what it reads, and its address needs no other
    load. The loop's `block.loop_plan` says how many registers the results may take.

    ```mlir
    // Before
    scf.for ... iter_args(%total = %zeros) ...
      %scale = block.load %at ... -> f32
    // After
    %first = scf.if %runs_at_all -> (f32) {
      block.load ...
    scf.for ... iter_args(%total = %zeros, %scale = %first) ...
      %next_scale = scf.if %has_next -> (f32) {
        block.load ...
    ```
  }];
  let statistics = [Statistic<"numLoads", "loads", "Loads that run an iteration early">];
}
