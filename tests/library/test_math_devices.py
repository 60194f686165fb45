"""The math functions on the GPU devices: the CPU's bits if exact, and within 4 ULP if fused."""

import functools
import math

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices
from tests.harness.oracle import assert_same
from tests.library.support import precisions, special_values
from tools.math_cases import BINARY, CASES, arguments
from tools.ulp import worst

pytestmark = [
    pytest.mark.devices("opencl", "spirv", *devices.HARDWARE),
    pytest.mark.may_use_64_bits,
]

POINTS = 6_000
PROMISED_ULPS = 4
# Each name as a kernel says it, so that a device may use a function of its own.
SPELLINGS = {"pow": np.power, "logaddexp": np.logaddexp, "logaddexp2": np.logaddexp2}
EXACT_BINARY = {
    "fmod": math.fmod,
    "remainder": math.remainder,
    "nextafter": math.nextafter,
    "ldexp": lambda x, y: math.ldexp(x, lw.cast(y, int) % 5000 - 2500),
}
EXACT_UNARY = {
    "frexp": lambda x: math.frexp(x)[0] + math.frexp(x)[1] * 2,
    "ulp": math.ulp,
    "spacing": np.spacing,
    "sqrt": math.sqrt,
    "rsqrt": lw.rsqrt,
}
# A kernel for a few functions at a time takes a vendor's compiler less time than one for each.
BATCHES = [tuple(CASES)[k::4] for k in range(4)]


def apply_each(functions: lw.Const[tuple], results, x, y):
    i = lw.index()
    for k, (function, arity) in enumerate(functions):
        results[k, i] = function(x[k, i], y[k, i]) if arity == 2 else function(x[k, i])


def evaluate(device, functions, x, y, mode):
    results = np.empty_like(x)
    lw.kernel(apply_each, device=device, math=mode)[x.shape[1]](functions, results, x, y)
    return results


@functools.cache
def points(name, cls):
    arity = 2 if name in BINARY else 1
    drawn = np.hstack([special_values(cls, arity), arguments(name, cls, POINTS, seed=3)])
    return np.array([np.resize(row, POINTS) for row in drawn[[0, -1]]])


def batch(names, cls):
    functions = tuple((SPELLINGS.get(n) or getattr(math, n), 1 + (n in BINARY)) for n in names)
    return functions, *np.stack([points(name, cls) for name in names], 1)


batches = pytest.mark.parametrize("names", BATCHES, ids=lambda names: "-".join(names))


@batches
@precisions
def test_exact_functions_give_the_bits_of_the_cpu(names, cls, gpu_device):
    work = batch(names, cls)
    rows = evaluate(gpu_device, *work, "exact"), evaluate("cpu", *work, "exact")
    for name, actual, expected in zip(names, *rows, strict=True):
        assert_same(actual, expected, name)


@precisions
def test_so_do_the_functions_whose_results_are_exact(cls, gpu_device):
    functions = (*((f, 2) for f in EXACT_BINARY.values()), *((f, 1) for f in EXACT_UNARY.values()))
    x, y = (np.tile(row, (len(functions), 1)) for row in points("atan2", cls))
    rows = (evaluate(device, functions, x, y, "exact") for device in (gpu_device, "cpu"))
    for name, actual, expected in zip(EXACT_BINARY | EXACT_UNARY, *rows, strict=True):
        assert_same(actual, expected, name)


@pytest.mark.dealt("opencl", "spirv")
@batches
@precisions
def test_fused_functions_are_within_4_ulp_and_keep_special_values(names, cls, gpu_device):
    functions, x, y = batch(names, cls)
    results = evaluate(gpu_device, functions, x, y, "fused")
    for name, found, *pair in zip(names, results, x, y, strict=True):
        arrays = pair[: 1 + (name in BINARY)]
        largest, at = worst(name, found, arrays, judged=40)
        assert largest <= PROMISED_ULPS, f"{name} at {at}"
        with np.errstate(all="ignore"):
            expected = CASES[name].rough(*(a.astype(np.float64) for a in arrays)).astype(cls)
        special = np.arange(POINTS) < len(special_values(cls, len(arrays))[0])
        special &= (expected == 0) | ~np.isfinite(expected)
        assert_same(found[special], expected[special], name)
