"""Constants for `f64`. Written by tools/coefficients.py; do not edit."""

import numpy as np

Float = np.float64
Int = np.int64
Unsigned = np.uint64

WIDTH = 64
MANTISSA = 52
BIAS = 1023

INF = Float(np.inf)
NAN = Float(np.nan)

# The format's landmarks.
ZERO = Float(0.0)
ONE = Float(1.0)
EPSILON = Float(2.220446049250313e-16)
INTEGRAL = Float(4503599627370496.0)
MIN_NORMAL = Float(2.2250738585072014e-308)
MIN_SUBNORMAL = Float(5e-324)

# Adding this rounds a small number to an integer, and leaves that in the low bits.
ROUNDER = Float(6755399441055744.0)

# Real numbers. A _LO is what rounding left out of the name before it.
LN2 = Float(0.6931471805599453)
LN2_LO = Float(2.3190468138462996e-17)
LOG2_E = Float(1.4426950408889634)
LOG2_E_LO = Float(2.0355273740931033e-17)
LOG10_E = Float(0.4342944819032518)
LOG10_E_LO = Float(1.098319650216765e-17)
HALF_PI = Float(1.5707963267948966)
HALF_PI_LO = Float(6.123233995736766e-17)
HALF_PI_LO_LO = Float(-1.4973849048591698e-33)
STIRLING_OFFSET = Float(0.4189385332046727)
STIRLING_OFFSET_LO = Float(1.6728209650585413e-17)
TWO_OVER_PI = Float(0.6366197723675814)
SQRT_HALF = Float(0.7071067811865476)
TWELFTH = Float(0.08333333333333333)
CBRT_2 = Float(1.2599210498948732)
CBRT_4 = Float(1.5874010519681996)

# log(2) again, with a head so short that its product with any exponent is exact.
LN2_HEAD = Float(0.6931471805598903)
LN2_TAIL = Float(5.497923018708371e-14)

# exp overflows a little below the first, and exp / 2 a little below the second.
EXP_LIMIT = Float(709.955999688524)
COSH_LIMIT = Float(710.6491468690839)

# The square of a number between these is normal, with a mantissa's width to spare.
SQUARE_MIN = Float(1.3435752215134178e-138)
SQUARE_MAX = Float(6.703903964971299e153)

# This and its inverse bring any other number's square into the normal range.
SQUARE_SCALE = Float(1.2076679759428932e170)

# Where the polynomials' intervals end.
TRIG_LIMIT = Float(1099511627776.0)
ERF_LIMIT = Float(6.0)
ERFC_LIMIT = Float(27.5)
ERFC_PIVOT = Float(3.0)
STIRLING_FROM = Float(8.0)

# exp(r) = 1 + r + r**2 * P(r)
# Relative error 2**-57.9.
EXP = (
    Float(2.500591851211812e-08),
    Float(2.7630542136811663e-07),
    Float(2.7557568198859068e-06),
    Float(2.480149225177216e-05),
    Float(0.00019841269526658549),
    Float(0.0013888888944485632),
    Float(0.00833333333348524),
    Float(0.04166666666652665),
    Float(0.16666666666666427),
    Float(0.5000000000000011),
)

# 2**r = 1 + r * P(r)
# Relative error 2**-57.4.
EXP2 = (
    Float(4.450468431060906e-10),
    Float(7.073762855626956e-09),
    Float(1.0178083193384302e-07),
    Float(1.3215435412374086e-06),
    Float(1.5252733814483447e-05),
    Float(0.00015403530456821124),
    Float(0.00133335581463712),
    Float(0.009618129107594384),
    Float(0.0555041086648223),
    Float(0.2402265069591013),
    Float(0.6931471805599453),
)

# exp(r) - 1 = r + r**2 * P(r)
# Relative error 2**-61.5.
EXPM1 = (
    Float(2.088948990856578e-09),
    Float(2.5109189126922253e-08),
    Float(2.755735293842821e-07),
    Float(2.755724376811382e-06),
    Float(2.480158723747264e-05),
    Float(0.00019841269886577222),
    Float(0.0013888888888923827),
    Float(0.008333333333321442),
    Float(0.04166666666666661),
    Float(0.16666666666666677),
    Float(0.5),
)

# 2 * atanh(s) = 2 * s + s**3 * P(s**2)
# Relative error 2**-59.5.
LOG = (
    Float(0.14795579455757235),
    Float(0.15314090193820012),
    Float(0.18183562646253196),
    Float(0.22222198608812288),
    Float(0.2857142874199558),
    Float(0.39999999999416747),
    Float(0.6666666666666734),
)

# 2 * atanh(u / 2) = u + u**3 * (TWELFTH + P(u**2))
# Relative error 2**-66.7.
LOG_EXTENDED = (
    Float(1.010977135240632e-06),
    Float(4.043623565847001e-06),
    Float(1.878306827933707e-05),
    Float(8.877820162723624e-05),
    Float(0.00043402778606365733),
    Float(0.002232142856959997),
    Float(0.01250000000000195),
    Float(-2.4864249346723456e-18),
)

# sin(r) = r + r**3 * P(r**2)
# Relative error 2**-57.9.
SIN = (
    Float(1.5895751204472304e-10),
    Float(-2.5050739330759844e-08),
    Float(2.755731356577044e-06),
    Float(-0.00019841269829420794),
    Float(0.00833333333332189),
    Float(-0.1666666666666663),
)

# cos(r) = 1 + r**2 * P(r**2)
# Relative error 2**-63.8.
COS = (
    Float(-1.1357850900843967e-11),
    Float(2.087568684318801e-09),
    Float(-2.7557314069121523e-07),
    Float(2.4801587288437132e-05),
    Float(-0.0013888888888872318),
    Float(0.04166666666666659),
    Float(-0.5),
)

# tan(r) = r + r**3 * P(r**2)
# Relative error 2**-56.2.
TAN = (
    Float(2.0948994658202556e-05),
    Float(-4.523252686025762e-05),
    Float(9.011091117381396e-05),
    Float(-2.7102073592886924e-05),
    Float(0.00013703318046160456),
    Float(0.00022213335492299996),
    Float(0.0005951484066240157),
    Float(0.0014547380404422085),
    Float(0.0035922923710875075),
    Float(0.008863218797180576),
    Float(0.021869489635294257),
    Float(0.05396825392555554),
    Float(0.13333333333417005),
    Float(0.3333333333333276),
)

# asin(s) = s + s**3 * P(s**2)
# Relative error 2**-55.9.
ASIN = (
    Float(0.031957618263647555),
    Float(-0.01629206605125958),
    Float(0.019572599534553998),
    Float(0.006511340804546791),
    Float(0.012173164354580443),
    Float(0.013884616288216346),
    Float(0.017359769277859375),
    Float(0.02237175364573544),
    Float(0.030381959326123),
    Float(0.044642856823606844),
    Float(0.07500000000342895),
    Float(0.16666666666665383),
)

# atan(q) = q + q**3 * P(q**2)
# Relative error 2**-57.8.
ATAN = (
    Float(0.010136659294650564),
    Float(-0.02746455029694571),
    Float(0.04188437792480614),
    Float(-0.05122730567504905),
    Float(0.05858470974759722),
    Float(-0.0666383754379665),
    Float(0.07692076715658032),
    Float(-0.0909089643596928),
    Float(0.111111106678441),
    Float(-0.1428571427659072),
    Float(0.19999999999905663),
    Float(-0.33333333333332993),
)

# sinh(x) = x + x**3 * P(x**2)
# Relative error 2**-61.5.
SINH = (
    Float(7.76589861563839e-13),
    Float(1.6057000490236218e-10),
    Float(2.505212685643071e-08),
    Float(2.755731913037768e-06),
    Float(0.00019841269841531204),
    Float(0.00833333333333297),
    Float(0.16666666666666669),
)

# cbrt(1 + f) = P(f), as the first guess of one Newton step
# Relative error 2**-30.8.
CBRT = (
    Float(0.010739726522354278),
    Float(-0.01834587359866299),
    Float(0.01990066532811958),
    Float(-0.02329814679923233),
    Float(0.030106910879882327),
    Float(-0.04115723639300482),
    Float(0.06173039361445062),
    Float(-0.11111105422458349),
    Float(0.33333331848877373),
    Float(0.9999999998615023),
)

# erf(x) = x + x * P(x**2)
# Relative error 2**-56.0.
ERF = (
    Float(-7.768464050162123e-10),
    Float(1.3704615119922144e-08),
    Float(-1.6204711897345624e-07),
    Float(1.6446901614459737e-06),
    Float(-1.492469155497381e-05),
    Float(0.00012055292355138548),
    Float(-0.0008548325882087478),
    Float(0.00522397760494397),
    Float(-0.026866170642932573),
    Float(0.11283791670942665),
    Float(-0.3761263890318346),
    Float(0.12837916709551256),
)

# erf(1 + t) = 1 - exp(P(t))
# Relative error 2**-54.8.
ERF_TAIL = (
    Float(1.737632250542428e-11),
    Float(-3.6207845994503e-10),
    Float(3.193792159156289e-09),
    Float(-1.3806249019204121e-08),
    Float(7.73341844947845e-09),
    Float(2.975561321903184e-07),
    Float(-2.25662533860708e-06),
    Float(9.794020142577832e-06),
    Float(-2.7286817448821353e-05),
    Float(2.634154665450813e-05),
    Float(0.00023730008133156854),
    Float(-0.0019778972046589393),
    Float(0.010033824546604767),
    Float(-0.041561097966104306),
    Float(-0.8431072563622354),
    Float(-2.6389675142347233),
    Float(-1.8496055099332485),
)

# erfc(a) * exp(a**2) * (1 + 2 * a) = 1 + P((a - ERFC_PIVOT) / (a + ERFC_PIVOT))
# Relative error 2**-55.0.
ERFC = (
    Float(-3.935235177383229e-09),
    Float(-7.87045082605441e-09),
    Float(3.2378309716790875e-08),
    Float(8.9777463250582e-08),
    Float(-1.3106025455513576e-07),
    Float(-6.020478198988305e-07),
    Float(3.4971367688225884e-07),
    Float(3.461650202113143e-06),
    Float(-7.284613306719126e-07),
    Float(-2.0095487207154432e-05),
    Float(4.948649098473963e-06),
    Float(0.00012509779895796474),
    Float(-0.00010515965501229327),
    Float(-0.0007798319694049907),
    Float(0.00188869034393468),
    Float(0.002529391780194011),
    Float(-0.02377051491775959),
    Float(0.06830802734633466),
    Float(-0.11927366341532826),
    Float(0.12964515870268922),
    Float(-0.047562294353451065),
    Float(-0.13562110612458053),
    Float(0.25300805826972966),
)

# lgamma(z) = (z - 1/2) * log(z) - z + log(2 * pi) / 2 + P(z**-2) / z
# Relative error 2**-64.5.
STIRLING = (
    Float(0.004984882608398285),
    Float(-0.0018862530972638685),
    Float(0.0008413890311499713),
    Float(-0.0005952358196171487),
    Float(0.0007936507862331906),
    Float(-0.002777777777767007),
    Float(0.08333333333333333),
)

# lgamma(1 + t) = t * P(t)
# Relative error 2**-56.6.
LGAMMA_ONE = (
    Float(-0.06416018312542719),
    Float(0.07316391458492842),
    Float(-0.05814623743531305),
    Float(0.06016411033989306),
    Float(-0.06663413739900186),
    Float(0.07159847266415724),
    Float(-0.07693896806528427),
    Float(0.0833469252621581),
    Float(-0.09095365846776504),
    Float(0.10009963196913069),
    Float(-0.11133427614523957),
    Float(0.1255096669289864),
    Float(-0.1440498966074782),
    Float(0.1695571770185546),
    Float(-0.2073855510299936),
    Float(0.27058080842770427),
    Float(-0.40068563438652666),
    Float(0.8224670334241133),
    Float(-0.5772156649015329),
)

# lgamma(2 + t) = t * P(t)
# Relative error 2**-56.2.
LGAMMA_TWO = (
    Float(4.589004946295375e-06),
    Float(-9.919662816707693e-06),
    Float(2.048939958929237e-05),
    Float(-4.488215994748e-05),
    Float(9.945817688045085e-05),
    Float(-0.00022315679449203985),
    Float(0.0005096695159704605),
    Float(-0.001192753861905143),
    Float(0.0028905103306592346),
    Float(-0.007385551029290345),
    Float(0.020580808427787388),
    Float(-0.0673523010531948),
    Float(0.3224670334241132),
    Float(0.42278433509846713),
)

# sin(pi * r) / (pi * r) = 1 + r**2 * P(r**2)
# Relative error 2**-63.1.
SINC = (
    Float(-6.2047580897929426e-09),
    Float(2.519640859975899e-07),
    Float(-6.975324420739442e-06),
    Float(0.00014842864854305304),
    Float(-0.002346081012892178),
    Float(0.026147847815549973),
    Float(-0.19075182412197203),
    Float(0.8117424252833506),
    Float(-1.6449340668482264),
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
    Float(3628800.0),
    Float(39916800.0),
    Float(479001600.0),
    Float(6227020800.0),
    Float(87178291200.0),
    Float(1307674368000.0),
    Float(20922789888000.0),
    Float(355687428096000.0),
    Float(6402373705728000.0),
    Float(1.21645100408832e17),
    Float(2.43290200817664e18),
    Float(5.109094217170944e19),
    Float(1.1240007277776077e21),
)

# The bits of 2 / pi, after one word of zeros.
TWO_OVER_PI_BITS = (
    Unsigned(0x0000000000000000),
    Unsigned(0xA2F9836E4E441529),
    Unsigned(0xFC2757D1F534DDC0),
    Unsigned(0xDB6295993C439041),
    Unsigned(0xFE5163ABDEBBC561),
    Unsigned(0xB7246E3A424DD2E0),
    Unsigned(0x06492EEA09D1921C),
    Unsigned(0xFE1DEB1CB129A73E),
    Unsigned(0xE88235F52EBB4484),
    Unsigned(0xE99C7026B45F7E41),
    Unsigned(0x3991D639835339F4),
    Unsigned(0x9C845F8BBDF9283B),
    Unsigned(0x1FF897FFDE05980F),
    Unsigned(0xEF2F118B5A0A6D1F),
    Unsigned(0x6D367ECF27CB09B7),
    Unsigned(0x4F463F669E5FEA2D),
    Unsigned(0x7527BAC7EBE5F17B),
    Unsigned(0x3D0739F78A5292EA),
    Unsigned(0x6BFB5FB11F8D5D08),
    Unsigned(0x56033046FC7B6BAB),
)
