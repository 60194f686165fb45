"""Blocked contractions give the bits of the plain loop, whatever is left over at the edges."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.passes.cpu import block_contractions
from tests.harness import oracle
from tests.passes.support import counted, explained, find, in_lanes, leaves_alone, run, when

PASS = "block_contractions"
BLOCKED = "rows at a time"


def summing(index):
    work = f"""%at: global = address %x, %k, %n, {index}, i64(4)
    %v: f32 = load %at
    %next: f32 = add %total, %v"""
    body = f"""%row: i64 = index [0]
    %column: i64 = index [1]
    {counted("i64(0)", "%n", work, "f32(0)")}
    %to: global = address %y, %row, %n, %column, i64(4)
    store %to, %sum"""
    return in_lanes(16, "%c: bool = interior i64(0), %n\n" + when("%c", body), rank=2)


def test_rows_share_a_panel_of_what_only_the_lanes_tell_apart():
    after = run(PASS, summing("%column"))
    assert after.schedule.block_rows == block_contractions.BLOCK_ROWS
    assert len(find(after, "local")) == 1 and len(find(after, "store")) == 1 + 6 + 1
    assert leaves_alone(PASS, summing("%row"))


def product(a, b, out):
    i, j = lw.index2()
    total = 0.0
    for k in range(a.shape[1]):
        total += a[i, k] * b[k, j]
    out[i, j] = total


def in_memory(a, b, out):
    i, j = lw.index2()
    out[i, j] = 0
    for k in range(len(b)):
        out[i, j] += a[i, k] * b[k, j]


def as_rows(a, b, out):
    i, j = lw.index2()
    out[i, j] = a[i] @ b[:, j]


def in_order(a, b):
    """The product, with each element summed from left to right."""
    total = np.zeros((len(a), b.shape[1]), a.dtype)
    for k in range(len(b)):
        total += a[:, k, None] * b[k]
    return total


def operands(rows, depth, columns, dtype=lw.f32):
    rng = np.random.default_rng(0)
    a, b = (rng.normal(0, 9, shape).astype(dtype) for shape in [(rows, depth), (depth, columns)])
    return a, b, np.ones((rows, columns), dtype)


@pytest.mark.parametrize(
    ("function", "dtype", "order"),
    [
        (product, lw.f32, "C"),
        (product, lw.f64, "F"),
        (in_memory, lw.i32, "C"),
        (as_rows, lw.f32, "F"),
    ],
)
def test_a_product_keeps_each_threads_order_of_additions(function, dtype, order, threads):
    kernel = lw.kernel(function)
    threads(2)
    for sizes in [(203, 41, 135), (96, 40, 128), (5, 33, 200), (100, 0, 130)]:
        a, b, out = operands(*sizes, dtype)
        b = np.asarray(b, order=order)
        assert not sizes[1] or BLOCKED in explained(function, a, b, out)
        kernel[out.shape](a, b, out)
        oracle.assert_same(out, in_order(a, b))


def test_a_loop_too_long_for_its_panel_reads_the_array(monkeypatch):
    monkeypatch.setattr(block_contractions, "_PANEL_BYTES", 40 * 8 * 4)
    kernel = lw.kernel(product, lanes=8, checks=False)
    for depth in (39, 40, 41):
        a, b, out = operands(20, depth, 24)
        kernel[out.shape](a, b, out)
        oracle.assert_same(out, in_order(a, b))


def test_a_batch_with_two_totals_and_a_loop_that_starts_late():
    def nearest(x, y, first, best, place):
        batch, i, j = lw.index3()
        least, at = lw.f32(np.inf), -1
        for k in range(first, x.shape[2]):
            if (gap := abs(x[batch, i, k] - y[batch, j, k])) < least:
                least, at = gap, k
        best[batch, i, j], place[batch, i, j] = least, at

    x, y = np.random.default_rng(1).random((2, 3, 110, 20), lw.f32)
    best, place = np.zeros((3, 110, 110), lw.f32), np.zeros((3, 110, 110), lw.i32)
    assert BLOCKED in explained(nearest, x, y, 4, best, place, lanes=8)
    lw.kernel(nearest, lanes=8)[best.shape](x, y, 4, best, place)
    gaps = abs(x[:, :, None, 4:] - y[:, None, :, 4:])
    assert np.array_equal(best, gaps.min(3)) and np.array_equal(place, gaps.argmin(3) + 4)


def test_a_guard_for_a_padded_launch_is_only_an_edge():
    def guarded(a, b, out):
        i, j = lw.index2()
        if i >= out.shape[0] or j >= out.shape[1]:
            return
        product(a, b, out)

    a, b, out = operands(200, 40, 130)
    assert BLOCKED in explained(guarded, a, b, out)
    lw.kernel(guarded)[224, 160](a, b, out)
    oracle.assert_same(out, in_order(a, b))


def test_a_row_past_the_end_is_named_in_the_error():
    a, b, _ = operands(150, 40, 130)
    with pytest.raises(IndexError, match=r"(?s)index 150 .* size 150.*in thread \(150, \d+\)"):
        lw.kernel(product)[151, 130](a, b, np.zeros((151, 130), lw.f32))


def test_a_check_comes_before_the_loads_that_it_guards():
    a, _, out = operands(100, 50_000, 130)
    with pytest.raises(ValueError, match="differ in the axis to sum over"):
        lw.kernel(as_rows)[out.shape](a[:, :2000], np.ones((40, 130), lw.f32), out)


def test_a_product_into_its_own_operand_runs_in_order():
    a, b, _ = operands(12, 12, 12)
    a, b = a / 30, b / 30
    expected = b.copy()
    oracle.run(in_memory, b.shape, a, expected, expected)
    with pytest.warns(lw.KernelWarning, match="in order"):
        lw.kernel(in_memory, lanes=4)[b.shape](a, b, b)
    oracle.assert_same(b, expected)
