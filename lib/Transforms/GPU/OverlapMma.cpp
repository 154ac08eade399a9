// Lets the tensor cores work while the warps do something else, in one of three ways.
//
// - A loop whose dots only accumulate never waits for its own iteration's, only for the last one's.
// - Where the plan allows, a loop's second dot is delayed into the next iteration. It then runs
//   during the arithmetic on the first one's result:
//
//       s = dot(q, k); p = softmax(s)           s = dot(q, k); acc = dot(last p, last v, acc)
//       acc = dot(p, v, acc)                    p = softmax(s)
//
// - Any other dot is awaited just before its result is used.
//
// A tile is released only once the dot that reads it has been awaited.

#include "lib/Transforms/GPU/Rings.h"
#include "lib/Transforms/Passes.h"
#include "lib/Workarounds/Ptxas.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKOVERLAPMMA
#include "lib/Transforms/Passes.h.inc"

namespace {

SmallVector<MmaOp> warpgroupDots(Block &block) {
  return llvm::filter_to_vector(block.getOps<MmaOp>(),
                                [](MmaOp op) { return op.getKind() == MmaKind::Warpgroup; });
}

/// The pop whose tile an operand is, or is a view of.
PopOp popOf(Value operand) {
  auto view = operand.getDefiningOp<SliceOp>();
  return (view ? view.getSource() : operand).getDefiningOp<PopOp>();
}

/// The ring that an operand comes from, if its tiles stay intact until they are released.
RingOp ringOf(Value operand) {
  PopOp pop = popOf(operand);
  auto ring = pop ? pop.getRing().getDefiningOp<RingOp>() : nullptr;
  return ring && (ring.getKind() != RingKind::Inline || ring.getSpare()) ? ring : nullptr;
}

/// The release of an operand that was popped in the same block.
Operation *releaseOf(Value operand) {
  for (Operation *op = operand.getDefiningOp(); (op = op->getNextNode());)
    if (isa<ReleaseOp>(op) && op->getOperand(0) == ringOf(operand))
      return op;
  return nullptr;
}

/// Whether an operand's tile can be kept into the next iteration. The producer fills the rings in
/// the loop's order, so it must have a second slot, or it never reaches the tiles that come first.
/// Nothing in the loop can conflict with a load that a producer makes, so its pop may move too.
bool canHoldTile(Value operand) {
  return ringOf(operand) && ringOf(operand).getDepth() > 1 &&
         popOf(operand)->getBlock() == operand.getParentBlock() && releaseOf(operand);
}

bool isOnlyYielded(MmaOp op) {
  return op->hasOneUse() && *op->user_begin() == op->getBlock()->getTerminator();
}

/// Delays a loop's second dot into the next iteration, just behind the first. The tensor cores then
/// work on it during the arithmetic that lies between the two.
class Rotation {
public:
  explicit Rotation(scf::ForOp loop) : b(loop), loop(loop), body(*loop.getBody()) {}

  bool isLegal() {
    SmallVector<MmaOp> dots = warpgroupDots(body);
    if (dots.size() != 2 || isOnlyYielded(dots[0]) || !isOnlyYielded(dots[1]) ||
        loop.getUnsignedCmp())
      return false;
    first = dots[0], last = dots[1];
    slot = last->use_begin()->getOperandNumber();
    for (Operation *user : loop.getRegionIterArg(slot).getUsers())
      if (!first->isBeforeInBlock(body.findAncestorOpInBlock(*user)))
        return false;
    delayed.insert(last);
    for (Value operand : last->getOperands()) {
      if (loop.isDefinedOutsideOfLoop(operand))
        continue;
      if (!isShared(operand))
        saved.insert(operand);
      else if (operand.getDefiningOp<PopOp>() && canHoldTile(operand) && operand.hasOneUse())
        delayed.insert_range(ArrayRef{operand.getDefiningOp(), releaseOf(operand)});
      else
        return false;
    }
    return true;
  }

  void run() {
    // The delayed dot reads its operands until it ends, so their successors are computed last.
    for (Value operand : llvm::reverse(saved))
      if (operand.hasOneUse() && operand.getDefiningOp<linalg::GenericOp>() &&
          operand.getDefiningOp()->getNumResults() == 1)
        operand.getDefiningOp()->moveBefore(body.getTerminator());

    auto branch = b.make<scf::IfOp>(loop.getResultTypes(),
                                    b.less(loop.getLowerBound(), loop.getUpperBound()), true, true);
    b.setInsertionPointToStart(branch.elseBlock());
    b.make<scf::YieldOp>(loop.getInitArgs());
    b.setInsertionPointToStart(branch.thenBlock());
    SmallVector<Value> state = iterate(loop.getLowerBound(), loop.getInitArgs(), false);
    auto rest =
        b.make<scf::ForOp>(secondIteration(b, loop), loop.getUpperBound(), loop.getStep(), state);
    rest->setDiscardableAttrs(loop->getDiscardableAttrDictionary());
    b.setInsertionPointToStart(rest.getBody());
    b.make<scf::YieldOp>(iterate(rest.getInductionVar(), rest.getRegionIterArgs(), true));
    b.setInsertionPointToEnd(branch.thenBlock());
    SmallVector<Value> results = withoutSaved(rest.getResults());
    results[slot] = finish(rest.getResults());
    b.make<scf::YieldOp>(results);
    loop->replaceAllUsesWith(branch);
    loop.erase();
  }

private:
  /// The new loop carries the old one's values, less the delayed dot's result, then its operands.
  SmallVector<Value> withoutSaved(ValueRange state) {
    SmallVector<Value> carried(state.drop_back(saved.size()));
    carried.insert(carried.begin() + slot, Value());
    return carried;
  }

  Value finish(ValueRange state) {
    IRMapping mapping;
    mapping.map(saved, state.take_back(saved.size()));
    for (Operation &op : body)
      if (delayed.contains(&op))
        b.clone(op, mapping);
    return mapping.lookup(last.getResult());
  }

  SmallVector<Value> iterate(Value index, ValueRange state, bool finishesLast) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), index);
    mapping.map(loop.getRegionIterArgs(),
                finishesLast ? withoutSaved(state) : SmallVector<Value>(state));
    for (Operation &op : body.without_terminator()) {
      if (!delayed.contains(&op))
        b.clone(op, mapping);
      if (&op == first && finishesLast)
        mapping.map(loop.getRegionIterArg(slot), finish(state));
    }
    SmallVector<Value> next(loop.getYieldedValues());
    next.erase(next.begin() + slot);
    llvm::append_range(next, saved);
    return llvm::map_to_vector(next, [&](Value value) { return mapping.lookupOrDefault(value); });
  }

  ScalarBuilder b;
  scf::ForOp loop;
  Block &body;
  MmaOp first, last;
  unsigned slot = 0;
  DenseSet<Operation *> delayed;
  SetVector<Value> saved;
};

/// Whether the loop's dots only accumulate, from tiles that can be held for one more iteration.
bool onlyAccumulates(scf::ForOp loop, ArrayRef<MmaOp> dots) {
  auto staysIntact = [&](Value operand) {
    return loop.isDefinedOutsideOfLoop(operand) || canHoldTile(operand);
  };
  return !dots.empty() && !loop.getUnsignedCmp() && llvm::all_of(dots, [&](MmaOp op) {
    return isOnlyYielded(op) && !op.getMaxImprecise() && op.getAcc().hasOneUse() &&
           op.getAcc() == loop.getRegionIterArg(op->use_begin()->getOperandNumber()) &&
           staysIntact(op.getLhs()) && staysIntact(op.getRhs());
  });
}

void buildWait(ScalarBuilder &b, Value result, ValueRange reads, int64_t pending) {
  auto wait = b.make<MmaWaitOp>(result, reads, pending);
  result.replaceAllUsesExcept(wait, wait);
}

/// Moves the scalar work that precedes a loop, and that only later ops need, behind it.
void sinkScalars(scf::ForOp loop) {
  Block *block = loop->getBlock();
  for (Operation &op : llvm::make_early_inc_range(
           llvm::reverse(llvm::make_range(block->begin(), loop->getIterator())))) {
    auto isLater = [&](Operation *user) {
      return loop->isBeforeInBlock(block->findAncestorOpInBlock(*user));
    };
    if (isa<arith::ArithDialect>(op.getDialect()) && llvm::all_of(op.getUsers(), isLater))
      op.moveAfter(loop);
  }
}

/// The ops behind the loop that can run beside its last dots.
SmallVector<Operation *> independentOps(scf::ForOp loop) {
  auto isIndependent = [&](Operation *op) {
    Footprint footprint = Footprint::of(op);
    return (isMemoryEffectFree(op) || Access::of(op)) && !footprint.writes && !footprint.orders &&
           !isa<ConvertOp, RegionBranchOpInterface>(op) && !op->hasTrait<OpTrait::IsTerminator>() &&
           llvm::none_of(loop->getUsers(), [&](Operation *user) { return op->isAncestor(user); });
  };
  SmallVector<Operation *> ops;
  for (Operation *op = loop->getNextNode(); isIndependent(op); op = op->getNextNode())
    ops.push_back(op);
  return ops;
}

/// Builds a copy of the loop's first iteration, and moves the rest of the loop behind it.
void peel(ScalarBuilder &b, scf::ForOp loop) {
  IRMapping mapping;
  mapping.map(loop.getInductionVar(), loop.getLowerBound());
  mapping.map(loop.getRegionIterArgs(), loop.getInitArgs());
  for (Operation &op : loop.getBody()->without_terminator())
    b.clone(op, mapping);
  loop.getInitArgsMutable().assign(llvm::map_to_vector(
      loop.getYieldedValues(), [&](Value value) { return mapping.lookupOrDefault(value); }));
  loop.setLowerBound(secondIteration(b, loop));
  loop->remove();
  b.insert(loop);
}

/// Gives the last iteration a loop of its own, behind `loop`. Only there do the dots look for
/// padding, since the test would keep them from overlapping.
void cutOffLast(scf::ForOp loop) {
  ScalarBuilder b(loop);
  Value first = loop.getLowerBound(), end = loop.getUpperBound(), step = loop.getStep();
  Value distance = b.sub(b.sub(end, first), 1);
  Value last =
      b.select(b.less(first, end), b.add(first, b.sub(distance, b.urem(distance, step))), end);
  b.setInsertionPointAfter(loop);
  auto tail = cast<scf::ForOp>(b.clone(*loop));
  loop->replaceAllUsesWith(tail);
  loop.setUpperBound(last);
  tail.setLowerBound(last);
  tail.getInitArgsMutable().assign(loop.getResults());
}

/// Leaves each iteration's dots running through the next one, which frees their tiles. The first
/// iteration stands apart: it has none to free, and can overwrite an accumulator that starts at
/// zero.
void overlapIterations(scf::ForOp loop, ArrayRef<MmaOp> dots) {
  SetVector<Operation *> releases;
  SmallVector<Value> invariants;
  for (MmaOp op : dots) {
    op.setAsync(true);
    for (Value operand : {op.getLhs(), op.getRhs()})
      if (loop.isDefinedOutsideOfLoop(operand))
        invariants.push_back(operand);
      else
        releases.insert(releaseOf(operand));
  }

  // The slow ops behind the loop move in front of the wait, in both arms of a branch around it.
  sinkScalars(loop);
  SmallVector<Operation *> beside = independentOps(loop);
  SmallVector<Value> slow, results(loop.getResults());
  for (Operation *op : beside)
    if (isLongDivision(op) || isa<LoadOp, LoadTileOp>(op))
      slow.push_back(op->getResult(0));
  llvm::append_range(results, slow);
  ScalarBuilder b(loop);
  auto branch = b.make<scf::IfOp>(ValueRange(results).getTypes(),
                                  b.less(loop.getLowerBound(), loop.getUpperBound()), true, true);
  loop->replaceAllUsesWith(branch.getResults().drop_back(slow.size()));
  auto finishArm = [&](SmallVector<Value> values, int64_t pending) {
    IRMapping mapping;
    for (Operation *op : beside)
      b.clone(*op, mapping);
    for (Value value : slow)
      values.push_back(mapping.lookup(value));
    finishDivisions(b, ArrayRef(values).take_back(slow.size()));
    for (MmaOp op : dots) {
      Value &sum = values[op->use_begin()->getOperandNumber()];
      sum = b.make<MmaWaitOp>(sum, invariants, pending);
    }
    return b.make<scf::YieldOp>(values);
  };
  b.setInsertionPointToStart(branch.elseBlock());
  finishArm(loop.getInitArgs(), kPendingInIdleArm);
  b.setInsertionPointToStart(branch.thenBlock());
  for (Operation *release : releases)
    release->remove();
  peel(b, loop);
  b.setInsertionPoint(finishArm(loop.getResults(), /*pending=*/0));
  for (Operation *release : releases)
    b.clone(*release);
  for (auto [value, earlier] : llvm::zip(slow, branch.getResults().take_back(slow.size()))) {
    value.replaceAllUsesWith(earlier);
    value.getDefiningOp()->erase();
  }

  b.setInsertionPoint(loop.getBody()->getTerminator());
  b.make<NVVM::WgmmaWaitGroupSyncOp>(dots.size());
  for (Operation *release : releases)
    b.insert(release);
  if (llvm::any_of(dots, [](MmaOp op) { return op.getPadding(); }))
    cutOffLast(loop);
  for (Block *block : {loop->getBlock(), loop.getBody()})
    for (MmaOp op : block->getOps<MmaOp>())
      op.getPaddingMutable().clear();
}

/// Waits for each dot only when its result is needed, and frees its tiles then.
void overlapWithin(Block &block) {
  struct Flight {
    MmaOp op;
    SmallVector<Operation *> releases;
  };
  SmallVector<Flight> flying;
  for (Operation &op : llvm::make_early_inc_range(block)) {
    auto dot = dyn_cast<MmaOp>(op);
    dot = dot && dot.getKind() == MmaKind::Warpgroup ? dot : nullptr;
    // A dot that adds its own partial sums waits for them, and so for all before them.
    bool awaitsItself = dot && dot.getMaxImprecise();
    bool settlesAll =
        op.hasTrait<OpTrait::IsTerminator>() || isa<RegionBranchOpInterface>(op) || awaitsItself;
    size_t due = settlesAll ? flying.size() : 0;
    Flight *reader = nullptr;
    for (auto [number, flight] : llvm::enumerate(flying)) {
      if (llvm::any_of(flight.op->getUsers(), [&](Operation *user) { return op.isAncestor(user); }))
        due = std::max(due, number + 1);
      for (Value operand : {flight.op.getLhs(), flight.op.getRhs()})
        if (PopOp pop = popOf(operand);
            pop && isa<ReleaseOp>(op) && pop.getRing() == op.getOperand(0))
          reader = &flight;
    }
    if (reader)
      reader->releases.push_back(&op);
    ScalarBuilder b(&op);
    for (Flight &flight : MutableArrayRef(flying).take_front(due)) {
      buildWait(b, flight.op, {flight.op.getLhs(), flight.op.getRhs()}, flying.size() - due);
      for (Operation *release : flight.releases)
        release->moveBefore(&op);
    }
    flying.erase(flying.begin(), flying.begin() + due);
    if (dot && !awaitsItself) {
      dot.setAsync(true);
      flying.push_back({dot, {}});
    }
  }
}

struct OverlapMma : impl::BlockOverlapMmaBase<OverlapMma> {
  void runOnOperation() override {
    getOperation()->walk([&](scf::ForOp loop) {
      LoopPlanAttr plan = annotation::loopPlan.on(loop);
      if (Rotation rotation(loop); plan && plan.getDelayLastDot() && rotation.isLegal()) {
        rotation.run();
        ++numDelayed;
      }
    });
    SetVector<Block *> blocks;
    getOperation()->walk([&](MmaOp op) { blocks.insert(op->getBlock()); });
    for (Block *block : blocks) {
      SmallVector<MmaOp> dots = warpgroupDots(*block);
      auto loop = dyn_cast<scf::ForOp>(block->getParentOp());
      if (llvm::any_of(dots, [](MmaOp op) { return op.getAsync(); }))
        continue;
      if (loop && onlyAccumulates(loop, dots))
        overlapIterations(loop, dots);
      else
        overlapWithin(*block);
    }
  }
};

} // namespace
} // namespace mlir::block
