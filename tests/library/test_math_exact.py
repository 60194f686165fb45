"""The functions with exact results, through kernels, bit for bit against NumPy and `math`."""

import math

import numpy as np
import pytest

import lanewise as lw
from tests.harness.oracle import assert_same
from tests.library.support import precisions, special_values
from tools.math_cases import anything, subnormal
from tools.ulp import evaluate, library_function

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def singles(cls):
    rng, info = np.random.default_rng(0), np.finfo(cls)
    drawn = [sampler(rng, info, 3_000).astype(cls) for sampler in (anything, subnormal)]
    return np.hstack([*special_values(cls), *drawn])


def pairs(cls):
    """Special, unrelated and similar values, ties, and multiples that leave almost nothing."""
    rng, x = np.random.default_rng(1), singles(cls)
    factors = 2.0 ** rng.uniform(-2, 60, len(x))
    small = rng.integers(-20, 20, (2, 1_000)) / 2
    parts = [special_values(cls, 2), (x, rng.permutation(x)), (x * factors, x), small]
    return np.hstack([*parts, (x * np.rint(factors), x)]).astype(cls)


def ieee_remainder(x, y):
    return math.nan if math.isinf(x) or y == 0 else math.remainder(x, y)


@pytest.mark.parametrize(
    ("name", "reference"), [("fmod", np.fmod), ("remainder", np.vectorize(ieee_remainder))]
)
@precisions
def test_remainders(name, reference, cls):
    x, y = pairs(cls)
    assert_same(evaluate(library_function(name), x, y), reference(x, y).astype(cls))


@precisions
def test_nextafter(cls):
    x, y = pairs(cls)
    assert_same(evaluate(library_function("nextafter"), x, y), np.nextafter(x, y))


@precisions
def test_spacing(cls):
    x = singles(cls)
    assert_same(evaluate(library_function("spacing"), x), np.spacing(x))


@precisions
def test_ulp(cls):
    x, info = singles(cls), np.finfo(cls)
    wider = 2.0 ** (52 - info.nmant)
    expected = np.maximum([math.ulp(v) * wider for v in x.tolist()], info.smallest_subnormal)
    assert_same(evaluate(library_function("ulp"), x), expected.astype(cls))


@precisions
def test_frexp(cls):
    frexp = library_function("frexp")

    @lw.kernel(device="cpu")
    def kernel(x, mantissa, exponent):
        i = lw.index()
        mantissa[i], exponent[i] = frexp(x[i])

    x = singles(cls)
    mantissa, exponent = np.empty_like(x), np.empty(len(x), np.int64)
    kernel[len(x)](x, mantissa, exponent)
    expected = [math.frexp(v) for v in x.tolist()]
    assert_same(mantissa, np.array([m for m, _ in expected], cls))
    assert exponent.tolist() == [e for _, e in expected]


@precisions
def test_ldexp(cls):
    ldexp = library_function("ldexp")

    @lw.kernel(device="cpu")
    def kernel(out, x, n):
        i = lw.index()
        out[i] = ldexp(x[i], int(n[i]))

    rng, info, x = np.random.default_rng(2), np.finfo(cls), np.tile(singles(cls), 3)
    count = len(x) // 3
    anywhere = rng.integers(-3 * info.maxexp, 3 * info.maxexp, count)
    into_subnormals = info.minexp - np.frexp(x[:count])[1] - rng.integers(0, info.nmant + 3, count)
    vast = rng.choice([-(2**63), -(2**32), 2**31, 2**32, 2**63 - 1], count)
    n, out = np.hstack([anywhere, into_subnormals, vast]), np.empty_like(x)
    kernel[len(x)](out, x, n)
    assert_same(out, np.ldexp(x, np.clip(n, -9999, 9999).astype(np.int32)))
