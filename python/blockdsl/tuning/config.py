"""One of the choices that `@autotune` tries."""

from collections.abc import Callable, Mapping
from typing import Any


class Config:
    """One choice of compile-time arguments and options for `autotune` to try.

    `pre_hook` is called with the arguments by name before each launch with this choice.
    """

    def __init__(
        self,
        kwargs: Mapping[str, Any],
        num_warps: int = 4,
        num_stages: int = 3,
        num_ctas: int = 1,
        maxnreg: int | None = None,
        pre_hook: Callable[[dict[str, Any]], object] | None = None,
        ir_override: None = None,
    ) -> None:
        if ir_override is not None:
            raise ValueError("ir_override is not supported: blockdsl cannot read Triton's IR")
        self.kwargs = dict(kwargs)
        self.num_warps = num_warps
        self.num_stages = num_stages
        self.num_ctas = num_ctas
        self.maxnreg = maxnreg
        self.pre_hook = pre_hook

    def all_kwargs(self) -> dict[str, Any]:
        """The keywords that this choice adds to a launch."""
        names = ("num_warps", "num_ctas", "num_stages", "maxnreg")
        options = {name: getattr(self, name) for name in names}
        return self.kwargs | {name: value for name, value in options.items() if value is not None}

    def __str__(self) -> str:
        return ", ".join(f"{name}: {value}" for name, value in self.all_kwargs().items())

    def __repr__(self) -> str:
        return f"Config({self})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Config):
            return NotImplemented
        return (self.all_kwargs(), self.pre_hook) == (other.all_kwargs(), other.pre_hook)

    def __hash__(self) -> int:
        return hash((frozenset(self.all_kwargs()), self.num_warps, self.num_stages))
