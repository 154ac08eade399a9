// Pointers and accesses to global memory.

#ifndef BLOCK_MEMORY_OPS_TD
#define BLOCK_MEMORY_OPS_TD

include "dialect/Base.td"

def Block_AddPtrOp : Block_Op<"addptr", [Pure, Elementwise, AllTypesMatch<["pointer", "result"]>]> {
  let summary = "Advances pointers by signed numbers of elements";
  let description = [{
    ```mlir
    %q = block.addptr %p, %i : tensor<80x!block.ptr<f16>>, tensor<80xi32>
    ```
  }];
  let arguments = (ins Block_Pointers:$pointer, Block_Integers:$offset);
  let results = (outs Block_Pointers:$result);
  let assemblyFormat = "$pointer `,` $offset attr-dict `:` type($pointer) `,` type($offset)";
  let hasFolder = 1;
}

def Block_PtrCastOp : Block_Op<"ptr_cast", [Pure, Elementwise]> {
  let summary = "The same address as a pointer to another type, or as an i64, or the reverse";
  let arguments = (ins Block_Addresses:$source);
  let results = (outs Block_Addresses:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasFolder = 1;
}

// What `block-analyze-accesses` proves about an access. Runs of `width` elements along `axis` are
// contiguous, aligned to their size and masked as one. `root` is the number of the kernel argument
// that the addresses derive from. A load marked `first_apart` has runs whose first element may lie
// elsewhere.
defvar Block_AccessFacts = (ins OptionalAttr<I64Attr>:$axis, OptionalAttr<I64Attr>:$width,
                                OptionalAttr<I64Attr>:$root, UnitAttr:$first_apart);

// How a GPU caches what a load or a store moves.
defvar Block_CacheHints = (ins OptionalAttr<Block_CacheModeAttr>:$cache,
                               OptionalAttr<Block_EvictionAttr>:$eviction);

class Block_AccessOp<string mnemonic, dag operands, list<Trait> traits>
    : Block_Op<mnemonic, traits> {
  let arguments = !con(operands, Block_AccessFacts);
  let hasVerifier = 1;
}

class Block_CachedAccessOp<string mnemonic, dag operands, list<Trait> traits>
    : Block_AccessOp<mnemonic, !con(operands, Block_CacheHints), traits>;

def Block_LoadOp : Block_CachedAccessOp<"load",
    (ins Block_Addresses:$address, Optional<Block_Bools>:$mask, Optional<Block_Numbers>:$other,
         UnitAttr:$is_volatile),
    [AttrSizedOperandSegments, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>,
     OptionalTypesMatchWith<"the mask has the result's shape", "result", "mask",
                            "::mlir::block::getMaskType($_self)">,
     OptionalTypesMatchWith<"`other` has the result's type", "result", "other", "$_self">]> {
  let summary = "Reads the element at each address";
  let description = [{
    Where the mask is false, memory is not touched and the result is `other`, or zero. A `volatile`
    load reads each element once, in its place among the program's accesses.

    ```mlir
    %x = block.load %p mask %m other %o : tensor<80x!block.ptr<f16>> -> tensor<80xf16>
    %y = block.load %q {cache = #block.cache<cg>, eviction = #block.evict<first>} : !block.ptr<f32> -> f32
    ```
  }];
  let results = (outs Block_Numbers:$result);
  let assemblyFormat = [{
    (`volatile` $is_volatile^)? $address (`mask` $mask^)? (`other` $other^)? attr-dict `:`
    type($address) `->` type($result)
  }];
}

class Block_MaskFits<string value> : OptionalTypesMatchWith<
    "the mask has the value's shape", value, "mask", "::mlir::block::getMaskType($_self)">;

def Block_StoreOp : Block_CachedAccessOp<"store",
    (ins Block_Addresses:$address, Block_Numbers:$value, Optional<Block_Bools>:$mask),
    [MemoryEffects<[MemWrite]>, Block_MaskFits<"value">]> {
  let summary = "Writes an element to each address whose mask is true";
  let description = [{
    ```mlir
    block.store %p, %x mask %m : tensor<80x!block.ptr<f16>>, tensor<80xf16>
    ```
  }];
  let assemblyFormat = [{
    $address `,` $value (`mask` $mask^)? attr-dict `:` type($address) `,` type($value)
  }];
}

def Block_LoadTileOp : Block_CachedAccessOp<"load_tile",
    (ins Block_Addresses:$address, Variadic<I64>:$strides, Variadic<I32>:$limits,
         Optional<Block_Bools>:$mask, Optional<Block_Numbers>:$other),
    [AttrSizedOperandSegments, MemoryEffects<[MemRead]>, Block_MaskFits<"result">,
     OptionalTypesMatchWith<"`other` is an element of the result", "result", "other",
                            "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "Reads a strided tile";
  let description = [{
    Element `(i, j, ...)` lies `i * strides[0] + j * strides[1] + ...` elements after the scalar
    `address`. It is read if each coordinate is below its axis's signed limit and its mask is true.
    The other elements are the scalar `other`, or zero.

    ```mlir
    %x = block.load_tile %p strides[%k, %c1] limits[%rows, %c64] : !block.ptr<f16> -> tensor<128x64xf16>
    ```
  }];
  let results = (outs Block_Block:$result);
  let assemblyFormat = [{
    $address `strides` `` `[` $strides `]` `limits` `` `[` $limits `]` (`mask` $mask^)?
    (`other` $other^)? attr-dict `:` type($address) `->` type($result)
  }];
}

def Block_StoreTileOp : Block_CachedAccessOp<"store_tile",
    (ins Block_Addresses:$address, Block_Block:$value, Variadic<I64>:$strides,
         Variadic<I32>:$limits, Optional<Block_Bools>:$mask),
    [AttrSizedOperandSegments, MemoryEffects<[MemWrite]>, Block_MaskFits<"value">]> {
  let summary = "Writes a strided tile, addressed and bounded as in `block.load_tile`";
  let assemblyFormat = [{
    $address `,` $value `strides` `` `[` $strides `]` `limits` `` `[` $limits `]` (`mask` $mask^)?
    attr-dict `:` type($address) `,` type($value)
  }];
  let hasCanonicalizeMethod = 1;
}

def Block_AtomicOp : Block_AccessOp<"atomic",
    (ins Block_AtomicKind:$kind, Block_Addresses:$address, Block_Numbers:$value,
         Optional<Block_Bools>:$mask, Block_Ordering:$ordering, Block_Scope:$scope),
    [MemoryEffects<[MemRead, MemWrite]>, AllTypesMatch<["value", "result"]>,
     Block_MaskFits<"value">]> {
  let summary = "Updates each address atomically, and gives what it held before";
  let description = [{
    Floats take `add`, `max`, `min` and `exchange`. Where the mask is false the result is zero.

    ```mlir
    %old = block.atomic add %p, %x acq_rel gpu : !block.ptr<i32>, i32
    ```
  }];
  let results = (outs Block_Numbers:$result);
  let assemblyFormat = [{
    $kind $address `,` $value (`mask` $mask^)? $ordering $scope attr-dict `:` type($address) `,`
    type($value)
  }];
}

def Block_AtomicCasOp : Block_AccessOp<"atomic_cas",
    (ins Block_Addresses:$address, Block_Numbers:$expected, Block_Numbers:$value,
         Block_Ordering:$ordering, Block_Scope:$scope),
    [MemoryEffects<[MemRead, MemWrite]>, AllTypesMatch<["expected", "value", "result"]>]> {
  let summary = "Writes `value` where memory holds the bits of `expected`, and gives what it held";
  let results = (outs Block_Numbers:$result);
  let assemblyFormat = [{
    $address `,` $expected `,` $value $ordering $scope attr-dict `:` type($address) `,` type($value)
  }];
}

def Block_BarrierOp : Block_Op<"barrier", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Orders this program's earlier memory accesses before its later ones";
  let assemblyFormat = "attr-dict";
}

#endif // BLOCK_MEMORY_OPS_TD
