"""Types, the builder's folds, and the verifier."""

import operator

import numpy as np
import pytest

from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Var, const, i64
from lanewise.ir.verifier import InvalidIR
from tests.compiler.support import module

INTEGERS = [np.int8, np.uint8, np.int16, np.int32, np.uint32, np.int64, np.uint64]
FOLDS = {
    ops.ADD: operator.add,
    ops.SUB: operator.sub,
    ops.MUL: operator.mul,
    ops.FLOORDIV: operator.floordiv,
    ops.MOD: operator.mod,
    ops.SHL: operator.lshift,
    ops.SHR: operator.rshift,
    ops.AND: operator.and_,
    ops.XOR: operator.xor,
    ops.LT: operator.lt,
    ops.MIN: min,
}


def ir_type(cls):
    dtype = np.dtype(cls)
    return types.BY_NAME[f"{dtype.kind}{8 * dtype.itemsize}"]


def edges(cls):
    limits = np.iinfo(cls)
    values = {limits.min, limits.max, 0, 1, 2, 7, limits.bits, max(limits.min, -1), limits.max // 3}
    return [cls(value) for value in values]


@pytest.mark.parametrize("cls", INTEGERS)
def test_integer_constants_fold_as_numpy_computes(cls):
    type_, emit = ir_type(cls), Builder().emit
    with np.errstate(all="ignore"):
        for code, function in FOLDS.items():
            for a in edges(cls):
                for b in edges(cls):
                    folded = emit(code, const(type_, a), const(type_, b))
                    assert folded.value == function(a, b), (code, a, b)


@pytest.mark.parametrize("cls", [np.float16, np.float32])
def test_constants_round_once_as_numpy_does(cls):
    numbers = [0.1, -0.0, 65519.9, 65520.0, 1e-8, 3e38, 4e38, 1 + 2**-11, 2**-25 * 1.01]
    with np.errstate(over="ignore"):
        for number in numbers:
            assert const(ir_type(cls), number).value.hex() == float(cls(number)).hex()
        large = 2**60 + 2**36 + 1  # a tie in f32 only after a first rounding to f64
        assert Builder().convert(i64(large), ir_type(cls)).value == np.int64(large).astype(cls)


def test_equal_pure_operations_are_one_value_where_the_first_dominates():
    builder, x = Builder(), Var(types.I64)
    square = builder.emit(ops.MUL, x, x)
    branch = builder.construct(ops.IF, Var(types.BOOL))
    with builder.inside(branch.regions[0]):
        assert builder.emit(ops.MUL, x, x) is square
        inner = builder.emit(ops.ADD, x, i64(1))
    assert builder.emit(ops.ADD, x, i64(1)) is not inner


def test_no_identity_of_integers_is_applied_to_floats():
    builder, x = Builder(), Var(types.F32)
    zero = const(types.F32, 0)
    for code, other in ((ops.ADD, zero), (ops.MUL, zero), (ops.SUB, x), (ops.EQ, x)):
        assert builder.emit(code, x, other).code is code


@pytest.mark.parametrize(
    ("body", "complaint"),
    [
        ("%b: i64 = add %a, f32(1.0)", "add cannot have the types"),
        ("%b: bool = lt %a", "takes 2 operands"),
        ("%b: f16 = add f16(1.0), f16(1.0)", "cannot have the types"),
        ("%b: i32 = bitcast %a", "changes the width"),
        ("%b: i64 = index [1]", "axis"),
        ("%b: i64 = index", "attribute"),
        ("%b: f16 = atomic_load %p", "32 or 64 bits"),
        ('%b: f32 = atomic ["xor"] %p, f32(1.0)', "cannot xor"),
        ("block ^0 {\n%b: i64 = neg %a\nexit ^0\n}\n%c: i64 = neg %b", "not in scope"),
        ("block ^0 {\n%b: i64 = neg %a\n}", "does not end in a jump"),
        ("block ^0 {\nexit ^0\nexit ^0\n}", "not the last"),
        ("block ^0 {\ncontinue ^0\n}", "suitable enclosing"),
        ("block ^0 {\nexit ^0\n}\nblock ^1 {\nexit ^0\n}", "suitable enclosing"),
        ("%r: i32 = block ^0 {\nexit ^0 %a\n}", "wrong types"),
        ("loop ^0 %a as (%k: i32) {\nexit ^0\n}", "do not match its parameters"),
        ("block ^0 {\nreturn\n}", "inside a construct"),
        ("if ^0 bool(1) {\nexit ^0\n}", "number of regions"),
        ('check ["{}", ["int"], "E", false] bool(1)', "number of values"),
        ("%b: i64 = neg %missing", "not defined"),
        ("%a: i64 = neg i64(1)", "defined twice"),
        ("%b: i64 = frobnicate %a", "not defined"),
    ],
)
def test_broken_ir_is_refused(body, complaint):
    with pytest.raises(InvalidIR, match=complaint):
        module("%a: i64, %p: global", body)
