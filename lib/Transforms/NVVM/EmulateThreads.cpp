// Makes a GPU thread's code run on the host. Each op that the host lacks becomes a call of its
// model in lib/Runtime/Emulator, with its attributes and operands in an array of 64-bit slots.

#include "lib/Runtime/Emulator/Instructions.h"
#include "lib/Transforms/Calls.h"
#include "lib/Transforms/Passes.h"
#include "lib/Transforms/Thread/Outline.h"

namespace mlir::block {
#define GEN_PASS_DEF_BLOCKEMULATETHREADS
#include "lib/Transforms/Passes.h.inc"

namespace {

using blockdsl::emulator::Element;
using Numbers = SmallVector<int64_t>;

int64_t elementOf(Type type) {
  return int64_t(type.isF16()                ? Element::F16
                 : type.isBF16()             ? Element::BF16
                 : type.isF32()              ? Element::TF32
                 : type.isInteger()          ? Element::S8
                 : isa<Float8E5M2Type>(type) ? Element::E5M2
                                             : Element::E4M3);
}

/// The attributes that an instruction's function needs, as numbers.
Numbers attributesOf(Operation *op) {
  using T = NVVM::MMATypes;
  return TypeSwitch<Operation *, Numbers>(op)
      .Case<gpu::BlockIdOp, gpu::GridDimOp>(
          [](auto op) { return Numbers{int64_t(op.getDimension())}; })
      .Case([](gpu::ShuffleOp op) { return Numbers{op.getMode() == gpu::ShuffleMode::XOR}; })
      .Case([](SharedAllocOp op) { return Numbers{int64_t(op.getOffset().value_or(0))}; })
      .Case<PtxLoadOp, PtxStoreOp>([](auto op) {
        return Numbers{op.getAddress().getType().isInteger(32),
                       elementBytes(op->getOperands().back().getType()), op.getNumOperands() - 2};
      })
      .Case([](NVVM::LdMatrixOp op) {
        return Numbers{op.getNum(), op.getLayout() == NVVM::MMALayout::col};
      })
      .Case([](NVVM::MBarrierArriveOp op) { return Numbers{bool(op.getCount())}; })
      .Case([](NVVM::StMatrixOp op) {
        return Numbers{op.getNumOperands() - 1, op.getLayout() == NVVM::MMALayout::col};
      })
      .Case([](NVVM::MmaOp op) {
        T type = op.getMultiplicandAPtxType().value_or(T::f16);
        return Numbers{int64_t(type == T::f16    ? Element::F16
                               : type == T::bf16 ? Element::BF16
                               : type == T::tf32 ? Element::TF32
                                                 : Element::S8)};
      })
      .Case([](PtxWgmmaOp op) {
        return Numbers{int64_t(op.getAcc().size()), int64_t(op.getLhs().size()),
                       elementOf(op.getLhsType()),  elementOf(op.getRhsType()),
                       op.getTransposeLhs(),        op.getTransposeRhs()};
      })
      .Case([](NVVM::FenceProxyOp op) {
        return Numbers{op.getKind() == NVVM::ProxyKind::async_shared};
      })
      .Case([](NVVM::CpAsyncOp op) { return Numbers{op.getSize()}; })
      .Case([](PtxCopyOp op) { return Numbers{int64_t(op.getBytes())}; })
      .Case([](NVVM::CpAsyncWaitGroupOp op) { return Numbers{op.getN()}; })
      .Case<NVVM::CpAsyncBulkWaitGroupOp, NVVM::WgmmaWaitGroupSyncOp>(
          [](auto op) { return Numbers{int64_t(op.getGroup())}; })
      .Case([](NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp op) {
        return Numbers{bool(op.getMulticastMask())};
      })
      .Default(Numbers());
}

/// Passes an op's attributes and operands in an array of slots, where its results then appear.
class Caller : ScalarBuilder {
public:
  explicit Caller(func::FuncOp kernel) : ScalarBuilder(&kernel.front().front()) {
    array = make<LLVM::AllocaOp>(getType<LLVM::LLVMPointerType>(), getI64Type(),
                                 i32(blockdsl::emulator::kSlots), 8);
    for (int64_t i = 0; i < blockdsl::emulator::kSlots; ++i)
      slots.push_back(make<LLVM::GEPOp>(array.getType(), getI64Type(), array,
                                        ArrayRef<LLVM::GEPArg>{int32_t(i)}));
  }

  LogicalResult replace(Operation *op) {
    setInsertionPoint(op);
    setLoc(op->getLoc());
    auto store = dyn_cast<PtxStoreOp>(op);
    StringRef name = store && store.getAdds() ? "block.ptx.add" : op->getName().getStringRef();
    if (!blockdsl::emulator::knowsInstruction(name.str()) ||
        op->getNumOperands() + 8 > slots.size())
      return op->emitOpError("is not an instruction that the emulator knows");
    size_t next = 0;
    for (int64_t number : attributesOf(op))
      make<LLVM::StoreOp>(i64(number), slots[next++]);
    for (Value operand : op->getOperands())
      make<LLVM::StoreOp>(toSlot(operand), slots[next++]);
    if (failed(callExternal(*this, blockdsl::emulator::kPrefix + name.str(), nullptr, array)))
      return failure();
    next = 0;
    for (Value result : op->getResults())
      result.replaceAllUsesWith(fromSlots(result.getType(), next));
    op->erase();
    return success();
  }

private:
  Value toSlot(Value value) {
    if (isa<LLVM::LLVMPointerType>(value.getType()))
      return make<LLVM::PtrToIntOp>(getI64Type(), value);
    if (isa<VectorType>(value.getType()))
      value = make<LLVM::BitcastOp>(getI32Type(), value);
    return resize(value.getType().isIndex() ? value : bits(value), getI64Type(), false);
  }

  Value fromSlots(Type type, size_t &next) {
    if (auto fields = dyn_cast<LLVM::LLVMStructType>(type)) {
      Value all = make<LLVM::PoisonOp>(type);
      for (auto [i, field] : llvm::enumerate(fields.getBody()))
        all = make<LLVM::InsertValueOp>(all, fromSlots(field, next), ArrayRef<int64_t>{int64_t(i)});
      return all;
    }
    if (isa<LLVM::LLVMPointerType>(type))
      return make<LLVM::IntToPtrOp>(type, fromSlots(getI64Type(), next));
    if (type.isIndex() || type.isInteger(1))
      return resize(make<LLVM::LoadOp>(getI64Type(), slots[next++]), type);
    return make<LLVM::LoadOp>(type, slots[next++]);
  }

  Value array;
  SmallVector<Value> slots;
};

/// The host updates a vector's elements one by one, after a load that checks its alignment.
void splitAtomic(LLVM::AtomicRMWOp op) {
  auto type = dyn_cast<VectorType>(op.getType());
  if (!type)
    return;
  ScalarBuilder b(op);
  SmallVector<Value> words(llvm::divideCeil(type.getNumElements() * elementBytes(type), 4),
                           b.i32(0)),
      old;
  b.make<PtxLoadOp>(ValueRange(words).getTypes(),
                    b.make<LLVM::PtrToIntOp>(b.getI64Type(), op.getPtr()), b.boolean(true), words);
  for (int32_t i = 0; i < type.getNumElements(); ++i)
    old.push_back(
        b.make<LLVM::AtomicRMWOp>(op.getBinOp(),
                                  b.make<LLVM::GEPOp>(op.getPtr().getType(), type.getElementType(),
                                                      op.getPtr(), ArrayRef<LLVM::GEPArg>{i}),
                                  b.make<vector::ExtractOp>(op.getVal(), i), op.getOrdering()));
  op->replaceAllUsesWith(b.make<vector::FromElementsOp>(type, old));
  op.erase();
}

struct EmulateThreads : impl::BlockEmulateThreadsBase<EmulateThreads> {
  void runOnOperation() override {
    gpu::GPUFuncOp outlined = outlineKernel(getOperation());
    if (!outlined)
      return signalPassFailure();
    func::FuncOp kernel = inlineKernel(outlined);
    kernel.walk(splitAtomic);
    kernel.walk([](LoopLikeOpInterface loop) {
      ScalarBuilder b(&loop->getRegions().back().front().front());
      (void)callExternal(b, blockdsl::emulator::kPrefix + std::string("poll"), nullptr, {});
    });
    Caller caller(kernel);
    WalkResult walk = kernel.walk([&](Operation *op) -> WalkResult {
      if (isa<PtxPinOp, NVVM::NanosleepOp, NVVM::WgmmaFenceAlignedOp, NVVM::FenceMbarrierInitOp,
              NVVM::SetMaxRegisterOp, NVVM::PrefetchOp, NVVM::MembarOp, NVVM::FenceProxyAcquireOp,
              NVVM::ClusterArriveRelaxedOp, LLVM::FenceOp, LLVM::AddrSpaceCastOp>(op)) {
        op->replaceAllUsesWith(op->getOperands().take_front(op->getNumResults()));
        op->erase();
      } else if (auto policy = dyn_cast<PtxPolicyOp>(op)) {
        policy.replaceAllUsesWith(ScalarBuilder(op).i64(0));
        op->erase();
      } else if (isa<PtxLoadOp, PtxStoreOp, PtxCopyOp, PtxDeriveMapOp, PtxWgmmaOp, SharedAllocOp>(
                     op) ||
                 isa_and_nonnull<gpu::GPUDialect, NVVM::NVVMDialect>(op->getDialect())) {
        return caller.replace(op);
      }
      return WalkResult::advance();
    });
    if (walk.wasInterrupted())
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::block
