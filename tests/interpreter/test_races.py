import numpy as np
import pytest

import lanewise as lw
from tests.interpreter.support import gather, grouped, kernel, line_of


def test_a_race_names_both_lines_and_both_threads():
    @kernel
    def smear(a):
        i, j = lw.index2()
        x = a[0, 2]  # read
        a[i, j] = x + 1  # write

    with pytest.raises(lw.RaceError) as caught:
        smear[2, 3](np.zeros((3, 2)).T[:, ::-1])
    lines = f"line {line_of('read')}", f"line {line_of('write')}"
    for part in (*lines, "on a[0, 2]", "thread (0, 0) reads", "thread (0, 2) writes"):
        assert part in str(caught.value)


def put(a, value):
    a[0] = value


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (lambda a: put(a, 1), lambda a: put(a, 2)),
        (lambda a: put(a, 0.0), lambda a: put(a, -0.0)),
        (lambda a: put(a, 1), lambda a: (put(a, 1), put(a, 2))),
        (lambda a: put(a, 0), lambda a: a[0]),
        (lambda a: sum(a), lambda a: put(a, 0)),
        (lambda a: a[0], lambda a: lw.atomic.add(a, 0, 1)),
        (lambda a: lw.atomic.add(a, 0, 1), lambda a: a[0]),
        (lambda a: lw.atomic.load(a, 0), lambda a: put(a, 1)),
        (lambda a: put(a, 1), lambda a: lw.atomic.load(a, 0)),
        (lambda a: put(a, 1), lambda a: lw.atomic.store(a, 0, 2)),
        (lambda a: put(a, 1), lambda a: a.view(np.uint8)[7]),
        (lambda a: put(a[1:], 1), lambda a: a[::-1][0]),
    ],
)
def test_conflicts(first, second):
    @kernel
    def both(a):
        (first, second)[lw.index()](a)

    with pytest.raises(lw.RaceError, match="data race"):
        both[2](np.zeros(2))


def test_a_narrower_view_races_by_its_own_elements():
    @kernel
    def halves(a):
        a.view(np.uint32)[lw.index()] = lw.index() + 1

    a = np.zeros(2, np.uint64)
    halves[4](a)
    assert a.view(np.uint32).tolist() == [1, 2, 3, 4]


def test_stores_of_one_value_are_no_race():
    @kernel
    def flag(a, out):
        a[0] = np.nan
        a[1] = 7
        out[lw.index()] = a[1]

    out = np.zeros(4)
    flag[4](np.zeros(2), out)
    assert out.tolist() == [7] * 4


def test_overlapping_arguments_race_only_where_they_overlap():
    @kernel
    def copy(source, target):
        target[lw.index()] = source[lw.index()]

    a = np.arange(8)
    copy[4](a[::2], a[1::2])
    copy[8](a, a)
    assert a.tolist() == [0, 0, 2, 2, 4, 4, 6, 6]
    with pytest.raises(lw.RaceError):
        copy[7](a[1:], a[:-1])


@pytest.mark.parametrize("step", [1, -1])
def test_a_missing_barrier_names_both_lines(step):
    def rotate(i):
        tile = lw.group.shared(4, lw.i32)
        tile[i] = i  # write
        return tile[min(3, max(0, i + step))]  # read

    with pytest.raises(lw.RaceError, match=r"data race on tile\[") as caught:
        gather(rotate, 4, 4)
    for part in (f"line {line_of('write')}", f"line {line_of('read')}", "thread 0", "thread 1"):
        assert part in str(caught.value)


def test_a_missing_second_barrier():
    def rotate(i):
        tile, x = lw.group.shared(4, lw.i32), i
        for _ in range(2):
            tile[i] = x
            lw.group.barrier()
            x = tile[(i + 1) % 4]

    with pytest.raises(lw.RaceError, match="data race"):
        gather(rotate, 4, 4)


@pytest.mark.parametrize("read", [lambda a: a[3], lambda a: lw.atomic.add(a, 3, 1)])
def test_uninitialised_shared_memory(read):
    def partial(i):
        tile = lw.group.shared(4, lw.i32)
        if i != 7:
            tile[i % 4] = i
        lw.group.barrier()
        read(tile)

    with pytest.raises(lw.RaceError, match=r"thread 4 \(group 1\) reads tile\[3\].* uninitialised"):
        gather(partial, 8, 4)


@pytest.mark.parametrize(("scope", "near", "far"), [(lw.group, 63, 64), (lw.warp, 31, 32)])
def test_a_barrier_orders_only_its_own_threads(scope, near, far):
    @grouped(64)
    def swap(a, out, distance):
        i = lw.index()
        a[i] = i
        scope.barrier()
        out[i] = a[i ^ distance]

    a, out = np.zeros((2, 128), int)
    swap[128](a, out, near)
    np.testing.assert_array_equal(out, np.arange(128) ^ near)
    with pytest.raises(lw.RaceError):
        swap[128](a, out, far)


@pytest.mark.parametrize("group", [None, 4])
@pytest.mark.parametrize("missing", [None, "release", "acquire"])
def test_the_last_thread_to_finish_needs_both_fences(missing, group):
    @grouped(group)
    def total(parts, done, out):
        parts[lw.index()] = lw.index()
        if missing != "release":
            lw.atomic.fence()
        if lw.atomic.add(done, 0, 1) == len(parts) - 1:
            if missing != "acquire":
                lw.atomic.fence()
            out[0] = sum(parts)

    arguments = np.zeros(3000, int), np.zeros(1, int), np.zeros(1, int)
    if missing:
        with pytest.raises(lw.RaceError, match="parts"):
            total[3000](*arguments)
    else:
        total[3000](*arguments)
        assert arguments[2][0] == sum(range(3000))


def test_a_group_may_wait_for_an_earlier_one():
    @grouped(4)
    def chain(data, ready):
        g, t = lw.group.id(), lw.group.thread()
        if g and t == 0:
            while not lw.atomic.load(ready, g - 1):
                pass
            lw.atomic.fence()
        lw.group.barrier()
        data[g, t] = data[g - 1, 3 - t] + data[0, 2] if g else t
        lw.group.barrier()
        if t == 1:
            lw.atomic.fence()
            lw.atomic.store(ready, g, 1)

    data = np.zeros((3, 4), int)
    chain[12](data, np.zeros(3, int))
    assert data.tolist() == [[0, 1, 2, 3], [5, 4, 3, 2], [4, 5, 6, 7]]


def test_a_lock_covers_only_what_is_inside_it():
    @kernel
    def count(lock, a, late):
        while lw.atomic.compare_exchange(lock, 0, 0, 1):
            pass
        lw.atomic.fence()
        a[0] += 1
        lw.atomic.fence()
        lw.atomic.store(lock, 0, 0)
        if late:
            a[1] = lw.index()

    a = np.zeros(2)
    count[100](np.zeros(1, int), a, False)
    assert a[0] == 100
    with pytest.raises(lw.RaceError, match=r"a\[1\]"):
        count[100](np.zeros(1, int), a, True)
