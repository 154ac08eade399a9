#include "lib/Analysis/Arguments.h"

#include "lib/Analysis/Access.h"
#include "lib/Analysis/ControlFlow.h"

namespace mlir::block {

static bool isPointer(Value value) { return isa<PointerType>(getElementTypeOrSelf(value)); }

/// Whether an integer is computed from a pointer's address. `plain` has those known not to be.
static bool derivesFromPointer(Value integer, DenseSet<Value> &plain) {
  SetVector<Value> sources;
  sources.insert(integer);
  for (size_t i = 0; i < sources.size(); ++i) {
    Operation *owner = ownerOf(sources[i]);
    if (plain.contains(sources[i]) || Access::of(owner))
      continue;
    if (isa<PtrCastOp>(owner))
      return true;
    for (OpOperand *operand : flowsInto(sources[i]))
      sources.insert(operand->get());
    if (!isControlFlow(owner))
      sources.insert_range(owner->getOperands());
  }
  plain.insert_range(sources);
  return false;
}

Roots Roots::of(ValueRange pointers) {
  Roots roots;
  DenseSet<Value> plain;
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
    // But an offset may be the distance to another array.
    bool mayLeave = isa<AddPtrOp>(owner) && derivesFromPointer(owner->getOperand(1), plain);
    roots.elsewhere |= mayLeave;
    for (Value operand : owner->getOperands())
      if (isPointer(operand) || isFromInteger || mayLeave || !isPointer(value))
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
