// Gives a kernel the one signature by which the host runtime calls them all, `blockdsl::Entry`: a
// pointer to its arguments, in slots of 64 bits, and a pointer to three program ids and three
// extents of the grid. Prints, assertions and external functions become calls.
//
// LLVM's time grows faster than a function's length, so a long kernel is also cut into functions.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Runtime/Launch.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKLOWERTOHOST
#include "lib/Transforms/Passes.h.inc"

namespace {

Value loadSlot(ScalarBuilder &b, Type type, Value array, Type slot, int64_t number) {
  Value pointer = b.make<LLVM::GEPOp>(array.getType(), slot, array, ValueRange(b.i64(number)));
  if (!type.isIntOrFloat())
    return b.make<LLVM::LoadOp>(type, pointer);
  Value bits =
      b.resize(b.make<LLVM::LoadOp>(slot, pointer), b.getIntegerType(type.getIntOrFloatBitWidth()));
  return b.bitcast(bits, type);
}

/// Replaces the kernel's parameters with those of `blockdsl::Entry`.
void adoptConvention(func::FuncOp kernel) {
  Block &body = kernel.front();
  ScalarBuilder b(&body.front());
  Type pointer = b.getType<LLVM::LLVMPointerType>();
  unsigned count = body.getNumArguments();
  Value slots = body.addArgument(pointer, kernel.getLoc());
  body.addArgument(pointer, kernel.getLoc());
  for (BlockArgument argument : body.getArguments().take_front(count))
    argument.replaceAllUsesWith(
        loadSlot(b, argument.getType(), slots, b.getI64Type(), argument.getArgNumber()));
  body.eraseArguments(0, count);
  kernel.removeArgAttrsAttr();
  kernel.setType(b.getFunctionType({pointer, pointer}, {}));
  kernel.setName(blockdsl::kEntryName);
}

/// Declares the function as upstream's lowering of `math` does, which may need the same one.
FailureOr<Value> callMathLibrary(ScalarBuilder &b, ExternOp op) {
  auto module = op->getParentOfType<ModuleOp>();
  FunctionType type = b.getFunctionType(op.getInputs().getTypes(), op.getType());
  if (!module.lookupSymbol(op.getHost())) {
    OpBuilder top = OpBuilder::atBlockBegin(module.getBody());
    func::FuncOp::create(top, module.getLoc(), op.getHost(), type).setPrivate();
  }
  auto function = module.lookupSymbol<func::FuncOp>(op.getHost());
  if (!function || function.getFunctionType() != type)
    return emitKernelError(b.getLoc())
           << "'" << op.getHost() << "' is already in use with other types";
  return b.make<func::CallOp>(function, op.getInputs()).getResult(0);
}

LogicalResult lower(Operation *op, Value grid, StringRef failure) {
  ScalarBuilder b(op);
  FailureOr<Value> result = Value();
  if (auto id = dyn_cast<ProgramIdOp>(op)) {
    result = loadSlot(b, b.getI32Type(), grid, b.getI32Type(), id.getAxis());
  } else if (auto count = dyn_cast<NumProgramsOp>(op)) {
    result = loadSlot(b, b.getI32Type(), grid, b.getI32Type(), 3 + count.getAxis());
  } else if (auto function = dyn_cast<ExternOp>(op)) {
    result = callMathLibrary(b, function);
  } else if (auto print = dyn_cast<PrintOp>(op)) {
    SmallVector<Value> arguments{buildString(b, print.getFormat())};
    llvm::append_range(arguments, print.getValues());
    result = callExternal(b, "printf", b.getI32Type(), arguments, 1);
  } else if (auto check = dyn_cast<AssertOp>(op)) {
    b.when(b.bitXor(check.getCondition(), 1), [&] {
      std::string text =
          describeLocation(op->getLoc()) + "assertion failed: " + check.getMessage().str();
      result = callExternal(b, failure, nullptr, buildString(b, text));
    });
  } else if (isa<InlinePtxOp>(op)) {
    return emitKernelError(op->getLoc()) << "inline PTX runs only on a GPU";
  } else {
    return success();
  }
  if (succeeded(result)) {
    if (op->getNumResults())
      op->getResult(0).replaceAllUsesWith(*result);
    op->erase();
  }
  return result;
}

/// A kernel with more loops and branches is cut into functions that have few.
constexpr int64_t kMostRegionsInKernel = 128, kMostRegionsInPart = 16;

void moveToFunction(Operation *op, func::FuncOp kernel, int64_t number) {
  SmallVector<Value> constants, arguments;
  for (Value input : inputsOf(op))
    (matchPattern(input, m_Constant()) ? constants : arguments).push_back(input);
  ScalarBuilder b(op->getLoc(), OpBuilder(kernel));
  auto part = b.make<func::FuncOp>(
      llvm::formatv("blockdsl.part{0}", number).str(),
      b.getFunctionType(ValueRange(arguments).getTypes(), op->getResultTypes()));
  part.setPrivate();
  part->setAttr("llvm.linkage", b.getAttr<LLVM::LinkageAttr>(LLVM::Linkage::Internal));
  b.setInsertionPointToStart(part.addEntryBlock());
  IRMapping mapping;
  mapping.map(arguments, part.getArguments());
  for (Value constant : constants)
    b.clone(*constant.getDefiningOp(), mapping);
  b.make<func::ReturnOp>(b.clone(*op, mapping)->getResults());
  b.setInsertionPoint(op);
  op->replaceAllUsesWith(b.make<func::CallOp>(part, arguments));
  op->erase();
}

void cutIfLong(func::FuncOp kernel) {
  DenseMap<Operation *, int64_t> regions;
  SmallVector<Operation *> parts;
  kernel.walk([&](RegionBranchOpInterface op) { regions[op->getParentOp()] += ++regions[op]; });
  if (regions[kernel] <= kMostRegionsInKernel)
    return;
  kernel.walk([&](RegionBranchOpInterface op) {
    if (regions[op] <= kMostRegionsInPart && regions[op->getParentOp()] > kMostRegionsInPart)
      parts.push_back(op);
  });
  for (auto [number, op] : llvm::enumerate(parts))
    moveToFunction(op, kernel, number);
}

struct LowerToHost : impl::BlockLowerToHostBase<LowerToHost> {
  void runOnOperation() override {
    func::FuncOp kernel = findKernel(getOperation());
    if (!kernel)
      return signalPassFailure();
    recordEntry(kernel, getOperation());
    adoptConvention(kernel);
    StringRef failure =
        annotation::launch.on(getOperation()) ? "blockdsl.emulator.fail" : "blockdsl.fail";
    auto visit = [&](Operation *op) {
      return WalkResult(lower(op, kernel.getArgument(1), failure));
    };
    if (kernel.walk(visit).wasInterrupted())
      return signalPassFailure();
    if (annotation::hostLaunch.on(getOperation()))
      cutIfLong(kernel);
  }
};

} // namespace
} // namespace mlir::block
