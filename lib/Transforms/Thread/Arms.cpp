#include "lib/Transforms/Thread/Arms.h"

#include "lib/Analysis/ControlFlow.h"
#include "lib/Target/Libdevice.h"
#include "lib/Workarounds/Ptxas.h"

namespace mlir::block {

namespace {
struct TwoArms {
  /// The C library's name.
  StringRef name;
  /// The magnitude from which libdevice takes the long arm.
  float limit;
};
} // namespace

static std::optional<TwoArms> armsOf(Operation *op) {
  auto external = dyn_cast<ExternOp>(op);
  StringRef name = external ? external.getDevice() : "";
  if (!isa<ExternOp, math::TanhOp, math::ErfOp>(op) || op->getNumOperands() != 1 ||
      !op->getOperand(0).getType().isF32())
    return std::nullopt;
  // An approximate function is another one.
  auto flags = op->getAttrOfType<arith::FastMathFlagsAttr>("fastmath");
  if (flags && bitEnumContainsAll(flags.getValue(), arith::FastMathFlags::afn))
    return std::nullopt;
  if (isa<math::TanhOp>(op) || name == "__nv_tanhf")
    return TwoArms{"tanhf", 0.6f};
  if (isa<math::ErfOp>(op) || name == "__nv_erff")
    return TwoArms{"erff", 0x1.00c1fcp0f};
  return std::nullopt;
}

Operation *callWithArms(linalg::GenericOp op) {
  LoopPlanAttr plan = annotation::loopPlan.on(op->getParentOp());
  if (!plan || !plan.getTestsArms() || containsOp<tensor::ExtractOp>(op))
    return nullptr;
  // What comes before the call is built twice, and must fold into one.
  for (Operation &inner : *op.getBody()) {
    if (armsOf(&inner))
      return &inner;
    if (!isMemoryEffectFree(&inner) || inner.getNumRegions() > 0)
      break;
  }
  return nullptr;
}

Registers callInOneArm(ThreadBuilder &b, Operation *call, const Registers &arguments) {
  TwoArms arms = *armsOf(call);
  Value limit = b.constant(b.getF32FloatAttr(arms.limit)), areSmall = b.boolean(true);
  for (Value x : arguments)
    areSmall = b.bitAnd(areSmall, b.value<arith::CmpFOp>(arith::CmpFPredicate::OLT,
                                                         b.value<math::AbsFOp>(x), limit));
  Value agree =
      b.make<NVVM::VoteSyncOp>(b.getI1Type(), b.i32(-1), areSmall, NVVM::VoteSyncKind::all);
  auto branch = b.make<scf::IfOp>(ValueRange(arguments).getTypes(), agree, /*withElseRegion=*/true);
  OpBuilder::InsertionGuard guard(b);
  auto callEach = [&](const std::string &function, const Registers &inputs) {
    b.make<scf::YieldOp>(llvm::map_to_vector(inputs, [&](Value x) -> Value {
      return b.make<ExternOp>(x.getType(), function, arms.name, x);
    }));
  };
  std::string whole = ("__nv_" + arms.name).str();
  b.setInsertionPointToStart(branch.thenBlock());
  callEach(whole + blockdsl::kBelow + std::to_string(llvm::bit_cast<uint32_t>(arms.limit)),
           arguments);
  // What the arms have in common would be hoisted, and take registers for all elements at once.
  b.setInsertionPointToStart(branch.elseBlock());
  callEach(whole, pin(b, arguments));
  return branch.getResults();
}

} // namespace mlir::block
