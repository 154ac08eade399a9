#include "lib/Workarounds/Llvm.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/CommandLine.h"

using namespace llvm;

void blockdsl::limitJumpThreading() {
  cl::getRegisteredOptions()["max-jump-threading-live-blocks"]->addOccurrence(0, "", "0");
}

void blockdsl::unrollAsAtO3() {
  cl::getRegisteredOptions()["unroll-threshold-default"]->addOccurrence(0, "", "300");
}

void blockdsl::keepWrappingLoopsRolled(Function &function) {
  // ptxas takes at most 2**6 steps at once.
  constexpr unsigned kBitsOfUnrolling = 6;
  using namespace PatternMatch;
  LLVMContext &context = function.getContext();
  for (BasicBlock &header : function)
    for (PHINode &variable : header.phis())
      for (BasicBlock *latch : variable.blocks()) {
        const APInt *step;
        if (!match(variable.getIncomingValueForBlock(latch),
                   m_Add(m_Specific(&variable), m_APInt(step))) ||
            step->getSignificantBits() + kBitsOfUnrolling < step->getBitWidth())
          continue;
        MDNode *rolled = MDNode::get(context, MDString::get(context, "llvm.loop.unroll.disable"));
        MDNode *loop = MDNode::getDistinct(context, {nullptr, rolled});
        loop->replaceOperandWith(0, loop);
        latch->getTerminator()->setMetadata(LLVMContext::MD_loop, loop);
      }
}

std::string blockdsl::shiftForHighWords(const std::string &ptx) {
  std::string result;
  for (StringRef line : split(StringRef(ptx).rtrim(), '\n')) {
    StringRef operands = line;
    if (operands.consume_front("\tmov.b64 \t{_, ") && operands.consume_back(";")) {
      auto [high, whole] = operands.split("}, ");
      result += ("\t{ .reg .b64 shifted; shr.u64 shifted, " + whole + ", 32; cvt.u32.u64 " + high +
                 ", shifted; }")
                    .str();
    } else {
      result += line;
    }
    result += '\n';
  }
  return result;
}

void blockdsl::scalarizeOneLaneStores(Function &function) {
  for (Instruction &instruction : make_early_inc_range(instructions(function))) {
    auto *call = dyn_cast<IntrinsicInst>(&instruction);
    if (!call || call->getIntrinsicID() != Intrinsic::masked_store)
      continue;
    auto *mask = dyn_cast<Constant>(call->getArgOperand(2));
    auto *type = mask ? dyn_cast<FixedVectorType>(mask->getType()) : nullptr;
    SmallVector<unsigned> lanes;
    for (unsigned lane = 0; type && lane < type->getNumElements(); ++lane)
      if (Constant *bit = mask->getAggregateElement(lane); bit && bit->isOneValue())
        lanes.push_back(lane);
    if (lanes.size() != 1)
      continue;
    IRBuilder<> b(call);
    Value *element = b.CreateExtractElement(call->getArgOperand(0), lanes[0]);
    Value *address = b.CreateConstGEP1_32(element->getType(), call->getArgOperand(1), lanes[0]);
    b.CreateAlignedStore(element, address, Align(1));
    call->eraseFromParent();
  }
}
