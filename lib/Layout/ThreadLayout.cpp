// Builds and transforms thread layouts. The constructor brings each into the normal form: registers
// have no replicas and are sorted from the last axis and the smallest stride on, and neighbouring
// digits that continue each other are joined.

#include "lib/Layout/ThreadLayout.h"

#include "llvm/Support/MathExtras.h"
#include <numeric>

using namespace llvm;

namespace blockdsl {

static int64_t ceilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }

ThreadLayout::ThreadLayout(Digits registers, Digits lanes, Digits warps) {
  erase_if(registers, [](const Digit &digit) { return digit.replicates(); });
  stable_sort(registers, [](const Digit &a, const Digit &b) {
    return std::make_pair(-a.axis, a.stride) < std::make_pair(-b.axis, b.stride);
  });
  levels = {coalesce(registers), coalesce(lanes), coalesce(warps)};
}

namespace {
/// Hands out the threads of one level to the axes of a block, innermost axis first.
struct Dealer {
  /// For each axis: the extent that is still to be covered, and the stride of its next digit.
  Shape left, stride;
  SmallVector<int> order;

  void take(Digits &digits, int axis, int64_t extent) {
    digits.push_back({extent, stride[axis], axis});
    stride[axis] *= extent;
    left[axis] = ceilDiv(left[axis], extent);
  }

  /// Gives a prime factor of the thread count to the first axis that it does not pad by much, else
  /// to the one that it pads least. An axis that has `priority` takes it regardless.
  void deal(Digits &digits, int64_t factor, int64_t threadsLeft, bool priority) {
    int best = -1;
    double leastWaste = factor;
    for (int axis : order) {
      if (left[axis] == 1)
        continue;
      double waste = double(ceilDiv(left[axis], factor) * factor) / left[axis];
      if (priority || waste <= 1 + 0.25 / threadsLeft)
        return take(digits, axis, factor);
      if (waste < leastWaste)
        best = axis, leastWaste = waste;
      priority = false;
    }
    if (best >= 0)
      return take(digits, best, factor);
    digits.push_back({factor, 0, -1});
  }
};
} // namespace

ThreadLayout ThreadLayout::coalesced(ShapeRef shape, int axis, int64_t width, int64_t warps) {
  Dealer dealer{Shape(shape), Shape(shape.size(), 1), {axis}};
  for (int other = shape.size() - 1; other >= 0; --other)
    if (other != axis)
      dealer.order.push_back(other);
  Digits registers, laneDigits, warpDigits;
  dealer.take(registers, axis, width);
  // The first lanes stay on the contiguous axis at any price, so that they share memory sectors.
  for (int64_t lanes = 1; lanes < kWarpSize; lanes *= 2)
    dealer.deal(laneDigits, 2, 1, dealer.left[axis] > 1 && (lanes < 2 || lanes * width < 8));
  for (int64_t factor = 2; warps > 1; ++factor)
    for (; warps % factor == 0; warps /= factor)
      dealer.deal(warpDigits, factor, warps, false);
  return ThreadLayout(registers, laneDigits, warpDigits).covering(shape);
}

int64_t ThreadLayout::count(Level level) const {
  int64_t product = 1;
  for (const Digit &digit : levels[level])
    product *= digit.extent;
  return product;
}

int64_t ThreadLayout::span(int axis) const {
  int64_t product = 1;
  for (const Digits &digits : levels)
    for (const Digit &digit : digits)
      product *= digit.axis == axis ? digit.extent : 1;
  return product;
}

bool ThreadLayout::fits(ShapeRef shape) const {
  for (const Digits &digits : levels)
    for (const Digit &digit : digits)
      if (digit.axis >= int(shape.size()))
        return false;
  for (auto [axis, extent] : enumerate(shape))
    if (runWithin(axis, Warp) != span(axis) || span(axis) < extent)
      return false;
  return count(Lane) == kWarpSize;
}

Shape ThreadLayout::offset(Level level, int64_t index, int rank) const {
  Shape coordinates;
  for (int axis = 0; axis < rank; ++axis)
    coordinates.push_back(evaluate(levels[level], index, axis));
  return coordinates;
}

std::optional<int64_t> ThreadLayout::registerAt(ShapeRef offset) const {
  Shape rest(offset);
  int64_t index = 0, weight = 1;
  for (const Digit &digit : levels[Register]) {
    int64_t value = offset[digit.axis] / digit.stride % digit.extent;
    rest[digit.axis] -= value * digit.stride;
    index += value * weight;
    weight *= digit.extent;
  }
  if (any_of(rest, [](int64_t left) { return left != 0; }))
    return std::nullopt;
  return index;
}

int64_t ThreadLayout::runWithin(int axis, Level outermost) const {
  int64_t run = 1;
  for (int64_t before = 0; before != run;) {
    before = run;
    for (int level = Register; level <= outermost; ++level)
      for (const Digit &digit : levels[level])
        if (digit.axis == axis && digit.stride == run)
          run *= digit.extent;
  }
  return run;
}

int64_t ThreadLayout::run(int axis) const { return runWithin(axis, Register); }
int64_t ThreadLayout::warpRun(int axis) const { return runWithin(axis, Lane); }

int64_t ThreadLayout::lastThreadOffset(int axis) const {
  int64_t last = 0;
  for (const Digit &digit : concat<const Digit>(levels[Lane], levels[Warp]))
    last += digit.axis == axis ? (digit.extent - 1) * digit.stride : 0;
  return last;
}

ThreadLayout ThreadLayout::renamed(ArrayRef<int> newAxes) const {
  std::array<Digits, 3> result = levels;
  for (Digits &digits : result)
    for (Digit &digit : digits) {
      digit.axis = digit.replicates() ? -1 : newAxes[digit.axis];
      digit.stride = digit.replicates() ? 0 : digit.stride;
    }
  return {result[Register], result[Lane], result[Warp]};
}

ThreadLayout ThreadLayout::covering(ShapeRef shape) const {
  Digits registers = levels[Register];
  for (auto [axis, extent] : enumerate(shape))
    registers.push_back({ceilDiv(extent, span(axis)), span(axis), int(axis)});
  return {registers, levels[Lane], levels[Warp]};
}

ThreadLayout ThreadLayout::clipped(ShapeRef window) const {
  Digits registers = levels[Register];
  for (Digit &digit : registers)
    digit.extent = std::min(digit.extent, ceilDiv(window[digit.axis], digit.stride));
  return {registers, levels[Lane], levels[Warp]};
}

std::optional<ThreadLayout> ThreadLayout::reshaped(ShapeRef from, ShapeRef to) const {
  // Pair off the shortest runs of axes that hold equally many elements. Within a run, a digit gets
  // a row-major stride, and is then cut at the new axes' boundaries.
  Shape weight(from.size(), 1);
  SmallVector<std::pair<int, int>> targets(from.size(), {0, 0});
  int i = from.size() - 1, j = to.size() - 1;
  for (; i >= 0; --i) {
    int inner = j, innerSource = i;
    int64_t source = from[i], target = 1;
    if (source == 1) {
      if (span(i) > 1)
        return std::nullopt;
      continue;
    }
    while (source != target) {
      if (target < source) {
        target *= to[j--];
        continue;
      }
      if (span(i) != from[i])
        return std::nullopt;
      weight[--i] = source;
      source *= from[i];
    }
    for (int axis = i; axis <= innerSource; ++axis)
      targets[axis] = {inner, j + 1};
  }

  std::array<Digits, 3> result;
  for (auto [digits, cut] : zip(levels, result))
    for (Digit digit : digits) {
      if (digit.replicates()) {
        cut.push_back(digit);
        continue;
      }
      auto [axis, outermost] = targets[digit.axis];
      int64_t stride = digit.stride * weight[digit.axis], extent = digit.extent;
      for (; axis > outermost && extent > 1; --axis) {
        if (stride % to[axis] == 0) {
          stride /= to[axis];
          continue;
        }
        int64_t inside = std::min(extent, to[axis] / stride);
        if (to[axis] % stride != 0 || extent % inside != 0 || to[axis] / stride % inside != 0)
          return std::nullopt;
        cut.push_back({inside, stride, axis});
        extent /= inside;
        stride = 1;
      }
      cut.push_back({extent, stride, axis});
    }
  ThreadLayout layout(result[Register], result[Lane], result[Warp]);
  return layout.fits(to) ? std::optional(layout) : std::nullopt;
}

std::optional<ThreadLayout> ThreadLayout::withLongerRuns() const {
  Digits registers = levels[Register], lanes = levels[Lane];
  Digit &quad = lanes[0];
  auto turns = find_if(registers, [&](const Digit &digit) {
    return digit.axis == quad.axis && digit.stride == 4 * quad.stride && digit.extent % 4 == 0;
  });
  if (quad.extent != 4 || turns == registers.end() || run(quad.axis) != quad.stride)
    return std::nullopt;
  *turns = {turns->extent / 4, 16 * quad.stride, quad.axis};
  registers.push_back(quad);
  quad.stride *= 4;
  return ThreadLayout(registers, lanes, levels[Warp]);
}

hash_code hash_value(const ThreadLayout &layout) {
  hash_code hash(0);
  for (const Digits &digits : layout.levels)
    for (const Digit &digit : digits)
      hash = hash_combine(hash, digits.size(), digit.extent, digit.stride, digit.axis);
  return hash;
}

} // namespace blockdsl
