"""Random chains of reshape, permute, broadcast, reduce and dot, against numpy.

BLOCKDSL_TEST_CHAINS sets how many chains run. Values are small integers, so every result is exact.
"""

import math
import os
import random
import runpy

import numpy as np
import pytest
import torch

CHAINS = int(os.environ.get("BLOCKDSL_TEST_CHAINS", "40"))
EXTENTS = [1, 2, 3, 3, 4, 5, 5, 7, 8, 9, 12, 16, 17, 24, 32, 33, 40, 64, 80]
MAX_RANK, MAX_ELEMENTS = 5, 6000
# float16 and tf32 hold every integer up to here.
EXACT_OPERAND = 2048


class Chain:
    """Writes a kernel a line at a time, and keeps in `value` what its `x` must hold."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.inputs, self.lines = [], []
        self.value = self.load("x", self.shape(self.random.randint(1, MAX_RANK), MAX_ELEMENTS))
        steps = [self.reshape, self.permute, self.broadcast, self.reduce, self.dot]
        wanted = len(self.lines) + self.random.randint(2, 7)
        while len(self.lines) < wanted:
            self.random.choice(steps)()
        self.lines.append(f"tl.store(out + {offsets(self.value.shape)}, x)")

    def source(self):
        parameters = "".join(f"in{i}, " for i in range(len(self.inputs)))
        body = "".join(f"    {line}\n" for line in self.lines)
        imports = "import blockdsl\nimport blockdsl.language as tl\n"
        return f"{imports}@blockdsl.jit\ndef chain({parameters}out):\n{body}"

    def extent(self, limit):
        return self.random.choice([extent for extent in EXTENTS if extent <= max(limit, 1)])

    def shape(self, rank, limit):
        extents = []
        for _ in range(rank):
            extents.append(self.extent(limit // math.prod(extents)))
        return tuple(self.random.sample(extents, rank))

    def load(self, name, shape):
        value = np.random.default_rng(self.random.getrandbits(32)).integers(-3, 4, shape)
        self.lines.append(f"{name} = tl.load(in{len(self.inputs)} + {offsets(shape)})")
        self.inputs.append(value)
        return value

    def assign(self, expression, value):
        self.lines.append(f"x = {expression}")
        self.value = value

    def reshape(self):
        shape, rest = [1] * self.random.randint(1, MAX_RANK), self.value.size
        for prime in range(2, max(EXTENTS)):
            while rest % prime == 0:
                shape[self.random.randrange(len(shape))] *= prime
                rest //= prime
        self.assign(f"tl.reshape(x, {tuple(shape)})", self.value.reshape(shape))

    def permute(self):
        if self.value.ndim > 1:
            order = tuple(self.random.sample(range(self.value.ndim), self.value.ndim))
            self.assign(f"tl.permute(x, {order})", self.value.transpose(order))

    def broadcast(self):
        if self.value.ndim == MAX_RANK:
            return
        axis, extent = self.random.randint(0, self.value.ndim), self.extent(self.room())
        expanded = np.expand_dims(self.value, axis)
        shape = (*expanded.shape[:axis], extent, *expanded.shape[axis + 1 :])
        value = np.broadcast_to(expanded, shape)
        self.assign(f"tl.broadcast_to(tl.expand_dims(x, {axis}), {shape})", value)
        other = self.load("y", tuple(self.random.choice([1, each]) for each in shape))
        self.assign("x + y", value + other)

    def reduce(self):
        name = self.random.choice(["sum", "max", "min"])
        axis = self.random.randrange(self.value.ndim)
        keep = self.value.ndim == 1 or self.random.random() < 0.3
        if np.abs(self.value).sum(axis).max() < 2**24:
            value = getattr(self.value, name)(axis, keepdims=keep)
            self.assign(f"tl.{name}(x, {axis}, keep_dims={keep})", value)

    def dot(self):
        if self.value.ndim not in (2, 3) or np.abs(self.value).max() > EXACT_OPERAND:
            return
        *batch, m, k = self.value.shape
        dtype = self.random.choice(["tl.float16", "tl.float32"])
        if max(m, k) > 128:
            return
        extent = self.extent(MAX_ELEMENTS // (math.prod(batch) * max(m, k)))
        if self.random.random() < 0.5:
            value = self.value @ self.load("y", (*batch, k, extent))
            self.assign(f"tl.dot(x.to({dtype}), y.to({dtype}))", value)
        else:
            value = self.load("y", (*batch, extent, m)) @ self.value
            self.assign(f"tl.dot(y.to({dtype}), x.to({dtype}))", value)

    def room(self):
        return MAX_ELEMENTS // self.value.size


def offsets(shape):
    terms = []
    for axis, extent in enumerate(shape):
        index = ", ".join(":" if other == axis else "None" for other in range(len(shape)))
        terms.append(f"tl.arange(0, {extent})[{index}] * {math.prod(shape[axis + 1 :])}")
    return " + ".join(terms)


@pytest.mark.parametrize("seed", range(CHAINS))
def test_chain_matches_numpy(device, seed, tmp_path):
    chain, path = Chain(seed), tmp_path / "chain.py"
    num_warps = chain.random.randint(1, 8)
    path.write_text(chain.source())
    print(f"{chain.source()}num_warps={num_warps}")
    inputs = [torch.tensor(value, dtype=torch.float32, device=device) for value in chain.inputs]
    out = torch.full(chain.value.shape, float("nan"), device=device)
    runpy.run_path(str(path))["chain"][(1,)](*inputs, out, schedule={"warps": num_warps})
    np.testing.assert_array_equal(out.cpu().numpy(), chain.value)
