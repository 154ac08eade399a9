"""What the compiler hands to the runtime, and what the disk cache keeps of it."""

import base64
import dataclasses
from typing import Any, NamedTuple, Self, TypedDict

# A sum of terms. A term is a coefficient, then the numbers of the arguments that it multiplies.
Polynomial = list[list[int]]


class Recipe(TypedDict):
    """A TMA descriptor whose address and strides depend on the kernel's arguments."""

    element_bytes: int
    swizzle_bytes: int
    extents: list[int]
    box: list[int]
    address: Polynomial
    strides: list[Polynomial]


class Site(TypedDict):
    """One access of a kernel that is compiled for checked launches."""

    kind: str  # "load", "store" or "atomic"
    positions: list[tuple[str, int, int]]  # file, line and column: its own, then its callers'
    shape: list[int]
    element_bytes: int
    argument: int  # the parameter that its addresses derive from, or -1 if that is not known


class Accesses(NamedTuple):
    """The numbers of the parameters through which a kernel may read, and may write."""

    read: list[int]
    written: list[int]
    writes_elsewhere: bool  # through an address that derives from no parameter


@dataclasses.dataclass(frozen=True)
class Interface:
    """What a launch must know of the compiled function."""

    name: str
    parameters: list[str]  # MLIR's types
    accesses: Accesses
    stack_bytes: int
    threads: int
    shared_bytes: int
    cluster: int
    persistent: bool
    tensor_maps: list[Recipe]
    could_multicast: bool = False
    sites: list[Site] = dataclasses.field(default_factory=list)
    foreign_pointers: bool = False  # whether checked code makes pointers from integers
    merged: int = 1  # programs that a block runs at once
    waves: int = 0  # of persistent blocks, if their programs take unequal times
    dynamic: bool = False  # whether persistent blocks draw their programs from a counter
    in_order: bool = False  # whether the CPU must start the programs in order
    schedule: dict[str, int] = dataclasses.field(default_factory=dict)  # the choices that were made
    # Other schedules that may be about as fast, best first.
    alternatives: list[dict[str, int]] = dataclasses.field(default_factory=list)

    @property
    def takes_grid(self) -> bool:
        """Whether blocks are not programs, so that the grid's extents follow the parameters."""
        return self.persistent or self.merged > 1

    @property
    def added_slots(self) -> int:
        """How many numbers follow the parameters: those extents, and the counter's address."""
        return 3 * self.takes_grid + self.dynamic


class Note(NamedTuple):
    """A diagnostic from a pass. lib/Transforms/Diagnostics.h lists the kinds and their facts."""

    message: str
    filename: str
    line: int
    kind: str | None
    facts: dict[str, int | str]

    def __str__(self) -> str:
        return f"{self.filename}:{self.line}: {self.message}"


@dataclasses.dataclass(frozen=True)
class Artifact:
    """Everything that a compilation produces."""

    interface: Interface
    bytecode: bytes  # of the module that was compiled
    binary: bytes  # a cubin, or an object file for the host
    ptx: str
    ptxas_log: str
    warnings: list[Note]
    remarks: list[Note]
    # The schedule that the passes were given, if the one that they chose spilled.
    forced_choices: dict[str, int] = dataclasses.field(default_factory=dict)

    def to_json(self) -> dict[str, Any]:
        record: dict[str, Any] = vars(self) | {"interface": vars(self.interface)}
        return record | {k: base64.b64encode(record[k]).decode() for k in ("bytecode", "binary")}

    @classmethod
    def from_json(cls, record: dict[str, Any]) -> Self:
        fields: dict[str, Any] = dict(record)
        fields |= {k: base64.b64decode(record[k]) for k in ("bytecode", "binary")}
        fields |= {k: [Note(*note) for note in record[k]] for k in ("warnings", "remarks")}
        accesses = Accesses(*record["interface"]["accesses"])
        fields["interface"] = Interface(**record["interface"] | {"accesses": accesses})
        return cls(**fields)
