"""What atomics refuse, and that a device which combines them first gives the same results."""

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices, oracle
from tests.harness.data import HALVES, Data
from tests.language.support import Snippet, row_id

pytestmark = pytest.mark.may_use_64_bits

# Enough for every core to take several chunks, each large enough to combine its updates.
MANY = 1_000_003


@pytest.mark.parametrize("cls", [lw.bool, lw.i8, lw.u16, *HALVES, lw.c64])
@pytest.mark.parametrize("call", ["add(a, 0, 1)", "load(a, 0)", "update(a, 0, lambda x: x)"])
def test_atomics_need_32_or_64_bits(call, cls, device):
    snippet = Snippet(f"lw.atomic.{call}  # here", dict(a=np.zeros(1, cls)))
    with pytest.raises(TypeError if device == "python" else lw.CompileError) as caught:
        snippet.launch(device)
    assert f"32- or 64-bit integers or floats, not {np.dtype(cls)}" in str(caught.value)


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("lw.atomic.xor(a, (0, 0), 1)", "integers"),
        ("lw.atomic.add(a, (0, 0), (1, 2))", "number"),
        ("lw.atomic.add(a[0, 0], 0, 1)", "array"),
        ("lw.atomic.add(a, (0, 0, 0), 1)", "ind"),
    ],
    ids=row_id,
)
def test_a_misused_atomic_is_a_compile_error(call, complaint, compiled_device):
    snippet = Snippet(f"{call}  # here", dict(a=np.zeros((2, 3), lw.f32)))
    with pytest.raises(lw.CompileError, match=complaint) as caught:
        snippet.launch(compiled_device)
    assert snippet.is_named_in(str(caught.value))


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        ("lw.atomic.add(a, (2, 0), 1)", IndexError),
        ("lw.atomic.max(a, (0, i - 1), 1)", IndexError),
        ("lw.atomic.add(a, 0, (1, 2))", ValueError),
        ("lw.atomic.add(a, (0, 0), i << 40)", OverflowError),
    ],
    ids=row_id,
)
def test_an_atomic_is_checked_as_a_store_is(call, kind, device):
    with pytest.raises(kind):
        Snippet(call, dict(a=np.zeros((2, 3), lw.i32))).launch(device)


@pytest.mark.parametrize("call", ["add(a, 0, 1)", "compare_exchange(a, 0, 0, 1)"])
def test_a_read_only_array_is_refused(call, device):
    a = np.zeros(1, lw.i32)
    a.flags.writeable = False
    with pytest.raises(ValueError, match="read-only"):
        Snippet(f"lw.atomic.{call}", dict(a=a)).launch(device)
    assert a[0] == 0


def test_an_atomic_on_a_local_array_is_the_threads_own(device):
    body = "a = lw.local(3, lw.i32)\nlw.atomic.add(a, 1, i)\nlw.atomic.add(a, i % 3, 1)\n"
    snippet = Snippet(
        body + "y[i] = lw.atomic.max(a, 1, 5) * 100 + a[1]", dict(y=np.zeros(67, int))
    )
    snippet.launch(device)
    old = np.arange(67) + (np.arange(67) % 3 == 1)
    oracle.assert_same(snippet.arguments["y"], old * 100 + np.maximum(old, 5))


@pytest.mark.parametrize(
    ("first", "second"),
    [("a, 0", "a, 0"), ("a, 1", "a, 1"), ("a, 1", "a[1:], 0"), ("a, 1", "b, 1")],
    ids=row_id,
)
def test_a_threads_updates_of_one_element_stay_in_order(first, second, device):
    body = f"""
        for k in range(n):
            if k % 2 == 0:
                lw.atomic.add({first}, 5)
            else:
                lw.atomic.min({second}, 7)
        """
    a = np.zeros(2, lw.i32)
    Snippet(body, dict(a=a, b=a, n=5)).launch(device, 1)
    assert a.sum() == 12


@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize("place", ["a, (1, 1)", "a[1], 1", "a.T, (1, 1)"], ids=row_id)
def test_so_do_its_updates_of_an_element_at_a_constant_address(place, checks, device):
    body = f"""
        for k in range(n):
            if k % 2 == 0:
                lw.atomic.add(a[1], 1, 5)
            if k % 2 == 1:
                lw.atomic.min({place}, 7)
            if k == n - 1:
                lw.atomic.add(a[0], 0, 1)
        """
    a = np.zeros((2, 2), lw.i32)
    Snippet(body, dict(a=a, n=5)).launch(device, 1, checks=checks)
    assert a.tolist() == [[1, 0], [0, 12]]


@pytest.fixture(params=[1, 3])
def cores(request):
    before = lw.device("cpu").compute_units
    lw.set_threads(request.param)
    yield
    lw.set_threads(before)


@lw.kernel
def summarise(x, total, bounds):
    value = x[lw.index()]
    if value != 3:
        lw.atomic.add(total, 0, value)
    lw.atomic.min(bounds, 0, value)
    lw.atomic.max(bounds, 1, value)


@pytest.mark.parametrize("cls", [lw.i32, lw.u64, lw.f32])
def test_many_threads_update_one_element(cls, cores, compiled_device):
    x = Data().between(2, 9, shape=MANY).astype(cls)
    x[[777_777, MANY - 1]] = 1, 50
    total, bounds = np.full(1, 10, cls), np.full(2, 5, cls)
    summarise.options(device=compiled_device)[MANY](x, total, bounds)
    assert (total[0], *bounds) == (10 + x[x != 3].sum(dtype=float), 1, 50)


@lw.kernel
def scatter(keys, x, sums, peaks):
    i = lw.index()
    lw.atomic.add(sums, keys[i], x[i])
    lw.atomic.max(peaks, keys[i], x[i] - i % 1000)


LAYOUTS = {
    "small": lambda a: a[:100],
    "large": lambda a: a[:100_000],
    "whole vectors": lambda a: a[:16384],
    "one larger": lambda a: a[:16385],
    "strided": lambda a: a[1:300:3],
    "reversed": lambda a: a[200:0:-2],
}


@pytest.mark.parametrize("cls", [lw.i32, lw.f64])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_many_threads_scatter_their_updates(layout, cls, cores, compiled_device):
    data, view = Data(), LAYOUTS[layout]
    actual = data.between(-900, 0, shape=(2, 100_000)).astype(cls)
    expected = actual.copy()
    keys = data.between(0, len(view(actual[0])), shape=MANY)
    x = data.between(1, 9, shape=MANY).astype(cls)
    scatter.options(device=compiled_device)[MANY](keys, x, *map(view, actual))
    np.add.at(view(expected[0]), keys, x)
    np.maximum.at(view(expected[1]), keys, (x - np.arange(MANY) % 1000).astype(cls))
    oracle.assert_same(actual, expected)


def test_many_threads_update_a_table_in_fortran_order(cores, compiled_device):
    def count(x, table):
        row, column = lw.index2()
        lw.atomic.add(table, (x[row, column], column % 3), 1)

    x, table = Data().between(0, 10, shape=(1001, 999)), np.zeros((10, 3), lw.u32, order="F")
    lw.kernel(count, device=compiled_device)[x.shape](x, table)
    assert table.T.tolist() == [np.bincount(x[:, k::3].ravel()).tolist() for k in range(3)]


@pytest.mark.parametrize("cls", [lw.i32, lw.f32])
@pytest.mark.parametrize("width", [5, 70, 16384])
def test_neighbours_update_neighbouring_elements(width, cls, cores, compiled_device):
    """The first and the last vector of a row reach past the array, with those lanes off."""

    def fold(x, sums, peaks):
        row, column = lw.index2()
        value = x[row, column]
        if 3 <= column < len(sums) + 3 and value != 4:
            lw.atomic.add(sums, column - 3, value * (value + 1) * (value + 2) * (value + 3) + 1)
            lw.atomic.max(peaks, column - 3, value * value * value - column)

    x = Data().between(0, 6, shape=(MANY // width, width + 9)).astype(cls) % 2 * 4
    x[::7] = 1
    sums, peaks = np.zeros(width, cls), np.full(width, -99_999, cls)
    lw.kernel(fold, device=compiled_device)[x.shape](x, sums, peaks)
    inside = x[:, 3 : width + 3]
    assert sums.tolist() == ((inside == 0).sum(0) + 25 * (inside == 1).sum(0)).tolist()
    assert peaks.tolist() == (1 - np.arange(3, width + 3)).tolist()


def test_each_thread_updates_through_a_view_of_its_own(cores, compiled_device):
    def count(keys, table):
        key = keys[lw.index()]
        rest = table[:]
        while key > 1:
            rest, key = rest[1:], key // 2
        lw.atomic.add(rest, key, 1)

    keys, table = Data().between(0, 1000, shape=64 * 9000), np.zeros(24, lw.i32)[::-2]
    lw.kernel(count, device=compiled_device, group=64)[len(keys)](keys, table)
    assert table.tolist() == np.bincount(np.frexp(keys)[1], minlength=12).tolist()


def test_each_row_has_a_total_though_some_lanes_skip_it(cores, compiled_device):
    def totals(x, out):
        row, column = lw.index2()
        if x[row, column] > 4:
            lw.atomic.add(out, row // 2, x[row, column])

    x, out = Data().between(0, 9, shape=(2000, 77)), np.zeros(1000, int)
    lw.kernel(totals, device=compiled_device)[x.shape](x, out)
    assert out.tolist() == np.where(x > 4, x, 0).reshape(1000, -1).sum(1).tolist()


def test_some_lanes_update_a_local_array(compiled_device):
    def tally(x, out):
        i, own = lw.index(), lw.local(3, lw.f32)
        for k in range(3):
            if x[i] > k:
                lw.atomic.add(own, k, x[i] * x[i])
            lw.atomic.max(own, 2 - k, x[i] - 3)
        out[i] = own[0] + 10 * own[1] + 100 * own[2]

    x, (actual, expected) = np.arange(96, dtype=lw.f32) % 6, np.zeros((2, 96), lw.f32)
    lw.kernel(tally, device=compiled_device, group=32)[96](x, actual)
    oracle.run(tally, 96, x, expected)
    oracle.assert_same(actual, expected)


def test_many_groups_update_a_small_array(cores, compiled_device):
    def count(keys, counts, total):
        lw.atomic.add(counts, keys[lw.index()], 1)
        peak = lw.group.reduce(keys[lw.index()], max)
        if lw.group.thread() == 1:
            lw.atomic.add(total, 0, peak)

    keys = Data().between(0, 200, shape=37 * 20_000)
    counts, total = np.zeros(200, int), np.zeros(1, int)
    lw.kernel(count, device=compiled_device, group=37)[len(keys)](keys, counts, total)
    assert counts.tolist() == np.bincount(keys).tolist()
    assert total[0] == keys.reshape(-1, 37).max(1).sum()


@pytest.mark.parametrize("index", ["0", "i % 8"])
@pytest.mark.parametrize("alias", [slice(None), slice(None, None, -1)], ids=["same", "reversed"])
def test_a_thread_sees_its_update_through_an_overlapping_argument(index, alias, compiled_device):
    place = index if alias.step is None else f"7 - {index}"
    body = f"lw.atomic.add(a, {index}, 1)\nseen[i] = lw.atomic.load(b, {place})"
    a, seen = np.zeros(8, lw.i32), np.zeros(MANY, lw.i32)
    Snippet(body, dict(a=a, b=a[alias], seen=seen)).launch(compiled_device, MANY)
    assert a.sum() == MANY
    assert 1 <= seen.min() <= seen.max() == a.max()


@pytest.mark.parametrize("step", [1, -1, 2])
def test_extremes_and_a_total_share_an_array_with_any_stride(step, cores):
    @lw.kernel(device="cpu")
    def summarise(x, out):
        value = x[lw.index()]
        lw.atomic.min(out, 0, value)
        lw.atomic.max(out, 1, value)
        lw.atomic.add(out, 2, value)

    x, whole = Data().between(-1000, 1000, shape=200_003), np.zeros(9, int)
    out = whole[4::step][:3]
    with pytest.raises(IndexError):
        summarise[len(x) + 1](x, out)
    whole[:] = 0
    summarise[len(x)](x, out)
    assert out.tolist() == [x.min(), x.max(), x.sum()]
    assert np.count_nonzero(whole) == 3


def test_a_sum_into_the_gaps_of_its_input_counts_every_thread(cores):
    @lw.kernel(device="cpu")
    def sum_rows(a, totals):
        i, j = lw.index2()
        lw.atomic.add(totals, i, a[i, j])

    table = Data().between(0, 100, shape=(300, 1001))
    expected = table.sum(1)
    sum_rows[300, 1000](table[:, 1:], table[:, 0])
    assert table[:, 0].tolist() == expected.tolist()


def test_many_threads_draw_distinct_tickets(cores, compiled_device):
    def draw(counter, product, peak, tickets):
        i = lw.index()
        tickets[i] = lw.atomic.add(counter, 0, 1)
        lw.atomic.update(product, 0, lambda old: old * 3)
        lw.atomic.exchange(peak, 1, lw.atomic.max(peak, 0, i) * 0)

    count = 200_003
    counter, product, peak = np.zeros(1, int), np.ones(1, lw.u32), np.ones(2, lw.f32)
    tickets = np.zeros(count, int)
    lw.kernel(draw, device=compiled_device)[count](counter, product, peak, tickets)
    oracle.assert_same(np.sort(tickets), np.arange(count))
    assert (product[0], *peak) == (pow(3, count, 2**32), count - 1, 0)


@pytest.mark.devices(*devices.USUAL, "cuda-shim")
def test_a_float_add_keeps_zeros_and_subnormals_as_python_does(compiled_device):
    @lw.kernel(device=compiled_device)
    def add(a, b):
        lw.atomic.add(a, lw.index(), b[lw.index()])

    values = np.array([0.0, -0.0, 1e-40, -1e-40, 1.2e-38, 1.0], np.float32)
    a, b = (grid.ravel() for grid in np.meshgrid(values, values))
    expected = a + b
    add[len(a)](a, b)
    assert a.tobytes() == expected.tobytes()
