"""What workloads are made of: a loader for outside source, inputs, and the registry."""

import ast
import contextlib
import dis
import os
import sys
import types
from pathlib import Path

import torch
from download import FOLDER

OUTSIDE = FOLDER.resolve()
MODE = os.environ.get("PRODUCTION_MODE", "gpu")  # run.py sets it: gpu, tiny or offline
DEVICE = "cuda" if MODE == "gpu" else "cpu"
# Triton's interpreter has no arithmetic on bf16.
BF16 = torch.float16 if MODE == "tiny" else torch.bfloat16
FP8 = torch.float8_e4m3fn
WORKLOADS = {}


def workload(name, configs=(None,), **keywords):
    """Registers `make(**keywords)`, or `make(config, **keywords)` for each of `configs`.

    It returns a function that launches the kernels and returns their outputs. If their speed
    depends on inputs that they overwrite, that function lists those as `.overwrites`.
    """

    def register(make):
        def made(config):
            return make(**keywords) if config is None else make(config, **keywords)

        WORKLOADS[name] = made, list(configs)
        return make

    return register


def size(full, tiny):
    return tiny if MODE == "tiny" else full


def randn(*shape, dtype=BF16, scale=1.0):
    if MODE == "offline":  # nothing runs, so the pages are never touched
        return torch.empty(shape, dtype=dtype)
    drawn = torch.empty(shape, dtype=BF16 if dtype == FP8 else dtype, device=DEVICE)
    return drawn.normal_(0, scale).to(dtype)


def uniform(low, high, *shape, dtype=torch.float32):
    return torch.empty(shape, dtype=dtype, device=DEVICE).uniform_(low, high)


def randint(low, high, *shape, dtype=torch.int32):
    return torch.randint(low, high, shape, dtype=dtype, device=DEVICE)


def empty(*shape, dtype=BF16):
    return torch.empty(shape, dtype=dtype, device=DEVICE)


def ints(values, dtype=torch.int32):
    return torch.as_tensor(values).to(DEVICE, dtype)


def starts(lengths):
    return ints([0, *torch.as_tensor(lengths).cumsum(0).tolist()])


def ragged(count, longest):
    """Lengths between half of `longest` and all of it."""
    return [longest, *torch.randint(longest // 2, longest, (count - 1,)).tolist()]


class Context(types.SimpleNamespace):
    """Stands in for autograd's, so that `forward` and `backward` can be called directly."""

    def save_for_backward(self, *tensors):
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *tensors):
        pass


def unchanged(*args, **kwargs):
    """Stands in for a decorator with arguments, such as a registration with torch."""
    return lambda function: function


def anywhere(*args):
    """Stands in for a context that selects a GPU."""
    return contextlib.nullcontext()


def pin(kernel, **wanted):
    """Leaves an autotuned kernel one of its authors' configurations."""
    kernel.configs = [next(c for c in kernel.configs if wanted.items() <= c.all_kwargs().items())]


def _defined(node):
    if isinstance(node, (ast.FunctionDef, ast.ClassDef)):
        return {node.name}
    if isinstance(node, ast.alias):
        return {node.asname or node.name.partition(".")[0]}
    if isinstance(node, ast.Name):
        return {node.id} if isinstance(node.ctx, ast.Store) else set()
    if isinstance(node, (ast.comprehension, ast.Lambda)):
        return set()
    return set().union(*map(_defined, ast.iter_child_nodes(node)))


def _read(code):
    names = {
        i.argval for i in dis.get_instructions(code) if i.opname in ("LOAD_GLOBAL", "LOAD_NAME")
    }
    return names.union(*(_read(c) for c in code.co_consts if isinstance(c, types.CodeType)))


def load(path, wanted, **given):
    """Runs only those top-level statements of an outside file that the `wanted` names need.

    `given` stands in for what the file imports from its package. The file is not changed, and both
    compilers read the kernels' text from it.
    """
    import triton
    import triton.language as tl

    path, given = str(OUTSIDE / path), dict(torch=torch, triton=triton, tl=tl) | given
    statements = []
    for node in ast.parse(Path(path).read_text()).body:
        if isinstance(node, ast.ImportFrom):
            statements += [
                ast.copy_location(ast.ImportFrom(node.module, [n], node.level), node)
                for n in node.names
            ]
        else:
            statements.append(node)
    defines = [_defined(node) for node in statements]
    kept = {i for i, node in enumerate(statements) if getattr(node, "module", "") == "__future__"}

    def compiled(indices):
        return compile(ast.Module([statements[i] for i in sorted(indices)], []), path, "exec")

    def need(name, user):
        places = [] if name in given else [i for i, names in enumerate(defines) if name in names]
        for place in [i for i in places if i < user] or places:
            if place not in kept:
                kept.add(place)
                for other in _read(compiled([place])):
                    need(other, place)

    for name in wanted.split():
        need(name, len(statements))
    module = types.ModuleType("outside_" + Path(path).stem.replace("-", "_"))
    vars(module).update(given, __file__=path)
    sys.modules[module.__name__] = module
    exec(compiled(kept), vars(module))
    return module


def take(path, wanted, **given):
    """As `load`, but gives the names as a dict, to pass on to another `load`."""
    module = load(path, wanted, **given)
    return {name: getattr(module, name) for name in wanted.split()}
