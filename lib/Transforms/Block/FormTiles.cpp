// An access whose addresses are affine in its coordinates becomes a tile: one scalar address, and a
// stride and a limit for each axis. As much of its mask as is a box goes into the limits. This is
// how a kernel written with plain pointers reaches TMA.

#include "lib/Transforms/Block/AffineBlocks.h"
#include "lib/Transforms/Passes.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKFORMTILES
#include "lib/Transforms/Passes.h.inc"

namespace {

struct Tile {
  Value address, mask;
  SmallVector<Value> strides, limits;
};

/// Moves a tile's mask into its limits, if it is a box.
void absorbMask(ScalarBuilder &b, const AffineBlocks &blocks, Tile &tile) {
  auto box = tile.mask ? blocks.boxOf(tile.mask) : std::nullopt;
  if (!box)
    return;
  tile.mask = nullptr;
  for (auto [limit, bounds] : llvm::zip(tile.limits, box->limits)) {
    Value wide = b.resize(limit, b.getI64Type());
    for (const Polynomial &bound : bounds)
      wide = b.clamp(materialize(b, bound), 0, wide);
    limit = b.resize(wide, b.getI32Type());
  }
  // A condition goes to an axis that is not contiguous, if there is one.
  Value &limit = constantOf(tile.strides[0]) == 1 ? tile.limits.back() : tile.limits[0];
  for (Value condition : box->conditions)
    limit = b.select(condition, limit, 0);
}

std::optional<Tile> buildTile(ScalarBuilder &b, const AffineBlocks &blocks, Value addresses,
                              Value mask) {
  auto form = blocks.formOf(addresses);
  if (!form || !form->pointer)
    return std::nullopt;
  Tile tile{b.value<AddPtrOp>(form->pointer, materialize(b, form->base)), mask, {}, {}};
  for (auto [stride, extent] : llvm::zip(form->strides, shapeOf(addresses))) {
    tile.strides.push_back(materialize(b, stride));
    tile.limits.push_back(b.i32(extent));
  }
  absorbMask(b, blocks, tile);
  return tile;
}

/// The scalar that fills a block, if it is visible.
Value uniformValue(ScalarBuilder &b, Value block) {
  SplatElementsAttr constant;
  if (matchPattern(block, m_Constant(&constant)))
    return b.constant(constant.getSplatValue<TypedAttr>());
  auto splat = block.getDefiningOp<SplatOp>();
  return splat ? splat.getSource() : nullptr;
}

/// Each of these says whether the op has been replaced.
bool formTile(const AffineBlocks &blocks, LoadOp load) {
  ScalarBuilder b(load);
  auto tile =
      load.getIsVolatile() ? std::nullopt : buildTile(b, blocks, load.getAddress(), load.getMask());
  if (!tile)
    return false;
  Value other = load.getMask() ? load.getOther() : nullptr;
  Value fill = other ? uniformValue(b, other) : nullptr;
  bool isZero = fill && (matchPattern(fill, m_Zero()) || matchPattern(fill, m_PosZeroFloat()));
  Value loaded = b.make<LoadTileOp>(load.getType(), tile->address, tile->strides, tile->limits,
                                    tile->mask, isZero ? nullptr : fill, load.getCacheAttr(),
                                    load.getEvictionAttr(), nullptr, nullptr, nullptr);
  load.replaceAllUsesWith(other && !fill ? b.select(load.getMask(), loaded, other) : loaded);
  return true;
}

bool formTile(const AffineBlocks &blocks, StoreOp store) {
  ScalarBuilder b(store);
  auto tile = buildTile(b, blocks, store.getAddress(), store.getMask());
  if (tile)
    b.make<StoreTileOp>(tile->address, store.getValue(), tile->strides, tile->limits, tile->mask,
                        store.getCacheAttr(), store.getEvictionAttr(), nullptr, nullptr, nullptr);
  return tile.has_value();
}

template <typename TileOp>
bool formTile(const AffineBlocks &blocks, TileOp op) {
  ScalarBuilder b(op);
  Tile tile{op.getAddress(), op.getMask(), op.getStrides(), op.getLimits()};
  absorbMask(b, blocks, tile);
  op.getLimitsMutable().assign(tile.limits);
  if (!tile.mask)
    op.getMaskMutable().clear();
  return false;
}

struct FormTiles : impl::BlockFormTilesBase<FormTiles> {
  void runOnOperation() override {
    AffineBlocks blocks(getOperation());
    SmallVector<Operation *> replaced;
    getOperation()->walk([&](Operation *op) {
      blocks.visit(op);
      TypeSwitch<Operation *>(op).Case<LoadOp, StoreOp, LoadTileOp, StoreTileOp>([&](auto access) {
        if (formTile(blocks, access))
          replaced.push_back(op);
      });
    });
    numTiles += replaced.size();
    for (Operation *op : replaced)
      op->erase();
  }
};

} // namespace
} // namespace mlir::block
