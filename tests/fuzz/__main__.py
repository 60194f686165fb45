"""Compare random kernels with plain Python. A failure prints its seed and a shrunk kernel."""

import argparse
import os
import sys

import lanewise as lw
from tests.fuzz import schedules
from tests.fuzz.campaign import campaign
from tests.fuzz.conflict_program import generate_conflicts
from tests.fuzz.group_program import generate_groups
from tests.fuzz.overflows import generate_overflows
from tests.fuzz.patterns import generate_patterns
from tests.fuzz.program import generate
from tests.harness import devices


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m tests.fuzz", description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="how many kernels")
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's; the rest count up")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="worker processes")
    modes = parser.add_mutually_exclusive_group()
    for flag, make, about in (
        ("--groups", generate_groups, "with groups, warps and atomics"),
        ("--patterns", generate_patterns, "windows, channels, rows and trees"),
        ("--overflows", generate_overflows, "ints past 64 bits, and stores that may not fit"),
        ("--conflicts", generate_conflicts, "threads that share elements, or nearly do"),
    ):
        modes.add_argument(flag, dest="make", action="store_const", const=make, help=about)
    parser.add_argument("--device", default="cpu", help=f"one of {', '.join(devices.ALL)}")
    parser.add_argument("--schedules", action="store_true", help="try every one, on the CPU")
    parser.add_argument("--shrink", type=float, default=30, help="seconds to spend on a failure")
    parser.add_argument("--show", action="store_true", help="print the kernels and run nothing")
    args = parser.parse_args(argv)
    seeds = range(args.seed, args.seed + args.count)
    make = args.make or generate
    try:
        traits = devices.traits(devices.resolve(args.device))
    except lw.DeviceError as error:
        parser.error(str(error))
    if args.show:
        print(*(make(seed, traits) for seed in seeds), sep="\n")
        return 0
    if args.schedules:
        os.environ[schedules.EVERY] = "1"
    results = campaign(
        seeds, args.device, args.jobs, args.shrink, lambda report: print(report, flush=True), make
    )
    print(results)
    return 1 if results.failures or not results.agreed else 0


if __name__ == "__main__":
    sys.exit(main())
