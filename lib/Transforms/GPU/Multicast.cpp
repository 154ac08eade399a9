// Completes the rings that multicast. The two blocks of a cluster run neighbouring programs. Once
// for each program, the producer tests whether its partner will load the same tiles. If so, each
// block copies half of every tile to both, and a slot is free when both have released it.

#include "lib/Analysis/Programs.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/ScalarBuilder.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKMULTICAST
#include "lib/Transforms/Passes.h.inc"

namespace {

scf::ForOp programsOf(Region &role) {
  for (scf::ForOp loop : role.getOps<scf::ForOp>())
    if (annotation::programs.on(loop))
      return loop;
  return nullptr;
}

/// The program that the cluster's other block runs meanwhile, and whether there is one.
std::pair<Value, Value> buildPartner(ScalarBuilder &b, scf::ForOp programs) {
  Value partner = b.bitXor(programs.getInductionVar(), 1);
  Value exists = b.less(partner, programs.getUpperBound());
  return {b.select(exists, partner, programs.getInductionVar()), exists};
}

/// Whether the partner's inputs to a load equal this program's.
Value buildComparison(const TileInputs &tile, scf::ForOp programs) {
  ScalarBuilder b(tile.inner);
  auto [partner, same] = buildPartner(b, programs);
  IRMapping theirs;
  theirs.map(programs.getInductionVar(), partner);
  for (Operation *op : tile.computation)
    b.clone(*op, theirs);
  for (Value input : tile.inputs)
    same = b.bitAnd(same, b.equal(input, theirs.lookup(input)));
  return same;
}

LogicalResult pair(RingOp ring, SpecializeOp roles) {
  scf::ForOp producing = programsOf(roles.getProducer());
  scf::ForOp consuming = programsOf(roles.getConsumer());
  auto isInside = [&](Operation *user) {
    return producing->isAncestor(user) || consuming->isAncestor(user);
  };
  if (!producing || !consuming || !llvm::all_of(ring->getUsers(), isInside))
    return ring.emitOpError("can multicast only within a loop over programs");
  for (Operation *user : ring->getUsers()) {
    auto push = dyn_cast<PushOp>(user);
    if (!push)
      continue;
    std::optional<TileInputs> tile = TileInputs::of(push, producing);
    if (!tile)
      return push.emitOpError(
          "cannot multicast: one program cannot tell which tiles another loads");
    push.getSharedMutable().assign(buildComparison(*tile, producing));
  }
  ScalarBuilder b(&consuming.getBody()->front());
  Value paired = buildPartner(b, consuming).second;
  for (Operation *user : ring->getUsers())
    if (auto release = dyn_cast<ReleaseOp>(user))
      release.getPairedMutable().assign(paired);
  return success();
}

struct Multicast : impl::BlockMulticastBase<Multicast> {
  void runOnOperation() override {
    getOperation().walk([&](SpecializeOp roles) {
      for (RingOp ring : roles->getBlock()->getOps<RingOp>())
        if (ring.getMulticast() && failed(pair(ring, roles)))
          return signalPassFailure();
    });
  }
};

} // namespace
} // namespace mlir::block
