// Matrix products on the host, a register tile at a time.
//
// A tile of the result is `kTileRows` vectors of `kTileBytes`, which the loop over K carries. Each
// step loads one vector of the right operand, and uses it for all the rows:
//
//     for k:  right = b[k, columns];  for row in tile:  sums[row] += a[row, k] * right
//
// The rows and columns that are left over get smaller tiles, so nothing is padded.

#include "lib/Transforms/CPU/Loops.h"

namespace mlir::block {

static constexpr int64_t kTileRows = 4, kTileBytes = 128;

void LoopBuilder::lowerProduct(const Product &product, Value result) {
  int64_t m = product.m, n = product.n, k = product.k;
  Type type = getElementTypeOrSelf(result);
  bool isFloat = isa<FloatType>(type);

  // The operands are first widened to the accumulator's type, and made row-major.
  SmallVector<Value> temporaries;
  auto pack = [&](Value operand, bool transposed, int64_t rows, int64_t columns) {
    if (!transposed && getElementTypeOrSelf(operand) == type)
      return mapping.lookup(operand);
    Value packed = temporaries.emplace_back(allocate(type, product.batch * rows * columns));
    forEach({product.batch, rows, columns}, [&](ArrayRef<Value> at) {
      Value position = flatten({product.batch, rows, columns}, at);
      Value element =
          read(operand, transposed ? flatten({product.batch, columns, rows}, {at[0], at[2], at[1]})
                                   : position);
      if (element.getType() != type)
        element = isFloat ? make<arith::ExtFOp>(type, element) : resize(element, type);
      make<memref::StoreOp>(element, packed, position);
    });
    return packed;
  };
  Value a = pack(product.lhs, product.transposeLhs, m, k);
  Value b = pack(product.rhs, product.transposeRhs, k, n);
  Value c = mapping.lookup(product.acc), d = define(result);

  auto tile = [&](Value batch, Value top, int64_t rows, Value left, int64_t columns) {
    auto vector = VectorType::get({columns}, type);
    // LLVM's InstCombine can abort on a vector of one integer.
    auto load = [&](Value buffer, Value position) {
      return columns == 1 ? value<memref::LoadOp>(buffer, position)
                          : value<vector::LoadOp>(vector, buffer, position);
    };
    auto at = [&](int64_t row) {
      return flatten({product.batch, m, n}, {batch, add(top, row), left});
    };
    auto sums = llvm::map_to_vector(llvm::seq(rows),
                                    [&](int64_t row) -> Value { return load(c, at(row)); });
    auto loop = make<scf::ForOp>(index(0), index(k), index(1), sums);
    setInsertionPointToStart(loop.getBody());
    Value step = loop.getInductionVar();
    Value right = load(b, flatten({product.batch, k, n}, {batch, step, left}));
    for (auto [row, sum] : llvm::enumerate(loop.getRegionIterArgs())) {
      Value position = flatten({product.batch, m, k}, {batch, add(top, int64_t(row)), step});
      Value factor = make<memref::LoadOp>(a, position);
      if (columns > 1)
        factor = make<vector::BroadcastOp>(vector, factor);
      sums[row] = !isFloat       ? add(sum, mul(factor, right))
                  : columns == 1 ? value<math::FmaOp>(factor, right, sum)
                                 : value<vector::FMAOp>(factor, right, sum);
    }
    make<scf::YieldOp>(sums);
    setInsertionPointAfter(loop);
    for (auto [row, sum] : llvm::enumerate(loop.getResults()))
      if (columns == 1)
        make<memref::StoreOp>(sum, d, at(row));
      else
        make<vector::StoreOp>(sum, d, at(row));
  };
  auto inTiles = [&](int64_t extent, int64_t size, function_ref<void(Value, int64_t)> body) {
    int64_t whole = extent / size * size;
    forRange(index(0), index(whole), size, [&](Value start) { body(start, size); });
    if (whole < extent)
      body(index(whole), extent - whole);
  };
  forRange(index(0), index(product.batch), 1, [&](Value batch) {
    inTiles(n, kTileBytes / elementBytes(type), [&](Value left, int64_t columns) {
      inTiles(m, kTileRows,
              [&](Value top, int64_t rows) { tile(batch, top, rows, left, columns); });
    });
  });
  for (Value buffer : temporaries)
    release(buffer);
}

} // namespace mlir::block
