"""Random kernels agree with plain Python, and the machinery that says so can see a failure."""

import dataclasses
import os
import time

import pytest

import lanewise as lw
from tests.fuzz.__main__ import main
from tests.fuzz.campaign import campaign
from tests.fuzz.group_program import generate_groups
from tests.fuzz.inputs import ArrayInput, ScalarInput
from tests.fuzz.overflows import generate_overflows
from tests.fuzz.patterns import generate_patterns
from tests.fuzz.program import Program, generate
from tests.fuzz.shrink import shrink
from tests.fuzz.tree import Stmt
from tests.fuzz.trial import trial
from tests.fuzz.worker import Worker
from tests.harness import devices

BATCH, FEW = 25, 3


def assert_agreement(first, count, name, make):
    results = campaign(range(first, first + count), name, shrink_seconds=5, make=make)
    assert not results.failures, "\n".join(results.failures)
    assert results.agreed >= count - max(count // 12, 1), results


@pytest.mark.only_on("cpu", *devices.HARDWARE)
@pytest.mark.parametrize("first", range(0, 50, BATCH))
def test_random_kernels_agree_with_python(first, compiled_device, device_name):
    assert_agreement(first, BATCH, device_name, generate)


@pytest.mark.only_on("cpu", *devices.HARDWARE)
def test_random_group_kernels_agree_with_python(compiled_device, device_name):
    assert_agreement(0, BATCH, device_name, generate_groups)


@pytest.mark.only_on("cpu", *devices.HARDWARE)
@pytest.mark.parametrize("first", range(0, 100, BATCH))
def test_kernels_that_optimisations_match_agree_with_python(first, compiled_device, device_name):
    assert_agreement(first, BATCH, device_name, generate_patterns)


@pytest.mark.only_on("cpu", *devices.HARDWARE)
def test_kernels_whose_ints_overflow_agree_or_raise(compiled_device, device_name):
    assert_agreement(0, 12, device_name, generate_overflows)


@pytest.mark.parametrize("make", [generate, generate_groups])
def test_a_few_agree_on_every_gpu_device(make, gpu_device, device_name):
    """Each device has seeds of its own. `make fuzz` is the long run."""
    assert_agreement(1000 * (1 + devices.GPUS.index(device_name)), FEW, device_name, make)


@pytest.mark.only_on("opencl")
def test_three_nested_divergent_loops_agree(gpu_device, tmp_path):
    assert trial(generate(9035), gpu_device, tmp_path).kind == "same values"


@pytest.mark.parametrize("make", [generate, generate_groups])
def test_kernels_for_a_device_without_doubles_name_none(make):
    lacking = devices.Traits(doubles=False, wide_atomics=False)
    assert any("f64" in str(make(seed)) for seed in range(50))
    assert not any("f64" in str(make(seed, lacking)) for seed in range(300))


@pytest.mark.parametrize("make", [generate, generate_groups])
def test_a_seed_always_gives_the_same_kernel(make):
    assert [str(make(seed)) for seed in range(9)] == [str(make(seed)) for seed in range(9)]
    assert len({make(seed).source() for seed in range(9)}) == 9


def test_group_kernels_use_every_operation():
    text = "".join(generate_groups(seed).source() for seed in range(1000))
    spaces = {"group": lw.group, "warp": lw.warp, "atomic": lw.atomic}
    calls = [f"lw.{space}.{name}(" for space, module in spaces.items() for name in module.__all__]
    assert [call for call in calls if call not in text] == []


def written(*lines, **options):
    inputs = {"x": ArrayInput("u8", (67,), "c", "small", 0), "n": ScalarInput("int", 2**62)}
    return Program((67,), inputs, options, [], [Stmt(line) for line in ("i = lw.index()", *lines)])


@pytest.mark.parametrize(
    ("program", "kind"),
    [
        (written("x[i] += 1"), "same values"),
        (written("x[i + 1] = 0"), "same exception"),
        (written("x[i] = n * 4 % 7"), "same exception"),
        (written("x[i] = n * 4 % 7", checks=False), "undecided"),
        (written("x[i] = missing"), "invalid"),
        # A merge gives one type in a kernel and two in Python.
        (written("x[i] = isinstance(1 if i else 0.5, float)"), "wrong values"),
        (written("assert i < 5", checks=False), "missed exception"),
        (written("x[i] = len(str(i))"), "unexpected CompileError"),
        (written("x[i] = lw.group.reduce(x[i], max)", group=(67,)), "same values"),
        (written("x[i] = lw.warp.first(n * 4 % 7)", group=(67,)), "undecided"),
        (written("x[0] = lw.group.thread()", group=(67,)), "invalid"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_trial_tells_the_outcomes_apart(program, kind, tmp_path):
    assert trial(program, "cpu", tmp_path).kind == kind


def test_two_errors_of_one_class_are_one_symptom_only_if_they_say_the_same(tmp_path):
    lines = "x[i] = len(str(i))", "x[i] = 1 + len(str(5 + i))", "x[i] = len(repr(i))"
    first, alike, other = (trial(written(line), "cpu", tmp_path) for line in lines)
    assert first.kind == other.kind
    assert first.symptom == alike.symptom != other.symptom


class Fatal(ScalarInput):
    def build(self):
        os._exit(3)


class Endless(ScalarInput):
    def build(self):
        time.sleep(600)


def test_a_worker_survives_a_crash_and_a_hang():
    good = written("x[i] = n % 7")

    def with_input(cls):
        return dataclasses.replace(good, inputs={**good.inputs, "n": cls("int", 0)})

    with Worker("cpu") as worker:
        assert worker.trial(with_input(Fatal)) == ("crash", "exit code 3")
        assert worker.trial(with_input(Endless), patience=1).kind == "hang"
        assert worker.trial(good).kind == "same values"


def test_shrinking_keeps_only_what_the_failure_needs():
    def fails(program):
        return "while" in program.source()

    program = next(filter(fails, map(generate, range(100))))
    smaller = shrink(program, fails, seconds=60)
    assert fails(smaller)
    assert smaller.source().count("\n") < 12 < program.source().count("\n")


def test_the_command_prints_failing_seeds_and_exits_with_one(capsys, monkeypatch):
    common = ["--count", "2", "--seed", "7", "--jobs", "1", "--shrink", "0"]
    assert main(common) == 0
    assert "2 agreed" in capsys.readouterr().out
    monkeypatch.setattr("tests.fuzz.__main__.generate", lambda *_: written("x[i] = len(str(i))"))
    assert main(common) == 1
    assert "seed 8" in capsys.readouterr().out


def test_the_command_refuses_a_device_that_is_missing(capsys):
    with pytest.raises(SystemExit):
        main(["--device", "no-such-device"])
    assert "no-such-device" in capsys.readouterr().err
