"""For each inexact function of the math library: its references, and arguments that strain it."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from mpmath import mp
from scipy.special import gammaln

# Draws `n` values for each argument, given a generator and the `finfo` of the type under test.
Sampler = Callable[[np.random.Generator, Any, int], Any]


class Case(NamedTuple):
    exact: Callable[..., Any]  # on mpmath numbers
    rough: Callable[..., Any]  # on arrays, with C's special values
    samplers: tuple[Sampler, ...]
    # Where a result can cancel to nothing, the size below which its error counts as absolute.
    floor: Callable[..., Any] = lambda *arguments: 0.0


def anything(rng, info, n):
    """Every bit pattern is as likely as any other."""
    return np.frombuffer(rng.bytes(n * info.bits // 8), info.dtype)


def subnormal(rng, info, n):
    return info.smallest_normal * rng.uniform(-2, 2, n) * 2.0 ** -rng.integers(0, info.nmant, n)


def between(low, high):
    return lambda rng, info, n: rng.uniform(low, high, n)


def near(*points):
    """Distances from the points that run evenly through every scale from 1 to one ULP."""

    def sample(rng, info, n):
        distance = rng.choice((-1, 1), n) * 2.0 ** rng.uniform(-info.nmant - 2, 0, n)
        return rng.choice(points, n) + distance

    return sample


def exponents(unit):
    """Arguments of an exponential, from below its underflow to above its overflow."""
    return lambda rng, info, n: unit * rng.uniform(-1.2, 1.2, n) * info.maxexp


def edges(unit):
    """Arguments of an exponential whose result is subnormal or about to overflow."""

    def sample(rng, info, n):
        tiny, vast = (
            info.minexp + rng.uniform(-info.nmant - 2, 2, n),
            info.maxexp + rng.normal(size=n),
        )
        return unit * np.where(rng.random(n) < 0.5, tiny, vast)

    return sample


def right_angles(rng, info, n):
    return np.rint(2.0 ** rng.uniform(0, info.nmant, n)) * (np.pi / 2)


def both(first, second):
    return lambda rng, info, n: (first(rng, info, n), second(rng, info, n))


def similar(rng, info, n):
    x = anything(rng, info, n)
    return x, x * rng.uniform(-3, 3, n)


def powers_of(bases):
    """Exponents that spread the results over the whole range, however near 1 the base is."""

    def sample(rng, info, n):
        x = np.abs(bases(rng, info, n)).astype(info.dtype)
        return x, exponents(1)(rng, info, n) / np.log2(x.astype(np.float64))

    return sample


def whole(rng, info, n):
    return rng.integers(-40, 40, n)


def from_math(function, failed):
    """`function` on arrays. Where it raises, `failed` gives C's result."""

    def call(x):
        try:
            return function(x)
        except (ValueError, OverflowError):
            return failed(x)

    return lambda x: np.fromiter(map(call, x.astype(np.float64).tolist()), np.float64, len(x))


def _failed_gamma(x):
    return math.nan if x <= -1 else math.copysign(math.inf, x)


def _lgamma(x):
    """Python's has only absolute accuracy near 1 and 2, and SciPy's overflows on subnormals."""
    x = x.astype(np.float64)
    return np.where(abs(x - 1.5) < 1, gammaln(x), from_math(math.lgamma, lambda x: math.inf)(x))


def _log_sum(base):
    def exact(x, y):
        return max(x, y) + mp.log1p(base() ** max(-abs(x - y), -2000)) / mp.log(base())

    return exact


def _cancels(x, y):
    larger = np.maximum(x, y)
    return 1.0 * ((larger > -2) & (larger < 0))


LN2 = math.log(2)
SMALL = (between(-2, 2), near(0))
GROWING = (*SMALL, between(-20, 20), exponents(LN2), edges(LN2))
LOGARITHM = (between(0, 4), between(0.6, 1.5), near(1))
TRIGONOMETRIC = (*SMALL, between(-100, 100), between(-3e5, 3e5), right_angles)
UNIT = (between(-1, 1), near(-1, -0.5, 0, 0.5, 1))
GAMMA = (
    between(0, 10),
    between(-22, 0),
    between(-45, 37),
    between(-190, 175),
    near(*range(-22, 4)),
)
PAIRS = (both(between(-4, 4), between(-4, 4)), similar)
SUMS = (*PAIRS, both(between(-800, 9), near(0)), both(between(-110, 9), near(0)))

CASES = {
    "exp": Case(mp.exp, np.exp, GROWING),
    "exp2": Case(lambda x: 2**x, np.exp2, (*SMALL, exponents(1), edges(1))),
    "expm1": Case(mp.expm1, np.expm1, GROWING),
    "log": Case(mp.log, np.log, LOGARITHM),
    "log2": Case(lambda x: mp.log(x, 2), np.log2, LOGARITHM),
    "log10": Case(mp.log10, np.log10, LOGARITHM),
    "log1p": Case(mp.log1p, np.log1p, (between(-1, 3), near(-1, 0))),
    "pow": Case(
        mp.power,
        np.power,
        (
            both(between(0, 10), between(-10, 10)),
            both(between(-9, 9), whole),
            *map(powers_of, (anything, subnormal, between(0.6, 1.5), near(1))),
        ),
    ),
    "cbrt": Case(lambda x: mp.sign(x) * mp.cbrt(abs(x)), np.cbrt, (between(-9, 9),)),
    "hypot": Case(mp.hypot, np.hypot, PAIRS),
    "sin": Case(mp.sin, np.sin, TRIGONOMETRIC),
    "cos": Case(mp.cos, np.cos, TRIGONOMETRIC),
    "tan": Case(mp.tan, np.tan, TRIGONOMETRIC),
    "asin": Case(mp.asin, np.arcsin, UNIT),
    "acos": Case(mp.acos, np.arccos, UNIT),
    "atan": Case(mp.atan, np.arctan, (*SMALL, between(-20, 20))),
    "atan2": Case(mp.atan2, np.arctan2, PAIRS),
    "sinh": Case(mp.sinh, np.sinh, GROWING),
    "cosh": Case(mp.cosh, np.cosh, GROWING),
    "tanh": Case(mp.tanh, np.tanh, (*SMALL, between(-20, 20))),
    "asinh": Case(mp.asinh, np.arcsinh, (*SMALL, between(-100, 100))),
    "acosh": Case(mp.acosh, np.arccosh, (between(1, 3), between(1, 100), near(1))),
    "atanh": Case(mp.atanh, np.arctanh, UNIT),
    "erf": Case(mp.erf, from_math(math.erf, None), (*SMALL, between(-7, 7))),
    "erfc": Case(mp.erfc, from_math(math.erfc, None), (*SMALL, between(-6, 11), between(0, 28))),
    "gamma": Case(mp.gamma, from_math(math.gamma, _failed_gamma), GAMMA),
    "lgamma": Case(
        lambda x: mp.loggamma(x).real,
        _lgamma,
        GAMMA,
        floor=lambda x: 2.0**-4 * (x < -2),
    ),
    "logaddexp": Case(_log_sum(lambda: mp.e), np.logaddexp, SUMS, _cancels),
    "logaddexp2": Case(_log_sum(lambda: 2), np.logaddexp2, SUMS, _cancels),
}
BINARY = {"pow", "hypot", "atan2", "logaddexp", "logaddexp2"}


def arguments(name: str, cls: Any, count: int, seed: int = 0) -> list[Any]:
    """About `count` values for each argument, shuffled so that neighbouring lanes diverge."""
    rng, info = np.random.default_rng(seed), np.finfo(cls)
    common = [both(s, s) if name in BINARY else s for s in (anything, subnormal)]
    samplers = (*common, *CASES[name].samplers)
    with np.errstate(all="ignore"):
        drawn = [np.atleast_2d(s(rng, info, count // len(samplers))).astype(cls) for s in samplers]
    return list(np.ascontiguousarray(rng.permutation(np.hstack(drawn), axis=1)))
