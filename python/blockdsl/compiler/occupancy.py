"""How many blocks of a kernel fit on a multiprocessor, by the rules of CUDA's cuda_occupancy.h."""

from typing import NamedTuple

_WARP = 32
_QUARTERS, _REGISTERS_OF_A_QUARTER = 4, 16384  # A warp's registers all lie in one quarter.
_REGISTER_UNIT, _SHARED_UNIT = 256, 128
_SHARED_BYTES_OF_THE_DRIVER = 1024  # for each block


class _Multiprocessor(NamedTuple):
    shared_kib: int
    warps: int
    blocks: int


_MULTIPROCESSORS = {
    "sm_80": _Multiprocessor(164, 64, 32),
    "sm_86": _Multiprocessor(100, 48, 16),
    "sm_89": _Multiprocessor(100, 48, 24),
    "sm_90": _Multiprocessor(228, 64, 32),
    "sm_100": _Multiprocessor(228, 64, 32),
    "sm_103": _Multiprocessor(228, 64, 32),
    "sm_110": _Multiprocessor(228, 48, 24),
    "sm_120": _Multiprocessor(100, 48, 24),
    "sm_121": _Multiprocessor(100, 48, 24),
}


def _rounded_up(amount: int, unit: int) -> int:
    return -(-amount // unit) * unit


def blocks_by_registers(threads: int, registers: int) -> int:
    of_a_warp = _rounded_up(max(registers, 1) * _WARP, _REGISTER_UNIT)
    return _REGISTERS_OF_A_QUARTER // of_a_warp * _QUARTERS // -(-threads // _WARP)


def block_limits(target: str, threads: int, registers: int, shared_bytes: int) -> dict[str, int]:
    """How many blocks each resource has room for. `registers` are those of a thread."""
    room, warps = _MULTIPROCESSORS[target], -(-threads // _WARP)
    shared = _rounded_up(shared_bytes + _SHARED_BYTES_OF_THE_DRIVER, _SHARED_UNIT)
    return {
        "registers": blocks_by_registers(threads, registers),
        "shared memory": 1024 * room.shared_kib // shared,
        "warps": room.warps // warps,
        "block slots": room.blocks,
    }
