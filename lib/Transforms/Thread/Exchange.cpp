#include "lib/Transforms/Thread/Exchange.h"

namespace mlir::block {

/// A larger conversion goes a window at a time, where its layouts allow.
static constexpr int64_t kLargestWindowBytes = 32 * 1024;

std::string describeBlock(ShapeRef shape, Type element) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  llvm::interleave(shape, stream, "x");
  stream << " " << element;
  return text;
}

SharedTile stage(ThreadBuilder &b, SharedTile tile, const ThreadLayout &layout,
                 const Registers &values, const Twine &purpose) {
  emitRemark(b.getLoc()) << "shared memory holds " << purpose;
  tile.base = tile.buffer = b.allocateShared(tile.size, tile.mask ? 1024 : 16, purpose);
  b.touch(tile.buffer, true);
  storeShared(b, tile, layout, values);
  return tile;
}

Registers windowOf(const Registers &values, const ThreadLayout &layout, const ThreadLayout &clipped,
                   ShapeRef origin) {
  Registers part;
  forEachRegister(clipped, origin.size(), [&](Shape offset) {
    part.push_back(values[*layout.registerAt(plus(origin, offset))]);
  });
  return part;
}

/// Halves the window, or divides it by another small factor, while registers alone make up its top.
static Shape chooseWindow(const ThreadLayout &from, const ThreadLayout &to, ShapeRef shape,
                          int64_t bytes) {
  Shape window;
  for (size_t axis = 0; axis < shape.size(); ++axis)
    window.push_back(std::max(from.span(axis), to.span(axis)));
  for (size_t axis = 0; axis < shape.size(); ++axis)
    for (int64_t factor = 2;
         factor < 8 && llvm::product_of(window) * bytes > kLargestWindowBytes;) {
      auto divides = [&](const ThreadLayout &layout) {
        return llvm::any_of(layout.clipped(window)[Register], [&](Digit digit) {
          return digit.axis == int(axis) && digit.extent * digit.stride == window[axis] &&
                 digit.extent % factor == 0;
        });
      };
      if (divides(from) && divides(to))
        window[axis] /= factor;
      else
        ++factor;
    }
  return window;
}

/// The arrangement that the two layouts together write and read fastest.
static SharedTile chooseTile(const ThreadLayout &from, const ThreadLayout &to, ShapeRef shape,
                             Type element) {
  SharedTile best = SharedTile::rowMajor(shape, element);
  int64_t least = transferCost(best, from) + transferCost(best, to), plainSize = best.size;
  for (int axis = shape.size() - 1; axis >= 0; --axis)
    for (int64_t shift = 3; shift < 8 && shape[axis] > 1; ++shift) {
      int64_t panel =
          std::min<int64_t>(llvm::PowerOf2Ceil(shape[axis]), 128 / elementBytes(element));
      SharedTile tile = SharedTile::inPanels(shape, axis, panel, element);
      tile.mask = 0x70, tile.shift = shift;
      int64_t cost = transferCost(tile, from) + transferCost(tile, to);
      if (cost < least && tile.size <= std::max(plainSize, kLargestWindowBytes))
        best = tile, least = cost;
    }
  return best;
}

/// Each four lanes transpose their words, four at a time, in two rounds of shuffles.
static Registers lengthenRuns(ThreadBuilder &b, const Registers &values, const ThreadLayout &from,
                              const ThreadLayout &to, int rank) {
  int axis = from[Lane][0].axis;
  int64_t run = from.run(axis);
  auto numbersAt = [&](const ThreadLayout &layout, Shape offset, int64_t start) {
    int64_t first = offset[axis] + start;
    return llvm::map_to_vector(llvm::seq(run), [&](int64_t i) {
      offset[axis] = first + i;
      return *layout.registerAt(offset);
    });
  };
  Registers result(values.size());
  forEachRegister(to, rank, [&](Shape offset) {
    if (offset[axis] % (4 * run) != 0)
      return;
    Value words[4];
    for (int i = 0; i < 4; ++i)
      words[i] = b.pack(llvm::map_to_vector(numbersAt(from, offset, 4 * run * i),
                                            [&](int64_t number) { return values[number]; }))[0];
    for (int bit : {1, 2})
      for (int low : {0, 3 - bit}) {
        Value isHigh = b.greater(b.bitAnd(b.lane, bit), 0);
        Value theirs = b.shuffle(b.select(isHigh, words[low], words[low + bit]), bit);
        words[low] = b.select(isHigh, theirs, words[low]);
        words[low + bit] = b.select(isHigh, words[low + bit], theirs);
      }
    for (int i = 0; i < 4; ++i)
      for (auto [number, element] :
           llvm::zip(numbersAt(to, offset, run * i), b.unpack(words[i], values[0].getType())))
        result[number] = element;
  });
  return result;
}

/// Four lanes share eight runs of elements. Lane `t` has either the neighbours `2t` and `2t + 1`,
/// or `t` and `t + 4`. Two shuffles turn one way into the other, and so a dot's result into an
/// operand of 8 or 32 bits. Nothing if the layouts differ in more than that.
static std::optional<Registers> regroupRuns(ThreadBuilder &b, const Registers &values,
                                            const ThreadLayout &from, const ThreadLayout &to,
                                            int rank) {
  Digit old = from[Lane][0], fresh = to[Lane][0];
  int64_t run = std::min(old.stride, fresh.stride);
  if (old.extent != 4 || fresh.extent != 4 || old.replicates() || old.axis != fresh.axis ||
      old.stride + fresh.stride != 3 * run || from[Warp] != to[Warp] ||
      ArrayRef(from[Lane]).drop_front() != ArrayRef(to[Lane]).drop_front())
    return std::nullopt;
  bool parts = fresh.stride == run;
  // The registers of the first run and of the second.
  SmallVector<int64_t> sources[2], targets[2];
  bool isWhole = true;
  forEachRegister(to, rank, [&](Shape offset) {
    if (offset[old.axis] % (8 * run) >= run)
      return;
    for (int second : {0, 1}) {
      auto numberIn = [&](const ThreadLayout &layout, int64_t distance) {
        Shape place = offset;
        place[old.axis] += second * distance;
        std::optional<int64_t> number = layout.registerAt(place);
        isWhole &= number.has_value();
        return number.value_or(0);
      };
      sources[second].push_back(numberIn(from, parts ? run : 4 * run));
      targets[second].push_back(numberIn(to, parts ? 4 * run : run));
    }
  });
  if (!isWhole || int64_t(2 * targets[0].size()) != to.count(Register))
    return std::nullopt;

  auto wordsOf = [&](ArrayRef<int64_t> numbers) {
    return b.pack(llvm::map_to_vector(numbers, [&](int64_t number) { return values[number]; }));
  };
  int64_t senderBit = parts ? 2 : 1;
  Value sendsSecond = b.greater(b.bitAnd(b.lane, senderBit), 0);
  Value getsSecond = b.greater(b.bitAnd(b.lane, 3 - senderBit), 0);
  // In the first shuffle, lanes 1 and 2 change places.
  Value partner = b.select(b.bitXor(sendsSecond, getsSecond), b.bitXor(b.lane, 3), b.lane);
  Registers words[2] = {wordsOf(sources[0]), wordsOf(sources[1])};
  for (auto [first, second] : llvm::zip(words[0], words[1])) {
    Value early = b.shuffle(b.select(sendsSecond, second, first), partner);
    Value late = b.shuffle(b.select(sendsSecond, first, second), b.bitXor(partner, senderBit));
    first = b.select(getsSecond, late, early);
    second = b.select(getsSecond, early, late);
  }
  Registers result(to.count(Register));
  for (int second : {0, 1})
    for (auto [number, element] :
         llvm::zip(targets[second], b.unpack(words[second], values[0].getType())))
      result[number] = element;
  return result;
}

Registers convertLayout(ThreadBuilder &b, const Registers &values, Spread from, Spread to) {
  if (auto same = from.layout.reshaped(from.shape, to.shape))
    from = {*same, to.shape};
  else if (auto same = to.layout.reshaped(to.shape, from.shape))
    to = {*same, from.shape};
  Type element = values[0].getType();
  std::string purpose = "a " + describeBlock(from.shape, element) + " block that changes layout";
  if (from.shape != to.shape) {
    SharedTile written =
        stage(b, SharedTile::rowMajor(from.shape, element), from.layout, values, purpose);
    SharedTile read = SharedTile::rowMajor(to.shape, element);
    read.base = written.base;
    b.touch(written.buffer, false);
    return loadShared(b, read, to.layout);
  }

  int rank = to.shape.size();
  Registers result(to.layout.count(Register), b.zero(element));
  if (from.layout[Lane] == to.layout[Lane] && from.layout[Warp] == to.layout[Warp]) {
    for (auto [number, value] : llvm::enumerate(result))
      if (auto source = from.layout.registerAt(to.layout.offset(Register, number, rank)))
        value = values[*source];
    return result;
  }

  if (from.layout.withLongerRuns() == to.layout &&
      llvm::is_contained({2, 4}, int(from.layout[Lane][0].stride * elementBytes(element))))
    return lengthenRuns(b, values, from.layout, to.layout, rank);
  if (std::optional<Registers> regrouped = regroupRuns(b, values, from.layout, to.layout, rank))
    return *regrouped;

  Shape window = chooseWindow(from.layout, to.layout, to.shape, elementBytes(element)), counts,
        held;
  for (auto [extent, part] : llvm::zip(to.shape, window)) {
    counts.push_back(llvm::divideCeilSigned(extent, part));
    held.push_back(std::min(extent, part));
  }
  ThreadLayout writer = from.layout.clipped(window), reader = to.layout.clipped(window);
  SharedTile tile = chooseTile(writer, reader, held, element);
  for (int64_t number = 0; number < llvm::product_of(counts); ++number) {
    Shape origin = computeElementwiseMul(delinearize(number, computeStrides(counts)), window);
    tile = stage(b, tile, writer, windowOf(values, from.layout, writer, origin), purpose);
    b.touch(tile.buffer, false);
    for (auto [i, value] : llvm::enumerate(loadShared(b, tile, reader)))
      result[*to.layout.registerAt(plus(origin, reader.offset(Register, i, rank)))] = value;
  }
  return result;
}

SmallVector<Registers> gatherFromWarps(ThreadBuilder &b, const Registers &values,
                                       const ThreadLayout &layout, function_ref<bool(Digit)> varies,
                                       int64_t teams) {
  // The values form a block of [register, distinct thread, warp].
  Shape shape{int64_t(values.size()), 1, 1};
  Digits written[2], read[2];
  for (Level level : {Lane, Warp})
    for (Digit digit : layout[level]) {
      int axis = digit.replicates() ? -1 : level == Warp && varies(digit) ? 2 : 1;
      Digit placed{digit.extent, axis < 0 ? 0 : shape[axis], axis};
      written[level - Lane].push_back(placed);
      read[level - Lane].push_back(axis == 2 ? Digit{digit.extent, 0, -1} : placed);
      if (axis > 0)
        shape[axis] *= digit.extent;
    }
  if (teams > 1) {
    auto alike = llvm::find_if(read[0], [](Digit digit) { return digit.replicates(); });
    alike->extent /= teams;
    read[0].insert(alike, {teams, 1, 2});
  }
  Registers all =
      convertLayout(b, values, {ThreadLayout({}, written[0], written[1]).covering(shape), shape},
                    {ThreadLayout({}, read[0], read[1]).covering(shape), shape});
  SmallVector<Registers> byWarp(shape[2] / teams);
  for (auto [number, value] : llvm::enumerate(all))
    byWarp[number % byWarp.size()].push_back(value);
  return byWarp;
}

} // namespace mlir::block
