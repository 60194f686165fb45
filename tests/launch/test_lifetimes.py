"""Code is freed with its kernel, plans are found however many there are, and `fork` waits."""

import gc
import linecache
import os
import sys
import threading
import warnings
import weakref

import numpy as np
import pytest

import lanewise as lw
from lanewise.backends.cpu import llvm
from lanewise.devices.gpu import programs
from lanewise.launch import native, plan_cache, planner, variants
from tests.harness.gpus import GPUS
from tests.harness.readme import ROOT


def generated(body, name="k(out)"):
    """A kernel whose function nothing else refers to."""
    text, file, scope = f"def {name}:\n    {body}\n", f"<{body}>", {"lw": lw}
    linecache.cache[file] = (len(text), None, text.splitlines(keepends=True), file)
    exec(compile(text, file, "exec"), scope)
    return lw.kernel(scope["k"])


@pytest.fixture
def engines(monkeypatch):
    """LLVM's engine for each piece of code that is loaded during the test."""
    lw.kernel(lambda: None)[1]()  # which loads the launcher
    made, real = [], llvm.binding.create_mcjit_compiler
    monkeypatch.setattr(
        llvm.binding, "create_mcjit_compiler", lambda *a: made.append(real(*a)) or made[-1]
    )
    return made


def test_code_is_freed_with_its_kernel_and_not_before(engines):
    kept, dropped, out = generated("out[0] = 7001"), generated("out[0] = 7002"), np.zeros(1)
    kept[1](out), dropped[1](out)
    del dropped
    gc.collect()
    assert [engine.closed for engine in engines] == [False, True]
    kept[1](out)
    assert out[0] == 7001


def test_a_launch_in_flight_keeps_its_code(engines):
    body = "lw.atomic.store(flags, 0, 7003)\n    while not lw.atomic.load(flags, 1): pass"
    waits, flags = generated(body, "k(flags)"), np.zeros(2, np.int32)
    thread = threading.Thread(target=waits[1], args=(flags,))
    thread.start()
    while not flags[0] and thread.is_alive():
        thread.join(0.001)
    try:
        cache = waits._declaration.planners[lw.device("cpu")].cache
        for launcher in (cache._latest, cache._fast_path):  # as when newer plans push it out
            launcher.plans = []
        cache._entries.clear(), cache._buckets.clear()
        variants.cache_for(waits.__wrapped__.__code__).loaded.clear()
        gc.collect()
        assert not engines[0].closed
    finally:
        flags[1] = 1
        thread.join()
    gc.collect()
    assert engines[0].closed


def test_a_kernel_that_is_made_at_each_call_is_loaded_once(engines):
    def call():
        @lw.kernel
        def fill(out):
            out[0] = 7004

        fill[1](np.zeros(1))

    for _ in range(3):
        call()
        gc.collect()
    assert len(engines) == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_at_the_limit_of_memory_maps_dead_kernels_make_room_and_live_ones_are_an_error(python):
    with open("/proc/sys/vm/max_map_count") as file:
        if (limit := int(file.read())) > 100_000:
            pytest.skip("the limit would take long to reach")
    program = f"""if True:
        import gc, mmap, sys
        import numpy as np
        sys.path.insert(0, {str(ROOT)!r})
        from tests.launch.test_lifetimes import generated

        generated("out[0] = 0")[1](out := np.zeros(1))
        gc.disable()
        room = {limit} - len(open("/proc/self/maps").readlines())
        held, live = [mmap.mmap(-1, 1) for _ in range(room - 50)], []
        for number in range(20):
            generated(f"out[0] = {{number}}")[1](out)
        print(out[0])
        try:
            for number in range(20):
                live.append(generated(f"out[0] = {{number}}"))
                live[-1][1](out)
        except MemoryError as error:
            print(error)
    """
    assert python("-c", program).startswith("19.0\nno more code can be loaded")


@pytest.mark.devices(*GPUS)
def test_a_gpu_unloads_code_only_after_its_last_launch(twin, monkeypatch):
    monkeypatch.setattr(programs, "SPARE_PROGRAMS", 0)
    device = twin()
    out, calls = device.zeros(1, np.int32), device._driver.calls
    for number in (1, 20, 300):
        generated(f"out[lw.index()] += {number}")[1](out)
        gc.collect()
        if number == 20:
            device.synchronize()
    assert out.numpy()[0] == 321 and calls.count("load") == 3 and calls.count("unload") >= 1
    assert not device._resources._tickets
    device._resources.close()
    assert calls.count("unload") == 3


@pytest.fixture
def plans(monkeypatch):
    """The number of plans that have been written, in a list."""
    count, real = [0], planner.Planner.add_plan

    def plan(*arguments):
        count[0] += 1
        return real(*arguments)

    monkeypatch.setattr(planner.Planner, "add_plan", plan)
    return count


class Setting:
    def __init__(self, value):
        self.value = np.array([value])

    def read(self):
        return self.value[0]


def add_setting(out, read):
    out[lw.index()] += read()


def test_many_variants_are_each_planned_once(plans):
    def add(out, amount: lw.Const[int]):
        out[lw.index()] += amount

    by_value, by_identity, out = lw.kernel(add), lw.kernel(add_setting), np.zeros(1, np.int64)
    settings = [*map(Setting, range(300))]
    with warnings.catch_warnings(action="ignore", category=lw.KernelWarning):
        for _ in range(2 * plan_cache.PROMOTION_HITS):
            for amount in range(native.MAX_PLANS + 2):
                by_value[1](out, amount)
            for setting in settings:
                by_identity[1](out, read=setting.read)
    assert out[0] == 2 * plan_cache.PROMOTION_HITS * (sum(range(18)) + sum(range(300)))
    assert plans == [18 + 300]


def test_a_plan_that_is_used_again_and_again_goes_back_to_the_launcher(monkeypatch):
    kernel, out, settings = (
        lw.kernel(add_setting),
        np.zeros(1, np.int64),
        [*map(Setting, range(40))],
    )
    for setting in [*settings, *[settings[1]] * plan_cache.PROMOTION_HITS]:
        kernel[1](out, setting.read)
    monkeypatch.setattr(plan_cache.PlanCache, "_key", None)
    kernel[1](out, settings[1].read)
    assert out[0] == sum(range(40)) + plan_cache.PROMOTION_HITS + 1


def test_a_few_more_variants_than_the_index_holds_seldom_miss(plans, monkeypatch):
    monkeypatch.setattr(plan_cache, "CAPACITY", 100)
    kernel, out, settings = (
        lw.kernel(add_setting),
        np.zeros(1, np.int64),
        [*map(Setting, range(104))],
    )
    for setting in settings * 6:
        kernel[1](out, setting.read)
    assert out[0] == 6 * sum(range(104)) and 104 < plans[0] < 2 * 104


def test_older_plans_keep_no_object_alive():
    class Slotted:
        __slots__ = ("value",)
        read = Setting.read

    kernel, out, first = lw.kernel(add_setting), np.zeros(1, np.int64), []
    for _ in range(native.MAX_PLANS + 1):
        (setting := Slotted()).value = np.ones(1, np.int64)
        first = first or [weakref.ref(setting.value)]
        kernel[1](out, setting.read)
    gc.collect()
    assert first[0]() is None and out[0] == native.MAX_PLANS + 1


def test_a_shape_of_none_leaves_no_launcher_behind():
    def launchers():
        gc.collect()
        return sum(type(item) is native.NativeLauncher for item in gc.get_objects())

    kernel, out = generated("out[0] = 7003"), np.zeros(1)
    kernel[1](out)
    before = launchers()
    for _ in range(100):
        with pytest.raises(TypeError, match="shape is an int"):
            kernel[None](out)
    assert launchers() <= before


FORKS_IN_AN_IMPORT = """
import os, signal, sys, threading, time

@lw.kernel
def fill(out):
    out[lw.index()] = 1

@lw.kernel
def shift(a, by):
    a[lw.index()] = a[lw.index() + by]

def inspect_natively():
    from lanewise.launch import hazards
    hazards._tier_up.threshold = 0
    shift[4](np.zeros(8), 4)

def work():
    ACTION

class Slow:
    "Lets the main thread fork while this one holds the lock of a module."
    def find_spec(self, name, *_):
        if name == MODULE and not importing.is_set():
            spec = importlib.machinery.PathFinder.find_spec(name, *_)
            run = spec.loader.exec_module
            spec.loader.exec_module = lambda module: (importing.set(), time.sleep(0.2), run(module))
            return spec

import importlib.machinery
importing = threading.Event()
sys.meta_path.insert(0, Slow())
(thread := threading.Thread(target=work)).start()
assert importing.wait(60)
if (child := os.fork()) == 0:
    signal.alarm(30)
    work()
    os._exit(0)
print(os.waitpid(child, 0)[1])
"""


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("action", "module"),
    [
        ("fill[4](np.zeros(4))", "launch.dispatch"),
        ("fill[4](np.zeros(4))", "launch.planner"),
        ("lw.device('python')", "devices.host"),
        ("fill.options(device='python')[4](np.zeros(4))", "interpreter.launch"),
        ("fill.compile(np.zeros(4))", "launch.compiled"),
        ("inspect_natively()", "launch.inspection"),
        ("lw.algorithms", "algorithms"),
        ("lw.profile().__enter__()", "launch.plan_cache"),
    ],
)
def test_a_child_that_is_forked_during_a_first_use_works(python, write, action, module):
    text = FORKS_IN_AN_IMPORT.replace("ACTION", action).replace("MODULE", f"'lanewise.{module}'")
    assert python(write("main.py", text)) == "0"
