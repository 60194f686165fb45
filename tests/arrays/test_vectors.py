"""`lw.vec3` and its kin with ufuncs and rows, in plain Python against NumPy, and in kernels."""

# ruff: noqa: RUF005

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.support import agree, floats, integers, launch
from tests.harness import devices

pytestmark = [pytest.mark.devices("cpu", "python"), pytest.mark.may_use_64_bits]
STEP = lw.vec3(0.5, -1.0, 2.0)


def _vectors(v, w, a, m):
    cell = np.floor(v).astype(int)
    return (
        np.sqrt(abs(v)), np.maximum(v, 0), np.minimum(w, v), np.modf(v)[1], v.clip(-0.5, w),
        v.round(1), v**2, 2**w, v + a, a - v, a / v, v * (a + 1), v * (v > 0), m @ a, a @ m,
        np.matmul(m, v), cell, (cell >> 1) & 3, ~cell ^ 1 << abs(cell), cell + (1, 0, -1),
        divmod(v, 0.5)[1], divmod(7, w)[0], m.dot(a).copy(),
    )  # fmt: skip


def _matrices(v, w, a, m):
    return np.abs(m), m**2, m + np.outer(a, a), np.maximum(m, v), m + a


def _others(v, w, a, m):
    return (
        v < w, v >= 0, v[0] > w, a >= v, m > 0, np.equal(v, w), np.isnan(v), (v < a).any(),
        v.sum(), np.sum(v), sum(v), m.sum(axis=0), v.prod(), v.mean(), np.max(v), np.min(m, 1),
        v.argmax(), v @ a, a @ v, v.dot(a), np.dot(v, w), np.cross(v, w), np.linalg.norm(v),
        np.where(v > 0, v, a), np.outer(a, a) - v, np.outer(a, a) @ v, np.trace(m),
        v[v > 0].sum(), v[[2, 0]], np.float32(v), np.clip(v, 0, 1), np.round(v), m[:, 1],
        np.vecdot(a[None], v), np.int64(m.shape[1] * v.size),
    )  # fmt: skip


def _wrapped(function, a, b, c, m):
    return function(lw.vec3(a), lw.vec3(b), c, lw.mat3(m))


def _rows(count=19):
    return [floats(count, *shape, seed=k) for k, shape in enumerate([[3], [3], [3], [3, 3]])]


@pytest.mark.parametrize(
    ("function", "cls"),
    [(_vectors, lw.vec3), (_matrices, lw.mat3), (_others, np.ndarray | np.generic)],
)
def test_plain_python_gives_numpys_values(function, cls):
    for rows in zip(*_rows(), strict=True):
        for got, wanted in zip(_wrapped(function, *rows), function(*rows), strict=True):
            assert isinstance(got, cls)
            np.testing.assert_allclose(np.asarray(got), wanted, rtol=1e-13, strict=True)


@lw.kernel
def _each(function, cls, rows, out):
    i, start = lw.index(), 0
    for result in _wrapped(function, *(a[i] for a in rows)):
        assert cls is None or isinstance(result, cls)
        out[i, start : start + np.size(result)] = np.ravel(result)
        start += np.size(result)


@pytest.mark.parametrize(
    ("function", "cls"), [(_vectors, lw.vec3), (_matrices, lw.mat3), (_others, None)]
)
@pytest.mark.usefixtures("without_verifier")
def test_kernels_agree_with_plain_python(device, function, cls):
    rows = _rows()
    found = (_wrapped(function, *row) for row in zip(*rows, strict=True))
    expected = np.array([np.concatenate([*map(np.ravel, results)]) for results in found])
    out = np.zeros_like(expected)
    _each.options(device=device)[len(out)](function, cls, tuple(rows), out)
    np.testing.assert_allclose(out, expected, rtol=1e-12)


@pytest.mark.devices(*devices.QUICK)
def test_pythons_numbers_stay_weak_beside_a_row(device):
    def moved(a, b):
        b += STEP
        v = lw.vec3(a - b)
        for _ in range(3):
            v += a
        return a + STEP, np.maximum(STEP, a), v + (0.1, 0, 0), v.cross(b), v.min(b), [1, 2, 3] * v

    a, b = floats(19, 3, dtype=np.float32), floats(19, 3, dtype=np.float32, seed=1)
    assert {type(v.x) for v in moved(a[0], b[0].copy())} == {lw.f32}
    agree(device, moved, a, b)


def test_a_sum_of_vectors_or_rows_may_start_from_zero(device):
    def sums(a, count):
        vectors = sum(lw.vec3(row) for row in a[:count] if row[0] < 1)
        started = sum((lw.vec3(row) for row in a[:count]), np.ones(3))
        return vectors + lw.vec3(0.0), started, sum(a), sum((row * 2 for row in a), 0.5)

    agree(device, sums, floats(5, 4, 3), np.arange(5))


@pytest.mark.devices("cpu")
def test_a_sum_of_no_rows_needs_a_start(device):
    with pytest.raises(ValueError, match=r"sum\(rows, np.zeros\(3\)\)"):
        launch(device, sum, np.zeros((2, 0, 3)))


def test_an_atomic_takes_a_vector_as_its_index_in_plain_python():
    grid = np.zeros((2, 2), np.int32)
    lw.atomic.add(grid, lw.vec2(1, 0), 5)
    assert grid.tolist() == [[0, 0], [5, 0]]


def test_equality_gives_one_bool(device):
    def equal(a, b):
        v = lw.vec2(a)
        return v == lw.vec2(b), v == b, b == v, v != b, a[0] == v, v != a[0], v == b[:1]

    a, b = np.array([[1, 1], [1, 2]]), np.array([[1, 1], [1, 3]])
    assert equal(a[0], b[0]) == (True, True, True, False, False, True, False)
    assert equal(a[1], b[1]) == (False, False, False, True, False, True, False)
    agree(device, equal, a, b)


@lw.struct
class Turned(lw.vec2):
    def __rmul__(self, other):
        return self.y


@lw.struct
class Gain:
    by: lw.f64

    def __rmul__(self, other):
        return other[0] * self.by


def test_a_reflected_method_of_a_struct_goes_before_numpy(device):
    def products(a):
        return a[0] * Turned(a), a * Turned(a), a * Gain(2)

    assert products(np.array([3.0, 5.0])) == (5, 5, 6)
    agree(device, products, floats(3, 2))


@pytest.mark.devices(*devices.QUICK)
def test_an_integer_vector_names_one_element(device):
    @lw.kernel(device=device)
    def scatter(points, heights, counts, sums, out):
        i = lw.index()
        cell = np.floor(lw.vec2(points[i])).astype(int)
        out[i] = heights[cell] + heights[cell + (1, 0)] + (heights * 2)[cell]
        counts[0, cell] += 1
        lw.atomic.add(counts[1], cell, 2)
        sums[cell] += lw.vec3(1, 2, 3) * points[i, 0]

    points, heights = integers(99, 2, low=0, high=16) / 4, floats(5, 4)
    counts, sums, out = np.zeros((2, 4, 4), np.int32), np.zeros((4, 4, 3)), np.zeros(99)
    scatter[99](points, heights, counts, sums, out)
    x, y = points.astype(int).T
    np.testing.assert_array_equal(out, heights[x, y] + heights[x + 1, y] + 2 * heights[x, y])
    np.add.at(counts, (0, x, y), -1)
    np.add.at(counts, (1, x, y), -2)
    np.add.at(sums, (x, y), -points[:, :1] * [1, 2, 3])
    assert not counts.any() and not sums.any()


@pytest.mark.parametrize(
    ("function", "error", "text"),
    [
        (lambda a: lw.vec3(1.0) + a[0], ValueError, "broadcast"),
        (lambda a: 1 if lw.vec2(a[0]) < 1 else 0, ValueError, "ambiguous"),
        (lambda a: a[lw.vec2(0, 2)], IndexError, "index 2 is out of bounds for axis 1"),
    ],
)
def test_misuse(device, function, error, text):
    with pytest.raises(error, match=text):
        launch(device, function, floats(2, 2, 2))
