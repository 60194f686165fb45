import numpy as np
import pytest

import lanewise as lw
from tests.harness import oracle
from tests.passes.support import compiled, find, leaves_alone, run

PASS = "close_bit_loops"


def counting(test, following, also="%next: i64 = add %count, i64(3)"):
    return f"""%total: i64 = loop ^0 %n, i64(5) as (%v: i64, %count: i64) {{
    %more: bool = {test}
    if ^1 %more {{
    exit ^1
    }} else {{
    exit ^0 %count
    }}
    %less: i64 = add %v, i64(-1)
    %new: i64 = {following}
    {also}
    continue ^0 %new, %next
    }}
    store %y, %total"""


def test_a_count_of_bits_is_one_instruction():
    after = run(PASS, counting("ne %v, i64(0)", "and %less, %v"))
    assert find(after, "popcount") and not find(after, "loop")
    assert find(run(PASS, counting("lt i64(0), %v", "shr %v, i64(1)")), "clz")


def test_other_loops_stay():
    assert leaves_alone(PASS, counting("ne %v, i64(0)", "shr %v, i64(1)"))  # endless below 0
    assert leaves_alone(PASS, counting("lt i64(0), %v", "shr %v, i64(2)"))
    for also in ("%next: i64 = add %count, %v", "%next: i64 = add %count, i64(1)\nstore %y, %v"):
        assert leaves_alone(PASS, counting("ne %v, i64(0)", "and %v, %less", also))


def set_bits(x, out):
    v, count = x[lw.index()], 0
    while v:
        v &= v - 1
        count += 1
    out[lw.index()] = count, v


def length(x, out):
    v, left = x[lw.index()], 100
    while v > 0:
        v >>= 1
        left -= 2
    out[lw.index()] = left, v


@pytest.mark.parametrize("function", [set_bits, length])
@pytest.mark.parametrize("dtype", [lw.i8, lw.u16, lw.i32, lw.u32, lw.i64])
def test_each_type_agrees_with_python(function, dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.random.default_rng(0).integers(low, high, 70, dtype)
    x[:4] = 0, 1, low, high
    out, expected = np.ones((2, len(x), 2), int)
    oracle.run(function, len(x), x, expected)
    lw.kernel(function)[len(x)](x, out)
    assert np.array_equal(out, expected)
    assert " = loop " not in compiled(function, x, out).ir("optimised")
