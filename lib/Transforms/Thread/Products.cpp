
#include "lib/Transforms/Thread/Products.h"

#include "lib/Workarounds/Ptxas.h"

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

static SharedTile operandTile(Thread &b, Value operand, bool transposed) {
  return transposed ? b.tiles[operand].transposed() : b.tiles[operand];
}

/// Each round reads the thread's rows and columns for a few steps along K, as vectors.
static void lowerFma(Thread &b, MmaOp op, const Tiling &tiling, Registers &acc) {
  ThreadLayout layout = tiling.accumulator();
  Type type = acc[0].getType();
  int64_t steps = std::gcd<int64_t>(tiling.k, acc.size() > 128 ? 1 : 4);
  auto loop = b.make<scf::ForOp>(b.i32(0), b.i32(tiling.k), b.i32(steps), acc);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  auto read = [&](const SharedTile &tile, int kAxis) {
    auto axes = llvm::to_vector(llvm::seq(tiling.rank()));
    axes[kAxis] = -1;
    Shape extents(tiling.rank(), 1);
    extents[kAxis] = steps;
    ThreadLayout own = layout.renamed(axes).covering(extents);
    Registers values = loadShared(b, tile, own, {}, -1, {loop.getInductionVar(), kAxis, steps});
    for (Value &one : values)
      if (one.getType() != type)
        one = isa<FloatType>(type) ? b.value<arith::ExtFOp>(type, one) : b.resize(one, type);
    return [=](Shape offset, int64_t k) {
      offset[kAxis] = k;
      return values[*own.registerAt(offset)];
    };
  };
  auto lhs = read(operandTile(b, op.getLhs(), op.getTransposeLhs()), tiling.columnAxis());
  auto rhs = read(operandTile(b, op.getRhs(), op.getTransposeRhs()), tiling.rowAxis());
  acc = Registers(loop.getRegionIterArgs());
  for (int64_t k = 0; k < steps; ++k)
    for (auto [number, sum] : llvm::enumerate(acc)) {
      Shape offset = layout.offset(Register, number, tiling.rank());
      Value x = lhs(offset, k), y = rhs(offset, k);
      sum = isa<FloatType>(type) ? b.make<math::FmaOp>(x, y, sum) : b.add(sum, b.mul(x, y));
    }
  b.make<scf::YieldOp>(acc);
  acc = loop.getResults();
}

static void lowerWarpMma(Thread &b, MmaOp op, const Tiling &tiling, Registers &acc) {
  int m = tiling.rowAxis(), n = tiling.columnAxis();
  Tiling slab = tiling;
  slab.k = tiling.step();
  ThreadLayout aLayout = slab.lhs(), bLayout = slab.rhs();
  Type element = getElementTypeOrSelf(op.getRhs());
  auto resultType =
      LLVM::LLVMStructType::getLiteral(b.getContext(), SmallVector<Type>(4, acc[0].getType()));
  Shape origin(tiling.rank(), 0);
  for (int64_t k = 0; k < tiling.k; k += slab.k) {
    Registers as =
        isShared(op.getLhs())
            ? loadShared(b, operandTile(b, op.getLhs(), op.getTransposeLhs()), aLayout,
                         place(origin, 0, k), m)
            : windowOf(b.registers[op.getLhs()], tiling.lhs(), aLayout, place(origin, 0, k));
    Registers bs =
        isShared(op.getRhs())
            ? loadShared(b, operandTile(b, op.getRhs(), op.getTransposeRhs()), bLayout,
                         place(origin, k, 0), m)
            : windowOf(b.registers[op.getRhs()], tiling.rhs(), bLayout, place(origin, k, 0));
    auto zeroPadding = [&](Registers &values, const ThreadLayout &layout, int axis) {
      for (auto [number, value] : llvm::enumerate(values)) {
        int64_t offset = k + layout.offset(Register, number, tiling.rank())[axis];
        value = b.select(b.isBelow(layout, axis, offset, b.i32(tiling.k)), value, b.zero(element));
      }
    };
    if (k + slab.k > tiling.k) {
      zeroPadding(as, aLayout, n);
      zeroPadding(bs, bLayout, m);
    }
    for (const Shape &corner : cornersOf(tiling, 8)) {
      Registers left = lhsWords(b, as, aLayout, tiling, corner, 0), right;
      for (int64_t half : {int64_t(0), slab.k / 2})
        right.push_back(wordAt(b, bs, bLayout, place(corner, half, corner[n]), m));
      if (element.isF16())
        for (Value &word : llvm::concat<Value>(left, right))
          word = b.value<LLVM::BitcastOp>(VectorType::get(2, element), word);
      SmallVector<int64_t> numbers = accumulatorNumbers(tiling, corner, 8);
      Value sums = b.make<NVVM::MmaOp>(
          resultType, left, right, llvm::map_to_vector(numbers, [&](int64_t i) { return acc[i]; }),
          ArrayRef<int64_t>{16, 8, slab.k}, std::nullopt,
          element.isInteger() ? std::optional(NVVM::MMAIntOverflow::wrapped) : std::nullopt,
          std::array{ptxTypeOf(element), ptxTypeOf(element)},
          std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
      for (auto [i, number] : llvm::enumerate(numbers))
        acc[number] = b.make<LLVM::ExtractValueOp>(sums, ArrayRef<int64_t>{int64_t(i)});
    }
  }
}

/// Multiplies the part of K from `firstK` up to `lastK`.
static void issueWgmma(Thread &b, MmaOp op, const Tiling &tiling, Registers &acc, int64_t firstK,
                       int64_t lastK) {
  int m = tiling.rowAxis(), n = tiling.columnAxis();
  ThreadLayout layout = tiling.accumulator();
  // A descriptor is its tile's address, the strides between panels and between eight rows, and the
  // swizzle. In a cluster, the address carries the block's rank above bit 18.
  auto describe = [&](const SharedTile &tile, int kAxis, ShapeRef offset) {
    SmallVector<Value> corner;
    for (int axis = 0; axis < tiling.rank(); ++axis) {
      Value start = axis == kAxis ? b.i32(0) : b.offsetOf(layout, Warp, axis);
      corner.push_back(axis == m ? b.bitAnd(start, -64) : start);
    }
    Value address = b.bitAnd(b.add(tile.base, tile.linear(b, corner)), 0x3ffff);
    uint64_t mode = 8 - llvm::Log2_64(tile.panelBytes());
    int64_t fields =
        mode << 62 | tile.panelBytes() / 2 << 32 | tile.panelStride / 16 % 0x4000 << 16;
    return b.add(b.resize(b.shr(address, 4), b.getI64Type(), false),
                 fields + tile.linear(offset) / 16);
  };

  // What is computed here must be complete before the fence.
  auto isFresh = [&](Value value) {
    return value.getDefiningOp() && value.getParentBlock() == op->getBlock();
  };
  bool overwrites = isZero(acc);
  if (!overwrites && isFresh(op.getAcc()))
    acc = pin(b, acc);
  bool lhsShared = isShared(op.getLhs());
  SharedTile lhs = lhsShared ? operandTile(b, op.getLhs(), op.getTransposeLhs()) : SharedTile();
  SharedTile rhs = operandTile(b, op.getRhs(), op.getTransposeRhs());
  // All the descriptors of a tile that outlives the loop would be hoisted, and take up registers.
  if (lhsShared && op.getLhs().getParentBlock() != op->getBlock())
    lhs.base = pin(b, {lhs.base})[0];
  int64_t widest = op.getColumns();
  SmallVector<Shape> corners = cornersOf(tiling, widest);
  SmallVector<Registers> left;
  for (int64_t k = firstK; k < lastK; k += tiling.step())
    for (const Shape &corner : corners) {
      left.push_back(lhsShared
                         ? Registers{describe(lhs, n, place(corner, corner[m], k))}
                         : lhsWords(b, b.registers[op.getLhs()], tiling.lhs(), tiling, corner, k));
      if (!lhsShared && isFresh(op.getLhs()))
        left.back() = pin(b, left.back());
    }

  b.make<NVVM::WgmmaFenceAlignedOp>();
  for (auto [issued, a] : llvm::enumerate(left)) {
    const Shape &corner = corners[issued % corners.size()];
    int64_t k = firstK + issued / corners.size() * tiling.step();
    SmallVector<int64_t> numbers = accumulatorNumbers(
        tiling, corner, std::min(widest, tiling.shape[n] / tiling.warps[n] - corner[n]));
    Registers sums = llvm::map_to_vector(numbers, [&](int64_t i) { return acc[i]; });
    auto multiply = [&, &a = a]() -> Registers {
      return b
          .make<PtxWgmmaOp>(ValueRange(sums).getTypes(), sums, a,
                            describe(rhs, m, place(corner, k, corner[n])),
                            b.boolean(k > firstK || !overwrites), getElementTypeOrSelf(op.getLhs()),
                            rhs.element, lhsShared && lhs.axis == m, rhs.axis == n)
          .getResults();
    };
    bool maySkip = op.getPadding() && k > firstK;
    sums = maySkip ? b.whenElse(b.greater(b.scalars.lookup(op.getPadding()), k), multiply, sums)
                   : multiply();
    for (auto [number, sum] : llvm::zip(numbers, sums))
      acc[number] = sum;
  }
  b.make<NVVM::WgmmaGroupSyncAlignedOp>();
  if (!op.getAsync()) {
    b.make<NVVM::WgmmaWaitGroupSyncOp>(0);
    acc = pin(b, acc);
  }
}

static void lowerWarpgroupMma(Thread &b, MmaOp op, const Tiling &tiling, Registers &acc) {
  auto limit = op.getMaxImprecise();
  if (!limit)
    return issueWgmma(b, op, tiling, acc, 0, tiling.k);
  for (int64_t k = 0; k < tiling.k; k += *limit) {
    Registers partial(acc.size(), b.zero(acc[0].getType()));
    issueWgmma(b, op, tiling, partial, k, std::min<int64_t>(k + *limit, tiling.k));
    for (auto [sum, more] : llvm::zip(acc, partial))
      sum = b.value<arith::AddFOp>(sum, more);
  }
}

void lowerMma(Thread &b, MmaOp op) {
  for (Value operand : {op.getLhs(), op.getRhs()})
    b.touch(b.tiles.lookup(operand).buffer, false);
  Tiling tiling = Tiling::of(op);
  Registers acc = b.registers[op.getAcc()];
  if (op.getKind() == MmaKind::FMA)
    lowerFma(b, op, tiling, acc);
  else if (op.getKind() == MmaKind::Warp)
    lowerWarpMma(b, op, tiling, acc);
  else
    lowerWarpgroupMma(b, op, tiling, acc);
  b.define(op, acc);
}

void lowerMmaWait(Thread &b, MmaWaitOp op) {
  b.make<NVVM::WgmmaWaitGroupSyncOp>(op.getPending());
  b.define(op, pin(b, b.registers[op.getSource()]));
  for (Value operand : op.getReads())
    b.touch(b.tiles.lookup(operand).buffer, false);
}

} // namespace mlir::block
