"""The modules that stand in for Triton's.

They have no search path, so a submodule that is not listed here is absent even where Triton is
installed. Libraries probe for features that way.
"""

import functools
import importlib.machinery
import sys
import types
from typing import Any

import blockdsl

from .. import errors, language, testing
from ..compiler import cache
from ..kernels.compiled import CompiledKernel
from ..kernels.jit import JITFunction, KernelInterface
from ..tuning.autotuner import Autotuner
from ..tuning.heuristics import Heuristics
from ._driver import ActiveDriver, GPUTarget

# Libraries choose code paths by this. It is the first release that none of them refuses.
_VERSION = "3.7.1"


def _triton_key() -> str:
    return cache.make_key()


class _FileCacheManager:
    """Libraries import this class to patch Triton's cache, which blockdsl does not use."""


def _named(*objects: Any) -> dict[str, Any]:
    return {each.__name__: each for each in objects}


def _contents() -> dict[str, dict[str, Any]]:
    """The attributes of each module besides its submodules. Parents come first."""
    jit = _named(JITFunction, KernelInterface, blockdsl.jit, blockdsl.constexpr_function)
    jit |= _named(blockdsl.MockTensor, blockdsl.TensorWrapper, blockdsl.reinterpret)
    tuning = _named(Autotuner, blockdsl.Config, Heuristics)
    tuning |= _named(blockdsl.autotune, blockdsl.heuristics, errors.OutOfResources)
    failures = _named(errors.CompilationError, errors.CompileTimeAssertionFailure)
    arithmetic = _named(blockdsl.cdiv, blockdsl.next_power_of_2)
    top = {"__version__": _VERSION, "set_allocator": blockdsl.set_allocator}
    active = types.SimpleNamespace(active=ActiveDriver())
    return {
        "triton": jit | tuning | failures | arithmetic | top,
        "triton.backends": {"backends": {}},
        "triton.backends.compiler": _named(GPUTarget),
        "triton.compiler": failures | _named(CompiledKernel),
        "triton.compiler.compiler": _named(CompiledKernel),
        "triton.compiler.errors": failures,
        "triton.runtime": jit | tuning,
        "triton.runtime.autotuner": tuning,
        "triton.runtime.cache": {"triton_key": _triton_key, "FileCacheManager": _FileCacheManager},
        "triton.runtime.driver": {"driver": active, "active": active.active},
        "triton.runtime.errors": _named(errors.OutOfResources),
        "triton.runtime.jit": jit,
        "triton.tools": {},
        "triton.tools.tensor_descriptor": _named(blockdsl.TensorDescriptor),
    }


@functools.cache
def triton_modules() -> dict[str, types.ModuleType]:
    modules: dict[str, types.ModuleType] = {}
    for name, attributes in _contents().items():
        module = modules[name] = types.ModuleType(name)
        module.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
        vars(module).update(attributes, __path__=[])
        if parent := name.rpartition(".")[0]:
            setattr(modules[parent], name.rpartition(".")[2], module)

    vars(modules["triton"]).update(language=language, testing=testing)
    modules["triton.testing"] = testing
    for name, module in list(sys.modules.items()):
        if name.startswith("blockdsl.language") and "._" not in name:
            modules[name.replace("blockdsl", "triton", 1)] = module
    modules["triton.language.extra.cuda.libdevice"] = language.extra.libdevice
    return modules
