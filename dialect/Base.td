// The dialect, its types and attributes, and the constraints that its ops share.

#ifndef BLOCK_BASE_TD
#define BLOCK_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/InferTypeOpInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Block_Dialect : Dialect {
  let name = "block";
  let cppNamespace = "::mlir::block";
  let summary = "Programs over blocks of values, and the steps that take them to a GPU";
  let description = [{
    A kernel is a public `func.func` that runs once for each point of a grid. A block is a builtin
    ranked tensor of any static, non-empty shape. Arithmetic is `arith` and `math`, and control
    flow is `scf`; this dialect holds the rest.

    A kernel's arguments may carry what the launcher knows of them. Pointers that neither
    `block.equals` nor `block.overlaps` joins lead to separate arrays.

    | Attribute | Meaning |
    | --- | --- |
    | `block.divisibility = N` | A multiple of this power of two; in bytes for a pointer |
    | `block.nonnegative` | An integer whose top bit is clear |
    | `block.positive` | An integer above zero, as the extents of a grid that the compiler adds are |
    | `block.equals = I` | A pointer with the same address as the earlier argument I |
    | `block.overlaps = I` | A pointer whose array may share memory with that of the earlier argument I |
    | `block.large` | A pointer whose array spans 2³¹ elements or more |

    Integers wrap, but for one case: the signed sums and products that feed an address, and
    comparisons of them, may be computed exactly. An `scf.for` runs by its trip count, even if one
    more step would overflow. No op of `arith` has undefined behaviour: a shift by the width or more
    moves all bits out, and a division by zero or a conversion out of range gives some value.
  }];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
  let hasCanonicalizer = 1;
  let hasConstantMaterializer = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

class Block_Op<string mnemonic, list<Trait> traits = []> : Op<Block_Dialect, mnemonic, traits>;

def Block_PointerType : TypeDef<Block_Dialect, "Pointer"> {
  let mnemonic = "ptr";
  let summary = "The address of an element in global memory";
  let description = [{
    The element is a float or a signless integer of 8, 16, 32 or 64 bits. A boolean is stored as
    an `i8`, and a pointer as an `i64`.
  }];
  let parameters = (ins "::mlir::Type":$pointee);
  let assemblyFormat = "`<` $pointee `>`";
  let genVerifyDecl = 1;
}

def Block_RingType : TypeDef<Block_Dialect, "Ring"> {
  let mnemonic = "ring";
  let summary = "A first-in, first-out queue of tiles in shared memory";
  let parameters = (ins "::mlir::RankedTensorType":$tile);
  let assemblyFormat = "`<` $tile `>`";
}

def Block_LayoutAttr : AttrDef<Block_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "Which register of which thread holds each element of a block";
  let description = [{
    The register, lane and warp numbers are each read as digits, least significant first. A digit
    `extent:stride dN` adds its value times `stride` to coordinate N. A digit `extent:0` replicates.
    Slots whose coordinates fall outside the block are padding, and hold garbage.

    ```mlir
    tensor<16x64xf16, #block.layout<reg = [8:1 d1], lane = [8:8 d1, 4:1 d0], warp = [4:4 d0]>>
    ```
  }];
  let parameters = (ins AttrParameter<"::blockdsl::ThreadLayout", "",
                                      "const ::blockdsl::ThreadLayout &">:$value);
  let hasCustomAssemblyFormat = 1;
}

def Block_SharedAttr : AttrDef<Block_Dialect, "Shared"> {
  let mnemonic = "shared";
  let summary = "A block's arrangement in shared memory";
  let description = [{
    The block is padded to `shape`, and the contiguous `axis`, one of the last two, is cut into
    panels of `panel` elements. It is stored as `[batch][panel][row][element]` with the swizzle
    that TMA and `wgmma` use for rows of that many bytes.
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape, "int64_t":$axis, "int64_t":$panel);
  let assemblyFormat = "`<` `[` $shape `]` `,` struct($axis, $panel) `>`";
  let genVerifyDecl = 1;
}

class Block_Enum<string name, string summary, list<string> cases>
    : I32EnumAttr<name, summary,
                  !foreach(i, !range(cases), I32EnumAttrCase<cases[i], i, !tolower(cases[i])>)> {
  let cppNamespace = "::mlir::block";
}

def Block_Precision : Block_Enum<"Precision", "how a dot may round f32 operands", ["IEEE", "TF32"]>;
def Block_AtomicKind : Block_Enum<"AtomicKind", "an atomic update",
    ["Add", "And", "Or", "Xor", "Max", "Min", "UMax", "UMin", "Exchange"]>;
def Block_Ordering : Block_Enum<"Ordering", "a memory ordering",
    ["Relaxed", "Acquire", "Release", "Acq_Rel"]>;
def Block_Scope : Block_Enum<"Scope", "the threads that an atomic orders", ["CTA", "GPU", "Sys"]>;
let genSpecializedAttr = 0 in {
  def Block_CacheMode : Block_Enum<"CacheMode", "one of PTX's cache operators",
      ["CA", "CG", "CS", "WB", "WT"]>;
  def Block_Eviction : Block_Enum<"Eviction", "how soon a cache evicts what an access brings in",
      ["First", "Last"]>;
}
def Block_MmaKind : Block_Enum<"MmaKind", "the instruction that computes a dot",
    ["FMA", "Warp", "Warpgroup"]>;
def Block_RingKind : Block_Enum<"RingKind", "how tiles reach a ring", ["Inline", "Async", "TMA"]>;

def Block_CacheModeAttr : EnumAttr<Block_Dialect, Block_CacheMode, "cache"> {
  let assemblyFormat = "`<` $value `>`";
}
def Block_EvictionAttr : EnumAttr<Block_Dialect, Block_Eviction, "evict"> {
  let assemblyFormat = "`<` $value `>`";
}

def Block_Element : Type<CPred<"::mlir::block::isElementType($_self)">, "number or pointer">;
def Block_Block : Type<CPred<"::mlir::block::isBlockType($_self)">,
                       "statically shaped, non-empty block", "::mlir::RankedTensorType">;
def Block_Value : AnyTypeOf<[Block_Element, Block_Block]>;

class Block_ValueOf<Pred element, string summary> : Type<
    And<[Block_Value.predicate,
         SubstLeaves<"$_self", "::mlir::getElementTypeOrSelf($_self)", element>]>, summary>;

def Block_Bools : Block_ValueOf<I1.predicate, "i1 or block of i1">;
def Block_Integers : Block_ValueOf<AnySignlessInteger.predicate, "integer or block of integers">;
def Block_Numbers : Block_ValueOf<Or<[AnySignlessInteger.predicate, AnyFloat.predicate]>,
                                  "number or block of numbers">;
def Block_Pointers : Block_ValueOf<Block_PointerType.predicate, "pointer or block of pointers">;
def Block_Addresses : Block_ValueOf<Or<[Block_PointerType.predicate, I64.predicate]>,
                                    "pointer, i64 byte address, or a block of either">;

#endif // BLOCK_BASE_TD
