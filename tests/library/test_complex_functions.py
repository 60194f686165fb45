"""`cmath` and NumPy's complex ufuncs, at branch cuts, zeros of both signs and infinities."""

import cmath
import math

import numpy as np
import pytest

import lanewise as lw

pytestmark = [pytest.mark.devices("cpu"), pytest.mark.may_use_64_bits]

NAMES = [
    "exp",
    "log",
    "log10",
    "sqrt",
    "sin",
    "cos",
    "tan",
    "sinh",
    "cosh",
    "tanh",
    "asin",
    "acos",
    "atan",
    "asinh",
    "acosh",
    "atanh",
]
UFUNCS = [getattr(np, name.replace("a", "arc", name[0] == "a")) for name in NAMES]


def grid(*extremes, dtype=np.complex128):
    sizes = [0, 1e-20, 0.3, 1, 1.001, 2.5, 19, 21, 3e9, math.inf, *extremes]
    parts = [*sizes, *(-float(x) for x in sizes), math.nan]
    return np.array([complex(x, y) for x in parts for y in parts], dtype)


@lw.kernel
def apply(functions, operands, out):
    i = lw.index()
    for k, function in enumerate(functions):
        out[k, i] = function(*(a[i] for a in operands))


def results(device, functions, *operands):
    out = np.zeros((len(functions), len(operands[0])), operands[0].dtype)
    apply.options(device=device)[out.shape[1]](tuple(functions), operands, out)
    return out


def assert_close(got, want, z, name, tolerance):
    """Each part is close. C leaves signs open only where a NaN or an infinite angle comes in."""
    for mine, theirs in ((got.real, want.real), (got.imag, want.imag)):
        if not cmath.isfinite(z) and (cmath.isnan(z) or cmath.isnan(want) or theirs == 0):
            mine, theirs = abs(mine), abs(theirs)
        where = f"{name}({z}) is {got}, not {want}"
        if math.isnan(theirs):
            assert math.isnan(mine), where
        else:
            assert mine == pytest.approx(theirs, rel=tolerance, abs=tolerance * 1e-292), where
            assert math.copysign(1, mine) == math.copysign(1, theirs), where


def test_cmath_gives_pythons_results(device):
    values = grid(1e-200, 710.2, 1e300)
    functions = [getattr(cmath, name) for name in NAMES]
    for name, ufunc, row in zip(NAMES, UFUNCS, results(device, functions, values), strict=True):
        for z, got in zip(values.tolist(), row.tolist(), strict=True):
            with np.errstate(all="ignore"):
                want = complex(ufunc(z))
            try:
                if not (cmath.isnan(z) and 0 in (z.real, z.imag)):  # where Python 3.14 follows C
                    want = getattr(cmath, name)(z)
            except (ValueError, OverflowError):
                pass  # a kernel gives NumPy's infinity or NaN
            if name.startswith("log") and abs(abs(z.real) + abs(z.imag) - 1) < 0.01:
                assert got == pytest.approx(want, abs=1e-15)  # Python's real part cancels here
            else:
                assert_close(got, want, z, name, 1e-14)


def test_numpys_ufuncs_keep_single_precision(device):
    values = grid(89.1, dtype=np.complex64)
    for ufunc, row in zip(UFUNCS, results(device, UFUNCS, values), strict=True):
        with np.errstate(all="ignore"):
            wanted = ufunc(values.astype(np.complex128)).astype(np.complex64)
        for z, got, want in zip(values.tolist(), row.tolist(), wanted.tolist(), strict=True):
            if not any(0 < abs(part) < 1e-30 for part in (want.real, want.imag)):
                assert_close(got, want, z, ufunc.__name__, 3e-6)


def test_the_other_functions(device):
    functions = [
        *(np.maximum, np.minimum, np.fmax, np.fmin, np.float_power, cmath.log),
        lambda z, w: np.exp2(z) + np.expm1(w),
        lambda z, w: np.log2(z) + np.log1p(w),
        lambda z, w: np.rint(z) + np.round(w, 1),
        lambda z, w: np.reciprocal(z) + np.sign(w),
        lambda z, w: cmath.rect(*cmath.polar(z)) + cmath.rect(w.real, w.imag) + cmath.sin(2),
        lambda z, w: cmath.isclose(z, z + 1e-12j) + 2 * cmath.isclose(z, w, abs_tol=2),
        lambda z, w: cmath.isinf(cmath.infj * z) + cmath.tau,
    ]
    z, w = np.random.default_rng(0).normal(size=(2, 40, 2)).view(np.complex128)[..., 0]
    z[0], w[1], w[2] = math.nan, complex(1, math.nan), z[2].real
    with np.errstate(all="ignore"):
        wanted = [[f(*pair) for pair in zip(z, w, strict=True)] for f in functions]
    np.testing.assert_allclose(results(device, functions, z, w), wanted, 1e-13)


@pytest.mark.devices("cpu", "cuda-shim")
def test_rect_at_special_values(device):
    values = grid()
    (row,) = results(device, [lambda z: cmath.rect(z.real, z.imag)], values)
    for z, got in zip(values.tolist(), row.tolist(), strict=True):
        if not math.isinf(z.imag) or z.real == 0:  # or Python raises
            assert_close(got, cmath.rect(z.real, z.imag), z, "rect", 1e-14)
