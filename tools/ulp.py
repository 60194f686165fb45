"""Measure the math library's errors, and print the table of `docs/math.md`.

Run `python -m tools.ulp [function ...]` from the repository's root.
"""

import argparse
import importlib
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from mpmath import mp

import lanewise as lw
from lanewise.library.math import FUNCTIONS
from tools.math_cases import CASES, arguments

REFERENCE_BITS = 128


def library_function(name: str) -> Callable[..., Any]:
    return getattr(importlib.import_module(f"lanewise.library.math.{FUNCTIONS[name]}"), name)


def _unary(function, out, x):
    i = lw.index()
    out[i] = function(x[i])


def _binary(function, out, x, y):
    i = lw.index()
    out[i] = function(x[i], y[i])


def evaluate(function: Callable[..., Any], *arrays: Any, math: str = "exact") -> Any:
    """`function` of each element, computed by a kernel."""
    out = np.empty_like(arrays[0])
    kernel = lw.kernel(_unary if len(arrays) == 1 else _binary).options(device="cpu", math=math)
    kernel[len(out)](function, out, *arrays)
    return out


def error(name: str, result: Any, *point: Any) -> float:
    """The error of one result, in units of the last place of the true value."""
    case, info = CASES[name], np.finfo(type(result))
    with np.errstate(all="ignore"):
        rough = float(case.rough(*(np.array([x], np.float64) for x in point))[0])
    if math.isnan(rough) or np.isnan(result):
        return 0.0 if math.isnan(rough) and np.isnan(result) else math.inf
    special = rough == 0 or not all(map(math.isfinite, (rough, *point))) or 0 in point
    with mp.workprec(REFERENCE_BITS):
        # mpmath has no signed zero, and is slow or fails far outside the range of a double.
        true = mp.mpf(rough) if special else case.exact(*(mp.mpf(float(x)) for x in point))
        beyond = mp.ldexp(1, info.maxexp)  # infinity counts as the number after the largest
        true, found = (max(-beyond, min(x, beyond)) for x in (true, mp.mpf(float(result))))
        size = min(
            max(abs(true), float(case.floor(*point)), float(info.smallest_normal)), beyond * 0.75
        )
        return float(mp.ldexp(abs(found - true), info.nmant + 1 - mp.frexp(size)[1]))


def suspects(name: str, results: Any, arrays: list[Any], count: int) -> Any:
    """The indices at which the results are farthest from NumPy's or C's in a wider type."""
    case, info = CASES[name], np.finfo(results.dtype)
    wide = np.float64 if info.bits == 32 else np.longdouble
    with np.errstate(all="ignore"):
        rough = case.rough(*(x.astype(wide) for x in arrays))
        narrow = rough.astype(info.dtype)
        size = np.maximum(np.abs(narrow), case.floor(*arrays)).astype(info.dtype)
        distance = np.abs(results - rough) / np.spacing(size)
    agree = ~np.isfinite(narrow) & ((results == narrow) | np.isnan(results) & np.isnan(narrow))
    return np.argsort(np.where(agree, 0, distance))[-count:]  # NaN sorts last


def worst(name: str, results: Any, arrays: list[Any], judged: int) -> tuple[float, tuple[Any, ...]]:
    """The largest error and its arguments, among the first `judged` and as many suspects."""
    chosen = {*range(min(judged, len(results))), *suspects(name, results, arrays, judged).tolist()}
    points = ((k, tuple(x[k] for x in arrays)) for k in chosen)
    return max(((error(name, results[k], *at), at) for k, at in points), key=lambda pair: pair[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(CASES), metavar="function")
    parser.add_argument("--points", type=int, default=4_000_000, help="how many to screen")
    parser.add_argument("--judged", type=int, default=5_000, help="how many suspects mpmath judges")
    options = parser.parse_args()
    print("| function | `f32` | at | `f64` | at |\n| --- | ---: | --- | ---: | --- |")
    for name in options.names:
        cells = [f"`{name}`"]
        for cls in (np.float32, np.float64):
            arrays = arguments(name, cls, options.points)
            results = evaluate(library_function(name), *arrays)
            largest, at = worst(name, results, arrays, options.judged)
            cells += [f"{largest:.2f}", ", ".join(map(str, at))]
        print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
