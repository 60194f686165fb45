"""The table of differences from Python, row by row. Expected values are the table's own."""

import math

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices, oracle
from tests.language.support import THREADS, Snippet, assert_identical, evaluate, row_id

pytestmark = [pytest.mark.devices(*devices.QUICK), pytest.mark.may_use_64_bits]

LEVEL = "class Level(enum.IntEnum):\n    LOW = 1\n    HIGH = 3\n"
BRANCH = "v = a\nif c:\n    v = b\nreturn v"
RETURNS = "if c:\n    return b\nreturn a"
LOOP = "total = {}\nfor _ in range(n):\n    total += a\nreturn total"

MERGES = [
    (BRANCH, dict(a=lw.i8(-3), b=lw.u8(200), c=False), lw.i8(-3) + lw.u8(0)),
    (BRANCH, dict(a=3, b=lw.f32(0.5), c=False), lw.f32(3)),
    (BRANCH, dict(a=3, b=0.5, c=False), 3.0),
    (RETURNS, dict(a=lw.f32(0.1), b=lw.f64(2), c=False), lw.f64(lw.f32(0.1))),
    (RETURNS, dict(a=lw.i16(5), b=lw.i32(7), c=False), lw.i32(5)),
    (LOOP.format("0.0"), dict(a=lw.f32(0.1), n=3), lw.f32(0.1) + lw.f32(0.1) + lw.f32(0.1)),
    (LOOP.format("0.0"), dict(a=lw.f32(0.1), n=0), lw.f32(0)),
    (LOOP.format("0"), dict(a=lw.i32(7), n=0), lw.i32(0)),
    (LOOP.format("0"), dict(a=0.5, n=0), 0.0),
    ("min(a, b)", dict(a=lw.i32(1), b=lw.i64(2)), lw.i64(1)),
    ("max(a, 0)", dict(a=lw.f32(-1)), lw.f32(0)),
    ("a and b", dict(a=lw.u8(0), b=lw.f32(2)), lw.f32(0)),
    ("a or b", dict(a=lw.i16(3), b=lw.i32(2)), lw.i32(3)),
    ("a if c else 1", dict(a=lw.u8(7), c=False), lw.u8(1)),
    ("a if c else -1", dict(a=lw.u8(7), c=False), lw.i64(-1)),
    ("a if c else 2**40", dict(a=lw.i32(7), c=True), lw.i64(7)),
    ("min(a, 1000)", dict(a=lw.u8(7)), lw.i64(7)),
]
PAST_64_BITS = [
    ("lw.cast(a + 1, int)", dict(a=2**63 - 1), -(2**63)),
    ("a * a % 2**64", dict(a=2**32 + 3), (2**32 + 3) ** 2 % 2**64),
    ("lw.cast(3**a, int)", dict(a=41), int(lw.i64(3) ** 41)),
    ("a + 2**100 // 2**98", dict(a=1), 5),
    ("a + (1 << 70) % 1000", dict(a=0), (1 << 70) % 1000),
    ("a ^ (2**64 - 1)", dict(a=lw.u64(1)), lw.u64(2**64 - 2)),
    ("a * 2**70", dict(a=0.5), 2.0**69),
    ("a / 2**64", dict(a=lw.f32(1)), lw.f32(2.0**-64)),
]
FLOAT_ERRORS = [
    ("a / b", dict(a=1.0, b=0.0), math.inf),
    ("a / b", dict(a=-1, b=0), -math.inf),
    ("a // b", dict(a=1.0, b=0.0), math.inf),
    ("a % b", dict(a=1.0, b=0.0), math.nan),
    ("a + 1.0 / 0.0", dict(a=1.0), math.inf),
    ("math.log(a)", dict(a=0), -math.inf),
    ("math.sqrt(a)", dict(a=-1.0), math.nan),
    ("math.exp(a)", dict(a=1000.0), math.inf),
    ("a ** 0.5", dict(a=-8.0), math.nan),
    ("a ** b", dict(a=0.0, b=-1.0), math.inf),
]
MATH_ON_F32 = [
    ("math.sqrt(a)", dict(a=lw.f32(2)), np.sqrt(lw.f32(2))),
    ("math.exp(a)", dict(a=lw.f32(0)), lw.f32(1)),
    ("math.fabs(a)", dict(a=lw.f32(-2)), lw.f32(2)),
    ("math.floor(a)", dict(a=lw.f32(-2.5)), -3),
    ("math.ceil(a)", dict(a=lw.f32(-2.5)), -2),
    ("math.trunc(a)", dict(a=lw.f32(-2.5)), -2),
]
ROUNDING = [("a ** 2", dict(a=lw.f32(1.1)), lw.f32(1.1) * lw.f32(1.1))]
SATURATION = [
    ("lw.cast(a, int)", dict(a=math.nan), 0),
    ("lw.cast(a, int)", dict(a=math.inf), 2**63 - 1),
    ("lw.cast(a, int)", dict(a=lw.f32(-1e30)), -(2**63)),
    ("lw.i32(a)", dict(a=lw.f32(2.0**31)), lw.i32(2**31 - 1)),
    ("lw.cast(a, lw.i8)", dict(a=-200.0), lw.i8(-128)),
    ("lw.u8(a)", dict(a=lw.f32(256)), lw.u8(255)),
    ("lw.u32(a)", dict(a=lw.f64(-1)), lw.u32(0)),
    ("lw.u64(a)", dict(a=lw.f32(math.inf)), lw.u64(2**64 - 1)),
]
BOOLS_AND_MEMBERS = [
    ("a + b", dict(a=lw.bool(True), b=lw.bool(True)), 2),
    ("a - b", dict(a=lw.bool(False), b=lw.bool(True)), -1),
    ("-(a > 0)", dict(a=lw.f32(1)), -1),
    ("(a > 0) * a", dict(a=lw.f32(1.5)), lw.f32(1.5)),
    ("(a > 0) * 0.5", dict(a=lw.f32(1.5)), 0.5),
    ("~(a > 0)", dict(a=1), False),
    ("~a", dict(a=False), True),
    ("a * Level.HIGH", dict(a=lw.u8(2)), lw.u8(6)),
    ("a * (Level.HIGH if a else Level.LOW)", dict(a=lw.f32(2)), lw.f32(6)),
]
VALUES = MERGES + PAST_64_BITS + FLOAT_ERRORS + MATH_ON_F32 + ROUNDING + SATURATION
VALUES += BOOLS_AND_MEMBERS

ERRORS = [
    ("a // b", dict(a=lw.i32(1), b=lw.i32(0)), ZeroDivisionError),
    ("a % b", dict(a=lw.u8(1), b=lw.u8(0)), ZeroDivisionError),
    ("a // b", dict(a=lw.u64(1), b=0), ZeroDivisionError),
    ("divmod(a, b)[1]", dict(a=lw.i64(1), b=lw.i64(0)), ZeroDivisionError),
    ("a ** b", dict(a=2, b=-1), ValueError),
    ("(1, 2, 3)[a]", dict(a=-1), IndexError),
    ("a + 1 > 0", dict(a=2**63 - 1), OverflowError),
    ("float(a * a)", dict(a=2**32 + 3), OverflowError),
    ("int(a) % 7", dict(a=1e300), OverflowError),
    ("(a + 2**63) // 3", dict(a=1), lw.CompileError),
    ("a + 2**64", dict(a=1), lw.CompileError),
]


@pytest.mark.parametrize(("source", "operands", "expected"), VALUES, ids=row_id)
def test_a_value_differs_as_the_table_says(source, operands, expected, compiled_device):
    assert_identical(evaluate(source, compiled_device, operands, LEVEL), expected)


@pytest.mark.parametrize(("source", "operands", "error"), ERRORS, ids=row_id)
def test_an_error_is_raised_as_the_table_says(source, operands, error, compiled_device):
    with pytest.raises(error):
        evaluate(source, compiled_device, operands)


@pytest.mark.parametrize("source", ["a + b", "b - a", "a * b", "a // b", "a & b"])
def test_u64_with_a_signed_type_asks_for_a_cast(source, compiled_device):
    with pytest.raises(lw.CompileError, match=r"lw\.[iu]64\(|cast"):
        evaluate(source, compiled_device, dict(a=lw.u64(1), b=lw.i32(1)))


@pytest.mark.parametrize(
    "statement",
    ["y[i] = x[k]", "y[i] = x[i - 1]", "y[i + k] = 0", "y[i] = len(x[k:])", "y[i] = len(x[:k])"],
)
def test_a_computed_negative_index_is_an_error(statement, compiled_device):
    snippet = Snippet(statement, dict(x=np.ones(THREADS), y=np.ones(THREADS), k=-1))
    with pytest.raises(IndexError):
        snippet.launch(compiled_device)


def test_a_literal_negative_index_counts_from_the_end(device):
    x, y = np.arange(12.0).reshape(3, 4), np.zeros(THREADS)
    Snippet("y[i] = x[-1, -4] * 100 + x[-3][-2:][0]", dict(x=x, y=y)).launch(device)
    assert (y == x[-1, -4] * 100 + x[-3][-2:][0]).all()


def test_a_typed_integer_wraps_in_an_unsigned_array(device):
    x = np.arange(THREADS, dtype=lw.i64) * 1_000_000_007 - 2**35
    targets = {
        f"y{k}": np.zeros(THREADS, cls) for k, cls in enumerate((lw.u8, lw.u16, lw.u32, lw.u64))
    }
    Snippet("y0[i] = y1[i] = y2[i] = y3[i] = x[i]", dict(x=x, **targets)).launch(device)
    for y in targets.values():
        oracle.assert_same(y, x.astype(y.dtype))


def test_a_float_saturates_when_stored(compiled_device):
    x, y = np.array([-1e9, -0.9, 254.9, 256, math.nan, math.inf]), np.ones(6, lw.u8)
    Snippet("y[i] = x[i]", dict(x=x, y=y)).launch(compiled_device, 6)
    oracle.assert_same(y, np.clip(np.nan_to_num(x), 0, 255).astype(lw.u8))


def test_a_struct_read_from_an_array_is_a_copy(device):
    records, seen = np.ones(THREADS, [("x", "f4"), ("y", "i2")]), np.zeros(THREADS)
    body = "p = records[i]\nrecords[i].x = 5\nseen[i] = p.x"
    Snippet(body, dict(records=records, seen=seen)).launch(device)
    assert (records["x"] == 5).all()
    assert (seen == 1).all()


@pytest.mark.parametrize("cls", [lw.f32, lw.f64])
def test_only_exact_math_promises_two_roundings(cls, compiled_device):
    eps = np.finfo(cls).eps
    operands = dict(a=1 + eps, b=1 - eps, c=cls(-1))
    twice, once = (1 + eps) * (1 - eps) - 1, -eps * eps
    assert_identical(evaluate("a * b + c", compiled_device, operands), twice)
    assert_identical(evaluate("lw.fma(a, b, c)", compiled_device, operands), once)
    assert evaluate("a * b + c", compiled_device, operands, math="fused") in (once, twice)


@pytest.mark.parametrize("source", ["a - a", "a * 0.0", "a / a", "math.sqrt(-a)"])
def test_fused_math_keeps_nan_and_infinity(source, compiled_device):
    assert np.isnan(evaluate(source, compiled_device, dict(a=lw.f32(math.inf)), math="fused"))


@pytest.mark.parametrize("access", ["x[last]", "x[last:][0]", "x[(last,)]"])
def test_a_negative_variable_does_not_count_from_the_end_though_its_value_is_known(access, device):
    x = np.arange(THREADS, dtype=lw.f32)
    with pytest.raises(IndexError, match="-1"):
        Snippet(f"last = -1\nout[i] = {access}", dict(x=x, out=x.copy())).launch(device)
