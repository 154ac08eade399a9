"""The keywords of a launch that are not the kernel's parameters."""

import dataclasses
import operator
from collections.abc import Iterable, Mapping
from typing import Any

from .. import compiler, frontend, knobs
from ..compiler import GPU_TARGETS, TARGETS
from ..compiler.options import CHOICES, PORTABLE_TARGETS
from ..errors import OutOfResources

MAX_WARPS = 32
MAX_STAGES = 64
_FIRST_WITH_PDL = 90

# Triton's options that cannot change a result.
_HINTS = frozenset(
    {
        "enable_reflect_ftz",
        "extern_libs",
        "kpack",
        "matrix_instr_nonkdim",
        "num_ctas",
        "ptx_options",
        "sanitize_overflow",
        "waves_per_eu",
    }
)
_SETTINGS = (
    "num_warps",
    "num_stages",
    "debug",
    "enable_fp_fusion",
    "launch_cooperative_grid",
    "launch_pdl",
    "maxnreg",
    "schedule",
)


@dataclasses.dataclass(frozen=True)
class Options(frontend.Options, compiler.Options):
    """Everything besides the source and the arguments that decides a kernel's code."""

    launch_cooperative_grid: bool = False

    @property
    def likely_warps(self) -> int:
        return dict(self.schedule).get("warps", self.num_warps)

    def for_target(self, target: str, emulated: bool = False) -> "Options":
        if target not in TARGETS:
            raise ValueError(f"unknown target {target!r}; the targets are {', '.join(TARGETS)}")
        # Elsewhere a kernel never starts before the previous one has ended, which is always right.
        overlaps = self.launch_pdl and not emulated and capability_of(target) >= _FIRST_WITH_PDL
        return dataclasses.replace(self, target=target, emulated=emulated, launch_pdl=overlaps)


def parse_options(
    keywords: Mapping[str, Any], constants: Mapping[str, Any], parameters: Iterable[str]
) -> Options:
    """A compile-time parameter called `num_warps` or `num_stages` sets that option too."""
    for name in keywords:
        if name not in _SETTINGS and name not in _HINTS:
            raise TypeError(
                f"'{name}' is neither a parameter of the kernel ({', '.join(parameters)}) "
                f"nor an option ({', '.join(_SETTINGS)})"
            )
    given = {name: constants[name] for name in ("num_warps", "num_stages") if name in constants}
    given = {name: value for name, value in (given | dict(keywords)).items() if value is not None}
    return Options(
        num_warps=_warps(given.get("num_warps", 4)),
        num_stages=max(_count("num_stages", given.get("num_stages", 3), 0, MAX_STAGES), 1),
        schedule=_choices(given.get("schedule", {}), given.get("maxnreg")),
        debug=bool(given.get("debug", False) or knobs.runtime.debug),
        enable_fp_fusion=bool(given.get("enable_fp_fusion", knobs.language.default_fp_fusion)),
        f32_precision=knobs.language.fp32_default or "tf32",
        launch_cooperative_grid=bool(given.get("launch_cooperative_grid", False)),
        launch_pdl=bool(given.get("launch_pdl", False)),
    )


def _choices(schedule: object, maxnreg: object) -> tuple[tuple[str, int], ...]:
    """The passes check what each choice may be."""
    if not isinstance(schedule, Mapping):
        raise TypeError(f"schedule must be a dict such as {{'warps': 8}}, not {schedule!r}")
    for name in schedule:
        if name not in CHOICES:
            raise ValueError(f"a schedule has no choice {name!r}; it has {', '.join(CHOICES)}")
    chosen = {**({} if maxnreg is None else {"registers": maxnreg}), **schedule}
    return tuple(sorted((name, _count(name, n, 0, 2**16)) for name, n in chosen.items()))


def _warps(value: Any) -> int:
    """Too many are a lack of resources, so that a tuner skips the configuration."""
    if isinstance(value, int) and value > MAX_WARPS:
        raise OutOfResources(value, MAX_WARPS, "warps", "Reduce `num_warps`.")
    return _count("num_warps", value, 1, MAX_WARPS)


def _count(name: str, value: Any, least: int, most: int) -> int:
    try:
        count = operator.index(value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {value!r}") from None
    if not least <= count <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {count}")
    return int(count)


def capability_of(target: str) -> int:
    """90 for sm_90, and 0 for the CPU."""
    return int(target.partition("_")[2] or 0)


def runs_cubins_of(target: str, capability: int) -> bool:
    """Whether a GPU of this compute capability, given as 90 for 9.0, loads the target's cubins."""
    own = capability_of(target)
    return own // 10 == capability // 10 and own <= capability


def target_for(capability: int) -> str:
    """For a GPU of a later family than any target's, one whose PTX the driver can compile."""
    if capability < capability_of(GPU_TARGETS[0]):
        raise RuntimeError(
            f"this GPU is sm_{capability}, which runs none of the targets {', '.join(GPU_TARGETS)}"
        )
    usable = [target for target in GPU_TARGETS if runs_cubins_of(target, capability)]
    return (usable or PORTABLE_TARGETS)[-1]


def host_options(options: Options, emulate: str | None) -> Options:
    """The options of a launch on CPU arrays, given the value of BLOCKDSL_EMULATE."""
    if not emulate:
        return options.for_target("cpu")
    if emulate not in GPU_TARGETS:
        raise ValueError(
            f"BLOCKDSL_EMULATE is {emulate!r}; it must be one of {', '.join(GPU_TARGETS)}, or unset"
        )
    return options.for_target(emulate, emulated=True)
