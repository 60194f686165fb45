"""Products of arrays, against NumPy."""

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.support import agree, floats, integers, launch

on_cpu = pytest.mark.devices("cpu")


def _of_each_rank(a, b, v, w):
    return (
        a @ b, a @ w, v @ a, w @ w, (a + 1) @ (b * 2), a.T @ a @ b, np.matmul(a, b),
        np.dot(a, b), a.dot(w), np.dot(v, a), w.dot(w), np.dot(2, a), np.dot(w[0], w[1]),
        np.inner(a, w), np.inner(a, a), np.inner(w, 2), np.vdot(a, a), np.vdot(a.T, a),
        np.outer(v, w), np.outer(a, v), np.kron(a, b), np.kron(v, a), np.kron(v, w),
        np.trace(a), a.trace(1), np.trace(b, -1), np.trace(a, np.uint32(2)),
        np.trace(a, 7), np.trace(a @ a.T),
        np.cross(w, a[0]), np.cross(a, w), np.cross(w, (1, 0, 0)), np.vecdot(a, w),
        a[:, :0] @ b[:0], a[:0] @ b,
    )  # fmt: skip


@pytest.mark.devices("cpu", "python")  # the catalogue has each name on a GPU
@pytest.mark.usefixtures("without_verifier")
def test_products_of_vectors_and_matrices(device):
    shapes = (2, 3), (3, 4), (2,), (3,)
    agree(device, _of_each_rank, *(integers(19, *shape) for shape in shapes))


def _of_stacks(s, t, a, w):
    out = np.empty((2, 2))
    np.dot(a, a.T, out)
    return s @ t, s @ a.T, a @ t, s @ w, w @ t, np.dot(s, t), np.inner(s, a), out


def _along_axes(s, t, a, w):
    return (
        np.trace(s), np.trace(s, 0, -1, 1), np.trace(t, axis1=1, axis2=2, dtype=np.float32),
        np.cross(s, a), np.cross(a.T, a.T[::-1], axis=0), np.cross(a, w, axisc=0),
        np.cross(w, w[1:]), np.cross((w[0], w[1]), (w[2], 1.0)), np.vecdot(a, a, axis=0),
    )  # fmt: skip


@on_cpu
@pytest.mark.usefixtures("without_verifier")
@pytest.mark.parametrize("function", [_of_stacks, _along_axes])
def test_stacks_and_axes(device, function):
    shapes = (2, 1, 2, 3), (4, 3, 2), (2, 3), (3,)
    agree(device, function, *(floats(5, *shape) for shape in shapes), rtol=1e-6)


def _of_types(a):
    flags, small, half, z = a > 0, a.astype(np.int8) * 9, a.astype(np.float16), a + 1j * a.T
    return (
        flags @ flags, np.trace(flags), small @ small, np.trace(small), half @ half,
        np.dot(small, a.astype(np.float32)), a.astype(np.uint64) @ a, z @ z, np.vdot(z, z.T),
        np.vecdot(z, z.T), np.dot(half, 2.0),
    )  # fmt: skip


@on_cpu
@pytest.mark.usefixtures("without_verifier")
def test_types_are_numpys(device):
    agree(device, _of_types, integers(5, 3, 3))


@on_cpu
def test_a_product_may_replace_its_operand(device):
    def update(a, b, v):
        a @= b
        v @= a
        b[...] = b @ b
        for _ in range(3):
            v = a @ v
        return v

    agree(device, update, integers(9, 3, 3), integers(9, 3, 3, seed=1), integers(9, 3))


def _narrower(a, w):
    a @= a.T[:, :1]


@on_cpu
@pytest.mark.parametrize(
    ("function", "error", "text"),
    [
        (lambda a, w: a @ a, ValueError, r"\(2, 3\) and \(2, 3\)"),
        (lambda a, w: np.dot(w, a), ValueError, "not aligned: 3 != 2"),
        (lambda a, w: np.vdot(a, w), ValueError, "6 and 3"),
        (lambda a, w: np.cross(w[:1], w), ValueError, "2 or 3 components, not 1"),
        (lambda a, w: np.cross(a[:, 0], a[:, 1]), ValueError, r"lw.vec2\(a\)"),
        (lambda a, w: np.trace(a, 0, 0, 2), np.exceptions.AxisError, "out of bounds"),
        (_narrower, ValueError, r"\(2, 1\) does not fit"),
        (lambda a, w: a @ 2, lw.CompileError, r"for a scalar, use \*"),
        (lambda a, w: np.matmul(a, w * 0.5, a[:, 0]), lw.CompileError, "float64 product"),
    ],
)
def test_bad_operands(device, function, error, text):
    with pytest.raises(error, match=text):
        launch(device, function, integers(2, 2, 3), integers(2, 3))
