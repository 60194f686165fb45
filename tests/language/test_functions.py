"""Every scalar function of `math` and NumPy, for its type and its value. Accuracy is elsewhere."""

import cmath
import math

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices

pytestmark = [
    pytest.mark.filterwarnings("ignore::lanewise.KernelWarning", "ignore::RuntimeWarning"),
    pytest.mark.devices("cpu", *devices.HARDWARE),
    pytest.mark.may_use_64_bits,
]

UFUNCS = sorted(
    {f for f in vars(np).values() if isinstance(f, np.ufunc) and not f.signature} - {np.isnat},
    key=lambda f: f.__name__,
)
REALS = [-7.25, -2.0, -0.5, -0.0, 0.0, 0.375, 1.0, 2.5, 3.5, 11.0, math.inf, -math.inf, math.nan]
WHOLES = [-40, -7, -2, -1, 1, 2, 3, 6, 12, 25]
COMPLEXES = [3 + 4j, -3 + 0.5j, 0.25 - 2j, -1 - 1j, 2 + 0j, -4 + 0j, 1.5j]


def flat(result):
    return result if isinstance(result, tuple) else (result,)


def agree(device, calls, values, cls, tolerance, convert=lambda value: value):
    """Run each (function, arity) on every pair of values in one kernel, where Python can."""
    x, y = (np.array(grid, cls).ravel() for grid in np.meshgrid(values, values))
    wanted = []
    for function, arity in calls:
        row = []
        for pair in zip(map(convert, x), map(convert, y), strict=True):
            try:
                row.append(flat(function(*pair[:arity])))
            except (ValueError, ArithmeticError):
                row.append(None)
        wanted.append(row)
    allowed = np.array([[item is not None for item in row] for row in wanted])
    classes = tuple(tuple(map(type, next(filter(None, row)))) for row in wanted)
    got, typed = np.zeros((*allowed.shape, 2), complex), np.ones(len(calls), bool)

    @lw.kernel(device=device, math="exact")
    def apply(x, y, allowed, got, typed):
        i = lw.index()
        pair = convert(x[i]), convert(y[i])
        for k, (function, arity) in enumerate(calls):
            if allowed[k, i]:
                for j, part in enumerate(flat(function(*pair[:arity]))):
                    got[k, i, j] = part
                    if not isinstance(part, classes[k][j]):
                        typed[k] = False

    apply[len(x)](x, y, allowed, got, typed)
    assert [call[0] for call, right in zip(calls, typed, strict=True) if not right] == []
    for (function, _), row, results in zip(calls, wanted, got, strict=True):
        for a, b, expected, actual in zip(x, y, row, results, strict=True):
            for one, other in zip(expected or (), actual, strict=False):
                close = np.isclose(other, complex(one), tolerance, 0, equal_nan=True)
                assert close, (function, a, b, one, other)


def accepts(function, cls):
    try:
        function(*[cls(1)] * function.nin)
    except TypeError:
        return False
    return True


@pytest.mark.parametrize(
    ("cls", "values", "tolerance"),
    [
        (lw.f32, REALS, 2e-6),
        (lw.f64, REALS, 4e-15),
        (lw.i32, WHOLES, 4e-15),
        (lw.i16, WHOLES, 2e-6),
    ],
)
def test_every_ufunc(cls, values, tolerance, compiled_device):
    agree(
        compiled_device,
        tuple((f, f.nin) for f in UFUNCS if accepts(f, cls)),
        values,
        cls,
        tolerance,
    )


def test_every_function_of_floats_in_math(compiled_device):
    binary = {"atan2", "copysign", "fmod", "hypot", "isclose", "nextafter", "pow", "remainder"}
    binary |= {"fmax", "fmin"}
    others = {"comb", "dist", "factorial", "fma", "fsum", "gcd", "isqrt", "lcm", "ldexp", "perm"}
    names = [n for n, f in vars(math).items() if callable(f) and n[0] != "_"]
    calls = [
        (getattr(math, n), 1 + (n in binary))
        for n in names
        if n not in {*others, "prod", "sumprod"}
    ]
    calls += [
        (math.log, 2),
        (lambda a, b: math.dist((a, 1.0, b), (b, 3.0, 0.5)), 2),
        (lambda a, b: math.prod((a, b, 3)), 2),
        (lambda a: math.ldexp(a, 5), 1),
        (lambda a: (round(a * 1.07, 1), round(a * 107, -1)), 1),
        (lambda a: a.is_integer(), 1),
    ]
    agree(compiled_device, tuple(calls), REALS, lw.f64, 4e-15, convert=lambda value: float(value))


def test_every_function_of_ints(compiled_device):
    calls = (
        (math.comb, 2),
        (lambda a, b: math.perm(a % 15, b), 2),
        (lambda a: math.factorial(a % 19), 1),
        (math.gcd, 2),
        (math.lcm, 2),
        (lambda a: math.isqrt(a * 36_893_488_147_419_103), 1),
        (lambda a, b: pow(a * 2**40 + 1, abs(b), b * 2**55 + 7) % 2**50, 2),
        (lambda a: (a.bit_length(), a.bit_count()), 1),
        (lambda a: round(a * 5, -1), 1),
    )
    agree(compiled_device, calls, WHOLES, lw.i64, 0, convert=lambda value: int(value))


@pytest.mark.parametrize(("cls", "tolerance"), [(lw.c64, 1e-5), (lw.c128, 1e-14)])
def test_the_functions_of_complex_numbers(cls, tolerance, compiled_device):
    unary = (np.exp, np.log, np.sqrt, np.abs, np.conj, np.angle, np.real, np.imag, np.isnan)
    calls = [*((f, 1) for f in unary), (np.power, 2), (np.divide, 2)]
    if cls is lw.c128:
        calls.append((cmath.phase, 1))
    agree(compiled_device, tuple(calls), COMPLEXES, cls, tolerance)
