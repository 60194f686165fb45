"""Eigenvalues of Hermitian matrices, and singular values, by Jacobi's rotations.

A sweep visits the same pairs whatever the data, and a few sweeps are enough for a small matrix.
"""

from typing import Any, NamedTuple

import numpy as np

from lanewise.language.semantics import LINALG as __lw_semantics__
from lanewise.library.arrays.linalg import householder
from lanewise.library.arrays.linalg.common import (
    epsilon,
    exchange,
    is_complex,
    matrices,
    over,
    real_type,
    rescale,
    scaled,
    square_matrices,
    squared,
    transposed,
)
from lanewise.library.arrays.primitives import allocate, from_indices, in_memory, known

# Convergence is quadratic, so this only bounds the work.
_MAX_SWEEPS = 60


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def _rotation(first: Any, second: Any, coupling: Any) -> tuple[Any, Any, Any]:
    """Diagonalise the Hermitian matrix `[[first, coupling], [conj(coupling), second]]`.

    Return the cosine and the sine of the smaller angle, and how much `second` gains from `first`.
    """
    size = abs(coupling) if is_complex(coupling) else coupling
    slope = (second - first) / (2 * size)
    tangent = 1 / (slope + np.copysign(np.sqrt(1 + slope * slope), slope))
    cosine = 1 / np.sqrt(1 + tangent * tangent)
    sine = cosine * tangent
    if is_complex(coupling):
        return cosine, scaled(over(coupling, size), sine), tangent * size
    return cosine, sine, tangent * size


def _rotate(a: Any, p: int, q: int, cosine: Any, sine: Any) -> None:
    """Rotate two columns."""
    for i in range(len(a)):
        x, y = a[i, p], a[i, q]
        a[i, p] = scaled(x, cosine) - sine.conjugate() * y
        a[i, q] = sine * x + scaled(y, cosine)


def _sort_columns(keys: Any, a: Any, b: Any = None) -> None:
    """Put the keys in ascending order, and the columns of up to two matrices with them."""
    for last in range(1, len(keys)):
        for moved in range(last):
            k = last - moved
            wanted = keys[k] < keys[k - 1]
            exchange(keys[:, None], k, k - 1, wanted)
            if a is not None:
                exchange(a.T, k, k - 1, wanted)
            if b is not None:
                exchange(b.T, k, k - 1, wanted)


def _diagonalise(a: Any, values: Any, vectors: Any) -> None:
    """Find the eigenvalues of a Hermitian matrix. `vectors` is None, or starts as the identity."""
    n, real = len(values), real_type(a)
    is_finite = np.all(np.isfinite(a))
    if n > 2 and not is_finite:  # NumPy solves smaller ones by a formula, which cannot fail
        raise np.linalg.LinAlgError("Eigenvalues did not converge")
    corner = a[0, 0].real if n == 1 else real(np.nan)
    factor, tolerance = rescale(a), squared(epsilon(real)) / 4
    for _ in range(_MAX_SWEEPS):
        is_done = True
        for p in range(n):
            for q in range(p + 1, n):
                first, second, coupling = a[p, p].real, a[q, q].real, a[p, q]
                if squared(coupling) > tolerance * abs(first * second):
                    cosine, sine, shift = _rotation(first, second, coupling)
                    _rotate(a, p, q, cosine, sine)
                    a[p, p], a[q, q], a[p, q], a[q, p] = first - shift, second + shift, 0, 0
                    for i in range(n):
                        a[p, i], a[q, i] = a[i, p].conjugate(), a[i, q].conjugate()
                    if vectors is not None:
                        _rotate(vectors, p, q, cosine, sine)
                    is_done = False
        if is_done:
            break
    for k in range(n):
        values[k] = a[k, k].real / factor if is_finite else corner
    _sort_columns(values, vectors)


def _hermitian(a: Any, triangle: str) -> Any:
    """The matrices of which one triangle is given."""
    if triangle not in ("L", "U", "l", "u"):
        raise TypeError("UPLO must be 'L' or 'U'")
    is_lower, kind = triangle in ("L", "l"), a.dtype.type

    def item(*at: int) -> Any:
        i, j = at[-2:]
        low, high = min(i, j), max(i, j)
        given = a[at[:-2]][(high, low) if is_lower else (low, high)]
        return kind(given.real) if i == j else given if (i > j) == is_lower else given.conjugate()

    return from_indices(a.shape, item)


def _identities(stack: Any, n: int, dtype: Any) -> Any:
    return in_memory(from_indices((*stack, n, n), lambda *at: dtype.type(at[-2] == at[-1])))


def eigh(a: Any, UPLO: str = "L") -> Any:
    a = _hermitian(square_matrices(a), UPLO)
    values = allocate(a.shape[:-1], real_type(a))
    vectors = _identities(a.shape[:-2], a.shape[-2], a.dtype)
    for at in np.ndindex(a.shape[:-2]):
        _diagonalise(in_memory(a[at]), values[at], vectors[at])
    return EighResult(values, vectors)


def eigvalsh(a: Any, UPLO: str = "L") -> Any:
    a = _hermitian(square_matrices(a), UPLO)
    values = allocate(a.shape[:-1], real_type(a))
    for at in np.ndindex(a.shape[:-2]):
        _diagonalise(in_memory(a[at]), values[at], None)
    return values


def _orthogonalise(a: Any, right: Any) -> None:
    """Rotate the columns until they are orthogonal, then sort them by descending length.

    Two columns count as orthogonal once their product is lost beside the longer one's square. The
    shorter may then be mere rounding error, with any direction.
    """
    (m, n), real = a.shape, real_type(a)
    tolerance, underflow = epsilon(real) * np.sqrt(real(m)), np.finfo(real).smallest_normal
    for _ in range(_MAX_SWEEPS):
        is_done = True
        for p in range(n):
            for q in range(p + 1, n):
                first, second, coupling = real(0), real(0), a.dtype.type(0)
                for i in range(m):
                    first += squared(a[i, p])
                    second += squared(a[i, q])
                    coupling += a[i, p].conjugate() * a[i, q]
                if abs(coupling) > tolerance * max(first, second) + underflow:
                    cosine, sine, _ = _rotation(first, second, coupling)
                    _rotate(a, p, q, cosine, sine)
                    if right is not None:
                        _rotate(right, p, q, cosine, sine)
                    is_done = False
        if is_done:
            break
    keys = in_memory(np.zeros(n, real))
    for i, j in np.ndindex(m, n):
        keys[j] -= squared(a[i, j])
    _sort_columns(keys, a, right)


def _decompose(a: Any, values: Any, left: Any, right: Any) -> None:
    """Find `left @ diag(values) @ right.conj().T` for a matrix that is not wider than it is tall.

    The factors are both None, or `right` starts as the identity. Dividing each column by its length
    would not give an orthogonal `left` where the rank is deficient, but reflections always do.
    """
    if np.any(np.isnan(a)):
        raise np.linalg.LinAlgError("SVD did not converge")
    factor, taus = rescale(a), allocate(len(values), a.dtype)
    _orthogonalise(a, right)
    householder.factorise(a, taus)
    bound = real_type(a)(np.inf)
    for k in range(len(values)):
        bound = min(abs(a[k, k].real), bound)  # rounding may have upset the order of equal values
        values[k] = bound / factor if factor > 0 else np.nan
    if left is not None:
        householder.expand(a, taus, left)
        for i, k in np.ndindex(len(left), len(values)):
            left[i, k] = -left[i, k] if a[k, k].real < 0 else left[i, k]


def _tall(a: Any) -> Any:
    """Each matrix, or its transpose if it is wider than it is tall."""
    m, n = a.shape[-2:]

    def item(*at: int) -> Any:
        i, j = at[-2:]
        return a[at[:-2]][(j, i) if m < n else (i, j)]

    return from_indices((*a.shape[:-2], max(m, n), min(m, n)), item)


def svdvals(x: Any, /) -> Any:
    a = _tall(matrices(x))
    values = allocate((*a.shape[:-2], a.shape[-1]), real_type(a))
    for at in np.ndindex(a.shape[:-2]):
        _decompose(in_memory(a[at]), values[at], None, None)
    return values


def svd(a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False) -> Any:
    a = _hermitian(square_matrices(a), "L") if known(hermitian=hermitian) else matrices(a)
    if not known(compute_uv=compute_uv):
        return svdvals(a)
    stack, (m, n), tall = a.shape[:-2], a.shape[-2:], _tall(a)
    long, short = tall.shape[-2:]
    values, right = allocate((*stack, short), real_type(a)), _identities(stack, short, a.dtype)
    left = allocate((*stack, long, long if full_matrices else short), a.dtype)
    for at in np.ndindex(stack):
        _decompose(in_memory(tall[at]), values[at], left[at], right[at])

    # The transpose of L S R* is conj(R) S transpose(L).
    def u(*at: int) -> Any:
        return right[at].conjugate() if m < n else left[at]

    def v(*at: int) -> Any:
        return left[at] if m < n else right[at].conjugate()

    vh = transposed(from_indices((*stack, n, n if full_matrices else short), v))
    return SVDResult(from_indices((*stack, m, m if full_matrices else short), u), values, vh)
