import array
import functools
import types
import warnings
from typing import NamedTuple

import numpy as np
import pytest

import lanewise as lw
from tests.interpreter.support import kernel, line_of

TABLE = np.arange(10, 15)
LAST = -1


def look_up(k):
    return TABLE[k]


class Pair(NamedTuple):
    source: np.ndarray
    scale: int


def test_one_thread_runs_for_each_point():
    @kernel
    def fill(out, /, *, base=1000):
        i, j, k = lw.index3()
        out[i, j, k] += base * lw.grid.size(2) + 100 * i + 10 * j + k

    out = np.zeros((2, 3, 4), int)
    fill[out.shape](out)
    i, j, k = np.indices(out.shape)
    np.testing.assert_array_equal(out, 4000 + 100 * i + 10 * j + k)


def test_out_of_bounds_names_place_expression_values_and_thread():
    @kernel
    def shift(a, out):
        i = lw.index()
        out[i] = a[i + 1]  # here

    with pytest.raises(IndexError) as caught:
        shift[5](np.zeros(5), np.zeros(5))
    place = f'"{__file__}", line {line_of("here")}'
    for part in (place, "a[i + 1]", "index 5", "size 5", "thread 4", "i = 4"):
        assert part in str(caught.value)
    assert caught.traceback[-1].name == "shift"


def test_compile_time_negatives_count_from_the_end():
    back = 2

    @kernel
    def ends(a, out):
        i = lw.index()
        out[0] = a[i, -1]
        out[1] = a[LAST, i]
        out[2] = a[-back][-back * 2]
        out[3] = a[i, :-1][-1]
        out[4] = a[i, -3 : i + 3][0]
        out[5] = lw.load_streaming(a[i], -1)
        out[6] = (lambda: a[i, -back])()
        out[-1] = a[..., -max(1, back)][2]

    a, out = np.arange(12).reshape(3, 4), np.zeros(8, int)
    ends[1](a, out)
    assert out.tolist() == [3, 8, 4, 2, 1, 3, 2, 10]


@pytest.mark.parametrize(
    "read",
    [
        lambda a, i: a[i - 1, -1],
        lambda a, i: a[-1, i - 1],
        lambda a, i: a[lw.index() - 1, 0],
        lambda a, i: a[TABLE[0] - 11, 0],
        lambda a, i: a[0, i - 1 :],
        lambda a, i: a[0, -2 : i - 1],
        lambda a, i: a.T[0][np.int32(i - 1)],
        lambda a, i: (lambda: a[i - 1, 0])(),
        lambda a, i: lw.load_streaming(a[0], i - 1),
        lambda a, i: lw.atomic.add(a, (0, i - 1), 1),
        lambda a, i: lw.local(4, lw.f32)[i - 1],
        lambda a, i: look_up(i - 1),
        lambda a, i: a[0, -5],
        lambda a, i: a[0, 0, 0],
        lambda a, i: a[0, 0.0],
    ],
)
def test_bad_indices_are_errors(read):
    @kernel
    def use(a):
        read(a, lw.index())

    with pytest.raises(IndexError, match="thread 0"):
        use[1](np.zeros((3, 4), int))


def test_arrays_are_checked_however_they_arrive():
    module = types.ModuleType("tables")
    module.data = captured = np.arange(3)

    def default(k, table=captured):
        return table[k]

    @kernel
    def use(read, holder, k, out):
        out[0] = read(holder, k)

    cases = [
        (lambda holder, k: holder.source[k], Pair(captured, 1)),
        (lambda holder, k: holder[1][0][k], (1, (captured,))),
        (lambda holder, k: holder[0][k], (array.array("q", [0, 1, 2]),)),
        (lambda holder, k: captured[k], None),
        (lambda holder, k: module.data[k], None),
        (lambda holder, k: default(k), None),
        (functools.partial(lambda table, holder, k: table[k], captured), None),
    ]
    for read, holder in cases:
        out = np.zeros(1, int)
        use[1](read, holder, 2, out)
        assert out[0] == 2
        with pytest.raises(IndexError, match="count from the end"):
            use[1](read, holder, -1, out)
    assert module.data is captured


def test_captured_arrays_are_written_in_place_and_left_bound():
    out = np.zeros(5, int)

    @kernel
    def copy():
        out[lw.index()] = look_up(lw.index())

    copy[5]()
    assert type(out) is type(TABLE) is np.ndarray
    assert out.tolist() == [10, 11, 12, 13, 14]


@pytest.mark.parametrize("make", [bytearray, lambda items: array.array("B", items)])
def test_the_items_of_pythons_buffers_are_pythons_numbers(make):
    captured = make([200])

    @kernel
    def total(given, annotated: lw.Array1[lw.u8], out):
        out[0] = given[0] + given[0]
        out[1] = annotated[0] + annotated[0]
        out[2] = captured[0] + captured[0]
        given[0] += 1

    given, out = make([200]), np.zeros(3, int)
    total[1](given, make([200]), out)
    assert (given[0], out.tolist()) == (201, [400] * 3)
    with pytest.raises(TypeError):
        put[1](given, lambda: 1.5)
    with pytest.raises(OverflowError):
        put[1](given, lambda: np.int32(300))


@kernel
def put(out, get):
    out[0] = get()


@pytest.mark.parametrize(
    ("value", "dtype", "stored"),
    [
        (np.int32(300), np.uint8, 44),
        (np.int64(-1), np.uint32, 2**32 - 1),
        (1e30, np.uint32, 2**32 - 1),
        (-3.7, np.uint8, 0),
        (-3.7, np.int8, -3),
        (float("nan"), np.uint16, 0),
        (1e300, np.float32, np.inf),
        (0.3, np.float64, 0.3),
        (0.5, np.bool_, True),
        (True, np.int8, 1),
        (2, np.complex64, 2 + 0j),
    ],
)
def test_stores_convert(value, dtype, stored):
    out = np.ones(1, dtype)
    put[1](out, lambda: value)
    assert out[0] == stored


@pytest.mark.parametrize(
    ("value", "dtype"),
    [
        (np.uint64(2**63), np.int64),
        (1e30, np.int32),
        (np.float32(-1e30), np.int64),
        (float("nan"), np.int16),
    ],
)
def test_a_store_raises_where_numpys_does(value, dtype):
    with pytest.raises((OverflowError, ValueError)) as expected:
        np.ones(1, dtype)[0] = value
    with pytest.raises(expected.type):
        put[1](np.ones(1, dtype), lambda: value)


def test_an_int_that_does_not_fit_overflows_unless_checks_are_off():
    out = np.zeros(1, np.uint8)
    with pytest.raises(OverflowError, match="300 does not fit in uint8"):
        put[1](out, lambda: 300)
    put.options(checks=False)[1](out, lambda: 300)
    assert out[0] == 44


@pytest.mark.parametrize("value", [1j, None, (1, 2), "3"])
def test_storing_what_is_not_a_real_number_is_a_type_error(value):
    with pytest.raises(TypeError, match="cannot store"):
        put[1](np.zeros(1), lambda: value)


def test_writing_a_read_only_array_names_the_parameter():
    with pytest.raises(ValueError, match="'out' is read-only"):
        put[1](np.broadcast_to(0.0, 3), lambda: 1.0)


def test_views_reach_their_parent():
    def edit(a):
        a[:, 1][2] = -1
        a.T[3, 0] = -2
        a[::-1, 1::2][0, 1] = -3
        a.reshape(2, 6)[1, 0] = -4
        a.view(np.uint8)[0, 1] = 7
        a[1, :2] = (5, 6)
        a[0, 0] += sum(x for x in a[2]) + next(reversed(a[1]))
        a[2, 0] = a.dtype.type(a.size + a.ndim + len(a) + a.shape[1] + isinstance(a, np.ndarray))

    actual = np.arange(12, dtype=np.int32).reshape(3, 4)
    expected = actual.copy()
    edit(expected)
    kernel(edit)[1](actual)
    np.testing.assert_array_equal(actual, expected)


def test_a_row_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match=r"from shape \(2,\) into shape \(3,\)"):
        put[1](np.zeros((1, 3)), lambda: (1, 2))


def test_wrapping_arithmetic_is_silent():
    @kernel
    def double(a):
        a[0] = a[0] + a[0]

    a = np.array([200], np.uint8)
    with warnings.catch_warnings(action="error"):
        double[1](a)
    assert a[0] == 144


def test_other_exceptions_keep_their_traceback_and_name_the_thread():
    @kernel
    def fail():
        if lw.index2() == (1, 2):
            raise KeyError("mine")

    with pytest.raises(KeyError) as caught:
        fail[2, 3]()
    assert caught.value.__notes__ == ["in thread (1, 2) of fail"]
    assert caught.traceback[-1].name == "fail"
    with pytest.raises(RuntimeError, match="only inside a launch"):
        lw.index()


def test_wrong_rank_shows_the_right_launch():
    @kernel
    def flat():
        lw.index()

    with pytest.raises(TypeError, match=r"flat\[n\]"):
        flat[4, 32]()


def test_a_generator_is_not_a_kernel():
    def lazy():
        yield lw.index()

    with pytest.raises(lw.CompileError, match="yield"):
        kernel(lazy)[1]()


def test_a_kernel_without_source_runs():
    scope = {"lw": lw}
    exec("def ends(a, b):\n i = lw.index()\n b[i].x += a[-1]\n b[i].y = a[i - 2]", scope)
    b = np.zeros(1, [("x", int), ("y", int)])
    with pytest.raises(IndexError, match="index -2"):
        kernel(scope["ends"])[1](np.arange(3), b)
    assert b["x"][0] == 2
