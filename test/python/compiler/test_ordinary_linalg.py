"""Linalg that the front end does not write: its spellings of a product, and what is refused."""

import numpy as np
import pytest
import torch
from compiler.tensors import assert_close, assert_equal, poison, randn, small

import blockdsl
import blockdsl.language as tl
from blockdsl.mlir import ir
from blockdsl.mlir.passmanager import PassManager

A, B, C = "tensor<64x32xf16>", "tensor<32x48xf16>", "tensor<64x48xf32>"
PARAMETERS = "%x: !block.ptr<f16>, %y: !block.ptr<f16>, %out: !block.ptr<f32>, %n: i32"


def kernel(body):
    """`body` starts on line 12, and computes %c from %a, %b and %zeros."""
    return f"""func.func @k({PARAMETERS}) {{
      %s1 = arith.constant 1 : i64
      %s32 = arith.constant 32 : i64
      %s48 = arith.constant 48 : i64
      %all = arith.constant 64 : i32
      %a = block.load_tile %x strides[%s32, %s1] limits[%all, %all] : !block.ptr<f16> -> {A}
      %b = block.load_tile %y strides[%s48, %s1] limits[%all, %all] : !block.ptr<f16> -> {B}
      %zero = arith.constant 0.0 : f32
      %empty = tensor.empty() : {C}
      %zeros = linalg.fill ins(%zero : f32) outs(%empty : {C}) -> {C}
      %size = arith.index_cast %n : i32 to index
      {body.strip()}
      block.store_tile %out, %c strides[%s48, %s1] limits[%all, %all] : !block.ptr<f32>, {C}
      return
    }}"""


def maps(loops, *operands):
    listed = (f"affine_map<({', '.join(loops)}) -> ({', '.join(axes)})>" for axes in operands)
    return f"indexing_maps = [{', '.join(listed)}]"


def generic(loops, body, result="mn"):
    kinds = ", ".join('"reduction"' if loop == "k" else '"parallel"' for loop in loops)
    return f"""%c = linalg.generic {{{maps(loops, "mk", "kn", result)}, iterator_types = [{kinds}]}}
        ins(%a, %b : {A}, {B}) outs(%zeros : {C}) {{
      ^bb0(%p: f16, %q: f16, %acc: f32):
        %lhs = arith.extf %p : f16 to f32
        %rhs = arith.extf %q : f16 to f32
        {body}
        linalg.yield %next : f32
      }} -> {C}"""


def after(passes, text):
    with ir.Context():
        module = ir.Module.parse(text)
        PassManager.parse(f"builtin.module({passes})").run(module.operation)
    return module


OPERANDS = f"ins(%a, %b : {A}, {B}) outs(%zeros : {C}) -> {C}"
SUM = "%term = arith.mulf %lhs, %rhs : f32\n%next = arith.addf %acc, %term : f32"
SPELLINGS = {
    "matmul": f"%c = linalg.matmul {OPERANDS}",
    "contract": f"%c = linalg.contract {maps('knm', 'mk', 'kn', 'mn')} {OPERANDS}",
    "generic": generic("mnk", SUM),
    "commuted": generic(
        "kmn", "%term = arith.mulf %rhs, %lhs : f32\n%next = arith.addf %term, %acc : f32"
    ),
    "transposed operand": f"""
      %e = tensor.empty() : tensor<48x32xf16>
      %t = linalg.transpose ins(%b : {B}) outs(%e : tensor<48x32xf16>) permutation = [1, 0]
      %c = linalg.matmul {maps("mnk", "mk", "nk", "mn")}
        ins(%a, %t : {A}, tensor<48x32xf16>) outs(%zeros : {C}) -> {C}""",
    "batch": f"""
      %p = tensor.expand_shape %a [[0, 1], [2]] output_shape [2, 32, 32]
        : {A} into tensor<2x32x32xf16>
      %e = tensor.empty() : tensor<2x32x48xf16>
      %q = linalg.broadcast ins(%b : {B}) outs(%e : tensor<2x32x48xf16>) dimensions = [0]
      %z = arith.constant dense<0.0> : tensor<2x32x48xf32>
      %r = linalg.batch_matmul ins(%p, %q : tensor<2x32x32xf16>, tensor<2x32x48xf16>)
        outs(%z : tensor<2x32x48xf32>) -> tensor<2x32x48xf32>
      %c = tensor.collapse_shape %r [[0, 1], [2]] : tensor<2x32x48xf32> into {C}""",
    "two reduced loops": f"""
      %p = tensor.expand_shape %a [[0], [1, 2]] output_shape [64, 4, 8]
        : {A} into tensor<64x4x8xf16>
      %q = tensor.expand_shape %b [[0, 1], [2]] output_shape [4, 8, 48]
        : {B} into tensor<4x8x48xf16>
      %c = linalg.contract {maps("mnkl", "mkl", "kln", "mn")}
        ins(%p, %q : tensor<64x4x8xf16>, tensor<4x8x48xf16>) outs(%zeros : {C}) -> {C}""",
    "convolution": f"""
      %p = tensor.expand_shape %a [[0, 1], [2]] output_shape [1, 64, 32]
        : {A} into tensor<1x64x32xf16>
      %q = tensor.expand_shape %b [[0, 1], [2]] output_shape [1, 32, 48]
        : {B} into tensor<1x32x48xf16>
      %z = arith.constant dense<0.0> : tensor<1x64x48xf32>
      %r = linalg.conv_1d_nwc_wcf ins(%p, %q : tensor<1x64x32xf16>, tensor<1x32x48xf16>)
        outs(%z : tensor<1x64x48xf32>) -> tensor<1x64x48xf32>
      %c = tensor.collapse_shape %r [[0, 1], [2]] : tensor<1x64x48xf32> into {C}""",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_product_reaches_tensor_cores_however_it_is_spelt(spelling, monkeypatch):
    monkeypatch.setenv("BLOCKDSL_EMULATE", "sm_90")
    a, b, out = small("cpu", 64, 32), small("cpu", 32, 48), poison("cpu", 64, 48, dtype=torch.float)
    launched = blockdsl.compile(kernel(SPELLINGS[spelling]))[(1,)](a, b, out, 0)
    assert_equal(out, a.float() @ b.float())
    assert "block.mma" in (text := launched.asm["layouts"]) and "block.mma fma" not in text


def test_a_reduction_that_cannot_be_reordered_runs_in_order(device):
    body = "%half = arith.constant 0.5 : f32\n%less = arith.mulf %acc, %half : f32\n"
    body += "%term = arith.mulf %lhs, %rhs : f32\n%next = arith.addf %less, %term : f32"
    a, b, out = small(device, 64, 32), small(device, 32, 48), poison(device, 64, 48).float()
    blockdsl.compile(kernel(generic("mnk", body)))[(1,)](a, b, out, 0)
    assert_close(out, a.float() * 0.5 ** torch.arange(31, -1, -1, device=device) @ b.float(), 1e-5)


def for_each_element(body):
    """`body` starts on line 12 too, and computes %next from %i and %j."""
    return f"""%c = tensor.generate {{ ^bb0(%i: index, %j: index): {body}
        tensor.yield %next : f32
      }} : {C}"""


EDGES = {
    "a stride of 0": (
        f"""%row = arith.constant dense<5.0> : tensor<1x48xf32>
        %c = tensor.insert_slice %row into %zeros[2, 0] [1, 48] [0, 1]
          : tensor<1x48xf32> into {C}""",
        lambda i, j: 5 * (i == 2),
    ),
    "clampf and fpowi": (
        for_each_element("""%k = arith.index_cast %j : index to i32
          %f = arith.sitofp %k : i32 to f32
          %top = arith.constant 4.0 : f32
          %low = math.clampf %f to [%zero, %top] : f32
          %next = math.fpowi %low, %n : f32, i32"""),
        lambda i, j: np.minimum(j, 4) ** 3,
    ),
}


@pytest.mark.parametrize("name", EDGES)
def test_forms_that_the_fuzzer_does_not_write(device, name):
    body, element = EDGES[name]
    a, out = small(device, 64, 32), poison(device, 64, 48, dtype=torch.float)
    blockdsl.compile(kernel(body))[(1,)](a, a, out, 3)
    np.testing.assert_allclose(out.cpu(), np.fromfunction(element, (64, 48)), 1e-5)


REFUSED = {
    "in a branch or a loop": for_each_element(
        f"%next = scf.for %k = %i to %j step %size iter_args(%s = %zero) -> f32 {{ "
        f"%e = tensor.extract %a[%i, %k] : {A}\n%w = arith.extf %e : f16 to f32\n"
        "scf.yield %w : f32 }"
    ),
    "'tensor.generate' op has side effects": for_each_element(
        "%next = block.load %out : !block.ptr<f32> -> f32"
    ),
    "must stand outside": for_each_element(
        "%p = block.program_id 0\n%next = arith.sitofp %p : i32 to f32"
    ),
    "'math.ipowi' op has no lowering": for_each_element(
        "%p = math.ipowi %n, %n : i32\n%next = arith.sitofp %p : i32 to f32"
    ),
    "shape is not known": f"""
      %d = tensor.empty(%size) : tensor<?xf32>
      %f = linalg.fill ins(%zero : f32) outs(%d : tensor<?xf32>) -> tensor<?xf32>
      %s = tensor.from_elements %zero : tensor<f32>
      %r = linalg.reduce {{ arith.addf }} ins(%f : tensor<?xf32>) outs(%s : tensor<f32>)
        dimensions = [0]
      %e = tensor.extract %r[] : tensor<f32>
      %c = tensor.splat %e : {C}""",
    "side effects": generic("mnk", f'{SUM}\nblock.print "here"'),
    "more than permute": f"""
      %c = linalg.generic {{{maps("mk", "mk", ["m", "k + 1"])},
          iterator_types = ["parallel", "parallel"]}} ins(%a : {A}) outs(%zeros : {C}) {{
      ^bb0(%p: f16, %o: f32):
        %next = arith.extf %p : f16 to f32
        linalg.yield %next : f32
      }} -> {C}""",
}


@pytest.mark.parametrize("target", ["cpu", "sm_90"])
@pytest.mark.parametrize("reason", REFUSED)
def test_what_is_not_accepted_gets_an_error_at_its_op(reason, target, tmp_path):
    (path := tmp_path / "a.mlir").write_text(kernel(REFUSED[reason]))
    with pytest.raises(blockdsl.CompilationError, match=reason) as caught:
        blockdsl.compile(path, target)
    assert (caught.value.filename, caught.value.lineno) == (str(path), 12)


def test_a_mistake_that_upstreams_verifier_asserts_against_gets_an_error(tmp_path):
    (path := tmp_path / "a.mlir").write_text(
        text := kernel(SPELLINGS["batch"].replace("%r [[0, 1]", "%r [[0, -1]"))
    )
    for source in text, path:
        with pytest.raises(blockdsl.CompilationError, match="crash on this module"):
            blockdsl.compile(source)


@blockdsl.jit
def attention(q, k, v, out, n):
    m, d = tl.program_id(0) * 64 + tl.arange(0, 64), tl.arange(0, 32)
    queries = tl.load(q + m[:, None] * 32 + d)
    top, total = tl.full((64,), -1e9, tl.float32), tl.zeros((64,), tl.float32)
    acc = tl.zeros((64, 32), tl.float32)
    for start in range(0, n, 32):
        j = start + tl.arange(0, 32)
        keys = tl.load(k + j[:, None] * 32 + d, j[:, None] < n)
        scores = tl.where(j < n, tl.dot(queries, keys.T), -1e9)
        higher = tl.maximum(top, tl.max(scores, 1))
        weights, scale = tl.exp(scores - higher[:, None]), tl.exp(top - higher)
        values = tl.load(v + j[:, None] * 32 + d, j[:, None] < n)
        acc = tl.dot(weights.to(tl.float16), values, acc * scale[:, None])
        top, total = higher, total * scale + tl.sum(weights, 1)
    tl.store(out + m[:, None] * 32 + d, acc / total[:, None])


def tiling(op, how, results):
    return f"""module attributes {{transform.with_named_sequence}} {{
      transform.named_sequence @__transform_main(%root: !transform.any_op {{transform.readonly}}) {{
        %ops = transform.structured.match ops{{["{op}"]}} in %root
          : (!transform.any_op) -> !transform.any_op
        %tiled:{results} = transform.structured.{how}
          : (!transform.any_op) -> ({", ".join(["!transform.any_op"] * results)})
        transform.yield
      }}
    }}"""


UPSTREAM = {
    "generalised": "linalg-generalize-named-ops",
    "specialised": "linalg-generalize-named-ops,linalg-specialize-generic-ops",
    "fused": "linalg-generalize-named-ops,linalg-fuse-elementwise-ops,linalg-fold-unit-extent-dims",
    "tiled": tiling("linalg.contract", "tile_using_for %ops tile_sizes [32, 0, 16]", 3),
    "unevenly": tiling("linalg.contract", "tile_using_for %ops tile_sizes [48]", 2),
    "padded": tiling(
        "linalg.contract",
        "pad %ops pad_to_multiple_of [48] "
        "{padding_values = [0.0 : f16, 0.0 : f16, 0.0 : f32], padding_dimensions = [0]}",
        3,
    ),
    "in parallel": tiling("linalg.reduce", "tile_using_forall %ops tile_sizes [48]", 2),
}


@pytest.mark.parametrize("change", UPSTREAM)
def test_attention_survives_upstream(device, change, tmp_path):
    q, k, v = (randn(device, rows, 32) for rows in (128, 40, 40))
    out, passes = poison(device, 128, 32), UPSTREAM[change]
    if "transform." in passes:
        (script := tmp_path / "script.mlir").write_text(passes)
        passes = f"transform-preload-library{{transform-library-paths={script}}}"
        passes += ",transform-interpreter"
    text = attention.compile(q, k, v, out, 40).asm["linalg"]
    module = after(passes, text)
    assert str(module) != str(after("", text))
    launched = blockdsl.compile(module)[(2,)](q, k, v, out, 40)
    assert_close(out, (q.float() @ k.float().T).softmax(1) @ v.float())
    assert launched.target == "cpu" or "block.mma fma" not in launched.asm["layouts"]


def test_a_dense_constant_counts_as_no_array_of_a_checked_launch(monkeypatch):
    numbers = np.arange(64 * 48, dtype="f").reshape(64, 48)
    compiled = blockdsl.compile(kernel(f"%c = arith.constant dense<{numbers.tolist()}> : {C}"))
    monkeypatch.setenv("BLOCKDSL_CHECK", "1")
    a, out = np.zeros(64 * 48, "e"), np.full_like(numbers, np.nan)
    compiled[(1,)](a, a, out, 0)
    np.testing.assert_array_equal(out, numbers)
    with pytest.raises(blockdsl.CheckError, match="stores"):
        compiled[(1,)](a, a, out[:63].copy(), 0)
