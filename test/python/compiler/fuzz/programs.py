"""A kernel and its launches: what numpy says they leave in memory, and what blockdsl leaves."""

import dataclasses
import functools
import re
from typing import NamedTuple

import numpy as np
from compiler.fuzz.arguments import Array, Constant, Role
from compiler.fuzz.constants import PLACE
from compiler.fuzz.numpy_language import interpret
from compiler.fuzz.numpy_memory import Memory, Pointer
from compiler.fuzz.numpy_values import DTYPES, first_that_holds

import blockdsl

IMPORTS = "import blockdsl\nimport blockdsl.language as tl\n"
ASSEMBLED = ["sm_90", "sm_80", "sm_90", "sm_120"]
REFUSAL = re.compile("cannot have that schedule|cannot merge (programs|iterations)")


@functools.lru_cache(maxsize=64)
def contents(seed, name, dtype, size, role):
    """The bytes that an array starts with."""
    if role is Role.NUMBERS:
        return np.array(role.value, DTYPES[dtype]).view(np.uint8)
    generator = np.random.default_rng([seed, *name.encode()])
    values = generator.integers(role.value.start, role.value.stop, size, np.int8)
    values = abs(values) if dtype.startswith("u") else values
    return values.astype(DTYPES[dtype]).view(np.uint8)


class Launch(NamedTuple):
    arguments: dict
    setting: int = 0  # the number at PLACE in the source

    def owners(self):
        """The arrays that have memory of their own."""
        return {n: x for n, x in self.arguments.items() if isinstance(x, Array) and not x.owner}

    def bind(self, memories, view, scalar=int):
        """The arguments, where `view(memory, array)` makes each pointer."""

        def bound(name, value):
            if isinstance(value, Array):
                return view(memories[value.owner or name], value)
            return int(value) if isinstance(value, Constant) else scalar(value)

        return [bound(*item) for item in self.arguments.items()]


def numpy_view(memory, array):
    return memory.view(DTYPES[array.dtype])[array.origin :]


@dataclasses.dataclass
class Program:
    """Each launch starts from fresh memory. Results are arrays, named for launch and argument."""

    seed: int
    theme: str
    source: str
    grid: tuple
    options: dict
    launches: list
    rebinds: bool = False  # whether the setting changes in the global SETTING, or in the file
    is_wide: bool = False  # whether an unused array, `vast`, makes offsets take 64 bits

    tolerance = 0

    def __str__(self):
        launches = "".join(f"{launch}\n" for launch in self.launches)
        options = self.options | {"is_wide": self.is_wide}
        return f"{self.source}\n{launches}{self.theme}, grid={self.grid}, {options}"

    @property
    def is_edited(self):
        return PLACE in self.source and not self.rebinds

    def text(self, launch):
        return self.source.replace(PLACE, str(launch.setting))

    def memories(self, launch):
        return {
            name: contents(self.seed, name, array.dtype, array.size, array.role).copy()
            for name, array in launch.owners().items()
        }

    def results(self, perform):
        """`perform(launch, memories)` leaves its outcome in `memories`."""
        results = {}
        for number, launch in enumerate(self.launches, 1):
            memories = self.memories(launch)
            perform(launch, memories)
            for name, array in launch.owners().items():
                results[f"{name} after launch {number}"] = memories[name].view(DTYPES[array.dtype])
        return results

    def expected(self):
        def perform(launch, memories):
            # Inputs are never written, and programs share outputs only through atomics.
            memories = {
                name: Memory(memories[name], watched=array.role in (Role.WORKSPACE, Role.COUNTS))
                for name, array in launch.owners().items()
            }
            arguments = launch.bind(
                memories,
                lambda memory, array: Pointer(memory, DTYPES[array.dtype], array.origin),
                lambda value: first_that_holds(value, np.int32, np.int64),
            )
            interpret(self.text(launch), self.grid, arguments)

        return self.results(perform)

    def define(self, launch, path):
        """Writes the kernel to a file at `path`, and returns that file's globals."""
        text, scope = IMPORTS + self.text(launch), {"__name__": path.stem}
        if self.is_wide:
            text = text.replace("def kernel(", "def kernel(vast, ")
        path.write_text(text)
        exec(compile(text, path, "exec"), scope)
        return scope

    def vast(self, device=None):
        """The arguments that come before a launch's own. Nothing touches their pages."""
        return [vast_array(device)] if self.is_wide else []

    def with_options(self, start, *arguments):
        """Calls `start`, and leaves out the schedule's last choice for as long as it is refused."""
        options = dict(self.options)
        while True:
            try:
                return start(*arguments, **options)
            except blockdsl.CompilationError as error:
                if not (REFUSAL.search(str(error)) and options.get("schedule")):
                    raise
                options["schedule"] = dict(list(options["schedule"].items())[:-1])

    def run(self, device, path):
        """Launches on torch's tensors on `device`, or on numpy's arrays if that is None."""
        scope = None

        def perform(launch, memories):
            nonlocal scope
            if scope is None or self.is_edited:
                scope = self.define(launch, path)
            elif self.rebinds:
                scope["SETTING"] = launch.setting
            start = functools.partial(
                self.with_options, scope["kernel"][self.grid], *self.vast(device)
            )
            if device is None:
                start(*launch.bind(memories, numpy_view))
            else:
                launch_with_torch(start, launch, memories, device)

        return self.results(perform)

    def assemble(self, path):
        """The kernel of the last launch, compiled to a cubin for a target that the seed picks."""
        launch = self.launches[-1]
        arguments = launch.bind(self.memories(launch), numpy_view)
        kernel = self.define(launch, path)["kernel"]
        start = functools.partial(kernel.compile, target=ASSEMBLED[self.seed % len(ASSEMBLED)])
        return self.with_options(start, *self.vast(), *arguments)


def vast_array(device):
    if device is None:
        return np.empty(2**31, np.int8)
    import torch

    return torch.empty(2**31, dtype=torch.int8, device=device)


def launch_with_torch(start, launch, memories, device):
    import torch  # slow, and the other routes do without it

    def view(memory, array):
        return memory.view(getattr(torch, array.dtype))[array.origin :]

    tensors = {name: torch.tensor(memory, device=device) for name, memory in memories.items()}
    start(*launch.bind(tensors, view))
    memories |= {name: tensor.cpu().numpy() for name, tensor in tensors.items()}
