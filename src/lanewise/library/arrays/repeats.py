"""Finds the repeats in an array of indices, which `a[indices] += x` must update only once."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS_IN_BOUNDS as __lw_semantics__
from lanewise.library.arrays.primitives import allocate, in_memory

# Up to this many are compared in pairs, which needs no table and can be done in registers.
_FEW = 12
_GOLDEN = 0x9E3779B97F4A7C15


def last_occurrences(positions: Any) -> Any:
    """Whether each element is the last of its value, in row-major order."""
    keys = in_memory(np.array(positions)).reshape(-1)
    count, is_last = len(keys), allocate(len(keys), np.bool_)
    if count <= _FEW:
        for k in range(count):
            is_repeated = False
            for later in range(k + 1, count):
                is_repeated |= bool(keys[later] == keys[k])
            is_last[k] = not is_repeated
    else:
        bits = count.bit_length() + 1
        table, mask = in_memory(np.full(1 << bits, -1)), (1 << bits) - 1
        for k in range(count - 1, -1, -1):
            mixed = np.uint64(keys[k]) * np.uint64(_GOLDEN)
            slot = int(np.int64(mixed >> np.uint64(64 - bits)))
            while table[slot] >= 0 and table[slot] != keys[k]:
                slot = (slot + 1) & mask
            is_last[k], table[slot] = table[slot] < 0, keys[k]
    return is_last.reshape(positions.shape)
