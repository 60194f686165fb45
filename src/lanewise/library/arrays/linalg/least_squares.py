"""What follows from the singular values: rank, pseudo-inverse and least squares."""

from typing import Any

import numpy as np

from lanewise.language.semantics import LINALG as __lw_semantics__
from lanewise.library.arrays.linalg.common import (
    epsilon,
    inexact,
    matrices,
    over,
    real_type,
    squared,
    transposed,
    widened,
)
from lanewise.library.arrays.linalg.jacobi import svd
from lanewise.library.arrays.primitives import allocate, as_array, elementwise, in_memory, known
from lanewise.library.arrays.products import conjugated, matmul


def _noise(a: Any) -> Any:
    """The share of the largest singular value that rounding alone may give to another."""
    return epsilon(real_type(a)) * max(a.shape[-2:])


def _is_above(values: Any, share: Any) -> Any:
    """Which singular values are more than a share of the largest. A stack may have one for each."""
    return values > as_array(share, values.dtype)[..., None] * values[..., :1]


def _divided(columns: Any, values: Any, is_kept: Any) -> Any:
    zero = columns.dtype.type(0)
    return elementwise(
        lambda x, value, kept: over(x, value) if kept else zero,
        columns,
        values[..., None, :],
        is_kept[..., None, :],
    )


def matrix_rank(A: Any, tol: Any = None, hermitian: Any = False, *, rtol: Any = None) -> Any:
    if tol is not None and rtol is not None:
        raise TypeError("matrix_rank takes tol or rtol, but not both")
    a = as_array(A)
    if a.ndim < 2:
        return int(np.any(a != 0))
    values = svd(widened(inexact(a)), compute_uv=False, hermitian=hermitian)
    if tol is not None:
        return np.sum(values > as_array(tol)[..., None], axis=-1)
    return np.sum(_is_above(values, _noise(inexact(a)) if rtol is None else rtol), axis=-1)


def cond(x: Any, p: Any = None) -> Any:
    if not (p is None or known(p=p) == 2):
        raise TypeError(
            "in a kernel, cond has only the 2-norm; write norm(a, p) * norm(inv(a), p) for another"
        )
    a = matrices(x)
    if a.shape[-1] * a.shape[-2] == 0:
        raise np.linalg.LinAlgError("an empty matrix has no condition number")
    values = svd(widened(a), compute_uv=False)
    ratio = as_array(values[..., 0] / values[..., -1], real_type(a))
    return np.where(np.isnan(ratio), np.inf, ratio)


def pinv(a: Any, rcond: Any = None, hermitian: Any = False, *, rtol: Any = ...) -> Any:
    if rcond is not None and rtol is not ...:
        raise TypeError("pinv takes rcond or rtol, but not both")
    given = matrices(a)
    a = widened(given)
    if rcond is not None:
        share = rcond
    elif rtol is ...:  # NumPy's 1e-15 suits only doubles
        share = 1e-15 if epsilon(real_type(a)) < 1e-15 else _noise(a)
    else:
        share = _noise(given) if rtol is None else rtol
    u, values, vh = svd(a, full_matrices=False, hermitian=hermitian)
    adjoint = matmul(_divided(u, values, _is_above(values, share)), vh)
    return as_array(conjugated(transposed(adjoint)), given.dtype)


def lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    a, b = matrices(a), inexact(b)
    if a.ndim != 2 or b.ndim not in (1, 2):
        raise np.linalg.LinAlgError("lstsq needs a matrix, and a vector or a matrix")
    if b.ndim == 1:
        x, residuals, rank, values = lstsq(a, b[:, None], rcond)
        return x[:, 0], residuals, rank, values
    (m, n), dtype = a.shape, np.promote_types(a.dtype, b.dtype)
    if len(b) != m:
        raise np.linalg.LinAlgError(f"lstsq: a has {m} rows, but b has {len(b)}")
    given = as_array(a, dtype)
    a, b = widened(given), in_memory(widened(as_array(b, dtype)))
    real, given_real = real_type(a), real_type(given)
    share = _noise(a) if rcond is None else real(rcond) if 0 < rcond < 1 else epsilon(real) / 2
    u, values, vh = svd(a, full_matrices=False)
    is_kept = _is_above(values, share)
    weights = matmul(conjugated(u).T, b)
    x = matmul(conjugated(vh).T, _divided(weights.T, values, is_kept).T)
    rank = np.int32(sum(is_kept))
    misses, residuals = b - matmul(u, weights), allocate(b.shape[1], given_real)
    for j in range(len(residuals)):
        residuals[j] = sum((squared(miss) for miss in misses[:, j]), real(0))
    count = len(residuals) if rank == n and m > n else 0
    return as_array(x, dtype), residuals[:count], rank, as_array(values, given_real)
