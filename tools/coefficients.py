"""Derive the math library's constants, and write `single.py` and `double.py`.

Run `python -m tools.coefficients` from the repository's root.
"""

import textwrap
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from mpmath import mp

from tools.minimax import fit, rounded

FOLDER = Path(__file__).parent.parent / "src" / "lanewise" / "library" / "math"
MODULES = {"single": np.float32, "double": np.float64}
WORKING_BITS = 320  # the normal equations square the condition number of the power basis

STIRLING_FROM = 8
ERFC_PIVOT = 3


class Polynomial(NamedTuple):
    """`target` on `interval`. The error times `weight` is the relative error of the result."""

    name: str
    meaning: str
    target: Callable[[Any], Any]
    weight: Callable[[Any], Any]
    interval: tuple[Any, Any]
    terms: int


def polynomials(single: bool) -> Iterator[Polynomial]:
    def pick(for_single: Any, for_double: Any) -> Any:
        return for_single if single else for_double

    # The margins cover reductions whose quotient is computed with a rounded constant.
    half_ln2, quarter_pi = mp.ln2 / 2 * 1.001, mp.pi / 4 * pick(1.02, 1.001)
    root2, sqrt = mp.sqrt(2), mp.sqrt
    largest_s = (root2 - 1) / (root2 + 1)

    yield Polynomial(
        "EXP",
        "exp(r) = 1 + r + r**2 * P(r)",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.exp(r),
        (-half_ln2, half_ln2),
        pick(5, 10),
    )
    yield Polynomial(
        "EXP2",
        "2**r = 1 + r * P(r)",
        lambda r: (2**r - 1) / r,
        lambda r: r / 2**r,
        (-0.5, 0.5),
        pick(6, 11),
    )
    yield Polynomial(
        "EXPM1",
        "exp(r) - 1 = r + r**2 * P(r)",
        lambda r: (mp.expm1(r) - r) / r**2,
        lambda r: r**2 / mp.expm1(r),
        (-half_ln2, half_ln2),
        pick(5, 11),
    )
    if single:
        yield Polynomial(
            "LOG",
            "log(1 + f) = f + f**2 * P(f)",
            lambda f: (mp.log1p(f) - f) / f**2,
            lambda f: f**2 / mp.log1p(f),
            (1 / root2 - 1, root2 - 1),
            9,
        )
    else:
        yield Polynomial(
            "LOG",
            "2 * atanh(s) = 2 * s + s**3 * P(s**2)",
            lambda z: 2 * (mp.atanh(sqrt(z)) / sqrt(z) - 1) / z,
            lambda z: z / 2,
            (0, largest_s**2),
            7,
        )
    yield Polynomial(
        "LOG_EXTENDED",
        "2 * atanh(u / 2) = u + u**3 * (TWELFTH + P(u**2))",
        lambda z: (
            (2 * mp.atanh(sqrt(z) / 2) / sqrt(z) - 1) / z - rounded(1 / mp.mpf(12), pick(24, 53))
        ),
        lambda z: z,
        (0, 4 * largest_s**2),
        pick(4, 8),
    )
    yield Polynomial(
        "SIN",
        "sin(r) = r + r**3 * P(r**2)",
        lambda z: (mp.sinc(sqrt(z)) - 1) / z,
        lambda z: z / mp.sinc(sqrt(z)),
        (0, quarter_pi**2),
        pick(3, 6),
    )
    yield Polynomial(
        "COS",
        "cos(r) = 1 + r**2 * P(r**2)",
        lambda z: (mp.cos(sqrt(z)) - 1) / z,
        lambda z: z / mp.cos(sqrt(z)),
        (0, quarter_pi**2),
        pick(4, 7),
    )
    yield Polynomial(
        "TAN",
        "tan(r) = r + r**3 * P(r**2)",
        lambda z: (mp.tan(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z * sqrt(z) / mp.tan(sqrt(z)),
        (0, quarter_pi**2),
        pick(7, 14),
    )
    yield Polynomial(
        "ASIN",
        "asin(s) = s + s**3 * P(s**2)",
        lambda z: (mp.asin(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z,
        (0, 0.25),
        pick(5, 12),
    )
    yield Polynomial(
        "ATAN",
        "atan(q) = q + q**3 * P(q**2)",
        lambda z: (mp.atan(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z,
        (0, 0.25),
        pick(5, 12),
    )
    yield Polynomial(
        "SINH",
        "sinh(x) = x + x**3 * P(x**2)",
        lambda z: (mp.sinh(sqrt(z)) / sqrt(z) - 1) / z,
        lambda z: z,
        (0, 1),
        pick(4, 7),
    )
    yield Polynomial(
        "CBRT",
        "cbrt(1 + f) = P(f), as the first guess of one Newton step",
        lambda f: mp.cbrt(1 + f),
        lambda f: 1 / mp.cbrt(1 + f),
        (1 / root2 - 1, root2 - 1),
        pick(4, 10),
    )
    yield Polynomial(
        "ERF",
        "erf(x) = x + x * P(x**2)",
        lambda z: mp.erf(sqrt(z)) / sqrt(z) - 1,
        lambda z: sqrt(z) / mp.erf(sqrt(z)),
        (0, 1),
        pick(7, 12),
    )
    yield Polynomial(
        "ERF_TAIL",
        "erf(1 + t) = 1 - exp(P(t))",
        lambda t: mp.log(mp.erfc(1 + t)),
        lambda t: mp.erfc(1 + t),
        (0, pick(3, 5)),
        pick(7, 17),
    )

    def scaled_erfc(t: Any) -> Any:
        a = ERFC_PIVOT * (1 + t) / (1 - t)
        return mp.erfc(a) * mp.exp(a * a) * (1 + 2 * a)

    last = mp.mpf(pick(10.5, 27.5))
    yield Polynomial(
        "ERFC",
        "erfc(a) * exp(a**2) * (1 + 2 * a) = 1 + P((a - ERFC_PIVOT) / (a + ERFC_PIVOT))",
        lambda t: scaled_erfc(t) - 1,
        lambda t: 1 / scaled_erfc(t),
        (-1, (last - ERFC_PIVOT) / (last + ERFC_PIVOT)),
        pick(10, 23),
    )

    def stirling(w: Any) -> Any:
        z = 1 / sqrt(w)
        return z * (mp.loggamma(z) - (z - 0.5) * mp.log(z) + z - mp.log(2 * mp.pi) / 2)

    yield Polynomial(
        "STIRLING",
        "lgamma(z) = (z - 1/2) * log(z) - z + log(2 * pi) / 2 + P(z**-2) / z",
        stirling,
        sqrt,
        (0, mp.mpf(STIRLING_FROM) ** -2),
        pick(3, 7),
    )
    for zero, name, terms in ((1, "ONE", pick(9, 19)), (2, "TWO", pick(7, 14))):
        yield Polynomial(
            f"LGAMMA_{name}",
            f"lgamma({zero} + t) = t * P(t)",
            lambda t, zero=zero: mp.loggamma(zero + t) / t,
            lambda t, zero=zero: t / mp.loggamma(zero + t),
            (-0.25, 0.25),
            terms,
        )
    yield Polynomial(
        "SINC",
        "sin(pi * r) / (pi * r) = 1 + r**2 * P(r**2)",
        lambda z: (mp.sincpi(sqrt(z)) - 1) / z,
        lambda z: z / mp.sincpi(sqrt(z)),
        (0, 0.25),
        pick(5, 9),
    )


def scalars(info: np.finfo[Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Groups of named numbers, each under its comment."""
    bits, single, two = info.nmant + 1, info.bits == 32, mp.mpf(2)

    def pieces(value: Any, *names: str, first: int = bits, rounding: str = "n") -> dict[str, Any]:
        head = rounded(value, first, rounding)
        return {names[0]: head} | (pieces(value - head, *names[1:]) if names[1:] else {})

    yield (
        "The format's landmarks.",
        {
            "ZERO": 0,
            "ONE": 1,
            "EPSILON": two**-info.nmant,
            "INTEGRAL": two**info.nmant,
            "MIN_NORMAL": two**info.minexp,
            "MIN_SUBNORMAL": two ** (info.minexp - info.nmant),
        },
    )
    yield (
        "Adding this rounds a small number to an integer, and leaves that in the low bits.",
        {"ROUNDER": 1.5 * two**info.nmant},
    )
    yield (
        "Real numbers. A _LO is what rounding left out of the name before it.",
        pieces(mp.ln2, "LN2", "LN2_LO")
        | pieces(1 / mp.ln2, "LOG2_E", "LOG2_E_LO")
        | pieces(1 / mp.ln10, "LOG10_E", "LOG10_E_LO")
        | pieces(mp.pi / 2, "HALF_PI", "HALF_PI_LO", "HALF_PI_LO_LO")
        | pieces((mp.log(2 * mp.pi) - 1) / 2, "STIRLING_OFFSET", "STIRLING_OFFSET_LO")
        | {"TWO_OVER_PI": 2 / mp.pi, "SQRT_HALF": mp.sqrt(0.5), "TWELFTH": 1 / mp.mpf(12)}
        | {"CBRT_2": mp.cbrt(2), "CBRT_4": mp.cbrt(4)},
    )
    yield (
        "log(2) again, with a head so short that its product with any exponent is exact.",
        pieces(mp.ln2, "LN2_HEAD", "LN2_TAIL", first=bits - info.nexp, rounding="d"),
    )
    yield (
        "exp overflows a little below the first, and exp / 2 a little below the second.",
        {"EXP_LIMIT": (info.maxexp + 0.25) * mp.ln2, "COSH_LIMIT": (info.maxexp + 1.25) * mp.ln2},
    )
    yield (
        "The square of a number between these is normal, with a mantissa's width to spare.",
        {
            "SQUARE_MIN": two ** (info.minexp // 2 + bits),
            "SQUARE_MAX": two ** (info.maxexp // 2 - 1),
        },
    )
    yield (
        "This and its inverse bring any other number's square into the normal range.",
        {"SQUARE_SCALE": two ** (info.maxexp // 2 + bits)},
    )
    yield (
        "Where the polynomials' intervals end.",
        {
            "TRIG_LIMIT": two ** (18 if single else 40),
            "ERF_LIMIT": 4 if single else 6,
            "ERFC_LIMIT": 10.5 if single else 27.5,
            "ERFC_PIVOT": ERFC_PIVOT,
            "STIRLING_FROM": STIRLING_FROM,
        },
    )


def two_over_pi_words(info: np.finfo[Any]) -> list[int]:
    """The bits of 2 / pi after one word of zeros, as far as the largest exponent reads."""
    count = info.maxexp // info.bits + 4
    with mp.workprec(info.bits * (count + 1)):
        number = int(mp.ldexp(2 / mp.pi, info.bits * (count - 1)))
    return [number >> info.bits * k & (1 << info.bits) - 1 for k in reversed(range(count))]


def exact_factorials(bits: int) -> list[Any]:
    found = [mp.mpf(1)]
    while (following := found[-1] * len(found)) == rounded(following, bits):
        found.append(following)
    return found


def module_text(cls: Any) -> str:
    """The source of the module of constants for one floating-point type."""
    info = np.finfo(cls)
    bits = info.nmant + 1

    def number(value: Any) -> str:
        return str(cls(float(rounded(value, bits)))).replace("e+", "e")

    def table(comment: str, name: str, items: list[str], kind: str = "Float") -> str:
        rows = textwrap.wrap(", ".join(items) + ",", 96, break_on_hyphens=False)
        body = "".join(f"    {row}\n" for row in rows)
        return f"# {comment}\n{name} = tuple(map({kind}, [\n{body}]))"

    parts = [
        f'"""Constants for `f{info.bits}`. Written by tools/coefficients.py; do not edit."""',
        "# fmt: off\nimport numpy as np",
        f"Float = np.float{info.bits}\nInt = np.int{info.bits}\nUnsigned = np.uint{info.bits}",
        f"WIDTH = {info.bits}\nMANTISSA = {info.nmant}\nBIAS = {info.maxexp - 1}",
        "INF = Float(np.inf)\nNAN = Float(np.nan)",
    ]
    with mp.workprec(WORKING_BITS):
        for comment, group in scalars(info):
            lines = [f"{name} = Float({number(value)})" for name, value in group.items()]
            parts.append("\n".join([f"# {comment}", *lines]))
        for p in polynomials(info.bits == 32):
            found, error = fit(p.target, p.weight, p.interval, p.terms, bits)
            comment = f"{p.meaning}\n# Relative error 2**{float(mp.log(error, 2)):.1f}."
            parts.append(table(comment, p.name, [number(c) for c in found]))
        factorials = [number(f) for f in exact_factorials(bits)]
    parts.append(table("The factorials that the format holds exactly.", "FACTORIALS", factorials))
    words = [f"0x{word:0{info.bits // 4}X}" for word in two_over_pi_words(info)]
    parts.append(
        table("The bits of 2 / pi, after one word of zeros.", "TWO_OVER_PI_BITS", words, "Unsigned")
    )
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    for module, cls in MODULES.items():
        (FOLDER / f"{module}.py").write_text(module_text(cls))
