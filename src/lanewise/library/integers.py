"""Functions on integers that can outgrow their type. A typed one wraps, and an `int` is checked."""

from typing import Any

import numpy as np

from lanewise.language.bits import cast
from lanewise.language.semantics import LIBRARY as __lw_semantics__


def power(base: Any, exponent: Any) -> Any:
    """Raise by repeated squaring, with no factor larger than the result."""
    result = base if exponent & 1 else type(base)(1)
    while exponent > 1:
        base, exponent = base * base, exponent >> 1
        if exponent & 1:
            result *= base
    return result


def gcd(a: Any, b: Any) -> Any:
    while b != 0:
        a, b = b, a % b
    return abs(a)


def lcm(a: Any, b: Any) -> Any:
    if a == 0 or b == 0:
        return type(a)(0)
    return abs(a // gcd(a, b)) * abs(b)


def isqrt(n: int) -> int:
    if n < 0:
        raise ValueError("isqrt() argument must be nonnegative")
    rest, root, bit = cast(n, np.uint64), np.uint64(0), np.uint64(1 << 62)
    while bit != 0:
        trial, root = root + bit, root >> 1
        if rest >= trial:
            rest, root = rest - trial, root + bit
        bit >>= 2
    return int(cast(root, np.uint32))


def perm(n: int, k: int | None = None) -> int:
    count = n if k is None else k
    if n < 0 or count < 0:
        raise ValueError("factorials are not defined for negative values")
    if count > n:
        return 0
    result = 1
    for factor in range(n, n - min(count, 128), -1):  # 128 in a row leave no bit of the low 64
        result *= factor
    return result


def factorial(n: int) -> int:
    return perm(n)


def comb(n: int, k: int) -> int:
    if n < 0 or k < 0:
        raise ValueError("comb() needs values of at least 0")
    result = int(k <= n)
    for step in range(1, min(k, n - k) + 1):
        common = gcd(result, step)
        rest, factor = result // common, (n - step + 1) // (step // common)
        if rest > (2**63 - 1) // factor:  # with checks off too, since the loop could be endless
            raise OverflowError("comb() does not fit in 64 bits")
        result = rest * factor
    return result


def round_integer(n: Any, digits: int) -> Any:
    scale = 10**-digits
    quotient, rest = divmod(int(n), scale)
    up = 2 * rest > scale or (2 * rest == scale and quotient & 1 == 1)
    whole = (quotient + up) * scale
    return whole if isinstance(n, int) else cast(whole, type(n))
