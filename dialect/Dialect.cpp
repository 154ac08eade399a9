// Registration, types and attributes.

#include "dialect/Block.h"

#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::block;
using blockdsl::Digit;
using blockdsl::Digits;

#include "dialect/Dialect.cpp.inc"
#include "dialect/Enums.cpp.inc"
#define GET_ATTRDEF_CLASSES
#include "dialect/Attrs.cpp.inc"
#define GET_TYPEDEF_CLASSES
#include "dialect/Types.cpp.inc"
#define GET_OP_CLASSES
#include "dialect/Ops.cpp.inc"

namespace {
struct Inliner : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final { return true; }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final { return true; }
};

/// Layouts are long, and stand in the type of every block.
struct Aliases : OpAsmDialectInterface {
  using OpAsmDialectInterface::OpAsmDialectInterface;
  AliasResult getAlias(Attribute attribute, raw_ostream &name) const final {
    if (!isa<LayoutAttr, SharedAttr>(attribute))
      return AliasResult::NoAlias;
    name << (isa<LayoutAttr>(attribute) ? "layout" : "shared");
    return AliasResult::FinalAlias;
  }
};
} // namespace

void BlockDialect::initialize() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "dialect/Attrs.cpp.inc"
      >();
  addTypes<
#define GET_TYPEDEF_LIST
#include "dialect/Types.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "dialect/Ops.cpp.inc"
      >();
  addInterfaces<Aliases, Inliner>();
}

Operation *BlockDialect::materializeConstant(OpBuilder &builder, Attribute value, Type type,
                                             Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}

static bool isStorable(Type type) {
  return type.isSignlessInteger(8) || type.isSignlessInteger(16) || type.isSignlessInteger(32) ||
         type.isSignlessInteger(64) || isFloat8(type) ||
         isa<Float16Type, BFloat16Type, Float32Type, Float64Type>(type);
}

bool block::isElementType(Type type) {
  return isStorable(type) || type.isSignlessInteger(1) || isa<PointerType>(type);
}

bool block::isBlockType(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getRank() == 0 || !isElementType(tensor.getElementType()))
    return false;
  int64_t elements = 1;
  for (int64_t extent : tensor.getShape())
    if (extent < 1 || extent > kMaxBlockElements || (elements *= extent) > kMaxBlockElements)
      return false;
  return true;
}

bool block::canAccumulate(Type lhs, Type rhs, Type sum) {
  if (lhs != rhs && !(isFloat8(lhs) && isFloat8(rhs)))
    return false;
  if (isa<FloatType>(lhs))
    return lhs.isF64() ? sum.isF64() : sum.isF32();
  return lhs.isSignlessInteger() && !lhs.isInteger(1) &&
         (sum.isInteger(64) || (sum.isInteger(32) && !lhs.isInteger(64)));
}

Type block::withElement(Type type, Type element) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return RankedTensorType::get(tensor.getShape(), element, tensor.getEncoding());
  return element;
}

Type block::getMaskType(Type type) {
  return withElement(type, IntegerType::get(type.getContext(), 1));
}

ArrayRef<int64_t> block::shapeOf(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return tensor ? tensor.getShape() : ArrayRef<int64_t>();
}

int64_t block::elementBytes(Type type) {
  Type element = getElementTypeOrSelf(type);
  return element.isIntOrFloat() ? (element.getIntOrFloatBitWidth() + 7) / 8 : 8;
}

LogicalResult PointerType::verify(function_ref<InFlightDiagnostic()> error, Type pointee) {
  return isStorable(pointee) ? success() : error() << "memory cannot hold " << pointee;
}

LogicalResult SharedAttr::verify(function_ref<InFlightDiagnostic()> error, ArrayRef<int64_t> shape,
                                 int64_t axis, int64_t panel) {
  int64_t rank = shape.size();
  if (rank < 2 || rank > 3 || axis < rank - 2 || axis >= rank ||
      llvm::any_of(shape, [](int64_t extent) { return extent < 1 || extent > kMaxBlockElements; }))
    return error() << "expected a matrix or a batch of them, contiguous along a matrix axis";
  if (!llvm::isPowerOf2_64(panel) || shape[axis] % panel != 0)
    return error() << "the panel must be a power of two that divides the contiguous axis";
  return success();
}

static constexpr StringLiteral kLevelNames[] = {"reg", "lane", "warp"};

static ParseResult parseDigit(AsmParser &parser, Digit &digit) {
  SMLoc where = parser.getCurrentLocation();
  if (parser.parseInteger(digit.extent) || parser.parseColon() || parser.parseInteger(digit.stride))
    return failure();
  if (digit.extent < 1 || digit.stride < 0 || digit.extent > 4 * kMaxBlockElements ||
      digit.stride > 4 * kMaxBlockElements)
    return parser.emitError(where, "this extent or stride is out of range");
  if (digit.stride == 0)
    return success();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  if (!name.consume_front("d") || name.getAsInteger(10, digit.axis) || digit.axis < 0)
    return parser.emitError(where, "expected an axis, such as d0");
  return success();
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  Digits levels[3];
  if (parser.parseLess())
    return {};
  for (auto [name, digits] : llvm::zip(kLevelNames, levels)) {
    auto parseOne = [&, &digits = digits] { return parseDigit(parser, digits.emplace_back()); };
    if ((name != kLevelNames[0] && parser.parseComma()) || parser.parseKeyword(name) ||
        parser.parseEqual() ||
        parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, parseOne))
      return {};
  }
  if (parser.parseGreater())
    return {};
  return get(parser.getContext(), blockdsl::ThreadLayout(levels[0], levels[1], levels[2]));
}

void LayoutAttr::print(AsmPrinter &printer) const {
  for (auto [level, name] : llvm::enumerate(kLevelNames)) {
    printer << (level ? ", " : "<") << name << " = [";
    llvm::interleaveComma(getValue()[blockdsl::Level(level)], printer, [&](const Digit &digit) {
      printer << digit.extent << ":" << digit.stride;
      if (!digit.replicates())
        printer << " d" << digit.axis;
    });
    printer << "]";
  }
  printer << ">";
}
