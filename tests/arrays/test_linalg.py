"""`np.linalg` against NumPy. Factors that are not unique are judged by their defining equations."""

import warnings

import numpy as np
import pytest
from numpy import linalg

import lanewise as lw
from tests.arrays.support import agree, floats, integers, launch

pytestmark = [
    pytest.mark.devices("cpu"),
    pytest.mark.may_use_64_bits,
    pytest.mark.usefixtures("without_verifier"),
]


def sample(*shape, dtype=np.float64, seed=0):
    a = floats(*shape, seed=seed)
    return (a + 1j * floats(*shape, seed=seed + 1) if np.dtype(dtype).kind == "c" else a).astype(
        dtype
    )


def awkward(m, n, dtype):
    """Matrices that are singular, repeated, reflected, graded or badly scaled, among plain ones."""
    k, far = min(m, n), 1e200 if np.finfo(dtype).bits == 64 else 1e30
    plain, eye = sample(12, m, n, dtype=dtype), np.eye(m, n)
    u, _, vh = linalg.svd(plain.astype(np.result_type(dtype, float)), full_matrices=False)
    spectra = [np.ones(k), np.arange(k) // 2, np.arange(k) == 0, 1e-7 ** np.arange(k)]
    spectra += [1 + np.finfo(dtype).eps * np.arange(k)]
    shaped = [matrix for s in spectra for matrix in (u * s @ vh)[:4]]
    whole = integers(24, m, n, low=-1, high=2)
    simple = [0 * eye, eye, -eye, eye[::-1], np.ones((m, n)), np.eye(m, n, 1), np.tri(m, n)]
    simple += [eye * np.logspace(-1, 1, n, base=far), np.arange(m * n).reshape(m, n)]
    graded = [plain[0] * 1e-9 ** np.arange(n), plain[1] * 1e-9 ** np.arange(m)[::-1, None]]
    limits = [plain[2] / 32 * np.finfo(dtype).max, plain[3] * np.finfo(dtype).smallest_normal * 64]
    scaled = [matrix * by for matrix in (plain[4], shaped[4], whole[0]) for by in (far, 1 / far)]
    return np.array([*plain, *shaped, *whole, *simple, *graded, *limits, *scaled]).astype(dtype)


@lw.kernel
def _each(function, a, m: int, n: int, outputs):
    i = lw.index()
    for result, out in zip(function(a[i, :m, :n]), outputs, strict=True):
        assert result.dtype == out.dtype
        out[i, : result.size] = result.ravel()


def results(device, function, a):
    """Run a function of each matrix. Padding lets one compilation serve every shape."""
    count, m, n = a.shape
    examples = function(np.eye(m, n, dtype=a.dtype))
    padded = np.zeros((count, 40, 40), a.dtype)
    padded[:, :m, :n] = a
    outputs = tuple(np.zeros((count, 200), r.dtype) for r in examples)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lw.KernelWarning)
        _each.options(device=device)[count](function, padded, m, n, outputs)
    pairs = zip(outputs, examples, strict=True)
    return [out[:, : r.size].reshape(count, *r.shape) for out, r in pairs]


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def assert_near(actual, expected, beside, roundings=8):
    """They differ by a few roundings of the largest element in each matrix of `beside`."""
    size = np.abs(beside).max(axis=(1, 2), initial=0)
    error = np.abs(actual - expected).reshape(len(size), -1).max(axis=1, initial=0)
    bound = size * (roundings * max(beside.shape[1:]) * np.finfo(actual.dtype).eps)
    assert (error <= bound).all(), np.flatnonzero(~(error <= bound))


def assert_orthonormal(q):
    eye = np.broadcast_to(np.eye(q.shape[2]), (len(q), q.shape[2], q.shape[2]))
    assert_near(adjoint(q) @ q, eye, np.ones_like(q))


def _factors(a):
    found = linalg.svd(a)
    return found.U, found.S, found.Vh, *linalg.qr(a)


def check_factors(device, a, function=_factors):
    u, s, vh, q, r = results(device, function, a)
    k = s.shape[1]
    for factor in (u, vh, q):
        assert_orthonormal(factor)
    assert (s >= 0).all() and (np.diff(s) <= 0).all()
    assert_near(s, linalg.svdvals(a), a)
    is_lapack = lw.device(device).kind == "python"  # which stops iterating sooner
    assert_near(u[:, :, :k] * s[:, None] @ vh[:, :k], a, a, 64 if is_lapack else 8)
    assert_near(q @ r, a, a)
    assert not np.tril(r, -1).any()


@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
def test_svd_and_qr_are_sound(device, dtype):
    for m, n in ((3, 3), (2, 2), (9, 12), (11, 4), (1, 1), (1, 5), (0, 3), (3, 0)):
        check_factors(device, awkward(m, n, dtype) if m * n else np.zeros((2, m, n), dtype))


def _eigen(a):
    found = linalg.eigh(a)
    return found.eigenvalues, found.eigenvectors


def check_eigen(device, a, function=_eigen):
    values, vectors = results(device, function, a)
    low = np.tril(a, -1)
    hermitian = low + adjoint(low) + a.real * np.eye(a.shape[1], dtype=a.real.dtype)
    assert_orthonormal(vectors)
    assert (np.diff(values) >= 0).all()
    assert_near(values, linalg.eigvalsh(a), hermitian)
    assert_near(hermitian @ vectors, vectors * values[:, None], hermitian)


@pytest.mark.parametrize("dtype", [np.float64, np.complex64])
def test_eigh_is_sound(device, dtype):
    for n in (1, 2, 3, 9):
        a = awkward(n, n, dtype)
        repeated = a[12:32] @ adjoint(a[12:32])
        check_eigen(device, np.concatenate([a, repeated]))


def test_an_infinity_gives_nans(device):
    a = floats(2, 2, 2)
    a[0, 0, 0], a[1, 1, 0] = np.inf, -np.inf
    with np.errstate(invalid="ignore"):
        assert np.isnan([linalg.svdvals(a), linalg.eigvalsh(a)]).all()
    assert np.isnan([results(device, _factors, a)[1], results(device, _eigen, a)[0]]).all()


@pytest.mark.parametrize("function", [_factors, _eigen])
def test_a_nan_does_not_converge(device, function):
    a = floats(5, 3, 3)
    a[3, 2, 0] = np.nan
    with pytest.raises(linalg.LinAlgError, match="did not converge"):
        function(a[3])
    with pytest.raises(linalg.LinAlgError, match="did not converge"):
        results(device, function, a)


@pytest.mark.devices("cpu", "cuda-shim", "metal-shim", "opencl")
def test_a_matrix_in_registers(device, monkeypatch):
    monkeypatch.setenv("LANEWISE_VERIFY", "1")
    check_factors(device, awkward(3, 3, np.float32), lambda a: _factors(a.copy().reshape(3, 3)))


def _unique(a, b):
    v, positive = b[:, 0], a @ a.T.conj() + np.eye(len(a), dtype=a.dtype)
    return (
        linalg.det(a), *linalg.slogdet(a), linalg.inv(a), linalg.solve(a, v),
        linalg.cholesky(positive), linalg.cholesky(positive, upper=True),
        *linalg.qr(b, "complete"), linalg.qr(b.T, mode="r"), *linalg.qr(b, "raw"),
        linalg.eigvalsh(a, "U"),
    )  # fmt: skip


@pytest.mark.devices("cpu", "python")
def test_solutions_and_lapacks_signs(device):
    agree(device, _unique, floats(17, 3, 3), floats(17, 3, 2), rtol=1e-10)


def test_complex_solutions(device):
    def solutions(a):
        positive = a @ a.T.conj()
        return (
            *linalg.slogdet(a), linalg.solve(a, a[0]), *linalg.qr(a, "raw"),
            linalg.cholesky(positive, upper=True),
        )  # fmt: skip

    agree(device, solutions, sample(5, 33, 33, dtype=complex), rtol=1e-8)


def _determinants(a):
    return linalg.det(a), *linalg.slogdet(a)


def test_determinants_at_the_edges(device):
    big, eye = 1e200, np.eye(4)
    diagonals = [(big, big, 1 / big, -1 / big), (1 / big, 1 / big, big, big), (big, big, big, 0)]
    diagonals += [(big,) * 4, (1 / big,) * 4, (1, 2, 3, np.inf), (1, 2, 3, np.nan), (0,) * 4]
    twice = floats(4, 4)[[0, 1, 0, 2]]
    a = np.array([*map(np.diag, diagonals), eye[::-1], eye[[1, 0, 2, 3]], np.ones((4, 4))])
    with np.errstate(all="ignore"):
        expected = _determinants(a)
    np.testing.assert_allclose(results(device, _determinants, a), expected, 1e-12)
    assert results(device, _determinants, twice[None])[0] == [0]


@pytest.mark.parametrize(
    "function",
    [
        lambda s: (linalg.det(s), linalg.slogdet(s).sign),
        lambda s: linalg.solve(s[0], s),
        lambda s: linalg.qr(s).Q,
        linalg.cholesky,
        lambda s: abs(linalg.svd(s[:, 1:], full_matrices=False).Vh),
        lambda s: abs(linalg.eigh(s).eigenvectors),
    ],
)
def test_stacks_of_large_matrices_of_integers(device, function):
    stacks = integers(2, 34, 33, 33)
    agree(device, function, stacks @ stacks.mT + 99 * np.eye(33, dtype=int), rtol=1e-8)


def _least_squares(whole, m):
    return linalg.lstsq(whole[:m, : 9 - m], whole[:m, 7:])


def _pseudo_inverse(whole, m):
    a = whole[:m, : 9 - m]
    return linalg.pinv(a), linalg.matrix_rank(a), linalg.matrix_rank(a[0])


@pytest.mark.parametrize("function", [_least_squares, _pseudo_inverse])
def test_least_squares(device, function):
    deficient = integers(6, 9, 2) @ integers(6, 2, 9)
    graded = floats(6, 9, 9) * [1, 1e-8, *[1] * 7]  # in `f32`, one column would be lost
    a = np.concatenate([floats(6, 9, 9), deficient, graded, np.zeros((6, 9, 9))]).astype(np.float32)
    a[:, :, 7:] = floats(24, 9, 2)
    agree(device, function, a, np.arange(24) % 6 + 2, rtol=1e-5)


def _sensitive(a):
    return linalg.inv(a), linalg.det(a), linalg.cholesky(a)


def test_f32_is_computed_in_doubles_where_errors_grow(device):
    hilbert = (1 / (1 + np.arange(6) + np.arange(6)[None, :, None])).astype(np.float32)
    for found, wanted in zip(
        results(device, _sensitive, hilbert), _sensitive(hilbert), strict=True
    ):
        np.testing.assert_allclose(found, wanted, 1e-6)


@pytest.mark.devices("metal-shim")
def test_a_device_without_doubles_still_drops_rounding_errors(device):
    a = (integers(9, 3, 2) @ integers(9, 2, 3)).astype(np.float32)
    agree(device, linalg.pinv, a, rtol=1e-4)


def test_powers(device):
    def powers(a, n):
        power = linalg.matrix_power
        return power(a, -2), power(a, abs(n)), power(a / 2, n)

    agree(device, powers, integers(9, 2, 2, low=1, high=99), np.arange(-4, 5), rtol=1e-9)


def _norms(a, p):
    norm, v = linalg.norm, a[0]
    return (
        norm(v), norm(a), norm(v[0]), norm(a[None]), norm(v, 1), norm(v, p), norm(a, "fro"),
        norm(a, "nuc"), norm(a, 1), norm(a, -np.inf), norm(a, 2), norm(a, -1, (1, 0)),
        norm(a, p, 1), norm(a, axis=-1, keepdims=True), norm(v + 2j), norm(v > 0), norm(v[:0]),
        norm(a[None], np.inf, (2, 1), True), linalg.vector_norm(a, ord=1), linalg.matrix_norm(a),
    )  # fmt: skip


def test_norms(device):
    orders = np.array([0, 1, 2, 2.5, -1, np.inf, -np.inf], np.float32)
    agree(device, _norms, floats(7, 2, 2, dtype=np.float32), orders, rtol=1e-5)


def _with(value, *at):
    a = np.array([np.eye(3)] * 3)
    a[(1, *at)] = value
    return a


@pytest.mark.parametrize(
    ("function", "a", "error", "text"),
    [
        (linalg.inv, _with(0, 1, 1), linalg.LinAlgError, "Singular matrix"),
        (lambda a: linalg.solve(a, a[0]), _with(1), linalg.LinAlgError, "Singular matrix"),
        (linalg.cholesky, _with(2, 2, 1), linalg.LinAlgError, "not positive definite"),
        (linalg.det, floats(2, 8, 9), linalg.LinAlgError, r"shape \(8, 9\)"),
        (linalg.inv, floats(2, 8), linalg.LinAlgError, "needs a matrix"),
        (lambda a: linalg.solve(a, a[0, 1:]), _with(1, 0, 0), ValueError, "3 rows, but b has 2"),
        (lambda a: linalg.norm(a, 3), _with(1), ValueError, "order of a matrix norm"),
    ],
)
def test_errors_are_numpys(compiled_device, function, a, error, text):
    with pytest.raises(error):
        for matrix in a:
            function(matrix)
    with pytest.raises(error, match=text):
        launch(compiled_device, function, a)


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (lambda a: linalg.inv(a.astype(np.float16)), r"float16; convert with \.astype"),
        (lambda a: linalg.qr(a, "economic"), "'reduced', 'complete'"),
        (lambda a: linalg.svd(a, compute_uv=a[0, 0] > 0), "known at compile time"),
        (lambda a: linalg.matrix_power(a, 0.5), "must be an integer"),
    ],
)
def test_refusals(compiled_device, function, text):
    with pytest.raises(lw.CompileError, match=text):
        launch(compiled_device, function, floats(2, 3, 3))
