"""A failed check raises Python's exception, says where and why, and harms nothing."""

import re

import numpy as np
import pytest

import lanewise as lw
from tests.language.support import THREADS, Snippet, row_id

pytestmark = pytest.mark.may_use_64_bits

CULPRIT = 41


class Refused(Exception):
    pass


def one_odd(usual, odd, cls=lw.i64):
    values = np.full(THREADS, usual, cls)
    values[CULPRIT] = odd
    return values


def numbers_in(error):
    return {int(number) for number in re.findall(r"(?<![\w.])-?\d+", str(error))}


# The statement, the failing thread's `k[i]`, the exception, and what the message must show.
FAILURES = [
    ("y[i] = x[k[i]]", 1234, IndexError, "x[k[i]]", {1234, 97}),
    ("x[k[i]] = 1", -77, IndexError, "x[k[i]]", {-77, 97}),
    ("y[i] = m[2, k[i]]", 555, IndexError, "m[2, k[i]]", {555, 89}),
    ("y[i] = x[20:][k[i]]", 80, IndexError, "x[20:][k[i]]", {80, 77}),
    ("y[i] = 4321 // k[i]", 0, ZeroDivisionError, "4321 // k[i]", {0}),
    ("y[i] = i % k[i]", 0, ZeroDivisionError, "i % k[i]", {0}),
    ("y[i] = y[i] + int(k[i])", 300, OverflowError, "y[i] + int(k[i])", {300}),
    ("y[i] = int(k[i])", -300, OverflowError, "y[i]", {-300}),
    ("assert k[i] < 9", 500, AssertionError, "k[i] < 9", set()),
]


@pytest.mark.parametrize(("statement", "odd", "kind", "expression", "values"), FAILURES, ids=row_id)
def test_the_message_has_the_place_the_values_and_the_thread(
    statement, odd, kind, expression, values, compiled_device
):
    arrays = dict(x=np.ones(97, lw.u8), m=np.ones((3, 89), lw.u8), y=np.ones(THREADS, lw.u8))
    snippet = Snippet(f"{statement}  # here", dict(k=one_odd(1, odd), **arrays))
    with pytest.raises(kind) as caught:
        snippet.launch(compiled_device)
    assert snippet.is_named_in(str(caught.value)), caught.value
    assert expression in str(caught.value)
    assert values | {CULPRIT} <= numbers_in(caught.value), caught.value


def test_the_message_has_each_index_of_the_thread(compiled_device):
    def kernel(x):
        row, column = lw.index2()
        assert x[row, column] == 0

    x = np.zeros((30, THREADS))
    x[23, CULPRIT] = 1
    with pytest.raises(AssertionError, match=rf"23, {CULPRIT}"):
        lw.kernel(device=compiled_device)(kernel)[x.shape](x)


def test_a_failure_in_a_helper_names_the_helpers_line(compiled_device):
    helper = "def fetch(array, where):\n    return array[where]  # here\n"
    snippet = Snippet("k[i] = fetch(x, k[i])", dict(k=one_odd(0, 9), x=np.ones(3, int)), helper)
    with pytest.raises(IndexError, match=re.escape("array[where]")) as caught:
        snippet.launch(compiled_device)
    assert snippet.is_named_in(str(caught.value))


@pytest.mark.parametrize(
    ("statement", "kind", "text"),
    [
        ('assert k[i] == 0, "must be zero"', AssertionError, "must be zero"),
        ('if k[i]: raise ValueError("must be zero")', ValueError, "must be zero"),
        ('if k[i]: raise Refused("no thanks")', Refused, "no thanks"),
        ("if k[i]: raise NotImplementedError", NotImplementedError, None),
    ],
    ids=row_id,
)
def test_assert_and_raise_keep_their_class_and_text(statement, kind, text, device):
    definitions = f"from {__name__} import Refused"
    Snippet(statement, dict(k=one_odd(0, 0)), definitions).launch(device)
    with pytest.raises(kind, match=text):
        Snippet(statement, dict(k=one_odd(0, 1)), definitions).launch(device)


STRAYS = [
    "x[i + 1] = 0",
    "x[i - 1] = 0",
    "x[2 * i] = 0",
    "x[n - i] = 0",
    "x[n] = 0",
    "x[-68] = 0",
    "x[i * 13 % (n + 3)] = 0",
    "x[i + 2**32] = 0",
    "x[i * 2**56] = 0",
    "x[lw.u64(i) - lw.u64(1)] = 0",
    "x[lw.i8(i) + lw.i8(100)] = 0",
    "x[min(i + 5, n)] = 0",
    "if i % 2 == 0: x[i + 1] = 0",
    "if 0 < i <= n - 1: x[i + 1] = 0",
    "for j in range(i, n + 1): x[j] = 0",
    "for j in range(i, -2, -1): x[j] = 0",
    "j = i\nwhile j < n:\n    j += 7\n    x[j] = 0",
    "x[60:][i] = 0",
    "x[::-1][i + 1] = 0",
    "x[:60].reshape(6, 10)[0, i % 11] = 0",
    "x[:60].reshape(6, 10)[i % 7][0] = 0",
    "x.view(lw.u8)[4 * i + 4] = 0",
    "lw.local(4, lw.i32)[i % 5] = 1",
    "lw.store_streaming(x, i + 1, 0)",
    "unused = x[i + 1]",
    "x[i] = x.shape[1]",
]


@pytest.mark.parametrize("body", STRAYS, ids=row_id)
def test_an_index_out_of_bounds_touches_nothing_outside(body, compiled_device):
    buffer = np.ones(5 * THREADS, lw.i32)
    x = buffer[2 * THREADS : 3 * THREADS]
    with pytest.raises(IndexError):
        Snippet(body, dict(x=x, n=len(x))).launch(compiled_device)
    x[:] = 1
    assert (buffer == 1).all()


@pytest.mark.parametrize(
    "body",
    [
        "for j in range(none): x[i] += x[n]",
        "for j in range(2 * n):\n    if j == n: break\n    y[i] += x[j]",
        "if x[i] < 0: y[i] = x[n] // none",
        "if x[i] < 0: y[i] = y[i] + 2**40 * n",
        "if none: y[i] = 1 // 0",
        "if none: y[i] = (1, 2)[i]",
        "if x[i] > 0: return\nassert False",
    ],
    ids=row_id,
)
def test_a_check_that_no_thread_reaches_does_not_fail(body, compiled_device):
    x, y = np.ones(THREADS, lw.i32), np.zeros(THREADS, lw.i32)
    Snippet(f"y[i] = 0\n{body}", dict(x=x, y=y, n=THREADS, none=0)).launch(compiled_device)
    assert (x == 1).all()
    assert (y == (THREADS if "break" in body else 0)).all()


def test_a_thread_fails_at_its_first_failed_check(compiled_device):
    snippet = Snippet("k[i] = 5 // k[i]\nk[i] = k[i + 100]", dict(k=np.zeros(THREADS, int)))
    with pytest.raises(ZeroDivisionError):
        snippet.launch(compiled_device)


@pytest.mark.timeout(60, method="thread")
def test_a_loop_that_only_a_failed_check_ends_does_not_hang(compiled_device):
    snippet = Snippet("j = i\nwhile x[j] >= 0:\n    j += 1", dict(x=np.ones(THREADS)))
    with pytest.raises(IndexError):
        snippet.launch(compiled_device)


def test_the_next_launch_works_after_a_failure_in_a_large_one(compiled_device):
    @lw.kernel(device=compiled_device)
    def gather(where, x, y):
        y[lw.index()] = x[where[lw.index()]]

    where, x, y = np.arange(500_000) % 10, np.arange(10.0), np.zeros(500_000)
    where[345_678] = 10
    with pytest.raises(IndexError, match=r"345,?678"):
        gather[len(y)](where, x, y)
    where[345_678] = 0
    gather[len(y)](where, x, y)
    assert (y == x[where]).all()


def test_without_checks_an_assert_is_dropped(compiled_device):
    y = np.zeros(THREADS)
    Snippet("assert i < 0\ny[i] = 1", dict(y=y)).launch(compiled_device, checks=False)
    assert (y == 1).all()


@pytest.mark.parametrize(
    "body",
    [
        "y[i] = x.reshape(5, n)[0, 0]",
        "y[i] = x[::n - 7][0]",
        "a, b = x[:n]",
        "y[i] = max(x[:n - 7])",
    ],
    ids=row_id,
)
def test_an_impossible_view_or_unpacking_is_a_value_error(body, device):
    with pytest.raises(ValueError):
        Snippet(body, dict(x=np.ones(12), y=np.ones(THREADS), n=7)).launch(device)


def test_reshaping_an_array_that_is_not_contiguous_is_refused(compiled_device):
    arguments = dict(x=np.ones((4, 6))[:, :3], y=np.ones(THREADS))
    with pytest.raises((ValueError, lw.CompileError), match="contiguous"):
        Snippet("y[i] = x.reshape(12)[i % 12]", arguments).launch(compiled_device)
