"""Numba's types and arithmetic for scalars, against Numba itself."""

import itertools
import math
import operator

import numpy as np
import pytest

from lanewise.frontend.numba_callees import overloads
from tests.arrays.support import agree, floats, integers, launch
from tests.frontend.numba_callees import programs
from tests.frontend.objects.support import Expressions
from tests.harness import devices

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.may_use_64_bits

DTYPES = [*map(np.dtype, ("bool", *programs.INTEGERS, *programs.FLOATS, "c8", "c16"))]


@pytest.mark.parametrize("name", overloads.OPERATORS)
def test_an_operator_has_numbas_type_for_all_operands(name):
    context = numba.core.registry.cpu_target.typing_context
    context.refresh()
    cases = overloads.OPERATORS[name]
    function = abs if name == "abs" else getattr(operator, f"__{name}__")
    types = DTYPES[:9] if name in overloads.BITWISE else DTYPES
    types = types[:-2] if name in ("floordiv", "mod", "lt", "le", "gt", "ge") else types
    for given in itertools.product(types, repeat=len(cases[0]) - 1):
        theirs = context.resolve_function_type(function, tuple(map(numba.from_dtype, given)), {})
        ours = [str(dtype) for dtype in overloads.best(cases, given)]
        assert ours == [*map(str, (*theirs.args, theirs.return_type))], given


@pytest.mark.parametrize("ufunc", [np.add, np.divide, np.power, np.sqrt, np.arctan2, np.less])
def test_a_ufunc_takes_numbas_loop_for_all_operands(ufunc):
    for given in itertools.product(DTYPES[:-2], repeat=ufunc.nin):
        types = [*map(numba.from_dtype, given)]
        theirs = numba.np.numpy_support.ufunc_find_matching_loop(ufunc, types)
        ours = overloads.first_loop(overloads.loops_of(ufunc), given)
        assert [*ours] == theirs.numpy_inputs + theirs.numpy_outputs, given


@pytest.mark.needs("cpu")
@pytest.mark.parametrize("seed", range(2))
def test_a_random_function_agrees(seed):
    programs.check(seed, "cpu")


@numba.njit(error_model="numpy")
def edges(k, x):
    low, zero = np.int64(-(2**63)), k - k
    whole = (
        low // (zero - 1),
        k // zero,
        k % zero,
        (k - 2) ** -k,
        2**-k,
        (np.uint8(k) - np.uint8(3)) >> 1,
    )
    return (*whole, k * 0x9E3779B97F4A7C15 >> 7, -np.uint8(k), np.int8(k * 100), 1 / zero, x**-k)


@numba.njit
def functions(k, x):
    real = math.sqrt(x * x), math.sqrt(np.int8(k)), math.hypot(x, k), math.pow(x, 2), round(x, 2)
    whole = round(x), math.floor(x), divmod(np.uint8(k), np.uint8(2))[0], math.gcd(k, 6)
    mixed = min(x, 1), max(math.nan, x), max(x, math.nan), sum((x, x)), abs(np.int8(k)), float(x)
    narrow = np.uint8(k + 9)
    kept = np.float32(k).item() / x, len(range(narrow, narrow - np.uint8(3), -1))
    scaled = round(x * 1e-24, 27), round(x * 1e5, -2)
    others = *real, *whole, *mixed, *kept, *scaled
    return (*others, complex(x, x) * x / 3, isinstance(k, int), isinstance(x, float))


@numba.njit
def merges(k, x, flag=False):
    total, big = 0, np.uint64(k) << 62
    for i in range(np.int32(k)):
        total += x * np.float32(i)
    either, third = big if k > 1 else -1, x
    if flag:
        third = 0.0
    return total, either, third / np.float32(3)


@pytest.mark.devices(*devices.QUICK)
@pytest.mark.parametrize("function", [edges, functions, merges])
def test_chosen_cases_agree(function, device):
    agree(device, function, np.arange(6), floats(6, dtype=np.float32), ulps=1)


@numba.njit(["i2(f4, u1)", "f8(f8, f8)"], locals={"t": numba.float32})
def declared(a, b):
    t = 0.1
    t += a / 3
    return t * 1000 + b


@numba.njit(locals={"i": numba.uint8, "n": numba.int8})
def narrowed(n):
    last = 0
    for i in range(250, 260):
        last = i
    return last, n


@pytest.mark.devices(*devices.QUICK)
def test_signatures_and_locals_convert(device):
    def calls(single, k):
        return declared(single, np.uint8(k)), declared(single, k), *narrowed(k * 50)

    agree(device, calls, floats(9, dtype=np.float32), integers(9, low=0))


@pytest.mark.needs("cpu")
def test_a_result_is_one_of_pythons_numbers():
    text = "import numba\n@numba.njit\ndef f(a): return a * a, np.uint8(200)"
    Expressions(
        text, "f(lw.f32(n + 0.1))[0] * 0.1", "f(n)[1] + f(n)[1]", "f(2.0)[0] * lw.f32(0.1)"
    ).check()


@numba.njit
def quotient(a, b):
    return a / b


@pytest.mark.needs("cpu")
def test_division_by_zero_raises_unless_the_error_model_is_numpys():
    with pytest.raises(ZeroDivisionError):
        quotient(1.0, 0.0)
    with pytest.raises(ZeroDivisionError):
        launch("cpu", quotient, np.ones(3), np.arange(3.0))
    inner = numba.njit(quotient.py_func)  # it takes the model of its caller
    agree("cpu", numba.njit(error_model="numpy")(lambda a: inner(a, a - a)), np.ones(3))
