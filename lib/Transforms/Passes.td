// The passes, in the order in which the pipelines run them.

include "mlir/Pass/PassBase.td"

// A pass that may create ops of any dialect that the compiler uses.
class BlockPass<string flag, string anchor = ""> : Pass<"block-" # flag, anchor> {
  let dependentDialects = [
    "arith::ArithDialect", "block::BlockDialect", "gpu::GPUDialect", "linalg::LinalgDialect",
    "LLVM::LLVMDialect", "math::MathDialect", "memref::MemRefDialect", "NVVM::NVVMDialect",
    "scf::SCFDialect", "tensor::TensorDialect", "ub::UBDialect", "vector::VectorDialect"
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
    Option<"tma", "tma", "bool", "true", "Whether the kernel may take tensor maps">
  ];
}

def BlockCarryScalars : BlockPass<"carry-scalars"> {
  let summary = "Carries a scalar through a loop in place of a block that advances uniformly";
}

def BlockFormTiles : BlockPass<"form-tiles"> {
  let summary = "Turns loads and stores whose addresses are affine into tile accesses";
  let description = [{
    Offsets are taken as polynomials in scalars that do not wrap. A mask that is a conjunction of
    upper bounds on coordinates and of scalar conditions becomes the tile's limits. Any other mask
    is kept whole.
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
// For the host
//===----------------------------------------------------------------------===//

def BlockLowerToLoops : ModulePass<"lower-to-loops"> {
  let summary = "Gives each block a buffer on the stack, and turns each op into loops";
  let description = [{
    Products use a register-tiled vector kernel. The other loops are left for LLVM to vectorise.
  }];
}

def BlockExpandArith : BlockPass<"expand-arith"> {
  let summary = "Rewrites the scalar arithmetic that the target lacks or that would trap";
  let options = [Option<"host", "host", "bool", "false", "Whether the code will run on the host">];
}

def BlockLowerToHost : ModulePass<"lower-to-host"> {
  let summary = "Gives a kernel the host runtime's calling convention, and calls the C library";
}
