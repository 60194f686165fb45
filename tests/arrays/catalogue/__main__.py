"""Runs the catalogue's cases against NumPy, for many types, sizes and devices."""

import argparse
import itertools
import time

from tests.arrays.catalogue import cases, running
from tests.harness import devices

_BATCH = 6


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.arrays.catalogue", description=__doc__)
    parser.add_argument("--devices", type=devices.names_in, default="cpu")
    parser.add_argument("--topics", type=devices.names_in, default=",".join(cases.CASES))
    parser.add_argument("--types", type=devices.names_in, default="f8,f4,f2,c8,i8,i1,u1,?")
    parser.add_argument("--sizes", type=devices.names_in, default="37,5,0", help="of a vector")
    parser.add_argument("--matching", default="", help="text that a case must contain")
    parser.add_argument("--basic", action="store_true", help="only one case for each name")
    options = parser.parse_args()
    count = failed = 0
    rounds = itertools.product(options.devices, options.types, options.sizes, options.topics)
    for name, dtype, size, topic in rounds:
        listed = (cases.basic if options.basic else cases.every)(topic)
        chosen = [case for case in listed if options.matching in case]
        made, device = running.inputs(dtype, int(size)), devices.resolve(name)
        if topic in cases.REAL_ONLY and made["x"].dtype.kind == "c":
            continue
        count += len(chosen)
        for first in range(0, len(chosen), _BATCH):
            for case, error in running.failures(device, chosen[first : first + _BATCH], made):
                if "device has no doubles" in str(error):
                    count -= 1
                    continue
                failed += 1
                detail = "\n    ".join(str(error).strip().splitlines()[:4])
                print(f"{name} {dtype} {size}: {case}\n    {type(error).__name__}: {detail}")
    print(f"{failed} of {count} cases failed, in {time.process_time():.0f} s")
    raise SystemExit(failed > 0)


if __name__ == "__main__":
    main()
