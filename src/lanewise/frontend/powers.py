"""Floats raised to small constant whole powers, which need no logarithm."""

from lanewise.frontend import calls, kinds
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Number, Tuple, number

_LARGEST = 32


def is_small_whole(exponent: Number) -> bool:
    known = exponent.constant
    return known is not None and abs(known) in range(2, _LARGEST + 1)


def whole_power(frame: Frame, base: Number, exponent: Number) -> Number:
    """For an exponent that `is_small_whole`. A 16-bit float is computed in f32."""
    n = int(exponent.constant or 0)
    bits = Tuple([number(digit == "1") for digit in f"{abs(n):b}"[1:]])
    wide = conv.convert(frame, base, kinds.F32) if base.kind.type.bits == 16 else base
    power = calls.call_library(frame, "math.whole_powers", "whole_power", wide, number(n), bits)
    return conv.rounded(frame, conv.as_number(frame, power).ir, base.kind)
