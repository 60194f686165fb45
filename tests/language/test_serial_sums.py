"""No device regroups a sum or a product that one thread takes in a loop."""

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.library.support import run_both

pytestmark = [
    pytest.mark.devices("cpu", *devices.OPENCL, "cuda-shim", *devices.HARDWARE),
    pytest.mark.may_use_64_bits,
]

# One more is lost to rounding, but two more are not.
FULL = np.float32(2**24)


def sums(out, rows, rounds):
    i = lw.index()
    one = rows[i, 0]
    same, varying, chosen, negative, product, double = FULL, FULL, FULL, -FULL, one, 2.0**53
    kept = lw.local(1, lw.f32)
    kept[0] = FULL
    for _ in range(rounds):
        same += one
    for j in range(rounds):
        varying += rows[i, j] * one
    for j in range(rounds):
        if rows[i, j] > 0:
            chosen += one
    for _ in range(1000):
        negative -= 1
    for _ in range(rounds):
        product *= 1.001 * one
    for _ in range(rounds):
        double += float(one)
    for j in range(rounds):
        kept[0] += rows[i, j]
    out[i] = same, varying, chosen, -negative, kept[0], double - 2.0**53, product


def test_a_threads_own_loop_keeps_its_order(compiled_device):
    """Three threads are too few for a vector, so a driver for the CPU runs each alone."""
    rows = np.ones((3, 1000), np.float32)
    out, *_ = run_both(compiled_device, sums, 3, np.zeros((3, 7)), rows, 1000)
    assert out[:, :6].tolist() == [[2**24] * 5 + [0]] * 3
