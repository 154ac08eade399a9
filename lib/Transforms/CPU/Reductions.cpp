// Reductions and scans on the host.

#include "lib/Transforms/CPU/Loops.h"

namespace mlir::block {

/// Along a shorter axis, adding up the lanes takes longer than the rest.
static constexpr int64_t kShortestRowInLanes = 8;
/// A long row has several vectors under way, to hide the latency of the combiner.
static constexpr int64_t kVectorsOfLongRow = 16, kVectorsUnderWay = 4;

static Point withoutAxis(Point at, int axis) {
  at.erase(at.begin() + axis);
  return at;
}

/// If the order is free, each lane combines a part of a row, and halves of the lanes then meet.
void LoopBuilder::lowerReduction(Operation *op, const Reduction &reduction) {
  Value source = reduction.sources[0], result = op->getResult(0);
  SmallVector<int64_t> rows(shapeOf(source));
  int axis = reduction.axis;
  int64_t length = rows[axis];
  if (reduction.inits.empty() || axis != lastLongAxis(rows) || length < kShortestRowInLanes)
    return combineInOrder(op, reduction);
  int64_t count = length >= kVectorsOfLongRow * lanes
                      ? kVectorsUnderWay * lanes
                      : std::min<int64_t>(lanes, llvm::bit_floor(uint64_t(length)));
  auto combine = [&](Value a, Value b) {
    return spread(inlineBody(*reduction.combiner, {a, b})[0]);
  };
  rows[axis] = 1;
  define(result);
  lineUp(source, axis);
  forEach(rows, [&](const Point &row) {
    auto combineRange = [&](Value running, int64_t from, int64_t to) {
      return carry(from, to, width, running, [&](Value first, ValueRange carried) {
        Point at = row;
        at[axis] = consecutive(first);
        return SmallVector<Value>{combine(carried[0], vectorOf(source, at))};
      })[0];
    };
    int64_t whole = length / count * count;
    width = count;
    Value running = combineRange(spread(constant(identityOf(*reduction.combiner))), 0, whole);
    auto part = [&](int64_t first) {
      auto picks = llvm::to_vector(llvm::seq(first, first + width));
      return width == 1 ? value<vector::ExtractOp>(running, first)
                        : value<vector::ShuffleOp>(running, running, picks);
    };
    while (width > 1) {
      width /= 2;
      running = combine(part(0), part(width));
    }
    Point at = withoutAxis(row, axis);
    running = combineRange(running, whole, length);
    setElements(result, at, combine(vectorOf(reduction.inits[0], at), running));
  });
}

/// Each lane goes along the axis by itself, for one place on the other axes.
void LoopBuilder::combineInOrder(Operation *op, const Reduction &reduction) {
  auto scan = dyn_cast<ScanOp>(op);
  SmallVector<int64_t> places(shapeOf(reduction.sources[0]));
  int axis = reduction.axis;
  int64_t length = std::exchange(places[axis], 1);
  int across = lastLongAxis(places);
  for (Value result : llvm::make_filter_range(op->getResults(), isTensor))
    define(result, scan ? across : -1);
  for (Value source : reduction.sources)
    lineUp(source, across);

  forEachVector(places, across, lanes, [&](const Point &place) {
    auto stepAlong = [&](Value step) {
      Point at = place;
      at[axis] = scan && scan.getReverse() ? sub(index(length - 1), step) : step;
      return at;
    };
    auto readAll = [&](ValueRange blocks, const Point &at) {
      return llvm::map_to_vector(blocks, [&](Value block) { return vectorOf(block, at); });
    };
    auto setAll = [&](const Point &at, ValueRange values) {
      for (auto [result, value] : llvm::zip(op->getResults(), values))
        setElements(result, at, value);
    };
    bool isSeeded = !reduction.inits.empty();
    Point start = isSeeded ? withoutAxis(place, axis) : stepAlong(index(0));
    SmallVector<Value> running = readAll(isSeeded ? reduction.inits : reduction.sources, start);
    if (scan)
      setAll(start, running);
    running = carry(!isSeeded, length, 1, running, [&](Value step, ValueRange carried) {
      Point at = stepAlong(step);
      SmallVector<Lanes> pair(carried.begin(), carried.end());
      llvm::append_range(pair, readAll(reduction.sources, at));
      SmallVector<Value> combined;
      for (const Lanes &values : inlineBody(*reduction.combiner, pair))
        combined.push_back(spread(values));
      if (scan)
        setAll(at, combined);
      return combined;
    });
    if (!scan)
      setAll(withoutAxis(place, axis), running);
  });
}

} // namespace mlir::block
