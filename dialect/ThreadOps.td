// Ops of per-thread code. They are internal to the pipeline. A shared address is an i32, and a
// global one an i64. Each `ptx` op is an instruction form that the nvvm dialect lacks; it keeps its
// name until the last step so that the emulator can run it.

#ifndef BLOCK_THREAD_OPS_TD
#define BLOCK_THREAD_OPS_TD

include "dialect/Base.td"

def Block_SharedAllocOp : Block_Op<"shared_alloc", [MemoryEffects<[MemAlloc]>]> {
  let summary = "The address of a buffer in shared memory";
  let description = [{
    The buffer lives until its last `block.touch`, or for the whole kernel if it is `permanent`.
    `purpose` describes it to a user who runs out of shared memory.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntPositive]>:$bytes,
                       ConfinedAttr<I64Attr, [IntPositive]>:$alignment, StrAttr:$purpose,
                       UnitAttr:$permanent, OptionalAttr<I64Attr>:$offset);
  let results = (outs I32:$result);
  let assemblyFormat = [{
    (`permanent` $permanent^)? $purpose `bytes` $bytes `align` $alignment (`at` $offset^)? attr-dict
  }];
}

def Block_TouchOp : Block_Op<"touch", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Announces that the threads are about to read or write some memory together";
  let description = [{
    The memory is a shared `buffer`, else the global memory behind kernel argument `root`, else all
    global memory. Shared memory is allocated, and barriers are placed, from these ops alone.

    A touch `by_tma` stays under way until it is awaited. In touches with the same `pattern`, each
    address belongs to one thread, and to the same one.
  }];
  let arguments = (ins Optional<I32>:$buffer, OptionalAttr<I64Attr>:$root, UnitAttr:$write,
                       UnitAttr:$by_tma, OptionalAttr<I64Attr>:$pattern);
  let assemblyFormat = "(`write` $write^):(`read`)? ($buffer^)? (`root` $root^)? attr-dict";
  let hasVerifier = 1;
}

def Block_Address : AnyTypeOf<[I32, I64]>;
def Block_Word : AnyTypeOf<[I8, I16, I32, I64]>;

def Block_PtxLoadOp : Block_Op<"ptx.load", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "A predicated load of 1, 2 or 4 words, which are `others` if it is skipped";
  let arguments = (ins Block_Address:$address, I1:$predicate, Variadic<Block_Word>:$others,
                       UnitAttr:$is_volatile, OptionalAttr<Block_CacheModeAttr>:$cache,
                       OptionalAttr<Block_EvictionAttr>:$eviction);
  let results = (outs Variadic<Block_Word>:$words);
  let assemblyFormat = [{
    (`volatile` $is_volatile^)? $address `if` $predicate `else` $others attr-dict `:` type($address)
    `,` `(` type($others) `)` `->` type($words)
  }];
  let builders = [OpBuilder<(ins "TypeRange":$types, "Value":$address, "Value":$predicate,
                                 "ValueRange":$others), [{
    build($_builder, $_state, types, address, predicate, others, false, nullptr, nullptr);
  }]>];
  let hasVerifier = 1;
}

def Block_PtxStoreOp : Block_Op<"ptx.store", [MemoryEffects<[MemWrite]>]> {
  let summary = "A predicated store of 1, 2 or 4 words, or an atomic sum into one shared i32";
  let arguments = (ins Block_Address:$address, I1:$predicate, Variadic<Block_Word>:$words,
                       UnitAttr:$adds, OptionalAttr<Block_CacheModeAttr>:$cache,
                       OptionalAttr<Block_EvictionAttr>:$eviction);
  let assemblyFormat = [{
    (`adds` $adds^)? $address `,` $words `if` $predicate attr-dict `:` type($address) `,`
    type($words)
  }];
  let builders = [OpBuilder<(ins "Value":$address, "Value":$predicate, "ValueRange":$words,
                                 CArg<"bool", "false">:$adds), [{
    build($_builder, $_state, address, predicate, words, adds, nullptr, nullptr);
  }]>];
  let hasVerifier = 1;
}

def Block_PtxPolicyOp : Block_Op<"ptx.policy", [Pure]> {
  let summary = "The operand by which an asynchronous copy tells the L2 cache when to evict its data";
  let arguments = (ins Block_EvictionAttr:$eviction);
  let results = (outs I64:$result);
  let assemblyFormat = "$eviction attr-dict";
}

def Block_PtxCopyOp : Block_Op<"ptx.copy", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "A `cp.async` of `bytes`, of which it reads `size`, under an eviction policy";
  let arguments = (ins I32:$to, I64:$from, I32:$size, I64:$policy, I64Attr:$bytes, UnitAttr:$in_l1);
  let assemblyFormat = "$to `,` $from `,` $size `of` $bytes `policy` $policy attr-dict";
}

def Block_PtxDeriveMapOp : Block_Op<"ptx.derive_map", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Writes a tensor map that is like `model`, but for its base and the pitch of its rows";
  let description = "It ends with the fence that releases the map to TMA.";
  let arguments = (ins I64:$to, I64:$model, I64:$base, I64:$pitch);
  let assemblyFormat = "$to `like` $model `base` $base `pitch` $pitch attr-dict";
}

def Block_PtxWgmmaOp : Block_Op<"ptx.wgmma", [AttrSizedOperandSegments,
                                              MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "One `wgmma.mma_async`, with A in four registers or behind a descriptor";
  let description = [{
    Unlike `nvvm.wgmma.mma_async`, it can take A from registers and decide at run time whether to
    accumulate. N is twice the number of accumulators.
  }];
  let arguments = (ins Variadic<AnyTypeOf<[F32, I32]>>:$acc, Variadic<AnyTypeOf<[I32, I64]>>:$lhs,
                       I64:$rhs, I1:$accumulate, TypeAttr:$lhs_type, TypeAttr:$rhs_type,
                       UnitAttr:$transpose_lhs, UnitAttr:$transpose_rhs);
  let results = (outs Variadic<AnyTypeOf<[F32, I32]>>:$results);
  let assemblyFormat = [{
    `(` $lhs `:` type($lhs) `)` `,` $rhs `,` `(` $acc `)` `if` $accumulate attr-dict `:` type($acc)
    `->` type($results)
  }];
  let hasVerifier = 1;
}

def Block_PtxPinOp : Block_Op<"ptx.pin", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Gives back its operands, and keeps LLVM from moving their uses above this point";
  let arguments = (ins Variadic<AnyTypeOf<[F32, I32]>>:$values);
  let results = (outs Variadic<AnyTypeOf<[F32, I32]>>:$results);
  let assemblyFormat = "$values attr-dict `:` type($values) `->` type($results)";
  let hasVerifier = 1;
}

#endif // BLOCK_THREAD_OPS_TD
