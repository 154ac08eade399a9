// Matrix products on the host, a register tile at a time.
//
// A tile of the result is some rows of a few vectors, which the loop over K carries. Each step
// loads those vectors of the right operand, and uses them for all the rows:
//
//     for each panel of columns:
//         panel = b[:, columns]
//         for each tile of rows:
//             for k:  for row in tile:  sums[row] += a[row, k] * panel[k]
//
// The panel is a packed copy, which stays in the first cache. The left operand is read where it
// lies. The rows and columns that are left over get smaller tiles, so nothing is padded. Tiles
// that lie beyond the edge of the stored matrix are skipped, and so are the steps along K at which
// both operands are padding.
//
// With few rows, transposing a right operand that lies along K would take longer than the product.
// The vectors then run along K, and each result's lanes are added up at the end.

#include "lib/Analysis/Origins.h"
#include "lib/Transforms/CPU/Loops.h"

namespace mlir::block {

/// Six rows take three quarters of the registers: of the 32 that come with vectors of 64 bytes, or
/// of 16. A narrow panel has more rows, but each row's address takes a register too.
static constexpr int64_t kRowsOfFullPanel = 6, kMostRows = 8;
static int64_t vectorsInPanel(int64_t vectorBytes) { return vectorBytes == 64 ? 4 : 2; }

/// A store's limit is mostly computed later than the product. It can be known here if it comes from
/// scalars that exist already, and that no loop changes.
Value LoopBuilder::keptAlong(Value result, int axis) {
  IRMapping early;
  int budget = 64;
  std::function<bool(Value)> computeEarly = [&](Value scalar) {
    if (early.contains(scalar))
      return true;
    Operation *op = scalar.getDefiningOp();
    bool isSettled = !scalar.getParentRegion()->getParentOfType<LoopLikeOpInterface>() &&
                     !(op && op->isAncestor(result.getDefiningOp()));
    if (isSettled && scalars.contains(scalar)) {
      early.map(scalar, scalars.lookup(scalar));
      return true;
    }
    return op && isa<arith::ArithDialect>(op->getDialect()) && --budget >= 0 &&
           llvm::all_of(op->getOperands(), computeEarly) && clone(*op, early);
  };
  Value all = index(shapeOf(result)[axis]), kept = index(0);
  auto limits = limitsOfStores(result, axis);
  if (!limits || !llvm::all_of(*limits, computeEarly))
    return all;
  for (Value limit : *limits)
    kept = max(kept, resize(early.lookup(limit), getIndexType()));
  return min(kept, all);
}

static constexpr int64_t kMostRowsAlongK = 16, kColumnsAlongK = 4;

/// A tile has as many results as a vector has lanes.
void LoopBuilder::multiplyAlongK(const Product &product, const Memory &lhs, Value result) {
  int64_t rows = lanes / kColumnsAlongK;
  Memory rhs = *memoryOf(product.rhs), out = defineOver(result);
  Value keptRows = keptAlong(result, 0), keptColumns = keptAlong(result, 1);
  auto tile = [&](Value top, Value left) {
    llvm::SaveAndRestore wider(width, lanes);
    SmallVector<Value> sums(lanes, spread(constant(getF32FloatAttr(-0.0))));
    sums = carry(0, product.k, lanes, sums, [&](Value k, ValueRange carried) {
      SmallVector<Value> next;
      for (auto [number, sum] : llvm::enumerate(carried)) {
        Point inLhs{add(top, int64_t(number / kColumnsAlongK)), consecutive(k)};
        Point inRhs{add(left, int64_t(number % kColumnsAlongK)), consecutive(k)};
        if (!product.transposeRhs)
          std::swap(inRhs[0], inRhs[1]);
        next.push_back(make<math::FmaOp>(read(lhs, inLhs).value, read(rhs, inRhs).value, sum));
      }
      return next;
    });
    // Each round adds neighbouring lanes, and packs two vectors' sums into one.
    auto everyOther = [&](Value a, Value b, int64_t first) {
      auto picks = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t i) { return 2 * i + first; });
      return value<vector::ShuffleOp>(a, b, picks);
    };
    for (; sums.size() > 1; sums.truncate(sums.size() / 2))
      for (size_t i = 0; i < sums.size(); i += 2) {
        Value even = everyOther(sums[i], sums[i + 1], 0), odd = everyOther(sums[i], sums[i + 1], 1);
        sums[i / 2] = make<arith::AddFOp>(even, odd);
      }
    width = kColumnsAlongK;
    for (int64_t row = 0; row < rows; ++row) {
      Point at{add(top, row), consecutive(left)};
      Value own = value<vector::ShuffleOp>(
          sums[0], sums[0], llvm::to_vector(llvm::seq(row * width, (row + 1) * width)));
      write(value<arith::AddFOp>(vectorOf(product.acc, at), own), out, at);
    }
  };
  forRange(index(0), keptColumns, kColumnsAlongK, [&](Value left) {
    forRange(index(0), keptRows, rows, [&](Value top) { tile(top, left); });
  });
}

Memory LoopBuilder::leftOperand(const Product &product, Type type, Value rows, Value steps) {
  const Memory *stored = memoryOf(product.lhs);
  bool isUsable = stored && stored->element == type;
  if (isUsable && !clipped.contains(product.lhs))
    return *stored;
  Memory own = temporary(shapeOf(product.lhs), type);
  if (!clipped.contains(product.lhs)) {
    copy(product.lhs, own);
    return own;
  }
  SmallVector<Value> needed(product.rank() - 2, index(product.batch));
  needed.append({product.transposeLhs ? steps : rows, product.transposeLhs ? rows : steps});
  Value needsCopy = boolean(!isUsable);
  for (auto [limit, extent] : llvm::zip(clipped[product.lhs].first, needed))
    needsCopy = bitOr(needsCopy, less(limit, extent));
  needed.back() = min(bitAnd(add(needed.back(), lanes - 1), -lanes), own.shape.back());
  auto fill = [&] {
    forEachVector(
        own.shape, product.rank() - 1, lanes,
        [&](const Point &at) { write(widen(elementsOf(product.lhs, at), type), own, at); }, needed);
  };
  return copyWhen(needsCopy, fill, own, *stored);
}

void LoopBuilder::lowerProduct(const Product &product, Value result) {
  Type type = getElementTypeOrSelf(result);
  int64_t inVector = vectorBytes / std::max<int64_t>(elementBytes(type), 4);
  int rowAxis = product.rank() - 2;
  auto columnAxis = [&](bool transposed) { return transposed ? rowAxis : rowAxis + 1; };

  auto loadedAlong = [&](Value operand, int axis) {
    auto tile = loadOf(operand);
    if (!tile || !tile->isTile() || tile->other)
      return index(product.k);
    return resize(clamp(scalars.lookup(tile->limits[axis]), 0, product.k), getIndexType());
  };
  Value steps = max(loadedAlong(product.lhs, columnAxis(product.transposeLhs)),
                    loadedAlong(product.rhs, columnAxis(!product.transposeRhs)));
  Value keptRows = keptAlong(result, rowAxis), keptColumns = keptAlong(result, rowAxis + 1);

  std::optional<Memory> rhs;
  if (const Memory *stored = memoryOf(product.rhs))
    rhs = *stored;
  bool liesAlongK = rhs && rhs->element == type && !product.transposeLhs &&
                    rhs->contiguousAxis() == columnAxis(!product.transposeRhs);
  if (liesAlongK && type.isF32() && product.rank() == 2 && product.m <= kMostRowsAlongK &&
      product.m % (lanes / kColumnsAlongK) == 0 && product.n % kColumnsAlongK == 0 &&
      product.k % lanes == 0)
    return multiplyAlongK(product, leftOperand(product, type, index(product.m), index(product.k)),
                          result);

  Memory lhs = leftOperand(product, type, min(add(keptRows, kMostRows - 1), product.m), steps);
  // A stored operand that lies along K is turned straight into the panels.
  std::optional<Memory> toTurn;
  int across = columnAxis(product.transposeRhs);
  if (rhs && rhs->element == type && canTranspose(*rhs, across) &&
      rhs->contiguousAxis() == columnAxis(!product.transposeRhs) &&
      constantOf(rhs->strides[across]) != 1)
    toTurn = *rhs;
  else
    lineUp(product.rhs, across);
  lineUp(product.acc, rowAxis + 1);
  Memory out = defineOver(result);

  Value batch;
  auto pointOf = [&](const Lanes &row, const Lanes &column, bool transposed) {
    Point at(rowAxis, batch);
    at.append({transposed ? column : row, transposed ? row : column});
    return at;
  };
  auto multiplyAdd = [&](Value a, Value b, Value sum) {
    return isa<FloatType>(type) ? value<math::FmaOp>(a, b, sum) : add(sum, mul(a, b));
  };

  // `widths` has the lanes of each vector of a row.
  auto tile = [&](const Memory &panel, Value top, int64_t rows, Value left,
                  ArrayRef<int64_t> widths) {
    auto forEachSum = [&](function_ref<void(Value row, int64_t column, size_t number)> body) {
      for (int64_t row = 0, number = 0; row < rows; ++row) {
        int64_t column = 0;
        for (int64_t count : widths) {
          llvm::SaveAndRestore wider(width, count);
          body(add(top, row), std::exchange(column, column + count), number++);
        }
      }
    };
    auto inResult = [&](Value row, int64_t column) {
      return pointOf(row, consecutive(add(left, column)), false);
    };
    SmallVector<Value> sums;
    forEachSum([&](Value row, int64_t column, size_t) {
      sums.push_back(vectorOf(product.acc, inResult(row, column)));
    });
    sums = carry(0, steps, 1, sums, [&](Value k, ValueRange carried) {
      SmallVector<Value> next, rights;
      Lanes factor;
      forEachSum([&](Value row, int64_t column, size_t number) {
        if (number < widths.size())
          rights.push_back(read(panel, {k, consecutive(index(column))}).value);
        if (column == 0)
          factor = read(lhs, pointOf(row, k, product.transposeLhs));
        next.push_back(
            multiplyAdd(spread(factor), rights[number % widths.size()], carried[number]));
      });
      return next;
    });
    forEachSum([&](Value row, int64_t column, size_t number) {
      write(sums[number], out, inResult(row, column));
    });
  };

  int64_t mostVectors = vectorsInPanel(vectorBytes);
  auto multiplyPanel = [&](Value left, ArrayRef<int64_t> widths) {
    Memory panel = temporary({product.k, llvm::sum_of(widths)}, type);
    auto pack = [&](const Point &at) {
      Point there = pointOf(at[0], addLanes(left, at[1]), product.transposeRhs);
      write(widen(elementsOf(product.rhs, there), type), panel, at);
    };
    if (toTurn)
      transpose({pointerTo(*toTurn, pointOf(index(0), left, product.transposeRhs)),
                 panel.shape,
                 {index(1), toTurn->strides[across]},
                 type},
                panel);
    else
      forEachVector(panel.shape, 1, inVector, pack, {steps, index(panel.shape[1])});
    int64_t rows = std::min<int64_t>(kRowsOfFullPanel * mostVectors / widths.size(), kMostRows);
    int64_t whole = product.m / rows * rows;
    forRange(index(0), min(keptRows, whole), rows,
             [&](Value top) { tile(panel, top, rows, left, widths); });
    if (whole < product.m)
      when(greater(keptRows, whole),
           [&] { tile(panel, index(whole), product.m - whole, left, widths); });
  };

  forRange(index(0), index(product.batch), 1, [&](Value number) {
    batch = number;
    SmallVector<int64_t> widths(mostVectors, inVector);
    int64_t step = mostVectors * inVector, done = product.n / step * step;
    // An edge that leaves half of its panel unused is done one vector at a time.
    Value end = min(keptColumns, done), wide = bitAnd(add(end, step / 2 - 1), -step);
    forRange(index(0), wide, step, [&](Value left) { multiplyPanel(left, widths); });
    if (done > 0)
      forRange(wide, end, inVector, [&](Value left) { multiplyPanel(left, inVector); });
    while (done < product.n) {
      Value left = index(done);
      for (widths.clear(); done < product.n && int64_t(widths.size()) < mostVectors;)
        done += widths.emplace_back(
            std::min<int64_t>(inVector, llvm::bit_floor(uint64_t(product.n - done))));
      when(less(left, keptColumns), [&] { multiplyPanel(left, widths); });
    }
  });
}

} // namespace mlir::block
