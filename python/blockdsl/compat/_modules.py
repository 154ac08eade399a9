"""The modules that stand in for Triton's.

They have no search path, so a submodule that is not listed here is absent even where Triton is
installed. Libraries probe for features that way.
"""

import functools
import importlib.machinery
import sys
import types
from typing import Any, NoReturn

import blockdsl

from .. import errors, knobs, language, testing
from ..compiler import cache
from ..frontend import KernelSource, Parameter
from ..kernels.compiled import CompiledKernel
from ..kernels.jit import JITFunction, KernelInterface
from ..tuning.autotuner import Autotuner
from ..tuning.heuristics import Heuristics
from ._backend import BaseBackend, CUDAOptions, make_backend, min_dot_size
from ._cublas import CublasLt
from ._driver import ActiveDriver, GPUTarget
from ._imports import absence_of

# Libraries choose code paths by this. It is the first release that none of them refuses.
_VERSION = "3.7.1"


def _triton_key() -> str:
    return cache.make_key()


class FileCacheManager:
    """Libraries import this class to patch Triton's cache, which blockdsl does not use."""


class InterpreterError(errors.TritonError):
    """Libraries catch it. It is never raised, since kernels are always compiled."""


class InterpretedFunction:
    """Libraries test whether a kernel is one. None is."""


def _named(*objects: Any) -> dict[str, Any]:
    return {each.__name__: each for each in objects}


def _contents() -> dict[str, dict[str, Any]]:
    """The attributes of each module besides its submodules. Parents come first."""
    jit = _named(JITFunction, KernelInterface, blockdsl.jit, blockdsl.constexpr_function)
    jit |= _named(blockdsl.MockTensor, blockdsl.TensorWrapper, blockdsl.reinterpret)
    classes = {
        "ConstexprFunction": blockdsl.constexpr_function,
        "JITCallable": KernelSource,
        "KernelParam": Parameter,
    }
    run_time = _named(
        errors.AutotunerError,
        errors.OutOfResources,
        errors.PTXASError,
        errors.TritonError,
        InterpreterError,
    )
    tuning = _named(Autotuner, blockdsl.Config, Heuristics, blockdsl.autotune, blockdsl.heuristics)
    failures = _named(errors.CompilationError, errors.CompileTimeAssertionFailure)
    compiler = _named(CompiledKernel, blockdsl.ASTSource, blockdsl.compile, make_backend)
    top = _named(blockdsl.cdiv, blockdsl.next_power_of_2, blockdsl.set_allocator, blockdsl.compile)
    top |= _named(blockdsl.aggregate, language.core.must_use_result) | {"__version__": _VERSION}
    driver = types.SimpleNamespace(active=ActiveDriver())
    nvidia = types.SimpleNamespace(compiler=BaseBackend, driver=ActiveDriver)
    return {
        "triton": jit | tuning | run_time | failures | top,
        "triton._C": {},
        "triton._C.libtriton": {},
        "triton._C.libtriton.nvidia": {},
        "triton._C.libtriton.nvidia.cublas": _named(CublasLt),
        "triton.backends": _named(BaseBackend) | {"backends": {"nvidia": nvidia}},
        "triton.backends.compiler": _named(GPUTarget, BaseBackend),
        "triton.backends.nvidia": {},
        "triton.backends.nvidia.compiler": _named(CUDAOptions, min_dot_size),
        "triton.compiler": compiler | failures,
        "triton.compiler.compiler": compiler,
        "triton.compiler.errors": failures,
        "triton.errors": _named(errors.TritonError),
        "triton.runtime": jit | tuning | run_time,
        "triton.runtime.autotuner": tuning | run_time | _named(JITFunction, KernelInterface),
        "triton.runtime.cache": _named(FileCacheManager) | {"triton_key": _triton_key},
        "triton.runtime.driver": {"driver": driver, "active": driver.active},
        "triton.runtime.errors": run_time,
        "triton.runtime.interpreter": _named(InterpretedFunction),
        "triton.runtime.jit": jit | classes,
        "triton.tools": {},
        "triton.tools.tensor_descriptor": _named(blockdsl.TensorDescriptor),
    }


def _refuse(module: str, name: str) -> NoReturn:
    raise AttributeError(absence_of(f"{module}.{name}"))


@functools.cache
def triton_modules() -> dict[str, types.ModuleType]:
    modules: dict[str, types.ModuleType] = {}
    for name, attributes in _contents().items():
        module = modules[name] = types.ModuleType(name)
        module.__spec__ = importlib.machinery.ModuleSpec(name, None, is_package=True)
        vars(module).update(attributes, __path__=[], __getattr__=functools.partial(_refuse, name))
        if parent := name.rpartition(".")[0]:
            setattr(modules[parent], name.rpartition(".")[2], module)

    vars(modules["triton"]).update(knobs=knobs, language=language, testing=testing)
    modules |= {"triton.knobs": knobs, "triton.testing": testing}
    for name, module in list(sys.modules.items()):
        if name.startswith("blockdsl.language") and "._" not in name:
            modules[name.replace("blockdsl", "triton", 1)] = module
    modules["triton.language.extra.cuda.libdevice"] = language.extra.libdevice
    return modules
