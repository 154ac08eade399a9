#include "lib/Transforms/Thread/SharedTile.h"

#include "llvm/ADT/SmallSet.h"

namespace mlir::block {

SharedTile SharedTile::inPanels(ShapeRef shape, int axis, int64_t panel, Type element) {
  SharedTile tile;
  tile.element = element;
  tile.shape = tile.strides = Shape(shape);
  tile.axis = axis;
  tile.panel = panel;
  tile.shape[axis] = llvm::alignTo(shape[axis], panel);
  tile.panelStride = tile.panelBytes();
  for (int other = shape.size() - 1; other >= 0; --other) {
    tile.strides[other] = other == axis ? tile.bytes() : tile.panelStride;
    tile.panelStride *= other == axis ? 1 : shape[other];
  }
  tile.size = llvm::alignTo(tile.panelStride * tile.shape[axis] / panel, 128);
  return tile;
}

SharedTile SharedTile::rowMajor(ShapeRef shape, Type element) {
  return inPanels(shape, shape.size() - 1, shape.back(), element);
}

SharedTile SharedTile::of(Type type) {
  SharedAttr layout = sharedLayoutOf(type);
  ShapeRef shape = layout.getShape();
  int layers = shape.size() - 2;
  SharedTile tile = inPanels(shape.take_back(2), layout.getAxis() - layers, layout.getPanel(),
                             getElementTypeOrSelf(type));
  bool isRow = tile.shape[1 - tile.axis] == 1;
  tile.mask = isRow ? 0 : std::clamp<int64_t>(tile.panelBytes(), 16, 128) - 16;
  if (layers) {
    tile.shape.insert(tile.shape.begin(), shape[0]);
    tile.strides.insert(tile.strides.begin(), tile.size);
    tile.size *= shape[0];
    ++tile.axis;
  }
  return tile;
}

SharedTile SharedTile::transposed() const {
  SharedTile tile = *this;
  int last = shape.size() - 1;
  std::swap(tile.shape[last], tile.shape[last - 1]);
  std::swap(tile.strides[last], tile.strides[last - 1]);
  tile.axis = 2 * last - 1 - axis;
  return tile;
}

int64_t SharedTile::linear(ShapeRef coordinates) const {
  int64_t panels = shape[axis] > panel ? coordinates[axis] / panel : 0;
  int64_t offset = panels * (panelStride - panelBytes());
  for (auto [coordinate, stride] : llvm::zip(coordinates, strides))
    offset += coordinate * stride;
  return offset;
}

Value SharedTile::linear(ThreadBuilder &b, ArrayRef<Value> coordinates) const {
  Value offset = b.i32(0);
  for (auto [number, coordinate, stride] : llvm::enumerate(coordinates, strides)) {
    bool isCut = int(number) == axis && shape[axis] > panel;
    if (isCut)
      offset = b.add(offset, b.mul(b.udiv(coordinate, panel), panelStride));
    offset = b.add(offset, b.mul(isCut ? b.urem(coordinate, panel) : coordinate, stride));
  }
  return offset;
}

Value SharedTile::swizzle(ThreadBuilder &b, Value offset) const {
  return mask ? b.bitXor(offset, b.bitAnd(b.shr(offset, shift), mask)) : offset;
}

SharedAddresses::SharedAddresses(ThreadBuilder &b, const SharedTile &tile,
                                 const ThreadLayout &layout, Slide slide)
    : b(b), tile(tile) {
  int rank = tile.shape.size();
  for (int axis = 0; axis < rank; ++axis)
    start.push_back(b.offsetOf(layout, axis));
  if (slide.distance)
    start[slide.axis] = b.add(start[slide.axis], slide.distance);
  // The low bits repeat with each panel, and only they meet the swizzle.
  int64_t reach = slide.distance ? std::min<int64_t>(tile.shape[slide.axis], 256) : 1;
  for (int64_t warp = 0; warp < layout.count(Warp); ++warp)
    for (int64_t lane = 0; lane < kWarpSize; ++lane) {
      Shape first = plus(layout.offset(Warp, warp, rank), layout.offset(Lane, lane, rank));
      for (int64_t slid = 0; slid < reach; slid += slide.step, first[slide.axis] += slide.step) {
        usedBits |= tile.linear(first);
        deepest = std::max(deepest, first[tile.axis] % tile.panel);
      }
    }
}

Value SharedAddresses::at(ShapeRef offset) {
  if (tile.shape[tile.axis] > tile.panel &&
      deepest + offset[tile.axis] % tile.panel >= tile.panel) {
    SmallVector<Value> coordinates;
    for (auto [first, more] : llvm::zip(start, offset))
      coordinates.push_back(b.add(first, more));
    return b.add(tile.base, tile.swizzle(b, tile.linear(b, coordinates)));
  }
  // The swizzle repeats, so whole periods go into the instruction's immediate offset.
  int64_t period = tile.mask ? llvm::PowerOf2Ceil(tile.mask << tile.shift | 1) : 1;
  int64_t linear = tile.linear(offset), rest = linear % period;
  Value first = tile.linear(b, start);
  Value swizzled = rest & usedBits ? tile.swizzle(b, b.add(first, rest))
                                   : b.bitXor(tile.swizzle(b, first), tile.swizzle(rest));
  return b.add(b.add(tile.base, swizzled), linear - rest);
}

namespace {

/// The instructions that copy between a layout and a tile. There is one for each register of
/// `addresses`. Each moves `width` elements along `axis`, at each of `parts` offsets from there.
struct Transfer {
  Transfer(const SharedTile &tile, const ThreadLayout &layout, ShapeRef origin, int firstAxis,
           bool hasMatrices = true);

  ThreadLayout addresses;
  int axis;
  int64_t width;
  SmallVector<Shape> parts;
  bool usesMatrices = false;

private:
  bool matchMatrices(const SharedTile &tile, const ThreadLayout &layout, int firstAxis);
};

/// Takes the lowest factor `count` away from the registers along `axis`.
Digits withoutRun(const ThreadLayout &layout, int axis, int64_t count) {
  Digits registers = layout[Register];
  for (Digit &digit : registers)
    if (digit.axis == axis && digit.stride == 1)
      digit = {digit.extent / count, count, axis};
  return registers;
}

Transfer::Transfer(const SharedTile &tile, const ThreadLayout &layout, ShapeRef origin,
                   int firstAxis, bool hasMatrices)
    : parts{Shape(tile.shape.size(), 0)} {
  bool isInside = llvm::all_of(llvm::seq(tile.shape.size()),
                               [&](int i) { return origin[i] + layout.span(i) <= tile.shape[i]; });
  if (hasMatrices && isInside && matchMatrices(tile, layout, firstAxis))
    return;
  axis = tile.axis;
  width = std::gcd(std::gcd(layout.run(axis), tile.panel), 16 / tile.bytes());
  addresses = {withoutRun(layout, axis, width), layout[Lane], layout[Warp]};
}

/// In a matrix of `ldmatrix`, four lanes share a row of 16 bytes, and there are eight rows.
bool Transfer::matchMatrices(const SharedTile &tile, const ThreadLayout &layout, int firstAxis) {
  const Digits &lanes = layout[Lane];
  if (tile.bytes() > 4 || tile.panelBytes() % 16 != 0 || lanes.size() != 2)
    return false;
  int rows = lanes[1].axis;
  axis = lanes[0].axis;
  width = 4 / tile.bytes();
  if (!(lanes[0] == Digit{4, width, axis}) || !(lanes[1] == Digit{8, 1, rows}) || axis == rows ||
      (tile.axis != axis && (tile.axis != rows || tile.bytes() != 2)))
    return false;
  Digits registers = withoutRun(layout, axis, width);
  Digits addressLanes{{8, 1, tile.axis == axis ? rows : axis}};
  int first = firstAxis == axis ? axis : rows, second = axis + rows - first;
  for (int along : {first, second, first, second}) {
    auto digit =
        llvm::find_if(registers, [&](Digit d) { return d.axis == along && d.extent % 2 == 0; });
    if (parts.size() == 4 || digit == registers.end())
      continue;
    addressLanes.push_back({2, digit->stride, along});
    for (Shape part : SmallVector<Shape>(parts)) {
      part[along] += digit->stride;
      parts.push_back(part);
    }
    *digit = {digit->extent / 2, 2 * digit->stride, along};
  }
  addressLanes.push_back({int64_t(4 / parts.size()), 0, -1});
  addresses = {registers, addressLanes, layout[Warp]};
  return usesMatrices = true;
}

/// Calls `visit` with each instruction's address and predicate, and the registers that it moves.
void forEachInstruction(ThreadBuilder &b, const SharedTile &tile, const ThreadLayout &layout,
                        const Transfer &transfer, ShapeRef origin, Slide slide,
                        function_ref<void(Value, Value, ArrayRef<int64_t>)> visit) {
  SharedAddresses addresses(b, tile, transfer.addresses, slide);
  forEachRegister(transfer.addresses, tile.shape.size(), [&](Shape offset) {
    SmallVector<int64_t> numbers;
    for (const Shape &part : transfer.parts) {
      Shape element = plus(offset, part);
      for (int64_t i = 0; i < transfer.width; ++i, ++element[transfer.axis])
        numbers.push_back(*layout.registerAt(element));
    }
    offset = plus(offset, origin);
    visit(addresses.at(offset), b.isInside(transfer.addresses, offset, tile.shape), numbers);
  });
}

template <typename Op, typename... Arguments>
Op buildMatrices(ThreadBuilder &b, bool transposes, Arguments... arguments) {
  return b.make<Op>(arguments..., transposes ? NVVM::MMALayout::col : NVVM::MMALayout::row,
                    b.getAttr<NVVM::LdStMatrixShapeAttr>(8, 8), NVVM::LdStMatrixEltType::B16);
}

} // namespace

void storeShared(ThreadBuilder &b, const SharedTile &tile, const ThreadLayout &layout,
                 const Registers &values) {
  Shape origin(tile.shape.size(), 0);
  Transfer transfer(tile, layout, origin, -1, /*hasMatrices=*/b.chip.has(Feature::Stmatrix));
  Value first = b.isFirstReplica(layout);
  auto storeAll = [&](Value enabled) {
    forEachInstruction(
        b, tile, layout, transfer, origin, {}, [&](Value address, Value inside, auto numbers) {
          Registers words =
              b.pack(llvm::map_to_vector(numbers, [&](int64_t i) { return values[i]; }));
          if (transfer.usesMatrices)
            buildMatrices<NVVM::StMatrixOp>(b, tile.axis != transfer.axis, b.sharedPointer(address),
                                            words);
          else if (constantOf(inside) != 0)
            b.make<PtxStoreOp>(address, b.bitAnd(inside, enabled), words);
        });
  };
  if (transfer.usesMatrices)
    b.when(first, [&] { storeAll(nullptr); });
  else
    storeAll(first);
}

Registers loadShared(ThreadBuilder &b, const SharedTile &tile, const ThreadLayout &layout,
                     ShapeRef givenOrigin, int firstAxis, Slide slide) {
  Shape origin = plus(Shape(tile.shape.size(), 0), givenOrigin);
  Transfer transfer(tile, layout, origin, firstAxis);
  Registers values(layout.count(Register));
  forEachInstruction(
      b, tile, layout, transfer, origin, slide, [&](Value address, Value inside, auto numbers) {
        SmallVector<Type> types = b.wordTypes(tile.element, numbers.size());
        Registers words(types.size(), b.zero(types[0]));
        if (transfer.usesMatrices) {
          Type type = words.size() == 1 ? types[0]
                                        : LLVM::LLVMStructType::getLiteral(b.getContext(), types);
          Value all =
              buildMatrices<NVVM::LdMatrixOp>(b, tile.axis != transfer.axis, type,
                                              b.sharedPointer(address), uint32_t(words.size()));
          for (auto [i, word] : llvm::enumerate(words))
            word = words.size() == 1
                       ? all
                       : b.make<LLVM::ExtractValueOp>(all, ArrayRef<int64_t>{int64_t(i)});
        } else if (constantOf(inside) != 0) {
          words = b.make<PtxLoadOp>(types, address, inside, words).getResults();
        }
        for (auto [number, element] : llvm::zip(numbers, b.unpack(words, tile.element)))
          values[number] = element;
      });
  return values;
}

int64_t transferCost(const SharedTile &tile, const ThreadLayout &layout) {
  int rank = tile.shape.size();
  Transfer transfer(tile, layout, Shape(rank, 0), -1);
  int64_t bytes = transfer.usesMatrices ? 16 : std::max<int64_t>(transfer.width * tile.bytes(), 4);
  int64_t lanes = transfer.usesMatrices ? 8 * transfer.parts.size() : kWarpSize, cycles = 1;
  // The lanes are served 128 bytes at a time, and again for each further word in one bank.
  for (int64_t first = 0; first < lanes; first += 128 / bytes) {
    llvm::SmallSet<int64_t, 8> banks[32];
    size_t deepest = 0;
    for (int64_t lane = first; lane < first + 128 / bytes; ++lane) {
      int64_t word = tile.swizzle(tile.linear(transfer.addresses.offset(Lane, lane, rank))) / 4;
      banks[word % 32].insert(word);
      deepest = std::max(deepest, banks[word % 32].size());
    }
    cycles += deepest;
  }
  return cycles * transfer.addresses.count(Register);
}

} // namespace mlir::block
