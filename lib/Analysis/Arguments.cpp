#include "lib/Analysis/Arguments.h"

#include "lib/Analysis/Access.h"
#include "lib/Analysis/ControlFlow.h"

namespace mlir::block {

static bool isPointer(Value value) { return isa<PointerType>(getElementTypeOrSelf(value)); }

Roots Roots::of(ValueRange pointers) {
  Roots roots;
  SetVector<Value> sources(pointers.begin(), pointers.end());
  roots.elsewhere = !llvm::all_of(pointers, isPointer);
  for (size_t i = 0; i < sources.size(); ++i) {
    Value value = sources[i];
    Operation *owner = ownerOf(value);
    for (OpOperand *operand : flowsInto(value))
      sources.insert(operand->get());
    if (isa<func::FuncOp>(owner) && isPointer(value))
      roots.arguments.insert(cast<BlockArgument>(value).getArgNumber());
    if (isa<func::FuncOp, RegionBranchOpInterface>(owner) || Access::of(owner))
      continue;
    // An integer may be computed from any operand. A pointer only moves away from another.
    bool isFromInteger = isPointer(value) && llvm::none_of(owner->getOperands(), isPointer);
    roots.elsewhere |= isFromInteger;
    for (Value operand : owner->getOperands())
      if (isPointer(operand) || isFromInteger || !isPointer(value))
        sources.insert(operand);
  }
  return roots;
}

std::optional<int64_t> Roots::only() const {
  return arguments.size() == 1 && !elsewhere ? std::optional(arguments[0]) : std::nullopt;
}

static std::optional<int64_t> earlierArgument(func::FuncOp kernel, int64_t number,
                                              ArgumentAnnotation<IntegerAttr> relation) {
  if (number < 0 || number >= int64_t(kernel.getArgumentTypes().size()))
    return std::nullopt;
  auto other = relation.on(kernel, number);
  return other && other.getValue().ult(number) ? std::optional(other.getValue().getZExtValue())
                                               : std::nullopt;
}

std::optional<int64_t> equalArgument(func::FuncOp kernel, int64_t number) {
  return earlierArgument(kernel, number, annotation::equals);
}

int64_t firstOverlapping(func::FuncOp kernel, int64_t number) {
  auto earlier = earlierArgument(kernel, number, annotation::overlaps);
  earlier = earlier ? earlier : equalArgument(kernel, number);
  return earlier ? firstOverlapping(kernel, *earlier) : number;
}

bool hasLargeArray(func::FuncOp kernel) {
  return llvm::any_of(llvm::seq(kernel.getNumArguments()),
                      [&](unsigned number) { return annotation::large.on(kernel, number); });
}

} // namespace mlir::block
