"""Runs a `@jit` function as a kernel, and checks the types, shapes and values of its results."""

import math
import runpy

import numpy
import torch

import blockdsl
import blockdsl.language as tl
from blockdsl._mlir import ir
from blockdsl.frontend import Argument, Options, build_module


@blockdsl.jit
def dense(SHAPE: tl.constexpr):
    """The offsets of a row-major block, as a sum over its axes."""
    offsets = 0
    for axis in tl.static_range(len(SHAPE)):
        index = [slice(None) if other == axis else None for other in range(len(SHAPE))]
        offsets = offsets * SHAPE[axis] + tl.arange(0, SHAPE[axis])[index]
    return offsets


@blockdsl.jit
def apply(
    inputs,
    outputs,
    FUNCTION: tl.constexpr,
    INPUT_SHAPES: tl.constexpr,
    OUTPUT_SHAPES: tl.constexpr,
    CONSTANTS: tl.constexpr,
):
    blocks = [tl.load(inputs[i] + dense(INPUT_SHAPES[i])) for i in range(len(inputs))]
    results = FUNCTION(*blocks, *CONSTANTS)
    if not isinstance(results, tuple):
        results = (results,)
    tl.static_assert(len(results) == len(outputs))
    for i in tl.static_range(len(outputs)):
        want = tl.zeros(OUTPUT_SHAPES[i], outputs[i].dtype.element_ty)
        tl.static_assert(results[i].type == want.type, f"result {i}: {results[i]}, not {want.type}")
        tl.store(outputs[i] + dense(OUTPUT_SHAPES[i]), results[i])


def as_torch(value):
    if isinstance(value, numpy.ndarray | numpy.generic):
        return torch.from_numpy(numpy.array(value, order="C"))
    return value.contiguous()


def poisoned(*shape, dtype=torch.float32, device="cpu"):
    """Memory that no right result leaves unchanged."""
    if dtype.is_floating_point:
        return torch.full(shape, math.nan).to(device, dtype)
    count = math.prod(shape) * dtype.itemsize
    return torch.full((count,), 0x5B, dtype=torch.uint8).view(dtype).reshape(shape).to(device)


def normal(*shape, dtype=torch.float32):
    return torch.randn(shape).to(dtype)


def integers(*shape, low=-100, high=100, dtype=torch.int32):
    return torch.randint(low, high, shape).to(dtype)


def i32(value):
    return torch.as_tensor(value).to(torch.int32)


def assert_matches(got, want, tolerance=0.0, label=""):
    """Floats may differ by `tolerance`, absolutely or relatively. NaN equals NaN."""
    got, want = got.cpu(), as_torch(want).cpu()
    if got.is_floating_point():
        numpy.testing.assert_allclose(
            got.double().numpy(), want.double().numpy(), tolerance, tolerance, err_msg=label
        )
    else:
        got = got.view(torch.uint8) if got.dtype == torch.bool else got
        numpy.testing.assert_array_equal(got.numpy(), want.numpy(), err_msg=label)


def run(device, function, inputs, like, constants=(), **options):
    """The results of `function`, which must have the types and shapes of `like`."""
    inputs = tuple(as_torch(value).to(device) for value in inputs)
    like = [as_torch(value) for value in like]
    outputs = tuple(poisoned(*x.shape, dtype=x.dtype, device=device) for x in like)
    shapes = [tuple(tuple(x.shape) for x in group) for group in (inputs, outputs)]
    apply[(1,)](inputs, outputs, function, *shapes, tuple(constants), **options)
    return [output.cpu() for output in outputs]


def check(device, function, inputs, expected, constants=(), tolerance=0.0, **options):
    outputs = run(device, function, inputs, expected, constants, **options)
    for place, (got, want) in enumerate(zip(outputs, expected, strict=True)):
        assert_matches(got, want, tolerance, f"result {place}")


def translate(kernel, *arguments, **options):
    """The front end's module for `kernel`. A dtype among `arguments` is a run-time argument."""
    arguments = [Argument(x) if isinstance(x, tl.dtype) else x for x in arguments]
    names = [parameter.name for parameter in kernel.parameters]
    bound = dict(zip(names, arguments, strict=True))
    return build_module(kernel, bound, ir.Context(), Options(**options))


def import_file(path, content):
    """Writes a module, given as text or bytes, and runs it."""
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return runpy.run_path(str(path))
