"""Constants for `f32`. Written by tools/coefficients.py; do not edit."""

import numpy as np

Float = np.float32
Int = np.int32
Unsigned = np.uint32

WIDTH = 32
MANTISSA = 23
BIAS = 127

INF = Float(np.inf)
NAN = Float(np.nan)

# The format's landmarks.
ZERO = Float(0.0)
ONE = Float(1.0)
EPSILON = Float(1.1920929e-07)
INTEGRAL = Float(8.388608e06)
MIN_NORMAL = Float(1.1754944e-38)
MIN_SUBNORMAL = Float(1e-45)

# Adding this rounds a small number to an integer, and leaves that in the low bits.
ROUNDER = Float(1.2582912e07)

# Real numbers. A _LO is what rounding left out of the name before it.
LN2 = Float(0.6931472)
LN2_LO = Float(-1.9046542e-09)
LOG2_E = Float(1.442695)
LOG2_E_LO = Float(1.925963e-08)
LOG10_E = Float(0.4342945)
LOG10_E_LO = Float(-1.010305e-08)
HALF_PI = Float(1.5707964)
HALF_PI_LO = Float(-4.371139e-08)
HALF_PI_LO_LO = Float(-1.7151245e-15)
STIRLING_OFFSET = Float(0.41893855)
STIRLING_OFFSET_LO = Float(-1.4168145e-08)
TWO_OVER_PI = Float(0.63661975)
SQRT_HALF = Float(0.70710677)
TWELFTH = Float(0.083333336)
CBRT_2 = Float(1.2599211)
CBRT_4 = Float(1.587401)

# log(2) again, with a head so short that its product with any exponent is exact.
LN2_HEAD = Float(0.69314575)
LN2_TAIL = Float(1.4286068e-06)

# exp overflows a little below the first, and exp / 2 a little below the second.
EXP_LIMIT = Float(88.896126)
COSH_LIMIT = Float(89.58927)

# The square of a number between these is normal, with a mantissa's width to spare.
SQUARE_MIN = Float(1.8189894e-12)
SQUARE_MAX = Float(9.223372e18)

# This and its inverse bring any other number's square into the normal range.
SQUARE_SCALE = Float(3.0948501e26)

# Where the polynomials' intervals end.
TRIG_LIMIT = Float(262144.0)
ERF_LIMIT = Float(4.0)
ERFC_LIMIT = Float(10.5)
ERFC_PIVOT = Float(3.0)
STIRLING_FROM = Float(8.0)

# exp(r) = 1 + r + r**2 * P(r)
# Relative error 2**-28.2.
EXP = (
    Float(0.0013823214),
    Float(0.008368824),
    Float(0.04166824),
    Float(0.1666652),
    Float(0.49999994),
)

# 2**r = 1 + r * P(r)
# Relative error 2**-27.9.
EXP2 = (
    Float(0.00015197098),
    Float(0.0013391305),
    Float(0.009619001),
    Float(0.05550359),
    Float(0.24022643),
    Float(0.6931472),
)

# exp(r) - 1 = r + r**2 * P(r)
# Relative error 2**-26.1.
EXPM1 = (
    Float(0.0013864265),
    Float(0.008366551),
    Float(0.041667506),
    Float(0.16666543),
    Float(0.49999997),
)

# log(1 + f) = f + f**2 * P(f)
# Relative error 2**-27.8.
LOG = (
    Float(-0.076222815),
    Float(0.12908195),
    Float(-0.13244754),
    Float(0.14181262),
    Float(-0.16608761),
    Float(0.20001999),
    Float(-0.250016),
    Float(0.33333325),
    Float(-0.49999988),
)

# 2 * atanh(u / 2) = u + u**3 * (TWELFTH + P(u**2))
# Relative error 2**-37.6.
LOG_EXTENDED = (
    Float(0.00046055912),
    Float(0.0022294829),
    Float(0.0125001045),
    Float(-3.7605172e-09),
)

# sin(r) = r + r**3 * P(r**2)
# Relative error 2**-27.7.
SIN = (
    Float(-0.00019505147),
    Float(0.008332093),
    Float(-0.16666654),
)

# cos(r) = 1 + r**2 * P(r**2)
# Relative error 2**-32.6.
COS = (
    Float(2.4413832e-05),
    Float(-0.001388714),
    Float(0.04166664),
    Float(-0.5),
)

# tan(r) = r + r**3 * P(r**2)
# Relative error 2**-29.0.
TAN = (
    Float(0.004592448),
    Float(-0.00034280488),
    Float(0.011171063),
    Float(0.021155683),
    Float(0.054083697),
    Float(0.13332462),
    Float(0.33333355),
)

# asin(s) = s + s**3 * P(s**2)
# Relative error 2**-27.6.
ASIN = (
    Float(0.042210422),
    Float(0.024152853),
    Float(0.045475908),
    Float(0.07495253),
    Float(0.16666754),
)

# atan(q) = q + q**3 * P(q**2)
# Relative error 2**-27.5.
ATAN = (
    Float(-0.051396154),
    Float(0.101642326),
    Float(-0.14175878),
    Float(0.19994296),
    Float(-0.33333236),
)

# sinh(x) = x + x**3 * P(x**2)
# Relative error 2**-31.3.
SINH = (
    Float(2.7915382e-06),
    Float(0.0001984142),
    Float(0.008333316),
    Float(0.16666667),
)

# cbrt(1 + f) = P(f), as the first guess of one Newton step
# Relative error 2**-13.7.
CBRT = (
    Float(0.058212265),
    Float(-0.11571557),
    Float(0.33362314),
    Float(1.0000693),
)

# erf(x) = x + x * P(x**2)
# Relative error 2**-29.3.
ERF = (
    Float(7.846108e-05),
    Float(-0.0008007878),
    Float(0.005188074),
    Float(-0.026853692),
    Float(0.11283583),
    Float(-0.37612626),
    Float(0.12837917),
)

# erf(1 + t) = 1 - exp(P(t))
# Relative error 2**-26.9.
ERF_TAIL = (
    Float(0.00017663164),
    Float(-0.0017886471),
    Float(0.009833829),
    Float(-0.041461688),
    Float(-0.84313035),
    Float(-2.6389654),
    Float(-1.8496056),
)

# erfc(a) * exp(a**2) * (1 + 2 * a) = 1 + P((a - ERFC_PIVOT) / (a + ERFC_PIVOT))
# Relative error 2**-24.7.
ERFC = (
    Float(-0.00017132377),
    Float(0.0022119116),
    Float(0.0022031055),
    Float(-0.024017172),
    Float(0.06836536),
    Float(-0.119219),
    Float(0.12964155),
    Float(-0.047566142),
    Float(-0.13562103),
    Float(0.2530081),
)

# lgamma(z) = (z - 1/2) * log(z) - z + log(2 * pi) / 2 + P(z**-2) / z
# Relative error 2**-33.7.
STIRLING = (
    Float(0.00080336124),
    Float(-0.0027782135),
    Float(0.083333336),
)

# lgamma(1 + t) = t * P(t)
# Relative error 2**-26.2.
LGAMMA_ONE = (
    Float(-0.13594174),
    Float(0.14084026),
    Float(-0.14184053),
    Float(0.16881505),
    Float(-0.20747164),
    Float(0.270594),
    Float(-0.40068424),
    Float(0.82246697),
    Float(-0.5772157),
)

# lgamma(2 + t) = t * P(t)
# Relative error 2**-25.9.
LGAMMA_TWO = (
    Float(-0.0009792598),
    Float(0.0029538637),
    Float(-0.0074110557),
    Float(0.02057844),
    Float(-0.067351475),
    Float(0.32246706),
    Float(0.42278433),
)

# sin(pi * r) / (pi * r) = 1 + r**2 * P(r**2)
# Relative error 2**-33.7.
SINC = (
    Float(-0.00222797),
    Float(0.026111428),
    Float(-0.19074652),
    Float(0.81174207),
    Float(-1.644934),
)

# The factorials that the format holds exactly.
FACTORIALS = (
    Float(1.0),
    Float(1.0),
    Float(2.0),
    Float(6.0),
    Float(24.0),
    Float(120.0),
    Float(720.0),
    Float(5040.0),
    Float(40320.0),
    Float(362880.0),
    Float(3.6288e06),
    Float(3.99168e07),
    Float(4.790016e08),
    Float(6.227021e09),
)

# The bits of 2 / pi, after one word of zeros.
TWO_OVER_PI_BITS = (
    Unsigned(0x00000000),
    Unsigned(0xA2F9836E),
    Unsigned(0x4E441529),
    Unsigned(0xFC2757D1),
    Unsigned(0xF534DDC0),
    Unsigned(0xDB629599),
    Unsigned(0x3C439041),
    Unsigned(0xFE5163AB),
)
