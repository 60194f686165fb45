"""Writes the conversions between floats and integers that have a faster form than the general.

Before AVX-512, x86 converts 64-bit integers a lane at a time. The numbers nearly always fit in 32
bits, and those it converts as vectors. And a float that has passed its check need not saturate.
"""

import math

from lanewise.backends.cpu import elementwise
from lanewise.backends.cpu.elementwise import Arithmetic
from lanewise.backends.cpu.vectors import Vectors
from lanewise.backends.llvm.writer import RARELY
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Op, Region, Value, made_by
from lanewise.ir.types import F32, F64, I32, I64


def _tested_range(condition: Value) -> tuple[Value, float, float] | None:
    """The float and the constants of `low < x < high`, or of `low <= x < high`."""
    both = made_by(condition, ops.AND)
    above = both and (made_by(both.operands[0], ops.LT) or made_by(both.operands[0], ops.LE))
    below = both and made_by(both.operands[1], ops.LT)
    if not (above and below):
        return None
    (low, value), (same, high) = above.operands, below.operands
    if value is same and value.type.is_float and isinstance(low, Const) and isinstance(high, Const):
        least = math.nextafter(low.value, math.inf) if above.code is ops.LT else low.value
        return value, least, high.value
    return None


def find_checked(region: Region) -> set[Op]:
    """The conversions to a signed integer of floats that a check in their region has bounded."""
    found, ranges = set[Op](), dict[Value, tuple[float, float]]()
    for op in region:
        if op.code is ops.CHECK and (tested := _tested_range(op.operands[0])):
            ranges[tested[0]] = tested[1:]
        elif op.code is ops.CONVERT and op.type.kind == "i" and op.operands[0] in ranges:
            least, limit = ranges[op.operands[0]]
            if least > op.type.low - 1 and limit <= op.type.high + 1:
                found.add(op)
        found.update(*map(find_checked, op.regions))
    return found


def _is_small(source: Arithmetic, given: str) -> str:
    return source.compare(ops.LT, source.intrinsic("fabs", given), source.constant(2**31))


def quickly_fits(vectors: Vectors, condition: Value) -> str | None:
    """A quick test that all lanes pass a float's check. The conversion that follows shares it."""
    either = made_by(condition, ops.OR)
    tested = _tested_range(either.operands[0] if either else condition)
    if not tested:
        return None
    value, least, limit = tested
    if least > -(2**31) or limit < 2**31:
        return None
    if vectors.uniformity.is_uniform(value):
        return _is_small(Arithmetic(vectors, value.type, False), vectors.scalar(value))
    small = _is_small(Arithmetic(vectors, value.type, True), vectors.vector(value))
    return vectors.masks.all(vectors.masks.from_flags(small))


def _unsaturated(vectors: Vectors, op: Op) -> str:
    (value,), varying = op.operands, vectors.uniformity.varies(op)
    words = Arithmetic(vectors, I64 if op.type is I64 else I32, varying)
    source = Arithmetic(vectors, value.type, varying)
    return words.convert(source.truncate(vectors.get(value, varying), words), op.type)


def convert(vectors: Vectors, op: Op, is_checked: bool) -> str:
    (value,), writer, target = op.operands, vectors.writer, vectors.target
    is_slow = target.is_x86 and not target.has("avx512dq") and vectors.uniformity.varies(op)
    if not is_slow or {value.type, op.type} not in ({F32, I64}, {F64, I64}):
        return _unsaturated(vectors, op) if is_checked else elementwise.emit(vectors, op)
    source, words = Arithmetic(vectors, value.type, True), Arithmetic(vectors, I32, True)
    given, wide = vectors.vector(value), vectors.type(op.type, True)
    if value.type.is_float:
        fits = _is_small(source, given)
        low = source.truncate(given, words)
    else:
        shifted = source.binary("add", given, source.constant(2**31))
        fits = source.compare(ops.WITHIN, shifted, source.constant(2**32))
        low = source.convert(given, I32)
    result = writer.slot(wide)
    writer.store(wide, words.convert(low, op.type), result)
    misfits = vectors.masks.invert(vectors.masks.from_flags(fits))
    with writer.when(vectors.masks.any(misfits), RARELY):
        writer.store(wide, source.convert(given, op.type), result)
    return writer.load(wide, result)
