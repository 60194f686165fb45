"""Arrays that kernels make: sizes known only at run time, aliases, lifetimes and limits."""

import ctypes
import functools
import math
import sys
import warnings

import numpy as np
import pytest

import lanewise as lw
from lanewise.launch.variants import cache_for
from tests.arrays import lifetimes
from tests.arrays.support import agree, floats, integers
from tests.bundles.support import HEAD, LEAST, PRELUDE, Project
from tests.export.support import export
from tests.harness import devices

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]


def _grown(values, count):
    larger = np.empty(2 * len(values), values.dtype)
    larger[:count] = values[:count]
    return larger


def _carried(row, sizes):
    n, rounds = sizes[0], sizes[1]
    x = row[:n] * 1.0
    first = x
    previous, current = np.zeros(n), np.ones(n)
    small = np.array((1.0, 2.0, 3.0))
    log, count = np.empty(1, np.int32), 0
    for k in range(rounds):
        x = x[::-1] + 2 * x
        previous, current = current, np.zeros(n)
        current += previous[::-1] + row[k]
        small = small[::-1] * row[k] + small
        for j in range(n):
            if count == len(log):
                log = _grown(log, count)
            log[count] = j + k
            count += 1
    first[:1] = 7
    table = np.zeros((n, rounds), np.complex64) + row[:rounds] * 1j
    return x, first, previous, current, small, log[:count], table, lw.local((n, 2), lw.i16)


def test_arrays_are_carried_swapped_and_grown_as_in_python(device):
    agree(device, _carried, floats(37, 40), integers(37, 2, low=0, high=12), math="exact")


def _positive(x):
    if x[0] > 0:
        return x
    return -x


def _merged(row, other, sizes):
    x = row
    for k in range(sizes[1] % 4):
        x[k] += 1
        x = x[::-1] * 2 + other
    y = other[::2] if sizes[0] > 5 else np.zeros(3)
    y[1] = 9
    y[1:] = y[:-1]
    z = _positive(row)
    z[2:] = row[:-2]
    pair = (other, np.ones(len(other)))
    for _ in range(sizes[0]):
        pair = pair[1], pair[0]
        pair[0][1:] += pair[1][:-1]
    return x, y, z, pair[0], (row, y)[sizes[0] % 2]


def test_a_variable_may_be_an_argument_or_a_new_array(device):
    agree(device, _merged, floats(37, 9), floats(37, 9, seed=1), integers(37, 2, low=0, high=12))


def test_threads_update_an_argument_through_a_variable_that_may_be_a_new_array(device):
    @lw.kernel(device=device)
    def count(keys, totals, own):
        i = lw.index()
        bins = totals if keys[i] % 3 else np.zeros(8, np.int32)
        bins[keys[i]] += 1
        row = own[i] if keys[i] % 2 else np.zeros(2, np.int32)
        for k in range(len(row)):
            row[k] = k + i

    keys = integers(500, low=0, high=8)
    totals, own = np.zeros(8, np.int32), np.zeros((500, 4), np.int32)
    count[500](keys, totals, own)
    assert (totals == np.bincount(keys[keys % 3 > 0], minlength=8)).all()
    assert (own == (np.arange(500)[:, None] + np.arange(4)) * (keys % 2)[:, None]).all()


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("seed", range(8))
def test_random_aliases_and_lifetimes_are_pythons(seed, device, tmp_path):
    lifetimes.check(seed, device, tmp_path)


PACKED = np.dtype([("flag", "u1"), ("weight", "f8"), ("key", "i4")])


def _layouts(row, sizes):
    n = sizes[0]
    records, words = np.empty(n, PACKED), np.zeros(n, np.uint32)
    for k in range(n):
        records[k] = (k % 2, row[k], 7 * k)
    octets = words.view(np.uint8)
    octets[1::4] = records["flag"] + 3
    columns = np.outer(row[:n], row[:3]).T * (row[:1] if n % 2 else row[:n])
    return records["weight"][::-1] + records["key"], words, columns


def test_records_views_of_bytes_and_broadcast_strides(device):
    agree(device, _layouts, floats(37, 30), integers(37, 1, low=0, high=30))


def _contiguous(m):
    row, column = np.ascontiguousarray(m[1]), np.ascontiguousarray(m[:, 1])
    row[0], column[0] = 5, 6
    return row, column, np.ascontiguousarray(m.T).reshape(-1), np.ascontiguousarray(m[0, 0])


def test_ascontiguousarray_copies_only_what_is_not_contiguous(device):
    agree(device, _contiguous, floats(5, 3, 4))


def test_a_local_array_may_be_carried_round_a_loop_and_is_zero_each_time(device):
    @lw.kernel(device=device)
    def triangle(out, n):
        i = lw.index()
        row, wide = lw.local(8, lw.i32), lw.local(n + i, lw.i32)
        row[0] = 1
        for _ in range(i % 8):
            above, row = row, lw.local(8, lw.i32)
            before, wide = wide, lw.local(n + i, lw.i32)
            for k in range(8):
                row[k] += above[k] + (above[k - 1] if k else 0)
            wide[i] += before[i] + 1
        out[i] = row[i % 3] + 100 * wide[i]

    triangle[40](out := np.zeros(40, np.int32), 3)
    assert out.tolist() == [math.comb(i % 8, i % 3) + 100 * (i % 8) for i in range(40)]


@pytest.mark.devices("cpu")
@pytest.mark.parametrize("shape", [(1, 1), (5, 1), (2, 3), (3, 50), (1, 1)])
def test_rows_of_any_length_and_threads_in_order_have_arrays_of_their_own(shape, device):
    def own(out, n):
        y, x = lw.index2()
        out[y, x] = (np.arange(n + y) * (x + 1))[::-1].cumsum()[-1]

    def in_order(out, n):
        y, x = lw.index2()
        out[0, 0] = np.full(n, out[0, 0] * 3 % 1009 + x + y)[::-1].copy()[x]

    y, x = np.indices(shape)
    lw.kernel(own, device=device)[shape](out := np.zeros(shape, int), 300)
    assert (out == (300 + y) * (299 + y) // 2 * (x + 1)).all()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lw.KernelWarning)
        lw.kernel(in_order, device=device)[shape](out := np.ones(shape, int), 300)
    assert out[0, 0] == functools.reduce(lambda a, b: a * 3 % 1009 + b, (x + y).flat, 1)


def test_a_launch_of_one_thread_has_scalar_code_and_others_keep_their_vectors(compilations):
    @lw.kernel(device="cpu")
    def last(out, n):
        table = np.zeros(n, np.int64)
        table[n % 5] = lw.index()
        out[lw.index()] = table[out[lw.index()]]

    for threads in (1, 40, 1, 50, 1):
        last[threads](out := np.zeros(threads, int), 500)
        assert out.tolist() == [*range(threads)]
    assert len(compilations) == 2
    variants = cache_for(last.__wrapped__.__code__).artefacts.values()
    assert sorted(a.lanes > 1 for known in variants for a in known) == [False, True]


def test_a_captured_number_that_sizes_a_local_array_stays_a_constant():
    def last(out, n):
        small, large = lw.local(size, lw.i64), lw.local(n, lw.i64)
        out[lw.index()] = len(small) + len(large) + offset

    kernel = lw.kernel(last, device="cpu")
    for size, offset in ((1, 0), (2, 10), (2, 20), (3, 30), (2, 40)):
        kernel[2](out := np.zeros(2, int), 100)
        assert (out == size + 100 + offset).all()
    # There is a variant for each size, and `offset` is passed at run time.
    assert [len(known) for known in cache_for(last.__code__).artefacts.values()] == [3]


def test_a_thread_keeps_its_arrays_while_it_waits_for_a_lock():
    @lw.kernel(device="cpu")
    def total(lock, sums, n):
        own = np.arange(n + lw.index() % 3)
        while lw.atomic.compare_exchange(lock, 0, 0, 1):
            own = own[::-1].copy()
        doubled = own * 2
        lw.atomic.store(sums, 0, lw.atomic.load(sums, 0) + doubled[0] + doubled[-1])
        lw.atomic.store(lock, 0, 0)

    total[90](np.zeros(1, np.int32), sums := np.zeros(1, np.int64), 200)
    assert sums[0] == sum(2 * (199 + i % 3) for i in range(90))


def test_an_operator_cannot_make_an_array():
    def larger(a, b):
        return max(a, b, np.empty(2)[0])

    def kernel(x):
        x[lw.index()] = lw.group.reduce(x[lw.index()], larger)

    with pytest.raises(lw.CompileError, match="operator of a reduction or a scan cannot make"):
        lw.kernel(kernel, group=8, device="cpu")[8](np.zeros(8))


def _ends(sizes, out):
    i = lw.index()
    made = np.empty(sizes[i])
    made[0] = made[-1] = i
    out[i] = made[out[i]]


@pytest.mark.parametrize("checks", [True, False])
def test_too_large_an_array_is_a_memory_error_that_gives_its_size(checks):
    kernel, sizes, out = (
        lw.kernel(_ends, checks=checks, device="cpu", lanes=8),
        np.ones(64, int),
        np.zeros(64, int),
    )
    for count, error, text in (
        (2**40, MemoryError, "needs 8,796,093,022,208 bytes, but .* may have 1,073,741,824"),
        (2**27, MemoryError, "needs 1,073,741,824 bytes in each of the"),
        (2**62, ValueError, "too big"),
        (-1, ValueError, "negative dimensions"),
    ):
        sizes[37], out[:] = count, 0
        with pytest.raises(error, match=f"(?s){text}.*thread 37"):
            kernel[64](sizes, out)


def test_an_index_that_was_never_set_is_checked(compiled_device):
    @lw.kernel(device=compiled_device)
    def unset(x, n):
        small, large = np.empty(100, np.int64), np.empty(n, np.int64)
        for key in (small[lw.index()], large[lw.index()]):
            if 0 <= key < len(x):
                x[key] = 1

    room = np.zeros(3000, np.int32)
    unset[64](room[1000:2000], 700)
    assert not room[:1000].any() and not room[2000:].any()


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's limit on the address space")
def test_memory_follows_neither_the_launch_nor_the_rounds_and_is_always_freed(python, write):
    main = write(
        "main.py",
        """
        import resource, signal

        lw.set_threads(2)
        signal.signal(signal.SIGALRM, signal.default_int_handler)

        @lw.kernel
        def carry(out, size, rounds, at):
            made = np.empty(size, np.uint8)
            made[0] = made[-1] = 0
            for k in range(rounds):
                old, made = made, np.empty(size + k % 1000, np.uint8)
                made[0] = made[-1] = old[0] ^ 1
            out[lw.index()] = made[at] + 1

        def outcome(threads, size, rounds, at=0):
            try:
                carry[threads](out := np.zeros(threads, np.uint8), size, rounds, at)
                return set(out.tolist())
            except (IndexError, KeyboardInterrupt, MemoryError) as error:
                return type(error).__name__

        def interrupted():
            signal.setitimer(signal.ITIMER_REAL, 0.02)
            return outcome(1, 60 << 20, 2**60)

        outcome(1, 9, 1), outcome(9000, 9, 1), outcome(1, 9, 1, 99)
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + (600 << 20), resource.RLIM_INFINITY))
        print(outcome(100_000, 1 << 18, 1), outcome(64, 1 << 18, 100_001))
        print(outcome(1, 400 << 20, 0), outcome(2, 200 << 20, 0), outcome(1, 1000 << 20, 0))
        print({outcome(1, 100 << 20, 0, -1) for _ in range(20)}, {interrupted() for _ in range(8)})
        """,
    )
    assert python(main).splitlines() == [
        "{2} {2}",
        "{1} {1} MemoryError",
        "{'IndexError'} {'KeyboardInterrupt'}",
    ]


def test_a_variable_may_be_shared_memory_an_argument_or_a_new_array(device):
    @lw.kernel(device=device, group=16)
    def choose(x, out):
        i, tile = lw.index(), lw.group.shared(16, lw.i32)
        tile[i % 16] = i
        source = tile if i % 3 == 0 else x if i % 3 == 1 else np.full(i + 2, -i, np.int32)
        lw.group.barrier()
        out[i] = source[1] + source[-1]

    choose[48](np.arange(9, dtype=np.int32), out := np.zeros(48, np.int32))
    assert out.tolist() == [(i // 16 * 32 + 16, 9, -2 * i)[i % 3] for i in range(48)]


AHEAD_OF_TIME = """
@lw.kernel
def total(n: int, out: lw.Array1[lw.i64]):
    made = np.arange(n + lw.index())
    for _ in range(3):
        made = made[::-1] + 1
    out[lw.index()] = made[0]
"""


def test_a_bundle_has_scratch_memory(tmp_path):
    project = Project(
        tmp_path, {"pyproject.toml": HEAD, "src/shop/__init__.py": PRELUDE + AHEAD_OF_TIME}
    )
    project.build("--target", LEAST)
    use = """
        from shop import total
        for threads in (1, 30):
            total[threads](500, out := np.zeros(threads, int))
            assert (out == 502 + np.arange(threads)).all()
    """
    project.run(use)


def test_an_exported_library_has_scratch_memory(tmp_path, write):
    class Array(ctypes.Structure):
        _fields_ = (("data", ctypes.c_void_p), ("extent", ctypes.c_int64), ("step", ctypes.c_int64))

    folder = export(write("made.py", AHEAD_OF_TIME), tmp_path / "out", "--target", LEAST)
    library, out = ctypes.CDLL(str(folder / "libmade.so")), np.zeros(30, np.int64)
    library.made_total.argtypes = (ctypes.c_int64, ctypes.c_int64, Array)
    library.made_last_error.restype = ctypes.c_char_p
    assert library.made_total(30, 500, Array(out.ctypes.data, 30, 8)) == 0
    assert (out == 502 + np.arange(30)).all()
    assert library.made_total(1, 2**40, Array(out.ctypes.data, 30, 8)) != 0
    assert library.made_last_error().startswith(b"MemoryError: this array needs 8,796,093,022,208")


def _shifted_if(x, wanted):
    return x[::-1] + 1 if wanted else x


def _chain(row, sizes):
    x = kept = row[: sizes[0]] * 1.0
    for k in range(sizes[1] % 3):
        for bit in (1, 2, 4, 8, 3, 5, 6, 9):
            x = _shifted_if(x, (sizes[1] + k) & bit)
        x[0] += 1
        x, kept = kept, x
    return x, kept


@pytest.mark.devices("cpu")
def test_a_chain_of_functions_that_return_their_argument_or_a_new_array(device):
    agree(device, _chain, floats(37, 40), integers(37, 2, low=1, high=40))
