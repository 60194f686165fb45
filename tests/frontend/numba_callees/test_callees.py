"""What a Numba function may call and read, and what is refused."""

import re
import subprocess
import sys

import numpy as np
import pytest

import lanewise as lw
from tests.frontend.objects.support import Expressions

pytest.importorskip("numba")
pytestmark = pytest.mark.needs("cpu")

HELPERS = """
import numba, numba.extending
from numba import literal_unroll
@numba.extending.register_jitable
def twice(a): return a + a
@numba.njit
def apply(function, a): return function(a)
@numba.njit
def square(a): return a * a
@numba.njit
def ordered(a, b):
    if a > b:
        return -ordered(b, a)
    return a * 10 + b
@numba.njit(fastmath=True)
def loops(a):
    total, items = 0, (1, 2.5)
    for i in numba.prange(a):
        total += i
    for item in literal_unroll(items):
        total += item
    return total + twice(np.uint8(200))
@numba.njit
def noisy(a, noise=False):
    if noise:
        a += np.random.randint(9)
    return a
def step(a): return 0
@numba.extending.overload(step)
def step_of(a):
    by = 0.5 if isinstance(a, numba.types.Float) else 2
    return lambda a: a + by
@numba.njit
def steps(a): return step(a) * step(a / 4)
def plain(a): return sum(numba.float32(i) / 3 for i in numba.prange(a + 1))
"""


def test_helpers_and_numbas_own_names():
    calls = "loops(n)", "apply(square, lw.u8(200))", "ordered(n, 2)", "noisy(n)", "plain(n)"
    Expressions(HELPERS, *calls, "twice(n)", "steps(n)").check()


def test_a_parallel_loop_divides_by_zero_as_numpy_does():
    text = """
    import numba
    @numba.njit(parallel=True)
    def f(n):
        total = 0.0
        for i in numba.prange(3):
            total += 1 / (i + n)
        return total > 1e9
    """
    assert Expressions(text, "f(n)").check() == {"f(n)": [1, 0, 0, 0]}


REFUSED = {
    "object mode": "@numba.jit(forceobj=True)\ndef f(a): return a",
    "`with objmode` runs in Numba's object mode": (
        "@numba.njit\ndef f(a):\n    with numba.objmode(b='i8'):\n        b = a\n    return b"
    ),
    "g is a Numba intrinsic": (
        "@numba.extending.intrinsic\ndef g(context, a): pass\n@numba.njit\ndef f(a): return g(a)"
    ),
    "no Numba overload of g has Python code for a value of type i64": (
        "def g(a): return a\nnumba.extending.overload(g)(lambda a: None)\n"
        "@numba.njit\ndef f(a): return g(a)"
    ),
    "Numba cannot call the plain function g": "def g(a): return a\nf = numba.njit(lambda a: g(a))",
    "f is a Numba cfunc": "@numba.cfunc('i8(i8)')\ndef f(a): return a",
    "Numba calls it as compiled code": (
        "class Native(numba.types.WrapperAddressProtocol):\n"
        "    def __wrapper_address__(self): return 0\n"
        "    def signature(self): return numba.int64(numba.int64)\n"
        "g = Native()\n@numba.njit\ndef f(a): return g(a)"
    ),
    "Numba's typeof": "@numba.njit\ndef f(a): return numba.typeof(a)",
    "no signature of f takes a value of type i64": "@numba.njit('i8(f8[:])')\ndef f(a): return 1",
    "Numba has no << for": "@numba.njit\ndef f(a): return a << 0.5",
    "f calls itself at run time": "@numba.njit\ndef f(a): return 1 + f(a - 1) if a else 0",
}


@pytest.mark.parametrize("words", REFUSED)
def test_what_cannot_be_honoured_is_refused_by_name(words):
    text = f"import numba, numba.experimental, numba.extending, numba.typed\n{REFUSED[words]}"
    with pytest.raises(lw.CompileError, match=re.escape(words)):
        Expressions(text, "f(n)").in_kernel()


def test_a_global_number_keeps_the_value_that_numba_compiled_in():
    kernel = Expressions("import numba\nK = 1\n@numba.njit\ndef f(a): return a + K", "f(n)")
    for kernel.module.K in (1, 2):  # Numba has not yet compiled it
        assert kernel.in_kernel()["f(n)"][0] == kernel.module.K
    frozen = kernel.check()
    kernel.module.K = 3.5
    assert kernel.check() == frozen
    kernel.module.f.recompile()
    assert kernel.check() != frozen
    kernel.module.K = 2  # as it was for an earlier variant of the kernel
    assert kernel.check() != frozen


@pytest.mark.parametrize(
    "text",
    [
        "@numba.vectorize(['i8(i8)'])\ndef f(a): return a + K",
        "@numba.njit\ndef f(a):\n    def g(b):\n        return b + K\n    return g(a)",
    ],
)
def test_so_does_one_in_a_ufunc_or_a_nested_function(text):
    kernel = Expressions(f"import numba\nK = 1\n{text}", "f(n)")
    frozen = kernel.check()
    kernel.module.K = 2
    assert kernel.check() == frozen


def test_a_global_array_that_is_rebound_is_refused():
    kernel = Expressions("import numba\nA = np.ones(4)\nf = numba.njit(lambda a: A[a])", "f(n)")
    kernel.check()
    kernel.module.A = np.zeros(5, np.int8)
    with pytest.raises(lw.CompileError, match="keeps the value that A had"):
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


def test_the_frontend_does_not_import_numba():
    code = "import sys, lanewise.frontend.numba_callees.callees; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
