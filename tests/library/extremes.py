"""Applies many functions to a type's extreme values in one kernel, and compares with Python."""

import itertools
import math

import ml_dtypes
import numpy as np

import lanewise as lw
from tests.language.support import HEADER, load

WEAK = {float: np.float64, complex: np.complex128}
# These cross zero by cancellation, so there the error of any library is absolute.
_CANCELLING = ("logaddexp", "lgamma")


def reals(cls, few=False):
    info = ml_dtypes.finfo(cls)
    least, eps, most = float(info.smallest_subnormal), float(info.eps), float(info.max)
    sizes = [0, least, 0.5, 1, 3, math.log(most) + 0.25, most, math.inf]
    if not few:
        sizes += [3 * least, float(info.smallest_normal), eps, 1 - eps / 2, 1 + eps, 2, 2.5, 100]
        sizes += [0.5 / eps + 0.5, 1 / eps + 1, 2 / eps, math.sqrt(most), most / 2]
    return [math.nan, *sizes, *(-float(size) for size in sizes)]


def extremes(cls, arity):
    """A column for each operand, which together hold every combination."""
    stored = WEAK.get(cls, cls)
    if np.dtype(stored).kind == "c":
        values = [complex(*pair) for pair in itertools.product(reals(stored, True), repeat=2)]
    elif np.dtype(stored).kind in "iu":
        values = [np.iinfo(cls).min, np.iinfo(cls).min + 1, 0, 1, 2, np.iinfo(cls).max]
    else:
        values = reals(stored)
    return [
        np.array(column, stored)
        for column in zip(*itertools.product(values, repeat=arity), strict=True)
    ]


def _agrees(got, expected, ulps, least_size):
    """Within `ulps` of the result's own size. With none, a zero's sign must match too."""
    info = ml_dtypes.finfo(type(expected))
    got, expected = complex(got), complex(expected)
    parts = [(got.real, expected.real), (got.imag, expected.imag)]
    size = max([least_size, *(abs(part) for _, part in parts if math.isfinite(part))])
    slack = ulps * max(size * float(info.eps), float(info.smallest_subnormal))
    return all(
        (repr(found) == repr(wanted))
        or (ulps and math.isfinite(wanted) and abs(found - wanted) <= slack)
        for found, wanted in parts
    )


def disagreements(device, cls, columns, expressions):
    """`expressions` of `x` and `y` map to a tolerance. Where Python raises, nothing is asked."""
    names = "xy"[: len(columns)]
    body = "".join(f"    out[{k}, i] = {text}\n" for k, text in enumerate(expressions))
    loads = "".join(f"    {name} = cls({name}s[i])\n" for name in names)
    heading = f"def kernel(cls, out, {'s, '.join(names)}s):\n    i = lw.index()\n"
    module = load(f"{HEADER}import cmath\n{heading}{loads}{body}")
    out = np.zeros((len(expressions), len(columns[0])), np.complex128)
    lw.kernel(module.kernel, device=device)[out.shape[1]](cls, out, *columns)
    rows, found = [[*map(cls, row)] for row in zip(*columns, strict=True)], {}
    for (text, ulps), results in zip(expressions.items(), out, strict=True):
        function = eval(f"lambda {', '.join(names)}: {text}", vars(module))
        for row, got in zip(rows, results, strict=True):
            try:
                with np.errstate(all="ignore"):
                    expected = function(*row)
                    if cls is np.float32 and type(expected) is float:
                        expected = cls(expected)
            except (ArithmeticError, ValueError):
                continue
            if isinstance(expected, complex) and np.dtype(cls).kind != "c":
                continue
            if isinstance(expected, int | np.integer | np.bool_):
                expected = float(expected)
            if not _agrees(got, expected, ulps, any(name in text for name in _CANCELLING)):
                found.setdefault(text, []).append((*row, got, expected))
    return {text: (len(wrong), wrong[:: len(wrong) // 4 + 1]) for text, wrong in found.items()}
