"""Scalar expressions have NumPy 2's types and values, and fail where NumPy's fail."""

import itertools
import math
import warnings

import numpy as np
import pytest

import lanewise as lw
from lanewise.language.scalars import scalar_class, scalar_name
from tests.harness import devices
from tests.language.support import (
    TYPE_NUMBER,
    TYPES,
    Snippet,
    assert_identical,
    evaluate,
    evaluate_in_python,
    row_id,
)

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]

VALUES = [
    # Division floors, and does not trap.
    ("a // b", dict(a=-7, b=2)),
    ("a % b", dict(a=-6, b=5)),
    ("a % b", dict(a=lw.i32(-(2**31)), b=lw.i32(-1))),
    ("a // b", dict(a=lw.i64(-(2**63)), b=lw.i64(-1))),
    ("a % b", dict(a=-(2**63), b=-1)),
    ("a % b", dict(a=-0.0, b=5.0)),
    ("a // b", dict(a=1.0, b=0.1)),
    ("a / b", dict(a=lw.i32(1), b=lw.i32(0))),
    # Unsigned values are not read as signed.
    ("a < 5", dict(a=lw.u16(40000))),
    ("lw.f32(a)", dict(a=lw.u8(200))),
    ("lw.u32(a)", dict(a=lw.f32(3e9))),
    ("lw.f64(a)", dict(a=lw.u64(2**64 - 1))),
    ("lw.u64(a)", dict(a=1.8e19)),
    ("a > b", dict(a=lw.u64(2**63), b=lw.i64(-1))),
    ("a == b", dict(a=lw.u64(2**62 + 1), b=lw.i64(2**62))),
    # Nothing is promoted silently.
    ("a - b", dict(a=lw.u64(2**61), b=2**61 - 1)),
    ("a << 1", dict(a=lw.u8(200))),
    ("-a", dict(a=lw.u8(1))),
    ("abs(a)", dict(a=lw.i8(-128))),
    ("a * 2.0 * b", dict(a=lw.f32(0.1), b=3)),
    ("a == 0.1", dict(a=lw.f32(0.1))),
    ("a + 1e300", dict(a=lw.f32(1))),
    ("a == b", dict(a=lw.f32(2**24), b=2**24 + 1)),
    ("a / b", dict(a=7, b=2)),
    ("a / b", dict(a=2**53 + 1, b=3)),
    ("a / b", dict(a=3 * 2**60 + 129, b=-7)),
    ("a ** -2", dict(a=4)),
    ("np.sqrt(a)", dict(a=2.0)),
    ("np.sqrt(a)", dict(a=lw.i16(2))),
    ("np.minimum(a, b)", dict(a=1, b=2)),
    ("math.sqrt(a)", dict(a=lw.i32(2))),
    # Python's own numbers compare exactly.
    ("a == b", dict(a=2**53 + 1, b=2.0**53)),
    ("a < b", dict(a=2**63 - 1, b=2.0**63)),
    # Truth.
    ("int(a)", dict(a=True)),
    ("bool(a)", dict(a=0.5)),
    ("bool(a)", dict(a=math.nan)),
    ("bool(a)", dict(a=lw.f32(-0.0))),
    ("bool(a)", dict(a=2**32)),
    ("0 < a < 1", dict(a=1)),
    # The sign of zero, and NaN.
    ("-a", dict(a=0.0)),
    ("abs(a)", dict(a=lw.f32(-0.0))),
    ("min(a, b)", dict(a=0.0, b=-0.0)),
    ("min(a, b)", dict(a=math.nan, b=1.0)),
    ("max(a, b)", dict(a=1.0, b=math.nan)),
    # The order of operands.
    ("math.copysign(a, b)", dict(a=3, b=-1)),
    ("math.atan2(a, b)", dict(a=0.0, b=1.0)),
    ("math.fmod(a, b)", dict(a=-7.0, b=3.0)),
    ("math.ldexp(a, b)", dict(a=3.0, b=2)),
    ("math.nextafter(a, b)", dict(a=1.0, b=2.0)),
    ("math.remainder(a, b)", dict(a=8.0, b=3.0)),
    ("pow(a, b)", dict(a=2, b=5)),
    ("lw.fma(a, b, c)", dict(a=2.0, b=3.0, c=5.0)),
    # Wide shifts.
    ("a << b", dict(a=lw.i32(1), b=32)),
    ("a >> b", dict(a=lw.i32(-8), b=lw.i32(33))),
    ("a >> b", dict(a=-8, b=200)),
    # Rounding to even.
    ("round(a)", dict(a=2.5)),
    ("round(a)", dict(a=lw.f32(-3.5))),
    ("round(a)", dict(a=0.49999999999999994)),
    # Ranges and loop variables.
    ("sum(1 for _ in range(88, -1, a))", dict(a=-8)),
    ("for k in range(a):\n    pass\nreturn k", dict(a=lw.u8(5))),
    ("for k in range(a):\n    for k in range(k):\n        pass\nreturn k", dict(a=5)),
    ("k = 7\ntotal = sum(k for k in range(a))\nreturn k + total", dict(a=5)),
    ("for _ in range(n):\n    a, b = b, a + b\nreturn 10 * a + b", dict(a=0, b=1, n=1)),
    # A name may change its type where no paths merge, and its annotation changes nothing.
    ("a = a / 2\na = lw.f32(a)\nreturn a", dict(a=7)),
    ("v: lw.f32 = a\nreturn v", dict(a=0.1)),
]
ERRORS = [
    ("a + 300", dict(a=lw.u8(1))),
    ("a + b", dict(a=lw.u8(1), b=256)),
    ("a * b", dict(a=lw.u32(1), b=-1)),
    ("a & b", dict(a=lw.i32(1), b=2**31)),
    ("a - b", dict(a=lw.u64(5), b=-1)),
    ("lw.i8(a)", dict(a=128)),
    ("a // b", dict(a=1, b=0)),
    ("a % b", dict(a=1, b=0)),
    ("a << b", dict(a=1, b=-1)),
    ("a ** b", dict(a=lw.i32(2), b=lw.i32(-1))),
    ("(1, 2, 3)[a]", dict(a=3)),
    ("for k in range(0, 5, a):\n    pass\nreturn a", dict(a=0)),
    ("min(k for k in range(a))", dict(a=0)),
]


@pytest.mark.parametrize(("source", "operands"), VALUES, ids=row_id)
def test_an_expression_has_pythons_type_and_value(source, operands, compiled_device):
    expected = evaluate_in_python(source, operands)
    assert_identical(evaluate(source, compiled_device, operands), expected)


@pytest.mark.parametrize(("source", "operands"), ERRORS, ids=row_id)
def test_an_expression_raises_what_python_raises(source, operands, compiled_device):
    with pytest.raises((ArithmeticError, LookupError, ValueError)) as expected:
        evaluate_in_python(source, operands)
    with pytest.raises(expected.type):
        evaluate(source, compiled_device, operands)


def _allowed(left, right, operator):
    """Whether NumPy has the operator for these types, and the table of differences does too."""
    if {left[0], right[0]} == {"u", "i"} and "u64" in (left, right) and "int" not in (left, right):
        return False
    if (left, right) == ("complex", "f64"):
        return False  # Python's `complex` answers first, since `f64` is a subclass of `float`
    integers = all(name[0] in "iu" for name in (left, right))
    real = all(name[0] != "c" for name in (left, right))
    return integers if operator in ("&", "<<") else real or operator in "+/"


@pytest.mark.parametrize("operator", ["+", "/", "//", "**", "&", "<<"])
def test_every_pair_of_types_promotes_as_in_numpy(operator, compiled_device):
    names = [name for name in TYPES if name != "bool"]
    operands = {f"a_{name}": scalar_class(name)(2) for name in names}
    pairs = [pair for pair in itertools.product(names, names) if _allowed(*pair, operator)]
    sources = [f"a_{left} {operator} a_{right}" for left, right in pairs]
    found = np.zeros(len(pairs), lw.i8)
    body = "\n".join(f"found[{k}] = type_number({source})" for k, source in enumerate(sources))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lw.KernelWarning)
        Snippet(body, dict(found=found, **operands), TYPE_NUMBER).launch(compiled_device, 1)
    expected = {source: scalar_name(type(eval(source, {}, operands))) for source in sources}
    assert {source: TYPES[k] for source, k in zip(sources, found, strict=True)} == expected
