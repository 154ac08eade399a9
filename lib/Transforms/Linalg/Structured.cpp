// Rewrites any structured op, named or generic, as maps, products and reductions.
//
// Everything here rests on one step, `evaluate`: a map that computes a value of the op's body for
// all points of some of its loops. What is built around it depends on how the body updates a
// result:
//
//     no loop is reduced     a map over the result's loops
//     out + p * q            a map for p, one for q, and their product as matrices
//     combine(out, x)        a map for x over all loops, and a reduction along each reduced one
//     anything else          the reduced loops as `scf.for`, in order, around a map
//
// So a convolution is a product whose left map gathers the windows, and a contraction with
// elementwise ops fused into it is still one.

#include "lib/Transforms/Diagnostics.h"
#include "lib/Transforms/Linalg/Maps.h"
#include "lib/Transforms/Linalg/Normalize.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::block {
namespace {

/// Loops of the op, by number, as the axes of a block. Those of extent 1 are left out.
using Loops = SmallVector<unsigned>;

/// A reduction may hold all its terms at once up to this many times its largest operand.
constexpr int64_t kLargestExpansion = 16;

class StructuredOp {
public:
  explicit StructuredOp(linalg::LinalgOp op)
      : b(op), op(op), body(*op.getBlock()), extents(op.getStaticLoopRanges()) {
    traceDependence();
  }

  FailureOr<SmallVector<Value>> normalize() {
    for (OpOperand &output : op.getDpsInitsMutable())
      if (!readsWhole(op.getMatchingIndexingMap(&output), output.get(), extents))
        return refuse("writes a result through an indexing map that does more than permute loops");

    auto outputs = llvm::seq<int>(op.getNumDpsInits());
    if (llvm::all_of(outputs, [&](int i) { return reducedLoops(i).empty(); }))
      return inOrder();
    if (llvm::all_of(outputs, [&](int i) { return isReassociable(i); }))
      return llvm::map_to_vector(outputs,
                                 [&](int i) { return isProduct(i) ? multiply(i) : reduce(i); });
    if (!llvm::all_of(outputs, [&](int i) { return reducedLoops(i) == reducedLoops(0); }))
      return refuse("reduces its results along different loops, and not each by one sum, product, "
                    "maximum or minimum");
    return inOrder();
  }

private:
  LogicalResult refuse(StringRef reason) {
    return emitKernelError(op.getLoc()) << "'" << op->getName() << "' op " << reason;
  }

  // What the body's values depend on: a bit for each loop, and a last one for the outputs.

  llvm::SmallBitVector dependenceOf(Value value) const {
    return dependence.lookup_or(value, llvm::SmallBitVector(extents.size() + 1));
  }
  bool readsOutputs(Value value) const { return dependenceOf(value)[extents.size()]; }

  void traceDependence() {
    for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
      llvm::SmallBitVector bits(extents.size() + 1);
      for (unsigned loop : llvm::seq(extents.size()))
        bits[loop] = op.getMatchingIndexingMap(operand).isFunctionOfDim(loop);
      bits[extents.size()] = op.isDpsInit(operand);
      dependence[op.getMatchingBlockArgument(operand)] = bits;
    }
    for (Operation &outer : body) {
      llvm::SmallBitVector bits(extents.size() + 1);
      outer.walk([&](Operation *inner) {
        if (auto index = dyn_cast<linalg::IndexOp>(inner))
          bits.set(index.getDim());
        for (Value operand : inner->getOperands())
          bits |= dependenceOf(operand);
      });
      for (Value result : outer.getResults())
        dependence[result] = bits;
    }
  }

  Loops loopsWhere(function_ref<bool(unsigned)> wanted) const {
    return llvm::filter_to_vector(llvm::seq<unsigned>(extents.size()),
                                  [&](unsigned loop) { return extents[loop] > 1 && wanted(loop); });
  }
  AffineMap outputMap(int output) {
    return op.getMatchingIndexingMap(op.getDpsInitOperand(output));
  }
  Loops reducedLoops(int output) {
    return loopsWhere([&](unsigned loop) { return !outputMap(output).isFunctionOfDim(loop); });
  }
  /// In the order of the result's axes.
  Loops outputLoops(int output) {
    Loops loops;
    for (int loop : loopsOf(outputMap(output)))
      if (loop >= 0 && extents[loop] > 1)
        loops.push_back(loop);
    return loops;
  }
  SmallVector<int64_t> shapeOver(const Loops &loops) const {
    return llvm::map_to_vector(loops, [&](unsigned loop) { return extents[loop]; });
  }
  /// Stops growing once it is too large for a block.
  int64_t sizeOver(const Loops &loops) const {
    int64_t size = 1;
    for (unsigned loop : loops)
      size = std::min(size * extents[loop], kMaxBlockElements + 1);
    return size;
  }
  AffineExpr axisOf(unsigned loop, const Loops &loops) {
    auto found = llvm::find(loops, loop);
    return found == loops.end() ? b.getAffineConstantExpr(0)
                                : b.getAffineDimExpr(found - loops.begin());
  }

  // Between a result's own axes, and `loops`.

  Value viewAs(Type type, Value source, ArrayRef<AffineExpr> coordinates) {
    AffineMap map = AffineMap::get(shapeOf(type).size(), 0, coordinates, b.getContext());
    return map.isIdentity() ? source : buildView(b, type, source, coordinates);
  }
  Value initOver(int output, const Loops &loops) {
    Value init = op.getDpsInits()[output];
    auto coordinates = llvm::map_to_vector(loopsOf(outputMap(output)),
                                           [&](int loop) { return axisOf(loop, loops); });
    return viewAs(cast<RankedTensorType>(init.getType()).clone(shapeOver(loops)), init,
                  coordinates);
  }
  Value asResult(int output, Value block, const Loops &loops) {
    auto coordinates = llvm::map_to_vector(loops, [&](unsigned loop) {
      return b.getAffineDimExpr(*outputMap(output).getResultPosition(b.getAffineDimExpr(loop)));
    });
    return viewAs(op->getResultTypes()[output], block, coordinates);
  }

  /// The values of the body that `wanted` are computed from.
  DenseSet<Value> sourcesOf(ValueRange wanted) {
    DenseSet<Value> sources(wanted.begin(), wanted.end());
    for (Operation &outer : llvm::reverse(body))
      if (llvm::any_of(outer.getResults(), [&](Value v) { return sources.contains(v); }))
        outer.walk([&](Operation *inner) { sources.insert_range(inner->getOperands()); });
    return sources;
  }

  /// Blocks over `loops` of the body's values. The other loops stand at their values in `fixed`, or
  /// at 0. `running` has the outputs so far, over the same loops.
  SmallVector<Value> evaluate(ValueRange wanted, const Loops &loops,
                              const DenseMap<unsigned, Value> &fixed = DenseMap<unsigned, Value>(),
                              ValueRange running = {}) {
    DenseSet<Value> sources = sourcesOf(wanted);
    SmallVector<int64_t> shape = shapeOver(loops);
    auto axes = llvm::map_to_vector(llvm::seq<unsigned>(extents.size()),
                                    [&](unsigned loop) { return axisOf(loop, loops); });
    IRMapping mapping;
    SmallVector<Value> inputs, arguments;
    SmallVector<AffineMap> maps;
    SmallVector<OpOperand *> gathered;
    for (OpOperand *operand : op.getOpOperandsMatchingBBargs()) {
      Value argument = op.getMatchingBlockArgument(operand), source = operand->get();
      if (!sources.contains(argument))
        continue;
      AffineMap own = op.getMatchingIndexingMap(operand);
      AffineMap map = simplifyAffineMap(own.replaceDimsAndSymbols(axes, {}, loops.size(), 0));
      bool moves = llvm::any_of(fixed, [&](auto &at) { return own.isFunctionOfDim(at.first); });
      if (op.isDpsInit(operand)) {
        source = running[operand->getOperandNumber() - op.getNumDpsInputs()];
        map = b.getMultiDimIdentityMap(loops.size());
        moves = false;
      }
      if (shapeOf(source).empty()) {
        mapping.map(argument,
                    isTensor(source) ? b.make<tensor::ExtractOp>(source, ValueRange()) : source);
      } else if (moves || !readsWhole(map, source, shape)) {
        gathered.push_back(operand);
      } else {
        inputs.push_back(source);
        arguments.push_back(argument);
        maps.push_back(map);
      }
    }
    if (llvm::equal(wanted, arguments) &&
        llvm::all_of(maps, [](AffineMap map) { return map.isIdentity(); }))
      return inputs;

    auto types = llvm::map_to_vector(
        wanted, [&](Value value) -> Type { return RankedTensorType::get(shape, value.getType()); });
    auto element = [&](ValueRange elements) {
      mapping.map(arguments, elements);
      SmallVector<Value> at(extents.size(), b.index(0));
      for (auto [loop, coordinate] : llvm::zip(loops, buildCoordinates(b, loops.size())))
        at[loop] = coordinate;
      for (auto [loop, step] : fixed)
        at[loop] = step;
      for (OpOperand *operand : gathered) {
        auto place = affine::expandAffineMap(b, b.getLoc(), op.getMatchingIndexingMap(operand), at);
        mapping.map(op.getMatchingBlockArgument(operand),
                    b.make<tensor::ExtractOp>(operand->get(), *place));
      }
      for (Operation &outer : body.without_terminator())
        if (llvm::any_of(outer.getResults(), [&](Value v) { return sources.contains(v); }))
          b.clone(outer, mapping)->walk([&](linalg::IndexOp index) {
            index.replaceAllUsesWith(at[index.getDim()]);
            for (Value result : outer.getResults())
              if (mapping.lookup(result) == index)
                mapping.map(result, at[index.getDim()]);
            index.erase();
          });
      return llvm::map_to_vector(wanted, [&](Value v) { return mapping.lookupOrDefault(v); });
    };
    return buildMap(b, types, inputs, maps, element).getResults();
  }

  SmallVector<Value> inOrder() {
    Loops loops = outputLoops(0), reduced = reducedLoops(0);
    auto running = llvm::map_to_vector(llvm::seq<int>(op.getNumDpsInits()),
                                       [&](int output) { return initOver(output, loops); });
    SmallVector<Value> zeros(reduced.size(), b.i32(0)), ones(reduced.size(), b.i32(1));
    auto ends = llvm::map_to_vector(reduced, [&](unsigned loop) { return b.i32(extents[loop]); });
    auto iteration = [&](OpBuilder &inside, Location, ValueRange steps, ValueRange carried) {
      OpBuilder::InsertionGuard guard(b);
      b.restoreInsertionPoint(inside.saveInsertionPoint());
      DenseMap<unsigned, Value> fixed;
      for (auto [loop, step] : llvm::zip(reduced, steps))
        fixed[loop] = b.resize(step, b.getIndexType());
      return evaluate(body.getTerminator()->getOperands(), loops, fixed, carried);
    };
    scf::LoopNest nest = scf::buildLoopNest(b, b.getLoc(), zeros, ends, ones, running, iteration);
    SmallVector<Value> results;
    for (auto [output, block] : llvm::enumerate(nest.results))
      results.push_back(asResult(output, block, loops));
    return results;
  }

  Operation *combinerOf(int output) {
    return body.getTerminator()->getOperand(output).getDefiningOp();
  }

  /// The x of `combine(out, x)`, if the op has an identity and x reads no output.
  Value termOf(int output) {
    Operation *combine = combinerOf(output);
    OpOperand *init = op.getDpsInitOperand(output);
    if (!combine || !identityOf(combine) || init->getOperandNumber() >= body.getNumArguments())
      return nullptr;
    for (int side : {0, 1})
      if (combine->getOperand(side) == op.getMatchingBlockArgument(init) &&
          !readsOutputs(combine->getOperand(1 - side)))
        return combine->getOperand(1 - side);
    return nullptr;
  }

  bool isReassociable(int output) {
    int64_t largest = 1;
    for (Value operand : op->getOperands())
      largest = std::max(largest, llvm::product_of(shapeOf(operand)));
    int64_t limit = std::min(largest * kLargestExpansion, kMaxBlockElements);
    return termOf(output) && !reducedLoops(output).empty() &&
           (isProduct(output) || sizeOver(loopsWhere([](unsigned) { return true; })) <= limit);
  }

  Value reduce(int output) {
    Loops loops = loopsWhere([](unsigned) { return true; }), reduced = reducedLoops(output);
    Operation *combine = combinerOf(output);
    Value block = evaluate(termOf(output), loops)[0];
    for (unsigned loop : reduced) {
      int64_t axis = llvm::find(loops, loop) - loops.begin();
      llvm::erase(loops, loop);
      Type type = cast<RankedTensorType>(block.getType()).clone(shapeOver(loops));
      Value init = loop == reduced.back()
                       ? initOver(output, loops)
                       : buildBlock(b, type, [&] { return b.constant(identityOf(combine)); });
      block = buildReduce(b, block, init, axis, combine);
    }
    return asResult(output, block, loops);
  }

  /// A sum of products as one of matrices. Each of its axes stands for any number of loops.
  struct Factors {
    Value lhs, rhs;
    Type sum;
    Loops batch, m, n, k;
  };

  std::optional<Factors> factorsOf(int output) {
    Operation *times = termOf(output).getDefiningOp();
    if (!isa<arith::AddFOp, arith::AddIOp>(combinerOf(output)) ||
        !isa_and_nonnull<arith::MulFOp, arith::MulIOp>(times))
      return std::nullopt;
    Factors factors{times->getOperand(0), times->getOperand(1), times->getResultTypes()[0]};
    if (elementBytes(factors.sum) < 4)
      factors.sum = isa<FloatType>(factors.sum) ? Type(b.getF32Type()) : b.getI32Type();
    auto narrow = [](Value factor) {
      Operation *cast = factor.getDefiningOp();
      return isa_and_nonnull<arith::ExtFOp, arith::ExtSIOp>(cast) ? cast->getOperand(0) : factor;
    };
    if (canAccumulate(narrow(factors.lhs).getType(), narrow(factors.rhs).getType(), factors.sum))
      std::tie(factors.lhs, factors.rhs) = std::pair(narrow(factors.lhs), narrow(factors.rhs));

    Loops kept = outputLoops(output);
    if (!kept.empty() && !dependenceOf(factors.rhs)[kept.back()])
      std::swap(factors.lhs, factors.rhs);
    for (unsigned loop : kept) {
      bool inLhs = dependenceOf(factors.lhs)[loop], inRhs = dependenceOf(factors.rhs)[loop];
      (!inRhs ? factors.m : inLhs ? factors.batch : factors.n).push_back(loop);
    }
    factors.k = reducedLoops(output);
    bool fits = sizeOver(joined(factors.batch, factors.m, factors.k)) <= kMaxBlockElements &&
                sizeOver(joined(factors.batch, factors.k, factors.n)) <= kMaxBlockElements;
    if (!fits || factors.m.empty() || factors.n.empty() ||
        !canAccumulate(factors.lhs.getType(), factors.rhs.getType(), factors.sum))
      return std::nullopt;
    return factors;
  }
  bool isProduct(int output) { return factorsOf(output).has_value(); }

  static Loops joined(const Loops &batch, const Loops &rows, const Loops &columns) {
    return llvm::to_vector(llvm::concat<const unsigned>(batch, rows, columns));
  }

  Value converted(Value block, Type element) {
    Type from = getElementTypeOrSelf(block);
    if (from == element)
      return block;
    auto convert = [&](ValueRange in) -> SmallVector<Value> {
      if (!isa<FloatType>(element))
        return {b.resize(in[0], element)};
      if (elementBytes(from) < elementBytes(element))
        return {b.make<arith::ExtFOp>(element, in[0])};
      return {b.make<arith::TruncFOp>(element, in[0])};
    };
    return buildMap(b, withElement(block.getType(), element), block, {}, convert).getResult(0);
  }

  Value multiply(int output) {
    Factors factors = *factorsOf(output);
    auto asMatrices = [&](Value block, const Loops &rows, const Loops &columns) {
      SmallVector<int64_t> shape{sizeOver(factors.batch), sizeOver(rows), sizeOver(columns)};
      return buildReshape(b, block, ArrayRef(shape).drop_front(factors.batch.empty()));
    };
    auto operand = [&](Value factor, const Loops &rows, const Loops &columns) {
      return asMatrices(evaluate(factor, joined(factors.batch, rows, columns))[0], rows, columns);
    };
    Loops loops = joined(factors.batch, factors.m, factors.n);
    Value lhs = operand(factors.lhs, factors.m, factors.k);
    Value rhs = operand(factors.rhs, factors.k, factors.n);
    Value acc = converted(asMatrices(initOver(output, loops), factors.m, factors.n), factors.sum);
    auto product = b.make<linalg::ContractOp>(
        acc.getType(), ValueRange{lhs, rhs}, acc,
        Product::maps(b.getContext(), shapeOf(acc).size(), false, false));
    if (annotation::tf32.on(op) && factors.lhs.getType().isF32())
      annotation::tf32.set(product);
    Value sums = converted(product.getResult(0), getElementTypeOrSelf(op->getResult(output)));
    return asResult(output, buildReshape(b, sums, shapeOver(loops)), loops);
  }

  ScalarBuilder b;
  linalg::LinalgOp op;
  Block &body;
  SmallVector<int64_t> extents;
  DenseMap<Value, llvm::SmallBitVector> dependence;
};

} // namespace

FailureOr<SmallVector<Value>> normalizeStructured(linalg::LinalgOp op) {
  return StructuredOp(op).normalize();
}

} // namespace mlir::block
