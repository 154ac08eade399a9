// Expresses computation on blocks as linalg on tensors, so that each back end has few forms to
// lower.
//
//     elementwise op                     a generic with identity maps
//     constant, splat, arange            a generic without inputs
//     broadcast, expand_dims, permute    a view: a generic that only reads through an indexing map
//     reshape                            a view if only axes of extent 1 differ; else a collapse,
//                                        an expansion or both
//     slice, concat, gather              a generic that calls `tensor.extract`
//     dot                                `linalg.contract`
//     reduce                             `linalg.reduce`, if the combiner has a known identity
//
// Memory accesses, scans, histograms and the other reductions stay as they are. The indices of each
// `tensor.extract` are in bounds by construction: those of a gather or a concat are clamped.

#include "lib/Analysis/Dependence.h"
#include "lib/Transforms/Linalg/Maps.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKCONVERTTOLINALG
#include "lib/Transforms/Passes.h.inc"

namespace {

class Converter {
public:
  explicit Converter(Operation *op)
      : b(op), op(op), type(op->getNumResults() ? op->getResultTypes()[0] : Type()) {}

  /// What replaces the op's results; nothing if the op stays.
  SmallVector<Value> convert() {
    if (op->hasTrait<OpTrait::Elementwise>() && isTensor(op->getResult(0)) &&
        isMemoryEffectFree(op) && Footprint::of(op).isEmpty())
      return elementwise();
    Value result =
        TypeSwitch<Operation *, Value>(op)
            .Case<arith::ConstantOp, ArangeOp, SplatOp, BroadcastOp, ExpandDimsOp, PermuteOp,
                  ReshapeOp, SliceOp, ConcatOp, GatherOp, ItemOp, DotOp, ReduceOp>(
                [&](auto typed) { return lower(typed); })
            .Default(Value());
    return result ? SmallVector<Value>{result} : SmallVector<Value>();
  }

private:
  SmallVector<Value> elementwise() {
    auto inputs = llvm::filter_to_vector(op->getOperands(), isTensor);
    return buildMap(b, op->getResultTypes(), inputs, {},
                    [&](ValueRange elements) {
                      IRMapping mapping;
                      mapping.map(inputs, elements);
                      Operation *scalar = b.clone(*op, mapping);
                      for (Value result : scalar->getResults())
                        result.setType(getElementTypeOrSelf(result));
                      return SmallVector<Value>(scalar->getResults());
                    })
        .getResults();
  }

  /// The op's source, with axis i read at loop `loops[i]`, or at 0 if its extent is 1.
  Value view(ArrayRef<int64_t> loops) {
    Value source = op->getOperand(0);
    SmallVector<AffineExpr> coordinates;
    for (auto [loop, extent] : llvm::zip(loops, shapeOf(source)))
      coordinates.push_back(extent == 1 ? b.getAffineConstantExpr(0) : b.getAffineDimExpr(loop));
    return buildView(b, type, source, coordinates);
  }

  SmallVector<Value> coordinates() { return buildCoordinates(b, shapeOf(type).size()); }

  Value lower(arith::ConstantOp constant) {
    auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
    if (!splat || !isTensor(constant))
      return nullptr;
    return buildBlock(b, type, [&] { return b.constant(splat.getSplatValue<TypedAttr>()); });
  }

  Value lower(ArangeOp) {
    return buildBlock(b, type, [&] { return b.resize(coordinates()[0], b.getI32Type()); });
  }

  Value lower(SplatOp splat) {
    return buildBlock(b, type, [&] { return splat.getSource(); });
  }

  Value lower(BroadcastOp) {
    return view(llvm::to_vector(llvm::seq<int64_t>(shapeOf(type).size())));
  }

  Value lower(ExpandDimsOp expand) {
    auto loops = llvm::to_vector(llvm::seq<int64_t>(shapeOf(type).size()));
    llvm::erase(loops, int64_t(expand.getAxis()));
    return view(loops);
  }

  Value lower(PermuteOp permute) { return view(invertPermutationVector(permute.getOrder())); }

  Value lower(ReshapeOp reshape) { return buildReshape(b, reshape.getSource(), shapeOf(type)); }

  Value lower(SliceOp slice) {
    return buildBlock(b, type, [&] {
      SmallVector<Value> at = coordinates();
      for (auto [coordinate, start, step] : llvm::zip(at, slice.getStarts(), slice.getSteps()))
        coordinate = b.add(b.mul(coordinate, step), start);
      return b.make<tensor::ExtractOp>(slice.getSource(), at);
    });
  }

  Value lower(ConcatOp concat) {
    return buildConcat(b, type, concat.getSources(), concat.getAxis());
  }

  Value lower(GatherOp gather) {
    return buildMap(b, type, gather.getIndices(), {},
                    [&](ValueRange in) {
                      SmallVector<Value> at = coordinates();
                      int64_t last = shapeOf(gather.getSource())[gather.getAxis()] - 1;
                      Type wide = in[0].getType().isInteger(64) ? b.getI64Type() : b.getI32Type();
                      at[gather.getAxis()] =
                          b.resize(b.clamp(b.resize(in[0], wide), 0, last), b.getIndexType());
                      return SmallVector<Value>{b.make<tensor::ExtractOp>(gather.getSource(), at)};
                    })
        .getResult(0);
  }

  Value lower(ItemOp item) {
    SmallVector<Value> origin(shapeOf(item.getSource()).size(), b.index(0));
    return b.make<tensor::ExtractOp>(item.getSource(), origin);
  }

  Value lower(DotOp dot) {
    auto contract = b.make<linalg::ContractOp>(
        type, ValueRange{dot.getLhs(), dot.getRhs()}, dot.getAcc(),
        Product::maps(b.getContext(), shapeOf(type).size(), false, false));
    if (dot.getPrecision() == Precision::TF32 && getElementTypeOrSelf(dot.getLhs()).isF32())
      annotation::tf32.set(contract);
    if (dot.getMaxImprecise())
      annotation::maxImprecise.set(contract, dot.getMaxImpreciseAttr());
    return contract.getResult(0);
  }

  Value lower(ReduceOp reduce) {
    TypedAttr start = identityOf(*reduce.getBody());
    if (!start)
      return nullptr;
    Value init = buildBlock(b, RankedTensorType::get(shapeOf(type), start.getType()),
                            [&] { return b.constant(start); });
    Value result =
        buildReduce(b, reduce.getSources()[0], init, reduce.getAxis(), &reduce.getBody()->front());
    return isa<RankedTensorType>(type) ? result : b.make<tensor::ExtractOp>(result, ValueRange());
  }

  ScalarBuilder b;
  Operation *op;
  Type type;
};

struct ConvertToLinalg : impl::BlockConvertToLinalgBase<ConvertToLinalg> {
  void runOnOperation() override {
    WalkResult walk = getOperation()->walk([&](Operation *op) -> WalkResult {
      if (isa<func::CallOp>(op))
        return op->emitOpError("must be inlined first, and so cannot be recursive");
      if (llvm::any_of(op->getResultTypes(),
                       [](Type type) { return isa<PointerType>(getElementTypeOrSelf(type)); }))
        return op->emitOpError("gives pointers: run --block-lower-pointers first");
      SmallVector<Value> results =
          op->getNumResults() ? Converter(op).convert() : SmallVector<Value>();
      if (!results.empty()) {
        ++numConverted;
        op->replaceAllUsesWith(results);
        op->erase();
      }
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::block
