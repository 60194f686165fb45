"""Renders the picture both ways, saves it, and reports what was measured."""

import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from lanewise.demo import baseline, julia, png, scene
from lanewise.devices.registry import device
from lanewise.support.atomic_files import write_output

# The two sides' logarithms differ in their last bits, which can move a level of 255 by one.
TOLERANCE = 1
LAUNCHES = 3


def _seconds(action: Callable[..., None], *arguments: object) -> float:
    start = time.perf_counter()
    action(*arguments)
    return time.perf_counter() - start


def run(output: Path, width: int) -> int:
    """Run the demo, and return the exit status."""
    height, palette = round(width * scene.ASPECT), scene.palette()
    pixels, expected = np.zeros((2, height, width, 3), np.uint8)
    launch = julia.render[height, width]
    first = _seconds(launch, palette, pixels)
    seconds = min(_seconds(launch, palette, pixels) for _ in range(LAUNCHES))
    write_output(output, png.encode(pixels))
    lanes = julia.render.compile(palette, pixels)._compilation.artefact.lanes
    threads = device("cpu").compute_units
    print(f"Saved {output}: a Julia set, {width} x {height}, {scene.SAMPLES} samples a pixel")
    print(
        f"Lanewise {seconds * 1e3:9.1f} ms  on {lanes} lanes x {threads} thread"
        f"{'s' * (threads > 1)} (first launch, with start-up: {first * 1e3:.0f} ms)",
        flush=True,
    )
    numpy_seconds = _seconds(baseline.render, palette, expected)
    print(f"NumPy    {numpy_seconds * 1e3:9.1f} ms  on 1 thread")
    difference = np.abs(pixels.astype(np.int16) - expected).max(axis=2)
    if wrong := np.count_nonzero(difference > TOLERANCE):
        print(f"lanewise: error: {wrong} pixels differ from NumPy's", file=sys.stderr)
        return 1
    print(
        f"Speed-up {numpy_seconds / seconds:9.1f} x   "
        f"and every pixel agrees with NumPy's to within {TOLERANCE} of 255"
    )
    return 0
