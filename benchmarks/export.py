"""Exported kernels against the JIT's, on the same arrays in one process."""

import argparse
import ctypes
import math
import re
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from lanewise.export.library import export
from lanewise.launch.kernel import Kernel
from peers.lanewise import impl_lanewise, wide_lanewise
from workloads import EVERY, aligned

IMPLS = impl_lanewise.IMPLS | wide_lanewise.IMPLS
NAMES = [name for name in IMPLS if name not in ("scan", "sort")]  # those are not single kernels
SCALARS = {"int64_t": ctypes.c_int64, "float": ctypes.c_float, "double": ctypes.c_double}
LIMIT = 1.05


def launch_of(run: Callable[[], object]) -> tuple[Kernel, tuple[int, ...], tuple[Any, ...]]:
    """The kernel, shape and arguments that a workload launches."""
    seen = []

    def record(kernel: Kernel, shape: Any) -> Callable[..., None]:
        return lambda *args: seen.append((kernel, tuple(np.atleast_1d(shape).tolist()), args))

    with mock.patch.object(Kernel, "__getitem__", record):
        run()
    return seen[0]


def descriptor(array: np.ndarray) -> ctypes.Structure:
    words = [array.ctypes.data, *array.shape, *array.strides]
    fields = [(f"w{k}", ctypes.c_int64) for k in range(len(words))]
    return type("Descriptor", (ctypes.Structure,), {"_fields_": fields})(*words)


def exported(name: str, kernel: Kernel, values: tuple[Any, ...]) -> Callable[[], None]:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / f"{name}.py").write_text("from exported_kernel import run\n")
        with mock.patch.dict(sys.modules, exported_kernel=argparse.Namespace(run=kernel)):
            export(folder / f"{name}.py", folder, ["cpu"])
        function = ctypes.CDLL(str(folder / f"lib{name}.so"))[f"{name}_run"]
        (prototype,) = re.findall(r"_run\((.*?)\)", (folder / f"{name}.h").read_text(), re.S)
    arguments = [
        descriptor(value) if isinstance(value, np.ndarray) else SCALARS[text.split()[0]](value)
        for text, value in zip(prototype.split(","), values, strict=True)
    ]

    def run() -> None:
        if function(*arguments):
            raise RuntimeError(f"{name} failed")

    return run


def measure(name: str, seconds: float, annotations: bool) -> tuple[float, float, float]:
    """The least time of each side, and the median ratio of their turns."""
    kernel, shape, args = launch_of(IMPLS[name](aligned(EVERY[name].build()))[0])
    chosen = kernel if annotations else kernel.options(signatures=[args])
    sides = [lambda: kernel[shape](*args), exported(name, chosen, (*shape, *args))]
    arrays = [arg for arg in args if isinstance(arg, np.ndarray)]
    before, results = [array.copy() for array in arrays], []
    for side in sides:
        for array, first in zip(arrays, before, strict=True):
            array[...] = first
        side()
        results.append([a.view("f4" if a.dtype.names else a.dtype).copy() for a in arrays])
    for theirs, ours in zip(*results, strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-3, atol=1e-3)

    turns, end = [], time.perf_counter() + seconds
    while time.perf_counter() < end:
        turn = [0.0, 0.0]
        for k in (0, 1) if len(turns) % 2 else (1, 0):
            sides[k]()  # wakes this side's workers, while the other's stop spinning
            start = time.perf_counter()
            sides[k]()
            turn[k] = time.perf_counter() - start
        turns.append(turn)
    jit, ours = map(min, zip(*turns, strict=True))
    return jit, ours, statistics.median(b / a for a, b in turns)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--workloads", nargs="*", choices=NAMES, default=NAMES, metavar="NAME")
    add("--seconds", type=float, default=1.5, help="for each workload")
    add("--annotations", action="store_true", help="export without example arrays")
    options = parser.parse_args()
    print(f"{'':16}{'JIT, ms':>9}{'export':>9}{'ratio':>8}")
    ratios = []
    for name in options.workloads:
        jit, ours, ratio = measure(name, options.seconds, options.annotations)
        print(f"{name:16}{jit * 1e3:9.2f}{ours * 1e3:9.2f}{ratio:8.3f}", flush=True)
        ratios.append(ratio)
    mean = math.exp(statistics.mean(map(math.log, ratios)))
    print(f"geometric mean {mean:.3f}, worst {max(ratios):.3f}")
    return int(max(ratios) > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
