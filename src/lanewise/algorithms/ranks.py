"""Turns the bits of a sort's keys into unsigned ranks that rise in the wanted order."""

from typing import Any, NamedTuple

import numpy as np

from lanewise.algorithms.elements import DType, family
from lanewise.language.bits import cast
from lanewise.language.semantics import ALGORITHM as __lw_semantics__
from lanewise.language.storage import sizeof

DIGIT_BITS = 8
DIGITS = 1 << DIGIT_BITS


class Ranking(NamedTuple):
    """How keys become ranks. Each field has the unsigned type of the keys' bits."""

    flip: Any
    infinity: Any  # None for integers
    last: Any  # a key whose rank has every bit set


def ranking(dtype: DType, descending: bool) -> Ranking:
    unsigned = np.dtype(f"u{dtype.itemsize}").type
    zero, sign = unsigned(0), unsigned(1 << 8 * dtype.itemsize - 1)
    if family(dtype) == "f":
        infinity = np.array(np.inf, dtype).view(unsigned)[()]
        return Ranking(sign if descending else zero, infinity, ~zero)
    flip = sign if dtype.kind == "i" else zero
    return Ranking(~flip, None, flip) if descending else Ranking(flip, None, ~flip)


def rank_of(bits: Any, ranking: Ranking) -> Any:
    """Rank a key. A float's size is added to the middle or taken from it, so the zeros meet."""
    if ranking.infinity is None:
        return bits ^ ranking.flip
    unsigned = type(bits)
    sign = unsigned(1 << 8 * sizeof(unsigned) - 1)
    size = bits & ~sign
    rank = unsigned(sign - size) if (bits ^ ranking.flip) & sign else sign | size
    return ~unsigned(0) if size > ranking.infinity else rank


def digit_of(bits: Any, ranking: Ranking, shift: int, width: int = DIGIT_BITS) -> int:
    unsigned = type(bits)
    within = cast(shift % (8 * sizeof(unsigned)), unsigned)  # spares the test for a wide shift
    return int(rank_of(bits, ranking) >> within & cast((1 << width) - 1, unsigned))
