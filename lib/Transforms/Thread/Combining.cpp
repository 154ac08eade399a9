
#include "lib/Transforms/Thread/Combining.h"

namespace mlir::block {
namespace {

/// One element of each source.
using Tuple = SmallVector<Value, 2>;

Tuple choose(ThreadBuilder &b, Value condition, const Tuple &yes, const Tuple &no) {
  Tuple chosen;
  for (auto [first, second] : llvm::zip(yes, no))
    chosen.push_back(b.select(condition, first, second));
  return chosen;
}

/// `other` is a lane, or the bits in which it differs from this one.
template <typename Other>
Tuple shuffleAll(ThreadBuilder &b, const Tuple &tuple, Other other) {
  return llvm::map_to_vector<2>(tuple, [&](Value value) { return b.shuffle(value, other); });
}

/// `gatherFromWarps` for tuples: the result is indexed by warp, then as `tuples` is.
SmallVector<SmallVector<Tuple>> gatherTuples(ThreadBuilder &b, ArrayRef<Tuple> tuples,
                                             const ThreadLayout &layout,
                                             function_ref<bool(Digit)> varies, int64_t teams = 1) {
  // All sources go in one exchange, as integers of the widest one's size.
  Type word = b.getI8Type();
  for (Value value : tuples[0])
    word = b.getIntegerType(8 * std::max(elementBytes(word), elementBytes(value.getType())));
  Registers words;
  for (const Tuple &tuple : tuples)
    for (Value value : tuple)
      words.push_back(tuple.size() > 1 ? b.resize(b.bits(value), word, false) : value);
  SmallVector<SmallVector<Tuple>> gathered;
  for (const Registers &theirs : gatherFromWarps(b, words, layout, varies, teams)) {
    const Value *next = theirs.begin();
    for (Tuple &tuple : gathered.emplace_back(tuples))
      for (Value &value : tuple)
        value = b.bitcast(b.resize(b.bits(*next++), b.bits(value).getType()), value.getType());
  }
  return gathered;
}

/// The layout once the lanes agree along `axis`, in the digits whose stride is below `limit`.
ThreadLayout agreeing(const ThreadLayout &layout, int axis, int64_t limit) {
  Digits lanes = layout[Lane];
  for (Digit &digit : lanes)
    if (digit.axis == axis && digit.stride < limit)
      digit = {digit.extent, 0, -1};
  return {layout[Register], lanes, layout[Warp]};
}

/// Each bit of the lane number that runs along `axis`, with its stride there, from the least
/// stride.
SmallVector<std::pair<int64_t, int64_t>> laneBits(const ThreadLayout &layout, int rank, int axis) {
  SmallVector<std::pair<int64_t, int64_t>> bits;
  for (int64_t bit = 1; bit < kWarpSize; bit *= 2)
    if (int64_t stride = layout.offset(Lane, bit, rank)[axis])
      bits.emplace_back(stride, bit);
  llvm::sort(bits);
  return bits;
}

} // namespace

/// Padding has the highest coordinates, so of two partial results only the higher needs a test.
void lowerReduction(Thread &b, Operation *op, const Reduction &reduction) {
  Spread spread = b.spreadOf(reduction.sources[0]);
  const ThreadLayout &layout = spread.layout;
  int axis = reduction.axis, rank = spread.shape.size();
  int64_t extent = spread.shape[axis];
  ThreadLayout reduced = withoutAxis(layout, rank, axis);
  auto combine = [&](Tuple low, const Tuple &high) {
    low.append(high);
    Tuple result(b.inlineBody(*reduction.combiner, low));
    b.setLoc(op->getLoc());
    return result;
  };
  struct Partial {
    Tuple tuple;
    Value isValid;
  };
  auto combineAll = [&](SmallVector<Partial> &parts) {
    for (size_t gap = 1; gap < parts.size(); gap *= 2)
      for (size_t i = 0; i + gap < parts.size(); i += 2 * gap)
        parts[i].tuple = choose(b, parts[i + gap].isValid,
                                combine(parts[i].tuple, parts[i + gap].tuple), parts[i].tuple);
    return parts[0].tuple;
  };

  SmallVector<SmallVector<Partial>> rows(reduced.count(Register));
  int64_t number = 0;
  forEachRegister(layout, rank, [&](Shape offset) {
    Partial part{{}, b.isBelow(layout, axis, offset[axis], b.i32(extent))};
    for (Value source : reduction.sources)
      part.tuple.push_back(b.element(source, number));
    ++number;
    offset.erase(offset.begin() + axis);
    if (constantOf(part.isValid) != 0)
      rows[*reduced.registerAt(offset)].push_back(part);
  });
  SmallVector<Tuple> totals = llvm::map_to_vector(rows, combineAll);

  bool isPadded = layout.lastThreadOffset(axis) >= extent;
  Value lowest = b.offsetOf(layout, axis);
  for (auto [stride, bit] : laneBits(layout, rank, axis)) {
    Value isLow = b.equal(b.bitAnd(b.lane, bit), 0);
    lowest = b.select(isLow, lowest, b.sub(lowest, stride));
    for (Tuple &total : totals) {
      Tuple theirs = shuffleAll(b, total, bit), sum = combine(total, theirs);
      total = isPadded
                  ? choose(b, b.less(lowest, extent - stride), sum, choose(b, isLow, total, theirs))
                  : sum;
    }
  }

  Digits along = layout[Warp];
  llvm::erase_if(along, [&](Digit digit) { return digit.axis != axis; });
  if (!along.empty()) {
    // Lanes that hold the same total share the work on many warps' totals, and shuffle again.
    ThreadLayout agreed = agreeing(layout, axis, layout.span(axis));
    int64_t count = ThreadLayout({}, {}, along).count(Warp);
    auto alike = llvm::find_if(agreed[Lane], [](Digit digit) { return digit.replicates(); });
    bool isShared = count >= (totals.size() >= 8  ? 4
                              : totals.size() > 1 ? 8
                                                  : 16) &&
                    !isPadded && alike != agreed[Lane].end();
    int64_t teams = isShared ? std::gcd(count, alike->extent) : 1, firstBit = 1;
    for (Digit lower : llvm::make_range(agreed[Lane].begin(), alike))
      firstBit *= lower.extent;
    auto byWarp =
        gatherTuples(b, totals, agreed, [&](Digit digit) { return digit.axis == axis; }, teams);
    for (auto [row, total] : llvm::enumerate(totals)) {
      SmallVector<Partial> parts;
      for (auto [index, theirs] : llvm::enumerate(byWarp))
        if (ThreadLayout({}, {}, along).offset(Warp, index, rank)[axis] < extent)
          parts.push_back({theirs[row], b.boolean(true)});
      total = combineAll(parts);
      for (int64_t bit = 1; bit < teams; bit *= 2)
        total = combine(total, shuffleAll(b, total, firstBit * bit));
    }
  }

  if (!reduction.inits.empty())
    for (auto [row, total] : llvm::enumerate(totals))
      total = combine(total, llvm::map_to_vector<2>(reduction.inits, [&, row = row](Value init) {
                        return b.element(init, row);
                      }));
  for (auto [source, result] : llvm::enumerate(op->getResults()))
    b.define(result,
             llvm::map_to_vector(totals, [source = source](Tuple &t) { return t[source]; }));
}

/// Goes through the axis's digits from the least. Before each, the runs that the lower digits span
/// are scanned, and each has its total.
void lowerScan(Thread &b, ScanOp op) {
  Spread spread = b.spreadOf(op.getSources()[0]);
  const ThreadLayout &layout = spread.layout;
  int axis = op.getAxis(), rank = spread.shape.size();
  auto combine = [&](Tuple earlier, const Tuple &later) {
    earlier.append(later);
    return Tuple(b.inlineBody(*op.getBody(), earlier));
  };
  // A thread's neighbouring elements form a piece. What comes before it is gathered in its prefix,
  // which reaches the elements only at the end.
  struct Piece {
    SmallVector<int64_t> numbers;
    Tuple prefix;
    Value hasPrefix;
  };
  struct Stretch {
    Shape first;
    SmallVector<Piece, 1> pieces;
    Tuple total;
  };
  SmallVector<Tuple> values;
  SmallVector<Stretch> runs;
  forEachRegister(layout, rank, [&](Shape offset) {
    int64_t number = values.size();
    values.push_back(
        llvm::map_to_vector<2>(op.getSources(), [&](Value v) { return b.element(v, number); }));
    runs.push_back({offset, {{{number}, {}, nullptr}}, values.back()});
  });
  auto apply = [&](const Piece &piece, const Tuple &prefix, Value applies) {
    for (int64_t number : piece.numbers)
      values[number] = choose(b, applies, combine(prefix, values[number]), values[number]);
  };
  auto prepend = [&](Stretch &run, const Tuple &prefix, Value applies) {
    for (Piece &piece : run.pieces) {
      if (piece.numbers.size() == 1) {
        apply(piece, prefix, applies);
      } else if (!piece.hasPrefix) {
        piece.prefix = prefix, piece.hasPrefix = applies;
      } else {
        Tuple joined = choose(b, applies, combine(prefix, piece.prefix), piece.prefix);
        piece.prefix = choose(b, piece.hasPrefix, joined, prefix);
        piece.hasPrefix = b.bitOr(piece.hasPrefix, applies);
      }
    }
  };

  for (int64_t stride = 1; stride < layout.span(axis);) {
    auto isNext = [&](Digit digit) { return digit.axis == axis && digit.stride == stride; };
    if (auto digit = llvm::find_if(layout[Register], isNext); digit != layout[Register].end()) {
      SmallVector<Stretch> longer;
      DenseMap<int64_t, size_t> places;
      for (Stretch &run : runs) {
        Shape first = run.first;
        first[axis] -= first[axis] % (stride * digit->extent);
        auto [place, isFirst] = places.try_emplace(*layout.registerAt(first), longer.size());
        if (isFirst) {
          longer.push_back(run);
          continue;
        }
        Stretch &whole = longer[place->second];
        prepend(run, whole.total, b.boolean(true));
        whole.total = combine(whole.total, run.total);
        if (stride == 1)
          whole.pieces[0].numbers.append(run.pieces[0].numbers);
        else
          whole.pieces.append(run.pieces);
      }
      runs = std::move(longer);
      stride *= digit->extent;
    } else if (digit = llvm::find_if(layout[Warp], isNext); digit != layout[Warp].end()) {
      auto byWarp =
          gatherTuples(b, llvm::map_to_vector(runs, [](Stretch &run) { return run.total; }),
                       agreeing(layout, axis, stride), isNext);
      Value position = b.digitOf(layout, Warp, digit - layout[Warp].begin());
      for (auto [row, run] : llvm::enumerate(runs)) {
        Tuple prefix = run.total = byWarp[0][row];
        for (int64_t other = 1; other < digit->extent; ++other) {
          prefix = choose(b, b.equal(position, other), run.total, prefix);
          run.total = combine(run.total, byWarp[other][row]);
        }
        prepend(run, prefix, b.greater(position, 0));
      }
      stride *= digit->extent;
    } else {
      digit = llvm::find_if(layout[Lane], isNext);
      int64_t weight = 1;
      for (Digit lower : llvm::make_range(layout[Lane].begin(), digit))
        weight *= lower.extent;
      Value position = b.digitOf(layout, Lane, digit - layout[Lane].begin());
      auto laneAt = [&](Value steps) {
        return b.bitAnd(b.add(b.lane, b.mul(steps, weight)), kWarpSize - 1);
      };
      bool isLast = stride * digit->extent == layout.span(axis);
      for (Stretch &run : runs) {
        for (int64_t gap = 1; gap < digit->extent; gap *= 2)
          run.total =
              choose(b, b.greater(position, gap - 1),
                     combine(shuffleAll(b, run.total, laneAt(b.i32(-gap))), run.total), run.total);
        if (stride == 1)
          values[run.pieces[0].numbers[0]] = run.total;
        else
          prepend(run, shuffleAll(b, run.total, laneAt(b.i32(-1))), b.greater(position, 0));
        if (!isLast)
          run.total = shuffleAll(b, run.total, laneAt(b.sub(b.i32(digit->extent - 1), position)));
      }
      stride *= digit->extent;
    }
  }
  for (const Stretch &run : runs)
    for (const Piece &piece : run.pieces)
      if (piece.hasPrefix)
        apply(piece, piece.prefix, piece.hasPrefix);
  for (auto [source, result] : llvm::enumerate(op.getResults()))
    b.define(result,
             llvm::map_to_vector(values, [source = source](Tuple &t) { return t[source]; }));
}

} // namespace mlir::block
