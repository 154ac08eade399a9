// Loads, stores and atomics on the host. Their vectors run along the access's `axis`, and a loaded
// block keeps that axis innermost.

#include "lib/Transforms/Atomics.h"
#include "lib/Transforms/CPU/Loops.h"
#include "lib/Transforms/Calls.h"

namespace mlir::block {

static int vectorAxisOf(const Access &access) { return access.shape().empty() ? -1 : access.axis; }

/// Whether a tile's one reader is a product, which knows how much of its padding it needs. The
/// product's vectors must run along the tile's rows.
static bool isOnlyMultiplied(const Access &tile) {
  auto dot =
      tile.data.hasOneUse() ? dyn_cast<linalg::ContractOp>(*tile.data.user_begin()) : nullptr;
  auto product = dot ? Product::of(dot) : std::nullopt;
  if (!product || product->acc == tile.data)
    return false;
  return tile.axis == product->rank() - 1 - (product->rhs == tile.data && product->transposeRhs);
}

/// The loops stop at the limits, so that their bodies need no test. A whole tile that nothing can
/// change is not copied at all, but read where it lies.
void LoopBuilder::lowerTile(const Access &access) {
  ArrayRef<int64_t> shape = access.shape();
  Type type = getElementTypeOrSelf(access.data);
  Memory tile{
      buildPointer(*this, scalars.lookup(access.address)), llvm::to_vector(shape), {}, type};
  SmallVector<Value> limits;
  Value isPartial = boolean(false);
  for (auto [stride, limit, extent] : llvm::zip(access.strides, access.limits, shape)) {
    tile.strides.push_back(resize(scalars.lookup(stride), getIndexType()));
    limits.push_back(resize(clamp(scalars.lookup(limit), 0, extent), getIndexType()));
    isPartial = bitOr(isPartial, less(limits.back(), extent));
  }
  auto forEachInside = [&](Body body) { forEachVector(shape, access.axis, lanes, body, limits); };
  if (access.writes())
    return forEachInside([&](const Point &at) {
      store(vectorOf(access.data, at), pointerTo(tile, at), vectorOf(access.mask, at));
    });

  bool mayStay = !checks && !access.mask && tile.contiguousAxis() == access.axis &&
                 shape[access.axis] >= lanes && dependences.mayRunLate(access.op);
  if (mayStay && constantOf(isPartial) == 0) {
    memories[access.data] = tile;
    return;
  }
  Value other = access.other ? scalars.lookup(access.other) : zero(type);
  // Only vectors of 64 bytes have masks for narrow elements.
  if (mayStay && isOnlyMultiplied(access) && (access.bytes() >= 4 || vectorBytes == 64)) {
    memories[access.data] = tile;
    clipped[access.data] = {limits, other};
    return;
  }
  Memory own = define(access.data, access.axis);
  auto pad = [&] {
    Memory flat = packedAt(own.base, llvm::product_of(shape), type);
    forEachInOrder(flat.shape, [&](const Point &at) { write(other, flat, at); });
  };
  auto copyInside = [&] {
    forEachInside([&](const Point &at) {
      write(access.mask ? load(type, pointerTo(tile, at), vectorOf(access.mask, at), spread(other))
                        : read(tile, at),
            own, at);
    });
  };
  if (!mayStay) {
    when(isPartial, pad);
    return copyInside();
  }
  auto fill = [&] {
    pad();
    copyInside();
  };
  Memory either = copyWhen(isPartial, fill, own, tile);
  memories[access.data] = either;
}

Value LoopBuilder::ofFirstLane(Value block, const Point &at) {
  llvm::SaveAndRestore narrower(width, int64_t(1));
  return vectorOf(block, llvm::map_to_vector<3>(at, [](const Lanes &c) { return Lanes(c.value); }));
}

/// The host adds floats by a loop around a compare-and-swap, which can take 16 bytes at once.
void LoopBuilder::lowerAtomic(const Access &access) {
  Value old = access.op->getResult(0);
  Type type = getElementTypeOrSelf(old);
  auto atomic = dyn_cast<AtomicOp>(access.op);
  bool isWide = atomic && atomic.getKind() == AtomicKind::Add && type.isF32() && access.width == 4;
  auto update = [&](const Point &at) {
    // The lanes have one mask, and neighbouring addresses.
    auto perform = [&] {
      return buildAtomic(*this, access.op, buildPointer(*this, ofFirstLane(access.address, at)),
                         [&](Value operand) { return vectorOf(operand, at); });
    };
    Value enabled = access.mask ? ofFirstLane(access.mask, at) : boolean(true);
    Value found = whenElse(enabled, perform, spread(zero(type)));
    if (!old.use_empty())
      setElements(old, at, found);
  };
  forEachVector(access.shape(), isWide ? access.axis : -1, access.width, update);
}

void LoopBuilder::lowerAccess(const Access &access) {
  if (checks && checkAccess(access))
    return;
  int axis = vectorAxisOf(access);
  for (Value operand : access.op->getOperands())
    lineUp(operand, axis);
  if (access.isTile())
    return lowerTile(access);
  for (Value result : llvm::make_filter_range(access.op->getResults(), isTensor))
    define(result, axis);
  if (access.isAtomic())
    return lowerAtomic(access);

  Type type = getElementTypeOrSelf(access.data);
  auto move = [&](const Point &at) {
    Value mask = vectorOf(access.mask, at);
    Value data = vectorOf(access.writes() ? access.data : access.other, at);
    auto through = [&](Value address) {
      Value pointer =
          make<LLVM::IntToPtrOp>(shapedLike(address, getType<LLVM::LLVMPointerType>()), address);
      if (access.writes()) {
        store(data, pointer, mask);
        return SmallVector<Value>();
      }
      SmallVector<Value> loaded{load(type, pointer, mask, data)};
      for (Operation *user : pointer.getUsers())
        if (auto plain = dyn_cast<LLVM::LoadOp>(user))
          plain.setVolatile_(access.isVolatile());
      return loaded;
    };
    SmallVector<Value> loaded;
    if (width == 1 || (access.width % width == 0 && !access.hasFirstApart && !checks)) {
      loaded = through(ofFirstLane(access.address, at));
    } else {
      Value addresses = vectorOf(access.address, at);
      // Addresses that no analysis could follow are still mostly neighbours.
      Value first = value<vector::ExtractOp>(addresses, 0);
      Value steps = mul(resize(spread(consecutive(index(0))), getI64Type()), access.bytes());
      Value isRun = make<vector::ReductionOp>(vector::CombiningKind::AND,
                                              equal(addresses, add(spread(first), steps)));
      auto branch = make<scf::IfOp>(
          isRun, [&](OpBuilder &, Location) { make<scf::YieldOp>(through(first)); },
          [&](OpBuilder &, Location) { make<scf::YieldOp>(through(addresses)); });
      loaded = branch.getResults();
    }
    if (!access.writes())
      setElements(access.data, at, loaded[0]);
  };
  forEachVector(access.shape(), axis, access.isVolatile() ? 1 : lanes, move);
}

} // namespace mlir::block
