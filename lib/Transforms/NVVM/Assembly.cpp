#include "lib/Transforms/NVVM/Assembly.h"

#include <map>

namespace mlir::block {
namespace {

SmallVector<Value> buildAssembly(ScalarBuilder &b, TypeRange types, StringRef text,
                                 StringRef constraints, ValueRange inputs, bool hasEffects) {
  Type type = types.size() > 1
                  ? LLVM::LLVMStructType::getLiteral(b.getContext(), llvm::to_vector(types))
              : types.empty() ? Type()
                              : types[0];
  auto op = b.make<LLVM::InlineAsmOp>(type, inputs, text, constraints, hasEffects, false,
                                      LLVM::TailCallKind::None, nullptr, nullptr);
  if (types.size() <= 1)
    return op->getResults();
  return llvm::map_to_vector(llvm::seq<int64_t>(types.size()), [&](int64_t i) -> Value {
    return b.make<LLVM::ExtractValueOp>(op.getRes(), ArrayRef<int64_t>{i});
  });
}

/// Numbers the operands of one statement. Outputs must be added first.
class Statement {
public:
  explicit Statement(ScalarBuilder &b) : b(b) {}

  /// Registers that the statement writes, and that start as `values` if they are `kept`.
  std::string outputs(ValueRange values, bool kept) {
    return list(values, [&](Value value) {
      original.push_back(value.getType());
      types.push_back(widen(value).getType());
      constraints.push_back("=" + letter(types.back()));
      if (kept)
        tied.emplace_back(widen(value), types.size() - 1);
    });
  }

  std::string inputs(ValueRange values) {
    return list(values, [&](Value value) {
      operands.push_back(widen(value));
      constraints.push_back(letter(operands.back().getType()));
    });
  }

  SmallVector<Value> build(const Twine &text) {
    for (auto [value, number] : tied) {
      operands.push_back(value);
      constraints.push_back(std::to_string(number));
    }
    SmallVector<Value> results =
        buildAssembly(b, types, text.str(), llvm::join(constraints, ","), operands, true);
    for (auto [result, type] : llvm::zip(results, original))
      result = b.resize(result, type);
    return results;
  }

private:
  /// PTX has no 8-bit registers.
  Value widen(Value value) {
    return value.getType().isInteger(8) ? b.resize(value, b.getI16Type(), false) : value;
  }

  static std::string letter(Type type) {
    return type.isF32()         ? "f"
           : type.isInteger(1)  ? "b"
           : type.isInteger(16) ? "h"
           : type.isInteger(32) ? "r"
                                : "l";
  }

  std::string list(ValueRange values, function_ref<void(Value)> add) {
    SmallVector<std::string> names;
    for (Value value : values) {
      names.push_back("$" + std::to_string(constraints.size()));
      add(value);
    }
    return llvm::join(names, ", ");
  }

  ScalarBuilder &b;
  SmallVector<Type> types, original;
  SmallVector<Value> operands;
  SmallVector<std::pair<Value, size_t>> tied;
  SmallVector<std::string> constraints;
};

/// The state space, cache hints, vector size and type of a load or a store.
std::string qualifiers(Value address, ValueRange words, StringRef hints) {
  return llvm::formatv("{0}{1}{2}.b{3}", address.getType().isInteger(32) ? "shared" : "global",
                       hints, words.size() > 1 ? ".v" + std::to_string(words.size()) : "",
                       words[0].getType().getIntOrFloatBitWidth());
}

Value buildPolicy(ScalarBuilder &b, Eviction eviction) {
  std::string text = llvm::formatv("createpolicy.fractional.L2::evict_{0}.b64 $0, 1.0;",
                                   stringifyEviction(eviction));
  return buildAssembly(b, b.getI64Type(), text, "=l", {}, /*hasEffects=*/false)[0];
}

struct CacheHints {
  std::string qualifiers, operand;
};

/// An eviction policy goes to both caches, but an instruction takes only one hint for the L1.
template <typename Op>
CacheHints cacheHints(ScalarBuilder &b, Statement &statement, Op op) {
  CacheHints hints;
  if (auto mode = op.getCache())
    hints.qualifiers = "." + stringifyCacheMode(*mode).str();
  if (auto eviction = op.getEviction()) {
    if (!op.getCache())
      hints.qualifiers = ".L1::evict_" + stringifyEviction(*eviction).str();
    hints.qualifiers += ".L2::cache_hint";
    hints.operand = ", " + statement.inputs(buildPolicy(b, *eviction));
  }
  return hints;
}

/// Splits off a constant that the instruction can add by itself.
std::string addressOperand(Statement &statement, Value address) {
  auto sum = address.getDefiningOp<arith::AddIOp>();
  auto offset = sum ? constantOf(sum.getRhs()) : std::nullopt;
  if (!offset || !llvm::isUInt<23>(*offset))
    return "[" + statement.inputs(address) + "]";
  return "[" + statement.inputs(sum.getLhs()) + "+" + std::to_string(*offset) + "]";
}

StringRef ptxName(Type type) {
  return type.isF16()                ? "f16"
         : type.isBF16()             ? "bf16"
         : type.isF32()              ? "tf32"
         : type.isInteger()          ? "s8"
         : isa<Float8E5M2Type>(type) ? "e5m2"
                                     : "e4m3";
}

} // namespace

SmallVector<Value> assemble(ScalarBuilder &b, PtxPolicyOp op) {
  return {buildPolicy(b, op.getEviction())};
}

/// Whether an access has no mask and no hint for the caches, so that LLVM's own can stand for it.
template <typename Op>
static bool isPlain(Op op) {
  return constantOf(op.getPredicate()).value_or(0) != 0 && !op.getCache() && !op.getEviction();
}

static Value pointerTo(ScalarBuilder &b, Value address) {
  auto space = address.getType().isInteger(32) ? NVVM::NVVMMemorySpace::Shared
                                               : NVVM::NVVMMemorySpace::Global;
  return b.make<LLVM::IntToPtrOp>(
      LLVM::LLVMPointerType::get(b.getContext(), static_cast<unsigned>(space)), address);
}

SmallVector<Value> assemble(ScalarBuilder &b, PtxLoadOp op) {
  if (isPlain(op) && !op.getIsVolatile()) {
    Type word = op->getResultTypes()[0];
    int64_t count = op->getNumResults();
    Value all = b.make<LLVM::LoadOp>(VectorType::get(count, word), pointerTo(b, op.getAddress()),
                                     count * elementBytes(word));
    return b.make<vector::ToElementsOp>(all).getResults();
  }
  Statement statement(b);
  bool always = constantOf(op.getPredicate()).value_or(0) != 0;
  std::string words = statement.outputs(op.getOthers(), !always);
  std::string guard = always ? "" : "@" + statement.inputs(op.getPredicate()) + " ";
  std::string address = addressOperand(statement, op.getAddress());
  // A volatile load passes by the caches, and takes no hints.
  CacheHints hints = op.getIsVolatile() ? CacheHints() : cacheHints(b, statement, op);
  return statement.build(guard + (op.getIsVolatile() ? "ld.volatile." : "ld.") +
                         qualifiers(op.getAddress(), op.getOthers(), hints.qualifiers) + " {" +
                         words + "}, " + address + hints.operand + ";");
}

SmallVector<Value> assemble(ScalarBuilder &b, PtxStoreOp op) {
  if (isPlain(op) && !op.getAdds()) {
    Type word = op.getWords()[0].getType();
    int64_t count = op.getWords().size();
    Value all = b.make<vector::FromElementsOp>(VectorType::get(count, word), op.getWords());
    b.make<LLVM::StoreOp>(all, pointerTo(b, op.getAddress()), count * elementBytes(word));
    return {};
  }
  Statement statement(b);
  bool always = constantOf(op.getPredicate()).value_or(0) != 0;
  std::string guard = always ? "" : "@" + statement.inputs(op.getPredicate()) + " ";
  std::string address = addressOperand(statement, op.getAddress()),
              words = statement.inputs(op.getWords());
  if (op.getAdds())
    return statement.build(guard + "red.relaxed.cta.shared.add.u32 " + address + ", " + words +
                           ";");
  CacheHints hints = cacheHints(b, statement, op);
  return statement.build(guard + "st." +
                         qualifiers(op.getAddress(), op.getWords(), hints.qualifiers) + " " +
                         address + ", {" + words + "}" + hints.operand + ";");
}

SmallVector<Value> assemble(ScalarBuilder &b, PtxCopyOp op) {
  Statement statement(b);
  statement.inputs(op->getOperands());
  return statement.build(
      llvm::formatv("cp.async.{0}.shared.global.L2::cache_hint [$0], [$1], {1}, $2, $3;",
                    op.getInL1() ? "ca" : "cg", op.getBytes()));
}

SmallVector<Value> assemble(ScalarBuilder &b, PtxDeriveMapOp op) {
  Statement statement(b);
  statement.inputs(op->getOperands());
  std::string text = "{ .reg .b64 low, high;\n";
  for (int64_t offset = 0; offset < 128; offset += 16)
    text += llvm::formatv("ld.v2.b64 {{low, high}, [$1+{0}]; st.v2.b64 [$0+{0}], {{low, high};\n",
                          offset);
  return statement.build(text + "tensormap.replace.tile.global_address.b1024.b64 [$0], $2;\n"
                                "tensormap.replace.tile.global_stride.b1024.b64 [$0], 0, $3;\n"
                                "fence.proxy.tensormap::generic.release.gpu; }");
}

SmallVector<Value> assemble(ScalarBuilder &b, PtxWgmmaOp op) {
  Statement statement(b);
  auto accumulates = constantOf(op.getAccumulate());
  std::string sums = statement.outputs(op.getAcc(), accumulates != 0);
  std::string lhs = statement.inputs(op.getLhs()), rhs = statement.inputs(op.getRhs());
  std::string flags =
      accumulates ? (*accumulates ? "1" : "0") : statement.inputs(op.getAccumulate());
  Type type = op.getRhsType();
  bool inRegisters = op.getLhs().size() > 1;
  if (!type.isInteger())
    flags += ", 1, 1";
  if (elementBytes(type) == 2) {
    flags += inRegisters ? "" : op.getTransposeLhs() ? ", 1" : ", 0";
    flags += op.getTransposeRhs() ? ", 1" : ", 0";
  }
  return statement.build(
      llvm::formatv("wgmma.mma_async.sync.aligned.m64n{0}k{1}.{2}.{3}.{4} ", 2 * op.getAcc().size(),
                    32 / elementBytes(type), type.isInteger() ? "s32" : "f32",
                    ptxName(op.getLhsType()), ptxName(type)) +
      "{" + sums + "}, " + (inRegisters ? "{" + lhs + "}" : lhs) + ", " + rhs + ", " + flags + ";");
}

SmallVector<Value> assemble(ScalarBuilder &b, PtxPinOp op) {
  Statement statement(b);
  statement.outputs(op.getValues(), true);
  return statement.build("");
}

std::optional<SmallVector<Value>> assemble(ScalarBuilder &b, LLVM::AtomicRMWOp op,
                                           bool hasVectorAtomics) {
  using Update = LLVM::AtomicBinOp;
  Type type = op.getType(), element = getElementTypeOrSelf(type);
  int64_t bits = element.getIntOrFloatBitWidth();
  int64_t total = bits * (type == element ? 1 : cast<VectorType>(type).getNumElements());
  int64_t wordBits = std::max(bits, std::min<int64_t>(total, 32)), count = total / wordBits;
  const std::map<Update, StringRef> names{{Update::add, "add.u"},
                                          {Update::_and, "and.b"},
                                          {Update::_or, "or.b"},
                                          {Update::_xor, "xor.b"},
                                          {Update::max, "max.s"},
                                          {Update::min, "min.s"},
                                          {Update::umax, "max.u"},
                                          {Update::umin, "min.u"},
                                          {Update::xchg, "exch.b"},
                                          {Update::fadd, element.isBF16() ? "add.noftz.bf"
                                                         : bits == 16     ? "add.noftz.f"
                                                                          : "add.f"}};
  auto name = names.find(op.getBinOp());
  if (name == names.end() ||
      (element.isBF16() ? !hasVectorAtomics : bits < 32 && !element.isF16()) || total > 128 ||
      !llvm::isPowerOf2_64(total))
    return std::nullopt;

  auto wordsType = VectorType::get(count, b.getIntegerType(wordBits));
  Value all = b.make<LLVM::BitcastOp>(wordsType, op.getVal());
  auto words = llvm::map_to_vector(
      llvm::seq(count), [&](int64_t i) -> Value { return b.make<vector::ExtractOp>(all, i); });
  Statement statement(b);
  auto braced = [&](const std::string &list) { return count > 1 ? "{" + list + "}" : list; };
  bool returns = !op->use_empty() || op.getVolatile_() || op.getBinOp() == Update::xchg;
  std::string result = returns ? braced(statement.outputs(words, false)) + ", " : "";
  std::string address =
      statement.inputs(b.make<LLVM::PtrToIntOp>(b.getI64Type(), op.getPtr()).getResult());
  std::string operands = braced(statement.inputs(words));
  auto [update, kind] = name->second.rsplit('.');
  StringRef scope = op.getSyncscope().value_or("");
  words = statement.build(llvm::formatv(
      "{0}.relaxed.{1}.global.{2}{3}.{4}{5}{6} {7}[{8}], {9};", returns ? "atom" : "red",
      scope == "block"    ? "cta"
      : scope == "device" ? "gpu"
                          : "sys",
      update, count > 1 ? ".v" + std::to_string(count) : "", kind, bits,
      wordBits > bits ? "x2" : "", result, address, operands));
  return SmallVector<Value>{
      returns ? b.make<LLVM::BitcastOp>(type, b.make<vector::FromElementsOp>(wordsType, words))
              : op.getVal()};
}

SmallVector<Value> assemble(ScalarBuilder &b, InlinePtxOp op) {
  // Each value travels as the type of the register that its constraint names.
  SmallVector<StringRef> constraints;
  op.getConstraints().split(constraints, ',', -1, false);
  SmallVector<std::string> cleaned;
  SmallVector<Type> types;
  for (StringRef constraint : constraints) {
    char letter = constraint.trim().back();
    if (letter == '}')
      continue;
    cleaned.push_back(constraint.trim().drop_back().str() + (letter == 'c' ? 'h' : letter));
    types.push_back(letter == 'f'   ? Type(b.getF32Type())
                    : letter == 'd' ? Type(b.getF64Type())
                                    : b.getIntegerType(letter == 'b'   ? 1
                                                       : letter == 'r' ? 32
                                                       : letter == 'l' ? 64
                                                                       : 16));
  }
  auto convert = [&](Value value, Type type) {
    return b.bitcast(b.resize(b.bits(value), b.getIntegerType(type.getIntOrFloatBitWidth()), false),
                     type);
  };
  SmallVector<Value> inputs;
  for (auto [input, type] :
       llvm::zip(op.getInputs(), ArrayRef(types).drop_front(op.getNumResults())))
    inputs.push_back(convert(input, type));
  SmallVector<Value> results =
      buildAssembly(b, ArrayRef(types).take_front(op.getNumResults()), op.getText(),
                    llvm::join(cleaned, ","), inputs, !op.getPure());
  for (auto [result, type] : llvm::zip(results, op.getResultTypes()))
    result = convert(result, type);
  return results;
}

} // namespace mlir::block
