#include "lib/Analysis/Extracts.h"

#include "lib/Analysis/Ranges.h"

namespace mlir::block {

using blockdsl::Digit;
using blockdsl::Digits;

namespace {

/// Tabulates an integer in a generic's body over the one loop that it depends on.
class Tabulator {
public:
  explicit Tabulator(ArrayRef<int64_t> shape) : shape(shape) {}

  /// A constant has one entry. Empty if the value is unknown.
  Shape get(Value value) {
    if (auto found = tables.find(value); found != tables.end())
      return found->second;
    Shape table = compute(value);
    // Within this range, every type of integer that is let through holds the same number.
    if (!llvm::all_of(table, llvm::isInt<31>))
      table.clear();
    return tables[value] = table;
  }

  int loop = -1;

private:
  Shape compute(Value value) {
    Operation *op = value.getDefiningOp();
    Type type = value.getType();
    if (!op ||
        !(type.isIndex() || type.isInteger(32) || type.isInteger(64) || isa<arith::CmpIOp>(op)))
      return {};
    if (auto constant = constantOf(value))
      return {*constant};
    if (auto index = dyn_cast<linalg::IndexOp>(op);
        index && (loop < 0 || loop == int(index.getDim())))
      return llvm::to_vector(llvm::seq(shape[loop = index.getDim()]));
    if (!isa<linalg::GenericOp>(op->getParentOp()) || !isa<arith::ArithDialect>(op->getDialect()))
      return {};
    SmallVector<Shape> in;
    size_t size = 1;
    for (Value operand : op->getOperands()) {
      if (in.emplace_back(get(operand)).empty())
        return {};
      size = std::max(size, in.back().size());
    }
    Shape table;
    for (size_t i = 0; i < size && !in.empty(); ++i) {
      auto at = [&](size_t operand) {
        const Shape &theirs = in[std::min(operand, in.size() - 1)];
        return theirs[i % theirs.size()];
      };
      auto entry = apply(op, at(0), at(1), at(2));
      if (!entry)
        return {};
      table.push_back(*entry);
    }
    return table;
  }

  static std::optional<int64_t> apply(Operation *op, int64_t a, int64_t b, int64_t c) {
    using Result = std::optional<int64_t>;
    return TypeSwitch<Operation *, Result>(op)
        .Case([&](arith::AddIOp) { return a + b; })
        .Case([&](arith::SubIOp) { return a - b; })
        .Case([&](arith::MulIOp) { return a * b; })
        .Case([&](arith::DivSIOp) { return b ? Result(a / b) : std::nullopt; })
        .Case([&](arith::RemSIOp) { return b ? Result(a % b) : std::nullopt; })
        .Case([&](arith::AndIOp) { return a & b; })
        .Case([&](arith::OrIOp) { return a | b; })
        .Case([&](arith::XOrIOp) { return a ^ b; })
        .Case([&](arith::MinSIOp) { return std::min(a, b); })
        .Case([&](arith::MaxSIOp) { return std::max(a, b); })
        .Case([&](arith::SelectOp) { return a ? b : c; })
        .Case([&](arith::CmpIOp op) {
          return op.getLhs().getType().isInteger(1)
                     ? Result()
                     : Result(
                           arith::applyCmpPredicate(op.getPredicate(), APInt(64, a), APInt(64, b)));
        })
        .Case<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>([&](Operation *cast) {
          return cast->getOperand(0).getType().isInteger(1) ? Result() : Result(a);
        })
        .Default(std::nullopt);
  }

  ArrayRef<int64_t> shape;
  DenseMap<Value, Shape> tables;
};

/// The layout with these lanes and warps, and registers for all the rest. An axis that has changed
/// its extent may not be padded.
std::optional<ThreadLayout> complete(std::array<Digits, 2> threads, ArrayRef<int64_t> shape,
                                     function_ref<bool(int)> isUnchanged) {
  Digits registers, all(threads[0]);
  llvm::append_range(all, threads[1]);
  llvm::sort(all, [](Digit a, Digit b) { return a.stride < b.stride; });
  for (int axis = 0; axis < int(shape.size()); ++axis) {
    int64_t reach = 1;
    for (Digit digit : all) {
      if (digit.axis != axis)
        continue;
      if (digit.stride < reach || digit.stride % reach != 0)
        return std::nullopt;
      registers.push_back({digit.stride / reach, reach, axis});
      reach = digit.stride * digit.extent;
    }
    if (shape[axis] % reach != 0 && !isUnchanged(axis))
      return std::nullopt;
  }
  return ThreadLayout(registers, threads[0], threads[1]).covering(shape);
}

} // namespace

std::optional<FixedRead> FixedRead::of(tensor::ExtractOp op) {
  auto generic = dyn_cast<linalg::GenericOp>(op->getParentOp());
  if (!generic || !isMap(generic))
    return std::nullopt;
  FixedRead read;
  read.from = Shape(shapeOf(op.getTensor()));
  read.to = Shape(shapeOf(generic.getResult(0)));
  for (Value index : op.getIndices()) {
    Tabulator tabulator(read.to);
    if (read.indices.emplace_back(tabulator.get(index)).empty() ||
        (tabulator.loop >= 0 && llvm::is_contained(read.loops, tabulator.loop)))
      return std::nullopt;
    read.loops.push_back(tabulator.loop);
  }
  return read;
}

std::optional<Shape> FixedRead::corner() const {
  Shape first;
  for (auto [axis, loop, table] : llvm::enumerate(loops, indices)) {
    if (loop != int(axis) || !llvm::equal(table, llvm::seq<int64_t>(table[0], table[0] + to[axis])))
      return std::nullopt;
    first.push_back(table[0]);
  }
  return from.size() == to.size() ? std::optional(first) : std::nullopt;
}

int64_t FixedRead::step(int axis) const {
  const Shape &table = indices[axis];
  return table.size() > 1 && int64_t(table.size()) < from[axis]
             ? std::max<int64_t>(std::abs(table[1] - table[0]), 1)
             : 1;
}

std::optional<ThreadLayout> FixedRead::resultLayout(const ThreadLayout &source) const {
  std::array threads{source[blockdsl::Lane], source[blockdsl::Warp]};
  for (Digit &digit : llvm::concat<Digit>(threads[0], threads[1])) {
    if (digit.replicates())
      continue;
    if (loops[digit.axis] < 0 || digit.stride % step(digit.axis) != 0)
      return std::nullopt;
    digit = {digit.extent, digit.stride / step(digit.axis), loops[digit.axis]};
  }
  auto layout = complete(threads, to, [&](int loop) {
    auto *axis = llvm::find(loops, loop);
    return axis != loops.end() && from[axis - loops.begin()] == to[loop];
  });
  return layout && places(source, *layout) ? layout : std::nullopt;
}

std::optional<ThreadLayout> FixedRead::sourceLayout(const ThreadLayout &result) const {
  std::array threads{result[blockdsl::Lane], result[blockdsl::Warp]};
  for (Digit &digit : llvm::concat<Digit>(threads[0], threads[1])) {
    int axis = llvm::find(loops, digit.axis) - loops.begin();
    digit = digit.replicates() || axis == int(loops.size()) || from[axis] == 1
                ? Digit{digit.extent, 0, -1}
                : Digit{digit.extent, digit.stride * step(axis), axis};
  }
  auto layout = complete(
      threads, from, [&](int axis) { return loops[axis] >= 0 && from[axis] == to[loops[axis]]; });
  // A few elements do not decide how a large block is laid out.
  bool isSmall = 8 * llvm::product_of(to) < llvm::product_of(from);
  return layout && !isSmall && places(*layout, result) ? layout : std::nullopt;
}

auto FixedRead::places(const ThreadLayout &source, const ThreadLayout &result) const
    -> std::optional<SmallVector<Place>> {
  auto starts = [](const ThreadLayout &layout, int rank) {
    SmallVector<Shape> all;
    for (int64_t warp = 0; warp < layout.count(blockdsl::Warp); ++warp)
      for (int64_t lane = 0; lane < blockdsl::kWarpSize; ++lane)
        for (auto [sum, more] :
             llvm::zip(all.emplace_back(layout.offset(blockdsl::Warp, warp, rank)),
                       layout.offset(blockdsl::Lane, lane, rank)))
          sum += more;
    return all;
  };
  SmallVector<Shape> readers = starts(result, to.size()), owners = starts(source, from.size());
  SmallVector<Place> found;
  for (int64_t number = 0; number < result.count(blockdsl::Register); ++number) {
    Shape offset = result.offset(blockdsl::Register, number, to.size());
    // What the thread needs, relative to the start of another. Nothing if this is its padding.
    auto distance = [&](int64_t thread, int64_t laneMask) -> std::optional<Shape> {
      Shape apart;
      for (auto [loop, extent] : llvm::enumerate(to))
        if (readers[thread][loop] + offset[loop] >= extent)
          return std::nullopt;
      for (auto [loop, table, start] : llvm::zip(loops, indices, owners[thread ^ laneMask]))
        apart.push_back(table[loop < 0 ? 0 : readers[thread][loop] + offset[loop]] - start);
      return apart;
    };
    auto tryMask = [&](int64_t laneMask) {
      Shape first = distance(0, laneMask).value_or(Shape(from.size(), 0));
      auto held = llvm::all_of(first, [](int64_t i) { return i >= 0; }) ? source.registerAt(first)
                                                                        : std::nullopt;
      if (!held || llvm::any_of(llvm::seq(readers.size()), [&](size_t thread) {
            return distance(thread, laneMask).value_or(first) != first;
          }))
        return false;
      return found.push_back({*held, laneMask}), true;
    };
    if (llvm::none_of(llvm::seq(blockdsl::kWarpSize), tryMask))
      return std::nullopt;
  }
  return found;
}

} // namespace mlir::block
