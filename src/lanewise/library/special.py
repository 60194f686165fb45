"""Functions of `scipy.special`, under its names. Operands are all `f32` or all `f64`."""

import math
from typing import Any

import numpy as np

from lanewise.language.bits import fma
from lanewise.language.semantics import STRICT_LIBRARY as __lw_semantics__

# From here on, six terms of Stirling's series reach a double's precision.
_STIRLING_FROM = 16.0
_LOG_ROOT_TAU = 0.5 * math.log(math.tau)


def erf(x: Any) -> Any:
    return type(x)(math.erf(x))


def erfc(x: Any) -> Any:
    return type(x)(math.erfc(x))


def gamma(x: Any) -> Any:
    return type(x)(math.gamma(x))


def gammaln(x: Any) -> Any:
    return x if np.isinf(x) else type(x)(math.lgamma(x))


def _is_pole(x: Any) -> Any:
    return x <= 0 and x == np.floor(x)


def loggamma(x: Any) -> Any:
    return math.nan if x < 0 else gammaln(x)


def gammasgn(x: Any) -> Any:
    if x != x or (x < 0 and _is_pole(x)):
        return type(x)(math.nan)
    return np.copysign(1, x) if x >= 0 else 1 - 2 * (np.floor(x) % 2)


def rgamma(x: Any) -> Any:
    return (x if x == 0 else 0.0) if _is_pole(x) else 1 / gamma(x)


def _stirling_rest(x: Any) -> Any:
    """What the leading terms of Stirling's series leave of `gammaln(x)`."""
    t = 1 / (x * x)
    tail = 1 / 1260 - t * (1 / 1680 - t * (1 / 1188 - t * (691 / 360360)))
    return (1 / 12 - t * (1 / 360 - t * tail)) / x


def betaln(a: Any, b: Any) -> Any:
    """Where an argument is large, its terms are cancelled against those of the sum by hand."""
    small, large = (a, b) if a < b else (b, a)
    total = small + large
    if _is_pole(small) and _is_pole(total) and large > 0:  # the poles cancel
        small = 1 - total
        small, large, total = min(small, large), max(small, large), small + large
    if _is_pole(small) or _is_pole(large):
        return type(a)(math.inf)
    if not total >= _STIRLING_FROM or large < _STIRLING_FROM:
        return gammaln(small) + (gammaln(large) - gammaln(total))
    if np.isinf(large):
        return -large * np.sign(small) if np.isfinite(small) else type(a)(math.nan)
    rest = _stirling_rest(large) - _stirling_rest(total) - (large - 0.5) * np.log1p(small / large)
    if small < _STIRLING_FROM:
        return gammaln(small) - small * np.log(total) + (small + rest)
    rest += _stirling_rest(small) + _LOG_ROOT_TAU - 0.5 * np.log(small)
    return small * np.log(small / total) + rest


def beta(a: Any, b: Any) -> Any:
    small, large = (a, b) if a < b else (b, a)
    direct = gamma(small) * (gamma(large) / gamma(a + b))
    if np.isfinite(direct) and direct != 0:
        return direct
    sign = gammasgn(a) * gammasgn(b) * gammasgn(a + b)
    if _is_pole(a) or _is_pole(b) or _is_pole(a + b):
        sign = 1 - 2 * (large % 2) if _is_pole(small) and _is_pole(a + b) and large > 0 else 1.0
    return sign * np.exp(betaln(a, b))


def digamma(x: Any) -> Any:
    if _is_pole(x):
        return -1 / x if x == 0 else type(x)(math.nan)
    total = type(x)(0)
    if x < 0:
        total, x = -math.pi / np.tan(math.pi * (x - np.rint(x))), 1 - x
    while x < _STIRLING_FROM:
        total -= 1 / x
        x += 1
    t = 1 / (x * x)
    tail = 1 / 252 - t * (1 / 240 - t * (1 / 132 - t * (691 / 32760)))
    return total + (np.log(x) - 0.5 / x - t * (1 / 12 - t * (1 / 120 - t * tail)))


psi = digamma


def expit(x: Any) -> Any:
    return 1 / (1 + np.exp(-x))


def log_expit(x: Any) -> Any:
    return (x if x < 0 else -0.0) - np.log1p(np.exp(-abs(x)))


def logit(p: Any) -> Any:
    return 2 * np.arctanh(2 * p - 1) if 0.25 < p < 0.75 else np.log(p / (1 - p))


def ndtr(x: Any) -> Any:
    return 0.5 * erfc(-x * math.sqrt(0.5))


def log_ndtr(x: Any) -> Any:
    if x > -1:
        return np.log1p(-ndtr(-x))
    if not x < -12:
        return np.log(ndtr(x))
    t, series = 1 / (x * x), type(x)(1)
    for k in range(27, 0, -2):  # the asymptotic series, since the tail itself may underflow
        series = 1 - k * t * series
    return -0.5 * x * x - _LOG_ROOT_TAU + np.log(series / -x)


def xlogy(x: Any, y: Any) -> Any:
    return 0.0 if x == 0 and y == y else x * np.log(y)


def xlog1py(x: Any, y: Any) -> Any:
    return 0.0 if x == 0 and y == y else x * np.log1p(y)


def entr(x: Any) -> Any:
    return -math.inf if x < 0 else 0.0 if x == 0 else -x * np.log(x)


def _log_of_ratio(x: Any, y: Any) -> Any:
    ratio = x / y
    if 0.5 < ratio < 2:
        return np.log1p((x - y) / y)
    return np.log(ratio) if 1e-30 < ratio < 1e30 else np.log(x) - np.log(y)


def rel_entr(x: Any, y: Any) -> Any:
    if x != x or y != y or (x > 0 and y > 0):
        return x * _log_of_ratio(x, y)
    return type(x)(0 if x == 0 and y >= 0 else math.inf)


def kl_div(x: Any, y: Any) -> Any:
    if x != x or y != y or (x > 0 and y > 0):
        return x * np.log(x / y) - x + y
    return y if x == 0 and y >= 0 else math.inf


def expm1(x: Any) -> Any:
    return np.expm1(x)


def log1p(x: Any) -> Any:
    return np.log1p(x)


def exp2(x: Any) -> Any:
    return np.exp2(x)


def exp10(x: Any) -> Any:
    return np.power(type(x)(10), x)


def cbrt(x: Any) -> Any:
    return np.cbrt(x)


def exprel(x: Any) -> Any:
    return 1.0 if x == 0 else x if x == math.inf else np.expm1(x) / x


def cosm1(x: Any) -> Any:
    return -2 * np.square(np.sin(0.5 * x))


def _box_cox(logarithm: Any, power: Any) -> Any:
    scaled = power * logarithm
    if scaled > 80:  # the exponential alone may overflow
        return np.sign(power) * np.exp(scaled - np.log(abs(power)))
    return logarithm if power == 0 or abs(scaled) < 1e-19 else np.expm1(scaled) / power


def boxcox(x: Any, power: Any) -> Any:
    return _box_cox(np.log(x), power)


def boxcox1p(x: Any, power: Any) -> Any:
    return _box_cox(np.log1p(x), power)


def _inverse_exponent(y: Any, power: Any) -> Any:
    scaled = power * y
    if scaled == math.inf:  # the product alone may overflow
        return (np.log(abs(power)) + np.log(abs(y))) / power
    return y if power == 0 or abs(scaled) < 1e-19 else np.log1p(scaled) / power


def inv_boxcox(y: Any, power: Any) -> Any:
    return np.exp(_inverse_exponent(y, power))


def inv_boxcox1p(y: Any, power: Any) -> Any:
    return np.expm1(_inverse_exponent(y, power))


def huber(delta: Any, r: Any) -> Any:
    if delta < 0:
        return type(r)(math.inf)
    return 0.5 * r * r if abs(r) <= delta else delta * fma(-0.5, delta, abs(r))


def pseudo_huber(delta: Any, r: Any) -> Any:
    if delta < 0 or delta == 0 or r == 0:
        return type(r)(math.inf if delta < 0 else 0)
    return delta * delta * np.expm1(0.5 * np.log1p(np.square(r / delta)))
