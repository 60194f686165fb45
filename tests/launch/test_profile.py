"""`lw.profile()`."""

import gc
import re
import sys
import time
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import lanewise as lw
from lanewise.launch import measuring, profiles
from tests.harness import devices
from tests.harness.gpus import GPUS, add, bump, ints, on_all, on_some, same

pytestmark = on_some


def calls(profile):
    return {(row.kernel, row.device): row.calls for row in profile.rows}


@on_all
def test_calls_and_times(device):
    device, start = lw.device(device), time.perf_counter()
    x = device.array(ints(8))
    with lw.profile() as p, lw.use(device):
        for _ in range(3):
            bump[8](x)
    bump.options(device=device)[8](x)
    (row,) = p.rows
    assert row[:3] == ("bump", device.name, 3)
    assert 0 < row.run_seconds < time.perf_counter() - start - row.compile_seconds
    same(x, ints(8) + 4)


def test_only_new_code_has_a_compile_time():
    @lw.kernel
    def triple(x):
        x[lw.index()] *= 3

    start = time.perf_counter()
    with lw.profile() as first:
        triple[4](ints(4))
    (row,), elapsed = first.rows, time.perf_counter() - start
    assert row.run_seconds < row.compile_seconds < elapsed
    triple[4](np.ones(4))
    with lw.profile() as second:
        triple[4](ints(4))
        triple[4](np.ones(4))
    assert [(row.calls, row.compile_seconds) for row in second.rows] == [(2, 0)]
    with lw.profile() as third:
        triple[4](np.ones(4, np.float32))
    assert third.rows[0].compile_seconds > 0


def test_only_the_thread_that_compiles_has_a_compile_time(monkeypatch):
    @lw.kernel
    def quadruple(x):
        x[lw.index()] *= 4

    compiling, real = [], measuring._record
    monkeypatch.setattr(measuring, "_record", lambda *a: compiling.append(a[3][1] > 0) or real(*a))
    with lw.profile() as p, ThreadPoolExecutor(4) as pool:
        [*pool.map(quadruple[4], [ints(4) for _ in range(4)])]
    assert calls(p) == {("quadruple", "cpu"): 4} and sum(compiling) == 1


def test_run_time_grows_with_the_work():
    @lw.kernel
    def spin(x, steps):
        for _ in range(steps):
            x[lw.index()] = x[lw.index()] * 0.5 + 1

    spin[1](np.ones(1), 1)
    with lw.profile() as p:
        bump[1](ints(1))
        spin[1](np.ones(1), 50_000_000)
    assert p.rows[0].kernel == "spin"
    assert p.rows[0].run_seconds > 0.01  # no processor does a dependent step in 0.2 ns


def test_a_launcher_from_before_the_profile(device):
    x, launch = ints(4), bump.options(device=device)[4]
    launch(x)
    with lw.profile() as p:
        launch(x)
        launch(x=x)
    launch(x)
    assert calls(p) == {("bump", lw.device(device).name): 2}
    same(x, ints(4) + 4)


@pytest.mark.parametrize("default", devices.HOSTS)
def test_a_launch_counts_where_its_buffers_take_it(gpu_device, default):
    there, here = gpu_device.array(ints(4)), ints(4)

    @lw.kernel
    def captures():
        there[lw.index()] += 1

    with lw.profile() as p, lw.use(default):
        for _ in range(2):
            bump[4](there)
            bump[4](here)
            bump[0](there)
            captures[4]()
    name = gpu_device.name
    assert calls(p) == {("bump", name): 4, ("bump", default): 2, ("captures", name): 2}


def test_nested_and_reopened():
    x = ints(4)
    with lw.profile() as outer:
        bump[4](x)
        with lw.profile() as inner:
            add[4](x, x, x)
        bump[4](x)
        with pytest.raises(RuntimeError, match="open already"), outer:
            pass
        assert calls(outer) == {("bump", "cpu"): 2, ("add", "cpu"): 1}
    add[4](x, x, x)
    with inner:
        add[4](x, x, x)
    assert calls(outer) == {("bump", "cpu"): 2, ("add", "cpu"): 1}
    assert calls(inner) == {("add", "cpu"): 2}


def test_launches_from_other_threads(compiled_device):
    device = lw.device(compiled_device)

    def work(count):
        x, launch = device.array(ints(4)), bump.options(stream=device.stream())[4]
        for _ in range(count):
            launch(x)
        same(x, ints(4) + count)

    with ThreadPoolExecutor(4) as pool:
        [*pool.map(work, [1] * 4)]
        with lw.profile() as p:
            [*pool.map(work, [50] * 4)]
    assert calls(p) == {("bump", device.name): 200}


def test_opening_and_closing_under_another_threads_launches():
    x = ints(1)

    def work():
        for _ in range(20_000):
            bump[1](x)

    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        while not done.done():
            with lw.profile():
                time.sleep(0.0001)
            time.sleep(0.0001)
        done.result()
    assert x[0] == 20_000


def test_a_failed_check_counts_and_a_refused_call_does_not(device):
    kernel = bump.options(device=device)
    with pytest.raises(IndexError), lw.profile() as p:
        with pytest.raises(TypeError):
            kernel[4]()
        kernel[5](ints(4))
    kernel[4](ints(4))
    assert calls(p) == {("bump", lw.device(device).name): 1}


@pytest.mark.devices(*GPUS)
def test_reading_leaves_a_failure_for_its_stream(gpu_device):
    with lw.profile() as p:
        bump[5](gpu_device.array(ints(4)))
    assert calls(p) == {("bump", gpu_device.name): 1}
    with pytest.raises(IndexError):
        gpu_device.synchronize()


@pytest.mark.devices(*GPUS)
def test_a_gpu_is_timed_by_events_and_not_waited_for(twin, monkeypatch):
    device = twin()
    x = device.array(ints(4))
    bump[4](x)
    monkeypatch.setattr(device._driver, "seconds_between", lambda *_: 0.25, raising=False)
    device._driver.calls.clear()
    with lw.profile() as p:
        for _ in range(3):
            bump[4](x)
    assert not {"finish", "await_event"} & {*device._driver.calls}
    assert p.rows[0].run_seconds == 0.75
    with p:
        for _ in range(2 * profiles.MAX_PENDING):
            bump[4](x)
            device.synchronize()
    assert len(p._pending) <= profiles.MAX_PENDING + 1
    assert p.rows[0].run_seconds == 0.25 * (3 + 2 * profiles.MAX_PENDING)


def test_a_closed_profile_adds_nothing_to_a_launch(compiled_device):
    device = lw.device(compiled_device)
    x, launch = device.array(ints(4)), bump.options(device=device)[4]

    def python_calls():
        seen = []
        sys.setprofile(lambda frame, event, _: event == "call" and seen.append(frame.f_code))
        launch(x)
        sys.setprofile(None)
        return seen

    launch(x)
    gc.collect()
    before = python_calls()
    with lw.profile() as p:
        launch(x)
    assert p.rows[0].calls == 1
    assert python_calls() == before
    assert device.kind != "cpu" or before == []


def test_the_table_tells_namesakes_apart_and_keeps_no_closure():
    def make(x):
        @lw.kernel
        def bump():
            x[lw.index()] += 1

        return bump

    with lw.profile() as p:
        assert str(p) == "No kernel was launched."
        bump[4](ints(4))
        for _ in range(2):
            make(x := ints(4))[4]()
        gone = weakref.ref(x)
        del x
        gc.collect()
        assert gone() is None
    heading, *lines = str(p).splitlines()
    assert re.split(r"\s\s+", heading) == [
        *("kernel", "device", "calls"),
        *("compile, ms", "run, ms", "per call, ms"),
    ]
    found = [re.fullmatch(r"bump \((\S+):\d+\) +cpu +(\d)( +\d+\.\d+){3}", line) for line in lines]
    assert {match.group(1, 2) for match in found} == {("gpus.py", "1"), ("test_profile.py", "2")}


@pytest.mark.devices(*GPUS)
def test_a_strided_copy_is_not_a_launch(device):
    x = lw.device(device).array(ints(4, 6))
    with lw.profile() as p:
        x[:, 1].fill(7)
        bump[4](x.T.copy()[0])
    assert calls(p) == {("bump", x.device.name): 1}


def test_the_algorithms_kernels_are_named_as_such():
    with lw.profile() as p:
        lw.algorithms.scan(ints(100_000))
    assert p.rows
    assert all(row.kernel.startswith("lanewise.algorithms.") for row in p.rows)
