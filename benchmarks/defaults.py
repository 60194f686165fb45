"""What the defaults cost: exact math against fused, and an implicit atomic against NumPy's sum."""

import argparse
import statistics
import timeit
from collections.abc import Callable
from functools import partial

import numpy as np

import lanewise as lw
from harness.contest import interleaved
from harness.processes import print_table
from peers.lanewise import impl_lanewise, wide_lanewise
from workloads import EVERY, aligned

ROWS = [(300, 300), (2000, 2000), (100, 100_000), (100_000, 64), (1_000_000, 4)]


@lw.kernel
def sum_rows(a, s):
    i, j = lw.index2()
    s[i] += a[i, j]


def ratio_row(name: str, runs: dict[str, Callable[[], object]], rounds: int) -> list[str]:
    """The least time of each of two, and the first's over the second's."""
    samples = interleaved([*runs], lambda key: min(timeit.repeat(runs[key], number=1)), rounds)
    first, second = map(min, samples.values())
    return [name, f"{first * 1e3:.2f}", f"{second * 1e3:.2f}", f"{first / second:.2f}"]


def math_modes(rounds: int) -> None:
    rows = []
    for name, prepare in (impl_lanewise.IMPLS | wide_lanewise.IMPLS).items():
        if name in ("scan", "sort"):  # the library's algorithms have no such option
            continue
        inputs, runs = EVERY[name].build(), {}
        for impl_lanewise.OPTIONS["math"] in ("exact", "fused"):
            runs[impl_lanewise.OPTIONS["math"]] = prepare(aligned(inputs))[0]
        rows.append(ratio_row(name, runs, rounds))
    mean = statistics.geometric_mean(float(row[-1]) for row in rows)
    print_table(
        [["math", "exact, ms", "fused, ms", "ratio"], *rows, ["geomean", "", "", f"{mean:.2f}"]]
    )


def row_sums(rounds: int) -> None:
    rows = []
    for dtype in (np.float64, np.float32, np.int64):
        for shape in ROWS:
            a, sums = np.ones(shape, dtype), np.zeros(shape[0], dtype)
            runs = {"kernel": partial(sum_rows[shape], a, sums), "numpy": partial(a.sum, axis=1)}
            runs["kernel"]()
            assert (sums == shape[1]).all()
            rows.append(ratio_row(f"{a.dtype} {shape}", runs, rounds))
    print_table([["s[i] += a[i, j]", "Lanewise, ms", "a.sum(axis=1), ms", "ratio"], *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=8)
    rounds = parser.parse_args().rounds
    math_modes(rounds)
    row_sums(rounds)


if __name__ == "__main__":
    main()
