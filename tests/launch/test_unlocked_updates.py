"""Updates go without a lock only while no other thread, launch or process could race them."""

import io
import mmap
import os
import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from lanewise.abi.host_layout import Pool
from lanewise.devices.threads import POOL

MANY = 1 << 20


@lw.kernel
def count(keys, counts):
    lw.atomic.add(counts, keys[lw.index()], 1)


@lw.kernel
def count_until(flag, counts, rounds):
    """Updates for as long as the flag is down, and says how often."""
    done = 0
    while not lw.atomic.load(flag, 0):
        lw.atomic.add(counts, done % len(counts), 1)
        done += 1
    rounds[0] = done


def holder_during_a_launch(counts):
    """Who has the hold while one thread updates this array, or 0."""
    flag, rounds = np.zeros(1, lw.i32), np.zeros(1, int)
    with ThreadPoolExecutor(1) as pool:
        launch = pool.submit(count_until[1], flag, counts, rounds)
        while not (counts[0] or launch.done()):
            pass
        holder, flag[0] = POOL[Pool.HOLDER], 1
    assert counts.sum() == rounds[0] and not POOL[Pool.HOLDER] and not POOL[Pool.UPDATERS]
    return holder


def test_only_memory_that_numpy_allocated_goes_without_locks():
    assert holder_during_a_launch(np.zeros(4096, int))
    assert holder_during_a_launch(np.zeros((2, 4096), int)[1].view(np.recarray)[::2])
    assert not holder_during_a_launch(np.frombuffer(mmap.mmap(-1, 8 * 4096), int))


@pytest.mark.parametrize("cores", [1, 2])
@pytest.mark.parametrize("size", [40, 3000, MANY])
def test_launches_from_several_threads_lose_no_update(cores, size, threads):
    threads(cores)
    keys, counts = np.arange(size) % 7, np.zeros(100_000, int)
    repeats = min(8 * MANY // size, 2000)
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: count[size](keys, counts), range(repeats)))
    assert np.array_equal(counts[:7], repeats * np.bincount(keys)) and not counts[7:].any()


@pytest.mark.parametrize("launches", [1, 4])
def test_cores_that_take_turns_at_a_large_array_lose_no_update(launches, threads):
    threads(4)
    keys, counts = np.random.default_rng(0).integers(0, MANY, MANY), np.zeros(MANY, int)
    with ThreadPoolExecutor(launches) as pool:
        list(pool.map(lambda _: count[MANY](keys, counts), range(12)))
    assert np.array_equal(counts, 12 * np.bincount(keys, minlength=MANY))
    keys[MANY // 2] = MANY
    with pytest.raises(IndexError):
        count[MANY](keys, counts)
    assert not POOL[Pool.HOLDER]


@pytest.mark.parametrize("lanes", [None, 1])
def test_a_light_scatter_takes_turns_if_it_is_priced(lanes, threads):
    threads(2)
    keys, counts, kernel = np.arange(MANY), np.zeros(3 * MANY, int), count.options(lanes=lanes)
    was_held = False
    with ThreadPoolExecutor(1) as pool:
        for _ in range(20 if lanes else 2000):
            launch = pool.submit(kernel[MANY], keys, counts)
            while not launch.done():
                was_held |= bool(POOL[Pool.HOLDER])
            if was_held:
                break
    assert was_held == (lanes is None)


def test_only_a_kernel_whose_loops_must_end_may_take_turns():
    @lw.kernel
    def repeat(keys, counts):
        for _ in range(keys[0]):
            lw.atomic.add(counts, keys[lw.index()], 1)

    def cycles(kernel):
        text = kernel.compile(np.arange(9), np.arange(9)).ir("lowered")
        return next(line for line in text.splitlines() if "privatise" in line).split(", ")[2]

    assert cycles(repeat) == "i64(0)" != cycles(count)


def test_a_long_launch_gives_up_the_hold_for_one_that_it_waits_for():
    flag, counts, rounds = np.zeros(1, lw.i32), np.zeros(1024, int), np.zeros(1, int)
    keys = np.arange(MANY) % 1024
    with ThreadPoolExecutor(1) as pool:
        launch = pool.submit(count_until[1], flag, counts, rounds)
        while not (counts[0] or launch.done()):
            pass
        count[MANY](keys, counts)
        count[1](keys, flag)
    assert counts.sum() == MANY + rounds[0]


@pytest.mark.skipif(sys.platform == "win32", reason="it has no timers that signal")
@pytest.mark.timeout(method="thread")
def test_a_signals_handler_may_launch_or_wait_for_a_launch():
    if threading.current_thread() is not threading.main_thread():
        pytest.skip("only the main thread has signals")
    flag, counts, rounds = np.zeros(1, lw.i32), np.zeros(1024, int), np.zeros(1, int)
    keys = np.arange(MANY) % 1024

    def handler(*_):
        count[MANY](keys, counts)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(count[MANY], keys, counts).result()
        flag[0] = 1

    count[MANY](keys, counts.copy())
    count_until[1](flag + 1, counts, rounds)
    earlier = signal.signal(signal.SIGVTALRM, handler)
    try:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
        count_until[1](flag, counts, rounds)
    finally:
        signal.signal(signal.SIGVTALRM, earlier)
    assert counts.sum() == 2 * MANY + rounds[0]


def test_a_print_may_wait_for_another_threads_launch(monkeypatch, threads):
    @lw.kernel
    def report(keys, counts):
        lw.atomic.add(counts, keys[lw.index()], 1)
        if lw.index() == 5:
            print("busy")

    class Waiting(io.StringIO):
        def write(self, text):
            pool.submit(count[MANY], keys, counts).result(timeout=60)
            return super().write("w")

    threads(1)
    keys, counts = np.arange(MANY) % 1024, np.zeros(1024, int)
    with ThreadPoolExecutor(1) as pool:
        monkeypatch.setattr(sys, "stdout", output := Waiting())
        report[MANY](keys, counts)
    assert output.getvalue() and counts.sum() == MANY * (1 + len(output.getvalue()))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it forks")
@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_two_processes_lose_no_update_of_shared_memory(threads):
    threads(1)
    keys, counts = np.arange(4000) % 3, np.frombuffer(mmap.mmap(-1, 8 * MANY), int)
    count[0](keys, counts)
    child = os.fork()
    try:
        for _ in range(1000):
            count[len(keys)](keys, counts)
    finally:
        if not child:
            os._exit(0)
    os.waitpid(child, 0)
    assert np.array_equal(counts[:3], 2000 * np.bincount(keys))


@pytest.mark.parametrize("cores", [1, 4])
def test_a_failed_check_gives_up_the_hold(cores, threads):
    threads(cores)
    keys = np.arange(MANY) % 1000
    keys[MANY // 2] = 1000
    with pytest.raises(IndexError, match=f"in thread {MANY // 2}"):
        count[MANY](keys, np.zeros(1000, int))
    assert not POOL[Pool.HOLDER] and not POOL[Pool.UPDATERS]


def test_copies_leave_the_elements_that_no_thread_updates(threads):
    @lw.kernel
    def push(keys, grid):
        lw.atomic.add(grid["velocity"], (keys[lw.index()], 1), 1)

    threads(4)
    grid = np.zeros(1001, [("velocity", lw.f32, 3), ("tag", lw.u32)])
    grid["velocity"], grid["tag"] = -0.0, 0x7F800001  # a NaN that an addition would change
    keys, expected = np.arange(MANY) % 500 * 2, grid.copy()
    push[MANY](keys, grid)
    expected["velocity"][:1000:2, 1] = np.bincount(keys)[::2]
    assert grid.tobytes() == expected.tobytes()
