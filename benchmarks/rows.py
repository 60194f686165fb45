"""What a row expression costs: its time over that of the same loop written by hand."""

import argparse
import math
import statistics
import timeit
from functools import partial

import numpy as np

import lanewise as lw
from harness.contest import interleaved
from harness.processes import print_table

# So few that the arrays stay in the cache, where the code and not the memory sets the pace.
ELEMENTS = 40_000
WIDTHS = (3, 16, 100, 1000)


def add(a, b, out):
    i = lw.index()
    out[i] = a[i] + b[i]


def add_by_hand(a, b, out):
    i = lw.index()
    for k in range(a.shape[1]):
        out[i, k] = a[i, k] + b[i, k]


def in_place(a, _b, out):
    i = lw.index()
    out[i] += 0.5 * a[i]


def in_place_by_hand(a, _b, out):
    i = lw.index()
    for k in range(a.shape[1]):
        out[i, k] += 0.5 * a[i, k]


def where(a, b, out):
    i = lw.index()
    out[i] = np.where(a[i] > 0, a[i] * b[0], b[i])


def where_by_hand(a, b, out):
    i = lw.index()
    for k in range(a.shape[1]):
        x, y, z = a[i, k], b[0, k], b[i, k]
        out[i, k] = x * y if x > 0 else z


def named(a, b, out):
    i = lw.index()
    d = a[i] - b[i]
    out[i] = d * d


def named_by_hand(a, b, out):
    i = lw.index()
    for k in range(a.shape[1]):
        d = a[i, k] - b[i, k]
        out[i, k] = d * d


def total(a, _b, out):
    i = lw.index()
    out[i, 0] = a[i].sum()


def total_by_hand(a, _b, out):
    i, s = lw.index(), a.dtype.type(0)
    for k in range(a.shape[1]):
        s += a[i, k]
    out[i, 0] = s


def dot(a, b, out):
    i = lw.index()
    out[i, 0] = a[i] @ b[i]


def dot_by_hand(a, b, out):
    i, s = lw.index(), a.dtype.type(0)
    for k in range(a.shape[1]):
        s += a[i, k] * b[i, k]
    out[i, 0] = s


def distance(a, b, out):
    i = lw.index()
    d = a[i] - b[i]
    out[i, 0] = (d * d).sum()


def distance_by_hand(a, b, out):
    i, s = lw.index(), a.dtype.type(0)
    for k in range(a.shape[1]):
        d = a[i, k] - b[i, k]
        s += d * d
    out[i, 0] = s


def greatest(a, _b, out):
    i = lw.index()
    out[i, 0] = a[i].max()


def greatest_by_hand(a, _b, out):
    i = lw.index()
    best = a[i, 0]
    for k in range(a.shape[1]):
        best = np.maximum(best, a[i, k])
    out[i, 0] = best


def normalise(a, _b, out):
    i = lw.index()
    out[i] = a[i] / np.linalg.norm(a[i])


def normalise_by_hand(a, _b, out):
    i, s = lw.index(), a.dtype.type(0)
    for k in range(a.shape[1]):
        s += a[i, k] * a[i, k]
    s = math.sqrt(s)
    for k in range(a.shape[1]):
        out[i, k] = a[i, k] / s


def shared(a, _b, out):
    out[0] += a[lw.index()]


def shared_by_hand(a, _b, out):
    for k in range(a.shape[1]):
        out[0, k] += a[lw.index(), k]


EXPRESSIONS = (add, in_place, where, named, total, dot, distance, greatest, normalise, shared)


def ratio(expression, width: int, dtype: type, rounds: int) -> float:
    """The expression's least time over the loop's, once their results agree."""
    rng, shape = np.random.default_rng(1), (ELEMENTS // width, width)
    a, b, out = (rng.normal(size=shape).astype(dtype) for _ in range(3))
    runs, results = {}, []
    for function in (expression, globals()[f"{expression.__name__}_by_hand"]):
        out[...] = 0
        runs[function.__name__] = run = partial(lw.kernel(function)[len(a)], a, b, out)
        run()
        results.append(out.copy())
    np.testing.assert_allclose(*results, rtol=1e-3, atol=1e-3)
    samples = interleaved([*runs], lambda name: timeit.timeit(runs[name], number=5), rounds)
    first, second = map(min, samples.values())
    return first / second


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=50)
    parser.add_argument("--widths", type=int, nargs="+", default=WIDTHS)
    parser.add_argument("names", nargs="*", help="which expressions; by default, all")
    args = parser.parse_args()
    lw.set_threads(1)
    columns = [(width, dtype) for dtype in (np.float32, np.float64) for width in args.widths]
    ratios = {
        expression.__name__: [ratio(expression, *column, args.rounds) for column in columns]
        for expression in EXPRESSIONS
        if expression.__name__ in (args.names or [expression.__name__])
    }
    ratios["geomean"] = [*map(statistics.geometric_mean, zip(*ratios.values(), strict=True))]
    head = ["expression", *(f"f{np.finfo(dtype).bits} x {width}" for width, dtype in columns)]
    print_table([head, *([name, *(f"{r:.2f}" for r in row)] for name, row in ratios.items())])


if __name__ == "__main__":
    main()
