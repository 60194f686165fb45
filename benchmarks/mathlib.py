"""Time the math library against glibc's libmvec and NumPy, in cache and on one thread.

Needs GCC and glibc 2.35 or later on x86-64. libmvec is timed at 256 and 512 bits, where the CPU has
them, and the faster counts. Contestants take turns, and each keeps its best time.
"""

import argparse
import ctypes
import functools
import math
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np

import lanewise as lw
from harness.processes import HERE

# Each function, its NumPy ufunc, and the range of each argument.
FUNCTIONS = {
    "exp": (math.exp, np.exp, [(-20, 20)]),
    "log": (math.log, np.log, [(0.01, 1000)]),
    "sin": (math.sin, np.sin, [(-100, 100)]),
    "cos": (math.cos, np.cos, [(-100, 100)]),
    "tanh": (math.tanh, np.tanh, [(-5, 5)]),
    "pow": (math.pow, np.power, [(0.1, 10), (-5, 5)]),
}
ARRAY_BYTES = 128 * 1024  # three fit the L2 cache, and a call's overhead is a few percent
CALLS_PER_TURN = 5


@lw.kernel(math="fused")
def unary(function, out, x):
    i = lw.index()
    out[i] = function(x[i])


@lw.kernel(math="fused")
def binary(function, out, x, y):
    i = lw.index()
    out[i] = function(x[i], y[i])


def build_libmvec(folder, bits):
    """Link apart from compiling: with -ffast-math, linking would flush the process's subnormals."""
    source, stem = HERE / "harness/mathlib.c", Path(folder) / f"mvec{bits}"
    flags = ["-O3", "-ffast-math", "-march=native", f"-mprefer-vector-width={bits}", "-fPIC"]
    subprocess.run(["gcc", *flags, "-c", source, "-o", f"{stem}.o"], check=True)
    subprocess.run(["gcc", "-shared", f"{stem}.o", "-o", f"{stem}.so", "-lmvec", "-lm"], check=True)
    symbols = subprocess.check_output(["nm", "-u", f"{stem}.o"], text=True).split()
    for name in (name + suffix for name in FUNCTIONS for suffix in ("", "f")):
        if not any(s.startswith("_ZGV") and s.endswith(f"_{name}") for s in symbols):
            raise SystemExit(f"GCC did not call libmvec for {name}")
    return ctypes.CDLL(f"{stem}.so")


def aligned(dtype):
    raw = np.empty(ARRAY_BYTES + 64, np.uint8)
    return raw[-raw.ctypes.data % 64 :][:ARRAY_BYTES].view(dtype)


def contestants(name, dtype, libraries):
    """Lanewise's, NumPy's and libmvec's calls on the same arrays, checked against each other."""
    function, ufunc, ranges = FUNCTIONS[name]
    rng = np.random.default_rng(0)
    out, *inputs = (aligned(dtype) for _ in range(1 + len(ranges)))
    for array, (low, high) in zip(inputs, ranges, strict=True):
        array[:] = rng.uniform(low, high, len(array))
    kernel = unary if len(inputs) == 1 else binary
    raw = [ctypes.c_void_p(a.ctypes.data) for a in (out, inputs[0], inputs[-1])]
    calls = [
        functools.partial(kernel[len(out)], function, out, *inputs),
        functools.partial(ufunc, *inputs, out),
        *(
            functools.partial(library[f"{name}_{out.dtype}"], *raw, ctypes.c_long(len(out)))
            for library in libraries
        ),
    ]
    for call in calls:
        out[:] = np.nan
        call()
        np.testing.assert_allclose(out, ufunc(*inputs), rtol=8 * np.finfo(dtype).eps)
    return calls, len(out)


def best_times(calls, turns):
    best = [math.inf] * len(calls)
    for _ in range(turns):
        for k, call in enumerate(calls):
            start = time.perf_counter()
            for _ in range(CALLS_PER_TURN):
                call()
            best[k] = min(best[k], (time.perf_counter() - start) / CALLS_PER_TURN)
    return best


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--turns", type=int, default=300)
    options = parser.parse_args()
    lw.set_threads(1)
    with tempfile.TemporaryDirectory() as folder:
        libraries = [build_libmvec(folder, bits) for bits in (256, 512)]
    print("| function | type | Lanewise, ns | libmvec, ns | NumPy, ns | / libmvec | / NumPy |")
    print("| --- | --- | ---: | ---: | ---: | ---: | ---: |")
    ratios = []
    for dtype in (np.float32, np.float64):
        for name in FUNCTIONS:
            calls, count = contestants(name, dtype, libraries)
            ours, numpy, *mvec = (1e9 * t / count for t in best_times(calls, options.turns))
            ratios.append((ours / min(mvec), ours / numpy))
            cells = [f"{t:.3f}" for t in (ours, min(mvec), numpy)] + [
                f"{r:.2f}" for r in ratios[-1]
            ]
            print(f"| `{name}` | `f{np.finfo(dtype).bits}` | {' | '.join(cells)} |", flush=True)
    to_mvec, to_numpy = zip(*ratios, strict=True)
    print(f"\nGeometric mean against libmvec: {statistics.geometric_mean(to_mvec):.2f}")
    print(f"Worst against NumPy: {max(to_numpy):.2f}")


if __name__ == "__main__":
    main()
