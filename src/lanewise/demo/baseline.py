"""The same picture in NumPy, written for speed.

It works in `float32` and in place, on bands that fit in the cache, and drops the points that have
escaped, so it does no more arithmetic than the kernel.
"""

import numpy as np
from numpy.typing import NDArray

from lanewise.demo.scene import C_IMAG, C_REAL, ESCAPED, LIMIT, SAMPLES, SHADES, SPAN

Floats = NDArray[np.float32]

BAND_POINTS = 1 << 17
# Dropping points copies every array, so it waits until this share of them has escaped.
DROP_SHARE = 0.25


def _shades(x: Floats, y: Floats) -> NDArray[np.intp]:
    counts, last = np.full(x.size, LIMIT, np.float32), np.full(x.size, ESCAPED, np.float32)
    places, idle = np.arange(x.size), 0
    for count in range(LIMIT + 1):
        xx, yy = x * x, y * y
        square = xx + yy
        (gone,) = (square >= ESCAPED).nonzero()
        counts[places[gone]], last[places[gone]] = count, square[gone]
        y *= x
        y += y
        y += C_IMAG
        xx -= yy
        xx += C_REAL
        x = xx
        x[gone] = np.nan  # which never escapes again
        idle += gone.size
        if idle == x.size:
            break
        if idle > DROP_SHARE * x.size:
            (kept,) = (x == x).nonzero()
            x, y, places, idle = x[kept], y[kept], places[kept], 0
    rounds = counts + 3 - np.log2(np.log2(last))
    shades: NDArray[np.intp] = (SHADES * np.sqrt(np.clip(rounds / LIMIT, 0, 1))).astype(np.intp)
    return shades


def render(palette: Floats, pixels: NDArray[np.uint8]) -> None:
    height, width, _ = pixels.shape
    step = np.float32(SPAN / width)
    sample = np.arange(SAMPLES, dtype=np.float32)[:, None, None]
    down, across = sample // 2 / 2 + 0.25, sample % 2 / 2 + 0.25
    x = (np.arange(width, dtype=np.float32) + across - width / 2) * step
    y = (height / 2 - (np.arange(height, dtype=np.float32)[:, None] + down)) * step
    rows = max(BAND_POINTS // x.size, 1)
    for top in range(0, height, rows):
        xs, ys = np.broadcast_arrays(x, y[:, top : top + rows])
        shades = _shades(xs.flatten(), ys.flatten()).reshape(xs.shape)
        pixels[top : top + rows] = palette.take(shades, axis=0).mean(axis=0) + 0.5
