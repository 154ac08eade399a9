// Each operation works on the modes alone, and never lists offsets. Extents need not be powers of
// two, so a result may not be a layout. The operation then names the modes that are to blame.

#include "lib/Layout/Algebra.h"

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;

namespace blockdsl {

static std::string spell(const Digit &mode) {
  return std::to_string(mode.extent) + ":" + std::to_string(mode.stride);
}

int64_t evaluate(const Digits &layout, int64_t index, int axis) {
  int64_t offset = 0;
  for (const Digit &digit : layout) {
    if (digit.axis == axis)
      offset += (&digit == &layout.back() ? index : index % digit.extent) * digit.stride;
    index /= digit.extent;
  }
  return offset;
}

Digits coalesce(const Digits &layout) {
  Digits joined;
  for (const Digit &digit : layout) {
    if (digit.extent == 1)
      continue;
    if (!joined.empty() && joined.back().axis == digit.axis &&
        joined.back().extent * joined.back().stride == digit.stride)
      joined.back().extent *= digit.extent;
    else
      joined.push_back(digit);
  }
  return joined;
}

/// `outer` is linear for as long as adding indices carries from none of its modes into the next. So
/// each inner mode is cut where its multiples would carry, and the pieces together must not either.
OrReason<std::vector<Digits>> compose(const Digits &givenOuter, const Digits &inner) {
  Digits outer = coalesce(givenOuter);
  SmallVector<int64_t> used(outer.size(), 0);
  std::vector<Digits> result;
  for (const Digit &mode : inner) {
    if (mode.stride < 0 && mode.extent > 1 && outer.size() > 1)
      return "mode " + spell(mode) + " reaches negative indices";
    Digits &pieces = result.emplace_back();
    for (int64_t left = mode.extent, step = mode.stride; pieces.empty() || left > 1;) {
      SmallVector<int64_t> parts;
      int64_t count = left, rest = step;
      const Digit *limiting = nullptr;
      for (const Digit &digit : ArrayRef(outer).drop_back(!outer.empty())) {
        int64_t part = parts.emplace_back(rest % digit.extent);
        rest /= digit.extent;
        if (part > 0 && (digit.extent - 1) / part + 1 < count)
          count = (digit.extent - 1) / part + 1, limiting = &digit;
      }
      if (left % count != 0)
        return "mode " + spell(mode) + " does not divide evenly at the end of mode " +
               spell(*limiting);
      for (auto [digit, total, part] : zip(outer, used, parts))
        if ((total += (count - 1) * part) >= digit.extent)
          return "mode " + spell(mode) + " overruns mode " + spell(digit) + " irregularly";
      pieces.push_back({count, evaluate(outer, step), 0});
      left /= count;
      step *= count;
    }
  }
  return result;
}

/// The modes that move, by increasing stride, each with its stride in the layout's own indices.
static SmallVector<std::pair<Digit, int64_t>> byStride(const Digits &layout) {
  SmallVector<std::pair<Digit, int64_t>> modes;
  int64_t position = 1;
  for (const Digit &digit : coalesce(layout)) {
    if (digit.stride != 0)
      modes.emplace_back(digit, position);
    position *= digit.extent;
  }
  stable_sort(modes, [](auto &a, auto &b) { return a.first.stride < b.first.stride; });
  return modes;
}

static std::string explainClash(const Digit &mode, const Digit &below) {
  return mode.stride < 0
             ? "mode " + spell(mode) + " has a negative stride"
             : "modes " + spell(below) + " and " + spell(mode) + " overlap or do not nest";
}

OrReason<Digits> complement(const Digits &layout, int64_t size) {
  Digits gaps;
  Digit below{1, 1, 0};
  for (auto [mode, position] : byStride(layout)) {
    int64_t filled = below.extent * below.stride;
    if (mode.stride < 0 || mode.stride % filled != 0)
      return explainClash(mode, below);
    gaps.push_back({mode.stride / filled, filled, 0});
    below = mode;
  }
  int64_t filled = below.extent * below.stride;
  gaps.push_back({(size + filled - 1) / filled, filled, 0});
  return coalesce(gaps);
}

Digits rightInverse(const Digits &layout) {
  Digits inverse;
  int64_t filled = 1;
  for (auto [mode, position] : byStride(layout))
    if (mode.stride == filled) {
      inverse.push_back({mode.extent, position, 0});
      filled *= mode.extent;
    }
  return coalesce(inverse);
}

OrReason<Digits> leftInverse(const Digits &layout) {
  Digits inverse{{1, 0, 0}};
  Digit below{1, 1, 0};
  for (auto [mode, position] : byStride(layout)) {
    if (mode.stride % below.stride != 0 || mode.stride / below.stride < below.extent)
      return explainClash(mode, below);
    inverse.back().extent = mode.stride / below.stride;
    inverse.push_back({mode.extent, position, 0});
    below = mode;
  }
  return coalesce(inverse);
}

} // namespace blockdsl
