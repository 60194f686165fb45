"""Time Lanewise on an NVIDIA GPU against CUDA C, CUB, CuPy and numba-cuda. See README.md.

Each row has a process, so a fault or a hang loses that row alone. They all compile at once, and
then each has the GPU to itself in turn.
"""

import argparse
import json
import os
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import lanewise as lw
from harness import contest
from harness.contest import Contender, Results
from harness.processes import print_table
from workloads import WORKLOADS

# A size at which NumPy's reference is quick, and one that fills the GPU.
KERNELS = {
    "saxpy": (2**16, 2**26),
    "mandelbrot": (256, 8192),
    "black_scholes": (2**16, 2**26),
    "nbody": (1024, 2**17),
    "stencil2d": (256, 8192),
    "spmv_csr": (2**16, 2**21),
    "monte_carlo": (2**14, 2**22),
    "raytrace": (256, 4096),
    "matmul_tiled": (128, 4096),
    "reduce_sum": (2**16, 2**22),
    "histogram": (2**16, 2**24),
}
# Each is named for an algorithm and a type. "lambda" is a sum with a function of the user's own,
# and "pairs" a sort with u32 values.
ALGORITHMS = {
    "reduce_f32": 2**28,
    "lambda_f32": 2**28,
    "maximum_i64": 2**27,
    "scan_i32": 2**28,
    "scan_f32": 2**28,
    "scan_i64": 2**27,
    "select_i32": 2**28,
    "histogram_u8": 2**30 - 16,
    "histogram_f32": 2**28,
    "sort_u32": 2**28,
    "sort_f32": 2**28,
    "sort_i64": 2**27,
    "pairs_u32": 2**27,
}
SECTIONS = {"kernels": [*KERNELS], "algorithms": [*ALGORITHMS], "launch": ["launch"]}
SMALL_ALGORITHM = 2**20 + 3
ROUNDS = 5
TURN_SECONDS = 0.005  # work that is shorter is repeated for about this long between two events
LAUNCHES = 1000


def on_the_gpu(contender: Contender, repeats: int) -> float:
    device = lw.device("cuda")
    contender.reset()
    start = device.event()
    for _ in range(repeats):
        contender.run()
    return device.event().seconds_since(start) / repeats


def on_the_host(contender: Contender) -> float:
    """The cost of one of many launches that do next to nothing."""
    device, run = lw.device("cuda"), contender.run
    device.synchronize()
    start = time.perf_counter()
    for _ in range(LAUNCHES):
        run()
    device.synchronize()
    return (time.perf_counter() - start) / LAUNCHES


def medians(row: str, contenders: dict[str, Contender]) -> Results:
    once = row.startswith(("sort", "pairs"))  # a second run would find its keys sorted
    repeats = {
        name: 1 if once else max(round(TURN_SECONDS / on_the_gpu(contender, 1)), 1)
        for name, contender in contenders.items()
    }

    def turn(name: str) -> float:
        if row == "launch":
            return on_the_host(contenders[name])
        return on_the_gpu(contenders[name], repeats[name])

    samples = contest.interleaved([*contenders], turn, ROUNDS)
    return {name: statistics.median(times) for name, times in samples.items()}


def work(row: str) -> Iterator[Results]:
    """Gives the failures at a small size, which compiles everything, and then the times."""
    if row in ALGORITHMS:
        from harness.gpu_algorithms import makers

        name, small, large = row, SMALL_ALGORITHM, ALGORITHMS[row]
    else:
        from harness.gpu_kernels import makers

        name, sizes = (row, KERNELS[row]) if row in KERNELS else ("saxpy", (256, 256))
        small, large = map(WORKLOADS[name].build, sizes)
    passed, failures = contest.checked(makers(name, small, full=False))
    yield failures
    wanted = {peer: make for peer, make in makers(name, large, full=True).items() if peer in passed}
    passed, failures = contest.checked(wanted)
    yield failures | medians(row, passed)


def serve(row: str) -> None:
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # keep what a peer prints out of the protocol
    for results in work(row):
        print(json.dumps(results), file=replies, flush=True)
        sys.stdin.readline()


def reply(worker: Any, deadline: float) -> Results:
    if select.select([worker.stdout], [], [], max(deadline - time.monotonic(), 0))[0]:
        if line := worker.stdout.readline():
            return json.loads(line)
    complaint = "it ran out of time" if worker.poll() is None else "it ended early"
    worker.kill()
    return {"process": complaint}


def measure(rows: list[str], patience: float) -> dict[str, Results]:
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    start, command = time.monotonic(), [sys.executable, __file__, "--serve"]
    workers = {row: subprocess.Popen([*command, row], **pipes) for row in rows}
    try:
        results = {row: reply(worker, start + patience) for row, worker in workers.items()}
        print(f"compiled in {time.monotonic() - start:.0f} s", flush=True)
        for row, worker in workers.items():
            if "process" not in results[row]:
                print(file=worker.stdin, flush=True)
                results[row] |= reply(worker, time.monotonic() + patience / 4)
                worker.kill()
            print(
                f"{time.monotonic() - start:3.0f} s {row}: {contest.brief(results[row])}",
                flush=True,
            )
    finally:
        for worker in workers.values():
            worker.kill()
    return results


def report(results: dict[str, Results]) -> bool:
    """Whether every contender gave the right result."""
    failures = contest.failures(results)
    print(*failures, "", lw.device("cuda").description, sep="\n")
    if rows := {row: results[row] for row in KERNELS if row in results}:
        columns = ["cuda", "unchecked", "checked", "numba"]
        ratios = [(name, "cuda") for name in columns[1:]]
        print_table(contest.ratio_table("kernel, ms", rows, columns, ratios))
    if rows := {row: results[row] for row in ALGORITHMS if row in results}:
        ratios = [("lanewise", "cub"), ("lanewise", "cupy")]
        print_table(contest.ratio_table("algorithm, ms", rows, ["lanewise", "cub", "cupy"], ratios))
    if found := results.get("launch"):
        names = {"checked": "Lanewise", "numba": "numba-cuda", "cuda": "CuPy's RawKernel"}
        times = (f"{label} {contest.cell(found.get(name), 1e6)}" for name, label in names.items())
        share = contest.cell(contest.ratio(found, "checked", "numba"), 1)
        print(f"a launch, µs: {', '.join(times)}; Lanewise / numba-cuda {share}")
    return not failures


def main() -> int:
    every = [row for rows in SECTIONS.values() for row in rows]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=[*SECTIONS, *every], default=every)
    parser.add_argument("--patience", type=float, default=60, help="seconds to wait for compilers")
    parser.add_argument("--json", type=Path, help="where to write the times, in seconds")
    parser.add_argument("--serve", choices=every, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.serve:
        serve(options.serve)
        return 0
    try:
        lw.device("cuda")
    except lw.DeviceError as error:
        sys.exit(str(error))
    rows = [row for name in options.workloads for row in SECTIONS.get(name, [name])]
    results = measure([*dict.fromkeys(rows)], options.patience)
    if options.json:
        options.json.write_text(json.dumps(results, indent=1))
    return 0 if report(results) else 1


if __name__ == "__main__":
    sys.exit(main())
