"""What library code may call besides the public language."""

from typing import Any

import numpy as np

from lanewise.language import warp
from lanewise.language.semantics import LIBRARY as __lw_semantics__


def fast_math() -> bool:
    """Whether the kernel asked for `math="fast"`. A compile-time value."""
    return False


def uninterruptible() -> None:
    """Make each group of this kernel that has begun run to its end, in spite of Ctrl-C."""


def same_bits(a: Any, b: Any) -> bool:
    """Equality of two scalars that tells the zeros apart, and finds a NaN equal to itself."""
    return np.array(a).tobytes() == np.array(b).tobytes()


def matches_first(x: Any) -> bool:
    """Whether `x` has the same bits as in the lowest lane that is here."""
    lowest = int(warp.active()) & -int(warp.active())
    return bool(int(warp.match_any(x)) & lowest)
