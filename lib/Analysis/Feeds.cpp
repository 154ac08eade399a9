#include "lib/Analysis/Feeds.h"

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Generics.h"
#include "lib/Analysis/Target.h"

namespace mlir::block {

/// The narrowest and the widest `cp.async`.
static constexpr int64_t kNarrowCopyBytes = 4, kWideCopyBytes = 16;
/// TMA writes to multiples of 128 bytes, and at most 256 elements along an axis at once.
static constexpr int64_t kBoxAlignment = 128, kLongestBox = 256;

static RankedTensorType slotType(const Access &load, ArrayRef<RankedTensorType> staged) {
  auto paddedShape = [](RankedTensorType type) { return Shape(sharedLayoutOf(type).getShape()); };
  auto suitable = llvm::filter_to_vector(
      staged, [&](RankedTensorType type) { return sharedLayoutOf(type).getAxis() == load.axis; });
  if (!suitable.empty())
    return *llvm::max_element(suitable, [&](RankedTensorType a, RankedTensorType b) {
      return paddedShape(a) < paddedShape(b);
    });

  Type element = getElementTypeOrSelf(load.data);
  Shape shape(load.shape());
  int axis = load.axis;
  if (shape.size() == 1) {
    shape.insert(shape.begin(), 1);
    axis = 1;
  }
  if (shape.size() > 2 || shape[1 - axis] > 1)
    return RankedTensorType::get(shape, element, arrangeShared(shape, axis, element));
  // One row is not swizzled.
  Shape padded = shape;
  padded[axis] = llvm::alignTo(shape[axis], kBoxAlignment / load.bytes());
  return RankedTensorType::get(
      shape, element,
      SharedAttr::get(element.getContext(), padded, axis, std::gcd(padded[axis], kLongestBox)));
}

Feed::Feed(const Access &load, ArrayRef<RankedTensorType> staged, int64_t depth)
    : load(load), tile(slotType(load, staged)), depth(depth) {}

int Feed::rowAxis() const {
  int last = load.shape().size() - 1;
  return load.axis == last ? last - 1 : last;
}

/// Whether a loop or a branch that comes before `next`, in the same block, is the last to use a
/// tile.
static bool isDoneBefore(const Access &load, Operation *next) {
  Block *block = load.op->getBlock();
  Operation *last = load.op;
  SmallVector<Operation *> users(load.data.getUsers());
  for (size_t i = 0; i < users.size(); ++i) {
    // A generic that reads the tile by coordinates may become a view of it.
    Operation *reader = isa<tensor::ExtractOp>(users[i]) ? users[i]->getParentOp() : users[i];
    if (isa<ConvertOp, SliceOp>(reader) || (reader != users[i] && isa<linalg::GenericOp>(reader)))
      llvm::append_range(users, reader->getUsers());
    Operation *here = block->findAncestorOpInBlock(*users[i]);
    last = last->isBeforeInBlock(here) ? here : last;
  }
  return block == next->getBlock() && isControlFlow(last) && last->isBeforeInBlock(next);
}

/// Whether `next` follows a loop or a branch around `first`, as a peeled last iteration does.
static bool isNestedBefore(Operation *first, Operation *next) {
  Operation *outer = next->getBlock()->findAncestorOpInBlock(*first);
  return outer && outer != first && outer->isBeforeInBlock(next);
}

bool Feed::canShareRingWith(const Feed &other) const {
  auto precedes = [](const Access &first, const Access &next) {
    return isDoneBefore(first, next.op) || isNestedBefore(first.op, next.op);
  };
  bool areApart = !other.load.op->getParentOp()->isAncestor(load.op) &&
                  !load.op->getParentOp()->isAncestor(other.load.op);
  bool takeTurns = areApart || precedes(load, other.load) || precedes(other.load, load);
  return takeTurns && depth == other.depth && tile == other.tile;
}

bool feedsDot(Value block) {
  auto isFactor = [](OpOperand &use) {
    return isa<linalg::ContractOp, MmaOp>(use.getOwner()) && use.getOperandNumber() < 2;
  };
  return reaches(block, isFactor, isMatrix(block) ? Through::AnyView : Through::SameSize);
}

bool isRepeatable(Operation *op, const Dependences &dependences) {
  if (auto access = Access::of(op))
    return !access->writes() && !access->isVolatile() && dependences.mayRunEarly(op);
  if (auto generic = dyn_cast<linalg::GenericOp>(op))
    return extractedBlocks(generic).empty();
  if (isControlFlow(op) || isa<ConvertOp>(op))
    return true;
  bool isScalar = op->getNumRegions() == 0 && llvm::none_of(op->getOperands(), isTensor);
  return isScalar && isMemoryEffectFree(op) && Footprint::of(op).isEmpty();
}

static StringRef whyNotCopied(const Access &load) {
  int64_t rank = load.shape().size(), bytes = load.width * load.bytes();
  if (rank < 1 || rank > 3 || load.axis < rank - 2 || bytes < kNarrowCopyBytes ||
      (rank == 1 && load.hasFirstApart))
    return "it is not known to be contiguous and aligned for 4 bytes along a matrix axis";
  if (load.other && !isZeros(load.other))
    return "`other` is not zero";
  if (load.cache == CacheMode::CG && bytes < kWideCopyBytes)
    return "only a copy of 16 bytes can pass by the L1 cache";
  return "";
}

bool standsAlone(const Access &load, scf::ForOp loop, const Dependences &dependences) {
  Slice slice(loop);
  slice.add(load.op);
  return !slice.contains(load.data) && llvm::all_of(slice.operations(), [&](Operation *op) {
    return isRepeatable(op, dependences) && (op == load.op || !Access::of(op)) &&
           !isa<RegionBranchOpInterface>(op);
  });
}

StringRef whyNotEarly(const Access &load, Operation *scope, const Dependences &dependences) {
  if (StringRef reason = whyNotCopied(load); !reason.empty())
    return reason;
  if (load.isVolatile() || !dependences.mayRunEarly(load.op))
    return "a store, an atomic or a barrier may have to come first";
  Slice slice(scope);
  slice.add(load.op);
  auto mayBeFeed = [](Operation *op) {
    return annotation::feed.on(op) ||
           (Access::of(op) && shapeOf(op->getResult(0)).size() > 1 && feedsDot(op->getResult(0)));
  };
  for (Operation *op : slice.operations())
    if (!isRepeatable(op, dependences) || (op != load.op && mayBeFeed(op)))
      return "its addresses or its loop depend on what the kernel computes";
  if (slice.contains(load.data))
    return "its addresses depend on what it loaded before";
  // The warps that use the tile wait for it, but not for other warps' loads on the way there.
  bool byOtherWarps = isa<func::FuncOp>(scope);
  for (Operation *op : slice.operations())
    if (byOtherWarps && op != load.op && !dependences.mayRunLate(op))
      return "its addresses or its loop depend on a load that a later store may overwrite";
  return "";
}

bool canMeetAtStores(func::FuncOp kernel, const Dependences &dependences) {
  Slice control(kernel);
  bool storesBesideDots = false;
  kernel.walk([&](Operation *op) {
    if (!Footprint::of(op).writes)
      return;
    control.add(op->getParentOp());
    for (Operation *outer = op; (outer = outer->getParentOfType<scf::ForOp>());)
      storesBesideDots |=
          llvm::any_of(outer->getRegion(0).getOps(), llvm::IsaPred<linalg::ContractOp, MmaOp>);
  });
  return !storesBesideDots && llvm::all_of(control.operations(), [&](Operation *op) {
    return isRepeatable(op, dependences) && dependences.mayRunLate(op) &&
           llvm::none_of(op->getResults(),
                         [&](Value v) { return isTensor(v) && control.contains(v); });
  });
}

StringRef whyNoProducer(func::FuncOp kernel) {
  if (!chipOf(kernel).has(Feature::Tma))
    return "the target cannot have producer warps";
  bool observes = false;
  kernel.walk([&](InlinePtxOp op) { observes |= observesThreads(op); });
  return observes ? "the kernel's inline assembly can tell how many threads run it" : "";
}

} // namespace mlir::block
