#include "lib/Analysis/Fragments.h"
#include "lib/Analysis/Target.h"
#include "lib/Transforms/GPU/Slice.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKMULTICAST
#include "lib/Transforms/Passes.h.inc"

namespace {

scf::ForOp programsOf(Region &role) {
  for (scf::ForOp loop : role.getOps<scf::ForOp>())
    if (loop->hasAttr("block.programs"))
      return loop;
  return nullptr;
}

/// The program that the cluster's other block runs meanwhile, and whether there is one.
std::pair<Value, Value> buildPartner(Scalars &b, scf::ForOp programs) {
  Value partner = b.exclusive(programs.getInductionVar(), 1);
  Value exists = b.less(partner, programs.getUpperBound());
  return {b.select(exists, partner, programs.getInductionVar()), exists};
}

/// Decides, once for each program, whether a push in an inner loop copies the same tiles as the
/// partner's. It does if all that the loop takes from outside for that push is equal.
class Comparison {
public:
  Comparison(PushOp push, scf::ForOp programs)
      : push(push), programs(programs), inner(programs.getBody()->findAncestorOpInBlock(*push)) {
    Slice slice(programs), control(programs);
    slice.add(push);
    control.add(push->getParentOp());
    for (Operation &op : *programs.getBody())
      if (&op != inner && slice.operations().contains(&op))
        outside.push_back(&op);
    // The two blocks must push equally often.
    isPossible = inner != push &&
                 llvm::none_of(outside, [](Operation *op) { return op->getNumRegions(); }) &&
                 llvm::none_of(control.operations(), [&](Operation *op) {
                   return llvm::is_contained(op->getOperands(), programs.getInductionVar());
                 });
    for (Operation *op : slice.operations()) {
      if (!inner->isAncestor(op))
        continue;
      for (Value operand : op->getOperands())
        if (slice.contains(operand))
          inputs.insert(operand);
      for (Region &region : op->getRegions())
        for (Block &block : region)
          for (Value yielded : block.getTerminator()->getOperands())
            if (slice.contains(yielded))
              inputs.insert(yielded);
    }
    inputs.remove_if([&](Value input) {
      return input.getParentBlock() != programs.getBody() || input.getDefiningOp() == inner;
    });
    isPossible &=
        llvm::all_of(inputs, [](Value input) { return input.getType().isSignlessInteger(); });
  }

  void build() {
    Scalars b(inner);
    auto [partner, same] = buildPartner(b, programs);
    IRMapping theirs;
    theirs.map(programs.getInductionVar(), partner);
    for (Operation *op : outside)
      b.clone(*op, theirs);
    for (Value input : inputs)
      same = b.both(same, b.equal(input, theirs.lookup(input)));
    push.getSharedMutable().assign(same);
  }

  bool isPossible;

private:
  PushOp push;
  scf::ForOp programs;
  Operation *inner;
  SmallVector<Operation *> outside;
  SetVector<Value> inputs;
};

void multicast(RingOp ring, SpecializeOp roles) {
  scf::ForOp producing = programsOf(roles.getProducer()),
             consuming = programsOf(roles.getConsumer());
  SharedAttr layout = sharedLayoutOf(ring.getType().getTile());
  ArrayRef<int64_t> shape = layout.getShape();
  // Each block copies half of the rows.
  if (!producing || !consuming || ring.getKind() != RingKind::TMA || ring.getMulticast() ||
      shape[2 * shape.size() - 3 - layout.getAxis()] % 16 != 0)
    return;
  SmallVector<Comparison, 1> comparisons;
  for (Operation *user : ring->getUsers()) {
    if (!producing->isAncestor(user) && !consuming->isAncestor(user))
      return;
    if (auto push = dyn_cast<PushOp>(user);
        push && !comparisons.emplace_back(push, producing).isPossible)
      return;
  }
  auto module = ring->getParentOfType<ModuleOp>();
  if (module->hasAttr("block.no_multicast"))
    return module->setAttr("block.could_multicast", UnitAttr::get(ring.getContext()));
  for (Comparison &comparison : comparisons)
    comparison.build();
  Scalars b(&consuming.getBody()->front());
  Value paired = buildPartner(b, consuming).second;
  for (Operation *user : ring->getUsers())
    if (auto release = dyn_cast<ReleaseOp>(user))
      release.getPairedMutable().assign(paired);
  ring.setMulticast(true);
  module->setAttr("block.cluster", b.getI64IntegerAttr(2));
}

struct Multicast : impl::BlockMulticastBase<Multicast> {
  void runOnOperation() override {
    getOperation().walk([](SpecializeOp roles) {
      // Tying two blocks together pays when each has a multiprocessor and waits only for its tiles.
      int64_t dots = 0;
      roles.walk([&](MmaOp op) { dots += op.getKind() == MmaKind::Warpgroup; });
      if (dots != 1 || Target::of(roles).warps < 8)
        return;
      for (RingOp ring : roles->getBlock()->getOps<RingOp>())
        multicast(ring, roles);
    });
  }
};

} // namespace
} // namespace mlir::block
