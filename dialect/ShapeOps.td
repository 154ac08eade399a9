// Ops that make blocks and rearrange their elements.

#ifndef BLOCK_SHAPE_OPS_TD
#define BLOCK_SHAPE_OPS_TD

include "dialect/Base.td"

def Block_ArangeOp : Block_Op<"arange", [Pure]> {
  let summary = "Consecutive integers from zero";
  let description = [{
    ```mlir
    %i = block.arange : tensor<80xi32>
    ```
  }];
  let results = (outs Block_Block:$result);
  let assemblyFormat = "attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Block_SplatOp : Block_Op<"splat", [Pure, TypesMatchWith<"the source is an element of the result",
    "result", "source", "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "A block whose elements all equal one scalar";
  let description = [{
    ```mlir
    %p = block.splat %base : tensor<4x80x!block.ptr<f16>>
    ```
  }];
  let arguments = (ins Block_Element:$source);
  let results = (outs Block_Block:$result);
  let assemblyFormat = "$source attr-dict `:` type($result)";
  let hasFolder = 1;
}

class Block_RearrangeOp<string mnemonic, dag attributes = (ins), string syntax = "">
    : Block_Op<mnemonic, [Pure, SameOperandsAndResultElementType]> {
  let arguments = !con((ins Block_Block:$source), attributes);
  let results = (outs Block_Block:$result);
  let assemblyFormat = "$source " # syntax # " attr-dict `:` type($source) `->` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
  let hasCanonicalizeMethod = 1;
}

def Block_BroadcastOp : Block_RearrangeOp<"broadcast"> {
  let summary = "Repeats a block along its axes of extent 1";
  let description = [{
    ```mlir
    %y = block.broadcast %x : tensor<3x1xf32> -> tensor<3x80xf32>
    ```
  }];
}

def Block_ExpandDimsOp : Block_RearrangeOp<"expand_dims", (ins I64Attr:$axis), "`axis` $axis"> {
  let summary = "Inserts an axis of extent 1";
  let description = [{
    ```mlir
    %y = block.expand_dims %x axis 1 : tensor<3xf32> -> tensor<3x1xf32>
    ```
  }];
}

def Block_ReshapeOp : Block_RearrangeOp<"reshape"> {
  let summary = "The same elements in row-major order, in a shape of any rank";
  let description = [{
    ```mlir
    %y = block.reshape %x : tensor<12x80xf32> -> tensor<5x3x64xf32>
    ```
  }];
}

def Block_PermuteOp : Block_RearrangeOp<"permute", (ins DenseI64ArrayAttr:$order), "$order"> {
  let summary = "Reorders axes: axis i of the result is axis `order[i]` of the source";
  let description = [{
    ```mlir
    %y = block.permute %x [1, 0, 2] : tensor<20x3x40xf32> -> tensor<3x20x40xf32>
    ```
  }];
}

def Block_SliceOp : Block_RearrangeOp<"slice",
    (ins DenseI64ArrayAttr:$starts, DenseI64ArrayAttr:$steps), "`starts` $starts `steps` $steps"> {
  let summary = "Evenly spaced elements along each axis";
  let description = [{
    Element i along an axis is the source's element `start + i * step`. A step may be negative.

    ```mlir
    %y = block.slice %x starts [8, 0] steps [1, 2] : tensor<32x8xf32> -> tensor<16x4xf32>
    ```
  }];
}

def Block_ConcatOp : Block_Op<"concat", [Pure, SameOperandsAndResultElementType]> {
  let summary = "Joins blocks, in order, along one axis";
  let description = [{
    ```mlir
    %z = block.concat %x, %y axis 0 : tensor<3x8xf32>, tensor<2x8xf32> -> tensor<5x8xf32>
    ```
  }];
  let arguments = (ins Variadic<Block_Block>:$sources, I64Attr:$axis);
  let results = (outs Block_Block:$result);
  let assemblyFormat = "$sources `axis` $axis attr-dict `:` type($sources) `->` type($result)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

def Block_GatherOp : Block_Op<"gather", [Pure]> {
  let summary = "Picks elements along one axis by run-time indices";
  let description = [{
    The result has the shape of `indices`, which equals the source's on every other axis. An index
    outside the axis is clamped to it.

    ```mlir
    %y = block.gather %x[%i] axis 1 : tensor<4x80xf32>, tensor<4x7xi32> -> tensor<4x7xf32>
    ```
  }];
  let arguments = (ins Block_Block:$source, Block_Block:$indices, I64Attr:$axis);
  let results = (outs Block_Block:$result);
  let assemblyFormat = [{
    $source `[` $indices `]` `axis` $axis attr-dict `:` type($source) `,` type($indices) `->`
    type($result)
  }];
  let hasVerifier = 1;
}

def Block_ItemOp : Block_Op<"item", [Pure, TypesMatchWith<"the result is an element of the source",
    "source", "result", "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "The only element of a block, as a scalar";
  let description = [{
    ```mlir
    %s = block.item %x : tensor<1x1xf32>
    ```
  }];
  let arguments = (ins Block_Block:$source);
  let results = (outs Block_Element:$result);
  let assemblyFormat = "$source attr-dict `:` type($source)";
  let hasVerifier = 1;
  let hasFolder = 1;
}

#endif // BLOCK_SHAPE_OPS_TD
