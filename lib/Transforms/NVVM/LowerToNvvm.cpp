// Prepares per-thread code for upstream's conversions to LLVM and NVVM. It lowers the ops that they
// do not know, and those that they would lower to something slower, and gives the kernel the
// attributes of its launch.

#include "lib/Analysis/Target.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/NVVM/Assembly.h"
#include "lib/Transforms/NVVM/NarrowTypes.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/Thread/Outline.h"
#include "lib/Workarounds/Ptxas.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKLOWERTONVVM
#include "lib/Transforms/Passes.h.inc"

namespace {

using Flags = arith::FastMathFlags;
using Results = FailureOr<SmallVector<Value>>;

constexpr StringLiteral kSharedName = "__blockdsl_shared";

Results call(ScalarBuilder &b, StringRef name, Type type, ValueRange arguments) {
  FailureOr<Value> result = callExternal(b, name, type, arguments);
  return failed(result) ? Results(failure()) : SmallVector<Value>{*result};
}

Results lowerPrint(ScalarBuilder &b, PrintOp op) {
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  auto type =
      LLVM::LLVMStructType::getLiteral(b.getContext(), llvm::to_vector(op.getOperandTypes()));
  ScalarBuilder top(&op->getParentOfType<gpu::GPUFuncOp>().front().front());
  Value buffer = top.make<LLVM::AllocaOp>(pointer, type, top.i32(1), 8);
  for (auto [number, value] : llvm::enumerate(op.getValues()))
    b.make<LLVM::StoreOp>(value, b.make<LLVM::GEPOp>(pointer, type, buffer,
                                                     ArrayRef<LLVM::GEPArg>{0, int32_t(number)}));
  return call(b, "vprintf", b.getI32Type(), {buildString(b, op.getFormat()), buffer});
}

Results lowerAssert(ScalarBuilder &b, AssertOp op) {
  auto place = op.getLoc()->findInstanceOf<FileLineColLoc>();
  Results results = SmallVector<Value>();
  b.when(b.bitXor(op.getCondition(), 1), [&] {
    results = call(b, "__assertfail", nullptr,
                   {buildString(b, op.getMessage()),
                    buildString(b, place ? place.getFilename().getValue() : ""),
                    b.i32(place ? place.getLine() : 0),
                    buildString(b, op->getParentOfType<gpu::GPUFuncOp>().getName()), b.i64(1)});
  });
  return results;
}

/// The instruction that an op's fast-math flags allow in place of a precise function.
StringRef approximation(Operation *op) {
  auto fast = dyn_cast<arith::ArithFastMathInterface>(op);
  if (!fast || !fast.getFastMathFlagsAttr() || !op->getResultTypes()[0].isF32())
    return "";
  Flags flags = fast.getFastMathFlagsAttr().getValue();
  if (isa<arith::DivFOp>(op))
    return bitEnumContainsAll(flags, Flags::arcp) ? "llvm.nvvm.div.full" : "";
  if (!bitEnumContainsAll(flags, Flags::afn))
    return "";
  return isa<math::Exp2Op>(op)    ? "llvm.nvvm.ex2.approx.ftz"
         : isa<math::RsqrtOp>(op) ? "llvm.nvvm.rsqrt.approx.f"
         : isa<math::SqrtOp>(op)  ? "llvm.nvvm.sqrt.approx.f"
                                  : "";
}

/// Upstream lowers these to calls of libdevice, whose linking takes longer than a small kernel.
template <typename To>
Results native(ScalarBuilder &b, Operation *op) {
  return SmallVector<Value>{b.make<To>(op->getResultTypes(), op->getOperands())};
}

std::optional<Results> ifAny(Value value) {
  return value ? std::optional(Results(SmallVector<Value>{value})) : std::nullopt;
}

std::optional<Results> lower(Operation *op, LLVM::GlobalOp shared) {
  ScalarBuilder b(op);
  if (StringRef name = approximation(op); !name.empty())
    return ifAny(callIntrinsic(b, name, op->getOperands()));
  return TypeSwitch<Operation *, std::optional<Results>>(op)
      .Case<PtxLoadOp, PtxStoreOp, PtxPolicyOp, PtxCopyOp, PtxDeriveMapOp, PtxWgmmaOp, PtxPinOp,
            InlinePtxOp>([&](auto op) { return Results(assemble(b, op)); })
      .Case([&](LLVM::AtomicRMWOp op) -> std::optional<Results> {
        auto results = assemble(b, op, chipOf(op).has(Feature::VectorAtomics));
        return results ? std::optional(Results(*results)) : std::nullopt;
      })
      .Case<arith::SIToFPOp, arith::UIToFPOp>([&](auto) { return ifAny(convertInteger(b, op)); })
      .Case([&](SharedAllocOp op) {
        Value base = b.make<LLVM::PtrToIntOp>(b.getI32Type(), b.make<LLVM::AddressOfOp>(shared));
        return op.getOffset()
                   ? Results(SmallVector<Value>{b.add(base, int64_t(*op.getOffset()))})
                   : Results(op.emitOpError("has no offset: run --block-allocate-shared first"));
      })
      .Case([&](PrintOp op) { return lowerPrint(b, op); })
      .Case([&](AssertOp op) { return lowerAssert(b, op); })
      .Case([&](ExternOp op) {
        return op.getDevice().starts_with("__nv_")
                   ? call(b, op.getDevice(), op.getType(), op.getInputs())
                   : Results(op.emitOpError("must name a function of libdevice"));
      })
      .Case([&](arith::MaxNumFOp) { return native<LLVM::MaxNumOp>(b, op); })
      .Case([&](arith::MinNumFOp) { return native<LLVM::MinNumOp>(b, op); })
      .Case<math::FmaOp, math::AbsFOp, math::FloorOp, math::CeilOp, math::SqrtOp>([&](auto) {
        // These are instructions, and libdevice's square root is approximate.
        StringRef name = isa<math::SqrtOp>(op)    ? "llvm.sqrt"
                         : isa<math::FmaOp>(op)   ? "llvm.fma"
                         : isa<math::AbsFOp>(op)  ? "llvm.fabs"
                         : isa<math::FloorOp>(op) ? "llvm.floor"
                                                  : "llvm.ceil";
        return ifAny(callIntrinsic(b, name, op->getOperands()));
      })
      .Default(std::nullopt);
}

/// `gpu.func` cannot take a tensor map by value, so the kernel becomes an `llvm.func`.
void convertKernel(gpu::GPUFuncOp kernel, LaunchAttr launch) {
  ScalarBuilder b(kernel);
  Block &body = kernel.front();
  for (BlockArgument argument : body.getArguments())
    if (isFloat8(argument.getType())) {
      ScalarBuilder top(&body.front());
      auto cast = top.make<arith::BitcastOp>(argument.getType(), argument);
      argument.setType(b.getI8Type());
      argument.replaceAllUsesExcept(cast, cast);
    }
  auto type = LLVM::LLVMFunctionType::get(b.getType<LLVM::LLVMVoidType>(),
                                          llvm::to_vector(body.getArgumentTypes()));
  auto function = b.make<LLVM::LLVMFuncOp>(kernel.getName(), type);
  function->setAttr("nvvm.kernel", b.getUnitAttr());
  function->setAttr("nvvm.reqntid", b.getDenseI32ArrayAttr({int32_t(launch.getThreads()), 1, 1}));
  if (int32_t cluster = launch.getCluster(); cluster > 1)
    function->setAttr("nvvm.cluster_dim", b.getDenseI32ArrayAttr({cluster, 1, 1}));
  if (int64_t blocks = scheduleOf(kernel).getResidentBlocks())
    function->setAttr("nvvm.minctasm", b.getI32IntegerAttr(blocks));
  if (int64_t registers = scheduleOf(kernel).getMaxRegisters())
    function->setAttr("nvvm.maxnreg", b.getI32IntegerAttr(registers));
  for (auto [number, parameter] : llvm::enumerate(type.getParams()))
    if (isa<LLVM::LLVMPointerType>(parameter)) {
      function.setArgAttr(number, "llvm.byval",
                          TypeAttr::get(LLVM::LLVMArrayType::get(b.getI8Type(), 128)));
      function.setArgAttr(number, "llvm.align", b.getI64IntegerAttr(64));
      function.setArgAttr(number, "nvvm.grid_constant", b.getUnitAttr());
    }
  ScalarBuilder(body.getTerminator()).make<LLVM::ReturnOp>(ValueRange());
  body.getTerminator()->erase();
  function.getBody().takeBody(kernel.getBody());
  kernel.erase();
}

struct LowerToNvvm : impl::BlockLowerToNvvmBase<LowerToNvvm> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    gpu::GPUFuncOp kernel = outlineKernel(module);
    if (!kernel)
      return signalPassFailure();
    recordEntry(kernel, module);
    ScalarBuilder b(kernel);
    auto shared =
        b.make<LLVM::GlobalOp>(LLVM::LLVMArrayType::get(b.getI8Type(), 0), false,
                               LLVM::Linkage::External, kSharedName, Attribute(), 1024, 3);
    kernel.walk(computeInPairs);
    kernel.walk(narrowInPairs);
    WalkResult walk = kernel.walk([&](Operation *op) {
      std::optional<Results> results = lower(op, shared);
      if (!results || failed(*results))
        return results ? WalkResult::interrupt() : WalkResult::advance();
      op->replaceAllUsesWith(ArrayRef(**results).take_front(op->getNumResults()));
      op->erase();
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    convertKernel(kernel, annotation::launch.on(module));
  }
};

} // namespace
} // namespace mlir::block
