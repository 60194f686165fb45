"""Compare random kernels of array expressions with NumPy. A failure prints its seed and source."""

import argparse
import os
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

from tests.arrays.programs import generate
from tests.arrays.support import agree
from tests.harness import devices


def failure(program, device):
    """Describe how a program differs from NumPy. Empty if it does not."""
    try:
        agree(device, program.function(), *program.inputs.values(), rtol=0)
    except Exception as error:
        return f"{type(error).__name__}: {str(error).strip()[:600]}"
    return ""


def trial(device_name, seed):
    program, device = generate(seed), devices.resolve(device_name)
    if not (found := failure(program, device)):
        return ""
    for k in reversed(range(len(program.statements))):
        fewer = program._replace(statements=program.statements[:k] + program.statements[k + 1 :])
        if fewer.runs() and (still := failure(fewer, device)):
            program, found = fewer, still
    inputs = ", ".join(f"{name}: {a.dtype}{a.shape[1:]}" for name, a in program.inputs.items())
    return f"seed {seed}, with {inputs}\n{program.source()}{found}\n"


def main(argv=None):
    parser = argparse.ArgumentParser(prog="python -m tests.arrays", description=__doc__)
    parser.add_argument("--count", type=int, default=1000, help="how many kernels")
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's; the rest count up")
    parser.add_argument("--jobs", type=int, default=os.cpu_count() or 1, help="worker processes")
    parser.add_argument("--device", default="cpu", help=f"one of {', '.join(devices.ALL)}")
    args = parser.parse_args(argv)
    failed, seeds = 0, range(args.seed, args.seed + args.count)
    with ProcessPoolExecutor(args.jobs) as pool:
        for report in filter(None, pool.map(partial(trial, args.device), seeds)):
            print(report, flush=True)
            failed += 1
    print(f"{args.count - failed} agreed, {failed} failed")
    return int(failed > 0)


if __name__ == "__main__":
    sys.exit(main())
