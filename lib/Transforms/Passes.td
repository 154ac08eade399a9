// The passes, in the order in which the pipelines run them.
//
// Each description gives the pass's rule and an example. The examples are lines of real input and
// output, with values renamed and `...` for what is left out. Their whole programs are in
// test/python/compiler/pass_examples.mlir, and a test holds them to what the passes print.

include "mlir/Pass/PassBase.td"

// A pass that may create ops of any dialect that the compiler uses.
class BlockPass<string flag, string anchor = ""> : Pass<"block-" # flag, anchor> {
  list<string> allDialects = [
    "arith::ArithDialect", "block::BlockDialect", "gpu::GPUDialect", "linalg::LinalgDialect",
    "LLVM::LLVMDialect", "math::MathDialect", "memref::MemRefDialect", "NVVM::NVVMDialect",
    "scf::SCFDialect", "tensor::TensorDialect", "vector::VectorDialect"
  ];
  let dependentDialects = allDialects;
}
class ModulePass<string flag> : BlockPass<flag, "::mlir::ModuleOp">;

//===----------------------------------------------------------------------===//
// From the block dialect to linalg
//===----------------------------------------------------------------------===//

def BlockSetTarget : ModulePass<"set-target"> {
  let summary = "Checks that a module is one kernel, and records what to compile it for";
  let description = [{
    Every pipeline starts here. The module must have one public function, with scalar arguments and
    no results, and only the ops and types that the front end writes. Later passes rely on that.

    ```mlir
    // Before
    module {
    // After
    module attributes {block.choices = #block.choices<warps = 2>,
                       block.target = #block.target<chip = "sm_80", ...>} {
    ```
  }];
  let options = [
    Option<"target", "target", "std::string", "\"sm_90\"", "cpu, or a GPU such as sm_80">,
    Option<"numWarps", "num-warps", "int64_t", "4", "A hint of the warps that compute, 1 to 32">,
    Option<"numStages", "num-stages", "int64_t", "3", "A hint of the slots in a ring">,
    Option<"tma", "tma", "bool", "true", "Whether the kernel may take tensor maps">,
    Option<"multicast", "multicast", "bool", "false",
           "Whether pairs of blocks may share their loads">,
    Option<"schedule", "schedule", "std::string", "", "Fields of #block.choices, as in {warps=8}">
  ];
}

def BlockSpreadPromises : BlockPass<"spread-promises"> {
  let summary = "Makes each promise about a value hold for all its later uses";
  let description = [{
    A kernel often makes a promise as a statement, and goes on using the value that it is about.
    Those later uses get the promise's result instead, which is where the analyses look.

    ```mlir
    // Before
    %unused = block.multiple_of %start, 16 : i32
    %at = block.addptr %p, %start ...
    // After
    %aligned = block.multiple_of %start, 16 : i32
    %at = block.addptr %p, %aligned ...
    ```
  }];
  let options = [Option<"check", "check", "bool", "false", "Whether to assert each promise too">];
}

def BlockSummarizeAccesses : ModulePass<"summarize-accesses"> {
  let summary = "Records which arguments the kernel may read and write through";
  let description = [{
    The launcher needs to know which arrays a launch may change. Each access is traced back to the
    arguments that its addresses derive from. In doubt, an argument counts as read and written.

    ```mlir
    // Before
    %value = block.load %at ...
    block.store %y, %value ...
    // After
    module attributes {block.arrays = #block.arrays<read = [0], written = [1]>} {
    ```
  }];
}

def BlockMergeArguments : BlockPass<"merge-arguments"> {
  let summary = "Uses one argument in place of another that has the same address";
  let description = [{
    A kernel that works in place gets one pointer twice, which the launch marks by `block.equals`.
    With one value for both, a thread visibly stores where it loaded, and needs no barrier between.

    ```mlir
    // Before
    func.func @copy(%x: !block.ptr<f32> ..., %y: !block.ptr<f32> {block.equals = 0 : i64}, ...
      block.store %y, %value ...
    // After
    block.store %x, %value ...
    ```
  }];
}

def BlockWidenOffsets : BlockPass<"widen-offsets"> {
  let summary = "Computes offsets in 64 bits if an array of the launch is too large for 32";
  let description = [{
    If an argument is marked `block.large`, the 32-bit sums and products that feed addresses are
    made in 64 bits, and so are comparisons of them. Any other use still gets the low 32 bits.

    ```mlir
    // Before
    %offset = arith.muli %row, %n : i32
    %at = block.addptr %x, %offset : !block.ptr<f32>, i32
    // After
    %offset = arith.muli %wide_row, %wide_n : i64
    %at = block.addptr %x, %offset : !block.ptr<f32>, i64
    ```
  }];
}

def BlockCheckOffsets : BlockPass<"check-offsets"> {
  let summary =
    "Makes each address whose 32-bit offset overflowed recognisable to a checked launch";
  let description = [{
    The sums and products of each offset are repeated in 64 bits. Where the two results differ, the
    address moves by 2^58 bytes, and the checker reports an overflow.

    ```mlir
    // Before
    %offset = arith.muli %row, %n : i32
    %at = block.addptr %x, %offset ...
    // After
    %exact = arith.muli %wide_row, %wide_n : i64
    %offset = arith.muli %row, %n : i32
    %actual = arith.extsi %offset : i32 to i64
    %same = arith.cmpi eq, %actual, %exact : i64
    %marked = arith.select %same, %actual, %far : i64
    %at = block.addptr %x, %marked ...
    ```
  }];
}

def BlockCarryScalars : BlockPass<"carry-scalars"> {
  let summary = "Carries a scalar through a loop in place of a block that advances uniformly";
  let description = [{
    If a loop adds the same amount to every element of a block of pointers or integers, it carries
    only the sum of those amounts. The block's affine form then stays visible inside the loop.

    ```mlir
    // Before
    scf.for ... iter_args(%at = %first) -> (tensor<80x!block.ptr<f32>>) ...
      %next = block.addptr %at, %steps ...
    // After
    scf.for ... iter_args(%offset = %c0) -> (i64) ...
      %offsets = block.splat %offset : tensor<80xi64>
      %at = block.addptr %first, %offsets ...
      %next = arith.addi %offset, %step : i64
    ```
  }];
}

def BlockWidenAccumulators : BlockPass<"widen-accumulators"> {
  let summary = "Carries a dot's 16-bit accumulator through its loop in f32, and rounds it once";
  let description = [{
    Dots accumulate in f32, so the front end puts conversions around a dot with a 16-bit
    accumulator, and marks them `contract`. They move out of a loop that does nothing else with the
    accumulator. A conversion that the kernel's author wrote stays where it is.

    ```mlir
    // Before
    scf.for ... -> (tensor<16x16xf16>) ...
      %wide = arith.extf %acc fastmath<contract> ...
      %product = block.dot %x, %x, %wide ...
      %next = arith.truncf %product fastmath<contract> ...
    // After
    %wide = arith.extf %first ...
    %sum = scf.for ... -> (tensor<16x16xf32>) ...
      %next = block.dot %x, %x, %acc ...
    %rounded = arith.truncf %sum ...
    ```
  }];
}

def BlockTestAlignment : BlockPass<"test-alignment"> {
  let summary = "Gives an access a wide version, for when loaded pointers and strides are aligned";
  let description = [{
    A launch knows the alignment of its arguments, but not of a pointer, a stride or a limit that
    the kernel loads. Where alignment would widen a large access, it is tested at run time, and the
    access as it was written stays as the fallback. A loop is tested once, for all its accesses.

    An integer argument that keeps such an access narrow gets `block.wanted_divisors`, which has a
    bit for each power of two that would widen one. A launch promises the largest of those that
    divides the argument.

    ```mlir
    // Before
    %address = block.load %table ...
    %p = block.ptr_cast %address ...
    block.store %at, %x ...
    // After
    %low_bits = arith.andi %address, %c15 : i64
    %aligned = block.multiple_of %address, 16 : i64
    scf.if %is_aligned {
      %p = block.ptr_cast %aligned ...
      block.store %at, %x ...
    } else {
      %p = block.ptr_cast %address ...
      block.store %at, %x ...
    ```
  }];
  let statistics = [
    Statistic<"numVersioned", "versioned", "Loops and accesses that got two versions">
  ];
}

def BlockUnwrapIndices : BlockPass<"unwrap-indices"> {
  let summary = "Gives a loop of dots a second version, for tiles whose indices do not wrap around";
  let description = [{
    `i % M` and `where(i < M, i, 0)` are just `i` in every tile but the last, and there the loads
    can use TMA. A test before the loop picks the version. The CPU gains too, since it reads tiles
    where they lie. GPUs without TMA are left alone.

    ```mlir
    // Before
    %wrapped = arith.remsi %rows, %ms : tensor<64xi32>
    %sum = scf.for ...
    // After
    %last_is_inside = arith.cmpi slt, %last_row, %m : i64
    %sum = scf.if %none_wraps ...
      scf.for ...
    } else {
      %wrapped = arith.remsi %rows, %ms : tensor<64xi32>
      scf.for ...
    ```
  }];
  let statistics = [Statistic<"numVersioned", "versioned", "Loops that got two versions">];
}

def BlockJoinLoads : BlockPass<"join-loads"> {
  let summary = "Turns loads that are only concatenated into one load, of concatenated addresses";
  let description = [{
    The joined tile then arrives in one piece, so that a dot can read it where it was loaded. The
    loads must read one array, and no op that conflicts with them may stand before the join.

    ```mlir
    // Before
    %x = block.load %p : ... -> tensor<8x64xf16>
    %y = block.load %q : ... -> tensor<8x64xf16>
    %joined = block.concat %x, %y axis 0 : ... -> tensor<16x64xf16>
    %next = block.dot %joined, %rhs, %acc ...
    // After
    %at = block.concat %p, %q axis 0 : ... -> tensor<16x64x!block.ptr<f16>>
    %joined = block.load %at : ... -> tensor<16x64xf16>
    %next = block.dot %joined, %rhs, %acc ...
    ```
  }];
  let statistics = [Statistic<"numSaved", "saved-loads", "Loads that became part of another">];
}

def BlockShrinkLoads : BlockPass<"shrink-loads"> {
  let summary = "Loads an element once where runs of neighbours have the same address";
  let description = [{
    Packed weights and the scales of groups are addressed by `k // 8` and the like. The smaller load
    is broadcast to the old one's shape, and can often become a tile.

    ```mlir
    // Before
    %group = arith.divsi %i, %eights : tensor<48xi32>
    %x = block.load %at : ... -> tensor<48xf32>
    // After
    %firsts = block.load %at : ... -> tensor<6xf32>
    %runs = block.broadcast %column : tensor<6x1xf32> -> tensor<6x8xf32>
    %x = block.reshape %runs : tensor<6x8xf32> -> tensor<48xf32>
    ```
  }];
  let statistics = [Statistic<"numShrunk", "shrunk", "Axes along which a load shrank">];
}

def BlockFormTiles : BlockPass<"form-tiles"> {
  let summary = "Turns loads and stores whose addresses are affine into tile accesses";
  let description = [{
    A tile is one scalar address, with a stride and a limit for each axis. Offsets are read as
    polynomials in scalars. A mask becomes the limits if it is a conjunction of upper bounds on
    coordinates, lower bounds that cannot cut the tile, and scalar conditions. Any other mask is
    kept whole.

    ```mlir
    // Before
    %inside = arith.cmpi slt, %i, %ns : tensor<80xi32>
    %at = block.addptr %bases, %i ...
    %x = block.load %at mask %inside ...
    // After
    %at_most = arith.minsi %n, %c80 : i64
    %x = block.load_tile %p strides[%c1] limits[%limit] : !block.ptr<f32> -> tensor<80xf32>
    ```
  }];
  let statistics = [Statistic<"numTiles", "tiles", "Accesses that became tiles">];
}

def BlockAnalyzeAccesses : ModulePass<"analyze-accesses"> {
  let summary = "Records each access's contiguous axis, its width and the argument it derives from";
  let description = [{
    Later stages cannot see these facts, because their pointers are integers. `width` is the number
    of neighbours along `axis` that are contiguous, aligned and masked alike, and so can move as one
    vector. `root` is the argument that the addresses derive from.

    ```mlir
    // Before
    %x = block.load %at mask %inside : ...
    // After
    %x = block.load %at mask %inside {axis = 0 : i64, root = 0 : i64, width = 4 : i64} : ...
    ```
  }];
  let statistics = [
    Statistic<"numAccesses", "accesses", "Accesses of blocks">,
    Statistic<"numWide", "wide", "Those that move vectors">
  ];
}

def BlockWarnOverlap : BlockPass<"warn-overlap"> {
  let summary = "Warns of a store that provably sends different elements to one address";
  let description = [{
    It warns if constant strides send two elements to one address, both are certain to be stored,
    and nothing suggests that they are equal. The launcher turns the warning into an exception. The
    IR does not change.

    ```mlir
    // Before
    block.store_tile %p, %x strides[%c48, %c1] limits[%c4, %c64] : ... tensor<4x64xf32>
    // After
    warning: overlapping store: elements [0, 48] and [1, 0] go to the same address, ...
    ```
  }];
}

def BlockLowerPointers : BlockPass<"lower-pointers"> {
  let summary = "Turns pointers into i64 byte addresses";
  let description = [{
    Addresses are then ordinary arithmetic, which linalg can hold and fuse. Pointer casts and
    promises are dropped, so the passes that read them come first.

    ```mlir
    // Before
    %at = block.addptr %x, %offset : !block.ptr<f32>, i32
    %value = block.load %at : !block.ptr<f32> -> f32
    // After
    %bytes = arith.muli %wide_offset, %c4 : i64
    %at = arith.addi %x, %bytes : i64
    %value = block.load %at : i64 -> f32
    ```
  }];
}

def BlockConvertToLinalg : BlockPass<"convert-to-linalg"> {
  let summary = "Expresses all computation on blocks as linalg on tensors";
  let description = [{
    Elementwise ops, broadcasts and permutes become generics with indexing maps. Slices, joins and
    gathers become generics that call `tensor.extract`. A dot becomes a `linalg.contract`. Scans,
    and reductions with no known identity, stay as they are. Calls must have been inlined, and
    pointers lowered.

    ```mlir
    // Before
    %tops = block.broadcast %top : tensor<4x1xf32> -> tensor<4x8xf32>
    // After
    #map = affine_map<(d0, d1) -> (d0, 0)>
    %tops = linalg.generic ... ins(%top : tensor<4x1xf32>) outs(%empty : tensor<4x8xf32>) {
      linalg.yield %in : f32
    ```
  }];
  let statistics = [Statistic<"numConverted", "converted", "Ops that became linalg">];
}

def BlockFuse : BlockPass<"fuse"> {
  let summary = "Fuses generics where no work is repeated, and folds transposes into products";
  let description = [{
    Broadcasts, permutes and cheap index arithmetic are copied into every consumer. Any other
    producer is fused only into a sole consumer of the same size in the same block. Nothing is fused
    into a product or a reduction.

    ```mlir
    // Before
    %tops = linalg.generic ... ins(%top : tensor<4x1xf32>) ...
    %y = linalg.generic ... ins(%x, %tops : tensor<4x8xf32>, tensor<4x8xf32>) ...
    // After
    %y = linalg.generic ... ins(%x, %top : tensor<4x8xf32>, tensor<4x1xf32>) ...
    ```
  }];
  let statistics = [Statistic<"numGenerics", "generics", "Generics that are left">];
}

def BlockNormalizeLinalg : ModulePass<"normalize-linalg"> {
  let summary = "Rewrites any static linalg as the maps, products and reductions of the back ends";
  let description = [{
    Both back ends start here. A sum of products becomes a `linalg.contract` of matrices however it
    is spelt, and any other reduction one `linalg.reduce` for each axis, or a loop. Ops of the tensor
    dialect become maps. What is left gets an error that says why. A module that is normal already,
    as the front end's is, does not change.

    ```mlir
    // Before
    %c = linalg.matmul ins(%a, %b ...
    // After
    %c = linalg.contract ... ins(%a, %b ...
    ```
  }];
  let dependentDialects = !listconcat(allDialects, ["affine::AffineDialect"]);
  let statistics = [Statistic<"numRewritten", "rewritten", "Ops that were not normal">];
}

//===----------------------------------------------------------------------===//
// For a GPU, while blocks are whole
//===----------------------------------------------------------------------===//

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

//===----------------------------------------------------------------------===//
// For a GPU, thread by thread
//===----------------------------------------------------------------------===//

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

//===----------------------------------------------------------------------===//
// For the host
//===----------------------------------------------------------------------===//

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
