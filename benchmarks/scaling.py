"""saxpy from 100 to 100 million elements: Lanewise against NumPy, and Numba serial and parallel.

The exit status is 1 if Lanewise is the slower at some size, or does not scale linearly.
"""

import argparse
import json
import random
import sys
import tempfile
import time
import timeit
from pathlib import Path

import numpy as np

from harness.processes import (
    DEFAULT_ENV,
    LANEWISE,
    SETTLE_SECONDS,
    Worker,
    print_table,
    select_peers,
)
from harness.worker import TURN_SECONDS, serve
from workloads import zeros

SIZES = [lead * 10**power for power in range(2, 9) for lead in (1, 3)][:-1]
# Some hosts' caches hold much of the sizes above. This one takes 12 GB, so Lanewise runs it alone.
HUGE = 10**9
SLACK = 0.3e-6  # seconds by which a launch may cost more than a peer's call
GROWTH = 11  # ten times the work may take this many times as long, past the caches
BATCH_SECONDS = 2e-4  # short calls are timed in batches this long, which hides the clock's cost
CALLS = {
    "lanewise": "saxpy[n](2.5, x, y, out)",
    "numpy": "add(multiply(a, x, out), y, out)",
    "numba serial": "serial(a, x, y, out)",
    "numba parallel": "saxpy(a, x, y, out)",
}

Times = dict[int, dict[str, float]]  # seconds, by size and then by contender


class Server:
    """Lanewise's process, or that of all the others."""

    def __init__(self, impl: Path) -> None:
        if impl.stem == "impl_lanewise":
            from peers.lanewise.impl_lanewise import saxpy

            self.contenders, self.names = ["lanewise"], {"saxpy": saxpy}
        else:
            import numba

            from peers.numba.impl_numba import OPTIONS, saxpy

            self.contenders = [name for name in CALLS if name != "lanewise"]
            self.names = {"saxpy": saxpy, "serial": numba.njit(saxpy.py_func, **OPTIONS)}
        self.timers: dict[str, tuple[timeit.Timer, int]] = {}

    def prepare(self, size: str) -> list[str]:
        """Check each contender's result, and give their names."""
        self.timers.clear()
        n = int(size)
        x, y, out = zeros(n), zeros(n), zeros(n)
        for column in range(4):  # whole numbers, so that the result is exact
            x[column::4], y[column::4] = 2 * column, 1
        names = self.names | {"n": n, "a": np.float32(2.5), "x": x, "y": y, "out": out}
        names |= {"add": np.add, "multiply": np.multiply}
        for contender in self.contenders:
            timer = timeit.Timer(CALLS[contender], globals=names)
            out.fill(0)
            timer.timeit(1)
            if not (out.reshape(-1, 4) == np.float32([1, 6, 11, 16])).all():
                sys.exit(f"{contender} gives a wrong result for {n} elements")
            self.timers[contender] = timer, 1 + int(BATCH_SECONDS / min(timer.repeat(2, 1)))
        return self.contenders

    def turn(self, contender: str) -> float:
        timer, batch = self.timers[contender]
        samples: list[float] = []
        while sum(samples) < TURN_SECONDS:
            samples.append(timer.timeit(batch))
        return min(samples) / batch


def measure(workers: list[Worker], n: int, rounds: int) -> dict[str, float]:
    entries = [(name, worker) for worker in workers for name in worker.ask("prepare", str(n))]
    best = dict.fromkeys(CALLS, float("inf"))
    for _ in range(rounds):
        for name, worker in random.sample(entries, len(entries)):
            time.sleep(SETTLE_SECONDS)
            best[name] = min(best[name], worker.ask("turn", name))
    return best


def report(times: Times, noise: float, cache_bytes: float) -> bool:
    """Print the tables; return whether both conditions hold."""
    rows, slower = [["elements", *(f"{name}, us" for name in CALLS), "ratio", "holds"]], []
    for n, found in times.items():
        if n == HUGE:
            continue
        ours = found["lanewise"]
        theirs = min(seconds for name, seconds in found.items() if name != "lanewise")
        if late := ours > theirs * (1 + noise) + SLACK:
            slower.append(f"{n:,}")
        cells = (f"{found[name] * 1e6:.2f}" for name in CALLS)
        rows.append([f"{n:,}", *cells, f"{ours / theirs:.2f}", "NO" if late else "yes"])
    print_table(rows)
    verdict = f"NO, at {'; '.join(slower)}" if slower else "yes"
    print(f"Never slower than a peer, beyond {noise:.0%} and {SLACK * 1e6:.1f} us: {verdict}")
    pairs = [(n, 10 * n) for n in times if 12 * n > cache_bytes and 10 * n in times]
    growths = [times[large]["lanewise"] / times[small]["lanewise"] for small, large in pairs]
    for (small, large), growth in zip(pairs, growths, strict=True):
        verdict = "yes" if growth <= GROWTH else "NO"
        print(
            f"{small:,} to {large:,} takes {growth:.1f} times as long; at most {GROWTH}: {verdict}"
        )
    if not pairs:
        print("No two sizes a factor of ten apart are past the caches, so growth is not judged")
    return not slower and all(growth <= GROWTH for growth in growths)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--env", type=Path, default=DEFAULT_ENV, help="the directory given to setup.sh")
    add("--largest", type=float, default=SIZES[-1], help="elements; each takes 24 bytes in all")
    add("--huge", action="store_true", help=f"judge growth up to {HUGE:,} elements too")
    add("--rounds", type=int, default=8, help="interleaved rounds at each size")
    add("--noise", type=float, default=0.05, help="the share by which equal times may differ")
    add("--cache", type=float, default=64, help="megabytes beyond which data is past the caches")
    add("--json", type=Path, help="write the times, in seconds, to this file")
    args = parser.parse_args()
    if args.rounds < 1 or args.largest < SIZES[0]:
        parser.error(f"--rounds must be at least 1, and --largest at least {SIZES[0]}")

    peers = select_peers(args.env, ["numba_fast"], [LANEWISE])
    with tempfile.TemporaryDirectory() as folder:
        workers = [Worker(peer, Path(folder), [__file__, "--serve"]) for peer in peers]
        times = {n: measure(workers, n, args.rounds) for n in SIZES if n <= args.largest}
        if args.huge:
            times[HUGE] = measure(workers[-1:], HUGE, args.rounds)
        for worker in workers:
            worker.close()
    holds = report(times, args.noise, args.cache * 1e6)
    if args.json:
        args.json.write_text(json.dumps({"seconds": times, "holds": holds}, indent=1) + "\n")
    return int(not holds)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--serve"]:
        serve(lambda: Server(Path(sys.argv[2])))
    else:
        sys.exit(main())
