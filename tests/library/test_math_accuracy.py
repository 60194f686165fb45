"""The inexact functions, through kernels, against mpmath and C's special values."""

import math
import re

import numpy as np
import pytest
from mpmath import mp

import lanewise as lw
from lanewise.library.math import FUNCTIONS
from tests.harness.oracle import assert_same
from tests.library.support import precisions, special_values
from tools.math_cases import BINARY, CASES, arguments
from tools.ulp import error, evaluate, library_function, worst

# The language promises 4 ULP. These are tighter, so that a loss of accuracy shows at once.
BOUNDS = {
    0.6: "log10",
    1.0: "exp exp2 cbrt",
    1.5: "log log1p hypot acos cosh erf",
    2.0: "expm1 log2 pow sin cos atan atan2 sinh gamma lgamma",
    3.0: "asin tanh asinh acosh atanh logaddexp logaddexp2",
    3.5: "tan erfc",
}
BOUND = {name: bound for bound, names in BOUNDS.items() for name in names.split()}
EXACT = {"fmod", "remainder", "frexp", "ldexp", "nextafter", "spacing", "ulp"}

functions = pytest.mark.parametrize("name", CASES)


def test_every_function_is_measured_or_exact():
    assert set(FUNCTIONS) == set(CASES) | EXACT
    assert set(BOUND) == set(CASES)


@functions
@precisions
def test_error_is_within_the_bound(name, cls):
    arrays = arguments(name, cls, 40_000, seed=1)
    largest, at = worst(name, evaluate(library_function(name), *arrays), arrays, judged=60)
    assert largest <= BOUND[name], f"at {at}"


@functions
@precisions
def test_special_values_are_those_of_c(name, cls):
    arrays = special_values(cls, 2 if name in BINARY else 1)
    results = evaluate(library_function(name), *arrays)
    with np.errstate(all="ignore"):
        expected = CASES[name].rough(*(x.astype(np.float64) for x in arrays)).astype(cls)
    special = (expected == 0) | ~np.isfinite(expected)
    assert_same(results[special], expected[special])
    for k in np.flatnonzero(~special & (results != expected)):
        point = [x[k] for x in arrays]
        assert error(name, results[k], *point) <= BOUND[name], f"at {point}"


@functions
@precisions
def test_kernel_gives_the_bits_of_the_library_source_in_plain_python(name, cls):
    function, arrays = library_function(name), arguments(name, cls, 40, seed=2)
    with np.errstate(all="ignore"):
        expected = np.array([function(*point) for point in zip(*arrays, strict=True)])
    assert_same(evaluate(function, *arrays), expected)


@pytest.mark.parametrize("name", ["pow", "erfc"])
def test_contraction_and_reassociation_leave_the_library_alone(name):
    function, arrays = library_function(name), arguments(name, np.float32, 5_000)
    assert_same(evaluate(function, *arrays, math="fast"), evaluate(function, *arrays))


def test_single_precision_needs_no_doubles():
    unary = tuple(library_function(name) for name in CASES if name not in BINARY)
    binary = tuple(library_function(name) for name in sorted(BINARY | {"remainder", "nextafter"}))

    @lw.kernel
    def everything(x):
        y = lw.random.normal(1, 2) * x[0]
        x[0] = sum(f(y) for f in unary) + sum(f(y, x[1]) for f in binary)

    types = set(re.findall(r": (f\w+) = ", everything.compile(np.ones(2, np.float32)).ir()))
    assert types == {"f32"}


@precisions
def test_fast_sine_is_as_accurate_on_moderate_arguments(cls):
    x = np.random.default_rng(0).uniform(-2e5, 2e5, 20_000).astype(cls)
    results = evaluate(library_function("sin"), x, math="fast")
    assert worst("sin", results, [x], judged=60)[0] <= BOUND["sin"]


@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
@precisions
def test_the_closest_approach_to_a_right_angle_in_each_binade(name, cls):
    x = np.array(closest_to_right_angles(cls), cls)
    assert worst(name, evaluate(library_function(name), x), [x], judged=200)[0] <= BOUND[name]


def closest_to_right_angles(cls):
    """`q * 2**e` is nearest a multiple of pi / 2 where q is a convergent's denominator."""
    info, found = np.finfo(cls), []
    with mp.workprec(1400):
        turns = int(mp.ldexp(2 / mp.pi, 1300))
    for e in range(-info.nmant, info.maxexp - info.nmant):
        a, b, before, q = 1 << (1300 - e), turns % (1 << (1300 - e)), 0, 1
        while (following := a // b * q + before) < 2 ** (info.nmant + 1):
            a, b, before, q = b, a % b, q, following
        found.append(math.ldexp(q, e))
    return found


def exact_cases(cls):
    """For each function, rows of arguments and the result."""
    info = np.finfo(cls)
    limit = 2 ** (info.nmant + 1)
    powers = [(b, e, b**e) for b in range(-40, 41) for e in range(54) if abs(b**e) < limit]
    twos = [(k, 2.0**k) for k in range(info.minexp - info.nmant, info.maxexp)]
    return {
        "pow": powers
        + [(2, k, power) for k, power in twos]
        + [(k * k, 0.5, k) for k in range(999)],
        "exp2": twos,
        "log2": [(power, k) for k, power in twos],
        "log10": [(float(f"1e{k}"), k) for k in range(-37, 39)],
        "cbrt": [(k**3, k) for k in range(-255, 256)],
        "hypot": [(m * m - n * n, 2 * m * n, m * m + n * n) for m in range(40) for n in range(m)],
        "gamma": [(k + 1, float(math.factorial(k))) for k in range(14 if info.bits == 32 else 23)],
        "exp": [(0, 1)],
        "cos": [(0, 1), (math.pi, -1)],
        "sin": [(math.pi / 2, 1)],
        "cosh": [(0, 1)],
        "tanh": [(30, 1), (-math.inf, -1)],
        "erf": [(7, 1), (-math.inf, -1)],
        "erfc": [(0, 1), (-7, 2)],
        "asin": [(1, math.pi / 2)],
        "acos": [(-1, math.pi), (0, math.pi / 2)],
        "atan": [(1, math.pi / 4), (math.inf, math.pi / 2)],
        "atan2": [(1, 1, math.pi / 4), (0, -1, math.pi), (1, 0, math.pi / 2)],
    }


@precisions
def test_results_that_users_compare_for_equality(cls):
    for name, rows in exact_cases(cls).items():
        *arrays, expected = np.array(rows, np.float64).astype(cls).T.copy()
        assert_same(evaluate(library_function(name), *arrays), expected, name)


@pytest.mark.parametrize("name", ["sin", "cos", "tanh", "erf"])
@precisions
def test_bounded_functions_never_pass_one(name, cls):
    offsets = np.linspace(-1e-3, 1e-3, 20_000) ** 3 * 1e6
    x = np.hstack([offsets, offsets + np.pi / 2, np.linspace(3, 40, 20_000)]).astype(cls)
    assert np.abs(evaluate(library_function(name), x)).max() == 1
