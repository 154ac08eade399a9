#include "lib/Analysis/Generics.h"

namespace mlir::block {

/// Past this many ops, holding a value is cheaper than computing it wherever it is needed.
static constexpr size_t kLargestRecomputedBody = 48;

static bool readsEachLoopOnce(AffineMap map) {
  DenseSet<AffineExpr> seen;
  return llvm::all_of(map.getResults(), [&](AffineExpr result) {
    return result == 0 || (isa<AffineDimExpr>(result) && seen.insert(result).second);
  });
}

bool isMap(linalg::GenericOp op) {
  auto isPlainOutput = [&](OpOperand &output) {
    return op.getMatchingIndexingMap(&output).isIdentity() &&
           !op.payloadUsesValueFromOperand(&output);
  };
  return op.hasPureTensorSemantics() && !op.hasDynamicShape() && op.getNumResults() > 0 &&
         op.isAllParallelLoops() && llvm::all_of(op.getInputs(), isTensor) &&
         llvm::all_of(op.getDpsInitsMutable(), isPlainOutput) &&
         llvm::all_of(op.getIndexingMapsArray(), readsEachLoopOnce);
}

SetVector<Value> extractedBlocks(linalg::GenericOp op) {
  SetVector<Value> blocks;
  op.getBody()->walk([&](tensor::ExtractOp extract) { blocks.insert(extract.getTensor()); });
  return blocks;
}

linalg::GenericOp indexOnlyProducer(Value block) {
  auto op = block.getDefiningOp<linalg::GenericOp>();
  bool cheap = op && op.getInputs().empty() && op.getNumResults() == 1 &&
               llvm::hasNItemsOrLess(*op.getBody(), kLargestRecomputedBody);
  return cheap && extractedBlocks(op).empty() ? op : nullptr;
}

bool isZeros(Value value) {
  auto fill = indexOnlyProducer(value);
  Value element = fill ? fill.getBody()->back().getOperand(0) : value;
  return matchPattern(element, m_Zero()) || matchPattern(element, m_PosZeroFloat());
}

bool isView(linalg::GenericOp op) {
  Block &body = *op.getBody();
  return op.getInputs().size() == 1 && op.getNumResults() == 1 && llvm::hasSingleElement(body) &&
         body.front().getOperand(0) == body.getArgument(0);
}

SmallVector<int> loopsOf(AffineMap map) {
  return llvm::map_to_vector(map.getResults(), [](AffineExpr expression) {
    auto loop = dyn_cast<AffineDimExpr>(expression);
    return loop ? int(loop.getPosition()) : -1;
  });
}

ArrayAttr Product::maps(MLIRContext *context, int rank, bool transposeLhs, bool transposeRhs) {
  unsigned m = rank - 2, n = rank - 1, k = rank;
  auto map = [&](unsigned row, unsigned column, bool transposed) {
    SmallVector<unsigned> loops(rank - 2, 0);
    loops.append({transposed ? column : row, transposed ? row : column});
    return AffineMap::getMultiDimMapWithTargets(rank + 1, loops, context);
  };
  return Builder(context).getAffineMapArrayAttr(
      {map(m, k, transposeLhs), map(k, n, transposeRhs), map(m, n, false)});
}

std::optional<Product> Product::of(linalg::ContractOp op) {
  Value acc = op.getOutputs()[0];
  ArrayRef<int64_t> shape = shapeOf(acc);
  int rank = shape.size();
  if ((rank != 2 && rank != 3) || op.hasDynamicShape())
    return std::nullopt;
  for (bool lhs : {false, true})
    for (bool rhs : {false, true})
      if (op.getIndexingMaps() == maps(op.getContext(), rank, lhs, rhs))
        return Product{op.getInputs()[0],
                       op.getInputs()[1],
                       acc,
                       lhs,
                       rhs,
                       bool(annotation::tf32.on(op)),
                       rank == 3 ? shape[0] : 1,
                       shape[rank - 2],
                       shape[rank - 1],
                       shapeOf(op.getInputs()[0])[rank - 1 - lhs]};
  return std::nullopt;
}

std::optional<Reduction> Reduction::of(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return Reduction{reduce.getSources(), {}, int(reduce.getAxis()), reduce.getBody()};
  auto reduce = dyn_cast<linalg::ReduceOp>(op);
  if (!reduce || reduce.getDimensions().size() != 1 || !reduce.hasPureTensorSemantics())
    return std::nullopt;
  return Reduction{reduce.getInputs(), reduce.getInits(), int(reduce.getDimensions()[0]),
                   reduce.getBody()};
}

} // namespace mlir::block
