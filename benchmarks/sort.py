"""Time `lw.algorithms.sort` against NumPy's in-place sort, for each type of key."""

import argparse
import time
from collections.abc import Callable

import numpy as np

import lanewise as lw
from harness.contest import interleaved
from harness.processes import print_table

TYPES = ["u1", "i2", "f2", "i4", "u4", "f4", "i8", "u8", "f8"]
SORTS: dict[str, Callable[[np.ndarray], None]] = {
    "lanewise": lw.algorithms.sort,
    "numpy": np.ndarray.sort,
}


def random_keys(dtype: np.dtype, count: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    if dtype.kind == "f":
        return rng.standard_normal(count).astype(dtype)
    return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, count, dtype, endpoint=True)


def ratio(keys: np.ndarray, rounds: int) -> float:
    work, expected = keys.copy(), np.sort(keys)

    def turn(name: str) -> float:
        work[:] = keys
        start = time.perf_counter()
        SORTS[name](work)
        seconds = time.perf_counter() - start
        assert np.array_equal(work, expected)
        return seconds

    ours, theirs = map(min, interleaved([*SORTS], turn, rounds).values())
    return ours / theirs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--counts", type=int, nargs="+", default=[10_000, 1_000_000])
    parser.add_argument("--threads", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--rounds", type=int, default=10)
    options, rows = parser.parse_args(), []
    for threads in options.threads:
        lw.set_threads(threads)
        for count in options.counts:
            found = (ratio(random_keys(np.dtype(t), count), options.rounds) for t in TYPES)
            rows.append([f"{count:,}", str(threads), *(f"{value:.2f}" for value in found)])
    print_table([["keys", "threads", *(np.dtype(t).name for t in TYPES)], *rows])


if __name__ == "__main__":
    main()
