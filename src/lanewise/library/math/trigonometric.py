"""Sine, cosine and tangent of `r + quadrant * pi / 2`, with `|r| <= pi / 4`."""

from lanewise.language.bits import bitcast, fma, mulhi
from lanewise.language.semantics import MATH as __lw_semantics__
from lanewise.library.math.common import Real, Word, constants, flip_sign, polynomial, to_bits
from lanewise.library.primitives import fast_math


def _reduce_huge(a: Real) -> tuple[Real, Word]:
    """Payne and Hanek's reduction: multiply by only those bits of 2 / pi that matter.

    Earlier bits add whole turns. A window of three words leaves a full mantissa after the worst
    cancellation, which is 30 bits for an `f32` and 62 for an `f64`.
    """
    c = constants(a)
    bits = bitcast(a, c.Unsigned)
    mantissa = bits & ((1 << c.MANTISSA) - 1) | (1 << c.MANTISSA)
    start = (bits >> c.MANTISSA) - (c.BIAS + c.MANTISSA + 2 - c.WIDTH)
    word, shift = start // c.WIDTH, start % c.WIDTH
    table = c.TWO_OVER_PI_BITS
    w0, w1, w2, w3 = table[word], table[word + 1], table[word + 2], table[word + 3]
    first = w0 << shift | w1 >> (c.WIDTH - shift)
    second = w1 << shift | w2 >> (c.WIDTH - shift)
    third = w2 << shift | w3 >> (c.WIDTH - shift)

    # The product in two words: two bits of quadrant, then the fraction.
    carried = mulhi(mantissa, third)
    low = mantissa * second + carried
    high = mantissa * first + mulhi(mantissa, second) + c.Unsigned(low < carried)
    quadrant = (high + (1 << (c.WIDTH - 3))) >> (c.WIDTH - 2)
    fraction = bitcast(high << 2 | low >> (c.WIDTH - 2), c.Int)

    # Without its low twelve bits, a word converts exactly.
    unit = 1.0 / (1 << c.WIDTH)
    head, middle = c.Float(fraction & -4096), c.Float(fraction & 4095)
    hi = head + middle
    lo = fma(c.Float(low << 2), unit, (head - hi) + middle)
    r = fma(hi, c.HALF_PI, fma(hi, c.HALF_PI_LO, lo * c.HALF_PI)) * unit
    return r if a < c.INF else c.NAN, bitcast(quadrant, c.Int)


def _reduce(x: Real) -> tuple[Real, Word]:
    """`r` and the quadrant of `abs(x)`. Only the low two bits of the quadrant count."""
    c = constants(x)
    a = abs(x)
    rounded = fma(a, c.TWO_OVER_PI, c.ROUNDER)
    n = rounded - c.ROUNDER
    r = fma(n, -c.HALF_PI_LO_LO, fma(n, -c.HALF_PI_LO, fma(n, -c.HALF_PI, a)))
    quadrant = to_bits(rounded)
    if not fast_math() and a > c.TRIG_LIMIT:
        r, quadrant = _reduce_huge(a)
    return r, quadrant


def sine_cosine_reduced(r: Real) -> tuple[Real, Real]:
    c = constants(r)
    z = r * r
    return fma(r * z, polynomial(z, c.SIN), r), fma(z, polynomial(z, c.COS), 1.0)


def sin(x: Real) -> Real:
    r, quadrant = _reduce(x)
    sine, cosine = sine_cosine_reduced(r)
    sign = quadrant << (constants(x).WIDTH - 2) ^ to_bits(x)
    return flip_sign(cosine if quadrant & 1 else sine, sign)


def cos(x: Real) -> Real:
    r, quadrant = _reduce(x)
    sine, cosine = sine_cosine_reduced(r)
    sign = (quadrant + 1) << (constants(x).WIDTH - 2)
    return flip_sign(sine if quadrant & 1 else cosine, sign)


def tan(x: Real) -> Real:
    r, quadrant = _reduce(x)
    z = r * r
    tangent = fma(r * z, polynomial(z, constants(x).TAN), r)
    return flip_sign(-1.0 / tangent if quadrant & 1 else tangent, to_bits(x))
