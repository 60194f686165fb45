"""Bitwise operators, shifts, and the bit functions."""

import lanewise as lw
from tests.families._registry import case, for_types
from tests.harness.data import INTEGERS, out


@for_types(INTEGERS, lambda d, t: (*d.pairs(t), out(t, 9)), warns=True)
def operators(x, y, result):
    i = lw.index()
    a, b = x[i], y[i]
    result[0, i] = a & b
    result[1, i] = a | b
    result[2, i] = a ^ b
    result[3, i] = ~a
    result[4, i] = a << b
    result[5, i] = a >> b
    result[6, i] = a << 3
    result[7, i] = a >> 70
    result[8, i] = a >> i % 67


@for_types(INTEGERS, lambda d, t: (*d.pairs(t), out(t, 4), out(lw.i64, 3)))
def functions(x, y, result, counts):
    i = lw.index()
    a, b = x[i], y[i]
    result[0, i] = lw.bit_reverse(a)
    result[1, i] = lw.rotl(a, b)
    result[2, i] = lw.rotr(a, i - 100)
    result[3, i] = lw.mulhi(a, b)
    counts[0, i], counts[1, i], counts[2, i] = lw.clz(a), lw.ctz(a), lw.popcount(a)


@case(lambda d: (*d.pairs(lw.i32), out(lw.i64, 10)))
def weak(x, y, result):
    i = lw.index()
    a, b = int(x[i]), int(y[i])
    result[0, i] = a & b
    result[1, i] = a | b
    result[2, i] = ~a ^ b
    result[3, i] = a << (b & 31)
    result[4, i] = a >> (b & 127)
    result[5, i] = 1 << i % 63
    result[6, i], result[7, i] = lw.clz(a), lw.popcount(a)
    result[8, i], result[9, i] = lw.rotl(a, 40), lw.bit_reverse(i)


@case(lambda d: (*d.pairs(lw.bool), out(lw.bool, 4)))
def bools(x, y, result):
    i = lw.index()
    result[0, i] = x[i] & y[i]
    result[1, i] = x[i] | y[i]
    result[2, i] = x[i] ^ y[i]
    result[3, i] = ~x[i]


@case(lambda d: (d.any(lw.u64), out(lw.u64)))
def splitmix(x, result):
    i = lw.index()
    z = x[i] + 0x9E3779B97F4A7C15
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB
    result[i] = z ^ (z >> 31)
