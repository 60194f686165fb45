"""Random kernels whose threads share elements do as their rule says, and a breach is seen."""

import numpy as np
import pytest

from tests.fuzz.case_trial import trial_of_case
from tests.fuzz.cases import APART, CONFLICT, MISSING_BARRIER, UPDATES, Case, Launch
from tests.fuzz.conflict_program import MAKERS, generate_conflicts
from tests.fuzz.trial import AGREED
from tests.harness import devices


def assert_agreement(seeds, device_name, folder):
    traits = devices.traits(devices.resolve(device_name))
    for seed in seeds:
        case = generate_conflicts(seed, traits)
        verdict = trial_of_case(case, device_name, folder)
        assert verdict.kind in AGREED, f"seed {seed}: {verdict.kind}\n{verdict.detail}\n{case}"


@pytest.mark.needs("python")
def test_the_python_device_reports_exactly_the_conflicts(tmp_path):
    assert_agreement(range(150), "python", tmp_path)


@pytest.mark.needs("cpu")
@pytest.mark.parametrize("first", range(0, 60, 20))
def test_the_cpu_updates_atomically_and_orders_conflicts(first, tmp_path):
    assert_agreement(range(first, first + 20), "cpu", tmp_path)


def test_a_gpu_updates_atomically_and_refuses_conflicts(gpu_device, device_name, tmp_path):
    """Each device has seeds of its own. `make fuzz` is the long run."""
    first = 1000 * (1 + devices.GPUS.index(device_name))
    assert_agreement(range(first, first + 6), device_name, tmp_path)


def test_a_seed_gives_one_case_and_every_maker_has_a_turn():
    cases = [*map(generate_conflicts, range(600))]
    assert [*map(str, cases[:20])] == [str(generate_conflicts(seed)) for seed in range(20)]
    assert {case.name for case in cases} == {maker.__name__ for maker in MAKERS}
    assert any(case.overflows for case in cases)


@pytest.mark.parametrize(
    ("rule", "body", "kind"),
    [
        (UPDATES, "a[0] += 1", "same values"),
        (CONFLICT, "a[i] += a[i + 4]", "same values"),
        (CONFLICT, "a[i] += a[i + 3]", "refused"),
        (CONFLICT, "a[0] += 1", "missed exception"),
        (UPDATES, "a[i] += a[i + 3]", "unexpected RaceError"),
        (APART, "a[i] += a[i + 3]", "invalid"),
        (MISSING_BARRIER, "a[i] += 1", "invalid"),
        (UPDATES, "a[i] = type(a) is np.ndarray", "wrong values"),
    ],
)
def test_a_trial_tells_the_outcomes_apart(rule, body, kind, tmp_path):
    case = Case(rule, ["a"], body, {"a": np.arange(8)}, [Launch((4,), ("a",))])
    assert trial_of_case(case, "python", tmp_path).kind == kind
