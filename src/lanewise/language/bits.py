"""Casts, bit operations and fused arithmetic. A Python `int` counts as an `i64` here."""

import math
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from lanewise.language.scalars import scalar_family, scalar_name

T = TypeVar("T")


def _wrap(number: int, cls: Any) -> Any:
    limits = np.iinfo(np.int64 if cls is int else cls)
    return cls((number - limits.min) % (1 << limits.bits) + limits.min)


def _class(dtype: Any) -> Any:
    cls = dtype.type if isinstance(dtype, np.dtype) else dtype
    if scalar_name(cls) is None:
        raise TypeError(f"expected a scalar type such as lw.f32, not {dtype!r}")
    return cls


def _pattern(x: Any) -> tuple[int, int]:
    """Return an integer's bits as a non-negative number, and its width."""
    if not isinstance(x, int | np.integer):
        raise TypeError(f"expected an integer, not {type(x).__name__}")
    width = 64 if isinstance(x, int) else 8 * x.itemsize
    return int(x) % (1 << width), width


def _like(x: Any) -> Any:
    return int if isinstance(x, int) else type(x)


def cast(x: Any, dtype: Callable[..., T] | np.dtype[Any]) -> T:
    """Convert `x` with no error: integers wrap, floats saturate into integers, NaN gives 0."""
    cls = _class(dtype)
    result: T
    if scalar_family(scalar_name(cls) or "") != "i":
        with np.errstate(over="ignore"):
            result = cls(x)
    elif isinstance(x, int | np.integer | np.bool_):
        result = _wrap(int(x), cls)
    else:
        limits = np.iinfo(np.int64 if cls is int else cls)
        result = cls(0 if x != x else int(max(limits.min, min(float(x), limits.max))))
    return result


def bitcast(x: Any, dtype: Callable[..., T] | np.dtype[Any]) -> T:
    """The value of another type, of the same width, that has the bits of `x`."""
    cls = _class(dtype)
    source = np.asarray(_wrap(x, np.int64) if type(x) is int else x)
    if source.itemsize != np.dtype(cls).itemsize:
        raise TypeError(f"lw.bitcast needs types of one width, not {source.dtype} and {dtype}")
    result: T = cls(source.view(cls)[()])
    return result


def clz(x: int | np.integer[Any]) -> int:
    """The number of zero bits above the highest one bit; the width for zero."""
    bits, width = _pattern(x)
    return width - bits.bit_length()


def ctz(x: int | np.integer[Any]) -> int:
    """The number of zero bits below the lowest one bit; the width for zero."""
    bits, width = _pattern(x)
    return (bits & -bits).bit_length() - 1 if bits else width


def popcount(x: int | np.integer[Any]) -> int:
    """The number of one bits, in two's complement."""
    return _pattern(x)[0].bit_count()


def bit_reverse(x: T) -> T:
    """`x` with its bits in the opposite order."""
    bits, width = _pattern(x)
    result: T = _wrap(int(f"{bits:0{width}b}"[::-1], 2), _like(x))
    return result


def rotl(x: T, count: int | np.integer[Any]) -> T:
    """`x` rotated left by `count` bits, modulo its width."""
    bits, width = _pattern(x)
    count = int(count) % width
    result: T = _wrap(bits << count | bits >> (width - count), _like(x))
    return result


def rotr(x: T, count: int | np.integer[Any]) -> T:
    """`x` rotated right by `count` bits, modulo its width."""
    return rotl(x, -int(count))


def mulhi(a: Any, b: Any) -> Any:
    """The high half of the full product, in the type of `a * b`."""
    with np.errstate(over="ignore"):
        product = a * b
    return _wrap(int(a) * int(b) >> _pattern(product)[1], _like(product))


def fma(a: Any, b: Any, c: Any) -> Any:
    """`a * b + c` with one rounding, in every `math` mode."""
    from fractions import Fraction

    with np.errstate(all="ignore"):
        plain = a * b + c
        cls = type(plain)
        if scalar_family(scalar_name(cls) or "") != "f":
            return plain
        a, b, c = (float(cls(value)) for value in (a, b, c))
        if not (math.isfinite(a) and math.isfinite(b)):
            return plain
        if not math.isfinite(c):
            return cls(c)
        exact = Fraction(a) * Fraction(b) + Fraction(c)
        if exact == 0:
            return cls(a * b + c)
        try:
            near = float(exact)
        except OverflowError:
            return cls(math.inf if exact > 0 else -math.inf)
        # Rounding to odd in the wide type keeps the second rounding from moving a tie.
        if np.dtype(cls).itemsize < 8 and near != exact and not bitcast(near, int) & 1:
            near = math.nextafter(near, math.inf if exact > near else -math.inf)
        return cls(near)


def rsqrt(x: Any) -> Any:
    """`1 / sqrt(x)`. Under `math="fast"`, an `f32` may get the hardware's 11-bit estimate."""
    with np.errstate(all="ignore"):
        if isinstance(x, np.generic) and scalar_family(scalar_name(type(x)) or "") == "f":
            return type(x)(1) / np.sqrt(x)
        return float(1 / np.sqrt(float(x)))
