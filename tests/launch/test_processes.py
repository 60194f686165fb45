"""The launcher and the pool among threads, forks, signals and the interpreter's exit."""

import os
import signal
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw

posix = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")

COMMON = """
import os, sys, threading

lw.set_threads(3)

@lw.kernel
def squares(out):
    out[lw.index()] = lw.index() ** 2

def works(size=300_000, dtype=np.int64):
    squares[size](out := np.zeros(size, dtype))
    return (out == np.arange(size) ** 2).all()

@lw.kernel
def spin(state, first):
    "Threads from `first` on never end. Each notes that it has begun."
    i = lw.index()
    state[i] = x = 1
    while i >= first and x > 0:
        x = x * 5 % 1_000_003
    state[i] = x + 1

def wait_for(state):
    while not state[-1]:
        os.sched_yield()

def in_child(action):
    if (child := os.fork()) == 0:
        os._exit(0 if action() else 1)
    return os.waitpid(child, 0)[1] == 0
"""


@pytest.fixture
def script(write):
    return lambda text: write("main.py", COMMON + textwrap.dedent(text))


@posix
def test_a_forked_child_launches_and_compiles(python, script):
    main = script("""
        print(in_child(works), works(), in_child(works), in_child(lambda: in_child(works)))
        print(in_child(lambda: works(dtype=float)), works())
    """)
    assert python(main).split() == ["True"] * 6


@posix
def test_a_fork_while_other_threads_launch_and_compile(python, script):
    main = script("""
        state = np.zeros(1000, int)
        threading.Thread(target=spin[1000], args=(state, 999), daemon=True).start()
        wait_for(state)
        busy = threading.Thread(target=lambda: [works(9, dtype) for dtype in "bBhHiI"])
        busy.start()
        results = [in_child(works) for _ in range(5)]
        busy.join()
        print(all(results))
    """)
    assert python(main) == "True"


@posix
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_a_kernel_is_sent_to_a_process_pool(python, script, method):
    main = script(f"""
        import multiprocessing

        def total(kernel):
            kernel[1000](out := np.zeros(1000, int))
            return int(out.sum())

        if __name__ == "__main__":
            assert works()
            with multiprocessing.get_context("{method}").Pool(1) as pool:
                print(*pool.map(total, [squares, squares.options(checks=False)]))
    """)
    assert python(main).split() == [str(sum(i * i for i in range(1000)))] * 2


def test_the_first_launch_from_several_threads_at_once(python, script, tmp_path):
    main = script("""
        start, results = threading.Barrier(4), []

        def first(dtype):
            start.wait()
            results.append(works(dtype=dtype))

        threads = [threading.Thread(target=first, args=(t,)) for t in (int, int, float, float)]
        for action in ("start", "join"):
            for thread in threads:
                getattr(thread, action)()
        print(*results)
    """)
    assert python(main, env={"LANEWISE_CACHE": tmp_path / "empty"}).split() == ["True"] * 4


@lw.kernel
def add(x, amount):
    x[lw.index()] += amount


def test_many_threads_launch_and_fail_apart(threads):
    threads(3)

    def work(number):
        x = np.zeros(100_000 if number % 2 else 50, "ifdl"[number % 4])
        for _ in range(100):
            add[len(x)](x, number)
            with pytest.raises(IndexError, match=f"index {len(x) - 1} "):
                add[len(x)](x[1:].copy(), 1)
        return (x == 100 * number).all()

    with ThreadPoolExecutor(12) as pool:
        assert all(pool.map(work, range(12)))


def test_the_thread_count_changes_during_launches(threads):
    x = np.zeros(300_000, np.int32)
    with ThreadPoolExecutor(1) as pool:
        launches = pool.submit(lambda: [add[len(x)](x, 1) for _ in range(200)])
        while not launches.done():
            for count in (1, 4, 2):
                threads(count)
    assert len(launches.result()) == 200
    assert (x == 200).all()


def test_a_global_array_is_rebound_during_launches():
    table = np.full(200_000, 0)

    @lw.kernel
    def read(out):
        out[lw.index()] = table[lw.index()]

    def launch():
        read[len(table)](out := np.empty_like(table))
        return out.min() == out.max()

    launch()
    with ThreadPoolExecutor(1) as pool:
        launches = pool.submit(lambda: [launch() for _ in range(100)])
        while not launches.done():
            table = np.full(200_000, table[0] + 1)
    assert all(launches.result())


@posix
def test_ctrl_c_stops_any_launch_and_the_next_one_works(script):
    main = script("""
        import signal

        signal.signal(signal.SIGINT, signal.default_int_handler)

        @lw.kernel
        def many(state):
            state[0] = 1

        @lw.kernel
        def counted(state, rounds):
            state[0] = x = 1
            for k in range(rounds):
                x = (x * 5 + k) % 1_000_003
            state[0] = x

        def interrupted(launch, size, *arguments):
            state = np.zeros(size, int)
            threading.Thread(target=lambda: (wait_for(state), print("running", flush=True))).start()
            try:
                launch(state, *arguments)
            except KeyboardInterrupt:
                print("interrupted", works(), flush=True)

        for count in (1, 3):
            lw.set_threads(count)
            interrupted(spin[1], 1, 0)
            interrupted(many[2**47], 1)
            interrupted(counted[10_000], 1, 2**60)  # every worker is in the loop too
            # The endless thread falls to the caller in some launches, and to a worker in others.
            for _ in range(count):
                interrupted(spin[1_000_000], 1_000_000, 999_999)
    """)
    with subprocess.Popen([sys.executable, main], stdout=subprocess.PIPE, text=True) as child:
        try:
            for _ in range(10):
                assert child.stdout.readline() == "running\n"
                child.send_signal(signal.SIGINT)
                assert child.stdout.readline() == "interrupted True\n"
            assert child.wait() == 0
        finally:
            child.kill()


@posix
def test_a_signal_handler_runs_during_a_launch_and_may_launch(python, script):
    main = script("""
        import signal

        def handle(*_):
            print(works())
            raise TimeoutError

        signal.signal(signal.SIGUSR1, handle)
        state = np.zeros(1000, int)
        send = lambda: (wait_for(state), os.kill(os.getpid(), signal.SIGUSR1))
        threading.Thread(target=send).start()
        try:
            spin[1000](state, 999)
        except TimeoutError:
            print(works())
    """)
    assert python(main).split() == ["True", "True"]


@posix
@pytest.mark.parametrize(
    "target",
    [
        "spin[1000](state, 999)",
        "[squares[len(state)](state) for _ in iter(int, 1)]",
        "chatter[2**40](state)",
    ],
    ids=["endless", "launching", "printing"],
)
def test_exit_with_a_daemon_thread_in_a_kernel(python, script, target):
    main = script(f"""
        import atexit

        @lw.kernel
        def chatter(state):
            state[-1] = 1
            print(end="")

        state = np.zeros(1000 if "spin" in "{target}" else 500_000, int)
        atexit.register(lambda: print(works()))
        threading.Thread(target=lambda: {target}, daemon=True).start()
        wait_for(state)
    """)
    assert python(main) == "True"
