// Counts what a loop of dots would do under a plan, from its linalg form.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Origins.h"
#include "lib/Analysis/Ranges.h"
#include "lib/Schedule/Cost.h"
#include "lib/Schedule/Thresholds.h"

namespace mlir::block {
namespace {

int64_t sizeOf(Value block) { return llvm::product_of(shapeOf(block)); }
int64_t bytesOf(Value block) { return sizeOf(block) * elementBytes(block.getType()); }

class Counter {
public:
  Counter(const Plan &plan, Block *body) : plan(plan), body(body), dots(plan.dotsIn(body)) {
    for (const RingPlan &ring : plan.rings)
      for (const Feed &feed : ring.feeds)
        feeds[feed.load.op] = {&ring, &feed};
  }

  Demand count() {
    demand.dotRegisters = plan.registersIn(body);
    demand.lead = kMaxRingDepth;
    for (const PlannedDot *dot : dots)
      addDot(*dot);
    for (Operation &op : *body) {
      if (auto access = Access::of(&op))
        addAccess(*access);
      else if (auto generic = dyn_cast<linalg::GenericOp>(op))
        addMap(generic);
      else if (auto reduction = Reduction::of(&op))
        addReduction(*reduction);
      else if (auto branch = dyn_cast<scf::IfOp>(op); branch && repeats())
        addLoadsOf(branch);
    }
    // Loads under a branch are made ahead by producers, or not at all.
    if (isa<scf::IfOp>(body->getParentOp()) && repeats() && demand.lead == 0)
      demand.awaitedLoads = 1;
    if (!isa<LoopLikeOpInterface>(body->getParentOp()))
      demand.loadRegisters =
          std::min(demand.loadRegisters, std::max(peakRegisters() - demand.dotRegisters, 0.0));
    // A dot that runs on into the next iteration keeps its slot for that long.
    if (demand.lead > 0 && demand.awaitedDots == 0)
      demand.lead = std::min(demand.lead, std::max(demand.lead - 1, 0.5) * cost::kWorthOfFreeSlot);
    demand.barriers = plan.warps > 1 ? demand.barriers + hasInlineRing : 0;
    return demand;
  }

private:
  bool repeats() const { return bool(body->front().getParentOfType<LoopLikeOpInterface>()); }

  /// Those of a branch without dots, whose two sides are taken to load the same.
  void addLoadsOf(scf::IfOp branch) {
    if (containsOp<linalg::ContractOp>(branch))
      return;
    bool waits = false;
    for (Operation &op : *branch.thenBlock())
      if (auto load = Access::of(&op); load && !load->writes() && feedsDot(load->data)) {
        addAccess(*load);
        waits |= !feeds.contains(&op);
      }
    demand.awaitedLoads += waits;
  }

  /// A block that has the shape of a dot's result is repeated wherever that is.
  double elementsInThread(Value block) const {
    for (const PlannedDot *dot : dots)
      if (shapeOf(block) == shapeOf(dot->product.acc))
        return dot->tiling.accumulator().count(blockdsl::Register);
    return llvm::divideCeilSigned(sizeOf(block), plan.warps * kWarpSize);
  }

  /// Outside a loop, nothing is loaded ahead, so blocks take turns in the registers.
  double peakRegisters() const {
    double live = predictRegisters({}, body), peak = 0;
    DenseMap<Operation *, double> freedBy;
    for (Operation &op : *body) {
      live -= freedBy.lookup(&op);
      for (Value block : llvm::make_filter_range(op.getResults(), isMatrix)) {
        Type type = getElementTypeOrSelf(block);
        if (type.isInteger(64) || type.isInteger(1) || isa<tensor::EmptyOp>(op) ||
            indexOnlyProducer(block))
          continue;
        double registers = elementsInThread(block) * elementBytes(type) / 4;
        Operation *last = op.getNextNode();
        for (Operation *user : block.getUsers())
          if (Operation *here = body->findAncestorOpInBlock(*user);
              !isStagedBy(user, block) && last->isBeforeInBlock(here))
            last = here;
        live += registers;
        freedBy[last] += registers;
      }
      peak = std::max(peak, live);
    }
    return peak;
  }

  bool isStagedBy(Operation *user, Value block) const {
    return llvm::any_of(plan.dots, [&](const PlannedDot &dot) {
      return dot.op == user && ((dot.lhs.block == block && dot.lhs.staged) ||
                                (dot.rhs.block == block && dot.rhs.staged));
    });
  }

  void addDot(const PlannedDot &dot) {
    const Tiling &tiling = dot.tiling;
    double sums = tiling.accumulator().count(blockdsl::Register), kBytes = tiling.k * tiling.bytes;
    if (tiling.kind == MmaKind::FMA) {
      demand.instructions += sums * tiling.k * 1.5;
      demand.sharedBytes += plan.warps * kWarpSize * std::sqrt(sums) * kBytes;
    } else {
      // A tensor core multiplies 16 x 8 results by 32 bytes along K in four cycles.
      double steps = sums / 4 * kBytes / kStepBytes;
      bool inGroups = tiling.kind == MmaKind::Warpgroup;
      demand.tensorCycles += steps * plan.warps * (inGroups ? 1 : cost::kSlownessOfMmaSync);
      double rows = dot.product.batch * tiling.accumulator().span(tiling.rowAxis()) /
                    tiling.warps[tiling.rowAxis()];
      double columns = sums * kWarpSize / rows;
      // Four warps read the right operand together, but again for each 64 rows.
      double lhsBytes = dot.lhs.staged ? rows * kBytes : 0;
      double rhsBytes = !dot.rhs.staged ? 0 : columns * kBytes * (inGroups ? rows / 64 : 1);
      demand.sharedBytes += (lhsBytes + rhsBytes) * plan.warps;
      demand.instructions +=
          inGroups ? 4 * rows / 16 * kBytes / kStepBytes : steps + (lhsBytes + rhsBytes) / 512;
    }
    bool runsOn = tiling.kind == MmaKind::Warpgroup && dot.lhs.staged && !dot.maxImprecise &&
                  llvm::all_of(dot.op->getUsers(), llvm::IsaPred<scf::YieldOp>);
    for (PlannedDot::Operand operand : {dot.lhs, dot.rhs}) {
      Operation *source = operand.block.getDefiningOp();
      if (!operand.staged || !source || source->getBlock() != body)
        continue;
      auto [ring, feed] = feeds.lookup(source);
      runsOn &= ring && (ring->kind != RingKind::Inline ||
                         ring->depth >= threshold::kFewestSlotsToSpareOne);
      if (ring && feed->tile == operand.staged)
        continue;
      demand.sharedBytes += bytesOf(operand.block);
      demand.instructions += elementsInThread(operand.block) / 2;
      demand.barriers += 1;
    }
    demand.awaitedDots += !runsOn;
    demand.dotRegisters += plan.carriedRegisters(dot);
  }

  void addAccess(const Access &access) {
    auto [ring, feed] = feeds.lookup(access.op);
    int64_t warps = ring && ring->kind != RingKind::Inline ? plan.producerWarps : plan.warps;
    double vectors = llvm::divideCeilSigned(sizeOf(access.data) / access.width, warps * kWarpSize);
    double instructions = vectors * (access.isTile() ? 4 : 8);
    demand.globalBytes += bytesOf(access.data);
    if (!ring) {
      demand.instructions += instructions;
      demand.loadRegisters += vectors * std::max<int64_t>(access.width * access.bytes() / 4, 1);
      demand.lead = isMatrix(access.data) && !access.writes() ? 0 : demand.lead;
      return;
    }
    bool isReadByDot = llvm::any_of(dots, [&](const PlannedDot *dot) {
      return dot->lhs.staged == feed->tile || dot->rhs.staged == feed->tile;
    });
    demand.sharedBytes += bytesOf(access.data) * (isReadByDot ? 1 : 2);
    demand.lead = std::min<double>(demand.lead, ring->depth - 1);
    if (ring->kind == RingKind::Inline) {
      hasInlineRing = true;
      demand.instructions += instructions;
      demand.addressRegisters += vectors * (access.isTile() ? 1 : 2);
      demand.gathers |= !access.isTile() && loadsIndices();
    } else {
      demand.instructions += 8;
      demand.producerInstructions += feed->whyNotTma().empty() ? 16 : 16 + instructions;
    }
  }

  bool loadsIndices() const {
    return llvm::any_of(*body, [&](Operation &op) {
      auto load = Access::of(&op);
      return load && !load->writes() && !isMatrix(load->data) && load->bytes() >= 4 &&
             getElementTypeOrSelf(load->data).isInteger() && !feedsDot(load->data);
    });
  }

  /// Addresses and masks are counted with their accesses.
  void addMap(linalg::GenericOp op) {
    Type type = getElementTypeOrSelf(op.getResult(0));
    if (type.isInteger(64) || type.isInteger(1))
      return;
    double each = 0;
    for (Operation &inner : op.getBody()->without_terminator())
      each += isa<math::MathDialect>(inner.getDialect()) || isa<arith::DivFOp>(inner)   ? 3
              : isa<linalg::IndexOp, arith::IndexCastOp, tensor::ExtractOp>(inner)      ? 0
              : inner.getNumResults() == 1 && isa<FloatType>(inner.getResultTypes()[0]) ? 1
                                                                                        : 0.3;
    demand.instructions += each * elementsInThread(op.getResult(0));
  }

  void addReduction(const Reduction &reduction) {
    Value source = reduction.sources[0];
    demand.instructions += elementsInThread(source) + 8;
    demand.reductions += 1;
    for (const PlannedDot *dot : dots)
      if (shapeOf(source) == shapeOf(dot->product.acc)) {
        int axis = dot->plan.getSwapped() ? 1 - reduction.axis : reduction.axis;
        demand.barriers += dot->tiling.warps[axis] > 1;
        return;
      }
  }

  const Plan &plan;
  Block *body;
  SmallVector<const PlannedDot *> dots;
  DenseMap<Operation *, std::pair<const RingPlan *, const Feed *>> feeds;
  Demand demand;
  bool hasInlineRing = false;
};

double expectedTrips(Block *block) {
  double trips = isSeldomRun(&block->front()) ? 0 : 1;
  for (Operation *op = block->getParentOp(); !isa<func::FuncOp>(op); op = op->getParentOp())
    if (!isa<scf::IfOp>(op))
      trips *= staticTripsOf(op).value_or(cost::kUsualTripCount);
  return trips;
}

} // namespace

SmallVector<Demand> demandsOf(const Plan &plan) {
  SetVector<Block *> bodies;
  for (const PlannedDot &dot : plan.dots)
    bodies.insert(dot.op->getBlock());
  SmallVector<Demand> demands;
  for (Block *body : bodies)
    if (double trips = expectedTrips(body)) {
      Demand &demand = demands.emplace_back(Counter(plan, body).count());
      demand.trips = trips;
      demand.tripsInRow =
          plan.producerWarps > 0 ? trips : staticTripsOf(body->getParentOp()).value_or(trips);
    }
  return demands;
}

} // namespace mlir::block
