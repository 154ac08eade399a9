// Passes from the block dialect to linalg. Passes.td includes this file.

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
