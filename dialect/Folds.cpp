// Folds and canonical forms.

#include "dialect/Block.h"

using namespace mlir;
using namespace mlir::block;
using blockdsl::Shape;

OpFoldResult SplatOp::fold(FoldAdaptor adaptor) {
  if (!isa_and_nonnull<IntegerAttr, FloatAttr>(adaptor.getSource()))
    return {};
  return DenseElementsAttr::get(getType(), adaptor.getSource());
}

/// Rearranging a constant whose elements are equal gives another.
static OpFoldResult foldRearranged(Operation *op, Attribute source, bool isIdentity) {
  auto type = cast<ShapedType>(op->getResult(0).getType());
  if (isIdentity && type == op->getOperand(0).getType())
    return op->getOperand(0);
  if (auto splat = dyn_cast_or_null<SplatElementsAttr>(source))
    return splat.resizeSplat(type);
  return {};
}

OpFoldResult BroadcastOp::fold(FoldAdaptor adaptor) {
  return foldRearranged(*this, adaptor.getSource(), true);
}
OpFoldResult ExpandDimsOp::fold(FoldAdaptor adaptor) {
  return foldRearranged(*this, adaptor.getSource(), false);
}
OpFoldResult ReshapeOp::fold(FoldAdaptor adaptor) {
  return foldRearranged(*this, adaptor.getSource(), true);
}
OpFoldResult PermuteOp::fold(FoldAdaptor adaptor) {
  return foldRearranged(*this, adaptor.getSource(), isIdentityPermutation(getOrder()));
}
OpFoldResult SliceOp::fold(FoldAdaptor adaptor) {
  return foldRearranged(*this, adaptor.getSource(),
                        llvm::all_of(getSteps(), [](int64_t step) { return step == 1; }));
}

template <typename Op>
static LogicalResult rearrangeSplat(Op op, PatternRewriter &rewriter) {
  auto splat = op.getSource().template getDefiningOp<SplatOp>();
  if (!splat)
    return failure();
  rewriter.replaceOpWithNewOp<SplatOp>(op, op.getType(), splat.getSource());
  return success();
}

/// For ops of which the second of two in a row can do the work of both.
template <typename Op>
static LogicalResult skipTwin(Op op, PatternRewriter &rewriter) {
  auto twin = op.getSource().template getDefiningOp<Op>();
  if (!twin)
    return rearrangeSplat(op, rewriter);
  rewriter.replaceOpWithNewOp<Op>(op, op.getType(), twin.getSource());
  return success();
}

LogicalResult BroadcastOp::canonicalize(BroadcastOp op, PatternRewriter &rewriter) {
  return skipTwin(op, rewriter);
}
LogicalResult ReshapeOp::canonicalize(ReshapeOp op, PatternRewriter &rewriter) {
  return skipTwin(op, rewriter);
}
LogicalResult ExpandDimsOp::canonicalize(ExpandDimsOp op, PatternRewriter &rewriter) {
  return rearrangeSplat(op, rewriter);
}
LogicalResult SliceOp::canonicalize(SliceOp op, PatternRewriter &rewriter) {
  return rearrangeSplat(op, rewriter);
}

LogicalResult PermuteOp::canonicalize(PermuteOp op, PatternRewriter &rewriter) {
  auto first = op.getSource().getDefiningOp<PermuteOp>();
  if (!first)
    return rearrangeSplat(op, rewriter);
  rewriter.replaceOpWithNewOp<PermuteOp>(op, op.getType(), first.getSource(),
                                         applyPermutation(first.getOrder(), op.getOrder()));
  return success();
}

OpFoldResult ConcatOp::fold(FoldAdaptor) {
  return getSources().size() == 1 ? getSources()[0] : OpFoldResult();
}

OpFoldResult ItemOp::fold(FoldAdaptor adaptor) {
  if (auto splat = getSource().getDefiningOp<SplatOp>())
    return splat.getSource();
  if (auto constant = dyn_cast_or_null<SplatElementsAttr>(adaptor.getSource()))
    return constant.getSplatValue<Attribute>();
  return {};
}

OpFoldResult AddPtrOp::fold(FoldAdaptor) {
  return matchPattern(getOffset(), m_Zero()) ? getPointer() : OpFoldResult();
}

OpFoldResult PtrCastOp::fold(FoldAdaptor) {
  if (getSource().getType() == getType())
    return getSource();
  auto first = getSource().getDefiningOp<PtrCastOp>();
  return first && first.getSource().getType() == getType() ? first.getSource() : OpFoldResult();
}

/// `x + dot(a, b, 0)` is `dot(a, b, x)`, where the addition may be contracted. That of 8-bit floats
/// may not: their instruction would keep only about 14 bits of `x`.
LogicalResult DotOp::canonicalize(DotOp op, PatternRewriter &rewriter) {
  bool startsAtZero =
      matchPattern(op.getAcc(), m_AnyZeroFloat()) || matchPattern(op.getAcc(), m_Zero());
  if (!op->hasOneUse() || !startsAtZero || isFloat8(getElementTypeOrSelf(op.getLhs())))
    return failure();
  OpOperand &use = *op->use_begin();
  Operation *sum = use.getOwner();
  auto addf = dyn_cast<arith::AddFOp>(sum);
  if (sum->getBlock() != op->getBlock() ||
      !(isa<arith::AddIOp>(sum) ||
        (addf && bitEnumContainsAll(addf.getFastmath(), arith::FastMathFlags::contract))))
    return failure();
  // A broadcast bias is cheaper to add afterwards than to spread over the accumulator.
  Value addend = sum->getOperand(1 - use.getOperandNumber());
  if (isa_and_nonnull<BroadcastOp, SplatOp>(addend.getDefiningOp()))
    return failure();
  rewriter.setInsertionPoint(sum);
  rewriter.replaceOp(sum, DotOp::create(rewriter, op.getLoc(), op.getLhs(), op.getRhs(), addend,
                                        op.getPrecision(), op.getMaxImpreciseAttr()));
  return success();
}

/// Storing a permuted block is storing the block with permuted strides.
LogicalResult StoreTileOp::canonicalize(StoreTileOp op, PatternRewriter &rewriter) {
  auto permute = op.getValue().getDefiningOp<PermuteOp>();
  if (!permute || op.getMask())
    return failure();
  Shape inverse = invertPermutationVector(permute.getOrder());
  auto strides = applyPermutation(SmallVector<Value>(op.getStrides()), inverse);
  auto limits = applyPermutation(SmallVector<Value>(op.getLimits()), inverse);
  rewriter.modifyOpInPlace(op, [&] {
    op.getValueMutable().assign(permute.getSource());
    op.getStridesMutable().assign(strides);
    op.getLimitsMutable().assign(limits);
    if (op.getAxis())
      op.setAxis(permute.getOrder()[*op.getAxis()]);
  });
  return success();
}

/// `where(c, 1, 0).to(int1)` is `c`. Kernels write masks so, which hides that they are bounds.
static LogicalResult foldTestOfChoice(arith::CmpIOp op, PatternRewriter &rewriter) {
  auto choice = op.getLhs().getDefiningOp<arith::SelectOp>();
  if (!choice || op.getPredicate() != arith::CmpIPredicate::ne ||
      choice.getCondition().getType() != op.getType() || !matchPattern(op.getRhs(), m_Zero()) ||
      !matchPattern(choice.getTrueValue(), m_NonZero()) ||
      !matchPattern(choice.getFalseValue(), m_Zero()))
    return failure();
  rewriter.replaceOp(op, choice.getCondition());
  return success();
}

void BlockDialect::getCanonicalizationPatterns(RewritePatternSet &patterns) const {
  patterns.add(foldTestOfChoice);
}
