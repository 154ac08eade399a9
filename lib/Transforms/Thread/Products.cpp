// Dots, by FMA, `mma.sync` or `wgmma`.

#include "lib/Transforms/Thread/Distributor.h"

namespace mlir::block {
namespace {

/// Coordinates in a matrix, behind those of `corner` along the batch axis.
Shape place(ShapeRef corner, int64_t row, int64_t column) {
  Shape coordinates(corner.drop_back(2));
  coordinates.append({row, column});
  return coordinates;
}

/// The word whose first element is at `offset`, and which runs along `axis`.
Value wordAt(ThreadBuilder &b, const Registers &values, const ThreadLayout &layout, Shape offset,
             int axis) {
  Registers elements;
  for (int64_t i = 0; i < 4 / elementBytes(values[0].getType()); ++i, ++offset[axis])
    elements.push_back(values[*layout.registerAt(offset)]);
  return b.pack(elements)[0];
}

/// The four words of A for the instruction whose result starts at `corner`.
Registers lhsWords(ThreadBuilder &b, const Registers &values, const ThreadLayout &layout,
                   const Tiling &tiling, ShapeRef corner, int64_t k) {
  Registers words;
  for (int64_t half : {int64_t(0), tiling.step() / 2})
    for (int64_t down : {0, 8})
      words.push_back(wordAt(b, values, layout,
                             place(corner, corner[tiling.rowAxis()] + down, k + half),
                             tiling.columnAxis()));
  return words;
}

/// The registers of a 16-row piece of the accumulator, in the instructions' order.
SmallVector<int64_t> accumulatorNumbers(const Tiling &tiling, ShapeRef corner, int64_t columns) {
  ThreadLayout layout = tiling.accumulator();
  SmallVector<int64_t> numbers;
  for (int64_t i = 0; i < columns / 2; ++i)
    numbers.push_back(*layout.registerAt(place(corner, corner[tiling.rowAxis()] + i / 2 % 2 * 8,
                                               corner[tiling.columnAxis()] + i / 4 * 8 + i % 2)));
  return numbers;
}

/// The offsets at which instructions of 16 rows and `columns` columns start.
SmallVector<Shape> cornersOf(const Tiling &tiling, int64_t columns) {
  SmallVector<Shape> corners;
  forEachRegister(tiling.accumulator(), tiling.rank(), [&](Shape offset) {
    if (offset[tiling.rowAxis()] % 16 == 0 && offset[tiling.columnAxis()] % columns == 0)
      corners.push_back(offset);
  });
  return corners;
}

NVVM::MMATypes ptxTypeOf(Type type) {
  using T = NVVM::MMATypes;
  return type.isF16() ? T::f16 : type.isBF16() ? T::bf16 : type.isF32() ? T::tf32 : T::s8;
}

/// Whether an operand is zero by construction.
bool isZero(const Registers &values) {
  return llvm::all_of(values, [](Value value) {
    return matchPattern(value, m_Zero()) || matchPattern(value, m_AnyZeroFloat());
  });
}

} // namespace

SharedTile Distributor::operandTile(Value operand, bool transposed) {
  return transposed ? tiles[operand].transposed() : tiles[operand];
}

/// Each round reads the thread's rows and columns for a few steps along K, as vectors.
void Distributor::lowerFma(MmaOp op, const Tiling &tiling, Registers &acc) {
  ThreadLayout layout = tiling.accumulator();
  Type type = acc[0].getType();
  int64_t steps = std::gcd<int64_t>(tiling.k, acc.size() > 128 ? 1 : 4);
  auto loop = make<scf::ForOp>(i32(0), i32(tiling.k), i32(steps), acc);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  auto read = [&](const SharedTile &tile, int kAxis) {
    auto axes = llvm::to_vector(llvm::seq(tiling.rank()));
    axes[kAxis] = -1;
    Shape extents(tiling.rank(), 1);
    extents[kAxis] = steps;
    ThreadLayout own = layout.renamed(axes).covering(extents);
    Registers values = loadShared(*this, tile, own, {}, -1, {loop.getInductionVar(), kAxis, steps});
    for (Value &one : values)
      if (one.getType() != type)
        one = isa<FloatType>(type) ? value<arith::ExtFOp>(type, one) : resize(one, type);
    return [=](Shape offset, int64_t k) {
      offset[kAxis] = k;
      return values[*own.registerAt(offset)];
    };
  };
  auto lhs = read(operandTile(op.getLhs(), op.getTransposeLhs()), tiling.columnAxis());
  auto rhs = read(operandTile(op.getRhs(), op.getTransposeRhs()), tiling.rowAxis());
  acc = Registers(loop.getRegionIterArgs());
  for (int64_t k = 0; k < steps; ++k)
    for (auto [number, sum] : llvm::enumerate(acc)) {
      Shape offset = layout.offset(Register, number, tiling.rank());
      Value a = lhs(offset, k), b = rhs(offset, k);
      sum = isa<FloatType>(type) ? make<math::FmaOp>(a, b, sum) : add(sum, mul(a, b));
    }
  make<scf::YieldOp>(acc);
  acc = loop.getResults();
}

void Distributor::lowerWarpMma(MmaOp op, const Tiling &tiling, Registers &acc) {
  int m = tiling.rowAxis(), n = tiling.columnAxis();
  Tiling slab = tiling;
  slab.k = tiling.step();
  ThreadLayout aLayout = slab.lhs(), bLayout = slab.rhs();
  Type element = getElementTypeOrSelf(op.getRhs());
  auto resultType =
      LLVM::LLVMStructType::getLiteral(getContext(), SmallVector<Type>(4, acc[0].getType()));
  Shape origin(tiling.rank(), 0);
  for (int64_t k = 0; k < tiling.k; k += slab.k) {
    Registers a =
        isShared(op.getLhs())
            ? loadShared(*this, operandTile(op.getLhs(), op.getTransposeLhs()), aLayout,
                         place(origin, 0, k), m)
            : windowOf(registers[op.getLhs()], tiling.lhs(), aLayout, place(origin, 0, k));
    Registers b =
        isShared(op.getRhs())
            ? loadShared(*this, operandTile(op.getRhs(), op.getTransposeRhs()), bLayout,
                         place(origin, k, 0), m)
            : windowOf(registers[op.getRhs()], tiling.rhs(), bLayout, place(origin, k, 0));
    auto zeroPadding = [&](Registers &values, const ThreadLayout &layout, int axis) {
      for (auto [number, value] : llvm::enumerate(values)) {
        int64_t offset = k + layout.offset(Register, number, tiling.rank())[axis];
        value = select(isBelow(layout, axis, offset, i32(tiling.k)), value, zero(element));
      }
    };
    if (k + slab.k > tiling.k) {
      zeroPadding(a, aLayout, n);
      zeroPadding(b, bLayout, m);
    }
    for (const Shape &corner : cornersOf(tiling, 8)) {
      Registers left = lhsWords(*this, a, aLayout, tiling, corner, 0), right;
      for (int64_t half : {int64_t(0), slab.k / 2})
        right.push_back(wordAt(*this, b, bLayout, place(corner, half, corner[n]), m));
      if (element.isF16())
        for (Value &word : llvm::concat<Value>(left, right))
          word = value<LLVM::BitcastOp>(VectorType::get(2, element), word);
      SmallVector<int64_t> numbers = accumulatorNumbers(tiling, corner, 8);
      Value sums = make<NVVM::MmaOp>(
          resultType, left, right, llvm::map_to_vector(numbers, [&](int64_t i) { return acc[i]; }),
          ArrayRef<int64_t>{16, 8, slab.k}, std::nullopt,
          element.isInteger() ? std::optional(NVVM::MMAIntOverflow::wrapped) : std::nullopt,
          std::array{ptxTypeOf(element), ptxTypeOf(element)},
          std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
      for (auto [i, number] : llvm::enumerate(numbers))
        acc[number] = make<LLVM::ExtractValueOp>(sums, ArrayRef<int64_t>{int64_t(i)});
    }
  }
}

Registers Distributor::pin(const Registers &values) {
  return make<PtxPinOp>(ValueRange(values).getTypes(), values).getResults();
}

void Distributor::lowerWarpgroupMma(MmaOp op, const Tiling &tiling, Registers &acc) {
  auto limit = op.getMaxImprecise();
  if (!limit)
    return issueWgmma(op, tiling, acc, 0, tiling.k);
  for (int64_t k = 0; k < tiling.k; k += *limit) {
    Registers partial(acc.size(), zero(acc[0].getType()));
    issueWgmma(op, tiling, partial, k, std::min<int64_t>(k + *limit, tiling.k));
    for (auto [sum, more] : llvm::zip(acc, partial))
      sum = value<arith::AddFOp>(sum, more);
  }
}

/// Multiplies the part of K from `firstK` up to `lastK`.
void Distributor::issueWgmma(MmaOp op, const Tiling &tiling, Registers &acc, int64_t firstK,
                             int64_t lastK) {
  int m = tiling.rowAxis(), n = tiling.columnAxis();
  ThreadLayout layout = tiling.accumulator();
  // A descriptor is its tile's address, the strides between panels and between eight rows, and the
  // swizzle. In a cluster, the address carries the block's rank above bit 18.
  auto describe = [&](const SharedTile &tile, int kAxis, ShapeRef offset) {
    SmallVector<Value> corner;
    for (int axis = 0; axis < tiling.rank(); ++axis) {
      Value start = axis == kAxis ? i32(0) : offsetOf(layout, Warp, axis);
      corner.push_back(axis == m ? bitAnd(start, -64) : start);
    }
    Value address = bitAnd(add(tile.base, tile.linear(*this, corner)), 0x3ffff);
    uint64_t mode = 8 - llvm::Log2_64(tile.panelBytes());
    int64_t fields =
        mode << 62 | tile.panelBytes() / 2 << 32 | tile.panelStride / 16 % 0x4000 << 16;
    return add(resize(shr(address, 4), getI64Type(), false), fields + tile.linear(offset) / 16);
  };

  // What is computed here must be complete before the fence.
  auto isFresh = [&](Value value) {
    return value.getDefiningOp() && value.getParentBlock() == op->getBlock();
  };
  bool overwrites = isZero(acc);
  if (!overwrites && isFresh(op.getAcc()))
    acc = pin(acc);
  bool lhsShared = isShared(op.getLhs());
  SharedTile lhs = lhsShared ? operandTile(op.getLhs(), op.getTransposeLhs()) : SharedTile();
  SharedTile rhs = operandTile(op.getRhs(), op.getTransposeRhs());
  // All the descriptors of a tile that outlives the loop would be hoisted, and take up registers.
  if (lhsShared && op.getLhs().getParentBlock() != op->getBlock())
    lhs.base = pin({lhs.base})[0];
  int64_t widest = op.getColumns();
  SmallVector<Shape> corners = cornersOf(tiling, widest);
  SmallVector<Registers> left;
  for (int64_t k = firstK; k < lastK; k += tiling.step())
    for (const Shape &corner : corners) {
      left.push_back(
          lhsShared ? Registers{describe(lhs, n, place(corner, corner[m], k))}
                    : lhsWords(*this, registers[op.getLhs()], tiling.lhs(), tiling, corner, k));
      if (!lhsShared && isFresh(op.getLhs()))
        left.back() = pin(left.back());
    }

  make<NVVM::WgmmaFenceAlignedOp>();
  for (auto [issued, a] : llvm::enumerate(left)) {
    const Shape &corner = corners[issued % corners.size()];
    int64_t k = firstK + issued / corners.size() * tiling.step();
    SmallVector<int64_t> numbers = accumulatorNumbers(
        tiling, corner, std::min(widest, tiling.shape[n] / tiling.warps[n] - corner[n]));
    Registers sums = llvm::map_to_vector(numbers, [&](int64_t i) { return acc[i]; });
    auto product = make<PtxWgmmaOp>(
        ValueRange(sums).getTypes(), sums, a, describe(rhs, m, place(corner, k, corner[n])),
        boolean(k > firstK || !overwrites), getElementTypeOrSelf(op.getLhs()), rhs.element,
        lhsShared && lhs.axis == m, rhs.axis == n);
    for (auto [number, sum] : llvm::zip(numbers, product.getResults()))
      acc[number] = sum;
  }
  make<NVVM::WgmmaGroupSyncAlignedOp>();
  if (!op.getAsync()) {
    make<NVVM::WgmmaWaitGroupSyncOp>(0);
    acc = pin(acc);
  }
}

void Distributor::lowerMma(MmaOp op) {
  for (Value operand : {op.getLhs(), op.getRhs()})
    touch(tiles.lookup(operand).buffer, false);
  Tiling tiling = Tiling::of(op);
  Registers acc = registers[op.getAcc()];
  if (op.getKind() == MmaKind::FMA)
    lowerFma(op, tiling, acc);
  else if (op.getKind() == MmaKind::Warp)
    lowerWarpMma(op, tiling, acc);
  else
    lowerWarpgroupMma(op, tiling, acc);
  define(op, acc);
}

void Distributor::lowerMmaWait(MmaWaitOp op) {
  make<NVVM::WgmmaWaitGroupSyncOp>(op.getPending());
  define(op, pin(registers[op.getSource()]));
  for (Value operand : op.getReads())
    touch(tiles.lookup(operand).buffer, false);
}

} // namespace mlir::block
