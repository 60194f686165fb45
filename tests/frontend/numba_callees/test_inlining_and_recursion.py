"""Numba functions that Numba inlines, or that call themselves, against Numba itself."""

import pytest

import lanewise as lw
from tests.frontend.objects.support import Expressions

pytest.importorskip("numba")
pytestmark = pytest.mark.needs("cpu")

INLINED = """
import numba
@numba.njit("int64(int64)", inline="always")
def twice(x): return 2 * x
@numba.njit(inline="always", locals={"y": numba.float32})
def third(x):
    y = x / 3
    return y
@numba.njit(inline="always")
def inverse(x): return 1 / x
@numba.njit
def apply(function, x): return function(x)
@numba.njit(inline="always")
def apply_here(function, x): return function(x)
@numba.njit
def named(x): return twice(x + 0.75) + third(x)
@numba.njit
def passed(x): return apply(twice, x + 0.75)
@numba.njit
def passed_and_inlined(x): return apply_here(twice, x + 0.75)
@numba.njit(error_model="numpy")
def lenient(x): return inverse(x) > 9
@numba.njit
def handed_on(function, x):
    def inner(y): return function(y)
    return apply_here(function, x) + 10 * inner(x) + 100 * twice(x)
@numba.njit(parallel=True)
def in_parallel(x):
    total = 0.0
    for k in numba.prange(2):
        total += inverse(k * x)
    return total > 9
"""


def test_an_inlined_callee_has_its_callers_options_and_no_signature():
    calls = "named(n)", "passed(n)", "passed_and_inlined(n)", "lenient(n)"
    calls += "handed_on(twice, n + 0.75)", "in_parallel(n)"
    Expressions(INLINED, *calls, "twice(n + 0.75)", "third(n)").check()


def test_a_cost_model_is_refused_only_where_it_decides_the_result():
    text = """
    import numba
    @numba.njit({} inline=lambda *_: True)
    def twice(x): return 2 * x
    @numba.njit
    def f(x): return twice(x + 0.75)
    """
    Expressions(text.format(""), "f(n)").check()
    with pytest.raises(lw.CompileError, match="cost model"):
        Expressions(text.format("'i8(i8)',"), "f(n)").in_kernel()


REFLECTING = """
import numba
SCALE = 4.0
@numba.njit("f8(f8)")
def negated(x):
    return x / SCALE if x >= 0 else 1 - negated(-x)
@numba.njit
def complement(x, k):
    if x < 0.5:
        return k - complement(1 - x, k=k)
    return x * x
@numba.njit
def reciprocal(x):
    if x > 1:
        return -reciprocal(1.0 / x)
    return x
@numba.njit
def endless(x):
    if x > 100:
        return x
    return endless(-x)
"""


def test_a_function_may_call_itself_on_a_reflection():
    calls = "negated(n - 2.0)", "complement(n / 4, 3.0)", "reciprocal(n * 0.75)"
    Expressions(REFLECTING, *calls).check()


def test_a_second_reflection_is_a_recursion_error():
    with pytest.raises(RecursionError, match="endless calls itself"):
        Expressions(REFLECTING, "endless(n)").in_kernel()


@pytest.mark.parametrize("arguments", ["a, k - 1", "a, -k - 1", "a[1:], k - 1"])
def test_other_recursion_is_refused_as_such(arguments):
    text = f"""
    import numba
    @numba.njit
    def walk(a, k):
        for x in a:
            if x >= 0:
                if k > 0:
                    while x < 1:
                        x += walk({arguments})
        return 1.0
    @numba.njit
    def f(n): return walk(np.zeros(n + 1), n)
    """
    with pytest.raises(lw.CompileError, match="walk calls itself at run time"):
        Expressions(text, "f(n)").in_kernel()
