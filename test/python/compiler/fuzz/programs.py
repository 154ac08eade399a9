"""Makes a random program from a seed, with its inputs and what numpy says it leaves in memory."""

import dataclasses
import random
import runpy

import numpy as np
import torch
from compiler.fuzz.expressions import Array
from compiler.fuzz.numpy_language import DTYPES, Pointer, Unsuitable, interpret
from compiler.fuzz.products import Products
from compiler.fuzz.statements import Statements

HEADER = "import blockdsl\nimport blockdsl.language as tl\n\n\n@blockdsl.jit\n"
MAX_SOURCE = 5000  # characters; longer kernels are slow to compile and hard to read


@dataclasses.dataclass
class Program:
    seed: int
    source: str
    arguments: dict
    grid: tuple
    options: dict

    def __str__(self):
        return f"{self.source}\n{self.arguments}\ngrid={self.grid}, {self.options}"

    def memory(self):
        """Inputs are small integers. Outputs start as larger ones, so a missing store shows."""
        arrays = {}
        for name, array in self.arguments.items():
            if isinstance(array, Array):
                low, high = (-3, 4) if array.is_input else (9, 14)
                generator = np.random.default_rng([self.seed, *name.encode()])
                values = generator.integers(low, high, array.size, np.int8)
                values = abs(values) if array.dtype.startswith("u") else values
                arrays[name] = values.astype(DTYPES[array.dtype])
        return arrays

    def bind(self, pointers):
        return [pointers.get(name, value) for name, value in self.arguments.items()]

    def expected(self):
        arrays = self.memory()
        pointers = {name: Pointer(x, self.arguments[name].origin) for name, x in arrays.items()}
        interpret(self.source, self.grid, self.bind(pointers))
        return arrays

    def run(self, device, path):
        """Launches the kernel from a file at `path`, and returns what is in memory afterwards."""
        path.write_text(HEADER + self.source)
        tensors = {
            name: torch.tensor(x.view(np.uint8), device=device).view(getattr(torch, x.dtype.name))
            for name, x in self.memory().items()
        }
        pointers = {name: x[self.arguments[name].origin :] for name, x in tensors.items()}
        runpy.run_path(str(path))["kernel"][self.grid](*self.bind(pointers), **self.options)
        return {
            name: x.view(torch.uint8).cpu().numpy().view(DTYPES[self.arguments[name].dtype])
            for name, x in tensors.items()
        }


def draft(seed, generator):
    pick = generator.choice
    if seed % 3 == 0:
        rows, warps = pick(
            [(64, 4)] * 4 + [(128, 8), (128, 4), (192, 12), (64, 8), (32, 2), (48, 3)]
        )
        writer = Products(generator, rows, (pick([1, 2, 3, 4]), pick([1, 1, 2, 3])))
        writer.write()
    else:
        warps = pick([1, 2, 4, 4, 8, generator.randint(1, 32)])
        grid = pick([1, 2, 3]), pick([1, 1, 2])
        writer = Statements(generator, min(512 * warps, 4096), grid)
        writer.assign()
        writer.statements(generator.randint(1, 3))
        writer.store_variables()
    options = {"num_warps": warps, "num_stages": generator.randint(1, 4)}
    return Program(seed, writer.source(), writer.arguments, writer.grid, options)


def generate(seed):
    """The first suitable program of this seed, and its result. Every third has loops of dots."""
    generator = random.Random(seed)
    while True:
        program = draft(seed, generator)
        if len(program.source) <= MAX_SOURCE:
            try:
                return program, program.expected()
            except Unsuitable:
                continue
