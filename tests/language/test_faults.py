"""Faults that kernel compilers repeat. Those of one scalar expression are in `test_scalars`."""

import ctypes
import mmap
import re
import sys
import time

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices, oracle
from tests.harness.data import Data, N, out
from tests.language.support import THREADS, Snippet, check

pytestmark = pytest.mark.may_use_64_bits


@lw.struct
class Triple:
    x: lw.f32
    y: lw.f32
    z: lw.f32


@lw.struct
class ScalarFirst:
    a: lw.f32
    b: Triple


@lw.struct
class ScalarLast:
    b: Triple
    a: lw.f32


@lw.struct
class Padded:
    wide: lw.f64
    narrow: lw.u8


@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize("cls", [lw.i32, lw.u64])
def test_a_division_does_not_trap_in_a_lane_that_is_off(cls, checks, compiled_device):
    def kernel(a, b, zero, result):
        i = lw.index()
        result[0, i] = a[i] // cls(THREADS - i)
        if b[i] != 0:
            result[1, i] = a[i] % b[i]
        if b[i] > 5:
            result[2, i] = a[0] // zero

    def make():
        data = Data()
        return data.any(cls), data.between(0, 3, cls), cls(0), out(cls, 3)

    check(kernel, compiled_device, make, checks=checks)


def test_no_double_creeps_into_a_single_precision_kernel():
    def kernel(bits, x):
        i = lw.index()
        x[i] = lw.f32(bits[i]) * 0.5 + x[i] / 3 + np.sqrt(x[i]) * 0.1

    compiled = lw.kernel(kernel).compile(np.ones(9, lw.u32), np.ones(9, lw.f32), target="cpu")
    assert re.search(r"\bfloat\b", compiled.source)
    assert not re.search(r"\bdouble\b", compiled.source)


def test_a_literal_does_not_round_through_single_precision(device):
    y = np.zeros(THREADS)
    Snippet("y[i] = 0.3", dict(y=y)).launch(device)
    assert y.tolist() == [0.3] * THREADS


def test_nothing_is_stored_after_every_lane_has_left(device):
    def kernel(x, result, flag):
        i = lw.index()
        for k in range(10):
            if x[i] <= k:
                break
            result[k, i] = k
            if k == 8:
                flag[0] = 1
        if x[i] >= 0:
            return
        flag[1] = 1

    check(kernel, device, lambda: (Data().between(0, 5), out(lw.i32, 10), out(lw.i32, shape=2)), N)


def test_an_operand_that_python_skips_is_not_read(device):
    def kernel(a, result):
        i, n = lw.index(), len(a)
        result[0, i] = i < n and a[i] > 0
        result[1, i] = i >= n or a[i] > 0
        result[2, i] = a[i] > 0 if i < n else False
        result[3, i] = i < n < 99 + a[i]

    check(kernel, device, lambda: (Data().between(-3, 3, shape=20), out(lw.bool, 4)))


def test_each_operand_is_evaluated_once_and_in_order(device):
    def note(trace, digit):
        trace[lw.index()] = trace[lw.index()] * 10 + digit
        return lw.index()

    def kernel(a, trace):
        a[note(trace, 1)] += note(trace, 2)
        a[note(trace, 4)] = note(trace, 3) + a[lw.index()]
        if -1 < note(trace, 5) < 30 < note(trace, 6) + 20:
            a[note(trace, 8)], a[note(trace, 9)] = 0, note(trace, 7)

    check(kernel, device, lambda: (out(lw.i64), np.zeros(THREADS, lw.i64)))


@pytest.mark.parametrize(
    "body",
    [
        "if x[i] > 0:\n    found = x[i]\nx[i] = found",
        "for found in range(x[i]):\n    pass\nx[i] = found",
        "x[i] = found\nfound = 1",
    ],
)
def test_reading_an_unset_variable_is_an_error_that_names_it(body, device):
    snippet = Snippet(body, dict(x=np.arange(THREADS) - 5))
    with pytest.raises((lw.CompileError, UnboundLocalError), match="found"):
        snippet.launch(device)


def test_structs_with_equal_fields_in_another_order_stay_apart(device):
    def digits(p):
        return p.a * 1000 + p.b.x * 100 + p.b.y * 10 + p.b.z

    def kernel(first, last, padded, after, result):
        i = lw.index()
        result[0, i], result[1, i] = digits(first), digits(last)
        result[2, i] = padded.wide + padded.narrow + after

    structs = ScalarFirst(1, Triple(2, 3, 4)), ScalarLast(Triple(5, 6, 7), 8), Padded(0.5, 200)
    check(kernel, device, lambda: (*structs, lw.u8(9), out(lw.f64, 3)))


def test_a_struct_has_the_layout_that_c_gives_it():
    class InC(ctypes.Structure):
        _fields_ = (("wide", ctypes.c_double), ("narrow", ctypes.c_uint8))

    assert lw.sizeof(Padded) == lw.dtype(Padded).itemsize == ctypes.sizeof(InC)
    assert lw.offsetof(Padded, "narrow") == InC.narrow.offset


def test_a_write_through_a_field_or_a_view_reaches_the_parent(device):
    records, matrix = np.zeros(THREADS, lw.dtype(Triple)), np.zeros((THREADS, 3))
    body = "records[i].y = i\ncolumn = matrix[:, 1]\ncolumn[i] = i"
    Snippet(body, dict(records=records, matrix=matrix)).launch(device)
    expected = np.outer(np.arange(THREADS), [0.0, 1.0, 0.0])
    oracle.assert_same(matrix, expected)
    oracle.assert_same(records.view(lw.f32).reshape(-1, 3), expected.astype(lw.f32))


def test_a_big_endian_array_is_refused(compiled_device):
    with pytest.raises(TypeError, match=r"byte order|endian"):
        Snippet("x[i] += 1", dict(x=np.zeros(THREADS, ">f8"))).launch(compiled_device)


def test_overlapping_arguments_keep_program_order(device):
    def kernel(low, high, as_bits):
        i = lw.index()
        before = low[i, 1]
        high[i, 0] = before + 1
        as_bits[i, 1] ^= 1 << 31
        low[i, 0] = low[i, 1]

    def make():
        rows = Data().between(1, 9, lw.f32, (THREADS, 3))
        return rows[:, :2], rows[:, 1:], rows.view(lw.u32)

    check(kernel, device, make)


# A shim would take many minutes.
@pytest.mark.only_on("cpu", *devices.OPENCL, *devices.HARDWARE)
@pytest.mark.devices(*devices.USUAL)
@pytest.mark.parametrize("shape", [(2**31 + 70,), (2**16 + 1, 2**15 + 3)], ids=str)
def test_a_launch_of_more_than_two_billion_threads_has_exact_indices(shape, compiled_device):
    def line(first, width, last):
        i = lw.index()
        if i >= first:
            last[i - first] = i

    def plane(first, width, last):
        row, column = lw.index2()
        if row * width + column >= first:
            last[row * width + column - first] = row * width + column

    count, last = int(np.prod(shape)), np.zeros(100, lw.i64)
    kernel = lw.kernel(device=compiled_device)(line if len(shape) == 1 else plane)
    kernel[shape](count - len(last), shape[-1], last)
    assert last.tolist() == list(range(count - len(last), count))


@pytest.mark.parametrize("cls", [lw.u8, lw.f32])
def test_a_gather_reaches_past_two_gigabytes(cls):
    # Only the pages that are touched take memory.
    huge = np.zeros((2**31 + 2**20) // lw.sizeof(cls), cls)
    where = len(huge) - 1 - Data().permutation(THREADS).astype(lw.i64) * 7
    huge[where] = np.arange(THREADS)
    Snippet("v = huge[where[i]]\nhuge[where[i]] = v + 1", dict(huge=huge, where=where)).launch(
        "cpu"
    )
    assert huge[where].tolist() == list(range(1, THREADS + 1))


def test_a_local_array_of_a_million_items_works_or_is_refused_at_once(compiled_device):
    y = np.zeros(THREADS)
    body = "big = lw.local(1_000_000, lw.f32)\nbig[i * 999] = i\ny[i] = big[i * 999] + big[i + 1]"
    snippet, start = Snippet(body, dict(y=y)), time.process_time()
    try:
        snippet.launch(compiled_device)
    except lw.CompileError as error:
        assert "lw.local" in str(error)
    else:
        assert y.tolist() == list(range(THREADS))
    assert time.process_time() - start < 10


def _between_guard_pages(values, at_end):
    """A copy of `values` that touches a page on which any access is a crash."""
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 3 * page), lw.u8)
    protect = ctypes.CDLL(None).mprotect
    protect.argtypes = (ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)
    for offset in (0, 2 * page):
        assert protect(memory.ctypes.data + offset, page, 0) == 0
    start = 2 * page - values.nbytes if at_end else page
    array = memory[start : start + values.nbytes].view(values.dtype)
    array[:] = values
    return array


@pytest.mark.skipif(sys.platform == "win32", reason="needs mprotect")
@pytest.mark.parametrize("checks", [True, False])
@pytest.mark.parametrize("cls", [lw.u8, lw.f32])
def test_no_load_strays_past_either_end_of_an_array(cls, checks):
    def kernel(x, triples, result):
        i, n = lw.index(), len(x)
        result[0, i], result[1, i] = x[i], x[n - 1 - i]
        result[2, i], result[3, i] = triples[3 * i], x[i * 7 % n]
        if i > 0:
            result[4, i] = x[i - 1]
        if i + 5 < n:
            result[5, i] = x[i + 5]
        if i > n:
            result[6, i] = x[n]

    # Lengths that end in a whole vector, too, since a strided load may read more than it uses.
    for n in (64, THREADS):
        for at_end in (True, False):

            def make(n=n, at_end=at_end):
                arrays = Data().any(cls, n), Data().any(cls, 3 * n - 2)
                return *(_between_guard_pages(a, at_end) for a in arrays), out(cls, 7)

            check(kernel, "cpu", make, n, checks=checks)
