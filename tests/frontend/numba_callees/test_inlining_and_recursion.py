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


TAIL_CALLS = """
import numba
@numba.njit
def divisor(a, b): return a if b == 0 else divisor(b, a % b)
@numba.njit
def count(k, total=0, by=2):
    if k == 0:
        return total
    return count(k - 1, total=total + by * k)
@numba.njit
def raised(a, k):
    for j in range(len(a)):
        while a[j] < k:
            a[j] += 2
            return raised(a, k - 1)
    return a.sum() + 100 * k
@numba.njit("void(f8[:], i8, i8)")
def spread(a, at, limit):
    if at > limit:
        return
    a[at % len(a)] += at
    spread(a, at + 1, limit)
@numba.njit
def halves(a, total):
    if len(a) < 2:
        return total + a[0]
    return halves(a[: len(a) // 2] + a[len(a) // 2 :][: len(a) // 2], total + a[-1])
@numba.njit
def widening(x, k):
    if k <= 0:
        return np.float64(x)
    return widening(np.float64(x * x), k - 1)
@numba.njit
def evens(k):
    for j in range(k):
        yield 2 * j
@numba.njit
def from_a_generator(k, total):
    for j in evens(k):
        if j > 1:
            return from_a_generator(k - 1, total + j)
    return total
@numba.njit
def runs_of(k, runs, run):
    run.append(k)
    if k % 2:
        runs.append(run)
    if k <= 0:
        return
    if k % 2:
        run = [k]
    runs_of(k - 1, runs, run)
@numba.njit
def in_a_loop(n):
    a = np.zeros(3)
    for start in range(2):
        spread(a, start, 500 * n)
    return a[0] + 2 * a[1]
@numba.njit
def listed(n):
    runs = [[0]]
    runs_of(n + 2, runs, [7])
    return 100 * len(runs) + sum(runs[-1])
@numba.njit
def searched(n): return raised(np.arange(4), n + 2)
@numba.njit
def halved(n): return halves(np.arange(3.0 * n + 1), 0.5)
@numba.njit
def squared(n): return widening(np.float32(1.1), n)
"""


def test_a_tail_call_is_a_loop():
    calls = "divisor(12 * n, 18)", "count(300 * n)", "searched(n)", "in_a_loop(n)", "halved(n)"
    calls += "squared(n)", "from_a_generator(n + 1, 0)", "listed(n)"
    Expressions(TAIL_CALLS, *calls).check()


def test_a_list_of_another_type_makes_a_call_of_its_own():
    text = """
    import numba
    @numba.njit
    def walk(xs, k):
        if k == 0:
            return xs[0] * 1.0
        xs[0] = 2.75
        return walk([xs[0] + 0.5], k - 1)
    @numba.njit
    def f(n): return walk([n], n)
    """
    Expressions(text, "f(n)").check()


def test_a_tail_call_is_a_loop_beside_a_dead_branch_that_cannot_compile():
    text = """
    import numba
    NOISY = 0
    @numba.njit
    def count(k, total):
        noisy = NOISY
        noisy += 0
        if noisy:
            total += np.random.randint(3)
        return total if k == 0 else count(k - 1, total + k)
    """
    Expressions(text, "count(100 * n, 0)").check()


def test_a_call_whose_result_is_dropped_is_no_tail_call():
    text = """
    import numba
    @numba.njit
    def walk(k):
        if k == 0:
            return 5
        walk(k - 1)
    """
    with pytest.raises(lw.CompileError, match="walk calls itself at run time"):
        Expressions(text, "walk(n) is None").in_kernel()


def test_an_error_deep_in_a_chain_of_calls_is_not_found_over_and_over():
    """Each function is tried twice, which would make 2**40 translations of the last."""
    chain = [f"@numba.njit\ndef f{k + 1}(x): return f{k}(x) + 1" for k in range(40)]
    text = "\n".join(["import numba\n@numba.njit\ndef f0(x): return len(hex(x))", *chain])
    with pytest.raises(lw.CompileError, match="cannot call hex"):
        Expressions(text, "f40(n)").in_kernel()
