"""Bit counts, rotations and the high half of a product."""

from functools import partial

import numpy as np

from lanewise.frontend import arithmetic, kinds
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.values import Number, Val, integer
from lanewise.ir import ops, types
from lanewise.ir.nodes import const
from lanewise.language import bits


def _word(frame: Frame, value: Val) -> Number:
    """Check an operand of a bit operation. An `int` counts as the i64 of its low bits."""
    result = conv.as_integer(frame, value, "a bit operation")
    is_weak = result.kind in (kinds.BOOL, kinds.INT)
    return conv.convert(frame, result, kinds.INT, checked=False) if is_weak else result


def _count(code: ops.Opcode, frame: Frame, x: Val) -> Val:
    return integer(frame.builder.convert(frame.emit(code, _word(frame, x).ir), types.I64))


intrinsic(bits.clz)(partial(_count, ops.CLZ))
intrinsic(bits.ctz)(partial(_count, ops.CTZ))
intrinsic(bits.popcount)(partial(_count, ops.POPCOUNT))


@intrinsic(np.bitwise_count)
def _bitwise_count(frame: Frame, x: Val, /) -> Val:
    size = arithmetic.unary(frame, "abs", conv.as_integer(frame, x, "a bit operation"))
    count = frame.emit(ops.POPCOUNT, size.ir)
    return Number(frame.builder.convert(count, types.U8), kinds.BY_NAME["u8"])


@intrinsic(bits.bit_reverse)
def _bit_reverse(frame: Frame, x: Val) -> Val:
    word = _word(frame, x)
    return Number(frame.emit(ops.BIT_REVERSE, word.ir), word.kind)


def _rotate(first: ops.Opcode, second: ops.Opcode, frame: Frame, x: Val, count: Val) -> Val:
    emit, word = frame.emit, _word(frame, x)
    unsigned = types.integer(word.kind.type.bits, signed=False)
    value, by = (frame.builder.convert(v.ir, unsigned) for v in (word, _word(frame, count)))
    mask = const(unsigned, unsigned.bits - 1)
    there, back = emit(ops.AND, by, mask), emit(ops.AND, emit(ops.NEG, by), mask)
    rotated = emit(ops.OR, emit(first, value, there), emit(second, value, back))
    return Number(frame.builder.convert(rotated, word.kind.type), word.kind)


intrinsic(bits.rotl)(partial(_rotate, ops.SHL, ops.SHR))
intrinsic(bits.rotr)(partial(_rotate, ops.SHR, ops.SHL))


@intrinsic(bits.mulhi)
def _mulhi(frame: Frame, a: Val, b: Val) -> Val:
    words = [conv.as_integer(frame, value, "a bit operation") for value in (a, b)]
    kind = arithmetic.common_kind(frame, *words)
    return Number(frame.emit(ops.MULHI, *(conv.convert(frame, w, kind).ir for w in words)), kind)
