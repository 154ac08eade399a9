// A layout is claimed by an op that cares, and spreads from there through the ops that do not. In
//
//     scores = dot(q, k); top = max(scores, 1); store(out + rows, top)
//
// the dot claims its fragments for `scores`. That spreads forwards, without the reduced axis, to
// `top`. The store finds that it can work in that layout, and passes it backwards to its addresses.
// Only where two claims meet does a block have to be converted.

#include "lib/Transforms/GPU/LayoutPlan.h"

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Extracts.h"
#include "lib/Analysis/Origins.h"
#include "lib/Analysis/Target.h"
#include "lib/Analysis/Tma.h"
#include "lib/Analysis/Widths.h"

namespace mlir::block {

using blockdsl::Digit;

/// Memory moves in sectors of this many bytes.
static constexpr int64_t kSectorBytes = 32;

static int64_t sizeOf(Value block) { return llvm::product_of(shapeOf(block)); }

void forEachTie(Operation *op, function_ref<void(OpOperand &, Value)> visit) {
  for (OpOperand &operand : op->getOpOperands())
    if (isTensor(operand.get()))
      for (Value port : flowsOutOf(operand))
        visit(operand, port);
}

static ThreadLayout plainLayout(Value block) {
  Operation *op = block.getDefiningOp();
  int64_t warps = warpsAt(op ? op : &block.getParentBlock()->front());
  ArrayRef<int64_t> shape = shapeOf(block);
  if (shape.empty())
    return {{}, {{blockdsl::kWarpSize, 0, -1}}, {{warps, 0, -1}}};
  int axis = shape.size() - 1;
  int64_t width = 1;
  if (auto convert = dyn_cast_or_null<ConvertOp>(op); convert && isShared(convert.getSource())) {
    axis = sharedLayoutOf(convert.getSource().getType()).getAxis();
    width = std::gcd(shape[axis], kVectorBytes / elementBytes(block.getType()));
    // On its way to a tile with another contiguous axis, a block has its lanes along that one. Then
    // neither the reads nor the narrow writes meet in a bank.
    int other = axis;
    reaches(block, [&](OpOperand &use) {
      Operation *user = use.getOwner();
      if (isa<ConvertOp>(user) && isShared(user->getResult(0)) &&
          shapeOf(user->getResult(0)) == shape)
        other = sharedLayoutOf(user->getResultTypes()[0]).getAxis();
      return other != axis;
    });
    if (other != axis) {
      int64_t word = llvm::divideCeilSigned(4, elementBytes(block.getType()));
      while (width > word && sizeOf(block) / (width * word) < warps * blockdsl::kWarpSize)
        width /= 2;
      Shape runs(shape);
      runs[axis] /= width;
      ThreadLayout layout =
          ThreadLayout::coalesced(runs, other, std::gcd(shape[other], word), warps);
      std::array levels{layout[blockdsl::Register], layout[blockdsl::Lane], layout[blockdsl::Warp]};
      for (Digit &digit : llvm::concat<Digit>(levels[0], levels[1], levels[2]))
        digit.stride *= digit.axis == axis ? width : 1;
      levels[0].push_back({width, 1, axis});
      return {levels[0], levels[1], levels[2]};
    }
  }
  // Threads that had no run of their own would repeat the work of others.
  while (width > 1 && sizeOf(block) / width < warps * blockdsl::kWarpSize)
    width /= 2;
  return ThreadLayout::coalesced(shape, axis, width, warps);
}

ThreadLayout LayoutPlan::coalesced(const Access &access) const {
  int64_t warps = warpsAt(access.op), size = sizeOf(access.data), width = access.width;
  // Narrower runs keep more threads busy, and keep the run of a wider type within one access.
  bool copied = llvm::any_of(access.data.getUsers(), llvm::IsaPred<PushOp>);
  while (!copied && width > 1 &&
         (size / width < warps * blockdsl::kWarpSize ||
          width * widestElement.lookup(size) > kVectorBytes))
    width /= 2;
  return ThreadLayout::coalesced(access.shape(), access.axis, width, warps);
}

/// Whether each element's address comes from one that was loaded, as with an index into a table. No
/// layout then makes neighbours close in memory.
static bool isLookup(const Access &access) {
  std::optional<Origin> origin = access.isTile() ? std::nullopt : originOf(access.address);
  return origin && origin->size == sizeOf(access.data) && access.width == 1;
}

/// Whether performing the access in this layout costs less than converting to a better one.
static bool suits(const Access &access, const ThreadLayout &layout) {
  // Rings leave no room for a conversion, and stores behind a dot are few.
  if (isLookup(access) || (access.op->getParentOfType<SpecializeOp>() && access.writes()))
    return true;
  int64_t together = layout.run(access.axis);
  bool replicated = false;
  for (const Digit &digit : layout[blockdsl::Lane]) {
    replicated |= digit.replicates();
    together *= digit.axis == access.axis && digit.stride == together ? digit.extent : 1;
  }
  return replicated || together >= access.shape()[access.axis] ||
         (together * access.bytes() >= kSectorBytes &&
          layout.run(access.axis) * access.bytes() <= 2 * kSectorBytes);
}

/// A dot's result in narrow elements would be stored in parts of sectors. Shuffles can mend that.
static ThreadLayout forWholeSectors(const Access &store, const ThreadLayout &layout) {
  auto longer = layout.withLongerRuns();
  if (!longer || !isa<StoreOp, StoreTileOp>(store.op) ||
      layout[blockdsl::Lane][0].axis != store.axis || longer->run(store.axis) > store.width ||
      layout.run(store.axis) * store.bytes() < 2)
    return layout;
  int rowAxis = layout[blockdsl::Lane].back().axis;
  bool byTma =
      annotation::tmaBuffers.on(store.op) && rowAxis >= 0 && whyNotTma(store, rowAxis).empty();
  return byTma ? layout : *longer;
}

void LayoutPlan::settle(const Access &access, const ThreadLayout &offered) {
  if (performed.contains(access.op))
    return;
  if (auto waiting = seldomRun.find(access.op); waiting != seldomRun.end()) {
    waiting->second = waiting->second.value_or(offered);
    return;
  }
  ThreadLayout layout = performed[access.op] =
      suits(access, offered) ? forWholeSectors(access, offered) : coalesced(access);
  for (Value operand : access.op->getOperands())
    claim(operand, layout);
  if (layout == offered)
    for (Value result : access.op->getResults())
      claim(result, layout, true);
}

void LayoutPlan::claim(Value block, const ThreadLayout &layout, bool forwards) {
  // Index arithmetic is recomputed in whatever layout it is needed.
  if (!inRegisters(block) || indexOnlyProducer(block) || !wanted.try_emplace(block, layout).second)
    return;
  forwards ? pending.push_front(block) : pending.push_back(block);
}

void LayoutPlan::spreadForwards(OpOperand &use, const ThreadLayout &layout) {
  Operation *user = use.getOwner();
  auto claimResults = [&](const ThreadLayout &theirs) {
    for (Value result : user->getResults())
      claim(result, theirs, true);
  };
  if (auto generic = dyn_cast<linalg::GenericOp>(user)) {
    if (!isMap(generic))
      return;
    ThreadLayout space = layout.renamed(loopsOf(generic.getMatchingIndexingMap(&use)));
    if (sizeOf(use.get()) == sizeOf(generic.getResult(0)))
      claimResults(space);
  } else if (auto extract = dyn_cast<tensor::ExtractOp>(user)) {
    auto read = FixedRead::of(extract);
    if (auto theirs = read ? read->resultLayout(layout) : std::nullopt)
      for (Value result : user->getParentOp()->getResults())
        claim(result, *theirs, true);
  } else if (auto reduction = Reduction::of(user)) {
    if (use.getOperandNumber() >= reduction->sources.size())
      return;
    claimResults(withoutAxis(layout, shapeOf(use.get()).size(), reduction->axis));
    for (Value source : reduction->sources)
      claim(source, layout);
  } else if (isa<ConvertOp>(user)) {
    if (auto same = layout.reshaped(shapeOf(use.get()), shapeOf(user->getResult(0))))
      claimResults(*same);
  } else if (auto access = Access::of(user)) {
    if (use.get() == access->data)
      settle(*access, layout);
    else if (use.get() == access->address && isLookup(*access))
      settle(*access, layout);
  } else if (isa<ScanOp, InlinePtxOp>(user) ||
             (isa<MmaWaitOp>(user) && use.getOperandNumber() == 0)) {
    claimResults(layout);
  }
}

void LayoutPlan::spreadBackwards(Value block, const ThreadLayout &layout) {
  Operation *op = block.getDefiningOp();
  if (auto generic = dyn_cast<linalg::GenericOp>(op)) {
    for (Value result : op->getResults())
      claim(result, layout);
    if (isMap(generic))
      for (OpOperand *input : generic.getDpsInputOperands())
        claim(input->get(), throughMap(layout, generic.getMatchingIndexingMap(input)));
    for (auto extract : generic.getBody()->getOps<tensor::ExtractOp>()) {
      auto read = wanted.contains(extract.getTensor()) ? std::nullopt : FixedRead::of(extract);
      if (auto theirs = read ? read->sourceLayout(layout) : std::nullopt)
        claim(extract.getTensor(), *theirs);
    }
  } else if (auto convert = dyn_cast<ConvertOp>(op)) {
    if (auto same = layout.reshaped(shapeOf(block), shapeOf(convert.getSource())))
      claim(convert.getSource(), *same);
  } else if (auto access = Access::of(op)) {
    settle(*access, layout);
  } else if (isa<ScanOp, InlinePtxOp, MmaWaitOp>(op)) {
    claim(op->getOperand(0), layout);
  }
}

void LayoutPlan::spread() {
  while (!pending.empty()) {
    Value block = pending.front();
    pending.pop_front();
    ThreadLayout layout = wanted.lookup(block);
    for (Value other : tied.lookup(block))
      claim(other, layout, true);
    for (OpOperand &use : block.getUses())
      spreadForwards(use, layout);
    if (block.getDefiningOp())
      spreadBackwards(block, layout);
  }
}

LayoutPlan::LayoutPlan(func::FuncOp kernel) {
  SmallVector<MmaOp> dots;
  SmallVector<Access> accesses;
  SmallVector<Value> blocks;
  kernel.walk([&](Operation *op) {
    forEachTie(op, [&](OpOperand &operand, Value target) {
      tied[operand.get()].push_back(target);
      tied[target].push_back(operand.get());
      blocks.push_back(target);
    });
    if (auto dot = dyn_cast<MmaOp>(op))
      dots.push_back(dot);
    if (auto access = Access::of(op); access && isTensor(access->data)) {
      accesses.push_back(*access);
      if (isSeldomRun(op))
        seldomRun[op] = std::nullopt;
      int64_t &widest = widestElement[sizeOf(access->data)];
      widest = std::max(widest, access->bytes());
    }
    if (!isa<tensor::EmptyOp>(op))
      llvm::append_range(blocks, llvm::make_filter_range(op->getResults(), inRegisters));
  });

  for (MmaOp dot : dots)
    claim(dot, Tiling::of(dot).accumulator());
  for (MmaOp dot : dots)
    claim(dot.getAcc(), Tiling::of(dot).accumulator());
  for (MmaOp dot : dots) {
    if (inRegisters(dot.getLhs()) && originOf(dot.getLhs()))
      claim(dot.getLhs(), Tiling::of(dot).lhs());
    if (inRegisters(dot.getRhs()))
      claim(dot.getRhs(), Tiling::of(dot).rhs());
  }
  spread();
  // What comes from another dot keeps that one's layout until it has the type of the operand.
  for (MmaOp dot : dots)
    claim(dot.getLhs(), Tiling::of(dot).lhs());
  spread();
  auto rank = [](const Access &a) {
    return std::tuple(!isSeldomRun(a.op), sizeOf(a.data), !a.writes(), a.width);
  };
  llvm::stable_sort(accesses, [&](const Access &a, const Access &b) { return rank(a) > rank(b); });
  llvm::stable_sort(blocks, [](Value a, Value b) { return sizeOf(a) > sizeOf(b); });
  auto claimPlain = [&](Value block) {
    if (!wanted.contains(block))
      claim(block, plainLayout(block));
    spread();
  };
  // A tile that comes out of a ring chooses before the smaller accesses, as its load would have.
  auto tiles = llvm::filter_to_vector(blocks, [](Value block) {
    auto convert = block.getDefiningOp<ConvertOp>();
    return convert && isShared(convert.getSource());
  });
  const Value *tile = tiles.begin();
  for (const Access &access : accesses) {
    for (; tile != tiles.end() && sizeOf(*tile) > sizeOf(access.data); ++tile)
      claimPlain(*tile);
    std::optional<ThreadLayout> offered = seldomRun.lookup(access.op);
    seldomRun.erase(access.op);
    settle(access, offered.value_or(coalesced(access)));
    spread();
  }
  llvm::for_each(blocks, claimPlain);
}

ThreadLayout LayoutPlan::of(Value block) const {
  auto found = wanted.find(block);
  return found != wanted.end() ? found->second : plainLayout(block);
}

ThreadLayout LayoutPlan::of(const Access &access) const { return performed.lookup(access.op); }

} // namespace mlir::block
