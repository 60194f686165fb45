"""The prices of a kernel's schedules on a CPU, and which of them suits a launch.

The compiler prices a vector of each width. A launch's shape decides how many lanes idle, and how
many cores have work, so the launcher makes the same choice from the same prices.
"""

import bisect
import math
from collections.abc import Callable
from typing import NamedTuple

from lanewise.abi.facts import EXTENT_LIMIT

LANE_COUNTS = (1, 2, 4, 8, 16, 32)
# Extents are rounded up to one of these, so that few launches need a plan of their own.
_SIZES = (1, *(n << shift for shift in range(14) for n in (2, 3)), EXTENT_LIMIT**2)
# What a vector with lanes off takes, for its masks, over a whole one.
_PARTIAL = 1.3
# A launch has a schedule of its own only if that saves this share of its time, and these cycles.
_LEAST_SHARE, _LEAST_CYCLES = 0.2, 20_000
# Which schedules are worth timing, by their prices over the best. Divergence depends on the data.
_CLOSE, _CLOSE_IF_DIVERGENT, _MOST_RIVALS = 1.15, 3.0, 3
# One lane is timed at a higher price, since the model knows little of how memory limits vectors.
_CLOSE_IF_ALONE = 2.0


class Pricing(NamedTuple):
    axis: int = 0  # of the launch, along which the lanes lie
    cycles: tuple[tuple[int, float], ...] = ()  # for a vector of each number of lanes
    is_bounded: bool = True  # whether every loop's length is known, so that cycles are too
    is_divergent: bool = False  # whether threads may take different ways, as the data says
    may_be_timed: bool = False  # whether the order of the threads cannot change a result
    chosen: int = 0  # the lanes that the model chose, which timing may have overruled

    def times(self, width: int, rows: int, cores: int) -> dict[int, float]:
        """The cycles of a launch, for each number of lanes."""
        found = {}
        for lanes, cycles in self.cycles:
            whole, has_partial = width // lanes, width % lanes > 0
            vectors = whole + has_partial
            turns = -(-vectors * rows // cores)
            found[lanes] = turns * cycles * (whole + has_partial * _PARTIAL) / vectors
        return found

    @property
    def usual(self) -> int:
        """The best lanes for a launch that fills every vector and every core."""
        return min(self.cycles, key=lambda entry: entry[1] / entry[0])[0]

    def _best(self, width: int, rows: int, cores: int) -> int:
        times, usual = self.times(width, rows, cores), self.usual
        best = min(times, key=times.__getitem__)
        saved = times[usual] - times[best]
        is_slight = self.is_bounded and saved < _LEAST_CYCLES
        return usual if is_slight or saved < _LEAST_SHARE * times[usual] else best

    def _classes(self, shape: tuple[int, ...]) -> tuple[int, int]:
        """The places in `_SIZES` of the extent along the lanes, and of the number of such rows."""
        if not shape:
            return len(_SIZES) - 1, 0
        rows = math.prod(shape) // max(shape[self.axis], 1)
        return bisect.bisect_left(_SIZES, shape[self.axis]), bisect.bisect_left(_SIZES, rows)

    def best_for(self, shape: tuple[int, ...], cores: int) -> int:
        """The lanes for a launch. With no shape, it is taken to be large."""
        width, rows = self._classes(shape)
        return self._best(_SIZES[width], _SIZES[rows], cores)

    def suits(self, shape: tuple[int, ...], cores: int) -> bool:
        return not self.cycles or self.best_for(shape, cores) == self.chosen

    def limits(self, shape: tuple[int, ...], cores: int) -> tuple[int, int, int, int] | None:
        """The least and the greatest width, and then rows, that choose as this launch does."""
        if len(self.cycles) < 2 or self.usual == 1:
            return None
        (width, rows), best = self._classes(shape), self.best_for(shape, cores)
        widths = _run(width, lambda size: self._best(size, _SIZES[rows], cores) == best)
        if len(shape) == 1:
            return None if widths == (1, EXTENT_LIMIT) else (*widths, 1, 1)
        # The ends of that run must agree as well, since a narrow row matters more in many rows.
        ends = {min(size, _SIZES[-2]) for size in widths}
        counts = _run(rows, lambda size: all(self._best(w, size, cores) == best for w in ends))
        return (*widths, *counts)

    def rivals(self, shape: tuple[int, ...], cores: int) -> list[int]:
        """The other numbers of lanes that may be faster than the model thinks, best first."""
        if not self.may_be_timed:
            return []
        width, rows = self._classes(shape)
        times = self.times(_SIZES[width], _SIZES[rows], cores)
        own = times.pop(self.chosen)
        limit = own * (_CLOSE_IF_DIVERGENT if self.is_divergent else _CLOSE)
        close = sorted((n for n in times if times[n] <= limit), key=times.__getitem__)
        alone = [1] * (1 in times and (self.is_divergent or times[1] <= own * _CLOSE_IF_ALONE))
        return [*dict.fromkeys([*alone, *close])][:_MOST_RIVALS]


def _run(start: int, holds: Callable[[int], bool]) -> tuple[int, int]:
    """The extents in the run of `_SIZES` around one, for which a test holds."""
    low = high = start
    while low > 0 and holds(_SIZES[low - 1]):
        low -= 1
    while high + 1 < len(_SIZES) and holds(_SIZES[high + 1]):
        high += 1
    return _SIZES[low - 1] + 1 if low else 1, min(_SIZES[high], EXTENT_LIMIT)
