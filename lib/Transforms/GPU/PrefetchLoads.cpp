// Makes the loads of an innermost loop one iteration early, and carries their results in registers,
// as far as the loop's plan has registers for that. A load qualifies if nothing in the loop may
// write what it reads, and its address needs no other load.

#include "lib/Analysis/Layouts.h"
#include "lib/Transforms/GPU/Rings.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKPREFETCHLOADS
#include "lib/Transforms/Passes.h.inc"

namespace {

bool isStaged(const Access &load) {
  return llvm::all_of(load.data.getUsers(), [&](Operation *user) {
    return isa<ConvertOp>(user) && isShared(user->getResult(0)) &&
           user->getBlock() == load.op->getBlock();
  });
}

/// Whether each instruction loads less than a register. Packing such parts would await them at
/// once.
bool comesInParts(const Access &load) {
  return isTensor(load.data) &&
         std::gcd(load.width, layoutOf(load.data).run(load.axis)) * load.bytes() < 4;
}

SmallVector<Access> chooseLoads(scf::ForOp loop) {
  bool isInnermost = true;
  loop.getBody()->walk([&](LoopLikeOpInterface) { isInnermost = false; });
  LoopPlanAttr plan = annotation::loopPlan.on(loop);
  if (!plan || !isInnermost || loop.getUnsignedCmp())
    return {};
  Dependences dependences(loop);
  SmallVector<Access> loads;
  int64_t forOperands = plan.getOperandRegisters(), forOthers = plan.getPrefetchRegisters();
  for (Operation &op : *loop.getBody()) {
    auto load = Access::of(&op);
    if (!load || load->writes() || (isTensor(load->data) && !layoutAttrOf(load->data)) ||
        !standsAlone(*load, loop, dependences))
      continue;
    int64_t count = isTensor(load->data) ? layoutOf(load->data).count(blockdsl::Register) : 1;
    int64_t words = comesInParts(*load) ? count : llvm::divideCeilSigned(count * load->bytes(), 4);
    int64_t &room = isStaged(*load) ? forOperands : forOthers;
    if (words <= room) {
      room -= words;
      loads.push_back(*load);
    }
  }
  return loads;
}

void prefetch(scf::ForOp loop, ArrayRef<Access> loads) {
  ScalarBuilder b(loop);
  Slice slice(loop);
  SmallVector<Value> loaded, carried, next, first;
  for (const Access &load : loads) {
    slice.add(load.op);
    loaded.push_back(load.data);
  }
  // The loads get their own versions of what the loop carries for them, one iteration ahead.
  for (BlockArgument argument : loop.getRegionIterArgs())
    if (slice.contains(loop.getTiedLoopResult(argument))) {
      carried.push_back(argument);
      next.push_back(loop.getTiedLoopYieldedValue(argument)->get());
      first.push_back(loop.getTiedLoopInit(argument)->get());
    }
  llvm::append_range(next, loaded);
  bool staysUnpacked = llvm::any_of(loads, comesInParts);
  auto markUnpacked = [&](Operation *op) {
    if (staysUnpacked)
      annotation::unpacked.set(op);
  };
  auto fetch = [&](Value exists, Value index, ValueRange before) {
    auto branch = b.make<scf::IfOp>(ValueRange(next).getTypes(), exists, true, true);
    markUnpacked(branch);
    b.setInsertionPointToStart(branch.thenBlock());
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), index);
    mapping.map(carried, before);
    slice.clone(*loop.getBody(), b, mapping);
    b.make<scf::YieldOp>(
        llvm::map_to_vector(next, [&](Value v) { return mapping.lookupOrDefault(v); }));
    b.setInsertionPointToStart(branch.elseBlock());
    b.make<scf::YieldOp>(llvm::map_to_vector(next, [&](Value v) -> Value {
      return isTensor(v) ? b.make<tensor::EmptyOp>(v.getType(), ValueRange()) : b.zero(v.getType());
    }));
    return branch.getResults();
  };
  Value index = loop.getInductionVar(), start = loop.getLowerBound();
  loop.getInitArgsMutable().append(fetch(hasIteration(b, loop, start, 0), start, first));
  auto state = llvm::map_to_vector(
      next, [&](Value v) -> Value { return loop.getBody()->addArgument(v.getType(), v.getLoc()); });
  b.setInsertionPointToStart(loop.getBody());
  // While a dot is under way, the loads' arithmetic holds nothing up. Nor does the fence in front
  // of that dot await them.
  if (auto waits = loop.getOps<MmaWaitOp>(); !waits.empty() && llvm::none_of(loaded, isMatrix))
    b.setInsertionPoint(*waits.begin());
  // Once an operand is in shared memory, its registers are free for the next.
  for (Operation &op : *loop.getBody())
    if (isa<ConvertOp>(op) && isShared(op.getResult(0)) &&
        llvm::is_contained(loaded, op.getOperand(0)))
      b.setInsertionPointAfter(&op);
  Value exists = hasIteration(b, loop, index, 1);
  cast<scf::YieldOp>(loop.getBody()->back())
      .getResultsMutable()
      .append(fetch(exists, b.add(index, loop.getStep()), ArrayRef(state).drop_back(loads.size())));
  for (auto [value, earlier] : llvm::zip(loaded, ArrayRef(state).take_back(loads.size())))
    value.replaceAllUsesWith(earlier);
  markUnpacked(rebuildWider(loop));
}

struct PrefetchLoads : impl::BlockPrefetchLoadsBase<PrefetchLoads> {
  void runOnOperation() override {
    getOperation()->walk([&](scf::ForOp loop) {
      if (SmallVector<Access> loads = chooseLoads(loop); !loads.empty()) {
        prefetch(loop, loads);
        numLoads += loads.size();
      }
    });
  }
};

} // namespace
} // namespace mlir::block
