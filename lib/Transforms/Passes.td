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

include "lib/Transforms/BlockPasses.td"
include "lib/Transforms/GpuPasses.td"
include "lib/Transforms/ThreadPasses.td"
include "lib/Transforms/HostPasses.td"
