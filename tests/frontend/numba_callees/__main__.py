"""Compare random scalar functions that have a Numba decorator with Numba itself."""

import argparse
import os
import sys
import traceback

from tests.frontend.numba_callees import programs
from tests.harness import devices


def main(argv=None):
    prog = "python -m tests.frontend.numba_callees"
    parser = argparse.ArgumentParser(prog=prog, description=__doc__)
    parser.add_argument("--count", type=int, default=100, help="how many functions")
    parser.add_argument("--seed", type=int, default=0, help="the first one's; the rest count up")
    parser.add_argument("--device", default="cpu", help=f"one of {', '.join(devices.ALL)}")
    args = parser.parse_args(argv)
    # Numba's optimiser may assume that a signed integer never overflows. Without it, each wraps.
    os.environ.setdefault("NUMBA_OPT", "0")
    failures, device = 0, devices.resolve(args.device)
    for seed in range(args.seed, args.seed + args.count):
        try:
            programs.check(seed, device)
        except Exception as error:
            failures += 1
            report = traceback.format_exception_only(error)
            print(f"seed {seed}\n", programs.text(seed), *report, sep="", flush=True)
    print(f"{args.count - failures} functions agreed, and {failures} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
