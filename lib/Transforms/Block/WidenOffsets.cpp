// On an array of 2**31 elements or more, an offset in 32 bits overflows. So each i32 that feeds an
// address becomes an i64, in place, and so do comparisons of them:
//
//     %at = arith.muli %row, %stride : i32          %at = arith.muli %row64, %stride64 : i64
//     %in = arith.cmpi slt, %at, %n : i32     =>    %in = arith.cmpi slt, %at, %n64 : i64
//     %h  = arith.xori %at, %seed : i32             %h  = arith.xori (trunci %at), %seed : i32
//
// Any other use gets the low 32 bits, which for sums and products is what it had before.

#include "lib/Analysis/Arguments.h"
#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Offsets.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKWIDENOFFSETS
#include "lib/Transforms/Passes.h.inc"

namespace {

bool isI32(Value value) { return getElementTypeOrSelf(value).isInteger(32); }

bool isSignedComparison(Operation *op) {
  using P = arith::CmpIPredicate;
  auto comparison = dyn_cast<arith::CmpIOp>(op);
  return comparison &&
         !llvm::is_contained({P::ult, P::ule, P::ugt, P::uge}, comparison.getPredicate());
}

class Widener {
public:
  explicit Widener(func::FuncOp kernel) {
    Offsets offsets(kernel);
    for (Value offset : offsets.all())
      addWithSources(offset);
    findOverflowing();
    kernel.walk([&](arith::CmpIOp op) {
      auto mayOverflow = [&](Value operand) { return overflowing.contains(operand); };
      if (!isSignedComparison(op) || llvm::none_of(op->getOperands(), mayOverflow))
        return;
      for (OpOperand &operand : op->getOpOperands()) {
        if (isI32(operand.get()))
          wideUses.insert(&operand);
        addWithSources(operand.get(), /*isCompared=*/true);
      }
    });
  }

  void run() {
    for (Value value : wide)
      value.setType(withElement(value.getType(), IntegerType::get(value.getContext(), 64)));
    for (Value value : wide)
      for (OpOperand *use : llvm::to_vector(llvm::make_pointer_range(value.getUses())))
        if (!wideUses.contains(use))
          narrowUnlessOffset(*use);
    for (OpOperand *use : wideUses)
      convert(*use, 64);
  }

private:
  static bool isProduct(Value value) {
    return isa_and_nonnull<arith::MulIOp, arith::ShLIOp>(value.getDefiningOp());
  }

  /// A product that is only compared, and is no offset, may be a hash, so it goes on wrapping.
  void addWithSources(Value root, bool isCompared = false) {
    for (SmallVector<Value> pending{root}; !pending.empty();) {
      Value value = pending.pop_back_val();
      auto sources = signedSourcesOf(value);
      if (isCompared && isProduct(value))
        continue;
      if (isCompared && !isI32(value) && overflowing.contains(value) && passed.insert(value).second)
        for (OpOperand *source : sources)
          pending.push_back(source->get());
      if (!isI32(value) || sources.empty() || value.getDefiningOp<arith::ExtSIOp>() ||
          !wide.insert(value))
        continue;
      for (OpOperand *source : sources) {
        wideUses.insert(source);
        pending.push_back(source->get());
        // The ports that one operand flows into must keep one type.
        llvm::append_range(pending, flowsOutOf(*source));
      }
    }
  }

  /// The sums and products among the offsets, and what follows from them without another product,
  /// such as `start + i` beside an offset `start`. A hash of an offset goes on wrapping.
  void findOverflowing() {
    for (Value value : wide)
      if (isProduct(value) || isa_and_nonnull<arith::AddIOp, arith::SubIOp>(value.getDefiningOp()))
        overflowing.insert(value);
    for (size_t i = 0; i < overflowing.size(); ++i)
      for (OpOperand &use : Value(overflowing[i]).getUses()) {
        SmallVector<Value, 2> results = flowsOutOf(use);
        if (auto loop = dyn_cast<scf::ForOp>(use.getOwner()); loop && results.empty())
          results.push_back(loop.getInductionVar());
        else if (results.empty() && use.getOwner()->getNumResults() == 1)
          results.push_back(use.getOwner()->getResult(0));
        for (Value result : results)
          if (!isProduct(result) && llvm::is_contained(signedSourcesOf(result), &use))
            overflowing.insert(result);
      }
  }

  /// An address takes the wide value, and so does a conversion to 64 bits.
  static void narrowUnlessOffset(OpOperand &use) {
    if (auto extension = dyn_cast<arith::ExtSIOp>(use.getOwner())) {
      extension.replaceAllUsesWith(use.get());
      extension.erase();
    } else if (!isa<AddPtrOp>(use.getOwner())) {
      convert(use, 32);
    }
  }

  static void convert(OpOperand &use, unsigned bits) {
    ScalarBuilder b(use.getOwner());
    use.set(b.resize(use.get(), withElement(use.get().getType(), b.getIntegerType(bits))));
  }

  /// The values whose type changes, and the operands that must then have 64 bits.
  SetVector<Value> wide;
  SetVector<OpOperand *> wideUses;
  SetVector<Value> overflowing;
  /// The values of 64 bits through which a comparison has been followed.
  DenseSet<Value> passed;
};

struct WidenOffsets : impl::BlockWidenOffsetsBase<WidenOffsets> {
  void runOnOperation() override {
    getOperation()->walk([](func::FuncOp kernel) {
      if (!hasLargeArray(kernel))
        return;
      // A mask may repeat the product that an address has.
      IRRewriter rewriter(kernel);
      DominanceInfo dominance;
      eliminateCommonSubExpressions(rewriter, dominance, kernel);
      Widener(kernel).run();
    });
  }
};

} // namespace
} // namespace mlir::block
