import functools
import itertools
import operator
import signal
import threading

import numpy as np
import pytest

import lanewise as lw
from tests.interpreter.support import gather, grouped, kernel, line_of


def test_positions():
    @grouped((2, 3))
    def place(out):
        g = lw.group
        out[lw.index2()] = (g.id(0), g.id(1), g.thread(0), g.thread(1), g.count(1), g.size(1))

    out = np.zeros((4, 12, 6), int)
    place[4, 12](out)
    for i, j in np.ndindex(4, 12):
        assert out[i, j].tolist() == [i // 2, j // 3, i % 2, j % 3, 4, 3]


def test_tiled_matrix_product():
    @grouped((4, 4))
    def multiply(a, b, c):
        left = lw.group.shared((4, 4), lw.i64)
        right = lw.group.shared((4, 4), lw.i64)
        i, j = lw.index2()
        y, x = lw.group.thread(0), lw.group.thread(1)
        total = 0
        for start in range(0, a.shape[1], 4):
            left[y, x] = a[i, start + x]
            right[y, x] = b[start + y, j]
            lw.group.barrier()
            for k in range(4):
                total += left[y, k] * right[k, x]
            lw.group.barrier()
        c[i, j] = total

    a, b = np.random.default_rng(0).integers(-9, 9, (2, 12, 12))
    c = np.zeros_like(a)
    multiply[c.shape](a, b, c)
    np.testing.assert_array_equal(c, a @ b)


def test_a_shared_array_belongs_to_its_site_and_call_chain():
    def tile():
        return lw.group.shared(4, lw.i32)

    def fill(i):
        t = lw.group.thread()
        one, other = tile(), tile()
        one[t], other[t] = i, -i
        for k in range(3):
            again = tile()
            again[t] = again[t] + 1 if k else 0
        lw.group.barrier()
        return one[3 - t], other[3 - t], again[3 - t]

    assert gather(fill, 8, 4) == [(i ^ 3, -(i ^ 3), 2) for i in range(8)]


def test_the_largest_group():
    def mirror(i):
        tile = lw.group.shared(1024, lw.i32)
        tile[i] = i
        lw.group.barrier()
        return tile[1023 - i]

    assert gather(mirror, 1024, 1024) == list(reversed(range(1024)))


def test_shared_memory_is_limited_and_has_one_shape():
    def greedy(i):
        lw.group.shared(8, lw.f64)
        lw.group.shared(10**6, lw.f64)

    with pytest.raises(ValueError, match=r"8000064 bytes .* has \d+"):
        gather(greedy, 2, 2)
    with pytest.raises(ValueError, match=r"shape \(1,\), not \(2,\)"):
        gather(lambda i: lw.group.shared(i + 1, lw.f32), 2, 2)


def compose(f, g):
    """Affine maps, which do not commute."""
    return f[0] * g[0] % 101, (f[1] * g[0] + g[1]) % 101


@pytest.mark.parametrize(("scope", "width"), [(lw.group, 40), (lw.warp, 32)])
def test_collectives_keep_operand_order(scope, width):
    def combine(i):
        x = (i + 2, i)
        return (
            scope.reduce(x, compose),
            scope.scan(x, compose),
            scope.scan(x, compose, initial=(3, 4)),
            scope.scan(x, compose, exclusive=True, initial=(3, 4)),
        )

    for i, actual in enumerate(gather(combine, 40, 40)):
        start = i - i % width
        items = [(k + 2, k) for k in range(start, min(start + width, 40))]
        seeded = list(itertools.accumulate(items, compose, initial=(3, 4)))
        plain = list(itertools.accumulate(items, compose))
        assert actual == (plain[-1], plain[i - start], seeded[i - start + 1], seeded[i - start])


@pytest.mark.parametrize(
    ("op", "dtype", "identity"),
    [
        (operator.add, np.float32, 0),
        (lambda a, b: b + a, np.int32, 0),
        (operator.mul, int, 1),
        (min, np.int16, 32767),
        (np.minimum, np.float64, np.inf),
        (lambda a, b: a if a > b else b, np.float32, -np.inf),
        (max, np.uint8, 0),
        (operator.and_, np.uint32, 2**32 - 1),
        (operator.and_, np.int8, -1),
        (operator.or_, np.int32, 0),
        (operator.xor, np.int64, 0),
    ],
)
def test_an_exclusive_scan_starts_from_the_identity(op, dtype, identity):
    items = [dtype(x) for x in (3, 1, 4, 2)]
    actual = gather(lambda i: lw.group.scan(items[i], op, exclusive=True), 4, 4)
    assert actual == [identity] + [functools.reduce(op, items[:n]) for n in (1, 2, 3)]
    assert {type(x) for x in actual} == {dtype}


@pytest.mark.parametrize("op", [lambda a, b: a + b + 1, lambda a, b: a, lambda a, b: b])
def test_an_exclusive_scan_of_another_operation_needs_initial(op):
    with pytest.raises(TypeError, match="needs initial"):
        gather(lambda i: lw.group.scan(i, op, exclusive=True), 2, 2)


def test_bools_are_counted():
    assert gather(lambda i: lw.group.scan(np.int32(i) > 0, operator.add), 4, 4) == [0, 1, 2, 3]


def test_votes_and_broadcast():
    def vote(i):
        return lw.group.any(i == 1), lw.group.all(i > 0), lw.group.broadcast(i, 2)

    assert gather(vote, 6, 3) == [(True, False, 2)] * 3 + [(False, True, 5)] * 3
    with pytest.raises(IndexError, match="no thread 3"):
        gather(lambda i: lw.group.broadcast(i, 3), 3, 3)


def test_threads_are_numbered_row_major():
    @grouped((2, 3))
    def share(out):
        i, j = lw.index2()
        x = 10 * i + j
        out[i, j] = (lw.group.broadcast(x, (1, 0)), lw.group.broadcast(x, 4), lw.warp.lane())

    out = np.zeros((2, 3, 3), int)
    share[2, 3](out)
    assert out.reshape(6, 3).tolist() == [[10, 11, lane] for lane in range(6)]


def test_an_axis_is_required_past_rank_one():
    with pytest.raises(TypeError, match="needs an axis"):
        grouped((1, 1))(lambda: lw.group.thread())[1, 1]()


@pytest.mark.parametrize("call", [lw.group.barrier, lw.group.id, lw.warp.size, lw.warp.active])
def test_groups_and_warps_need_the_group_option(call):
    with pytest.raises(ValueError, match="group="):
        kernel(lambda: call())[4]()


def test_a_barrier_after_an_early_return():
    def leave(i):
        if i == 2:
            return
        lw.group.barrier()  # here

    with pytest.raises(lw.CompileError, match=r"thread 2 \(group 0\) has ended") as caught:
        gather(leave, 4, 4)
    assert f"line {line_of('here')}" in str(caught.value)


def test_barriers_in_different_branches():
    def split(i):
        if i % 2:
            lw.group.barrier()  # odd
        else:
            lw.group.barrier()  # even

    with pytest.raises(lw.CompileError, match="not reached by every thread") as caught:
        gather(split, 4, 4)
    assert f"line {line_of('odd')}" in str(caught.value)
    assert f"line {line_of('even')}" in str(caught.value)


def test_one_barrier_in_different_rounds():
    def stagger(i):
        for k in range(2):
            if k == i:
                lw.group.barrier()

    with pytest.raises(lw.CompileError, match="another round"):
        gather(stagger, 2, 2)


def test_a_failure_ends_the_launch_and_its_workers():
    def fail(i):
        lw.group.barrier()
        share = 1 // (i - 13)
        lw.group.barrier()
        return share

    before = threading.active_count()
    with pytest.raises(ZeroDivisionError) as caught:
        gather(fail, 16, 8)
    assert caught.value.__notes__ == ["in thread 13 (group 1) of record"]
    assert caught.traceback[-1].name == "fail"
    assert threading.active_count() == before


def test_ctrl_c_stops_a_thread_that_spins():
    def spin(i):
        lw.group.barrier()
        signal.raise_signal(signal.SIGINT)
        while True:
            pass

    before = threading.active_count()
    with pytest.raises(KeyboardInterrupt):
        gather(spin, 4, 4)
    assert threading.active_count() == before
    assert gather(lambda i: lw.group.reduce(i, max), 4, 4) == [3] * 4
