"""That windows, records, short rows and trees are optimised, and the edges of their reasoning."""

import ctypes
import mmap
import re
import sys

import numpy as np
import pytest

import lanewise as lw
from lanewise.ir import types
from tests.compiler.support import find, interior, stage
from tests.harness import oracle
from tests.passes.support import F1, F2, compiled

BYTES = lw.Array2[lw.u8]


def neighbours(board, out):
    y, x = lw.index2()
    total = 0
    for dy in range(-1, 2):
        for dx in range(-1, 2):
            if 0 <= y + dy < board.shape[0] and 0 <= x + dx < board.shape[1]:
                total += int(board[y + dy, x + dx])
    out[y, x] = total == 3 or (total == 4 and board[y, x] == 1)


def test_a_window_of_bytes_is_straight_code_in_bytes():
    body = interior(stage(neighbours, BYTES, BYTES))
    assert not find(body, "loop") and not find(body, "check") and not find(body, "if")
    assert {op.type for op in find(body, "add")} == {types.I64, types.U8}
    assert "check removed" in compiled(neighbours, BYTES, BYTES).explain()


def scale_channels(a, out):
    i = lw.index()
    for c in range(3):
        out[i, c] = a[i, 2 - c] * 2


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.float32, np.float64])
def test_channels_are_moved_by_shuffles_and_never_an_item_at_a_time(dtype):
    made = compiled(scale_channels, *np.zeros((2, 9, 3), dtype), lanes=8)
    assert "interleaved store" in made.explain() and "overlaps" in made.explain()
    assert len(re.findall("vpinsr|vpextr", made._assembly())) <= 6 * 2 * 8  # those of the edge


def test_neon_has_its_own_instructions_for_channels_and_differences():
    def compare(a: F1, b: F1, gaps: F1, smaller: lw.Array1[lw.bool]):
        i = lw.index()
        gaps[i], smaller[i] = abs(a[i] - b[i]), abs(a[i]) <= abs(b[i])

    def mix(a, out):
        r, g, b = a[lw.index()]
        out[lw.index()] = r ^ g, g & b, b | r

    pixels = compiled(mix, *np.zeros((2, 9, 3), np.uint8), target="cpu:neon")
    assert "ld3" in pixels._assembly() and "st3" in pixels._assembly()
    text = compiled(compare, target="cpu:neon")._assembly()
    assert re.search(r"fabd\s+v", text) and re.search(r"facge\s+v", text)


@pytest.mark.parametrize("shift", [0, 1, 2])
def test_channels_of_overlapping_arguments_keep_program_order(shift):
    def views():
        rows = np.arange(400 * 3 + 2, dtype=np.float32)
        return rows[:1200].reshape(-1, 3), rows[shift : 1200 + shift].reshape(-1, 3)

    def every_other(a, out):
        if lw.index() % 2 == 0:
            scale_channels(a, out)

    function = every_other if shift else scale_channels
    expected, actual = views(), views()
    oracle.run(function, 400, *expected)
    lw.kernel(function)[400](*actual)
    oracle.assert_same(actual, expected)


@pytest.mark.parametrize("dtype", [np.int32, np.uint32, np.int16, np.uint16])
def test_division_by_a_shared_value_is_exact_beside_every_multiple(dtype):
    @lw.kernel
    def divide(a, by, out):
        i = lw.index()
        out[0, i], out[1, i] = divmod(int(a[i]), int(by))

    limits = np.iinfo(dtype)
    for by in (1, 2, 3, 7, 255, 641, 4097, 65535):
        near = np.linspace(limits.min, limits.max, 999).astype(np.int64) // by * by
        a = np.clip(near + np.array([[-1], [0], [1]]), limits.min, limits.max).ravel()
        out = np.zeros((2, len(a)), np.int64)
        divide[len(a)](a.astype(dtype), np.uint16(by), out)
        assert np.array_equal(out, np.divmod(a, by)), by
    assert not re.search("vdivp", divide.compile(a.astype(dtype), np.uint16(3), out)._assembly())


@pytest.mark.parametrize("dtype", [np.int64, np.uint64])
def test_division_by_a_shared_value_is_exact_in_64_bits(dtype):
    @lw.kernel
    def divide(a, by, out):
        i = lw.index()
        out[0, i], out[1, i] = divmod(a[i], by)

    limits = np.iinfo(dtype)
    sizes = [1, 2, 3, 2**32 - 1, 2**32, 10**18 + 9, 2**63 - 1, 2**63, 2**64 - 1]
    for by in (n for size in sizes for n in (size, -size) if limits.min <= n <= limits.max):
        spread = range(limits.min, limits.max, 2**57 - 1)
        near = [n // by * by + k for n in (*spread, 0, limits.max) for k in (-1, 0, 1)]
        a = [min(max(n, limits.min), limits.max) for n in (*near, limits.min)]
        out = np.zeros((2, len(a)), dtype)
        divide[len(a)](np.array(a, dtype), dtype(by), out)
        wrapped = [(n // by - limits.min) % 2**64 + limits.min for n in a]
        assert out.tolist() == [wrapped, [n % by for n in a]], by
    assert "udiv <" not in compiled(divide, out[0], dtype(3), out).source


def test_a_look_up_reads_its_keys_as_scalars_from_a_private_copy():
    def look_up(keys, table, out, clear: lw.Const[bool]):
        i = lw.index()
        key = keys[i]
        if clear:
            out[i] = 0
        out[i] = table[key]

    table = np.arange(256, dtype=np.uint8)[::-1].copy()
    for clear in (False, True):
        keys = np.arange(200, dtype=np.uint8)
        lw.kernel(look_up)[len(keys)](keys, table, keys, clear)
        assert np.array_equal(keys, table[:200])
        source = compiled(look_up, keys, table, keys, clear).source
        bases = re.findall(r"getelementptr i8, ptr (%[a-z]+).*\n.*load volatile i64", source)
        assert {*bases} == (set() if clear else {"%slot"})


@pytest.mark.parametrize("shape", [(7_000_003,), (1009, 7001), (3, 701, 3499)])
def test_a_launch_past_the_caches_runs_each_thread_once(shape):
    @lw.kernel
    def add(a, out, index: lw.Const[object]):
        out[index()] += a[index()]

    a = np.arange(np.prod(shape), dtype=np.int32).reshape(shape)
    out = np.ones_like(a)
    add[shape](a, out, (lw.index, lw.index2, lw.index3)[len(shape) - 1])
    assert np.array_equal(out, a + 1)


def row_total(a, out):
    i, total = lw.index(), a.dtype.type(0)
    for k in range(a.shape[1]):
        total += a[i, k]
    out[i] = total


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sum_along_a_row_is_read_in_blocks_and_keeps_its_order(dtype):
    a = np.random.default_rng(0).normal(size=(37, 1003)).astype(dtype)
    out = np.zeros(len(a), dtype)
    lw.kernel(row_total)[len(a)](a, out)
    assert np.array_equal(out, np.cumsum(a, 1)[:, -1])
    text = compiled(row_total, a, out).explain()
    assert "load in transposed blocks" in text and "gather" not in text


@pytest.mark.parametrize(("dtype", "math"), [(np.int32, "exact"), (np.float32, "fast")])
def test_a_sum_in_any_order_is_vectorised_along_its_row(dtype, math):
    made = compiled(row_total, np.zeros((9, 9), dtype), np.zeros(9, dtype), math=math)
    assert "1 lane," in made.explain() and re.search(r"v(paddd|addps)\s.*ymm", made._assembly())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_conversions_of_64_bit_integers_are_right_on_both_sides_of_32_bits(dtype):
    @lw.kernel
    def convert(whole, real, to_real, to_whole):
        i = lw.index()
        to_real[i], to_whole[i] = whole[i], int(real[i])

    edges = [sign * 2**bits + k for sign in (1, -1) for bits in (31, 32, 40) for k in (-1, 0, 1)]
    for edge in edges:
        whole = np.where(np.arange(64) == 37, edge, np.arange(-32, 32))
        real = (whole + 0.5).astype(dtype)
        to_real, to_whole = np.zeros_like(real), np.zeros_like(whole)
        convert[64](whole, real, to_real, to_whole)
        assert np.array_equal(to_real, whole.astype(dtype))
        assert to_whole.tolist() == [*map(int, real)]


def test_a_transpose_is_run_in_tiles():
    def transpose(a: F2, out: F2):
        i, j = lw.index2()
        out[i, j] = a[j, i]

    assert "tiles" in compiled(transpose).explain()


@pytest.mark.skipif(sys.platform == "win32", reason="it uses mprotect")
@pytest.mark.parametrize("width", [1, 5, 31, 33, 64])
def test_an_edge_reads_nothing_from_the_next_page(width):
    page = mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, 3 * page), np.uint8)
    for guard in (0, 2 * page):
        address = ctypes.c_void_p(memory.ctypes.data + guard)
        assert ctypes.CDLL(None).mprotect(address, ctypes.c_size_t(page), 0) == 0
    for start in (page, 2 * page - 3 * width):
        board = memory[start : start + 3 * width].reshape(3, width)
        board[...] = np.arange(board.size).reshape(board.shape) % 3 == 0
        expected, actual = np.zeros((2, *board.shape), np.uint8)
        oracle.run(neighbours, board.shape, board, expected)
        lw.kernel(neighbours)[board.shape](board, actual)
        assert np.array_equal(actual, expected)


def reads_what_it_stored(a, b):
    i = lw.index()
    a[i, 0] = 7
    a[i, 1] = a[i, 1] + 1
    if i >= 0:
        b[i, 0] = a[i, 0]
    a[i, 0] = a[i, 0] + b[i, 1]


def stores_around_a_load(a, b):
    i = lw.index()
    a[i, 0] = 7
    second = a[i, 1]
    a[i, 1] = second + 1
    b[i, 0] = a[i, 0]


def goes_round_again_from_its_exit(a, b):
    i, k = lw.index(), 0
    while True:
        k += 1
        if k > 2:
            if a[i, 0] > k:
                continue
            break
        b[i, 0] += 1
    b[i, 0] += k


def has_a_large_array_at_its_edge(a, b):
    i = lw.index()
    if i < 1:
        room = lw.local(30_000, lw.i32)
        for k in range(len(b)):
            room[k] += a[k, 0]
        b[i, 0] = room[a[1, 0]]
    else:
        b[i, 0] = a[i, 0]


@pytest.mark.parametrize(
    "function",
    [
        reads_what_it_stored,
        stores_around_a_load,
        goes_round_again_from_its_exit,
        has_a_large_array_at_its_edge,
    ],
)
def test_a_near_miss_keeps_its_meaning(function):
    expected, actual = (tuple(np.arange(256, dtype=np.int32).reshape(2, 64, 2)) for _ in range(2))
    oracle.run(function, 64, *expected)
    lw.kernel(function)[64](*actual)
    oracle.assert_same(actual, expected)


@pytest.mark.parametrize(("size", "wait"), [(16, lw.group.barrier), (32, lw.warp.barrier)])
def test_a_field_is_stored_before_the_barrier_after_it(size, wait):
    @lw.kernel(group=size)
    def pass_on(out):
        t, shared = lw.group.thread(), lw.group.shared(2 * size + 2, lw.i32)
        shared[2 * size] = size + 1
        row = shared[2 * t :]
        row[0] = t + 1
        wait()
        row[1] = row[2]
        wait()
        out[t] = shared[2 * t + 1]

    out = np.zeros(size, np.int32)
    pass_on[size](out)
    assert out.tolist() == [*range(2, size + 2)]


@pytest.mark.skipif(sys.platform != "linux", reason="only there is the code compact")
def test_the_c_library_is_called_without_stubs_for_which_the_loader_has_no_room():
    def fill(x, starts, flags):
        i = lw.index()
        x[i] = lw.fma(x[i], x[i], np.floor(x[i]))
        for k in range(starts[i], starts[i + 1]):
            flags[k] = 1

    arguments = F1, lw.Array1[lw.i64], np.zeros(9, np.uint8)
    text = compiled(fill, *arguments, target="cpu:baseline", checks=False)._assembly()
    assert {*re.findall(r"(\w+)@GOTPCREL", text)} == {"fmaf", "floorf", "memset"}
    assert "@PLT" not in text
