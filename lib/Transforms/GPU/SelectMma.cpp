
#include "lib/Analysis/Fragments.h"
#include "lib/Analysis/Origins.h"
#include "lib/Analysis/Target.h"
#include "lib/Transforms/Linalg/Maps.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKSELECTMMA
#include "lib/Transforms/Passes.h.inc"

namespace {

class Selector {
public:
  Selector(linalg::ContractOp op, Product product)
      : b(op), op(op), product(product), target(Target::of(op)),
        type(getElementTypeOrSelf(product.lhs)), rank(shapeOf(product.acc).size()) {}

  void run() {
    bool swaps = gainsFromSwap();
    if (swaps)
      product = {product.rhs,
                 product.lhs,
                 transpose(product.acc),
                 !product.transposeRhs,
                 !product.transposeLhs,
                 product.tf32,
                 product.batch,
                 product.n,
                 product.m,
                 product.k};
    MmaKind kind = chooseKind();
    if (isFloat8(type) && kind != MmaKind::Warpgroup) {
      product.lhs = widen(product.lhs);
      product.rhs = widen(product.rhs);
      type = b.getF16Type();
    }
    tiling = {kind, Shape(shapeOf(product.acc)), {}, product.k, elementBytes(type), target.warps};
    bool lhsInRegisters = kind != MmaKind::FMA &&
                          (loadOf(product.lhs) ? kind == MmaKind::Warpgroup &&
                                                     !isReadable(product.lhs, !product.transposeLhs)
                                               : !product.transposeLhs || originOf(product.lhs));
    bool isUnpacked = kind == MmaKind::Warp && !loadOf(product.rhs) && originOf(product.rhs);
    shareWork(lhsInRegisters || reaches(op.getResult(0), [](OpOperand &use) {
                return isa<linalg::ContractOp>(use.getOwner()) && use.getOperandNumber() == 0;
              }));
    // An operand in registers has whole rows, which the warps of an earlier dot may have divided.
    op->getBlock()->walk([&](MmaOp earlier) {
      if (earlier.getWarps().back() > 1 && reaches(earlier, [&](OpOperand &use) {
            return use.getOwner() == op && use.getOperandNumber() == 0;
          }))
        lhsInRegisters = false;
    });
    auto prepare = [&](Value block, bool isLhs, bool &transposed, bool inRegisters) {
      return !inRegisters                       ? stage(block, isLhs, transposed)
             : std::exchange(transposed, false) ? transpose(block)
                                                : block;
    };
    Value lhs = prepare(product.lhs, true, product.transposeLhs, lhsInRegisters);
    // Warps that share their columns would each compute them again.
    Value rhs = prepare(product.rhs, false, product.transposeRhs,
                        isUnpacked && tiling.warps[rank - 2] == 1);
    Value result = b.make<MmaOp>(kind, lhs, rhs, product.acc, tiling.warps, product.transposeLhs,
                                 product.transposeRhs, false, imprecisionLimit(kind));
    op.getResult(0).replaceAllUsesWith(swaps ? transpose(result) : result);
    op.erase();
  }

private:
  /// Only `wgmma` on 8-bit floats is imprecise. It takes whole steps along K.
  IntegerAttr imprecisionLimit(MmaKind kind) {
    auto limit = op->getAttrOfType<IntegerAttr>("block.max_imprecise");
    if (!limit || kind != MmaKind::Warpgroup || !isFloat8(type))
      return nullptr;
    return b.getI64IntegerAttr(
        std::clamp<int64_t>(llvm::alignDown(limit.getInt(), kStepBytes), kStepBytes, product.k));
  }

  bool isByte() const {
    return type.isInteger(8) && getElementTypeOrSelf(product.acc).isInteger(32);
  }
  bool suitsTensorCores() const {
    return type.isF16() || type.isBF16() || isFloat8(type) || isByte() || product.tf32;
  }
  bool suitsWgmma(int64_t rows, int64_t columns) const {
    return target.isHopper() && target.warps % 4 == 0 && rows % 64 == 0 &&
           columns % (isByte() ? 16 : 8) == 0 && product.k % (kStepBytes / elementBytes(type)) == 0;
  }

  /// Whether `wgmma` can read an operand as it is loaded. Only 16-bit types may run across K.
  bool isReadable(Value operand, bool endsWithK) const {
    auto load = loadOf(operand);
    return load && (elementBytes(type) == 2 || (load->axis == rank - 1) == endsWithK);
  }

  /// `wgmma` takes only its left operand from registers. The transposed product puts the right one
  /// there, which saves it a trip through shared memory if it is unpacked or turned on its way.
  bool gainsFromSwap() {
    if (!suitsTensorCores() || rank != 2 || !suitsWgmma(product.n, product.m) ||
        !isReadable(product.lhs, !product.transposeLhs))
      return false;
    auto origin = originOf(product.rhs);
    bool changes =
        isReadable(product.rhs, product.transposeRhs)
            ? !suitsWgmma(product.m, product.n)
            : origin && origin->size > 0 && product.rhs.getParentBlock() == op->getBlock();
    // Each warpgroup needs rows of its own.
    int64_t groups = target.warps / 4;
    return changes && (product.n % (64 * groups) == 0 || product.m % (64 * groups) == 0) &&
           isAlone(op);
  }

  Value transpose(Value block) {
    auto order = llvm::to_vector(llvm::seq<unsigned>(rank));
    std::swap(order[rank - 1], order[rank - 2]);
    AffineMap map = AffineMap::getPermutationMap(order, b.getContext());
    return buildView(b, cast<RankedTensorType>(block.getType()).clone(map.compose(shapeOf(block))),
                     block, map.getResults());
  }

  MmaKind chooseKind() {
    if (!suitsTensorCores()) {
      emitRemark(op.getLoc()) << "this dot uses FMA: tensor cores do not take exact " << type;
      return MmaKind::FMA;
    }
    // Each matrix of a batch is padded to the instruction's tile, in shared memory too.
    int64_t step = kStepBytes / elementBytes(type), columns = isByte() ? 16 : 8;
    int64_t padded =
        llvm::alignTo(product.m, 16) * llvm::alignTo(product.n, 8) * llvm::alignTo(product.k, step);
    if (product.batch > target.warps && padded >= 16 * product.m * product.n * product.k) {
      emitRemark(op.getLoc())
          << "this dot uses FMA: its matrices are far smaller than the tensor cores' tile";
      return MmaKind::FMA;
    }
    if (!target.isHopper())
      return MmaKind::Warp;
    if (suitsWgmma(product.m, product.n))
      return MmaKind::Warpgroup;
    emitRemark(op.getLoc()) << "this dot uses mma.sync: wgmma needs warps, M, N and K to be "
                            << "multiples of 4, 64, " << columns << " and " << step;
    return MmaKind::Warp;
  }

  Value widen(Value block) {
    return buildMap(b, withElement(block.getType(), b.getF16Type()), block, {},
                    [&](ValueRange in) {
                      return SmallVector<Value>{b.make<arith::ExtFOp>(b.getF16Type(), in[0])};
                    })
        .getResult(0);
  }

  /// Tries every split of the warps. The best leaves each warp least to do, and then least to read.
  /// A product in a chain keeps whole rows in a warp, so that its result can be the next operand.
  void shareWork(bool chained) {
    bool grouped = tiling.kind == MmaKind::Warpgroup;
    int64_t team = grouped ? 4 : 1, teams = target.warps / team;
    std::optional<std::tuple<int64_t, int64_t, int64_t>> least;
    for (int64_t layers = 1; layers <= product.batch; ++layers)
      for (int64_t down = 1; layers * down <= teams; ++down)
        for (int64_t across = 1; layers * down * across <= teams; ++across) {
          int64_t rows = llvm::divideCeilSigned(product.m, 16 * team * down) * 16;
          int64_t columns = llvm::divideCeilSigned(product.n, 8 * across) * 8;
          // A warpgroup's columns start at a panel, and its rows and layers have no padding.
          bool exact = product.batch % layers == 0 && rows * team * down == product.m &&
                       (across == 1 || (columns * across == product.n && columns % 64 == 0));
          if (teams % (layers * down * across) != 0 || (grouped && !exact))
            continue;
          int64_t work = llvm::divideCeilSigned(product.batch, layers) * rows * columns;
          std::tuple cost(work, chained || grouped ? across : rows + columns,
                          layers * down * across);
          if (least && *least <= cost)
            continue;
          least = cost;
          tiling.warps = {layers, down * team, across};
        }
    tiling.warps.erase(tiling.warps.begin(), tiling.warps.end() - rank);
  }

  /// The operand in shared memory, arranged as it was in global memory where the hardware allows.
  Value stage(Value block, bool isLhs, bool transposed) {
    int m = rank - 2, n = rank - 1, axis = n;
    if (auto origin = originOf(block); origin && origin->axis >= m)
      axis = origin->axis;
    if (tiling.kind == MmaKind::Warpgroup && tiling.bytes != 2)
      axis = isLhs != transposed ? n : m;
    Shape shape(shapeOf(block));
    if (tiling.kind == MmaKind::Warp) {
      ThreadLayout fragments = isLhs ? tiling.lhs() : tiling.rhs();
      for (int i = 0; i < rank; ++i)
        shape[i] = fragments.span(transposed && i >= m ? m + n - i : i);
    }
    Type staged = cast<RankedTensorType>(block.getType())
                      .cloneWithEncoding(arrangeShared(shape, axis, getElementTypeOrSelf(block)));
    for (Operation *user : block.getUsers())
      if (isa<ConvertOp>(user) && user->getResultTypes()[0] == staged)
        return user->getResult(0);
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointAfterValue(block);
    // Loads that follow each other are all in flight before the first is awaited.
    for (Operation *next = loadOf(block) ? block.getDefiningOp()->getNextNode() : nullptr;
         next && !isa<linalg::ContractOp, MmaOp, RegionBranchOpInterface>(next);
         next = next->getNextNode())
      if (isa<LoadOp, LoadTileOp, ConvertOp>(next))
        b.setInsertionPointAfter(next);
    return ConvertOp::create(b, block.getLoc(), staged, block);
  }

  Scalars b;
  linalg::ContractOp op;
  Product product;
  Target target;
  Type type;
  int rank;
  Tiling tiling;
};

/// A left operand that a loop does not change stays in registers, if there are enough.
void holdInRegisters(MmaOp op) {
  auto staged = op.getLhs().getDefiningOp<ConvertOp>();
  auto loop = dyn_cast<scf::ForOp>(op->getParentOp());
  if (!loop || !staged || !isShared(staged) || !loop.isDefinedOutsideOfLoop(staged) ||
      op.getKind() == MmaKind::FMA || op.getTransposeLhs())
    return;
  op.getLhsMutable().assign(staged.getSource());
  if (estimateRegisters(*loop.getBody()) > Target::of(op).consumerRegisters(32))
    op.getLhsMutable().assign(staged);
  if (staged->use_empty())
    staged.erase();
}

/// Layouts are chosen for a whole reshape, not for the flat block in the middle of one.
void mergeReshape(Operation *op) {
  Value source = op->getOperand(0);
  auto first = source.getDefiningOp<ConvertOp>();
  Scalars b(op);
  op->replaceAllUsesWith(
      b.make<ConvertOp>(op->getResultTypes()[0], first ? first.getSource() : source));
  op->erase();
  if (first && first->use_empty())
    first.erase();
}

/// Padding lies at the end of an axis, where only a forward scan can ignore it.
void scanForwards(ScanOp scan) {
  Scalars b(scan);
  auto flip = [&](Value block) {
    return buildBlock(b, block.getType(), [&] {
      SmallVector<Value> at;
      for (auto [axis, extent] : llvm::enumerate(shapeOf(block))) {
        Value coordinate = b.make<linalg::IndexOp>(axis);
        at.push_back(axis == scan.getAxis() ? b.sub(b.index(extent - 1), coordinate) : coordinate);
      }
      return b.make<tensor::ExtractOp>(block, at);
    });
  };
  Operation *forwards = b.clone(*scan);
  cast<ScanOp>(forwards).setReverse(false);
  b.setInsertionPoint(forwards);
  forwards->setOperands(llvm::map_to_vector(scan.getSources(), flip));
  b.setInsertionPoint(scan);
  scan->replaceAllUsesWith(llvm::map_to_vector(forwards->getResults(), flip));
  scan.erase();
}

struct SelectMma : impl::BlockSelectMmaBase<SelectMma> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (isa<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(op))
        mergeReshape(op);
      else if (auto scan = dyn_cast<ScanOp>(op); scan && scan.getReverse())
        scanForwards(scan);
    });
    getOperation()->walk([](linalg::ContractOp op) {
      if (auto product = Product::of(op))
        Selector(op, *product).run();
    });
    getOperation()->walk(holdInRegisters);
  }
};

} // namespace
} // namespace mlir::block
