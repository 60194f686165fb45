"""Oclgrind, which interprets OpenCL kernels, finds races, stray accesses and split barriers."""

import importlib.util
import subprocess
import sys
from pathlib import Path

from tests.backends.extra_kernels import algorithms
from tests.backends.support import program
from tests.harness import devices


def findings(*parts):
    """Oclgrind exits with 0 whatever it finds."""
    oclgrind = program("oclgrind", "oclgrind", "oclgrind")
    if not importlib.util.find_spec("pyopencl"):
        devices.require("oclgrind", "pyopencl is missing")
    settings = "--data-races", "--num-threads", "1", "--max-errors", "4"
    command = oclgrind, *settings, sys.executable, "-m", "tests.backends.under_oclgrind", *parts
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()) == (0, [*parts]), done.stderr
    return done.stderr


def test_the_families_of_groups_have_no_race():
    assert findings("group", "shared_memory", "atomics") == ""


def test_warps_through_shared_memory_have_no_race():
    assert findings("warp", "divergence") == ""


def test_the_algorithms_have_no_race():
    assert findings(*algorithms(0)) == ""


def test_a_missing_barrier_is_found():
    assert "data race at local memory" in findings("race")
