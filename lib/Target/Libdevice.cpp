#include "lib/Target/Libdevice.h"

#include "llvm/Bitcode/BitcodeReader.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Transforms/Utils/Cloning.h"

// MLIR embeds the library.
extern "C" const unsigned char _mlir_embedded_libdevice[];
extern "C" const int _mlir_embedded_libdevice_size;

using namespace llvm;

namespace blockdsl {

static Error copyShortArm(Function &function, StringRef name, StringRef limit) {
  uint32_t bits;
  if (limit.getAsInteger(10, bits))
    return createStringError("libdevice has no function " + name);
  if (Error error = function.materialize())
    return error;
  ValueToValueMapTy mapping;
  Function *copy = CloneFunction(&function, mapping);
  copy->setName(name);
  APFloat number(bit_cast<float>(bits)), lower(number);
  lower.next(/*nextDown=*/true);
  for (Instruction &instruction : instructions(copy))
    if (auto *test = dyn_cast<FCmpInst>(&instruction);
        test && test->getOperand(1) == ConstantFP::get(copy->getContext(), number))
      test->setOperand(0, ConstantFP::get(copy->getContext(), lower));
  return Error::success();
}

Error linkLibdevice(Module &module) {
  SmallVector<std::string> called;
  for (Function &function : module)
    if (function.isDeclaration() && function.getName().starts_with("__nv_"))
      called.push_back(function.getName().str());
  if (called.empty())
    return Error::success();
  StringRef bitcode(reinterpret_cast<const char *>(_mlir_embedded_libdevice),
                    _mlir_embedded_libdevice_size);
  auto library = getLazyBitcodeModule(MemoryBufferRef(bitcode, "libdevice"), module.getContext());
  if (!library)
    return library.takeError();
  for (const std::string &name : called) {
    auto [whole, limit] = StringRef(name).split(kBelow);
    Function *function = (*library)->getFunction(whole);
    if (!function || function->getFunctionType() != module.getFunction(name)->getFunctionType())
      return createStringError("libdevice has no function " + name + " of these types");
    if (!limit.empty())
      if (Error error = copyShortArm(*function, name, limit))
        return error;
  }
  (*library)->setTargetTriple(module.getTargetTriple());
  (*library)->setDataLayout(module.getDataLayout());
  if (Linker::linkModules(module, std::move(*library), Linker::LinkOnlyNeeded))
    return createStringError("cannot link libdevice");
  for (Function &function : module)
    if (!function.isDeclaration() && function.getCallingConv() != CallingConv::PTX_Kernel)
      function.setLinkage(GlobalValue::InternalLinkage);
  return Error::success();
}

} // namespace blockdsl
