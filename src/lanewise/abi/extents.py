"""Facts about an array's last extents, on which a kernel with array operations is specialised.

They lie above the bits of `abi.facts`, a byte for each axis, the last axis first. A kernel has a
mask for each input, which picks those that it gains from. Only those tell its variants apart.
"""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np

AXES, AXIS_BITS, FIRST_BIT = 6, 8, 8
MAX_EXTENT = 32
# The parts of an axis's byte.
EXTENT = 63  # the extent, or LONG; 0 says nothing
LONG = MAX_EXTENT + 1  # stands for any larger extent too
SEVERAL = 64  # the extent is at least 2, so the axis is not broadcast
PACKED = 128  # its stride is the size of the later axes, which are packed and not LONG


def at(back: int, bits: int) -> int:
    """Some bits as facts about the axis that is `back` places before the last."""
    return bits << FIRST_BIT + back * AXIS_BITS


def everywhere(bits: int) -> int:
    return sum(at(back, bits) for back in range(AXES))


EVERY_FACT = everywhere(EXTENT | SEVERAL | PACKED)


def by_axis(facts: int) -> Iterator[tuple[int, int]]:
    """Each axis that the facts speak of, as a negative index, and its byte."""
    for back in range(AXES):
        if bits := facts >> FIRST_BIT + back * AXIS_BITS & (1 << AXIS_BITS) - 1:
            yield -1 - back, bits


def extent_facts(array: np.ndarray[Any, Any]) -> int:
    facts, size = 0, array.itemsize  # of the later axes, or 0 if they are not small and packed
    for back in range(min(array.ndim, AXES)):
        extent, stride = array.shape[-1 - back], array.strides[-1 - back]
        small, is_packed = extent * (extent <= MAX_EXTENT), size > 0 and stride == size
        facts |= at(back, min(extent, LONG) | SEVERAL * (extent > 1) | PACKED * is_packed)
        size *= small * (is_packed or extent == 1)
    return facts


def mask_for(rank: int, axes: Collection[int]) -> int:
    """The mask that picks the extents of some axes, and the strides that follow from those."""
    mask, is_trailing = 0, bool(axes)
    for back in range(min(rank, AXES)):
        is_wanted = rank - 1 - back in axes
        mask |= at(back, (EXTENT | SEVERAL) * is_wanted | PACKED * (is_trailing and back > 0))
        is_trailing &= is_wanted
    return mask


def mask_of(facts: int) -> int:
    """The least mask that picks these facts. An extent is a number, so all its bits count."""
    numbers = (at(-1 - axis, EXTENT) for axis, bits in by_axis(facts) if bits & EXTENT)
    return facts & EVERY_FACT | sum(numbers)
