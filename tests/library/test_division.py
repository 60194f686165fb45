"""Exact math on a device whose f32 division and square root are approximate."""

import math
import re

import numpy as np
import pytest

import lanewise as lw
from lanewise.library.division import floor_quotient, floor_root
from tests.harness.oracle import assert_same
from tests.library.support import special_values


def operands():
    """Special values, any bits, and quotients that are subnormal, some of them ties."""
    rng, count = np.random.default_rng(0), 20_000
    anything = rng.integers(0, 2**32, (2, count), np.uint32).view("f4")
    tiny = rng.integers(1, 2 ** rng.integers(1, 26, count), dtype=np.uint32).view("f4")
    near = [tiny, rng.integers(1, 9, count).astype("f4")]
    return np.hstack([special_values(np.float32, 2), anything, near])


@pytest.mark.only_on("opencl", "spirv")
def test_the_library_rounds_for_it(gpu_device, monkeypatch):
    def divide(x, y, out):
        i = lw.index()
        out[0, i], out[1, i], out[2, i] = x[i] / y[i], np.sqrt(x[i]), lw.rsqrt(x[i])
        out[3, i] = math.tanh(x[i])  # which divides in a function of the library

    monkeypatch.setattr(gpu_device, "_target", gpu_device._target._replace(exact_division=False))
    x, y = operands()
    found, on_cpu = np.empty((2, 4, len(x)), "f4")
    kernel = lw.kernel(divide, device=gpu_device)
    kernel[len(x)](x, y, found)
    lw.kernel(divide, device="cpu")[len(x)](x, y, on_cpu)
    with np.errstate(all="ignore"):
        assert_same(found, np.stack([x / y, np.sqrt(x), 1 / np.sqrt(x), on_cpu[3]]))
    text = kernel.compile(x, y, found, target=gpu_device).ir(stage="lowered")
    approximate = [f for f in text.split("\nfunction ") if re.search("f32 = (div|r?sqrt) ", f)]
    assert sorted(f.partition("(")[0] for f in approximate) == [
        "@rounded_quotient",
        "@rounded_root",
    ]
    assert "rounded_" not in kernel.options(math="fused").compile(
        x, y, found, target=gpu_device
    ).ir(stage="lowered")


def test_an_estimate_may_be_8_ulp_out():
    @lw.kernel
    def correct(a, b, estimates, out):
        i = lw.index()
        out[0, i], out[1, i] = floor_quotient(a[i], b[i], estimates[0, i])
        out[2, i], out[3, i] = floor_root(a[i], estimates[1, i])

    rng = np.random.default_rng(1)
    b = rng.integers(2**23, 2**24, 5_000)
    a = rng.integers(b, 2 * b)
    quotient, rest = divmod(a << 24, b)
    root = np.array([math.isqrt(n << 25) for n in a.tolist()])
    estimates = np.stack([quotient, root]) + rng.integers(-16, 17, (2, len(a)))
    out = np.empty((4, len(a)), "i4")
    correct[len(a)](a.astype("i4"), b.astype("i4"), estimates.astype("i4"), out)
    assert np.array_equal(out, [quotient, rest, root, (a << 25) - root**2])
