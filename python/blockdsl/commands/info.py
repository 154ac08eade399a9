"""Prints what a bug report needs: versions, ptxas, the driver, the GPUs and the cache."""

import argparse
import importlib.metadata
import os
import platform
from collections.abc import Callable
from pathlib import Path

from .. import __version__
from ..compiler import cache, ptxas
from ..compiler.build import describe_host
from ..kernels.options import runs_cubins_of, target_for

_PACKAGES = "numpy", "torch", "triton", "cuda-bindings", "nvidia-cuda-nvcc"


def add_arguments(command: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(args: argparse.Namespace) -> None:
    def show(title: str, describe: Callable[[], str]) -> None:
        try:
            text = describe()
        except (RuntimeError, ImportError, OSError, ValueError) as error:
            text = str(error)
        print(f"{title:10}" + text.replace("\n", "\n" + 10 * " "))

    show("blockdsl", lambda: f"{__version__} in {Path(__file__).parents[1]}")
    show("Python", lambda: f"{platform.python_version()} on {platform.platform()}")
    show("packages", _packages)
    show("CPU", lambda: f"{describe_host().split()[1]}, {len(os.sched_getaffinity(0))} cores")
    show("ptxas", lambda: "{}.{} at {}".format(*ptxas.release(), ptxas.program()))
    show("driver", _driver)
    show("GPUs", _gpus)
    show("cache", _cache)
    show("settings", _settings)


def _packages() -> str:
    found = (each for name in _PACKAGES for each in importlib.metadata.distributions(name=name))
    return ", ".join(dict.fromkeys(f"{each.name} {each.version}" for each in found))


def _driver() -> str:
    from ..runtime import driver

    try:
        return "for CUDA {}.{}".format(*driver.version())
    except RuntimeError:
        return "none"


def _gpus() -> str:
    from ..runtime import driver

    try:
        gpus = driver.list_gpus()
    except RuntimeError as error:
        return f"none ({error})"
    lines = []
    for number, (name, capability) in enumerate(gpus):
        try:
            target = target_for(capability)
            way = f"target {target}" + ("" if runs_cubins_of(target, capability) else ", as PTX")
        except RuntimeError:
            way = "not supported"
        lines.append(f"{number}: {name}, sm_{capability}, {way}")
    return "\n".join(lines) or "none"


def _cache() -> str:
    sizes = [entry.size for entry in cache.entries()]
    used = f"{sum(sizes) / 2**20:.0f} of {cache.limit() // 2**20} MiB"
    return f"{cache.directory()}, {len(sizes)} entries, {used}"


def _settings() -> str:
    names = sorted(name for name in os.environ if name.startswith(("BLOCKDSL_", "TRITON_")))
    return "\n".join(f"{name}={os.environ[name]}" for name in names) or "none"
