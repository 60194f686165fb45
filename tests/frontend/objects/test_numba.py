"""A callee with a Numba decorator gives what Numba gives, or is refused."""

import re
import subprocess
import sys

import numpy as np
import pytest

import lanewise as lw
from tests.frontend.objects.support import Expressions
from tests.harness import devices

pytest.importorskip("numba")

AGREEING = """
import numba
@numba.njit
def poly(a, b=2): return a * a - 3 * b + 0.5
@numba.njit
def single(a, b): return math.sqrt(a * b) + a / b
@numba.njit
def total(row):
    s = 0.0
    for k in range(len(row)):
        if row[k] > 1: s += poly(row[k]) * math.pi
    return s, row.shape[0] // 2
@numba.njit
def wraps(k): return (k * 6364136223846793005 + 1) >> 33
@numba.njit("f8(f8, i8)", nogil=True)
def declared(a, k): return a / (k + 1)
@numba.njit(error_model="numpy")
def inverse(a): return 1 / a
ROW, SINGLES = np.arange(4.0), np.float32([0.1, 0.2, 0.3, 0.7])
"""


@pytest.fixture(scope="module")
def agreeing():
    """Numba compiles these once for all the devices."""
    return Expressions(
        AGREEING,
        *("poly(n * 0.1)", "single(SINGLES[n], SINGLES[1]) * 0.1", "total(ROW)[0]", "wraps(n)"),
        *("declared(0.1, n)", "inverse(ROW[n])", "poly(ROW[n] / 3) * SINGLES[0]", "total(ROW)[1]"),
    )


@pytest.mark.may_use_64_bits
@pytest.mark.devices(*devices.QUICK)
def test_what_cannot_differ_agrees_with_numba(agreeing, compiled_device):
    agreeing.check(compiled_device)


@pytest.mark.needs("cpu")
def test_division_by_zero_raises_as_in_numba():
    kernel = Expressions("import numba\n@numba.njit\ndef f(a): return 1 / a", "f(n * 1.0)")
    for run in (kernel.in_python, kernel.in_kernel):
        with pytest.raises(ZeroDivisionError):
            run()


# A decorator, a function, its arguments, and words of the refusal.
DIFFERING = [
    ('njit("f8(f8, f8)")', "a, b: return abs(a - b)", "lw.u32(n), lw.u32(9)", "u32 with u32"),
    ('njit("i8(f8)")', "a: return a", "n + 0.5", "none of its signatures is float64(float64)"),
    ("njit", "a: return a * 0.1", "lw.f32(n + 1)", "f32 with f64"),
    ("njit", "a: return a + a", "lw.u8(200)", "u8 with u8"),
    ("njit", "a: return a if a > a else 0.1", "lw.f32(n)", "widen its f32"),
    ("njit", "a: return a << 65", "n", "shift"),
    ("njit", "a: return 2 ** -a", "n", "power"),
    ("njit", "a: return max(1.0, a)", "math.nan", "version of the function max"),
    ("njit(locals={'t': numba.float32})", "a: t = a; return t", "0.1", "option locals"),
    ("njit(error_model='numpy')", "a: return 1 // a", "n", "division"),
    ("vectorize(['f8(f8)'])", "a: return a + a", "lw.u8(200)", "whose meaning is Numba's"),
]


def decorated(decorator, function, arguments):
    parameters, _, body = function.partition(":")
    text = f"import numba\nK = 1\n@numba.{decorator}\ndef f({parameters}):{body}"
    return Expressions(text, f"f({arguments})")


@pytest.mark.needs("cpu")
@pytest.mark.parametrize("case", DIFFERING, ids=range(len(DIFFERING)))
def test_what_may_differ_is_refused(case):
    with pytest.raises(lw.CompileError, match=re.escape(case[3])):
        decorated(*case[:3]).in_kernel()


@pytest.mark.needs("cpu")
@pytest.mark.parametrize("option", ["fastmath", "parallel"])
def test_an_option_that_changes_the_answer_is_refused(option):
    with pytest.raises(lw.CompileError, match=f"(?s)option {option}.*f.py_func"):
        decorated(f"njit({option}=True)", "a: return a", "n").in_kernel()


@pytest.mark.needs("cpu")
def test_a_global_that_numba_freezes_is_refused():
    kernel = decorated("njit", "a: return a + K", "n")
    frozen = kernel.in_python()
    kernel.module.K = 2
    assert kernel.in_python() == frozen
    with pytest.raises(lw.CompileError, match="keeps the value that K had"):
        kernel.in_kernel()


REBOUND = """
import numba
@numba.njit
def one(a): return a + 1
@numba.njit(inline="always")
def two(a): return math.sin(a)
def make(inner):
    @numba.njit
    def f(a): return g(a) + inner(a) + helpers.h(a) + two(a) + abs(a)
    return f
g, helpers = one, types.ModuleType("helpers")
helpers.h, f = one, make(one)
"""


@pytest.mark.needs("cpu")
def test_a_function_that_numba_has_frozen_and_that_is_rebound_is_refused():
    kernel = Expressions(REBOUND, "f(n)")
    frozen = kernel.check()
    places = {"g": "g", "h": "helpers.h", "inner": "f.py_func.__closure__[0].cell_contents"}
    for name, place in places.items():
        kernel.change(f"{place} = two")
        assert kernel.in_python() == frozen
        with pytest.raises(lw.CompileError, match=f"keeps the value that {name} had"):
            kernel.in_kernel()
        kernel.change(f"{place} = one")
        kernel.check()
    kernel.change("g = two; f.recompile()")
    assert kernel.check() != frozen


@pytest.mark.needs("cpu")
def test_a_narrow_sum_is_refused_but_the_python_function_is_not():
    text = "import numba\nA = np.int32([2**30])\n@numba.njit\ndef f(a): return a[0] + a[0]"
    with pytest.raises(lw.CompileError, match="Numba decorator"):
        Expressions(text, "f(A)").in_kernel()
    with np.errstate(over="ignore"):
        Expressions(text, "f.py_func(A)").check()


def test_importing_lanewise_does_not_import_numba():
    code = "import sys, lanewise.frontend.translate; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
