// The passes, in the order in which the pipelines run them.

include "mlir/Pass/PassBase.td"

// A pass that may create ops of any dialect that the compiler uses.
class BlockPass<string flag, string anchor = ""> : Pass<"block-" # flag, anchor> {
  let dependentDialects = [
    "arith::ArithDialect", "block::BlockDialect", "gpu::GPUDialect", "linalg::LinalgDialect",
    "LLVM::LLVMDialect", "math::MathDialect", "memref::MemRefDialect", "NVVM::NVVMDialect",
    "scf::SCFDialect", "tensor::TensorDialect", "vector::VectorDialect"
  ];
}
class ModulePass<string flag> : BlockPass<flag, "::mlir::ModuleOp">;

//===----------------------------------------------------------------------===//
// From the block dialect to linalg
//===----------------------------------------------------------------------===//

def BlockSetTarget : ModulePass<"set-target"> {
  let summary = "Checks that a module is one kernel, and records what to compile it for";
  let options = [
    Option<"target", "target", "std::string", "\"sm_90\"", "cpu, sm_80, sm_86, sm_89 or sm_90">,
    Option<"numWarps", "num-warps", "int64_t", "4", "Warps that compute, from 1 to 32">,
    Option<"numStages", "num-stages", "int64_t", "3", "Tiles that a loop loads ahead">,
    Option<"tma", "tma", "bool", "true", "Whether the kernel may take tensor maps">,
    Option<"multicast", "multicast", "bool", "false", "Whether pairs of blocks may share their loads">,
    Option<"schedule", "schedule", "std::string", "", "Fields of #block.choices, as in {warps=8}">
  ];
}

def BlockSpreadPromises : BlockPass<"spread-promises"> {
  let summary = "Makes each promise about a value hold for all its later uses";
  let options = [Option<"check", "check", "bool", "false", "Whether to assert each promise too">];
}

def BlockSummarizeAccesses : ModulePass<"summarize-accesses"> {
  let summary = "Records which arguments the kernel may read and write through";
}

def BlockMergeArguments : BlockPass<"merge-arguments"> {
  let summary = "Uses one argument in place of another that has the same address";
}

def BlockWidenOffsets : BlockPass<"widen-offsets"> {
  let summary = "Computes offsets in 64 bits if an array of the launch is too large for 32";
}

def BlockCheckOffsets : BlockPass<"check-offsets"> {
  let summary = "Makes each address whose 32-bit offset overflowed recognisable to a checked launch";
}

def BlockCarryScalars : BlockPass<"carry-scalars"> {
  let summary = "Carries a scalar through a loop in place of a block that advances uniformly";
}

def BlockWidenAccumulators : BlockPass<"widen-accumulators"> {
  let summary = "Carries a dot's 16-bit accumulator through its loop in f32, and rounds it once";
}

def BlockTestAlignment : BlockPass<"test-alignment"> {
  let summary = "Gives an access a wide version, for when loaded pointers and strides are aligned";
}

def BlockUnwrapIndices : BlockPass<"unwrap-indices"> {
  let summary = "Gives a loop of dots a second version, for tiles whose indices do not wrap around";
  let description = [{
    `i % M` and `where(i < M, i, 0)` are just `i` in every tile but the last, and there the loads
    can use TMA. A test before the loop picks the version. Targets without TMA are left alone.
  }];
}

def BlockShrinkLoads : BlockPass<"shrink-loads"> {
  let summary = "Loads an element once where runs of neighbours have the same address";
  let description = [{
    Packed weights and the scales of groups are addressed by `k // 8` and the like. The smaller
    load is broadcast to the old one's shape, and can often become a tile.
  }];
}

def BlockFormTiles : BlockPass<"form-tiles"> {
  let summary = "Turns loads and stores whose addresses are affine into tile accesses";
  let description = [{
    Offsets are taken as polynomials in scalars that do not wrap. A mask that is a conjunction of
    upper bounds on coordinates, of lower bounds that cannot cut the tile, and of scalar conditions
    becomes the tile's limits. Any other mask is kept whole.
  }];
}

def BlockAnalyzeAccesses : ModulePass<"analyze-accesses"> {
  let summary = "Records each access's contiguous axis, its width and the argument it derives from";
}

def BlockWarnOverlap : BlockPass<"warn-overlap"> {
  let summary = "Warns of a store that provably sends different elements to one address";
}

def BlockLowerPointers : BlockPass<"lower-pointers"> {
  let summary = "Turns pointers into i64 byte addresses";
}

def BlockConvertToLinalg : BlockPass<"convert-to-linalg"> {
  let summary = "Expresses all computation on blocks as linalg on tensors";
  let description = [{
    Elementwise ops, broadcasts and permutes become generics with indexing maps. Slices, joins and
    gathers become generics that call `tensor.extract`. A dot becomes a `linalg.contract`. Scans, and
    reductions with no known identity, stay as they are.
  }];
}

def BlockFuse : BlockPass<"fuse"> {
  let summary = "Fuses generics where no work is repeated, and folds transposes into products";
  let description = [{
    Views and cheap index arithmetic are copied into every consumer. Any other producer is fused
    only into a sole consumer of the same size in the same block.
  }];
}

//===----------------------------------------------------------------------===//
// For a GPU, while blocks are whole
//===----------------------------------------------------------------------===//

def BlockPrepareForGpu : BlockPass<"prepare-for-gpu"> {
  let summary = "Turns each reshape into a `block.convert`, and each reverse scan into a forward one";
}

def BlockPlanMerging : ModulePass<"plan-merging"> {
  let summary = "Chooses how many programs one block runs at once";
}

def BlockMergePrograms : ModulePass<"merge-programs"> {
  let summary = "Runs several programs as one, whose blocks have a leading axis over them";
}

def BlockReplan : ModulePass<"replan"> {
  let summary = "Runs passes that plan and apply a schedule, and again with shallower rings until it fits";
  let options = [Option<"passes", "passes", "std::string", "", "The passes of one attempt">];
}

def BlockPlanSchedule : ModulePass<"plan-schedule"> {
  let summary = "Chooses the whole schedule, and writes it on the IR as attributes";
}

def BlockSelectMma : BlockPass<"select-mma"> {
  let summary = "Turns each product into the `block.mma` that its plan describes";
}

def BlockDeferSums : BlockPass<"defer-sums"> {
  let summary = "Keeps a loop's running row sums of a dot's result apart by lane, until the loop ends";
}

def BlockSpecialize : ModulePass<"specialize"> {
  let summary = "Gives the schedule's feeds to producer warps, and loops over programs if it says so";
}

def BlockMulticast : ModulePass<"multicast"> {
  let summary = "Lets the two blocks of a cluster share a TMA load whenever their tiles are the same";
}

def BlockPipelineLoops : BlockPass<"pipeline-loops"> {
  let summary = "Copies the loads that feed a loop's dots some iterations ahead, by cp.async";
}

def BlockOverlapMma : BlockPass<"overlap-mma"> {
  let summary = "Makes wgmma asynchronous, and waits for each as late as it can";
  let description = [{
    Dots that only accumulate stay in flight across iterations, of which the first is peeled. Where
    a loop's second dot consumes what is computed from its first, the second is delayed to run
    beside the next such computation.
  }];
}

def BlockAssignLayouts : BlockPass<"assign-layouts"> {
  let summary = "Gives each block a register layout, with a conversion wherever two disagree";
}

def BlockPrefetchLoads : BlockPass<"prefetch-loads"> {
  let summary = "Makes the loads that remain in a loop of dots one iteration early, into registers";
}

//===----------------------------------------------------------------------===//
// For a GPU, thread by thread
//===----------------------------------------------------------------------===//

def BlockDistribute : ModulePass<"distribute"> {
  let summary = "Rewrites the kernel as the scalar code of one thread";
}

def BlockAllocateShared : ModulePass<"allocate-shared"> {
  let summary = "Places the buffers in shared memory, by their lifetimes";
}

def BlockInsertBarriers : BlockPass<"insert-barriers"> {
  let summary = "Puts a barrier between any two touches of the same memory of which one writes";
}

def BlockLowerToNvvm : ModulePass<"lower-to-nvvm"> {
  let summary = "Lowers what upstream's conversions do not know, and puts the kernel in a gpu.module";
}

def BlockEmulateThreads : ModulePass<"emulate-threads"> {
  let summary = "Turns each GPU instruction into a call of the emulator";
}

//===----------------------------------------------------------------------===//
// For the host
//===----------------------------------------------------------------------===//

def BlockLowerToLoops : ModulePass<"lower-to-loops"> {
  let summary = "Gives each block a buffer on the stack, and turns each op into loops";
  let description = [{
    Products use a register-tiled vector kernel. The other loops are left for LLVM to vectorise.
  }];
  let options = [Option<"check", "check", "bool", "false", "Whether to show each access to the checker first">];
}

def BlockCountLoops : BlockPass<"count-loops"> {
  let summary = "Runs a loop by its trip count if its variable could overflow";
}

def BlockDefineArith : BlockPass<"define-arith"> {
  let summary = "Gives a value to the integer arithmetic that LLVM leaves undefined";
}

def BlockExpandArith : BlockPass<"expand-arith"> {
  let summary = "Rewrites the scalar arithmetic that the target lacks or that would trap";
  let options = [Option<"host", "host", "bool", "false", "Whether the code will run on the host">];
}

def BlockLowerToHost : ModulePass<"lower-to-host"> {
  let summary = "Gives a kernel the host runtime's calling convention, and calls the C library";
}
