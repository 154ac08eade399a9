// The launcher says which arguments are aligned, but nothing says so of a pointer, a stride or a
// limit that the kernel loads. They nearly always are. Where that would widen a large access, this
// pass tests them, and keeps the access as it was for when they are not:
//
//     p = load(table); n = load(sizes)      if p % 16 == 0 and n % 8 == 0:
//     load(p + rows * n + columns)            p = multiple_of(p, 16); n = multiple_of(n, 8)
//                                             load(p + rows * n + columns)
//                                           else: the load as it was
//
// If no axis has a stride of 1, it guesses that the last stride to be loaded is. A loop is tested
// once for all its accesses, so that they can still be made ahead.
//
// Of an integer argument, the launcher says only whether it is a multiple of 16. Where a smaller
// divisor would be enough, the pass asks for it by `block.wanted_divisors`.

#include "lib/Analysis/ControlFlow.h"
#include "lib/Analysis/Target.h"
#include "lib/Analysis/Widths.h"
#include "lib/Transforms/Block/Versions.h"
#include "lib/Transforms/Passes.h"
#include "mlir/Analysis/TopologicalSortUtils.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKTESTALIGNMENT
#include "lib/Transforms/Passes.h.inc"

namespace {

/// A smaller block gives the threads of four warps too few elements each for a vector.
constexpr int64_t kSmallestBlock = 512;
/// Each scalar costs another analysis of the access, and makes the test less likely to pass.
constexpr size_t kMostScalars = 8;

/// The integers that an access's addresses and mask are computed from.
struct Scalars {
  explicit Scalars(const Access &access) {
    SetVector<Value> sources;
    sources.insert(access.address);
    if (access.mask)
      sources.insert(access.mask);
    SetVector<Operation *> loads;
    for (size_t i = 0; i < sources.size(); ++i) {
      Value value = sources[i];
      Operation *op = ownerOf(value);
      bool isInteger = value.getType().isInteger(32) || value.getType().isInteger(64);
      if (isa<LoadOp>(op) && isInteger)
        loads.insert(op);
      else if (isa<func::FuncOp>(op) && isInteger)
        arguments.push_back(value);
      else if (op == access.op->getParentOfType<scf::ForOp>())
        for (OpOperand *source : signedSourcesOf(value))
          sources.insert(source->get());
      else if (isMemoryEffectFree(op) && op->getNumRegions() == 0)
        sources.insert_range(op->getOperands());
    }
    for (Operation *load : topologicalSort(loads))
      loaded.push_back(load->getResult(0));
  }

  /// The loaded ones are in program order.
  SmallVector<Value> arguments, loaded;
};

bool becomesPointer(Value integer) {
  return llvm::any_of(integer.getUsers(), [](Operation *user) {
    return isa<PtrCastOp>(user) || (isa<AsSignedOp>(user) && becomesPointer(user->getResult(0)));
  });
}

/// The fewest guesses that make the access as wide as any can; none if they do not help.
SmallVector<Guess> guessFor(const Access &access, ArrayRef<Value> scalars, RunAnalysis &runs) {
  auto widthWith = [&](ArrayRef<Guess> guesses) {
    runs.suppose(guesses);
    return widestVectors(runs, access).width;
  };
  SmallVector<Guess> guesses;
  for (Value scalar : scalars)
    guesses.push_back({scalar, kVectorBytes / (becomesPointer(scalar) ? 1 : access.bytes())});
  int64_t widest = kVectorBytes / access.bytes();
  if (guesses.empty() || guesses.size() > kMostScalars || widthWith({}) == widest)
    return {};
  for (size_t stride = guesses.size(); widthWith(guesses) < widest;) {
    if (stride < guesses.size())
      guesses[stride].factor = widest;
    do {
      if (stride-- == 0)
        return {};
    } while (becomesPointer(guesses[stride].scalar) || isa<BlockArgument>(guesses[stride].scalar));
    guesses[stride].factor.reset();
  }
  for (size_t i = guesses.size(); i-- > 0;) {
    SmallVector<Guess> fewer = guesses;
    fewer.erase(fewer.begin() + i);
    if (widthWith(fewer) == widest)
      guesses = fewer;
  }
  return guesses;
}

/// Marks the arguments that keep an access narrow.
void askForDivisors(const Access &access, const Scalars &scalars, RunAnalysis &runs) {
  auto kernel = access.op->getParentOfType<func::FuncOp>();
  auto numberOf = [](Value argument) { return cast<BlockArgument>(argument).getArgNumber(); };
  SmallVector<Value> unknown = llvm::filter_to_vector(scalars.arguments, [&](Value argument) {
    IntegerAttr promised = annotation::divisibility.on(kernel, numberOf(argument));
    return !promised || promised.getInt() * access.bytes() < kVectorBytes;
  });
  if (unknown.empty())
    return;
  llvm::append_range(unknown, scalars.loaded);
  for (auto [scalar, factor] : guessFor(access, unknown, runs)) {
    if (!isa<BlockArgument>(scalar))
      continue;
    IntegerAttr earlier = annotation::wantedDivisors.on(kernel, numberOf(scalar));
    int64_t all = *factor | (earlier ? earlier.getInt() : 0);
    kernel.setArgAttr(numberOf(scalar), annotation::wantedDivisors.name,
                      Builder(kernel).getI64IntegerAttr(all));
  }
}

/// What gets a second version: an access, or the loop around it.
struct Tested {
  /// False if the guesses contradict earlier ones.
  bool add(ArrayRef<Guess> more) {
    for (const Guess &guess : more)
      if (auto *old = factors.find(guess.scalar);
          old != factors.end() && old->second.has_value() != guess.factor.has_value())
        return false;
    for (const Guess &guess : more)
      factors[guess.scalar] = std::max(factors[guess.scalar], guess.factor);
    return true;
  }

  SmallVector<Operation *> accesses;
  llvm::MapVector<Value, std::optional<int64_t>> factors;
};

struct TestAlignment : impl::BlockTestAlignmentBase<TestAlignment> {
  void runOnOperation() override {
    if (!chipOf(getOperation()).isGpu())
      return;
    RunAnalysis runs(getOperation());
    llvm::MapVector<Operation *, Tested> tested;
    getOperation()->walk([&](Operation *op) {
      auto access = Access::of(op);
      if (!access || access->isTile() || access->isVolatile() ||
          llvm::product_of(access->shape()) < kSmallestBlock)
        return;
      Scalars scalars(*access);
      SmallVector<Guess> guesses = guessFor(*access, scalars.loaded, runs);
      if (guesses.empty())
        return askForDivisors(*access, scalars, runs);
      auto loop = op->getParentOfType<scf::ForOp>();
      bool takesLoop = loop && llvm::all_of(guesses, [&](const Guess &guess) {
                         return loop.isDefinedOutsideOfLoop(guess.scalar);
                       });
      Tested &unit = tested[takesLoop ? loop : op];
      if (unit.add(guesses))
        unit.accesses.push_back(op);
    });
    // Building an op's versions erases what it holds, so what lies within another is left alone.
    tested.remove_if([units = DenseSet<Operation *>(llvm::from_range, tested.keys())](auto &entry) {
      for (Operation *outer = entry.first; (outer = outer->getParentOp());)
        if (units.contains(outer))
          return true;
      return false;
    });
    for (auto &[op, unit] : tested) {
      Versions versions(op, addressArithmetic(op, unit.accesses));
      for (auto [scalar, factor] : unit.factors)
        versions.require({scalar, factor});
      versions.build();
      ++numVersioned;
    }
  }
};

} // namespace
} // namespace mlir::block
