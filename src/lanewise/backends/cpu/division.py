"""Writes integer division by a uniform value, as a multiplication by its reciprocal."""

from lanewise.analysis.intervals import Interval
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.spelling import scalar_type
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Op

_EXACT_IN_SINGLE = 2**22 - 1


def by_uniform(vectors: Vectors, op: Op, seen: list[Interval]) -> str | None:
    """Write a `floordiv` or a `mod`, or give None where the general way is as good."""
    return _by_integer(vectors, op) if op.type.bits == 64 else _by_float(vectors, op, seen)


def _by_integer(vectors: Vectors, op: Op) -> str | None:
    """Divide in 64 bits. With m = (2**64 - 1) // b, mulhi(a, m) is the quotient or one less.

    Signs are set aside first: where they differ, a // b is ~((|a| - 1) // |b|).
    """
    a, b = op.operands
    if isinstance(b, Const):
        return None
    one, many = (Arithmetic(vectors, types.U64, varying) for varying in (False, True))
    size, top, flip = vectors.scalar(b), vectors.vector(a), many.constant(0)
    if op.type.kind == "i":
        own, whole = one.of(op.type), many.of(op.type)
        sign = vectors.splat("i64", own.binary("ashr", size, "63"))
        size, negated = own.absolute(size), whole.binary("sub", flip, top)
        # The lowest integer is its own negation, and then stands for 2**63.
        below = whole.binary("or", top, whole.binary("and", sign, negated))
        below = whole.binary("and", below, whole.binary("xor", top, sign))
        flip = whole.binary("ashr", below, whole.constant(63))
        top = whole.binary("sub", whole.binary("xor", top, sign), sign)
        top = whole.binary("xor", top, flip)
    is_zero, size = one.compare(ops.EQ, size, "0"), one.intrinsic("umax", size, "1")
    inverse, size = (vectors.splat("i64", v) for v in (one.binary("udiv", "-1", size), size))
    quotient = many.high_product(top, inverse)
    rest = many.binary("sub", top, many.binary("mul", quotient, size))
    is_exact = many.compare(ops.LT, rest, size)
    if op.code is ops.FLOORDIV:
        result = many.select(is_exact, quotient, many.binary("add", quotient, many.constant(1)))
        result = many.binary("xor", result, flip)
        return many.value(f"select i1 {is_zero}, {many.text} zeroinitializer, {many.text} {result}")
    result = many.select(is_exact, rest, many.binary("sub", rest, size))
    if op.type.kind == "i":
        result = many.binary("xor", result, flip)
        result = many.binary("add", result, many.binary("and", size, flip))
        result = many.binary("sub", many.binary("xor", result, sign), sign)
    return result


def _by_float(vectors: Vectors, op: Op, seen: list[Interval]) -> str | None:
    """Divide in 32 bits through floats, if the divisor is known not to be negative.

    (a + 1/2) / b is at least 1 / 2b from any whole number. Two roundings move it by less than that
    as long as `a` has two bits fewer than the float's significand.
    """
    (a, b), ((low, high), (least, _)) = op.operands, seen
    is_small = max(-low, high) < _EXACT_IN_SINGLE
    if op.type.bits != 32 or least < 0:
        return None
    if isinstance(b, Const) and (low >= 0 or not is_small):  # LLVM's multiplication is faster
        return None
    real = types.F32 if is_small else types.F64
    own, whole = (Arithmetic(vectors, op.type, varying) for varying in (False, True))
    one, many = own.of(real), whole.of(real)
    is_zero = own.compare(ops.EQ, vectors.scalar(b), "0")
    inverse = one.binary("div", one.constant(1), own.convert(vectors.scalar(b), real))
    inverse = vectors.splat(scalar_type(real), one.select(is_zero, one.constant(0), inverse))
    # Only AVX-512 converts unsigned integers.
    signed = whole.of(types.I32) if types.I32.holds(low, high) else whole
    centred = many.binary("add", signed.convert(vectors.vector(a), real), many.constant(0.5))
    ratio = many.binary("mul", centred, inverse)
    ratio = many.intrinsic("floor", ratio) if low < 0 else ratio
    quotient = many.truncate(ratio, signed)
    if op.code is ops.FLOORDIV:
        return quotient
    rest = whole.binary("sub", vectors.vector(a), whole.binary("mul", quotient, vectors.vector(b)))
    return whole.value(f"select i1 {is_zero}, {whole.text} zeroinitializer, {whole.text} {rest}")
