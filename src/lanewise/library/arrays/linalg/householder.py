"""The QR factorisation, by Householder's reflections, with LAPACK's choice of signs."""

from typing import Any, NamedTuple

import numpy as np

from lanewise.language.semantics import LINALG as __lw_semantics__
from lanewise.library.arrays.linalg.common import (
    is_complex,
    matrices,
    over,
    real_type,
    scale_for,
    scaled,
    squared,
    transposed,
    working_copy,
)
from lanewise.library.arrays.primitives import allocate, from_indices


class QRResult(NamedTuple):
    Q: Any
    R: Any


def _reflector(a: Any, k: int) -> Any:
    """Find `I - tau * outer(v, conj(v))`, whose adjoint clears column `k` below the diagonal.

    Return `tau`. The diagonal gets its new value, which is real, and `v` goes below it. The 1 that
    starts `v` is not stored. A column that is clear already keeps its sign.
    """
    head, largest = a[k, k], real_type(a)(0)
    is_clear = head.imag == 0
    for i in range(k + 1, len(a)):
        largest = max(largest, abs(a[i, k].real), abs(a[i, k].imag))
        is_clear &= a[i, k] == 0
    if is_clear:
        return a.dtype.type(0)
    factor = scale_for(max(largest, abs(head.real), abs(head.imag)))
    head = scaled(head, factor)
    total = squared(head)
    for i in range(k + 1, len(a)):
        total += squared(scaled(a[i, k], factor))
    image = -np.copysign(np.sqrt(total), head.real)
    reciprocal = 1 / (head - image)
    for i in range(k + 1, len(a)):
        a[i, k] = scaled(a[i, k], factor) * reciprocal
    a[k, k] = image / factor
    return over(image - head, image)


def _reflect(reflectors: Any, k: int, tau: Any, a: Any, first: int) -> None:
    """Apply the reflection of column `k` to the columns of `a` from `first` on."""
    if tau != 0:
        for j in range(first, a.shape[1]):
            along = a[k, j]
            for i in range(k + 1, len(reflectors)):
                along += reflectors[i, k].conjugate() * a[i, j]
            along *= tau
            a[k, j] -= along
            for i in range(k + 1, len(reflectors)):
                a[i, j] -= reflectors[i, k] * along


def factorise(a: Any, taus: Any) -> None:
    """Replace `a` with R and, below that, the reflections whose product is Q."""
    for k in range(len(taus)):
        taus[k] = tau = _reflector(a, k)
        _reflect(a, k, tau.conjugate() if is_complex(a) else tau, a, k + 1)


def expand(reflectors: Any, taus: Any, q: Any) -> None:
    """Fill `q` with the first columns of Q."""
    for i, j in np.ndindex(q.shape):
        q[i, j] = i == j
    for done in range(len(taus)):
        k = len(taus) - 1 - done
        _reflect(reflectors, k, taus[k], q, k)


def qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r", "raw"):
        raise TypeError("the mode of qr must be 'reduced', 'complete', 'r' or 'raw'")
    work = working_copy(matrices(a))
    stack, (m, n), zero = work.shape[:-2], work.shape[-2:], work.dtype.type(0)
    taus = allocate((*stack, min(m, n)), work.dtype)
    for at in np.ndindex(stack):
        factorise(work[at], taus[at])
    if mode == "raw":
        return transposed(work), taus
    inner = m if mode == "complete" else min(m, n)
    r = from_indices((*stack, inner, n), lambda *at: work[at] if at[-2] <= at[-1] else zero)
    if mode == "r":
        return r
    q = allocate((*stack, m, inner), work.dtype)
    for at in np.ndindex(stack):
        expand(work[at], taus[at], q[at])
    return QRResult(q, r)
