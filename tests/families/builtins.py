"""Python's builtins, the `operator` module, and the NumPy and `math` functions that are exact."""

import math
import operator

import numpy as np

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import FLOATS, N, out


@for_types((lw.i8, lw.u32, lw.i64, *FLOATS), lambda d, t: (*d.pairs(t), out(t, 6)))
def min_and_max(x, y, result):
    i = lw.index()
    a, b, c = x[i], y[i], x[N - 1 - i]
    result[0, i], result[1, i] = min(a, b), max(a, b)
    result[2, i], result[3, i] = min(a, b, c), max((c, a, b))
    result[4, i], result[5, i] = min(a, 1), max(0, a)


@case(lambda d: (d.between(-99, 99), d.between(1, 9), out(lw.i64, 8)))
def on_integers(x, y, result):
    i = lw.index()
    a, b = x[i], y[i]
    result[0, i], result[1, i] = divmod(a, b)
    result[2, i], result[3, i] = divmod(int(a), -int(b))
    result[4, i], result[5, i] = pow(a, b), pow(int(a), 3)
    result[6, i], result[7, i] = round(a), int(bool(a))


@for_types(FLOATS, lambda d, t: (d.between(-99, 99).astype(t) / 4, d.between(1, 9, t), out(t, 4)))
def on_floats(x, y, result):
    i = lw.index()
    result[0, i], result[1, i] = divmod(x[i], y[i])
    result[2, i], result[3, i] = round(x[i]), round(float(x[i]))


@case(lambda d: (d.between(-3, 9, shape=(N, 5)), out(lw.i32, 8)))
def generators(rows, result):
    i = lw.index()
    row = rows[i]
    result[0, i] = sum(v * v for v in row)
    result[1, i] = sum((row[k] for k in range(i % 6) if row[k] > 0), lw.i32(7))
    result[2, i] = min(abs(v - 4) for v in row)
    result[3, i] = max(a * b for a in row for b in (1, -2))
    result[4, i] = any(v < 0 for v in row)
    result[5, i] = all(row[k] < row[k + 1] + 5 for k in range(4))
    result[6, i] = any(k == 5 or row[k] == 0 for k in range(99))
    result[7, i] = sum(k for k, v in enumerate(row) if v % 2 if k)


@case(lambda d: (d.between(-1, 3, shape=(N, 3)), out(lw.i32, 8)))
def over_sequences(rows, result):
    i = lw.index()
    row = rows[i]
    items = row[0], row[1], row[2]
    result[0, i], result[1, i] = sum(items), sum(row)
    result[2, i], result[3, i] = min(row), max(row)
    result[4, i], result[5, i] = any(items), all(row)
    result[6, i], result[7, i] = len(items), sum(range(i % 5))


@case(lambda d: (d.any(lw.i32), d.between(1, 9), out(lw.i32, 10), out(lw.bool, 8)))
def operator_module(x, y, result, truth):
    i = lw.index()
    a, b = x[i], operator.getitem(y, i)
    result[0, i], result[1, i] = operator.add(a, b), operator.sub(a, b)
    result[2, i], result[3, i] = operator.mul(a, b), operator.floordiv(a, b)
    result[4, i], result[5, i] = operator.mod(a, b), operator.pow(a, b)
    result[6, i] = operator.xor(operator.and_(a, b), operator.or_(a, 9))
    result[7, i] = operator.rshift(operator.lshift(a, b), 2)
    result[8, i] = operator.neg(operator.invert(operator.pos(a)))
    result[9, i] = operator.abs(a) + operator.index(b) + int(operator.truediv(int(b), 2))
    truth[0, i], truth[1, i] = operator.lt(a, b), operator.le(a, b)
    truth[2, i], truth[3, i] = operator.gt(a, b), operator.ge(a, b)
    truth[4, i], truth[5, i] = operator.eq(a, b), operator.ne(a, b)
    truth[6, i], truth[7, i] = operator.not_(a), operator.truth(a)


@for_types(FLOATS, lambda d, t: (*d.pairs(t), out(t, 11), out(lw.bool, 3)))
def float_ufuncs(x, y, result, truth):
    i = lw.index()
    a, b = x[i], y[i]
    result[0, i], result[1, i] = np.sqrt(a), np.abs(a)
    result[2, i], result[3, i] = np.floor(a), np.ceil(a)
    result[4, i], result[5, i] = np.rint(a), np.trunc(a)
    # NumPy leaves open which of two zeros these return, and adding zero hides that.
    result[6, i], result[7, i] = np.minimum(a, b) + 0.0, np.maximum(a, b) + 0.0
    result[8, i], result[9, i] = np.clip(a, -1, 2.5), np.copysign(a, b)
    result[10, i] = lw.fma(a, b, x[N - 1 - i])
    truth[0, i], truth[1, i], truth[2, i] = np.isnan(a), math.isinf(a), math.isfinite(a)


@for_types((lw.i16, lw.u32), lambda d, t: (*d.pairs(t), out(t, 8)))
def integer_ufuncs(x, y, result):
    i = lw.index()
    a, b = x[i], y[i]
    result[0, i], result[1, i] = np.minimum(a, b), np.maximum(a, b)
    result[2, i], result[3, i] = np.clip(a, 2, 100), np.abs(a)
    result[4, i], result[5, i] = np.add(a, b), np.multiply(a, b)
    result[6, i], result[7, i] = np.sign(a), np.bitwise_xor(a, b)


@for_types(FLOATS, lambda d, t: (d.between(0.01, 20, t), out(t, 6)), ulps=4)
def library_functions(x, result):
    i = lw.index()
    a = x[i]
    result[0, i], result[1, i], result[2, i] = math.exp(a), math.log(a), math.sin(a)
    result[3, i], result[4, i] = math.atan2(a, 2), lw.rsqrt(a)
    result[5, i] = math.pi * a
