"""The picture as a kernel. Neighbouring threads loop for anything from 3 to 600 rounds."""

import math
from typing import Any

import numpy as np

from lanewise.demo.scene import C_IMAG, C_REAL, ESCAPED, LIMIT, SAMPLES, SHADES, SPAN
from lanewise.language.annotations import Array2, Array3
from lanewise.language.threads import index2
from lanewise.launch.kernel import kernel
from lanewise.library.vectors import vec3


def shade(x: Any, y: Any) -> int:
    """Return the palette's row for the point x + iy."""
    count = 0
    while count < LIMIT and x * x + y * y < ESCAPED:
        x, y = x * x - y * y + C_REAL, 2 * x * y + C_IMAG
        count += 1
    rounds = count + 3 - math.log2(math.log2(max(x * x + y * y, ESCAPED)))
    return int(SHADES * math.sqrt(min(max(rounds / LIMIT, 0.0), 1.0)))


# The orbits are chaotic, so they match NumPy's only if every operation rounds as NumPy's does.
@kernel(math="exact", device="cpu")
def render(palette: Array2[np.float32], pixels: Array3[np.uint8]) -> None:
    row, column = index2()
    height, width, _ = pixels.shape
    step = np.float32(SPAN / width)
    total: vec3[np.float32] = vec3(0.0)
    for sample in range(SAMPLES):
        down, across = sample // 2 / 2 + 0.25, sample % 2 / 2 + 0.25
        x = (np.float32(column) + across - width / 2) * step
        y = (height / 2 - (np.float32(row) + down)) * step
        total += vec3(palette[shade(x, y)])
    pixels[row, column] = (total / SAMPLES + 0.5).astype(np.uint8)
