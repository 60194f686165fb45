"""What the picture shows: the Julia set of z*z + C, coloured by how soon each point escapes."""

import numpy as np
from numpy.typing import NDArray

C_REAL, C_IMAG = -0.7885, 0.1465
SPAN = 3.2  # the picture's width in the complex plane
ASPECT = 5 / 8
LIMIT = 600  # rounds before a point counts as inside
ESCAPED = 256.0  # |z|**2; far above 4, so that the fractional count is smooth
SAMPLES = 4  # for each pixel, at the centres of its quarters
SHADES = 4096

# A count of rounds, and the colour of the points that take that many.
_STOPS = {
    0: (4, 5, 18),
    5: (8, 12, 40),
    14: (16, 46, 104),
    32: (22, 116, 172),
    60: (130, 214, 224),
    90: (255, 250, 226),
    135: (255, 186, 62),
    200: (214, 74, 34),
    300: (92, 18, 66),
    430: (236, 150, 120),
    LIMIT: (255, 250, 226),
}


def palette() -> NDArray[np.float32]:
    """Make the colours. Row `k` is for `LIMIT * (k / SHADES) ** 2` rounds: most leave early."""
    rounds = LIMIT * (np.arange(SHADES + 1) / SHADES) ** 2
    channels = [
        np.interp(rounds, [*_STOPS], levels) for levels in zip(*_STOPS.values(), strict=True)
    ]
    return np.stack(channels, axis=1).astype(np.float32)
