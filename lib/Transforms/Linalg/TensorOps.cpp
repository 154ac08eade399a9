// Rewrites the ops of the tensor dialect as maps, and a dense constant as a load from a table.
//
// An offset that is only known at run time may be anything, so each index is clamped to its block.

#include "lib/Transforms/Linalg/Maps.h"
#include "lib/Transforms/Linalg/Normalize.h"

namespace mlir::block {
namespace {

class TensorOp {
public:
  explicit TensorOp(Operation *op)
      : b(op), op(op), type(op->getResultTypes()[0]), shape(shapeOf(type)) {}

  Value normalize() {
    return TypeSwitch<Operation *, Value>(op)
        .Case<arith::ConstantOp, tensor::SplatOp, tensor::GenerateOp, tensor::FromElementsOp,
              tensor::ExtractSliceOp, tensor::InsertSliceOp, tensor::InsertOp, tensor::ConcatOp,
              tensor::BitcastOp>([&](auto typed) { return lower(typed); })
        .Case<tensor::CastOp, tensor::ReshapeOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
            [&](auto) { return buildReshape(b, op->getOperand(0), shape); })
        .Default(Value());
  }

private:
  SmallVector<Value> coordinates() { return buildCoordinates(b, shape.size()); }
  Value valueOf(OpFoldResult number) {
    auto known = getConstantIntValue(number);
    return known ? b.index(*known) : cast<Value>(number);
  }
  Value extractClamped(Value block, SmallVector<Value> at) {
    for (auto [coordinate, extent] : llvm::zip(at, shapeOf(block)))
      coordinate = b.clamp(coordinate, 0, extent - 1);
    return b.make<tensor::ExtractOp>(block, at);
  }
  /// `destination`, with the element that `replacement` builds wherever its condition holds.
  Value patch(Value destination, function_ref<std::pair<Value, Value>()> replacement) {
    auto choose = [&](ValueRange old) {
      auto [isReplaced, element] = replacement();
      return SmallVector<Value>{b.select(isReplaced, element, old[0])};
    };
    return buildMap(b, type, destination, {}, choose).getResult(0);
  }

  Value lower(tensor::SplatOp splat) {
    return buildBlock(b, type, [&] { return splat.getInput(); });
  }

  Value lower(tensor::GenerateOp generate) {
    return buildBlock(b, type, [&] {
      Block &body = generate.getBody().front();
      IRMapping mapping;
      mapping.map(body.getArguments(), coordinates());
      for (Operation &inner : body.without_terminator())
        b.clone(inner, mapping);
      return mapping.lookupOrDefault(body.getTerminator()->getOperand(0));
    });
  }

  Value lower(tensor::FromElementsOp list) {
    return buildBlock(b, type, [&] {
      Value position = b.index(0), chosen;
      for (auto [coordinate, extent] : llvm::zip(coordinates(), shape))
        position = b.add(b.mul(position, extent), coordinate);
      for (auto [number, element] : llvm::enumerate(list.getElements()))
        chosen = chosen ? b.select(b.equal(position, int64_t(number)), element, chosen) : element;
      return chosen;
    });
  }

  Value lower(tensor::ExtractSliceOp slice) {
    return buildBlock(b, type, [&] {
      SmallVector<Value> own = coordinates(), at;
      llvm::SmallBitVector dropped = slice.getDroppedDims();
      Value *next = own.begin();
      for (auto [axis, offset, stride] :
           llvm::enumerate(slice.getMixedOffsets(), slice.getMixedStrides()))
        at.push_back(dropped[axis] ? valueOf(offset)
                                   : b.add(b.mul(*next++, valueOf(stride)), valueOf(offset)));
      return extractClamped(slice.getSource(), at);
    });
  }

  Value lower(tensor::InsertSliceOp slice) {
    return patch(slice.getDest(), [&] {
      SmallVector<Value> at;
      llvm::SmallBitVector dropped = slice.getDroppedDims();
      Value inside = b.boolean(true);
      for (auto [axis, coordinate, offset, size, stride] :
           llvm::enumerate(coordinates(), slice.getMixedOffsets(), slice.getMixedSizes(),
                           slice.getMixedStrides())) {
        Value distance = b.sub(coordinate, valueOf(offset));
        // An axis of one element may have any stride, even 0.
        Value step = b.select(b.equal(valueOf(stride), 0), b.index(1), valueOf(stride));
        Value place = b.binary<arith::DivSIOp>(distance, step);
        inside = b.bitAnd(inside, b.equal(b.mul(place, step), distance));
        inside = b.bitAnd(inside, b.compare(arith::CmpIPredicate::ult, place, valueOf(size)));
        if (!dropped[axis])
          at.push_back(place);
      }
      return std::pair(inside, extractClamped(slice.getSource(), at));
    });
  }

  Value lower(tensor::InsertOp insert) {
    return patch(insert.getDest(), [&] {
      Value isHere = b.boolean(true);
      for (auto [coordinate, wanted] : llvm::zip(coordinates(), insert.getIndices()))
        isHere = b.bitAnd(isHere, b.equal(coordinate, wanted));
      return std::pair<Value, Value>(isHere, insert.getScalar());
    });
  }

  Value lower(tensor::ConcatOp concat) {
    return buildConcat(b, type, concat.getInputs(), concat.getDim());
  }

  Value lower(tensor::BitcastOp bitcast) {
    return b.make<arith::BitcastOp>(type, bitcast.getSource());
  }

  /// The address of a new constant in global memory.
  Value buildTable(ArrayRef<char> bytes) {
    auto module = op->getParentOfType<ModuleOp>();
    OpBuilder top(op->getContext());
    auto table = LLVM::GlobalOp::create(
        top, op->getLoc(), LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size()), true,
        LLVM::Linkage::Internal, "__blockdsl_table",
        b.getStringAttr(StringRef(bytes.data(), bytes.size())), /*alignment=*/16);
    SymbolTable(module).insert(table, module.getBody()->begin());
    return b.make<LLVM::PtrToIntOp>(b.getI64Type(), b.make<LLVM::AddressOfOp>(table));
  }

  Value lower(arith::ConstantOp constant) {
    auto elements = dyn_cast<DenseElementsAttr>(constant.getValue());
    if (!elements)
      return nullptr;
    if (elements.isSplat())
      return buildBlock(b, type, [&] { return b.constant(elements.getSplatValue<TypedAttr>()); });
    // Memory holds no single bits.
    bool isMask = elements.getElementType().isInteger(1);
    if (isMask)
      elements = elements.mapValues(b.getI8Type(), [](const APInt &bit) { return bit.zext(8); });
    auto strides =
        llvm::map_to_vector(computeStrides(shape), [&](int64_t stride) { return b.i64(stride); });
    auto limits = llvm::map_to_vector(shape, [&](int64_t extent) { return b.i32(extent); });
    Value address = buildTable(elements.getRawData());
    OperationState state(b.getLoc(), LoadTileOp::getOperationName());
    state.addOperands(address);
    state.addOperands(strides);
    state.addOperands(limits);
    state.addTypes(elements.getType());
    int32_t rank = shape.size();
    state.addAttribute("operandSegmentSizes", b.getDenseI32ArrayAttr({1, rank, rank, 0, 0}));
    state.addAttribute("axis", b.getI64IntegerAttr(rank - 1));
    Value block = b.create(state)->getResult(0);
    return isMask ? b.make<arith::TruncIOp>(type, block) : block;
  }

  ScalarBuilder b;
  Operation *op;
  Type type;
  ArrayRef<int64_t> shape;
};

} // namespace

Value normalizeTensorOp(Operation *op) { return TensorOp(op).normalize(); }

} // namespace mlir::block
