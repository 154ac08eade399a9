"""Checks a launch's grid."""

from collections.abc import Sequence
from operator import index

Grid = tuple[int, int, int]

MAX_PROGRAMS = 2**31 - 1
MAX_PERSISTENT_PROGRAMS = 2**30  # so that a block can count past the last one in 32 bits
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


def persistent_blocks(programs: int, cluster: int, resident: int) -> int:
    """How many blocks share the programs of a persistent kernel, if `resident` fit at once."""
    if programs > MAX_PERSISTENT_PROGRAMS:
        raise ValueError(
            f"the grid has {programs} programs, and the limit is {MAX_PERSISTENT_PROGRAMS}"
        )
    return min(-(-programs // cluster), resident // cluster) * cluster
