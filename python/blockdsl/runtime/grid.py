"""Checks a launch's grid."""

from collections.abc import Sequence
from operator import index

from ..artifact import Interface

Grid = tuple[int, int, int]

MAX_PROGRAMS = 2**31 - 1
MAX_GPU_EXTENT = 65535  # along the second and third axes


def resolve(grid: Sequence[int], limit: int) -> Grid:
    """The three extents of `grid`. `limit` bounds the second and the third."""
    try:
        rank = len(grid)
        x = index(grid[0])
        y = index(grid[1]) if rank > 1 else 1
        z = index(grid[2]) if rank > 2 else 1
        # Published kernels are launched on grids such as (m, n, 1, 1).
        if rank > 3 and all(index(extent) == 1 for extent in grid[3:]):
            rank = 3
    except (TypeError, LookupError):
        rank = 0
    if not 0 < rank <= 3:
        raise TypeError(
            "a grid is a tuple of 1 to 3 integers, as in kernel[(n,)], or a function that "
            f"returns one; got {grid!r}"
        )
    if not (0 <= x <= MAX_PROGRAMS and 0 <= y <= limit and 0 <= z <= limit):
        raise ValueError(
            f"the grid {(x, y, z)} must lie between (0, 0, 0) and {(MAX_PROGRAMS, limit, limit)}"
        )
    return x, y, z


def require_all_at_once(programs: int, most: int) -> None:
    if programs > most:
        raise ValueError(
            f"a cooperative launch runs all its {programs} programs at once, but there is room "
            f"for only {most}"
        )


def most_blocks(interface: Interface, resident: int) -> int:
    """The most blocks of a kernel that takes its grid, if `resident` fit at once."""
    if not interface.persistent:
        return MAX_PROGRAMS
    # An odd count seldom shares a period with the programs that have work to do.
    blocks = resident * interface.waves - 1 if interface.waves else resident
    return max(blocks // interface.cluster, 1) * interface.cluster


def blocks_for(programs: int, interface: Interface, resident: int) -> int:
    """How many blocks share the programs of a kernel that takes its grid."""
    if programs > MAX_PROGRAMS:
        raise ValueError(f"the grid has {programs} programs, and the limit is {MAX_PROGRAMS}")
    clusters = -(-programs // (interface.merged * interface.cluster))
    return min(clusters * interface.cluster, most_blocks(interface, resident))
