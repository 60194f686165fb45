"""A few of the seeded programs, and one broad kernel on each kind of device."""

import numpy as np
import pytest

import lanewise as lw
from tests.frontend.heap import array_programs
from tests.frontend.heap.programs import judge
from tests.harness import devices


def test_random_programs_agree_with_python():
    verdicts = [judge(seed) for seed in range(6)]
    assert verdicts.count("agrees") >= 4, verdicts


def test_random_lists_of_arrays_agree_with_python():
    assert [judge(seed, write=array_programs.text_of) for seed in range(2)] == ["agrees"] * 2


class Tally:
    def __init__(self):
        self.runs, self.total = [[]], 0.0

    def add(self, x):
        self.runs[-1].append(x)
        self.total += x
        if x > 4:
            self.runs.append([])


def _until_zero(row):
    for x in row:
        if x == 0:
            return
        yield x


def _summary(row):
    tally = Tally()
    for x in _until_zero(row):
        tally.add(x)
    halves = [0.5 * len(run) for run in tally.runs]
    return tally.total + max(halves) + sum(tally.runs[0])


@pytest.mark.devices(*devices.QUICK, "opencl", "metal-shim")
def test_lists_objects_and_generators_work_together(device):
    @lw.kernel(device=device)
    def summarise(rows, out):
        out[lw.index()] = _summary(rows[lw.index()])

    rows = np.random.default_rng(0).integers(-20, 9, (37, 40)).astype(np.float32)
    out = np.zeros(len(rows), np.float32)
    summarise[len(rows)](rows, out)
    assert out.tolist() == [*map(_summary, rows)]
