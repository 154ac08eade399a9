"""Makes a random kernel of ordinary linalg from a seed."""

import dataclasses
import random

import numpy as np
from compiler.fuzz.linalg import products, rewrites, shapes, structured
from compiler.fuzz.linalg.writer import ELEMENTS, Writer

import blockdsl
from blockdsl.mlir import ir
from blockdsl.mlir.passmanager import PassManager

# Seeds take these in turn for their last op.
FORMS = [
    products.contraction,
    structured.generic,
    structured.elementwise,
    shapes.extract_slice,
    structured.reduce,
    products.window,
    shapes.insert_slice,
    structured.inexact,
    structured.transpose,
    shapes.pad,
    products.contraction,
    structured.generic,
    structured.broadcast,
    shapes.concat,
    structured.map_,
    shapes.collapse,
    structured.argmax,
    shapes.expand,
    structured.select,
    shapes.from_elements,
    products.contraction,
    structured.generic,
    shapes.generate,
    structured.on_tensors,
    shapes.splat,
    shapes.insert,
    shapes.pack,
]
POISON = 111


@dataclasses.dataclass
class Program:
    seed: int
    theme: str
    source: str
    script: str | None  # runs before the passes
    passes: list
    options: dict
    inputs: list
    outputs: list

    is_edited = False
    tolerance = 1e-5  # Whole numbers are too small for this to hide a difference of 1.

    def __str__(self):
        return f"{self.source}{self.script or ''}// {self.theme}, {self.passes}, {self.options}"

    def expected(self):
        return {x.name: x.array.astype(ELEMENTS[x.element].numpy).ravel() for x in self.outputs}

    def rewritten(self, path):
        """The module. Its script goes in a file beside `path`."""
        passes = self.passes
        if self.script:
            (library := path.with_suffix(".mlir")).write_text(self.script)
            preload = f"transform-preload-library{{transform-library-paths={library}}}"
            passes = [preload, "transform-interpreter", *passes]
        with ir.Context():
            module = ir.Module.parse(self.source)
            PassManager.parse(f"builtin.module({','.join(passes)})").run(module.operation)
        return module

    def run(self, device, path):
        """Launches on torch's tensors on `device`, or on numpy's arrays if that is None."""
        inputs = [x.array.astype(ELEMENTS[x.element].numpy).ravel() for x in self.inputs]
        outputs = {name: np.full_like(array, POISON) for name, array in self.expected().items()}
        launch = blockdsl.compile(self.rewritten(path), **self.options)[(1,)]
        if device is None:
            launch(*inputs, *outputs.values(), 0)
            return outputs
        import torch  # slow, and the other routes do without it

        tensors = [
            torch.tensor(x.view(np.uint8), device=device).view(getattr(torch, x.dtype.name))
            for x in (*inputs, *outputs.values())
        ]
        launch(*tensors, 0)
        return {
            name: tensor.cpu().view(torch.uint8).numpy().view(array.dtype)
            for (name, array), tensor in zip(outputs.items(), tensors[len(inputs) :], strict=True)
        }

    def assemble(self, path):
        return blockdsl.compile(self.rewritten(path), "sm_90", **self.options)


def generate(seed):
    """The program of this seed, and its result."""
    generator = random.Random(seed)
    w = Writer(generator, generator.choice(["block", "linalg"]))
    forms = [
        *generator.choices(FORMS, k=generator.choice([0, 1, 1, 2, 3])),
        FORMS[seed % len(FORMS)],
    ]
    for form in forms:
        before = len(w.lines)
        while len(w.lines) == before:
            with w.attempt():
                form(w)
    program = Program(
        seed,
        f"{w.stage}: " + " ".join(form.__name__.rstrip("_") for form in forms),
        w.module(),
        rewrites.any_script(w),
        rewrites.any_passes(w),
        {"num_warps": generator.choice([1, 2, 3, 4, 4, 4, 8])},
        w.inputs,
        w.outputs,
    )
    return program, program.expected()
