// Chooses each dot's instruction, its split among the warps, and where its operands are.
//
// `wgmma` is better than `mma.sync`, and that than FMA. An operand that comes straight from a load
// is read from shared memory. One that is computed stays in registers if the instruction can take
// it from there, which saves it a trip.

#include "lib/Analysis/Origins.h"
#include "lib/Schedule/Plan.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {
namespace {

/// The result of one `mma.sync`. A warp's part of any dot is made of such tiles.
constexpr int64_t kTileRows = 16, kTileColumns = 8;

class DotPlanner {
public:
  DotPlanner(Plan &plan, linalg::ContractOp op, Product product)
      : plan(plan), op(op), product(product), rank(product.rank()) {}

  DotPlanAttr choose() {
    bool swaps = gainsFromSwap();
    if (swaps)
      product = product.swapped();
    kind = chooseKind();
    bool lhsInRegisters = prefersLhsInRegisters();
    Shape warps = shareWork(/*keepsRowsWhole=*/lhsInRegisters || isLhsOfAnother());
    lhsInRegisters &= !comesFromSplitRows();
    // Warps that share their columns would each unpack them again.
    bool isUnpacked = !isLoaded(product.rhs) && originOf(product.rhs);
    bool rhsInRegisters = kind == MmaKind::Warp && isUnpacked && warps[rank - 2] == 1;
    Builder b(op);
    return b.getAttr<DotPlanAttr>(kind, b.getDenseI64ArrayAttr(warps), swaps, lhsInRegisters,
                                  rhsInRegisters, blockdsl::kWidestWgmma);
  }

private:
  static std::optional<Access> loadBehind(Value operand) {
    std::optional<Window> window = windowOnLoad(operand);
    return loadOf(window ? window->whole : operand);
  }

  bool isLoaded(Value operand) const {
    return !widensOperands(product, kind) && loadBehind(operand);
  }

  /// Whether `wgmma` can read an operand as it is loaded. Only 16-bit types may be contiguous along
  /// another axis than K.
  bool isReadable(Value operand, bool endsWithK) const {
    auto load = loadBehind(operand);
    return load && (load->bytes() == 2 || (load->axis == rank - 1) == endsWithK);
  }

  /// `wgmma` takes only its left operand from registers, and needs 64 rows. The transposed product
  /// helps a right operand that is unpacked or turned on its way, and a left one with few rows.
  bool gainsFromSwap() const {
    if (!suitsTensorCores(product) || rank != 2 ||
        !suitsWgmma(product.swapped(), plan.chip, plan.warps) ||
        !isReadable(product.lhs, !product.transposeLhs))
      return false;
    auto origin = originOf(product.rhs);
    bool isRhsUnpacked =
        origin && origin->size > 0 && Value(product.rhs).getParentBlock() == op->getBlock();
    bool helps = isReadable(product.rhs, product.transposeRhs)
                     ? !suitsWgmma(product, plan.chip, plan.warps)
                     : isRhsUnpacked;
    int64_t rowsOfAllWarps = kTileRows * plan.warps;
    bool busiesAllWarps = product.n % rowsOfAllWarps == 0 || product.m % rowsOfAllWarps == 0;
    return helps && busiesAllWarps && isAlone(op);
  }

  MmaKind chooseKind() {
    if (!suitsTensorCores(product)) {
      plan.remark(op, llvm::formatv("this dot uses FMA: tensor cores do not take exact {0}",
                                    product.element()));
      return MmaKind::FMA;
    }
    int64_t kStep = kStepBytes / elementBytes(product.element());
    int64_t padded = llvm::alignTo(product.m, kTileRows) * llvm::alignTo(product.n, kTileColumns) *
                     llvm::alignTo(product.k, kStep);
    if (product.batch > plan.warps &&
        padded >= threshold::kWorstPadding * product.m * product.n * product.k) {
      plan.remark(op,
                  "this dot uses FMA: its matrices are far smaller than the tensor cores' tile");
      return MmaKind::FMA;
    }
    if (suitsWgmma(product, plan.chip, plan.warps))
      return MmaKind::Warpgroup;
    if (plan.chip.has(Feature::Wgmma))
      plan.remark(op, llvm::formatv("this dot uses mma.sync: wgmma needs warps, M, N and K to be "
                                    "multiples of 4, 64, {0} and {1}",
                                    wgmmaColumnStep(product), kStep));
    return MmaKind::Warp;
  }

  bool prefersLhsInRegisters() const {
    if (kind == MmaKind::FMA)
      return false;
    if (isLoaded(product.lhs))
      return kind == MmaKind::Warpgroup && !isReadable(product.lhs, !product.transposeLhs);
    // Transposing another dot's result in registers costs more than reading it transposed.
    return !product.transposeLhs || originOf(product.lhs);
  }

  bool isLhsOfAnother() {
    return reaches(op.getResult(0), [](OpOperand &use) {
      return isa<linalg::ContractOp>(use.getOwner()) && use.getOperandNumber() == 0;
    });
  }

  /// An operand in registers has whole rows, which the warps of an earlier dot may have divided.
  bool comesFromSplitRows() const {
    auto isOurLhs = [&](OpOperand &use) {
      return use.getOwner() == op && use.getOperandNumber() == 0;
    };
    return llvm::any_of(plan.dots, [&](const PlannedDot &earlier) {
      return op->getBlock()->findAncestorOpInBlock(*earlier.op) &&
             earlier.tiling.warps.back() > 1 && reaches(earlier.op->getResult(0), isOurLhs);
    });
  }

  /// Tries every split of the warps. The best leaves each warp least to do, and then least to read.
  /// Whole rows let one dot's result be the next one's operand, and warpgroups share a right one.
  Shape shareWork(bool keepsRowsWhole) const {
    bool inGroups = kind == MmaKind::Warpgroup;
    int64_t team = inGroups ? kWarpsInGroup : 1, teams = plan.warps / team;
    std::optional<std::tuple<int64_t, int64_t, int64_t>> least;
    Shape best;
    for (int64_t layers = 1; layers <= std::min(product.batch, teams); ++layers)
      for (int64_t down = 1; layers * down <= teams; ++down)
        for (int64_t across = 1; layers * down * across <= teams; ++across) {
          int64_t busyTeams = layers * down * across;
          if (teams % busyTeams != 0 ||
              (inGroups && !splitsAmongWarpgroups(product, layers, down, across)))
            continue;
          int64_t rows = llvm::divideCeilSigned(product.m, kTileRows * team * down) * kTileRows;
          int64_t columns = llvm::divideCeilSigned(product.n, kTileColumns * across) * kTileColumns;
          int64_t work = llvm::divideCeilSigned(product.batch, layers) * rows * columns;
          std::tuple cost(work, keepsRowsWhole || inGroups ? across : rows + columns, busyTeams);
          if (!least || cost < *least) {
            least = cost;
            best = {layers, down * team, across};
          }
        }
    return Shape(ArrayRef(best).take_back(rank));
  }

  Plan &plan;
  linalg::ContractOp op;
  Product product;
  int rank;
  MmaKind kind = MmaKind::FMA;
};

/// A left operand that a loop does not change stays in registers, if there are enough.
void holdInRegisters(Plan &plan, PlannedDot &dot) {
  auto loop = dyn_cast<scf::ForOp>(dot.op->getParentOp());
  bool isInvariant = loop && !dot.widens && loop.isDefinedOutsideOfLoop(dot.lhs.block);
  DotPlanAttr staging = dot.plan;
  if (!isInvariant || !dot.lhs.staged || dot.lhs.isTransposed || staging.getKind() == MmaKind::FMA)
    return;
  auto holding = DotPlanAttr::get(staging.getContext(), staging.getKind(), staging.getWarps(),
                                  staging.getSwapped(), /*lhs_in_registers=*/true,
                                  staging.getRhsInRegisters(), staging.getColumns());
  dot = PlannedDot(dot.op, holding, plan.warps);
  if (plan.registersIn(loop.getBody()) > registerBudget(plan.warps))
    dot = PlannedDot(dot.op, staging, plan.warps);
}

} // namespace

void planDots(Plan &plan) {
  plan.kernel.walk([&](linalg::ContractOp op) {
    if (DotPlanAttr given = annotation::dotPlan.on(op))
      plan.dots.emplace_back(op, given, plan.warps);
    else if (auto product = Product::of(op))
      plan.dots.emplace_back(op, DotPlanner(plan, op, *product).choose(), plan.warps);
  });
  for (PlannedDot &dot : plan.dots)
    if (!annotation::dotPlan.on(dot.op))
      holdInRegisters(plan, dot);
}

void planWgmmaColumns(Plan &plan) {
  int64_t available = plan.registersAtEntry() - threshold::kRegistersBesideWgmma;
  // A thread holds one result for every two columns.
  int64_t columns = available >= 128 ? 256 : available >= 64 ? 128 : 64;
  for (PlannedDot &dot : plan.dots) {
    DotPlanAttr wide = dot.plan;
    if (wide.getKind() == MmaKind::Warpgroup && !annotation::dotPlan.on(dot.op))
      dot.plan =
          DotPlanAttr::get(wide.getContext(), wide.getKind(), wide.getWarps(), wide.getSwapped(),
                           wide.getLhsInRegisters(), wide.getRhsInRegisters(), columns);
  }
}

} // namespace mlir::block
