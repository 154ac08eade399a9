"""What decides a module's machine code, besides the module."""

import dataclasses
from collections.abc import Mapping
from typing import Self

# A driver can compile the PTX of these for any later GPU. The others' is only for their family.
PORTABLE_TARGETS = ("sm_80", "sm_86", "sm_89")
GPU_TARGETS = (*PORTABLE_TARGETS, "sm_90", "sm_100", "sm_103", "sm_110", "sm_120", "sm_121")
TARGETS = ("cpu", *GPU_TARGETS)
# The fields of #block.choices, whose description says what each means.
CHOICES = (
    "warps",
    "stages",
    "producers",
    "blocks",
    "registers",
    "persistent",
    "order",
    "merge",
    "iterations",
    "prefetch",
    "dynamic",
    "addends",
)


@dataclasses.dataclass(frozen=True)
class Options:
    target: str = "cpu"
    num_warps: int = 4
    num_stages: int = 3
    enable_fp_fusion: bool = True
    schedule: tuple[tuple[str, int], ...] = ()  # the choices that are not left to the planner
    tma: bool = True
    multicast: bool = False
    emulated: bool = False  # a GPU's code, compiled to run on the host
    checked: bool = False  # the CPU's code, which shows each access to the checker
    given_stage: str | None = None  # of a module that comes from the user and not the front end

    def with_choices(self, choices: Mapping[str, int]) -> Self:
        """With these choices of the schedule fixed too."""
        schedule = dict(self.schedule) | dict(choices)
        return dataclasses.replace(self, schedule=tuple(sorted(schedule.items())))

    @property
    def is_planned(self) -> bool:
        """Whether the module is past the stages at which its target and schedule are open."""
        return self.given_stage not in (None, "block", "linalg")

    @property
    def makes_cubin(self) -> bool:
        return self.target != "cpu" and not self.emulated
