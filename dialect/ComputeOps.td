// Ops that compute what `arith` and `math` cannot, and a program's view of its grid.

#ifndef BLOCK_COMPUTE_OPS_TD
#define BLOCK_COMPUTE_OPS_TD

include "dialect/Base.td"

class Block_GridOp<string mnemonic> : Block_Op<mnemonic, [Pure]> {
  let arguments = (ins ConfinedAttr<I64Attr, [IntMinValue<0>, IntMaxValue<2>]>:$axis);
  let results = (outs I32:$result);
  let assemblyFormat = "$axis attr-dict";
}

def Block_ProgramIdOp : Block_GridOp<"program_id"> {
  let summary = "This program's coordinate along an axis of the grid";
}

def Block_NumProgramsOp : Block_GridOp<"num_programs"> {
  let summary = "The grid's extent along an axis";
}

def Block_DotOp : Block_Op<"dot", [Pure, AllTypesMatch<["acc", "result"]>]> {
  let summary = "A matrix product of any M, N and K, added to an accumulator";
  let description = [{
    The operands are matrices, or batches of them with one leading axis. Floats of up to 32 bits
    accumulate in `f32`, `f64` in `f64`, and integers, read as signed, in `i32` or `i64`. The two
    operands share an element type, except that the 8-bit floats may be mixed.

    Tensor cores may add the products of 8-bit floats with about 14 bits. With `max_imprecise`, they
    add at most that many along K in this way, but at least one instruction's, before a sum in `f32`.

    ```mlir
    %d = block.dot %a, %b, %c ieee : tensor<3x7xf16>, tensor<7x5xf16> -> tensor<3x5xf32>
    ```
  }];
  let arguments = (ins Block_Block:$lhs, Block_Block:$rhs, Block_Block:$acc,
                       Block_Precision:$precision,
                       OptionalAttr<ConfinedAttr<I64Attr, [IntNonNegative]>>:$max_imprecise);
  let results = (outs Block_Block:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs `,` $acc $precision attr-dict `:` type($lhs) `,` type($rhs) `->` type($result)
  }];
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

class Block_CombiningOp<string mnemonic, dag attributes = (ins), string syntax = "">
    : Block_Op<mnemonic, [RecursiveMemoryEffects, SingleBlock]> {
  let arguments = !con((ins Variadic<Block_Block>:$sources, I64Attr:$axis), attributes);
  let results = (outs Variadic<Block_Value>:$results);
  let regions = (region SizedRegion<1>:$combiner);
  let assemblyFormat = "$sources `axis` $axis " # syntax #
      " $combiner attr-dict `:` type($sources) `->` type($results)";
  let hasRegionVerifier = 1;
}

def Block_ReduceOp : Block_CombiningOp<"reduce"> {
  let summary = "Combines the elements along one axis, which the result lacks";
  let description = [{
    With N sources of one shape, the combiner takes two groups of N scalars and yields one. It must
    be associative and commutative, and touch no memory. Reducing rank 1 gives scalars.

    ```mlir
    %sum = block.reduce %x axis 1 {
    ^bb0(%a: f32, %b: f32):
      %c = arith.addf %a, %b : f32
      block.yield %c : f32
    } : tensor<5x56xf32> -> tensor<5xf32>
    ```
  }];
}

def Block_ScanOp : Block_CombiningOp<"scan", (ins UnitAttr:$reverse), "(`reverse` $reverse^)?"> {
  let summary = "The inclusive running combination along one axis";
  let description = [{
    The combiner is as for `block.reduce`, but need not be commutative: its first group comes
    earlier in the scan's direction.
  }];
}

def Block_YieldOp : Block_Op<"yield", [Pure, Terminator,
                                       ParentOneOf<["ReduceOp", "ScanOp", "SpecializeOp"]>]> {
  let summary = "Ends a region, with the combiner's results if it has any";
  let arguments = (ins Variadic<AnyType>:$values);
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

def Block_ExternOp : Block_Op<"extern", [Pure, Elementwise]> {
  let summary = "Applies a pure library function to each element";
  let description = [{
    `device` names a function of NVIDIA's libdevice, and `host` its equal in the C math library.

    ```mlir
    %y = block.extern "__nv_j0f" host "j0f" (%x) : (tensor<8xf32>) -> tensor<8xf32>
    ```
  }];
  let arguments = (ins StrAttr:$device, StrAttr:$host, Variadic<Block_Numbers>:$inputs);
  let results = (outs Block_Numbers:$result);
  let assemblyFormat = [{
    $device `host` $host ` ` `(` $inputs `)` attr-dict `:` functional-type($inputs, $result)
  }];
}

def Block_InlinePtxOp : Block_Op<"inline_ptx",
    [Elementwise, DeclareOpInterfaceMethods<MemoryEffectsOpInterface>]> {
  let summary = "Runs PTX for each element; GPU only";
  let description = [{
    The text and the constraints follow LLVM's inline assembly: results are numbered first.

    ```mlir
    %y = block.inline_ptx pure "popc.b32 $0, $1;", "=r,r" (%x) : (tensor<8xi32>) -> tensor<8xi32>
    ```
  }];
  let arguments = (ins StrAttr:$text, StrAttr:$constraints, Variadic<Block_Numbers>:$inputs,
                       UnitAttr:$pure);
  let results = (outs Variadic<Block_Numbers>:$results);
  let assemblyFormat = [{
    (`pure` $pure^)? $text `,` $constraints ` ` `(` $inputs `)` attr-dict `:`
    functional-type($inputs, $results)
  }];
  let hasVerifier = 1;
}

def Block_MultipleOfOp : Block_Op<"multiple_of", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Promises that a scalar is a multiple of a constant (of bytes, for a pointer)";
  let arguments = (ins Block_Element:$source, ConfinedAttr<I64Attr, [IntPositive]>:$factor);
  let results = (outs Block_Element:$result);
  let assemblyFormat = "$source `,` $factor attr-dict `:` type($source)";
}

def Block_PromiseOp : Block_Op<"promise", [Pure, AllTypesMatch<["source", "result"]>]> {
  let summary = "Promises how a block of integers or pointers runs along each axis";
  let description = [{
    Cut an axis into runs of `contiguous` elements: each run counts up by one element. Cut it into
    runs of `constant`: each has equal elements. The longest runs that are promised or proved to
    count up start at a multiple of `multiple`, in bytes for pointers. If no axis counts up, all
    elements are such multiples.

    ```mlir
    %q = block.promise %p multiple [1, 16] contiguous [1, 64] constant [1, 1] : tensor<8x64x!block.ptr<f16>>
    ```
  }];
  let arguments = (ins Block_Block:$source, DenseI64ArrayAttr:$multiple,
                       DenseI64ArrayAttr:$contiguous, DenseI64ArrayAttr:$constant);
  let results = (outs Block_Block:$result);
  let assemblyFormat = [{
    $source `multiple` $multiple `contiguous` $contiguous `constant` $constant attr-dict `:`
    type($source)
  }];
  let hasVerifier = 1;
}

def Block_AssumeOp : Block_Op<"assume"> {
  let summary = "Promises that every element is true";
  let arguments = (ins Block_Bools:$condition);
  let assemblyFormat = "$condition attr-dict `:` type($condition)";
}

def Block_AsSignedOp : Block_Op<"as_signed", [Pure, Elementwise,
                                              AllTypesMatch<["source", "result"]>]> {
  let summary = "Reads the bits of unsigned integers as signed ones";
  let description = [{
    The arithmetic that computes `source` wraps, even if the result feeds an address.

    ```mlir
    %offsets = block.as_signed %hashes : tensor<80xi32>
    ```
  }];
  let arguments = (ins Block_Integers:$source);
  let results = (outs Block_Integers:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
}

def Block_PrintOp : Block_Op<"print", [MemoryEffects<[MemWrite]>]> {
  let summary = "Prints once for each element";
  let description = [{
    `format` is C's, with one conversion for each value. The values are all scalars or all blocks
    of one shape, of `i32`, `i64` or `f64`.

    ```mlir
    block.print "x[%d] = %f\n" (%i, %x) : tensor<8xi32>, tensor<8xf64>
    ```
  }];
  let arguments = (ins StrAttr:$format, Variadic<Block_Numbers>:$values);
  let assemblyFormat = "$format (` ` `(` $values^ `)` `:` type($values))? attr-dict";
  let hasVerifier = 1;
}

def Block_AssertOp : Block_Op<"assert", [MemoryEffects<[MemWrite]>]> {
  let summary = "Stops the launch with a message unless every element is true";
  let arguments = (ins Block_Bools:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict `:` type($condition)";
}

def Block_HistogramOp : Block_Op<"histogram", [Pure]> {
  let summary = "Counts how often each of the result's positions occurs among the elements";
  let description = [{
    Any other number is left out.

    ```mlir
    %counts = block.histogram %x : tensor<4x80xi32> -> tensor<10xi32>
    ```
  }];
  let arguments = (ins Block_Block:$source);
  let results = (outs Block_Block:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
}

#endif // BLOCK_COMPUTE_OPS_TD
