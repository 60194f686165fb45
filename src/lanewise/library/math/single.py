"""Constants for `f32`. Written by tools/coefficients.py; do not edit."""

# fmt: off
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
EXP = tuple(map(Float, [
    0.0013823214, 0.008368824, 0.04166824, 0.1666652, 0.49999994,
]))

# 2**r = 1 + r * P(r)
# Relative error 2**-27.9.
EXP2 = tuple(map(Float, [
    0.00015197098, 0.0013391305, 0.009619001, 0.05550359, 0.24022643, 0.6931472,
]))

# exp(r) - 1 = r + r**2 * P(r)
# Relative error 2**-26.1.
EXPM1 = tuple(map(Float, [
    0.0013864265, 0.008366551, 0.041667506, 0.16666543, 0.49999997,
]))

# log(1 + f) = f + f**2 * P(f)
# Relative error 2**-27.8.
LOG = tuple(map(Float, [
    -0.076222815, 0.12908195, -0.13244754, 0.14181262, -0.16608761, 0.20001999, -0.250016,
    0.33333325, -0.49999988,
]))

# 2 * atanh(u / 2) = u + u**3 * (TWELFTH + P(u**2))
# Relative error 2**-37.6.
LOG_EXTENDED = tuple(map(Float, [
    0.00046055912, 0.0022294829, 0.0125001045, -3.7605172e-09,
]))

# sin(r) = r + r**3 * P(r**2)
# Relative error 2**-27.7.
SIN = tuple(map(Float, [
    -0.00019505147, 0.008332093, -0.16666654,
]))

# cos(r) = 1 + r**2 * P(r**2)
# Relative error 2**-32.6.
COS = tuple(map(Float, [
    2.4413832e-05, -0.001388714, 0.04166664, -0.5,
]))

# tan(r) = r + r**3 * P(r**2)
# Relative error 2**-29.0.
TAN = tuple(map(Float, [
    0.004592448, -0.00034280488, 0.011171063, 0.021155683, 0.054083697, 0.13332462, 0.33333355,
]))

# asin(s) = s + s**3 * P(s**2)
# Relative error 2**-27.6.
ASIN = tuple(map(Float, [
    0.042210422, 0.024152853, 0.045475908, 0.07495253, 0.16666754,
]))

# atan(q) = q + q**3 * P(q**2)
# Relative error 2**-27.5.
ATAN = tuple(map(Float, [
    -0.051396154, 0.101642326, -0.14175878, 0.19994296, -0.33333236,
]))

# sinh(x) = x + x**3 * P(x**2)
# Relative error 2**-31.3.
SINH = tuple(map(Float, [
    2.7915382e-06, 0.0001984142, 0.008333316, 0.16666667,
]))

# cbrt(1 + f) = P(f), as the first guess of one Newton step
# Relative error 2**-13.7.
CBRT = tuple(map(Float, [
    0.058212265, -0.11571557, 0.33362314, 1.0000693,
]))

# erf(x) = x + x * P(x**2)
# Relative error 2**-29.3.
ERF = tuple(map(Float, [
    7.846108e-05, -0.0008007878, 0.005188074, -0.026853692, 0.11283583, -0.37612626, 0.12837917,
]))

# erf(1 + t) = 1 - exp(P(t))
# Relative error 2**-26.9.
ERF_TAIL = tuple(map(Float, [
    0.00017663164, -0.0017886471, 0.009833829, -0.041461688, -0.84313035, -2.6389654, -1.8496056,
]))

# erfc(a) * exp(a**2) * (1 + 2 * a) = 1 + P((a - ERFC_PIVOT) / (a + ERFC_PIVOT))
# Relative error 2**-24.7.
ERFC = tuple(map(Float, [
    -0.00017132377, 0.0022119116, 0.0022031055, -0.024017172, 0.06836536, -0.119219, 0.12964155,
    -0.047566142, -0.13562103, 0.2530081,
]))

# lgamma(z) = (z - 1/2) * log(z) - z + log(2 * pi) / 2 + P(z**-2) / z
# Relative error 2**-33.7.
STIRLING = tuple(map(Float, [
    0.00080336124, -0.0027782135, 0.083333336,
]))

# lgamma(1 + t) = t * P(t)
# Relative error 2**-26.2.
LGAMMA_ONE = tuple(map(Float, [
    -0.13594174, 0.14084026, -0.14184053, 0.16881505, -0.20747164, 0.270594, -0.40068424,
    0.82246697, -0.5772157,
]))

# lgamma(2 + t) = t * P(t)
# Relative error 2**-25.9.
LGAMMA_TWO = tuple(map(Float, [
    -0.0009792598, 0.0029538637, -0.0074110557, 0.02057844, -0.067351475, 0.32246706, 0.42278433,
]))

# sin(pi * r) / (pi * r) = 1 + r**2 * P(r**2)
# Relative error 2**-33.7.
SINC = tuple(map(Float, [
    -0.00222797, 0.026111428, -0.19074652, 0.81174207, -1.644934,
]))

# The factorials that the format holds exactly.
FACTORIALS = tuple(map(Float, [
    1.0, 1.0, 2.0, 6.0, 24.0, 120.0, 720.0, 5040.0, 40320.0, 362880.0, 3.6288e06, 3.99168e07,
    4.790016e08, 6.227021e09,
]))

# The bits of 2 / pi, after one word of zeros.
TWO_OVER_PI_BITS = tuple(map(Unsigned, [
    0x00000000, 0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB,
]))
