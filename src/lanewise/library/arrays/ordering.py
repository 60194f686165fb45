"""How NumPy orders elements. Complex numbers go by their real parts first, and NaN sorts last."""

from typing import Any

import numpy as np

from lanewise.language.semantics import ARRAYS as __lw_semantics__


def is_nan(x: Any) -> Any:
    return x != x


def less(x: Any, y: Any) -> Any:
    """`x < y`, which is false if either is NaN."""
    if isinstance(x, np.complexfloating):
        lower = (x.real < y.real) | ((x.real == y.real) & (x.imag < y.imag))
        return lower & (x == x) & (y == y)
    return x < y


def greater(x: Any, y: Any) -> Any:
    return less(y, x)


def sorts_before(x: Any, y: Any) -> Any:
    if isinstance(x, np.complexfloating):
        rank, other = _nan_rank(x), _nan_rank(y)
        tied = not (x.real < y.real) | (y.real < x.real)
        lower = (x.real < y.real) | (tied & (x.imag < y.imag))
        return (rank < other) | ((rank == other) & lower)
    return (x < y) | ((y != y) & (x == x))


def _nan_rank(z: Any) -> Any:
    return 2 * is_nan(z.real) + is_nan(z.imag)


def greater_of(x: Any, y: Any) -> Any:
    """`np.maximum`: the first NaN wins."""
    return x if less(y, x) | is_nan(x) else y


def lesser_of(x: Any, y: Any) -> Any:
    return x if less(x, y) | is_nan(x) else y
