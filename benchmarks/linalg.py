"""Time `np.linalg` in a kernel, one matrix a thread, against NumPy's call on the whole stack.

Both run on one thread. They take turns, and each keeps its best time.
"""

import argparse
import functools
import time

import numpy as np

import lanewise as lw
from mathlib import best_times

COUNT = 4096  # matrices; a stack of the small ones fits the L2 cache


def solve(a, b):
    return (np.linalg.solve(a, b),)


def inv(a):
    return (np.linalg.inv(a),)


def det(a):
    return (np.linalg.det(a),)


def cholesky(a):
    return (np.linalg.cholesky(a),)


def matmul(a, b):
    return (a @ b,)


# Each function, the size of its matrices, and the number of columns in a second operand.
CASES = {
    "svd": (np.linalg.svd, 3, 0),
    "solve": (solve, 6, 1),
    "eigh": (np.linalg.eigh, 3, 0),
    "qr": (np.linalg.qr, 3, 0),
    "det": (det, 3, 0),
    "inv": (inv, 4, 0),
    "cholesky": (cholesky, 6, 0),
    "matmul": (matmul, 4, 4),
    "large_svd": (np.linalg.svd, 8, 0),
    "large_solve": (solve, 16, 1),
}


@lw.kernel
def each(function, inputs, outputs):
    i = lw.index()
    for out, result in zip(outputs, function(*(a[i] for a in inputs)), strict=True):
        out[i] = result


def measure(name, dtype, turns):
    """The seconds to compile, then Lanewise's and NumPy's for each matrix."""
    function, size, columns = CASES[name]
    rng = np.random.default_rng(0)
    a = rng.normal(size=(COUNT, size, size))
    if name in ("eigh", "cholesky"):
        a = a @ a.mT + np.eye(size)
    inputs = (a, rng.normal(size=(COUNT, size, columns)))[: 1 + bool(columns)]
    inputs = tuple(array.astype(dtype) for array in inputs)
    expected = function(*inputs)
    outputs = tuple(np.empty_like(array, order="C") for array in expected)
    ours = functools.partial(each[COUNT], function, inputs, outputs)
    start = time.perf_counter()
    ours()
    first = time.perf_counter() - start
    for got, wanted in zip(outputs, expected, strict=True):  # vectors may differ in sign
        errors = np.abs(abs(got) - abs(wanted)).reshape(COUNT, -1).max(axis=1)
        assert np.quantile(errors, 0.9) < 1000 * np.finfo(dtype).eps, name
    times = best_times([ours, functools.partial(function, *inputs)], turns)
    return first, *(seconds / COUNT for seconds in times)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=[*CASES])
    parser.add_argument("--types", nargs="+", choices=["f32", "f64"], default=["f64", "f32"])
    parser.add_argument("--turns", type=int, default=5)
    options = parser.parse_args()
    lw.set_threads(1)
    print("| function | size | type | Lanewise, ns | NumPy, ns | ratio | first launch, s |")
    print("| --- | ---: | --- | ---: | ---: | ---: | ---: |")
    for kind in options.types:
        for name in options.cases:
            first, ours, numpy = measure(name, getattr(lw, kind), options.turns)
            case = f"`{name.removeprefix('large_')}` | {CASES[name][1]} | `{kind}`"
            times = f"{1e9 * ours:.1f} | {1e9 * numpy:.0f} | {ours / numpy:.3f} | {first:.1f}"
            print(f"| {case} | {times} |", flush=True)


if __name__ == "__main__":
    main()
