"""Small constant whole powers, against exact fractions."""

import functools
import math
from fractions import Fraction

import numpy as np
import pytest

import lanewise as lw
from tests.harness.oracle import assert_same
from tests.library.support import precisions, special_values

EXPONENTS = (3, 4, 5, 7, 12, 31, 32, -2, -3, -6, -13, -32)


def raise_each(results, x):
    i = lw.index()
    for k, n in enumerate(EXPONENTS):
        results[k, i] = x[k, i] ** n


def bases(cls, n):
    """Ordinary ones, whole ones, and those whose powers are near either end of the type."""
    rng, info = np.random.default_rng(abs(n)), np.finfo(cls)
    least = info.minexp - info.nmant
    spans = [(-8, 8), (least - 3, info.minexp + 70), (info.maxexp - 70, info.maxexp + 3)]
    sizes = np.hstack([2 ** (rng.uniform(*span, 200) / n) for span in spans])
    signed = sizes * rng.choice([-1, 1], len(sizes))
    return np.hstack([*special_values(cls), np.arange(-20, 21), signed]).astype(cls)


@functools.cache
def powers(device, cls):
    x = np.stack([bases(cls, n) for n in EXPONENTS])
    lw.kernel(raise_each, device=device)[x.shape[1]](results := np.empty_like(x), x)
    return x, results


@precisions
def test_they_are_rounded_once_and_have_the_special_values_of_c(cls):
    info = np.finfo(cls)
    for n, x, found in zip(EXPONENTS, *powers("cpu", cls), strict=True):
        with np.errstate(all="ignore"):
            rough = np.array([np.float64(base) ** n for base in x]).astype(cls)
        special = (rough == 0) | ~np.isfinite(rough)
        assert_same(found[special], rough[special], f"x ** {n}")
        for base, power in zip(x[~special].tolist(), found[~special], strict=True):
            error = abs(Fraction(power.item()) - Fraction(base) ** n)
            allowed = 0.5001 if abs(power) > info.smallest_normal else 0.75
            assert error / Fraction(np.spacing(abs(power)).item()) <= allowed, (base, n)


@pytest.mark.devices("opencl", "spirv", "cuda-shim")
@pytest.mark.may_use_64_bits
@precisions
def test_a_gpu_gives_the_bits_of_the_cpu(gpu_device, cls):
    assert_same(powers(gpu_device, cls)[1], powers("cpu", cls)[1])


def test_every_spelling_gives_pythons_value_with_no_call_of_pow():
    @lw.kernel
    def spell(x: float, half, out):
        out[0], out[1], out[2], out[3] = x**3, pow(x, 6.0), math.pow(x, -5), np.power(x, 12)
        out[4] = half[0] ** 3

    half, out = np.array([1.1], np.float16), np.zeros(5)
    for x in (10.0, 0.1, -1.7):
        spell[1](x, half, out)
        assert out.tolist() == [x**3, x**6, x**-5, x**12, half[0] ** 3]
    assert '"pow"' not in spell.compile(x, half, out).ir(stage="portable")
