// blockdsl-opt: upstream's driver, with a flag that gives PTX and without those for plugins.

#include "dialect/Block.h"
#include "lib/CAPI/Compiler.h"
#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

namespace mlir::block {
namespace {

struct EmitPtx : PassWrapper<EmitPtx, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(EmitPtx)
  explicit EmitPtx(raw_ostream &out) : out(out) {}

  void runOnOperation() override {
    std::string text;
    auto keep = [](MlirStringRef part, void *text) {
      static_cast<std::string *>(text)->append(part.data, part.length);
    };
    if (succeeded(unwrap(blockdslEmitPtx(wrap(getOperation().getOperation()), keep, &text)))) {
      out << text;
      return;
    }
    emitError(getOperation().getLoc(), text) << ": run --block-to-nvvm first";
    signalPassFailure();
  }

  raw_ostream &out;
};

LogicalResult runToPtx(StringRef inputName, StringRef outputName, DialectRegistry &registry) {
  std::string reason;
  auto input = openInputFile(inputName, &reason);
  auto output = input ? openOutputFile(outputName, &reason) : nullptr;
  if (!output) {
    llvm::errs() << reason << "\n";
    return failure();
  }
  MlirOptMainConfig given = MlirOptMainConfig::createFromCLOptions(), config = given;
  config.setPassPipelineSetupFn([&](PassManager &passes) {
    LogicalResult result = given.setupPassPipeline(passes);
    passes.addPass(std::make_unique<EmitPtx>(output->os()));
    return result;
  });
  if (failed(MlirOptMain(llvm::nulls(), std::move(input), registry, config)))
    return failure();
  output->keep();
  return success();
}

} // namespace
} // namespace mlir::block

int blockdslOptMain(int argc, char **argv) {
  using namespace mlir;
  DialectRegistry registry;
  blockdslRegister(wrap(&registry));
  llvm::cl::opt<bool> emitsPtx("emit-ptx",
                               llvm::cl::desc("Print PTX for the passes' result, in place of IR"));
  std::string header = registerCLIOptions("Runs blockdsl's passes\n", registry);
  // A plugin would need MLIR's own symbols, which this library hides.
  for (StringRef flag : {"load-pass-plugin", "load-dialect-plugin"})
    llvm::cl::getRegisteredOptions()[flag]->removeArgument();
  auto [input, output] = parseCLIOptions(argc, argv, header);
  return asMainReturnCode(emitsPtx ? block::runToPtx(input, output, registry)
                                   : MlirOptMain(argc, argv, input, output, registry));
}
