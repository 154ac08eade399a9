// Ops that GPU passes introduce while blocks are still whole. They are internal to the pipeline.

#ifndef BLOCK_SCHEDULE_OPS_TD
#define BLOCK_SCHEDULE_OPS_TD

include "dialect/Base.td"

def Block_ConvertOp : Block_Op<"convert", [Pure]> {
  let summary = "Moves a block to another layout, in registers or in shared memory";
  let description = [{
    Elements keep their row-major order. Between two register layouts the shape may change too.
  }];
  let arguments = (ins AnyStaticShapeTensor:$source);
  let results = (outs AnyStaticShapeTensor:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

def Block_MmaOp : Block_Op<"mma", [AllTypesMatch<["acc", "result"]>,
                                   DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "A dot whose instruction is chosen";
  let description = [{
    The operands are in shared memory. `lhs` may be in registers instead, unless the dot is by FMA,
    and so may `rhs` of `mma.sync`. An operand in shared memory may be read with its last two axes
    exchanged. `warps` is how the warps divide the result's axes.

    The result of an `async` op must pass through a `block.mma_wait` before anything reads it,
    except as the accumulator of another `async` op. With `max_imprecise`, `wgmma` multiplies that
    much of K at a time into registers of its own, which are then added to the accumulator.
    One `wgmma` computes at most `columns` columns. From `padding` on along K both operands are
    zero, and `wgmma` may skip that.
  }];
  let arguments = (ins Block_MmaKind:$kind, Block_Block:$lhs, Block_Block:$rhs, Block_Block:$acc,
                       DenseI64ArrayAttr:$warps, UnitAttr:$transpose_lhs, UnitAttr:$transpose_rhs,
                       UnitAttr:$async, OptionalAttr<I64Attr>:$max_imprecise,
                       DefaultValuedOptionalAttr<I64Attr, "256">:$columns,
                       Optional<I32>:$padding);
  let results = (outs Block_Block:$result);
  let assemblyFormat = [{
    (`async` $async^)? $kind $lhs (`transposed` $transpose_lhs^)? `,` $rhs
    (`transposed` $transpose_rhs^)? `,` $acc (`padding` $padding^)? `warps` $warps attr-dict `:`
    type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Block_MmaWaitOp : Block_Op<"mma_wait", [AllTypesMatch<["source", "result"]>,
                                            MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits until at most `pending` asynchronous dots are unfinished";
  let description = [{
    `reads` are the operands of the dots that finish here, which must stay intact until then.
  }];
  let arguments = (ins Block_Block:$source, Variadic<Block_Block>:$reads, I64Attr:$pending);
  let results = (outs Block_Block:$result);
  let assemblyFormat = [{
    $source `pending` $pending (`reads` $reads^ `:` `(` type($reads) `)`)? attr-dict `:` type($source)
  }];
}

def Block_RingOp : Block_Op<"ring", [MemoryEffects<[MemAlloc]>]> {
  let summary = "Creates a ring of `depth` tiles";
  let description = [{
    A `tma` or `async` ring is filled by the producer warps of a `block.specialize`, by TMA or by
    `cp.async`, and synchronises itself with mbarriers. An `inline` ring is filled by `cp.async`
    from the warps that read it, which must wait for the copies and meet at a barrier themselves.

    A slot of a `multicast` ring is free only when both blocks of a cluster have released it. An
    inline ring with a `spare` slot leaves each tile intact through the next iteration.
  }];
  let arguments = (ins Block_RingKind:$kind, ConfinedAttr<I64Attr, [IntPositive]>:$depth,
                       UnitAttr:$multicast, UnitAttr:$spare);
  let results = (outs Block_RingType:$result);
  let assemblyFormat = [{
    $kind (`multicast` $multicast^)? `depth` $depth (`spare` $spare^)? attr-dict `:` type($result)
  }];
  let hasVerifier = 1;
}

class Block_RingUseOp<string mnemonic, list<Trait> traits = []>
    : Block_Op<mnemonic, !listconcat([MemoryEffects<[MemRead, MemWrite]>], traits)>;

def Block_PushOp : Block_RingUseOp<"push"> {
  let summary = "Makes the load that defines `tile` a copy into the ring's next free slot";
  let description = [{
    If the cluster's other block pushes the same tile, each copies half to both. `by_tma` marks a
    push, and its pop, that use TMA although other pushes to their `async` ring cannot.
  }];
  let arguments = (ins Block_RingType:$ring, Block_Block:$tile, Optional<I1>:$shared,
                       UnitAttr:$by_tma);
  let assemblyFormat = "$ring `,` $tile (`shared` $shared^)? attr-dict `:` type($ring) `,` type($tile)";
  let hasVerifier = 1;
}

def Block_PopOp : Block_RingUseOp<"pop", [TypesMatchWith<"the result is the ring's tile", "ring",
    "result", "::llvm::cast<::mlir::block::RingType>($_self).getTile()">]> {
  let summary = "Waits for the ring's next tile";
  let arguments = (ins Block_RingType:$ring, UnitAttr:$by_tma);
  let results = (outs Block_Block:$result);
  let assemblyFormat = "$ring attr-dict `:` type($ring)";
}

def Block_ReleaseOp : Block_RingUseOp<"release"> {
  let summary = "Frees the slot of the oldest tile that was popped and not yet released";
  let description = "`paired` says whether the cluster's other block is running a program too.";
  let arguments = (ins Block_RingType:$ring, Optional<I1>:$paired);
  let assemblyFormat = "$ring (`paired` $paired^)? attr-dict `:` type($ring)";
}

def Block_NextTurnOp : Block_Op<"next_turn", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "The next of a launch's `count` turns that no block has taken, or a larger number";
  let description = [{
    Each block has the turn of its own number first, and runs this op once after each `turn`. It
    stands in both regions of a `block.specialize`, and gives both the same numbers.
  }];
  let arguments = (ins I32:$turn, I32:$count);
  let results = (outs I32:$result);
  let assemblyFormat = "$turn `of` $count attr-dict";
}

def Block_MeetOp : Block_Op<"meet", [MemoryEffects<[MemRead, MemWrite]>]> {
  let summary = "Waits until the other region of a `block.specialize` comes to a meeting too";
  let description = "Each side then sees what the other has stored before it.";
  let assemblyFormat = "attr-dict";
}

def Block_SpecializeOp : Block_Op<"specialize", [RecursiveMemoryEffects, SingleBlock,
                                                 NoRegionArguments]> {
  let summary = "Runs two regions at once: one on the kernel's warps, one on a few more";
  let description = [{
    It is the last op of its kernel. The regions communicate only through rings, turns and meetings.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntMinValue<1>, IntMaxValue<4>]>:$producer_warps);
  let regions = (region SizedRegion<1>:$consumer, SizedRegion<1>:$producer);
  let assemblyFormat = "`consumer` $consumer `producer` `warps` $producer_warps $producer attr-dict";
}

#endif // BLOCK_SCHEDULE_OPS_TD
