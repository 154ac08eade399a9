#include "lib/Transforms/Calls.h"

#include "lib/Transforms/Diagnostics.h"

namespace mlir::block {

/// The module, or the GPU module, that `b` is building in.
static Operation *enclosingTable(ScalarBuilder &b) {
  return SymbolTable::getNearestSymbolTable(b.getInsertionBlock()->getParentOp());
}

FailureOr<Value> callExternal(ScalarBuilder &b, StringRef name, Type result, ValueRange arguments,
                              std::optional<size_t> fixed) {
  auto type = LLVM::LLVMFunctionType::get(
      result ? result : b.getType<LLVM::LLVMVoidType>(),
      llvm::to_vector(arguments.take_front(fixed.value_or(arguments.size())).getTypes()),
      fixed.has_value());
  Operation *table = enclosingTable(b), *symbol = SymbolTable::lookupSymbolIn(table, name);
  if (!symbol) {
    OpBuilder top = OpBuilder::atBlockBegin(&table->getRegion(0).front());
    symbol = LLVM::LLVMFuncOp::create(top, table->getLoc(), name, type);
  }
  auto function = dyn_cast<LLVM::LLVMFuncOp>(symbol);
  if (!function || function.getFunctionType() != type)
    return emitKernelError(b.getLoc()) << "'" << name << "' is already in use with other types";
  return b.make<LLVM::CallOp>(function, arguments).getResult();
}

Value buildString(ScalarBuilder &b, StringRef text) {
  Block &table = enclosingTable(b)->getRegion(0).front();
  OpBuilder top = OpBuilder::atBlockBegin(&table);
  auto global = LLVM::GlobalOp::create(
      top, table.getParentOp()->getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), text.size() + 1),
      true, LLVM::Linkage::Internal,
      "__blockdsl_text" + std::to_string(table.getOperations().size()),
      b.getStringAttr(text.str() + '\0'));
  return b.make<LLVM::AddressOfOp>(global);
}

Value buildPointer(ScalarBuilder &b, Value address, unsigned addressSpace) {
  return b.value<LLVM::IntToPtrOp>(LLVM::LLVMPointerType::get(b.getContext(), addressSpace),
                                   address);
}

std::string describeLocation(Location loc) {
  auto place = loc->findInstanceOf<FileLineColLoc>();
  return place ? llvm::formatv("{0}:{1}: ", place.getFilename().getValue(), place.getLine()).str()
               : "";
}

func::FuncOp findKernel(ModuleOp module) {
  auto functions = llvm::to_vector(module.getOps<func::FuncOp>());
  if (functions.size() == 1 && functions[0].getBody().hasOneBlock() &&
      functions[0].getNumResults() == 0)
    return functions[0];
  emitError(module.getLoc(), "expected one function, with one block and no results");
  return nullptr;
}

void recordEntry(FunctionOpInterface kernel, ModuleOp module) {
  NamedAttrList entry;
  entry.set("sym_name", kernel.getNameAttr());
  entry.set("function_type", TypeAttr::get(kernel.getFunctionType()));
  if (ArrayAttr promises = kernel.getAllArgAttrs())
    entry.set("arg_attrs", promises);
  module->setAttr("blockdsl.entry", entry.getDictionary(module.getContext()));
}

} // namespace mlir::block
