"""Pointers and accesses, in numpy.

Programs run one after another, and their accesses in order. That is the only right result as long
as no program touches what another writes. If one does, the kernel is `Unsuitable`.
"""

import numpy as np
from compiler.fuzz.numpy_values import Block, any_overflowed, is_float, raw, require

EXACT_SUM = 2**22  # what tensor cores surely keep
NOBODY, SEVERAL = -1, -2


class Memory:
    """Bytes. If `watched`, each remembers which program has used it and whether it was written."""

    def __init__(self, data, watched):
        self.data, self.watched = data, watched
        self.program = 0
        if watched:
            self.user = np.full(data.size, NOBODY, np.int8)
            self.written = np.zeros(data.size, bool)

    def note(self, offsets, itemsize, writes):
        if not self.watched:
            return
        at = offsets[:, None] * itemsize + np.arange(itemsize)
        is_own = (self.user[at] == NOBODY) | (self.user[at] == self.program)
        self.written[at] |= writes
        require(is_own | ~self.written[at])
        self.user[at] = np.where(is_own, self.program, SEVERAL)


class Pointer:
    def __init__(self, memory, dtype, offsets):
        self.memory, self.elements = memory, memory.data.view(dtype)
        self.offsets = np.asarray(offsets, np.int64)

    def __add__(self, offsets):
        require(not any_overflowed(offsets))
        return Pointer(self.memory, self.elements.dtype, self.offsets + raw(offsets))

    def access(self, mask, writes):
        """Which lanes are enabled, and their offsets."""
        enabled = np.broadcast_to(raw(mask), self.offsets.shape)
        offsets = self.offsets[enabled]
        require((offsets >= 0) & (offsets < self.elements.size))
        self.memory.note(offsets, self.elements.itemsize, writes)
        return enabled, offsets


def load(pointer, mask=True, other=0):
    enabled, offsets = pointer.access(mask, writes=False)
    result = np.broadcast_to(raw(other), enabled.shape).astype(pointer.elements.dtype)
    result[enabled] = pointer.elements[offsets]
    return Block(result)


def store(pointer, value, mask=True):
    enabled, offsets = pointer.access(mask, writes=True)
    require(np.unique(offsets).size == offsets.size)
    pointer.elements[offsets] = np.broadcast_to(raw(value), enabled.shape)[enabled]


def atomic(function):
    def apply(pointer, value, mask=True, sem=None):
        enabled, offsets = pointer.access(mask, writes=True)
        old, values = load(pointer, mask), np.broadcast_to(value.array, enabled.shape)[enabled]
        if is_float(values.dtype):
            require(abs(values).sum() + abs(pointer.elements).max() < EXACT_SUM)
        function.at(pointer.elements, offsets, values)
        return old

    return apply
