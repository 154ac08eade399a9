// Tells the launcher which arrays the kernel may read and write. It errs towards yes.

#include "lib/Analysis/Access.h"
#include "lib/Analysis/Arguments.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKSUMMARIZEACCESSES
#include "lib/Transforms/Passes.h.inc"

namespace {

struct SummarizeAccesses : impl::BlockSummarizeAccessesBase<SummarizeAccesses> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    SmallVector<Value> readThrough, writtenThrough;
    module.walk([&](Operation *op) {
      if (auto access = Access::of(op)) {
        if (access->writes())
          writtenThrough.push_back(access->address);
        if (!access->writes() || access->isAtomic())
          readThrough.push_back(access->address);
      } else if (auto assembly = dyn_cast<InlinePtxOp>(op)) {
        // Any 64-bit operand may be an address.
        for (Value input : assembly.getInputs()) {
          if (!getElementTypeOrSelf(input).isInteger(64))
            continue;
          readThrough.push_back(input);
          if (!assembly.getPure())
            writtenThrough.push_back(input);
        }
      }
    });
    Builder b(module);
    auto numbers = [&](const Roots &roots) {
      SmallVector<int64_t> sorted(roots.arguments.getArrayRef());
      llvm::sort(sorted);
      return b.getDenseI64ArrayAttr(sorted);
    };
    Roots written = Roots::of(writtenThrough);
    annotation::arrays.set(module, b.getAttr<ArraysAttr>(numbers(Roots::of(readThrough)),
                                                         numbers(written), written.elsewhere));
  }
};

} // namespace
} // namespace mlir::block
