"""Threads that wait for each other finish, wherever `forward_progress` is true."""

import numpy as np
import pytest

import lanewise as lw
from lanewise.analysis.waits import find_waits
from lanewise.ir.parser import parse_module
from tests.harness import devices
from tests.language.support import Snippet, row_id

THREADS, GROUP = 210, 70
# A signal cannot interrupt a wait inside a driver.
pytestmark = [
    pytest.mark.devices("cpu", "cuda-shim", "rocm-shim", "rocm64-shim", *devices.HARDWARE),
    pytest.mark.dealt("cuda-shim", "rocm-shim", "rocm64-shim"),
    pytest.mark.timeout(120, method="thread"),
]
A = lw.atomic


def launch(function, device, group, *arguments):
    if not lw.device(device).forward_progress:
        pytest.skip("on this device, no thread may wait for another")
    lw.kernel(function, device=device, group=group)[THREADS](*arguments)


def by_compare_exchange(lock, k, work):
    while A.compare_exchange(lock, (k, 0), 0, 1) != 0:
        pass
    work()
    A.store(lock, (k, 0), 0)


def by_exchange(lock, k, work):
    held = False
    while not held:
        held = A.exchange(lock, (k, 0), 1) == 0
    work()
    A.exchange(lock, (k, 0), 0)


def by_testing_first(lock, k, work):
    while True:
        while A.load(lock, (k, 0)):
            pass
        if not A.or_(lock, (k, 0), 1):
            break
    work()
    A.and_(lock, (k, 0), 0)


def by_ticket(lock, k, work):
    ticket = A.add(lock, (k, 0), 1)
    while A.load(lock, (k, 1)) != ticket:
        pass
    work()
    A.add(lock, (k, 1), 1)


def by_sequence_number(lock, k, work):
    """Its compare-exchange expects what it has just seen, as a lock-free one does."""
    while True:
        seen = A.load(lock, (k, 0))
        if seen % 2 == 0 and A.compare_exchange(lock, (k, 0), seen, seen + 1) == seen:
            break
    work()
    A.add(lock, (k, 0), 1)


def by_semaphore(lock, k, work):
    while A.update(lock, (k, 0), lambda taken: taken | 1):
        pass
    work()
    A.sub(lock, (k, 0), 1)


def by_any_free_slot(lock, k, work):
    """It moves on as a hash table's probe does, but only one of the slots will do."""
    slot = lw.index() % 2
    while A.compare_exchange(lock, (k, slot), 2 * slot, 1) != 2 * slot:
        slot = 1 - slot
    work()
    A.store(lock, (k, slot), 0)


def by_ticket_with_a_time_limit(lock, k, work):
    ticket = A.add(lock, (k, 0), 1)
    for _ in range(2**60):
        if A.load(lock, (k, 1)) == ticket:
            break
    work()
    A.store(lock, (k, 1), ticket + 1)


LOCKS = (
    by_ticket_with_a_time_limit,
    by_compare_exchange,
    by_exchange,
    by_testing_first,
    by_ticket,
    by_sequence_number,
    by_semaphore,
    by_any_free_slot,
)


@pytest.mark.parametrize("group", [None, GROUP])
@pytest.mark.parametrize("locked", LOCKS)
def test_a_lock_admits_one_thread_at_a_time(locked, group, compiled_device):
    def append(lock, keys, lengths, lists):
        i = lw.index()
        if i % 11 == 3:
            return
        mine = lw.local(2, lw.i32)
        mine[i % 2] = i
        for turn in range(i % 3):
            k = keys[i] + turn

            def work():
                A.fence()
                place = A.load(lengths, k)  # noqa: B023
                lists[k, place] = mine[0] + mine[1]  # noqa: B023
                A.store(lengths, k, place + 1)  # noqa: B023
                A.fence()

            locked(lock, k, work)

    keys = np.arange(THREADS, dtype=lw.i32) // 5 % 2
    lengths, lists = np.zeros(3, lw.i32), np.zeros((3, THREADS), lw.i32)
    launch(append, compiled_device, group, np.zeros((3, 2), lw.i32), keys, lengths, lists)
    for k in range(3):
        wanted = [i for i in range(THREADS) if i % 11 != 3 and 0 <= k - keys[i] < i % 3]
        assert sorted(lists[k, : lengths[k]]) == wanted


@pytest.mark.filterwarnings("error")
def test_a_lock_and_fences_make_plain_accesses_safe(compiled_device):
    def keep_greatest(lock, x, best, where):
        i = lw.index()

        def work():
            A.fence()
            if x[i] > best[0]:
                best[0], where[0] = x[i], i
            where[1] += 1
            A.fence()

        by_compare_exchange(lock, 0, work)

    x, where = np.sin(np.arange(THREADS, dtype=lw.f32)), np.zeros(2, lw.i32)
    launch(keep_greatest, compiled_device, None, np.zeros((1, 2), lw.i32), x, x[:1].copy(), where)
    assert where.tolist() == [x.argmax(), THREADS]


def wait_for(flags, k):
    while A.load(flags, k) == 0:
        pass
    return A.load(flags, k)


@pytest.mark.parametrize("group", [None, GROUP])
def test_neighbours_pass_a_value_both_ways(group, compiled_device):
    def rally(there, back, out):
        i = lw.index()
        if i % 2:
            A.store(there, i, i)
            out[i] = wait_for(back, i)
        else:
            A.store(back, i + 1, 2 * wait_for(there, i + 1))

    arrays = np.zeros((3, THREADS), lw.i32)
    launch(rally, compiled_device, group, *arrays)
    assert arrays[2].tolist() == [i % 2 * 2 * i for i in range(THREADS)]


def test_a_thread_may_wait_for_any_later_one_of_its_group(compiled_device):
    """The barriers and their loop depend on values that were made beside the waits."""

    def count_down(limits, out):
        flags, t = lw.group.shared(GROUP, lw.i32), lw.group.thread()
        for turn in range(9):
            flags[t] = 0
            lw.group.barrier()
            above = wait_for(flags, t + 1) if t < GROUP - 1 else turn
            limit = limits[0]
            if turn == limit:
                A.store(flags, t, -1)
                break
            A.store(flags, t, above + 1)
            out[lw.index()] += above
            for _ in range(limit):
                lw.group.barrier()

    out = np.zeros(THREADS, lw.i32)
    launch(count_down, compiled_device, GROUP, np.array([3], lw.i32), out)
    assert out.tolist() == [3 * (GROUP - 1 - i % GROUP) + 3 for i in range(THREADS)]


def test_a_thread_may_wait_for_a_later_warp_between_warp_operations(compiled_device):
    def mirror(flags, out):
        i, t = lw.index(), lw.group.thread()
        A.store(flags, i, i + 1)
        one = lw.warp.first(1)
        found = wait_for(flags, i - t + GROUP - one - t)
        out[i] = found * lw.warp.first(one)

    flags, out = np.zeros((2, THREADS), lw.i32)
    launch(mirror, compiled_device, GROUP, flags, out)
    assert out.tolist() == (np.arange(THREADS).reshape(-1, GROUP)[:, ::-1] + 1).ravel().tolist()


def test_one_lane_of_each_warp_may_hold_a_lock_over_a_warp_operation(compiled_device):
    def total(lock, out):
        leads = lw.warp.lane() == 0
        while leads and A.exchange(lock, 0, 1):
            pass
        count = lw.popcount(lw.warp.active())
        if leads:
            A.store(out, 0, A.load(out, 0) + count)
            A.store(lock, 0, 0)

    lock, out = np.zeros((2, 1), lw.i32)
    launch(total, compiled_device, GROUP, lock, out)
    assert out[0] == THREADS


@pytest.mark.parametrize("leaves_first", [False, True])
def test_a_lock_among_warp_operations_and_early_returns(leaves_first, compiled_device):
    def total(lock, out, n):
        i = lw.index()
        if n:
            lw.group.barrier()
            if leaves_first and i % 2:
                return
        x = 1 if leaves_first else lw.warp.first(1)
        by_ticket(lock, 0, lambda: A.store(out, 0, A.load(out, 0) + x))
        if not leaves_first:
            A.add(out, 1, lw.warp.first(x))

    out = np.zeros(2, lw.i32)
    launch(total, compiled_device, GROUP, np.zeros((1, 2), lw.i32), out, 1)
    assert out.tolist() == ([THREADS // 2, 0] if leaves_first else [THREADS, THREADS])


@pytest.mark.parametrize("group", [None, GROUP])
def test_a_failure_under_a_lock_ends_the_launch(group, compiled_device):
    def stray(lock, x):
        by_ticket(lock, 0, lambda: A.store(x, 1000 * (lw.index() == 137), 1))

    with pytest.raises(IndexError, match="1000"):
        launch(stray, compiled_device, group, np.zeros((1, 2), lw.i32), np.zeros(1, lw.i32))


LOCK_FREE = """
A = lw.atomic
A.update(a, 0, lambda x: x * 3)
A.update(f, 0, lambda x: x * 3)
while True:
    old = A.load(f, 1)
    if A.compare_exchange(f, 1, old, old * 2) == old:
        break
seen, done = A.load(a, 1), False
while not done:
    expected = seen
    seen = A.compare_exchange(a, 1, expected, expected * 5)
    done = seen == expected
slot = i % len(table)
while A.compare_exchange(table, slot, -1, i) not in (-1, i):
    slot = (slot + 1) % len(table)
while A.add(queue, 0, 1) < 100:
    A.update(a, 2, lambda x: x + 1)
root = i
while (parent := A.load(a, root)) != root:
    root = parent
while root < 1000:
    if A.load(a, 3) or f[root % 2] > 5:
        break
    root += len(a)
"""


@pytest.mark.parametrize(
    ("body", "count"),
    [(LOCK_FREE, 0), (LOCK_FREE + "while A.add(queue, 1, 0) == 0:\n    pass", 2)],
    ids=row_id,
)
def test_lock_free_loops_are_not_taken_for_waits(body, count):
    """A second writer makes the queue's counter one that might be put back."""
    arrays = {name: np.zeros(4, lw.i32) for name in ("a", "table", "queue")}
    snippet = Snippet(body, {**arrays, "f": np.zeros(2, lw.f32)})
    compiled = lw.kernel(snippet.function).compile(*snippet.arguments.values())
    assert len(find_waits(parse_module(compiled.ir(stage="optimised")).kernel.body)) == count
