#include "lib/Workarounds/Llvm.h"

#include "llvm/ADT/SetVector.h"
#include "llvm/IR/CFG.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicInst.h"
#include "llvm/IR/IntrinsicsNVPTX.h"

using namespace llvm;

static bool isCallOf(const Instruction &instruction, Intrinsic::ID id) {
  auto *call = dyn_cast<IntrinsicInst>(&instruction);
  return call && call->getIntrinsicID() == id;
}

static bool isWait(const Instruction &instruction) {
  return isCallOf(instruction, Intrinsic::nvvm_wgmma_wait_group_sync_aligned);
}

static bool awaitsAll(const Instruction &instruction) {
  return isWait(instruction) && cast<Constant>(instruction.getOperand(0))->isZeroValue();
}

static const InlineAsm *assemblyOf(const Value *value) {
  auto *call = dyn_cast<CallInst>(value);
  return call ? dyn_cast<InlineAsm>(call->getCalledOperand()) : nullptr;
}

/// Whether this is the `pin` that hands out the result of a `wgmma` which has been awaited.
static bool takesResult(const Instruction &instruction) {
  const InlineAsm *pin = assemblyOf(&instruction);
  if (!pin || !pin->getAsmString().empty())
    return false;
  const Value *source = instruction.getOperand(0);
  while (isa<ExtractValueInst, BitCastInst>(source))
    source = cast<Instruction>(source)->getOperand(0);
  const InlineAsm *product = assemblyOf(source);
  return product && product->getAsmString().contains("wgmma.mma_async");
}

/// Whether some path from `start` comes to a `goal` before it comes to a `barrier`.
static bool leadsTo(const Instruction &start, function_ref<bool(const Instruction &)> goal,
                    function_ref<bool(const Instruction &)> barrier) {
  SetVector<const Instruction *> reached;
  reached.insert(start.getNextNode());
  for (size_t i = 0; i < reached.size(); ++i) {
    const Instruction &here = *reached[i];
    if (goal(here))
      return true;
    if (barrier(here))
      continue;
    if (!here.isTerminator())
      reached.insert(here.getNextNode());
    else
      for (const BasicBlock *next : successors(&here))
        reached.insert(&next->front());
  }
  return false;
}

void blockdsl::completeLastWaits(Function &function) {
  auto hasPurpose = [](const Instruction &next) {
    return isCallOf(next, Intrinsic::nvvm_wgmma_commit_group_sync_aligned) || takesResult(next);
  };
  SmallVector<Instruction *> last;
  for (Instruction &wait : instructions(function)) {
    auto isItself = [&](const Instruction &next) { return &next == &wait; };
    if (isWait(wait) && !awaitsAll(wait) && leadsTo(wait, awaitsAll, hasPurpose) &&
        !leadsTo(wait, isItself, awaitsAll))
      last.push_back(&wait);
  }
  for (Instruction *wait : last)
    wait->setOperand(0, Constant::getNullValue(wait->getOperand(0)->getType()));
}
