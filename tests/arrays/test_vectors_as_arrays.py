"""Arrays that are stored as vectors, and variables that hold either."""

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.support import agree, floats, launch
from tests.harness import devices

pytestmark = [pytest.mark.devices("cpu"), pytest.mark.may_use_64_bits]


@lw.struct
class Body:
    at: lw.vec3[lw.f64]
    spin: lw.mat2[lw.f64]


@lw.kernel
def _place(a, m, bodies, copies, points):
    i = lw.index()
    bodies[i].at = a[i] + a[i, ::-1]
    bodies[i].at += a[i] * 2
    bodies[i].spin = m[i].T
    copies[i] = lw.replace(Body(a[i], m[i] * 2), at=-a[i])
    points[i] = a[i]


def _bodies(device, a, m):
    bodies, copies = np.zeros((2, len(a)), lw.dtype(Body))
    points = np.zeros(len(a), lw.dtype(lw.vec3))
    _place.options(device=device)[len(a)](a, m, bodies, copies, points)
    return bodies.view(float).reshape(-1, 7), copies.view(float).reshape(-1, 7), points


@pytest.mark.devices("cpu", "python")
def test_an_array_is_stored_as_a_vector_or_a_matrix(device):
    a, m = floats(5, 3), floats(5, 2, 2)
    bodies, copies, points = _bodies(device, a, m)
    np.testing.assert_array_equal(bodies, np.hstack([a + a[:, ::-1] + 2 * a, m.mT.reshape(5, 4)]))
    np.testing.assert_array_equal(copies, np.hstack([-a, 2 * m.reshape(5, 4)]))
    np.testing.assert_array_equal(points.view(np.float32), a.ravel().astype(np.float32))
    with pytest.raises(ValueError):
        _bodies(device, floats(5, 4), m)


def _nearer(a, b):
    if a[0] < b[0]:
        return a, 1
    return lw.vec3(b), 2


def _mixed(a, b, count):
    total = np.zeros(3)
    for _ in range(count):
        total = total + lw.vec3(b)
    before = total
    total += 1  # which changes `before` only if they are arrays
    near, side = _nearer(a, b)
    while near[1] < 1:
        near += 1
    b[...] = a if side == 1 else lw.vec3(2.0)
    return before * 1, total, np.size(total == total), near[1], isinstance(near, lw.vec3)


@pytest.mark.devices(*devices.QUICK)
def test_a_variable_may_be_a_vector_or_an_array(device):
    def mixed(a, b, count):
        first, second, size, height, is_vector = _mixed(a, b, count)
        return np.array(first), np.array(second), size, height, is_vector

    agree(device, mixed, floats(19, 3), floats(19, 3, seed=1), np.arange(19) % 3)


def _field(a):
    either = a if a[0] > 0 else lw.vec3(a)
    return either.x


@pytest.mark.parametrize(
    ("function", "text"),
    [
        (_field, r"(?s)no attribute 'x'.*either holds a vec3 on some paths"),
        (lambda a: _nearer(a, -a)[0] == 1, "Assign it to a variable"),
        (print, r"print\(\*row\)"),
    ],
)
def test_refusals(compiled_device, function, text):
    with pytest.raises(lw.CompileError, match=text):
        launch(compiled_device, function, floats(2, 3))
