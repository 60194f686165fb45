"""What each kind of work takes on each kind of processor, in cycles.

These are not a vendor's figures. They include the moves and the stalls that come with the work, and
are fitted to the times of whole kernels at each width: see docs/contributing.md.
"""

from enum import Enum
from typing import NamedTuple

from lanewise.passes.context import Machine


class Work(Enum):
    """The kinds of work. Each value is what `explain()` calls it."""

    # Done once, for a thread or for a whole vector.
    SCALAR = "scalar arithmetic"
    SCALAR_DIVISION = "scalar divisions or roots"
    SCALAR_REMAINDER = "scalar integer divisions"
    SCALAR_FUNCTION = "scalar math functions"
    SCALAR_LOAD = "scalar loads"
    SCALAR_STORE = "scalar stores"
    SCALAR_ATOMIC = "atomics"
    SCALAR_CHECK = "scalar checks"
    BRANCH = "branches"
    GUESS = "branches on data"
    SKEWED = "branches for special cases"
    LAST_ROUND = "ending loops of uneven length"
    # Done for each register, or for each lane.
    ARITHMETIC = "arithmetic"
    WIDE_ARITHMETIC = "64-bit arithmetic"
    DIVISION = "divisions or roots"
    QUOTIENT = "integer divisions by one number"
    REMAINDER = "integer divisions, a lane at a time"
    CONVERSION = "64-bit conversions"
    FUNCTION = "math functions"
    LOAD = "vector loads"
    STORE = "vector stores"
    MASKED_STORE = "masked stores"
    SHUFFLE = "interleaved accesses"
    BLOCK = "accesses in transposed blocks"
    GATHER = "gathers"
    MASKED_GATHER = "masked gathers"
    NARROW_GATHER = "gathers of small elements"
    MASKED_NARROW_GATHER = "masked gathers of small elements"
    LOOKUP = "look-ups in a table"
    SCATTER = "scatters"
    ATOMIC = "atomics, a lane at a time"
    CHECK = "checks"
    MASK = "divergent branches"
    # Done for each line of the cache.
    MISS = "accesses that jump between rows"


class Rate(NamedTuple):
    once: float = 0
    per_register: float = 0
    per_lane: float = 0


Table = dict[Work, Rate]

_WITHOUT_MASKS: Table = {
    Work.SCALAR: Rate(0.3),
    Work.SCALAR_DIVISION: Rate(4.6),
    Work.SCALAR_REMAINDER: Rate(5.3),
    Work.SCALAR_FUNCTION: Rate(26),
    Work.SCALAR_LOAD: Rate(0.13),
    Work.SCALAR_STORE: Rate(1.5),
    Work.SCALAR_ATOMIC: Rate(2.3),
    Work.SCALAR_CHECK: Rate(0.19),
    Work.BRANCH: Rate(0.12),
    Work.GUESS: Rate(10),
    Work.SKEWED: Rate(2.5),
    Work.LAST_ROUND: Rate(30),
    Work.ARITHMETIC: Rate(0, 0.23),
    Work.WIDE_ARITHMETIC: Rate(0, 2.6),
    Work.DIVISION: Rate(0, 5.4),
    Work.QUOTIENT: Rate(0, 16),
    Work.REMAINDER: Rate(0, 0, 5.8),
    Work.CONVERSION: Rate(0, 0, 0.96),
    Work.FUNCTION: Rate(41, 10),
    Work.LOAD: Rate(0, 0.38),
    Work.STORE: Rate(0, 1.7),
    Work.MASKED_STORE: Rate(1, 2.5),
    Work.SHUFFLE: Rate(0, 6.3),
    Work.BLOCK: Rate(0, 0.44, 0.46),
    Work.GATHER: Rate(2.8, 0, 1.2),
    Work.MASKED_GATHER: Rate(19, 0, 1.5),
    Work.NARROW_GATHER: Rate(1.7, 0, 3.7),
    Work.MASKED_NARROW_GATHER: Rate(16, 0, 1.9),
    Work.LOOKUP: Rate(0.99, 0, 1.5),
    Work.SCATTER: Rate(1.7, 0, 3.9),
    Work.ATOMIC: Rate(2.1, 0, 4.5),
    Work.CHECK: Rate(0.67, 0.4),
    Work.MASK: Rate(8.8, 0.71),
    Work.MISS: Rate(1),
}
# AVX-512 has an instruction for each of these. Its gathers take a lane at a time, however wide.
_WITH_MASKS: Table = _WITHOUT_MASKS | {
    Work.WIDE_ARITHMETIC: Rate(0, 1),
    Work.CONVERSION: Rate(0, 1),
    Work.MASKED_GATHER: Rate(10, 0, 2.4),
    Work.MASKED_STORE: _WITHOUT_MASKS[Work.STORE],
}


def table_for(machine: Machine) -> Table:
    return _WITH_MASKS if machine.has_masks else _WITHOUT_MASKS
