"""Gaussian elimination with partial pivoting, and Cholesky's factorisation."""

from typing import Any, NamedTuple

import numpy as np

from lanewise.language.semantics import LINALG as __lw_semantics__
from lanewise.library.arrays.linalg.common import (
    exchange,
    inexact,
    is_complex,
    magnitude,
    over,
    real_type,
    square_matrices,
    squared,
    transposed,
    widened,
    working_copy,
)
from lanewise.library.arrays.primitives import allocate, as_array, broadcast, in_memory
from lanewise.library.arrays.products import as_stack, stack_of


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


def _eliminate(a: Any, b: Any = None) -> bool:
    """Make `a` upper triangular, and do the same to the rows of `b`.

    Return whether rows were swapped an odd number of times. Below its diagonal, `a` is left stale.
    """
    n, is_odd = len(a), False
    for k in range(n):
        chosen, largest = k, magnitude(a[k, k])
        for i in range(k + 1, n):
            size = magnitude(a[i, k])
            chosen, largest = (i, size) if size > largest else (chosen, largest)
        is_odd ^= chosen != k
        for i in range(k + 1, n):
            exchange(a, i, k, i == chosen, k)
            if b is not None:
                exchange(b, i, k, i == chosen)
        pivot = a[k, k] + (largest == 0)  # a column of zeros needs nothing taken from it
        for i in range(k + 1, n):
            # Unlike a product with the reciprocal, this makes equal rows cancel exactly.
            ratio = a[i, k] / pivot
            for j in range(k + 1, n):
                a[i, j] -= ratio * a[k, j]
            if b is not None:
                for j in range(b.shape[1]):
                    b[i, j] -= ratio * b[k, j]
    return is_odd


def _solve_in_place(a: Any, b: Any) -> None:
    _eliminate(a, b)
    n, is_singular = len(a), False
    for k in range(n):
        is_singular |= a[k, k] == 0
    if is_singular:
        raise np.linalg.LinAlgError("Singular matrix")
    for done in range(n):
        k = n - 1 - done
        for j in range(b.shape[1]):
            rest = b[k, j]
            for i in range(k + 1, n):
                rest -= a[k, i] * b[i, j]
            b[k, j] = rest / a[k, k]


def solve(a: Any, b: Any) -> Any:
    a, b = square_matrices(a), inexact(b)
    if b.ndim == 0:
        raise ValueError("solve needs a vector or a matrix as its right side")
    if b.ndim == 1:
        return solve(a, b[:, None])[..., 0]
    if b.shape[-2] != a.shape[-1]:
        raise ValueError(f"solve: a has {a.shape[-1]} rows, but b has {b.shape[-2]}")
    dtype, stack = np.promote_types(a.dtype, b.dtype), stack_of(a, b)
    left, right = (as_stack(widened(as_array(side, dtype)), stack) for side in (a, b))
    # The extent that `a` has twice is used throughout, so the loops' bounds are seen to agree.
    x = working_copy(broadcast(right, (*stack, a.shape[-1], b.shape[-1])))
    for at in np.ndindex(stack):
        _solve_in_place(working_copy(left[at]), x[at])
    return as_array(x, dtype)


def inv(a: Any) -> Any:
    a = square_matrices(a)
    return solve(a, np.eye(a.shape[-1], dtype=a.dtype))


def _triangular(a: Any) -> tuple[Any, Any]:
    """A triangular matrix, and the sign by which its determinant differs from that of `a`."""
    u = working_copy(widened(a))
    return u, u.dtype.type(-1) if _eliminate(u) else u.dtype.type(1)


def _sign_and_log(u: Any, sign: Any) -> tuple[Any, Any]:
    real = real_type(u)
    total, is_singular = real(0), False
    for k in range(len(u)):
        pivot = u[k, k]
        size = abs(pivot)
        sign = sign * over(pivot, size) if is_complex(u) else -sign if pivot < 0 else sign
        total += np.log(size)
        is_singular |= pivot == 0
    return (u.dtype.type(0), real(-np.inf)) if is_singular else (sign, total)


def _determinant(a: Any) -> Any:
    u, sign = _triangular(a)
    product, is_in_range = sign, True
    for k in range(len(u)):
        product *= u[k, k]
        size = magnitude(product)
        is_in_range &= (size >= np.finfo(type(size)).smallest_normal) & (size < np.inf)
    if is_in_range:
        return product
    sign, total = _sign_and_log(u, sign)
    return sign * np.exp(total)


def det(a: Any) -> Any:
    a = square_matrices(a)
    if a.ndim == 2:
        return a.dtype.type(_determinant(a))
    result = allocate(a.shape[:-2], a.dtype)
    for at in np.ndindex(result.shape):
        result[at] = _determinant(a[at])
    return result


def slogdet(a: Any) -> Any:
    a = square_matrices(a)
    if a.ndim == 2:
        sign, log = _sign_and_log(*_triangular(a))
        return SlogdetResult(a.dtype.type(sign), real_type(a)(log))
    signs, logs = allocate(a.shape[:-2], a.dtype), allocate(a.shape[:-2], real_type(a))
    for at in np.ndindex(signs.shape):
        signs[at], logs[at] = _sign_and_log(*_triangular(a[at]))
    return SlogdetResult(signs, logs)


def _cholesky(a: Any, low: Any) -> None:
    n = len(a)
    for j in range(n):
        rest = a[j, j].real
        for k in range(j):
            rest -= squared(low[j, k])
        if rest <= 0:
            raise np.linalg.LinAlgError("Matrix is not positive definite")
        low[j, j] = root = np.sqrt(rest)
        for i in range(j + 1, n):
            item = a[i, j]
            for k in range(j):
                item -= low[i, k] * low[j, k].conjugate()
            low[i, j] = over(item, root)


def cholesky(a: Any, /, *, upper: Any = False) -> Any:
    given = square_matrices(a)
    a = widened(given)
    result = in_memory(np.zeros(a.shape, a.dtype))
    for at in np.ndindex(a.shape[:-2]):
        if upper:
            _cholesky(transposed(a)[at], transposed(result)[at])
        else:
            _cholesky(a[at], result[at])
    return as_array(result, given.dtype)
