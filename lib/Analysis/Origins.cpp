#include "lib/Analysis/Origins.h"

#include "lib/Analysis/Extracts.h"
#include "lib/Analysis/Fragments.h"
#include "lib/Analysis/Generics.h"

namespace mlir::block {

std::optional<Access> loadOf(Value block) {
  auto access = block.getDefiningOp() ? Access::of(block.getDefiningOp()) : std::nullopt;
  return access && !access->writes() ? access : std::nullopt;
}

std::optional<Window> windowOnLoad(Value block) {
  auto generic = block.getDefiningOp<linalg::GenericOp>();
  if (!generic || generic.getNumResults() != 1)
    return std::nullopt;
  auto extract = generic.getBody()->back().getOperand(0).getDefiningOp<tensor::ExtractOp>();
  auto read = extract && loadOf(extract.getTensor()) ? FixedRead::of(extract) : std::nullopt;
  auto corner = read ? read->corner() : std::nullopt;
  return corner ? std::optional(Window{extract.getTensor(), *corner}) : std::nullopt;
}

static std::optional<Origin> originOf(Value block, bool entersBranches, int &budget) {
  if (auto load = loadOf(block))
    return Origin{llvm::product_of(load->shape()), load->axis};
  Operation *op = block.getDefiningOp();
  if (auto branch = dyn_cast_or_null<scf::IfOp>(op); branch && entersBranches && --budget >= 0) {
    unsigned number = cast<OpResult>(block).getResultNumber();
    auto origin = originOf(branch.thenYield().getOperand(number), true, budget);
    return origin && origin->axis >= 0
               ? origin
               : originOf(branch.elseYield().getOperand(number), true, budget);
  }
  auto generic = dyn_cast_or_null<linalg::GenericOp>(op);
  if (--budget < 0 || !(generic || isa_and_nonnull<ConvertOp>(op)))
    return std::nullopt;
  Origin largest;
  SmallVector<std::pair<Value, AffineMap>> inputs;
  for (OpOperand &input : op->getOpOperands().drop_back(generic ? op->getNumResults() : 0))
    inputs.emplace_back(input.get(),
                        generic ? generic.getMatchingIndexingMap(&input) : AffineMap());
  if (generic)
    for (Value extracted : extractedBlocks(generic))
      inputs.emplace_back(extracted, AffineMap());
  for (auto [input, map] : inputs) {
    auto origin = originOf(input, entersBranches, budget);
    // A vector may come from anywhere: it is cheap to bring to any layout.
    if (!origin && isMatrix(input))
      return std::nullopt;
    if (origin && origin->size > largest.size)
      largest = {origin->size, map && origin->axis >= 0 ? loopsOf(map)[origin->axis] : -1};
  }
  return largest;
}

std::optional<Origin> originOf(Value block) {
  int budget = 64;
  return originOf(block, /*entersBranches=*/false, budget);
}

int likelyContiguousAxis(Value block) {
  int budget = 64;
  return originOf(block, /*entersBranches=*/true, budget).value_or(Origin()).axis;
}

/// Whether two dots are steps of one sum over loaded tiles, as with a peeled last iteration.
static bool continues(Operation *next, Operation *dot) {
  auto loadsFactors = [](Operation *op) {
    return loadOf(op->getOperand(0)) && loadOf(op->getOperand(1));
  };
  return loadsFactors(next) && loadsFactors(dot) &&
         next->getResultTypes()[0] == dot->getResultTypes()[0];
}

bool isAlone(linalg::ContractOp op) {
  SetVector<Operation *> dots;
  op->getParentWithTrait<OpTrait::IsIsolatedFromAbove>()->walk([&](Operation *dot) {
    if (isa<linalg::ContractOp, MmaOp>(dot))
      dots.insert(dot);
  });
  return llvm::none_of(dots, [&](Operation *dot) {
    return reaches(
        dot->getResult(0),
        [&](OpOperand &use) {
          Operation *user = use.getOwner();
          return user != dot && dots.contains(user) && (dot == op || user == op) &&
                 !continues(user, dot);
        },
        Through::AnyView);
  });
}

} // namespace mlir::block
