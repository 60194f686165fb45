"""`lw.random`: random numbers that are a pure function of a seed and up to three counters.

The generator is Philox4x32-10 (Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy
as 1, 2, 3", 2011). It has no state, so results depend on neither the device nor the order of
threads. Give each draw its own counters: all three functions read the same bits.
"""

import operator
from typing import Any, TypeAlias

import numpy as np

from lanewise.language.bits import bitcast, cast, fma
from lanewise.language.semantics import RANDOM as __lw_semantics__
from lanewise.library.math.common import Real, Word, constants, flip_sign
from lanewise.library.math.logarithm import log
from lanewise.library.math.trigonometric import sine_cosine_reduced

__all__ = ["bits", "normal", "uniform"]

Integer: TypeAlias = int | np.integer[Any]
Block: TypeAlias = tuple[Word, Word, Word, Word]

_MULTIPLIERS = (np.uint64(0xD2511F53), np.uint64(0xCD9E8D57))
_KEY_STEPS = tuple((np.uint64(k * 0x9E3779B9), np.uint64(k * 0xBB67AE85)) for k in range(10))
_SCRAMBLER = np.uint64(0x9E3779B9)  # odd, so that multiplying by it loses no bit


def _halves(number: Integer) -> tuple[Word, Word]:
    """The low and high 32 bits, each in a `u64`, where sums of their multiples cannot overflow."""
    wide = cast(operator.index(number), np.uint64)
    return wide & 0xFFFFFFFF, wide >> 32


def _philox(key: Integer, counter: Block) -> Block:
    key0, key1 = _halves(key)
    a, b, c, d = counter
    for step0, step1 in _KEY_STEPS:
        first, second = np.uint64(a) * _MULTIPLIERS[0], np.uint64(c) * _MULTIPLIERS[1]
        a = cast(second >> 32, np.uint32) ^ b ^ cast(key0 + step0, np.uint32)
        c = cast(first >> 32, np.uint32) ^ d ^ cast(key1 + step1, np.uint32)
        b, d = cast(second, np.uint32), cast(first, np.uint32)
    return a, b, c, d


def _fold(counter: Integer) -> tuple[Word, Word]:
    """Fold a counter into 32 + 10 bits. Any excess is scrambled into the low half."""
    low, high = _halves(counter)
    excess = ((high + 512) & 0xFFFFFFFF) >> 10
    return low ^ excess * _SCRAMBLER, high & 1023


def _pack(counters: tuple[Integer, ...]) -> Block:
    """Philox's four words. The top two bits count the counters, so (i,) differs from (i, 0)."""
    if len(counters) > 3:
        raise TypeError("lw.random takes a seed and at most three counters")
    if len(counters) == 3:
        a, high_a = _fold(counters[0])
        b, high_b = _fold(counters[1])
        c, high_c = _fold(counters[2])
        d = high_a | high_b << 10 | high_c << 20
    else:
        a, d = _halves(counters[0] if len(counters) > 0 else 0)
        b, c = _halves(counters[1] if len(counters) > 1 else 0)
    d += len(counters) << 30
    return cast(a, np.uint32), cast(b, np.uint32), cast(c, np.uint32), cast(d, np.uint32)


def _top_bits(high: Word, low: Word) -> Word:
    """53 bits of two words."""
    return np.int64(high) << 21 | np.int64(low >> 11)


def bits(seed: Integer, *counters: Integer) -> np.uint32:
    """32 random bits. The seed and the counters are integers, taken modulo 2**64."""
    word: np.uint32 = _philox(seed, _pack(counters))[0]
    return word


def uniform(seed: Integer, *counters: Integer, dtype: Any = np.float32) -> Any:
    """A float in [0, 1): a random multiple of the type's spacing just below 1."""
    a, b, _, _ = _philox(seed, _pack(counters))
    zero = _float_zero(dtype)
    if isinstance(zero, float):
        return cast(np.float64(_top_bits(a, b)) * 2.0**-53, dtype)
    # Rounding a longer fraction could give 1.
    width = 24 if isinstance(zero, np.float32) else 11 if isinstance(zero, np.float16) else 8
    return cast(np.float32(bitcast(a >> (32 - width), np.int32)) * (1.0 / (1 << width)), dtype)


def normal(seed: Integer, *counters: Integer, dtype: Any = np.float32) -> Any:
    """A float from the standard normal distribution, by Box and Muller's transform."""
    a, b, c, d = _philox(seed, _pack(counters))
    if isinstance(_float_zero(dtype), float):
        area = fma(np.float64(_top_bits(a, b)), 2.0**-53, 2.0**-54)
        turn = fma(np.float64(_top_bits(c, d)), 2.0**-53, -0.5)
        return cast(_box_muller(area, turn, np.int64(d)), dtype)
    area = fma(np.float32(a), 2.0**-32, 2.0**-33)
    turn = np.float32(bitcast(c, np.int32)) * 2.0**-32
    return cast(_box_muller(area, turn, bitcast(d, np.int32)), dtype)


def _box_muller(area: Real, turn: Real, choice: Word) -> Real:
    """Transform `area` in (0, 1] and `turn` in [-1/2, 1/2]. `choice` picks the quadrant."""
    c = constants(area)
    sine, cosine = sine_cosine_reduced(turn * c.HALF_PI)
    direction = flip_sign(sine if choice & 1 else cosine, choice << (c.WIDTH - 2))
    return np.sqrt(-2.0 * log(area)) * direction


def _float_zero(dtype: Any) -> Any:
    zero = cast(0, dtype)
    if isinstance(zero, (int, complex, np.bool_, np.integer, np.complexfloating)):
        raise TypeError(
            "lw.random needs a real floating-point dtype; lw.random.bits gives integers"
        )
    return zero
