"""Remarks: what a pass or a back end says of a decision as it makes it, for `explain()`.

No part of the compiler reads them, and they are dropped unless someone is `collecting`.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from enum import Enum
from typing import NamedTuple

from lanewise.ir.nodes import Location


class Kind(Enum):
    """The kinds of remark. Each value is the text, with a `{}` for each detail."""

    # Of the whole kernel, in the order in which they are shown.
    LANES = "That many, because {}."
    PRICES = "Its estimates of the time, for each number of lanes: {}."
    AXIS = "The lanes lie along axis {} of the launch, as its arrays do in memory."
    FOLDED_ROWS = "Each lane runs a whole row of {} threads."
    CONTRACTION = "Each lane runs {} rows at a time, on a copy of what a block of {} rows share."
    TILES = "It reads or writes down columns, so {} rows are run as tiles."
    DISJOINT = "It is slower if an array that it writes overlaps another argument."
    INTERIOR = "Threads near an edge run a copy with every check; the rest run this:"
    COSTLY = "Line {} takes about {}% of the time, mostly in {}."
    # Of a load or a store.
    SCALAR = "scalar {}"
    VECTOR = "vector {}"
    INTERLEAVED = "interleaved {}"
    TRANSPOSED = "{} in transposed blocks"
    STRIDED = "{} (faster with an array for each field)"
    SCATTERED = "{} (faster if neighbours use neighbouring elements)"
    UNIFORM = "uniform {}"
    COALESCED = "coalesced {}"
    IN_SPACE = "{} {}"
    ATOMIC_UPDATE = "atomic update (faster with independent=True, if no two threads share it)"
    ACCUMULATED = "combined in registers, and applied once a {}"
    PRIVATE_COPY = "plain update (of a private copy, if several cores run and that pays)"
    # Of an array that a thread makes.
    IN_REGISTERS = "array in registers"
    ON_STACK = "array of {:,} bytes in local memory"
    IN_SCRATCH = "array in scratch memory"
    # Of a check. A last detail, its message, tells apart the checks of one expression.
    CHECK_KEPT = "check kept ({})"
    CHECK_MOVED = "check moved {} its loop"
    CHECK_REMOVED = "check removed"
    # Of control flow and arithmetic.
    DIVERGENT_BRANCH = "divergent branch (both arms run where neighbours disagree)"
    DIVERGENT_LOOP = "divergent loop (neighbours wait for the one with most rounds)"
    UNIFORM_LOOP = "uniform loop"
    PROMOTION = "promotion to f64 (lw.f32(...) on the other operand doubles the lanes)"
    WIDE_LANES = "64-bit lanes (a cast to lw.i32 halves the work)"
    DOUBLES = "f64 arithmetic (slow on most GPUs)"


class Remark(NamedTuple):
    kind: Kind
    location: Location | None
    details: tuple[str | int, ...]

    def __str__(self) -> str:
        return self.kind.value.format(*self.details)


_COLLECTED: ContextVar[list[Remark] | None] = ContextVar("remarks", default=None)


@contextmanager
def collecting(remarks: list[Remark] | None) -> Iterator[None]:
    """Add the remarks that are made inside to a list, or with None, drop them."""
    token = _COLLECTED.set(remarks)
    try:
        yield
    finally:
        _COLLECTED.reset(token)


def is_collecting() -> bool:
    return _COLLECTED.get() is not None


def remark(kind: Kind, location: Location | None = None, *details: str | int) -> None:
    if (remarks := _COLLECTED.get()) is not None:
        remarks.append(Remark(kind, location, details))
