// The shape:stride algebra, on flat layouts. `blockdsl.layout` adds the nesting.
//
// A layout is a function from indices to offsets. It splits an index into one digit for each mode,
// the first mode's varying fastest, and adds up each digit times its mode's stride. This one,
// (2, 3):(3, 1), walks down the columns of a row-major 2 x 3 matrix:
//
//     index     0    1    2    3    4    5
//     digits   0,0  1,0  0,1  1,1  0,2  1,2
//     offset    0    3    1    4    2    5
//
// The operations give layouts again:
//
//     coalesce((2, 3):(1, 2))            6:1
//     compose((2, 3):(3, 1), 3:2)        3:1, the offsets at the indices 0, 2 and 4
//     complement(2:3, 12)                (3, 2):(1, 6), where copies of 2:3 must start to fill 12
//     rightInverse((2, 3):(3, 1))        (3, 2):(2, 1), from each offset back to its index

#ifndef BLOCKDSL_LAYOUT_ALGEBRA_H
#define BLOCKDSL_LAYOUT_ALGEBRA_H

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#pragma GCC visibility push(default)
namespace blockdsl {

/// One mode of a shape:stride layout. It adds its value times `stride` to coordinate `axis`.
struct Digit {
  int64_t extent = 1, stride = 0;
  int axis = -1;

  bool replicates() const { return axis < 0; }
  bool operator==(const Digit &other) const {
    return extent == other.extent && stride == other.stride && axis == other.axis;
  }
};

/// A layout's modes, from the one that varies fastest.
using Digits = std::vector<Digit>;

/// A result, or why no layout can express it.
template <typename T>
using OrReason = std::variant<T, std::string>;

/// What the modes of `axis` add up to at `index`. The last mode has no end.
int64_t evaluate(const Digits &layout, int64_t index, int axis = 0);

/// The same function with the fewest modes: none of extent 1, and none that continues another.
Digits coalesce(const Digits &layout);

/// Flips the bits of `mask` by those `shift` places higher, or lower if it is negative.
inline int64_t swizzle(int64_t offset, int64_t mask, int64_t shift) {
  return offset ^ ((shift < 0 ? offset << -shift : offset >> shift) & mask);
}

// The rest take layouts of one axis, whose sizes and offsets are well within 64 bits.

/// `outer(inner(i))`, as the modes that replace each mode of `inner`.
OrReason<std::vector<Digits>> compose(const Digits &outer, const Digits &inner);

/// The increasing layout whose copies of `layout` fill at least the offsets below `size`.
OrReason<Digits> complement(const Digits &layout, int64_t size);

/// A layout R, as long as whole modes allow, with `layout(R(i)) == i`.
Digits rightInverse(const Digits &layout);

/// A layout L with `L(layout(i)) == i`, for each `i` that is 0 in the modes of stride 0.
OrReason<Digits> leftInverse(const Digits &layout);

} // namespace blockdsl
#pragma GCC visibility pop

#endif // BLOCKDSL_LAYOUT_ALGEBRA_H
