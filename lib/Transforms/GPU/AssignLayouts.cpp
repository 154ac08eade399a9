// Writes into each block's type the layout that LayoutPlan.h chooses for it. An operand that
// arrives in another layout is converted, or computed again if it is only index arithmetic.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Transforms/GPU/LayoutPlan.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKASSIGNLAYOUTS
#include "lib/Transforms/Passes.h.inc"

namespace {

class Assigner {
public:
  explicit Assigner(func::FuncOp kernel) : plan(kernel) {}

  void assign(Operation *op) {
    forEachTie(op, [&](OpOperand &operand, Value target) {
      // All the values that an operand can become share the layout of the first.
      if (!layoutAttrOf(target))
        set(target, required.contains(&operand) ? layoutOf(operand.get()) : plan.of(target));
      require(operand, layoutOf(target));
      required.insert(&operand);
    });
    if (auto generic = dyn_cast<linalg::GenericOp>(op); generic && isMap(generic)) {
      ThreadLayout layout = plan.of(generic.getResult(0));
      for (OpOperand &operand : op->getOpOperands())
        require(operand, throughMap(layout, generic.getMatchingIndexingMap(&operand)));
      setResults(op, layout);
    } else if (auto reduction = Reduction::of(op)) {
      Value first = reduction->sources[0];
      ThreadLayout layout = plan.of(first);
      ThreadLayout reduced = withoutAxis(layout, shapeOf(first).size(), reduction->axis);
      for (OpOperand &operand : op->getOpOperands())
        require(operand, operand.getOperandNumber() < reduction->sources.size() ? layout : reduced);
      setResults(op, reduced);
    } else if (auto dot = dyn_cast<MmaOp>(op)) {
      Tiling tiling = Tiling::of(dot);
      if (inRegisters(dot.getLhs()))
        require(dot.getLhsMutable(), tiling.lhs());
      if (inRegisters(dot.getRhs()))
        require(dot.getRhsMutable(), tiling.rhs());
      require(dot.getAccMutable(), tiling.accumulator());
      setResults(op, tiling.accumulator());
    } else if (auto wait = dyn_cast<MmaWaitOp>(op)) {
      Value source = wait.getSource();
      ThreadLayout layout = indexOnlyProducer(source) ? plan.of(wait) : layoutOf(source);
      require(wait.getSourceMutable(), layout);
      setResults(op, layout);
    } else if (auto access = Access::of(op)) {
      setAll(op, plan.of(*access));
    } else if (isa<ScanOp, InlinePtxOp, PrintOp, AssertOp>(op)) {
      if (op->getNumOperands() > 0 && isTensor(op->getOperand(0)))
        setAll(op, plan.of(op->getOperand(0)));
    } else {
      for (Value result : op->getResults())
        if (inRegisters(result) && !layoutAttrOf(result) && !isa<RegionBranchOpInterface>(op))
          set(result, plan.of(result));
      if (auto reshape = dyn_cast<ConvertOp>(op);
          reshape && inRegisters(reshape) && indexOnlyProducer(reshape.getSource()))
        if (auto same = layoutOf(reshape).reshaped(shapeOf(reshape), shapeOf(reshape.getSource())))
          require(reshape.getSourceMutable(), *same);
    }
  }

private:
  static Type typeIn(Value block, const ThreadLayout &layout) {
    return cast<RankedTensorType>(block.getType())
        .cloneWithEncoding(LayoutAttr::get(block.getContext(), layout));
  }
  static void set(Value block, const ThreadLayout &layout) { block.setType(typeIn(block, layout)); }

  static void setResults(Operation *op, const ThreadLayout &layout) {
    for (Value result : llvm::make_filter_range(op->getResults(), inRegisters))
      set(result, layout);
  }

  void setAll(Operation *op, const ThreadLayout &layout) {
    for (OpOperand &operand : op->getOpOperands())
      require(operand, layout);
    setResults(op, layout);
  }

  void require(OpOperand &operand, const ThreadLayout &layout) {
    Value block = operand.get();
    if (!inRegisters(block) || (layoutAttrOf(block) && layoutOf(block) == layout))
      return;
    Type type = typeIn(block, layout);
    Block *place = placeOfConversion(operand);
    Value &converted = conversions[{block, type, place}];
    if (!converted)
      converted = convert(block, type, place);
    operand.set(converted);
  }

  /// Where the block is defined, so that no loop repeats the conversion. But one version of some
  /// code does not pay for the conversions of the other.
  static Block *placeOfConversion(OpOperand &operand) {
    Block *home = operand.get().getParentBlock(), *place = home;
    for (Block *around = operand.getOwner()->getBlock(); around != home;
         around = around->getParentOp()->getBlock())
      if (isVersioned(around->getParentOp()))
        place = around;
      else if (isa<LoopLikeOpInterface>(around->getParentOp()))
        place = home;
    return place;
  }

  static Value convert(Value block, Type type, Block *place) {
    ScalarBuilder b(block.getLoc(), OpBuilder::atBlockBegin(place));
    if (place == block.getParentBlock())
      b.setInsertionPointAfterValue(block);
    if (block.getDefiningOp<tensor::EmptyOp>())
      return b.make<tensor::EmptyOp>(type, ValueRange());
    if (auto producer = indexOnlyProducer(block)) {
      Value empty = b.make<tensor::EmptyOp>(type, ValueRange());
      Operation *copy = b.clone(*producer);
      copy->setOperand(0, empty);
      copy->getResult(0).setType(type);
      return copy->getResult(0);
    }
    auto earlier = block.getDefiningOp<ConvertOp>();
    return b.make<ConvertOp>(type, earlier ? earlier.getSource() : block);
  }

  LayoutPlan plan;
  DenseMap<std::tuple<Value, Type, Block *>, Value> conversions;
  DenseSet<OpOperand *> required;
};

struct AssignLayouts : impl::BlockAssignLayoutsBase<AssignLayouts> {
  void runOnOperation() override {
    getOperation()->walk([&](func::FuncOp kernel) {
      SmallVector<Operation *> ops;
      kernel.walk<WalkOrder::PreOrder>([&](Operation *op) {
        ops.push_back(op);
        return isa<linalg::GenericOp>(op) ? WalkResult::skip() : WalkResult::advance();
      });
      Assigner assigner(kernel);
      for (Operation *op : ops)
        assigner.assign(op);
      removeDeadCode(kernel);
      numConversions += countOps<ConvertOp>(kernel);
    });
  }
};

} // namespace
} // namespace mlir::block
