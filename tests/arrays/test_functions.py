"""What the catalogue's cases leave out: the order of sums, long sorts, views and refusals."""

import re

import numpy as np
import pytest

import lanewise as lw
from tests.arrays.catalogue import running
from tests.arrays.support import agree, floats, integers, launch
from tests.harness import devices

pytestmark = [pytest.mark.devices("cpu"), pytest.mark.may_use_64_bits]
SIZES = np.array([*range(20), 63, 64, 65, 127, 128, 129, 137, 255, 1000, 8191, 8192, 8193, 16384])
SHARED = floats(SIZES.max(), dtype=np.float32)


def test_a_sum_has_numpys_bits_at_any_length(device):
    z = SHARED.view(np.complex64)
    agree(device, lambda n: (SHARED[:n].sum(), z[:n].sum()), SIZES)


def test_a_sum_over_several_axes_has_numpys_bits(device):
    t = floats(5, 3, 35, 45, dtype=np.float32)
    agree(device, lambda t: (t[:, 1:].sum(), t.astype(np.float16).sum((0, 2))), t)


def test_a_very_long_sum_stays_accurate(device):
    ones = np.broadcast_to(np.float32(0.1), 3_000_001)
    agree(device, lambda n: ones[:n].sum(), np.array([len(ones), 70_001]), rtol=1e-6)


def test_a_reduction_needs_no_memory(device):
    @lw.kernel(device=device)
    def spread(x, y, out):
        i = lw.index()
        out[i] = np.std(x[i] - y[i]) + (x[i] * 2).max()

    explanation = spread.compile(*[lw.Array2[lw.f32]] * 2, lw.Array1[lw.f32]).explain()
    assert "memory" not in explanation.partition(__file__)[2]


def test_an_operands_own_indices_are_still_checked(device):
    with pytest.raises(IndexError, match="index 9"):
        launch(device, lambda a, k: a[k].max(), floats(3, 4), np.full((3, 2), 9))


def test_sorts_are_stable_at_any_length(device):
    keys = np.where(SHARED > 2, np.nan, np.rint(4 * SHARED))  # with zeros of both signs
    agree(device, lambda n: (np.argsort(keys[:n], stable=True), np.sort(SHARED[:n])), SIZES)


def test_a_network_that_is_written_out_sorts_every_row_of_bits(device):
    rows = (np.arange(2**7)[:, None] >> np.arange(7) & 1) * -1.0  # the zeros have either sign
    rows[:, ::2] += 0.0
    agree(device, lambda a: np.sort((a[0], a[1], a[2], a[3], a[4], a[5], a[6]), stable=True), rows)


def _store_through_reshapes(t):
    t[..., ::2].reshape(6, -1)[0] = 1  # a view
    t[:, :2].reshape(4, -1)[:] = 2  # a copy
    t[0, :, 1].reshape(1, 3)[0, 1] = 3  # a view
    t[0, :, 1].ravel()[:] = 4  # a copy
    t[1].ravel()[-1] = 5
    t[1].T.flat[1] += 6
    return t.T.reshape(-1, 3)


def test_a_reshape_is_a_view_where_numpys_is(device):
    agree(device, _store_through_reshapes, floats(3, 2, 3, 4))


@pytest.mark.devices("cpu", "python")
def test_flat_is_compared_by_element(device):
    def compare(m):
        a, x = m.flat, m[0, 1]
        return a == x, a != m.T.flat, a < x, a <= x, a > x, a >= x

    agree(device, compare, floats(2, 2, 2))


def _read_through_reshapes(m):
    m[0, 0] = m.ravel()[1] + m.reshape(-1)[2]
    np.ascontiguousarray(m)[0, 1] = 7  # a copy
    return m[:, 1].ravel(), m.T.reshape(-1)


def test_an_argument_that_is_not_contiguous_can_be_read_through_a_reshape(device):
    agree(device, _read_through_reshapes, floats(4, 3, 5).T)


def test_the_advice_for_an_argument_that_is_not_contiguous_works(device):
    @lw.kernel(device=device)
    def gather(m, out, read: lw.Const):
        out[lw.index()] = read(m, lw.index())

    @lw.kernel(device=device)
    def scatter(m, flat: lw.Const):
        flat(m)[lw.index() % 12] += 1

    m, out = np.arange(12.0).reshape(3, 4).T, np.zeros(12)
    with pytest.raises(ValueError, match=r"np\.reshape\(a, shape\)"):
        gather[12](m, out, lambda m, i: m.reshape(-1)[i])
    gather[12](m, out, lambda m, i: np.reshape(m, -1)[i])
    assert out.tolist() == m.ravel().tolist()
    with pytest.raises(ValueError, match=r"a\.flat"):
        scatter[1200](m, lambda m: m.ravel())
    scatter[1200](m, lambda m: m.flat)
    assert (out + 100).tolist() == m.ravel().tolist()


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda a, n: a.reshape(n, 2), "only a -1 known at compile time"),
        (lambda a, _: a.reshape(-1, 4), r"size 6 into shape \(-1, 4\)"),
    ],
)
def test_a_bad_new_shape_is_shown_as_it_was_given(device, function, message):
    with pytest.raises(ValueError, match=message):
        launch(device, function, floats(2, 6), np.full(2, -1))


def test_a_quantile_stays_on_its_row_if_its_position_overflows(device):
    row = np.broadcast_to(np.float32(3), 200)

    @lw.kernel(device=device, checks=False)
    def top(q, out):
        out[0] = np.quantile(row, q[0])

    top[1](np.ones(1, np.int8), out := np.zeros(1))
    assert out[0] == 3


def test_a_count_of_a_narrow_type_does_not_wrap(device):
    def function(a, n):
        return np.histogram(a, n[0])[0], np.diag(a, n[1])

    agree(device, function, floats(1, 4), np.array([[255, 2]], np.uint8))


def _store_through(view, m):
    view(m)[..., 0] += 1


@pytest.mark.devices("cpu", "python")
@pytest.mark.parametrize(
    "view",
    [
        lambda m: np.diag(m)[::-1],
        lambda m: np.broadcast_to(m[0], (2, 3)).T,
        lambda m: np.lib.stride_tricks.sliding_window_view(m[0], 2),
    ],
)
def test_a_view_that_numpy_makes_read_only_cannot_be_stored_to(device, view):
    with pytest.raises(ValueError, match="read-only"):
        launch(device, lambda m: _store_through(view, m), floats(2, 3, 3))


@pytest.mark.parametrize(
    "change",
    [
        lambda m: lw.atomic.compare_exchange(np.diag(m), 0, 0, 1),
        lambda m: lw.atomic.update(np.diag(m), 0, lambda x: x + 1),
    ],
)
def test_nor_can_it_be_changed_atomically(device, change):
    with pytest.raises(ValueError, match="read-only"):
        launch(device, change, integers(2, 3, 3))


def _change_what_came_from_read_only_views(m):
    d = np.diag(m)
    made = d.copy(), d * 2, np.zeros_like(d), np.sort(d), d[[0, 1]], np.empty(1, d.dtype)
    for array in made:
        array[0] = 5
    for _ in range(2):
        d = d + 1 if d[0] > 0 else d
    np.lib.stride_tricks.sliding_window_view(m[0], 2, writeable=True)[1] = 7
    return *made, d


def test_an_array_made_from_a_read_only_view_can_be_stored_to(device):
    agree(device, _change_what_came_from_read_only_views, floats(5, 3, 3))


@pytest.mark.devices(*devices.QUICK)
def test_at_updates_each_element_whichever_thread_names_it(device):
    @lw.kernel(device=device)
    def count(keys, counts):
        np.add.at(counts, keys[lw.index()], 1)

    keys, counts = integers(300, 4, low=-5, high=5), np.zeros(5, np.int32)
    count[len(keys)](keys, counts)
    assert counts.tolist() == np.bincount(keys.ravel() % 5).tolist()


def test_a_method_of_a_ufunc_is_guarded_by_its_ufunc(device):
    for function in (np.fmin.reduce, np.fmax.reduce):
        agree(device, function, floats(3, 2))


@pytest.mark.parametrize(
    "case",
    [
        "np.max(a[:0])",
        "np.sum(m, 2)",
        "np.concatenate((m, m.T))",
        "np.nanargmax(a * np.nan)",
        "np.repeat(a, k)",
        "np.take(a, 99)",
        "np.bincount(k)",
        "np.array([z for z in np.nditer(a[:0])])",
    ],
)
def test_bad_input_raises_numpys_exception(device, case):
    made = running.inputs("f4", 37)
    running.check_error(device, case, made, running.numpys_error(case, made))


@pytest.mark.parametrize("strides", [(16,), (-8,), (4,), (-(2**63),)])
def test_as_strided_stays_on_its_array(device, strides):
    with pytest.raises(ValueError, match="do not stay on the array"):
        launch(device, lambda a: np.lib.stride_tricks.as_strided(a, (3,), strides), floats(2, 3))


@pytest.mark.parametrize(
    ("case", "named", "advice"),
    [
        ("np.fft.fft(a)", "np.fft.fft", "np.convolve"),
        ("np.linalg.eig(q)", "np.linalg.eig", "np.linalg.eigh"),
        ("np.cumulative_sum(a)", "np.cumulative_sum", "np.cumsum"),
        ("np.add.reduceat(a, c)", "np.add.reduceat", "np.add.reduce;"),
        ("np.r_[a, b]", "np.r_", "np.hstack"),
        ("np.sum(z for z in a)", "a generator", "a list"),
        ("a.tobytes()", ".tobytes", ".view"),
        ("np.sum(a, where=c > 0)", "`where` of np.sum()", "np.where(mask, a, value)"),
        (
            "a.min(where=c > 0, initial=0)",
            "`where` of a.min()",
            "a.min(axis=None, *, keepdims=False",
        ),
        ("np.unique(m, False, False, False, 0)", "axis", "np.unique(ar, return_index=False"),
        ("np.sum(a, axes=0)", "no argument named 'axes'", "np.sum(a, axis=None"),
        ("np.roll(a)", "'shift'", "np.roll(a, shift, axis=None)"),
        ("m.sum(axis=j)", "`axis` of sum()", "lw.Const"),
        ("np.sort(m, j)", "`axis` of sort()", "lw.Const"),
        ("np.mean(m, 0, keepdims=j > 0)", "`keepdims` of mean()", "lw.Const"),
        ("np.quantile(a, 0.5, method='hazen')", "'hazen'", "'linear'"),
        ("np.cumsum(c, out=a)", "`out`", "out[...] ="),
    ],
)
def test_what_kernels_lack_is_refused_by_name(device, case, named, advice):
    function, arrays = running.compiled([case], running.inputs("f4", 3))
    with pytest.raises(
        lw.CompileError, match=f"(?s)^[^\n]*{re.escape(named)}.*{re.escape(advice)}"
    ):
        launch(device, function, *arrays)
