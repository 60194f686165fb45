"""A launch is a value: it is bound once, and can be kept and run later or again."""

import gc
import weakref

import numpy as np
import pytest

import lanewise as lw
from lanewise.launch import dispatch, planner
from lanewise.launch.plan_cache import PlanCache
from tests.harness import devices
from tests.harness.gpus import ints, on_some, same

pytestmark = on_some

STEP = 1


@lw.kernel
def scale(x, by=2, *, plus=0):
    i = lw.index()
    x[i] = x[i] * by + plus


def test_binding_runs_nothing_and_each_run_sees_the_arrays_as_they_are(device):
    x = lw.device(device).array(ints(4))
    kernel = scale.options(device=device)
    tape = [kernel._bind(4, x, plus=1), kernel._bind(2, by=10, x=x)]
    same(x, expected := ints(4))
    for launch in (*tape, *reversed(tape)):
        dispatch.run(launch)
        (count,), (_, by, plus) = launch.shape, launch.arguments
        expected[:count] = expected[:count] * by + plus
        same(x, expected)


def test_it_is_frozen_with_an_argument_for_each_parameter():
    launch = scale._bind([np.int8(4)], x := ints(4), plus=3)
    assert launch.kernel.function is scale.__wrapped__ and launch.device is lw.device("cpu")
    assert launch.shape == (4,) and launch.arguments[0] is x and launch.arguments[1:] == (2, 3)
    with pytest.raises(AttributeError):
        launch.shape = (2,)
    dispatch.run(launch._replace(arguments=(y := ints(4), 5, 0)))
    assert (x.tolist(), y.tolist()) == (ints(4).tolist(), (ints(4) * 5).tolist())


def test_a_bad_call_fails_when_it_is_bound_and_a_bad_argument_when_it_runs():
    with pytest.raises(TypeError, match="missing 1 required"):
        scale._bind(4)
    with pytest.raises(ValueError, match="cannot be negative"):
        scale._bind(-1, ints(4))
    with pytest.raises(TypeError, match="group of rank 2"):
        scale.options(group=(2, 2))._bind(4, ints(4))
    launch = scale._bind(4, {1, 2, 3, 4})
    with pytest.raises(TypeError, match="'x' is a set"):
        dispatch.run(launch)


def test_a_compile_error_shows_no_frame_of_the_compiler():
    @lw.kernel
    def bad(x):
        x[0] = input()

    with pytest.raises(lw.CompileError) as caught:
        dispatch.run(bad._bind(1, ints(1)))
    assert [entry.name for entry in caught.traceback[1:]] == ["run"]


def test_the_device_is_the_one_in_use_when_it_was_bound():
    with lw.use("python"):
        launch = scale._bind(4, ints(4))
    with lw.profile() as p:
        dispatch.run(launch)
    assert [row[:3] for row in p.rows] == [("scale", "python", 1)]


@pytest.mark.parametrize("default", devices.HOSTS)
def test_buffers_take_it_to_their_device(gpu_device, default):
    with lw.use(default):
        launch = scale._bind(4, x := gpu_device.array(ints(4)))
    dispatch.run(launch), dispatch.run(launch)
    same(x, ints(4) * 4)


@pytest.mark.parametrize("host", devices.HOSTS)
def test_what_the_kernel_captures_is_read_at_each_run(host, monkeypatch):
    @lw.kernel(device=host)
    def advance(x):
        x[lw.index()] += STEP

    launch = advance._bind(1, x := np.zeros(1))
    dispatch.run(launch)
    monkeypatch.setitem(globals(), "STEP", 20)
    dispatch.run(launch)
    assert x[0] == 21


def test_it_keeps_its_arguments_and_its_plans_but_not_the_kernel_object(monkeypatch):
    kernel, x = lw.kernel(scale.__wrapped__), ints(4)
    kernel[4](x)
    launch, gone, kept = kernel._bind(4, x), weakref.ref(kernel), weakref.ref(x)
    del kernel, x
    gc.collect()
    monkeypatch.setattr(planner.Planner, "add_plan", None)
    dispatch.run(launch)
    assert gone() is None and kept().tolist() == (ints(4) * 4).tolist()
    del launch
    assert kept() is None


def test_an_observer_can_record_every_launch_and_replay_it(device, monkeypatch):
    @lw.kernel(device=device)
    def add(x, amount):
        x[lw.index()] += amount

    x, tape, early = ints(4), [], add[4]
    early(x, 1)
    with monkeypatch.context() as patch:
        patch.setattr(dispatch, "run", tape.append)
        PlanCache.suspend_fast_paths(patch, suspended=True)
        try:
            early(x, 20), add[4](x, amount=300)
        finally:
            PlanCache.suspend_fast_paths(patch, suspended=False)
    same(x, ints(4) + 1)
    assert [launch.arguments[1] for launch in tape] == [20, 300]
    for launch in tape:
        dispatch.run(launch)
    same(x, ints(4) + 321)
