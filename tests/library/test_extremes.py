"""Every float and complex function, at the extremes of every type, against NumPy and Python."""

import itertools

import numpy as np
import pytest

import lanewise as lw
from tests.harness.data import HALVES
from tests.library.extremes import disagreements, extremes

pytestmark = [
    pytest.mark.devices("cpu"),
    pytest.mark.may_use_64_bits,
    pytest.mark.filterwarnings("ignore::lanewise.KernelWarning"),
]

ULPS = 4


def calls(module, names, operands, ulps):
    return {f"{module}.{name}({operands})": ulps for name in names.split()}


ELEMENTARY = "exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh cbrt"
NUMPY_UNARY = {
    **calls("np", f"{ELEMENTARY} arcsin arccos arctan arcsinh arccosh arctanh", "x", ULPS),
    **calls("np", "degrees radians rad2deg deg2rad", "x", 1),
    **calls("np", "sqrt fabs rint spacing isnan isinf isfinite signbit", "x", 0),
}
NUMPY_FLOAT_UNARY = {
    **calls("np", "floor ceil trunc sign reciprocal square absolute negative round angle", "x", 0),
    **{f"np.{name}(x)[{k}]": 0 for name in ("modf", "frexp") for k in (0, 1)},
    **{f"np.ldexp(x, {n})": 0 for n in (-2000, -20, 20, 2000)},
    **{f"np.round(x, {digits})": 0 for digits in (-1, 2)},
    **{f"x ** {n}": 1 for n in (-1, 0, 0.5, 2, 3)},
}
NUMPY_BINARY = {
    **calls("np", "arctan2 hypot logaddexp logaddexp2 float_power", "x, y", ULPS),
    **calls("np", "nextafter copysign heaviside true_divide", "x, y", 0),
}
NUMPY_FLOAT_BINARY = {
    **calls("np", "fmod remainder floor_divide", "x, y", 0),
    # Which of two zeros these give depends on NumPy's build.
    **{f"np.{name}(x, y) + 0": 0 for name in ("minimum", "maximum", "fmin", "fmax")},
    **{f"x {symbol} y": 0 for symbol in ("+", "-", "*", "/", "//", "%", "<", "==")},
    "x ** y": ULPS,
    "lw.fma(x, y, -x)": 0,
    "lw.rsqrt(x)": 1,
}
MATH_UNARY = {
    **calls("math", f"{ELEMENTARY} asin acos atan asinh acosh atanh erf erfc gamma", "x", ULPS),
    **calls("math", "degrees radians", "x", 1),
    **calls("math", "sqrt fabs isnan isinf isfinite", "x", 0),
    **{f"math.{name}(x)[{k}]": 0 for name in ("modf", "frexp") for k in (0, 1)},
    **{f"math.ldexp(x, {n})": 0 for n in (-2000, 20)},
    "math.lgamma(x)": 16,  # Python's own is that far out
    "math.log(x, 10)": 1,
    "math.log(x, 1.001)": 1,
}
MATH_BINARY = {
    **calls("math", "atan2 hypot pow log", "x, y", ULPS),
    **calls("math", "copysign fmod remainder", "x, y", 0),
    "math.hypot(x, y, y)": ULPS,
    "math.dist((x, y), (y, 0))": ULPS,
    "math.isclose(x, y)": 0,
    "math.nextafter(float(x), float(y)) > x": 0,
}
PYTHON = {
    **{f"round(x, {digits})": 0 for digits in (-2, 0, 1, 15)},
    "math.ulp(x)": 0,
    "x.is_integer()": 0,
}


def shares_numpys_code(text):
    return text.replace("math.", "np.").replace("np.a", "np.arc") in NUMPY_UNARY


@pytest.mark.parametrize("cls", [*HALVES, lw.f32, lw.f64, float])
def test_floats(cls, compiled_device):
    unary, binary = NUMPY_UNARY | NUMPY_FLOAT_UNARY, NUMPY_BINARY | NUMPY_FLOAT_BINARY
    if cls is float:  # `math` makes any other type but f32 into one, and NumPy makes one an f64
        unary = MATH_UNARY | PYTHON | {text: n for text, n in unary.items() if "np." not in text}
        binary = MATH_BINARY | {text: n for text, n in binary.items() if "np." not in text}
    elif cls is lw.f32:
        unary |= {text: n for text, n in MATH_UNARY.items() if not shares_numpys_code(text)}
        binary |= {text: n for text, n in MATH_BINARY.items() if not shares_numpys_code(text)}
    found = disagreements(compiled_device, cls, extremes(cls, 1), unary)
    assert found | disagreements(compiled_device, cls, extremes(cls, 2), binary) == {}


@pytest.mark.parametrize("cls", [lw.i8, lw.u16, lw.i32, lw.u64])
def test_integers_in_functions_of_floats(cls, compiled_device):
    """Every such function converts them alike, to the smallest float that holds them."""
    functions = calls("np", "sqrt spacing fabs", "x", 0) | calls("np", "nextafter", "x, y", 0)
    assert disagreements(compiled_device, cls, extremes(cls, 2), functions) == {}


@pytest.mark.parametrize("cls", [lw.c64, lw.c128, complex])
def test_complex_numbers(cls, compiled_device):
    module = "cmath" if cls is complex else "np"
    unary = {
        **calls(module, "exp log sqrt", "x", ULPS),
        **calls(module, "isnan isinf isfinite", "x", 0),
        # A constant power of Python's type lacks Python's factor of one, which spreads a NaN.
        **{f"x ** {n}": 1 for n in ((-2, 0) if cls is complex else (-2, 0, 1, 2, 3))},
        "abs(x)": ULPS,
        "cmath.phase(x)" if cls is complex else "np.angle(x)": ULPS,
    }
    found = disagreements(compiled_device, cls, extremes(cls, 1), unary)
    x, y = (column[::7] for column in extremes(cls, 2))
    binary = {f"x {symbol} y": 0 for symbol in ("+", "*", "/", "==")}
    found |= disagreements(compiled_device, cls, [x, y], binary)
    (x,) = extremes(cls, 1)
    exponents = np.repeat([-2, -1, 0, 1, 2, 3, 5, 99], len(x)).astype(x.dtype)
    found |= disagreements(compiled_device, cls, [np.tile(x, 8), exponents], {"x ** y": 0})
    x = x[~np.isnan(x)]  # C alone finds an infinity in a power of `complex(inf, nan)`
    if cls is complex:  # whose own `abs` overflows, or rounds a subnormal, on the way
        x = x[[1e-300 < abs(z.real) + abs(z.imag) < 1e300 for z in x.tolist()]]
    exponents = np.repeat([0.5, -0.5, 1.5, 1j, 0.25 - 0.5j], len(x)).astype(x.dtype)
    found |= disagreements(compiled_device, cls, [np.tile(x, 5), exponents], {"x ** (y)": 2000})
    assert found == {}


@pytest.mark.devices("cpu", "cuda-shim")
def test_the_cases_that_python_gets_exactly(compiled_device):
    pairs = [(float(b**k), b) for b in range(2, 101) for k in range(1, 200) if b**k < 2**200]
    logarithms = {"math.log(x, y)": 0, "math.log(x, int(y))": 0, "int(math.log(x, 10))": 0}
    assert disagreements(compiled_device, float, np.array(pairs, float).T.copy(), logarithms) == {}
    singles = np.float32([pair for pair in pairs if pair[0] < 2**24]).T.copy()
    assert disagreements(compiled_device, lw.f32, singles, {"math.log(x, y)": 0}) == {}
    bases = [2, 1 + 1j, 3 - 4j, 0.1 + 0.7j, -1j]
    powers = np.array([*itertools.product(bases, range(-9, 10)), (9, 0.5)], complex).T.copy()
    assert (
        disagreements(compiled_device, complex, powers, {"x ** int(y.real)": 0, "x ** y": 0}) == {}
    )
    whole = powers[:, :-1].astype(lw.c64)
    assert disagreements(compiled_device, lw.c64, whole, {"x ** int(y.real)": 0}) == {}
