"""Matrices, on the host and in kernels, against NumPy."""

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.library.support import run_both

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]

sizes = pytest.mark.parametrize(
    ("mat", "vec", "n"), [(lw.mat2, lw.vec2, 2), (lw.mat3, lw.vec3, 3), (lw.mat4, lw.vec4, 4)]
)


def element(m):
    (found,) = {type(component) for row in m for component in row}
    return found


def store(out, m):
    for k, row in enumerate(m):
        out[k] = row


@sizes
def test_constructor_forms(mat, vec, n):
    a = np.arange(n * n, dtype=np.float32).reshape(n, n)
    rows = tuple(map(tuple, a.tolist()))
    singles = [mat(a), mat(*a), mat(*map(vec, a)), mat(mat(a)), lw.replace(mat(a), y=rows[1])]
    weak = [mat(rows), mat(*rows), mat(*a.ravel().tolist())]
    doubles = [mat[lw.f64](a), mat[lw.f64](*rows), mat[lw.f64](mat(a)), mat[lw.f64](*a.ravel())]
    for cls, forms in ((lw.f32, singles), (float, weak), (lw.f64, doubles)):
        for m in forms:
            assert (element(m), type(m.x), len(m)) == (cls, vec, n)
            np.testing.assert_array_equal(m, a)
    np.testing.assert_array_equal(mat(2.0), np.full((n, n), 2))


def test_components_are_promoted_to_one_type():
    m = lw.mat2((0.1, 1), (2, lw.f64(3)))
    assert (element(m), m[0, 0]) == (lw.f64, 0.1)
    assert element(lw.mat2(1, 0, 0, 1)) is int
    assert element(lw.mat2(lw.vec2(1, 0), (0, 1.0))) is float
    assert element(lw.mat2(1, 0, 0, 1).inverse()) is float
    assert element(lw.mat2(1.0).astype(lw.f64)) is lw.f64


def test_layout_is_row_major():
    a = np.arange(9, dtype=np.float32)
    assert lw.mat3(*a) == lw.mat3(a.view(lw.dtype(lw.mat3))[0])
    assert lw.offsetof(lw.mat4[lw.f64], "y") == 32


@pytest.mark.parametrize(
    ("mistake", "error"),
    [
        (lambda: lw.mat2(1.0, 2.0), TypeError),
        (lambda: lw.mat2(1.0, 2.0, 3.0), TypeError),
        (lambda: lw.mat3(lw.vec3(1.0), lw.vec3(1.0)), TypeError),
        (lambda: lw.mat2(lw.vec3(1.0), lw.vec3(1.0)), ValueError),
        (lambda: lw.mat2(np.eye(3)), ValueError),
        (lambda: lw.mat2(1.0) * lw.vec2(1.0), TypeError),
        (lambda: lw.mat2(1.0) @ lw.vec3(1.0), TypeError),
        (lambda: lw.vec3(1.0) @ lw.mat2(1.0), TypeError),
        (lambda: lw.mat2(1.0) @ lw.mat3(1.0), TypeError),
    ],
)
def test_misuse(mistake, error):
    with pytest.raises(error):
        mistake()


@sizes
def test_algebra(mat, vec, n, compiled_device):
    def algebra(matrices, vectors, numbers, a, b):
        i = lw.index()
        p, q, v = mat(a[i]), mat(b[i]), vec(b[i, 0])
        store(matrices[0, i], p @ q)
        store(matrices[1, i], p.inverse())
        store(matrices[2, i], abs(-p.T) * q + 2.0 / p)
        store(matrices[3, i], p.x.outer(v))
        store(matrices[4, i], p.min(q).max(0.0))
        vectors[0, i], vectors[1, i], vectors[2, i] = p @ v, v @ p, p[i % n]
        numbers[i] = p.det(), p.trace(), p.min(), p.max(), p[1, i % n]

    count = 9
    a, b = np.random.default_rng(n).uniform(-4, 4, (2, count, n, n))
    outputs = np.zeros((5, count, n, n)), np.zeros((3, count, n)), np.zeros((count, 5))
    matrices, vectors, numbers, *_ = run_both(compiled_device, algebra, count, *outputs, a, b)
    v, i = b[:, 0], np.arange(count)
    outer, clamped = np.einsum("ki,kj->kij", a[:, 0], v), np.maximum(np.minimum(a, b), 0)
    expected = [a @ b, np.linalg.inv(a), abs(a.mT) * b + 2 / a, outer, clamped]
    np.testing.assert_allclose(matrices, expected, rtol=1e-10)
    expected = [np.einsum("kij,kj->ki", a, v), np.einsum("ki,kij->kj", v, a), a[i, i % n]]
    np.testing.assert_allclose(vectors, expected, rtol=1e-10)
    expected = [np.linalg.det(a), np.linalg.trace(a), a.min((1, 2)), a.max((1, 2)), a[i, 1, i % n]]
    np.testing.assert_allclose(numbers.T, expected, rtol=1e-10)


def test_constructor_forms_in_a_kernel(compiled_device):
    def rotate(out, turn):
        i = lw.index()
        shear = lw.mat2(1.0, i, 0.0, 1.0)
        out[i] = turn @ shear @ (lw.mat2((2, 0), (0, 2)) + lw.mat2(0.5))

    out = np.zeros(5, lw.dtype(lw.mat2))
    run_both(compiled_device, rotate, 5, out, lw.mat2(0.0, -1.0, 1.0, 0.0))
    expected = [
        np.array([[0, -1], [1, 0]]) @ [[1, i], [0, 1]] @ (2 * np.eye(2) + 0.5) for i in range(5)
    ]
    np.testing.assert_array_equal(out.view(np.float32).reshape(5, 2, 2), expected)
