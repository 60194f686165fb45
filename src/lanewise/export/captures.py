"""Copies the arrays that kernels capture. Those that overlap in Python still do in the library."""

import bisect
import ctypes
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.lib.array_utils import byte_bounds

from lanewise.abi.buffers import address_of
from lanewise.abi.facts import WIDE_BYTES

Array = np.ndarray[Any, Any]


class Tables:
    """Copies of stretches of memory. Each starts at a multiple of `WIDE_BYTES`, as it does in C."""

    def __init__(self, arrays: Iterable[Array]) -> None:
        arrays = [array for array in arrays if array.size]
        stretches: list[list[int]] = []
        for low, high in sorted(map(byte_bounds, arrays)):
            if stretches and low < stretches[-1][1]:
                stretches[-1][1] = max(high, stretches[-1][1])
            else:
                stretches.append([low, high])
        self._lows = [low for low, _ in stretches]
        # Numbered in the order of use, since addresses differ from one export to the next.
        self._order = [*dict.fromkeys(map(self._stretch, arrays))]
        self.contents = [
            bytes(low % WIDE_BYTES) + bytes((ctypes.c_char * (high - low)).from_address(low))
            for low, high in map(stretches.__getitem__, self._order)
        ]

    def _stretch(self, array: Array) -> int:
        return bisect.bisect_right(self._lows, address_of(array)) - 1

    def locate(self, array: Array) -> tuple[int | None, int]:
        """Return the array's table and its first element's offset. An empty array has no table."""
        if not array.size:
            return None, 0
        stretch = self._stretch(array)
        start = self._lows[stretch] // WIDE_BYTES * WIDE_BYTES
        return self._order.index(stretch), address_of(array) - start
