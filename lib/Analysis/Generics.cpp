#include "lib/Analysis/Generics.h"

namespace mlir::block {

/// Past this many ops, holding a value is cheaper than computing it wherever it is needed.
static constexpr size_t kLargestRecomputedBody = 48;

bool readsWhole(AffineMap map, Value block, ArrayRef<int64_t> loops) {
  DenseSet<AffineExpr> seen;
  return llvm::all_of_zip(map.getResults(), shapeOf(block), [&](AffineExpr result, int64_t extent) {
    auto loop = dyn_cast<AffineDimExpr>(result);
    return loop ? loops[loop.getPosition()] == extent && seen.insert(loop).second
                : result == 0 && extent == 1;
  });
}

bool isMap(linalg::GenericOp op) {
  auto isPlainOutput = [&](OpOperand &output) {
    return op.getMatchingIndexingMap(&output).isIdentity() &&
           !op.payloadUsesValueFromOperand(&output);
  };
  auto isPlainInput = [&](OpOperand *input) {
    return readsWhole(op.getMatchingIndexingMap(input), input->get(), shapeOf(op.getResult(0)));
  };
  return op.hasPureTensorSemantics() && !op.hasDynamicShape() && op.getNumResults() > 0 &&
         op.isAllParallelLoops() && llvm::all_of(op.getInputs(), isTensor) &&
         llvm::all_of(op.getDpsInitsMutable(), isPlainOutput) &&
         llvm::all_of(op.getDpsInputOperands(), isPlainInput);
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
  return cheap && isMap(op) && extractedBlocks(op).empty() ? op : nullptr;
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
  auto element = [&](int operand) { return getElementTypeOrSelf(op->getOperand(operand)); };
  if ((rank != 2 && rank != 3) || op.hasDynamicShape() || !op.hasPureTensorSemantics() ||
      !canAccumulate(element(0), element(1), element(2)) ||
      op.getCast() != linalg::TypeFn::cast_signed)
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

TypedAttr identityOf(Operation *combine) {
  if (isa<arith::AddFOp>(combine))
    return FloatAttr::get(combine->getResultTypes()[0], -0.0);
  // Upstream complains about any other op.
  bool isKnown =
      isa<arith::AddIOp, arith::MulIOp, arith::MulFOp, arith::AndIOp, arith::OrIOp, arith::XOrIOp,
          arith::MaxSIOp, arith::MinSIOp, arith::MaxUIOp, arith::MinUIOp, arith::MaximumFOp,
          arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp>(combine);
  return isKnown && combine->getResultTypes()[0].isIntOrFloat()
             ? arith::getNeutralElement(combine).value_or(nullptr)
             : nullptr;
}

TypedAttr identityOf(Block &combiner) {
  Operation *combine = &combiner.front();
  if (combiner.getNumArguments() != 2 || !llvm::hasNItems(combiner, 2) ||
      combiner.back().getOperand(0).getDefiningOp() != combine || combine->getNumOperands() != 2 ||
      !llvm::all_of(combiner.getArguments(),
                    [&](Value v) { return llvm::is_contained(combine->getOperands(), v); }))
    return nullptr;
  return identityOf(combine);
}

std::optional<Reduction> Reduction::of(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return Reduction{reduce.getSources(), {}, int(reduce.getAxis()), reduce.getBody()};
  auto reduce = dyn_cast<linalg::ReduceOp>(op);
  if (!reduce || reduce.getDimensions().size() != 1 || !reduce.hasPureTensorSemantics() ||
      !identityOf(*reduce.getBody()))
    return std::nullopt;
  return Reduction{reduce.getInputs(), reduce.getInits(), int(reduce.getDimensions()[0]),
                   reduce.getBody()};
}

} // namespace mlir::block
