// Binds the layout algebra. A flat layout is a list of (extent, stride).

#include "lib/Layout/Algebra.h"
#include "mlir/Bindings/Python/Nanobind.h"
#include <nanobind/stl/pair.h>

namespace nb = nanobind;
using namespace blockdsl;
using Modes = std::vector<std::pair<int64_t, int64_t>>;

static Digits toDigits(const Modes &modes) {
  Digits digits;
  for (auto [extent, stride] : modes) {
    if (extent < 1)
      throw nb::value_error("an extent must be positive");
    digits.push_back({extent, stride, 0});
  }
  return digits;
}

static Modes toModes(const Digits &digits) {
  Modes modes;
  for (const Digit &digit : digits)
    modes.emplace_back(digit.extent, digit.stride);
  return modes;
}

template <typename T>
static T orRaise(OrReason<T> result) {
  if (auto *reason = std::get_if<std::string>(&result))
    throw nb::value_error(reason->c_str());
  return std::get<T>(result);
}

void bindLayouts(nb::module_ m) {
  m.def("evaluate",
        [](const Modes &layout, int64_t index) { return evaluate(toDigits(layout), index); });
  m.def("coalesce", [](const Modes &layout) { return toModes(coalesce(toDigits(layout))); });
  m.def("compose", [](const Modes &outer, const Modes &inner) {
    std::vector<Modes> result;
    for (const Digits &pieces : orRaise(compose(toDigits(outer), toDigits(inner))))
      result.push_back(toModes(pieces));
    return result;
  });
  m.def("complement", [](const Modes &layout, int64_t size) {
    return toModes(orRaise(complement(toDigits(layout), size)));
  });
  m.def("right_inverse",
        [](const Modes &layout) { return toModes(rightInverse(toDigits(layout))); });
  m.def("left_inverse",
        [](const Modes &layout) { return toModes(orRaise(leftInverse(toDigits(layout)))); });
  m.def("swizzle", swizzle);
}
