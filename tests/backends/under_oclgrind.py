"""`oclgrind --data-races python -m tests.backends.under_oclgrind PART...` runs and checks kernels.

A part is a family, an algorithm, or "race".
"""

import sys
import warnings

import numpy as np

import lanewise as lw
from tests.backends.extra_kernels import algorithms
from tests.backends.support import cases_of
from tests.harness import oracle

# A few tiles of each algorithm, the last of them partial.
ITEMS = 4500


def race(x):
    tile = lw.group.shared(64, lw.i32)
    t = lw.group.thread()
    tile[t] = x[t]
    x[t] = tile[63 - t]


def run_family(family, device):
    """One variant of each kernel, since a race does not depend on types."""
    for case in {case.function: case for case in reversed(cases_of(family))}.values():
        arguments = case.arguments()
        lw.kernel(device=device, **case.options)(case.function)[case.shape](*arguments)
        oracle.assert_same(arguments, case.expected(device.warp_size), case.name, case.ulps)


def main(parts):
    warnings.simplefilter("ignore", lw.KernelWarning)
    device = lw.device("opencl")
    assert "Oclgrind" in device.description, device.description
    for part in parts:
        if part == "race":
            kernel = lw.kernel(race, device=device, group=64, independent=True)
            kernel[64](np.arange(64, dtype=np.int32))
        elif part in algorithms(ITEMS):
            # They take one pass where groups may wait for each other, and several where not.
            for device.forward_progress in (False, True):
                algorithms(ITEMS)[part](device)
        else:
            run_family(part, device)
        print(part)


if __name__ == "__main__":
    main(sys.argv[1:])
