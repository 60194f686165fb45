"""The option `lanes`, variants for narrow launches, and trials of a hot kernel's schedules."""

import gc
import weakref

import numpy as np
import pytest

import lanewise as lw
from lanewise.launch import trials, variants
from lanewise.launch.resolution import resolve
from lanewise.launch.trials import Trial

SOURCE = """
@lw.kernel
def steps(x, out):
    i = lw.index()
    value, count = x[i], 0
    while value > 1:
        value, count = value * 0.75, count + 1
    out[i] = count
"""


@pytest.fixture
def steps(write, load, tmp_path, monkeypatch, threads):
    threads(1)
    monkeypatch.setenv("LANEWISE_CACHE", str(tmp_path / "cache"))
    return load(write("counting.py", SOURCE)).steps


def run(kernel, n):
    """Launch, check the result, and give the lanes of the variant that now suits."""
    x, out = 0.75 ** -(np.arange(n) % 40 - 0.5), np.zeros(n, int)
    kernel[n](x, out)
    assert np.array_equal(out, np.arange(n) % 40)
    return resolve(kernel._bind(n, x, out)).artefact.lanes


@pytest.mark.parametrize("lanes", [1, 2, 32])
def test_the_option_sets_the_lanes(steps, lanes):
    assert run(steps.options(lanes=lanes), 3) == run(steps.options(lanes=lanes), 1000) == lanes


@pytest.mark.parametrize("lanes", [0, 3, 64, 8.0, True, "8"])
def test_the_option_takes_only_what_a_vector_can_have(steps, lanes):
    with pytest.raises(ValueError, match="lanes must be one of 1, 2, 4, 8, 16, 32 or None"):
        steps.options(lanes=lanes)


def test_each_launch_finds_the_variant_that_fits_it(steps, threads, compilations):
    wide = run(steps, 5000)
    assert wide > 4 and run(steps, 1) == 1
    assert [run(steps, n) for n in (100_000, 1, 1000, 5000)] == [wide, 1, wide, wide]
    assert len(compilations) == 2
    alone = run(steps, 8)
    threads(8)
    assert run(steps, 8) == 1 < alone


def test_a_plan_gives_way_to_the_variant_of_another_shape(steps, compilations):
    x, out = np.ones(5000), np.zeros(5000, int)
    for count, n in enumerate((1, 5000), 1):
        steps[n](x, out)
        assert len(compilations) == count


def test_a_kernel_of_known_length_has_one_variant_for_every_size(compilations):
    @lw.kernel
    def halve(x):
        x[lw.index()] /= 2

    for n in (1, 3, 100, 100_000):
        halve[n](x := np.ones(n))
        assert (x == 0.5).all()
    assert len(compilations) <= 1


def play(trial, seconds):
    """Run a trial to its end, given each side's time as a function of the launch's number."""
    winners, played = [], []
    trial.settle = winners.append
    while trial.rivals:
        played.append(lanes := trial.next_up())
        trial.record(lanes, seconds[lanes](len(played)), 1)
    return winners, played


def steady(seconds):
    return lambda _: seconds


def test_the_fastest_wins_and_a_hopeless_rival_runs_once():
    times = {16: steady(0.010), 1: steady(0.05), 32: steady(0.008), 8: steady(0.009)}
    winners, played = play(Trial(16, [1, 32, 8], 0), times)
    assert winners == [32] and played.count(1) == 1


def test_noise_and_launches_of_two_kinds_do_not_unseat_the_champion():
    def alternating(number):
        return 0.012 if number % 2 else 0.010

    assert play(Trial(16, [8], 0), {16: alternating, 8: alternating})[0] == [16]
    assert play(Trial(16, [8], 0), {16: steady(0.01), 8: steady(0.0098)})[0] == [16]


@pytest.fixture
def one_lane_wins(monkeypatch):
    """Any launch makes a variant hot, and the clock says that one lane is the fastest."""
    start, record = Trial.__init__, Trial.record
    monkeypatch.setattr(trials, "HOT", 1e-9)
    monkeypatch.setattr(Trial, "__init__", lambda self, a, b, _: start(self, a, b, 0))
    monkeypatch.setattr(Trial, "record", lambda self, n, *_: record(self, n, 1e-3 * min(n, 2), 1))


def test_a_hot_kernel_keeps_the_winner_on_disk(steps, one_lane_wins, compilations, write, load):
    assert run(steps, 5000) > 1 and len(compilations) == 1
    assert [run(steps, 5000) for _ in range(30)][-1] == 1
    compiled = len(compilations)
    variants._CACHES.clear()
    assert run(load(write("counting.py", SOURCE)).steps, 6000) == 1
    assert len(compilations) == compiled > 1


def test_a_trial_keeps_no_array_alive_and_passes_errors_on(steps, one_lane_wins):
    x, out = np.full(5000, 9.0), np.zeros(5000, int)
    for _ in range(3):
        steps[5000](x, out)
    with pytest.raises(IndexError, match="in thread 5000"):
        steps[5001](x, out)
    kept = weakref.ref(x)
    del x
    gc.collect()
    assert kept() is None


@pytest.mark.parametrize("why", ["the option", "no JIT"])
def test_nothing_is_compiled_for_a_trial_that_the_user_has_ruled_out(
    why, steps, one_lane_wins, compilations, monkeypatch
):
    kernel = steps.options(lanes=8) if why == "the option" else steps
    first = run(kernel, 5000)
    if why == "no JIT":
        monkeypatch.setenv("LANEWISE_JIT", "0")
    assert {run(kernel, 5000) for _ in range(30)} == {first} and len(compilations) == 1
