// Fuses elementwise generics, wherever that repeats no work that matters.
//
// A view, which only rearranges its input, and a block of cheap index arithmetic go into every
// consumer. Any other producer goes only into a sole consumer of the same size in the same block.
// For example, in
//
//     scale = 1 / total                      4 x 1
//     scales = broadcast(scale)              4 x 8
//     y = exp(x) * scales                    4 x 8
//
// the broadcast becomes an indexing map of `y`, and `exp` becomes part of its body. The division
// stays apart: inside `y`, it would run 32 times instead of 4.
//
// Producers are visited before their consumers, so one walk is enough. Nothing is fused into a
// product or a reduction, but a transposed operand of a product becomes that product's indexing
// map.

#include "lib/Transforms/Linalg/Maps.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKFUSE
#include "lib/Transforms/Passes.h.inc"

namespace {

/// Bounds the work of fusing, which copies a body each time that it grows.
constexpr size_t kLargestFusedBody = 96;

/// A block, and where the fused op reads it.
using Read = std::pair<Value, AffineMap>;

/// Builds one generic from a consumer and the producers of its inputs.
class Fusion {
public:
  explicit Fusion(linalg::GenericOp consumer) : b(consumer), consumer(consumer) {}

  void run() {
    for (OpOperand *input : consumer.getDpsInputOperands()) {
      AffineMap map = consumer.getMatchingIndexingMap(input);
      auto producer = input->get().getDefiningOp<linalg::GenericOp>();
      if (!producer || !shouldFuse(producer)) {
        inputs.insert({input->get(), map});
        continue;
      }
      producers.insert(producer);
      for (OpOperand *source : producer.getDpsInputOperands())
        inputs.insert({source->get(), producer.getMatchingIndexingMap(source).compose(map)});
    }
    if (producers.empty())
      return;
    auto fused =
        buildMap(b, consumer.getResultTypes(), llvm::to_vector(llvm::make_first_range(inputs)),
                 llvm::to_vector(llvm::make_second_range(inputs)), [&](ValueRange in) {
                   for (auto [read, element] : llvm::zip(inputs, in))
                     elements[read] = element;
                   return inlineBody(consumer, consumer.getIndexingMapsArray().back());
                 });
    consumer->replaceAllUsesWith(fused);
    consumer.erase();
    for (Operation *producer : producers)
      if (producer->use_empty())
        producer->erase();
  }

private:
  bool shouldFuse(linalg::GenericOp producer) {
    if (!isMap(producer) || producer.getNumResults() != 1)
      return false;
    if (isView(producer) || indexOnlyProducer(producer.getResult(0)))
      return true;
    // Fusing across a broadcast, into a loop or into a second user would repeat the work.
    return llvm::all_equal(producer->getUsers()) && producer->getBlock() == consumer->getBlock() &&
           computeProduct(producer.getStaticLoopRanges()) ==
               computeProduct(consumer.getStaticLoopRanges()) &&
           llvm::hasNItemsOrLess(*producer.getBody(), kLargestFusedBody);
  }

  Value element(Read read) {
    if (Value known = elements.lookup(read))
      return known;
    Value computed = inlineBody(read.first.getDefiningOp<linalg::GenericOp>(), read.second)[0];
    return elements[read] = computed;
  }

  /// Computes the results of `op` at the point that `map` gives.
  SmallVector<Value> inlineBody(linalg::GenericOp op, AffineMap map) {
    IRMapping mapping;
    for (OpOperand *input : op.getDpsInputOperands())
      mapping.map(op.getMatchingBlockArgument(input),
                  element({input->get(), op.getMatchingIndexingMap(input).compose(map)}));
    for (Operation &inner : op.getBody()->without_terminator()) {
      auto index = dyn_cast<linalg::IndexOp>(inner);
      if (!index) {
        mapping.map(inner.getResults(), unique(b.clone(inner, mapping)));
        continue;
      }
      int loop = loopsOf(map)[index.getDim()];
      mapping.map(index, loop < 0 ? b.index(0) : unique(b.make<linalg::IndexOp>(loop))[0]);
    }
    return llvm::map_to_vector(op.getBody()->getTerminator()->getOperands(),
                               [&](Value value) { return mapping.lookupOrDefault(value); });
  }

  /// Keeps shared index arithmetic from doubling at each fusion.
  ResultRange unique(Operation *op) {
    for (Operation &earlier : llvm::make_range(op->getBlock()->begin(), op->getIterator()))
      if (earlier.getName() == op->getName() &&
          OperationEquivalence::isEquivalentTo(&earlier, op, OperationEquivalence::exactValueMatch,
                                               nullptr, OperationEquivalence::IgnoreLocations)) {
        op->erase();
        return earlier.getResults();
      }
    return op->getResults();
  }

  ScalarBuilder b;
  linalg::GenericOp consumer;
  SetVector<Read> inputs;
  SetVector<Operation *> producers;
  DenseMap<Read, Value> elements;
};

/// The block that `op` is the transpose of, if it reads each of its matrices so. Null otherwise.
Value untransposed(linalg::GenericOp op, ArrayRef<int> swapped) {
  auto maps = op.getIndexingMapsArray();
  maps.pop_back();
  auto isTurned = [&](AffineMap map) { return ArrayRef(loopsOf(map)) == swapped; };
  if (!isMap(op) || op.getNumResults() != 1 || llvm::none_of(maps, isTurned))
    return nullptr;
  if (isView(op))
    return op.getInputs()[0];
  if (op.hasIndexSemantics() || !op->hasOneUse() ||
      llvm::any_of(maps, [](AffineMap map) { return map.isIdentity(); }))
    return nullptr;
  ScalarBuilder b(op);
  AffineMap turn = AffineMap::getPermutationMap(SmallVector<unsigned>(swapped), b.getContext());
  for (AffineMap &map : maps)
    map = map.compose(turn);
  auto type = cast<RankedTensorType>(op.getResult(0).getType());
  return buildMap(b, type.clone(turn.compose(type.getShape())), op.getInputs(), maps,
                  [&](ValueRange in) {
                    IRMapping mapping;
                    mapping.map(op.getRegionInputArgs(), in);
                    for (Operation &inner : op.getBody()->without_terminator())
                      b.clone(inner, mapping);
                    return SmallVector<Value>{
                        mapping.lookupOrDefault(op.getBody()->back().getOperand(0))};
                  })
      .getResult(0);
}

/// Reads a transposed operand of a product where it lies.
void foldTransposes(linalg::ContractOp op) {
  auto product = Product::of(op);
  if (!product)
    return;
  bool transposed[] = {product->transposeLhs, product->transposeRhs};
  int rank = shapeOf(product->acc).size();
  auto swapped = llvm::to_vector(llvm::seq(rank));
  std::swap(swapped[rank - 1], swapped[rank - 2]);
  for (int i : {0, 1}) {
    auto view = op->getOperand(i).getDefiningOp<linalg::GenericOp>();
    Value plain = view ? untransposed(view, swapped) : nullptr;
    if (!plain)
      continue;
    op->setOperand(i, plain);
    transposed[i] = !transposed[i];
  }
  op.setIndexingMapsAttr(Product::maps(op.getContext(), rank, transposed[0], transposed[1]));
}

/// Index arithmetic that is read by coordinates is computed at those coordinates.
void recomputeExtracted(linalg::GenericOp op) {
  for (auto extract : llvm::make_early_inc_range(op.getBody()->getOps<tensor::ExtractOp>())) {
    linalg::GenericOp producer = indexOnlyProducer(extract.getTensor());
    if (!producer)
      continue;
    OpBuilder b(extract);
    IRMapping mapping;
    for (Operation &inner : producer.getBody()->without_terminator())
      if (auto index = dyn_cast<linalg::IndexOp>(inner))
        mapping.map(index.getResult(), extract.getIndices()[index.getDim()]);
      else
        b.clone(inner, mapping);
    extract.replaceAllUsesWith(mapping.lookupOrDefault(producer.getBody()->back().getOperand(0)));
    extract.erase();
  }
}

struct Fuse : impl::BlockFuseBase<Fuse> {
  void runOnOperation() override {
    getOperation()->walk([](Operation *op) {
      if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && isMap(generic)) {
        recomputeExtracted(generic);
        Fusion(generic).run();
      } else if (auto contract = dyn_cast<linalg::ContractOp>(op)) {
        foldTransposes(contract);
      }
    });
    removeDeadCode(getOperation());
    numGenerics += countOps<linalg::GenericOp>(getOperation());
  }
};

} // namespace
} // namespace mlir::block
