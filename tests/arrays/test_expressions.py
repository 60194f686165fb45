"""Operators, ufuncs, views and assignment on whole arrays give what NumPy gives."""

import array
import re

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.__main__ import trial
from tests.arrays.support import agree, floats, integers, launch
from tests.harness import devices

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]
on_cpu = pytest.mark.devices("cpu")
N = 21


def test_operands_broadcast(device):
    def f(m, row, column):
        return (
            *(m * row - column, column / row, -m[..., None] < row, (m + 1).T[::-1, 1]),
            *(np.where(m > 0, row, 0), np.clip(m, column, 1), m + np.array((1, 2, 3, 4)), abs(m)),
            *(row * (1, 2, 3, 4), np.sqrt(abs(row)) ** 2, abs(row) ** 0.5, np.modf(row)[1]),
        )

    agree(device, f, floats(N, 3, 4), floats(N, 4), floats(N, 3, 1))


def test_an_extent_of_one_that_only_the_data_gives_is_stretched(device):
    def f(x, n):
        return x[: int(n)] + x[1:], x[: int(n), None] * x[: 5 - int(n)]

    agree(device, f, floats(N, 5), integers(N, low=0, high=2) * 3 + 1)


def test_types_are_those_of_numpy(device):
    def f(u, s, x):
        yes = x > 0
        return (
            *(u + 200, u - s, u * 1.5, s / 2, s * x, x * 2, x * np.float64(2), u >> 1, s // 3),
            *(
                yes + (u > 3),
                yes * yes,
                yes + 1,
                yes**2,
                yes * x,
                ~yes,
                u < -1,
                u.astype(np.uint64) + s,
            ),
            *(x.astype(np.int8), np.add(u, u, dtype=np.int32), (x * 1j).imag, np.round(x, 1)),
        )

    u, s = (integers(N, 3, low=0, high=100, dtype=t) for t in (np.uint8, np.int16))
    agree(device, f, u, -s, floats(N, 3, dtype=np.float32))


def test_the_parts_of_complex_numbers_are_views(device):
    def f(z):
        z.real[1:] = z.imag[:-1]
        z.imag *= 2
        return z + z, z.real - z.imag, np.real(z), np.conj(z)

    agree(device, f, floats(N, 3) + 1j * floats(N, 3, seed=1))


def test_assignment_broadcasts_and_casts(device):
    def f(m, whole, row):
        m[0], m[1:, 0], m[2, 1:] = row, 7, (1,)
        m[1] += row[None][0]
        m[:2] *= ((1,), (2,))
        whole[:] = row[None, None] * 3
        np.multiply(row, 2, out=row, where=row > 0)
        return m

    agree(device, f, floats(N, 3, 4), integers(N, 4), floats(N, 4))


def test_an_overlapping_source_is_read_first(device):
    def f(a, b, c, m, p):
        a[1:] = a[:-1] * 2
        b += b[::-1]
        c[:] = c[p]
        m -= m[0]
        m += m.T
        p[p] = p[::-1]
        return a

    permutations = np.argsort(floats(N, 5), axis=1)
    agree(device, f, *(floats(N, 5, seed=k) for k in range(3)), floats(N, 3, 3), permutations)


def test_an_operand_is_read_before_a_later_one_changes_it(device):
    def spoil(a):
        a[0] += 100
        return 1

    def f(a, out):
        out[spoil(a) :] = a[1:] + a[0]
        first = (a + 1) * spoil(a)
        named = a * 2
        pair = a - 1, spoil(a)
        return first, named, pair[0], np.where(a > 350, spoil(a), 0), a + spoil(a)

    agree(device, f, floats(N, 3), floats(N, 3, seed=1))


def test_the_items_of_a_display_are_computed_once_and_first(device):
    def f(a):
        total = 0.0
        for v in [a + 1, a + 2]:
            a[0] += 1
            total += v[0]
        twins = (a * 3,) * 2
        twins[0][1] = 4
        return total, twins[1], (a * 2, a + 1)[int(a[1] > 0)]

    agree(device, f, floats(N, 3))


@on_cpu
def test_a_new_array_may_be_the_output_of_a_ufunc(device):
    def f(a, b):
        return np.divide(a, b, out=np.zeros_like(a), where=b != 0), np.add(a, 1, a.copy())

    agree(device, f, floats(N, 3), integers(N, 3, low=0, high=2))


@on_cpu
def test_a_tuple_that_is_stored_in_records_is_one_record(device):
    def f(r, s):
        r[0] = 1.5, 2
        r[1][r[1]["b"] == 0] = 2.5, 3
        r[2, [1, 0]] = [(3.5, 4), (4.5, 5)]
        s[:] = (1, 2), (3, 4)
        s[0] = s[0]["v"] * 2, s[0]["p"] * 3
        return r["a"], r["b"], s["p"], s["v"], np.array([((1, 2), 7)], s.dtype)["v"]

    plain, nested = [("a", "f8"), ("b", "i8")], [("p", "f8", 2), ("v", "f8", 2)]
    agree(device, f, np.zeros((N, 3, 2), plain), np.zeros((N, 2), nested))


@on_cpu
def test_keys_and_values_at_the_limits_of_their_types(device):
    def f(a, least):
        flags = a > 0
        flags[0] = a[2:]
        a[[0, 1]] = 2**53 + 1, 0.5
        return flags, a[[]], a[:: int(least)], a[:0][:: int(least)]

    agree(device, f, integers(N, 3), np.full(N, -(2**63)))


def test_an_update_in_place_is_seen_through_every_name(device):
    def f(a):
        made = a * 1
        alias, other = made[1:], made
        made += 1
        other = other + 1
        return made, alias, other, sum(made * other), max(made - other), len(a * a)

    agree(device, f, floats(N, 3))


def test_an_empty_array_is_updated_though_its_strides_are_zero(device):
    def f(n):
        made = np.ones((3, n))
        made *= 2
        return made

    agree(device, f, integers(N, low=0, high=3))


def test_masks_and_index_arrays_select(device):
    def f(t, p):
        m, row = t[0], t[0, 0]
        return (
            *(row[p], m[:, p], m[1, p], m[p % 3, p], m[p[:, None] % 3, p], t[0, :, p], t[..., p]),
            *(t[p % 2, :, p], m[m > 0], m[:, row > 0], t[t[:, :, 0] > 0], (row + 1)[p]),
        )

    agree(device, f, floats(N, 2, 3, 4), integers(N, 5, low=-4, high=4))


def test_masks_and_index_arrays_are_assigned_to(device):
    def f(a, b, m, p):
        a[a < 0] = 0
        a[a > 1] *= 2
        b[p] += 1  # once, however often an index comes
        b[b > 0] = -b[b > 0]
        m[:, p] = a[:1]
        m[m[:, 0] > 0] -= b
        return a

    agree(
        device,
        f,
        floats(N, 4),
        floats(N, 4, seed=1),
        floats(N, 3, 4),
        integers(N, 5, low=-4, high=4),
    )


def test_ndindex_is_one_loop_to_break_and_else(device):
    def f(m):
        total = 0
        for i, j in np.ndindex(m.shape):
            if m[i, j] > 1:
                break
            if m[i, j] < 0:
                continue
            total += i + j
        else:
            total = -total
        return total, sum(k * i * j for k, (i, j) in enumerate(np.ndindex(2, len(m))))

    agree(device, f, floats(N, 3, 2))


def _assign(a, b):
    a[:] = b


def _update(a, b):
    a[:1] += b


def _masked(a, b):
    a[b > 0] = 0


@on_cpu
@pytest.mark.parametrize(
    ("f", "error", "text"),
    [
        (lambda a, b: a + b, ValueError, "could not be broadcast together with shapes (3,) (4,)"),
        (_assign, ValueError, "from shape (4,) into shape (3,)"),
        (_update, ValueError, "shape (4,)"),
        (_masked, IndexError, "mask of shape (4,)"),
        (lambda a, b: a[np.arange(len(b))], IndexError, "index 3 is out of bounds"),
        (lambda a, b: 1 if a > 0 else 0, ValueError, "ambiguous"),
        (lambda a, b: np.zeros(len(a) - len(b)), ValueError, "negative dimensions"),
        (lambda a, b: np.zeros((len(b) << 30, 2**32)).size, ValueError, "too big"),
        (lambda a, b: np.outer(a, b)[[0], len(b)], IndexError, "axis 1 with size 4"),
        (lambda a, b: np.array((a, b)), ValueError, "shapes (3,) and (4,)"),
    ],
)
def test_shapes_that_do_not_fit_raise_as_in_numpy(f, error, text, device):
    a, b = floats(N, 3), floats(N, 4)
    with pytest.raises(error):
        f(a[0].copy(), b[0])
    with pytest.raises(error, match=re.escape(text)):
        launch(device, f, a, b)


def _narrowing(a, b):
    b += a


@on_cpu
@pytest.mark.parametrize(
    ("f", "text"),
    [
        (_narrowing, "astype"),
        (lambda a, b: a & b, "bitwise_and does not take float64 and int64"),
        (lambda a, b: (a > 0) - (b > 0), "subtract"),
        (lambda a, b: b[a], "integers or bools"),
        (lambda a, b: np.add(a, b, casting="no"), "'casting'"),
    ],
)
def test_what_numpy_refuses_for_its_types_does_not_compile(f, text, device):
    a, b = floats(N, 3), integers(N, 3)
    with pytest.raises((TypeError, IndexError)):
        f(a[0], b[0])
    with pytest.raises(lw.CompileError, match=text):
        launch(device, f, a, b)


@on_cpu
def test_a_shape_cannot_be_assigned(device):
    def f(a):
        a.shape = 2, 2

    with pytest.raises(lw.CompileError, match=re.escape("a = a.reshape(...)")):
        launch(device, f, floats(N, 4))


@on_cpu
def test_operators_on_a_python_buffer_are_not_numpys(device):
    buffer, out = array.array("d", [1, 2]), np.zeros(2)

    @lw.kernel(device=device)
    def double(convert):
        out[:] = convert(buffer) * 2

    with pytest.raises(lw.CompileError, match=r"np\.asarray"):
        double[1](lambda a: a)
    double[1](np.asarray)
    assert out.tolist() == [2, 4]


@on_cpu
@pytest.mark.parametrize("first", range(0, 24, 8))
def test_random_kernels_agree_with_numpy(first, device_name, device):
    assert [*filter(None, (trial(device_name, seed) for seed in range(first, first + 8)))] == []
