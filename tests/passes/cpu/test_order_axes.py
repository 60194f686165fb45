import numpy as np
import pytest

import lanewise as lw
from tests.harness import oracle
from tests.passes.support import explained, find, kernel, leaves_alone, run

PASS = "order_axes"
ALONG = "The lanes lie along axis {} "


def store_at(first, second):
    body = f"""
    %row: i64 = index [0]
    %column: i64 = index [1]
    %at: global = address %x, {first}, %x_stride0, {second}, i64(4)
    store %at, f32(0)
    """
    return kernel(body, "x: f32[2]", rank=2)


def test_the_contiguous_axis_is_renumbered_as_the_last():
    after = run(PASS, store_at("%column", "%row"))
    (address,) = find(after, "address")
    assert after.schedule.axes == (1, 0) and [i.attr for i in address.operands[1::2]] == [0, 1]
    assert leaves_alone(PASS, store_at("%row", "%column"))


def scale(a, row, out):
    i, j = lw.index2()
    out[i, j] = a[i, j] * row[j] + i - lw.grid.size(0) + 3 * lw.grid.size(1)


def swapped(a, row, out):
    j, i = lw.index2()
    out[i, j] = a[i, j] * row[j]


def table(order, shape=(45, 37)):
    return np.asarray(np.arange(np.prod(shape), dtype=lw.f32).reshape(shape), order=order)


@pytest.mark.parametrize(
    ("function", "orders", "is_reordered"),
    [(scale, "CC", False), (scale, "FF", True), (swapped, "CC", True), (swapped, "FF", False)],
)
def test_the_lanes_follow_the_arrays(function, orders, is_reordered):
    a, row, out = table(orders[0]), np.arange(37, dtype=lw.f32), table(orders[1])
    said, expected = explained(function, a, row, out), out.copy()
    assert (ALONG.format(0) in said) == is_reordered and "gather" not in said
    shape = a.shape if function is scale else a.shape[::-1]
    lw.kernel(function)[shape](a, row, out)
    oracle.run(function, shape, a, row, expected)
    oracle.assert_same(out, expected)


@pytest.mark.parametrize("memory", [(2, 1, 0), (0, 2, 1)])
def test_three_axes_keep_their_meanings(memory):
    def number(out):
        place = lw.index3()
        out[place[memory[0]], place[memory[1]], place[memory[2]]] = (
            place[0] * 10_000 + place[1] * 100 + place[2] + lw.grid.size(1)
        )

    shape = (9, 35, 11)
    out = np.zeros([shape[axis] for axis in memory], lw.i32)
    assert ALONG.format(memory[2]) in explained(number, out)
    lw.kernel(number)[shape](out)
    i, j, k = np.indices(shape)
    assert np.array_equal(out, (i * 10_000 + j * 100 + k + 35).transpose(memory))


def test_a_failed_check_names_the_thread_by_the_launchs_axes():
    def limit(a):
        i, j = lw.index2()
        assert a[i, j] != 40 * 37 + 3
        a[i, j] = 0

    with pytest.raises(AssertionError, match=r"in thread \(40, 3\)"):
        lw.kernel(limit)[45, 37](table("F"))


def test_prints_keep_their_order():
    def show(a):
        print(a[lw.index2()])

    assert "axis" not in explained(show, table("F"))
