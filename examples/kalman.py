"""Track boats from a radar's noisy ranges and bearings, with an extended Kalman filter.

    python examples/kalman.py --output tracks.png --boats 20000 --compare

`follow` is plain NumPy, and knows nothing of kernels. Each thread runs it on one boat, with its
small matrices in registers, and --compare runs the same function in Python. It needs Pillow.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

import lanewise as lw

Floats: TypeAlias = NDArray[np.float64]

# A state is x, y and their rates, in kilometres and minutes. An echo is a range and a bearing.
MOTION = np.eye(4) + np.eye(4, k=2)
PUSH = 0.012 * np.array([[0.5, 0], [0, 0.5], [1, 0], [0, 1]])  # of a unit of random acceleration
MOTION_NOISE = PUSH @ PUSH.T
ECHO_NOISE = np.diag([0.06, 0.022]) ** 2
FIRST_SPREAD = np.diag([0.5, 0.5, 0.3, 0.3]) ** 2
SWEEPS = 60
COMPARED = 200  # boats, since Python is slow
TOLERANCE = 1e-9

VIEW = 36.0  # kilometres across the picture
COLOURS = ("#ffd166", "#4cc9f0", "#f78c6b", "#83e377", "#d6a2ff", "#ff7aa2", "#f1faee")


def follow(echoes: Floats, states: Floats, spreads: Floats) -> None:
    """Estimate a boat's state after each echo, and the covariance of its position."""
    distance, bearing = echoes[0]
    x = distance * np.array([np.cos(bearing), np.sin(bearing), 0, 0])
    p = FIRST_SPREAD
    for t, echo in enumerate(echoes):
        x = MOTION @ x
        p = MOTION @ p @ MOTION.T + MOTION_NOISE
        if not np.isnan(echo).any():
            distance = np.linalg.norm(x[:2])
            cos, sin = x[:2] / distance
            h = np.array([[cos, sin, 0, 0], [-sin / distance, cos / distance, 0, 0]])
            surprise = echo - np.array([distance, np.arctan2(sin, cos)])
            surprise[1] = (surprise[1] + np.pi) % (2 * np.pi) - np.pi
            gain = np.linalg.solve(h @ p @ h.T + ECHO_NOISE, h @ p).T
            x = x + gain @ surprise
            kept = np.eye(4) - gain @ h
            p = kept @ p @ kept.T + gain @ ECHO_NOISE @ gain.T  # this form stays symmetric
        states[t] = x
        spreads[t] = p[:2, :2]


@lw.kernel
def follow_all(echoes: Floats, states: Floats, spreads: Floats) -> None:
    i = lw.index()
    follow(echoes[i], states[i], spreads[i])


def track(echoes: Floats) -> tuple[Floats, Floats]:
    states, spreads = np.empty((*echoes.shape[:2], 4)), np.empty((*echoes.shape[:2], 2, 2))
    follow_all[len(echoes)](echoes, states, spreads)
    return states, spreads


def make_voyages(boats: int) -> tuple[Floats, Floats]:
    """Each boat's true positions, and its echoes. A squall hides each for a while, with NaNs."""
    random = np.random.default_rng(7)
    turns = 2.4 * np.arange(boats)
    start = np.stack([13 * np.cos(turns), 7 * np.sin(turns)], axis=1)
    heading = np.stack([-0.2 * np.sin(turns), 0.11 * np.cos(turns)], axis=1) - start / 130
    state = np.concatenate([start, heading], axis=1)
    positions = np.empty((boats, SWEEPS, 2))
    for t, push in enumerate(random.normal(size=(boats, SWEEPS, 2)).swapaxes(0, 1)):
        state = state @ MOTION.T + push @ PUSH.T
        positions[:, t] = state[:, :2]
    x, y = positions[..., 0], positions[..., 1]
    echoes = np.stack([np.hypot(x, y), np.arctan2(y, x)], axis=2)
    echoes += np.random.default_rng(8).normal(size=echoes.shape) @ np.sqrt(ECHO_NOISE)
    echoes[:, 26:38] = np.nan
    return positions, echoes


def to_picture(echoes: Floats, states: Floats, spreads: Floats, width: int) -> Image.Image:
    """The first few boats: their echoes, their tracks, and rings at two standard deviations."""
    fine = 3 * width  # drawn large and then reduced, for smooth lines
    picture = Image.new("RGB", (fine, max(width * 5 // 8, 1) * 3), "#07131f")
    draw, unit = ImageDraw.Draw(picture), fine / 960

    def pixels(points: Floats) -> list[float]:
        placed = points * (fine / VIEW, -fine / VIEW) + np.divide(picture.size, 2)
        return [float(value) for value in placed.flat]

    angles = np.linspace(0, 2 * np.pi, 200)
    circle = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    for radius in (0.1, *range(4, 24, 4)):
        draw.line(pixels(radius * circle), "#1b3a52", round(1.5 * unit))
    roots = np.linalg.cholesky(spreads[: len(COLOURS)])
    for boat, colour in zip(range(len(echoes)), COLOURS, strict=False):
        for distance, bearing in echoes[boat][~np.isnan(echoes[boat, :, 0])]:
            x, y = pixels(distance * np.array([np.cos(bearing), np.sin(bearing)]))
            draw.circle((x, y), 1.6 * unit, "#8da2b5")
        for t in range(1, SWEEPS, 4):
            ring: Floats = states[boat, t, :2] + 2 * circle @ roots[boat, t].T
            draw.line(pixels(ring), colour, round(unit))
        draw.line(pixels(states[boat, :, :2]), colour, round(2.5 * unit), joint="curve")
    return picture.reduce(3).quantize(128)


def compare(echoes: Floats, states: Floats) -> None:
    expected, spreads = np.empty_like(states[:COMPARED]), np.empty((SWEEPS, 2, 2))
    start = time.perf_counter()
    for boat, found in enumerate(expected):
        follow(echoes[boat], found, spreads)
    print(f"NumPy took {time.perf_counter() - start:.2f} s for {len(expected)} boats")
    difference = np.abs(states[:COMPARED] - expected).max()
    if not difference <= TOLERANCE:
        sys.exit(f"The results differ by up to {difference:.2g} km")
    print(f"The results agree: they differ by {difference:.2g} km at most")


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive whole number, not {text!r}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description="Track boats with a Kalman filter.")
    parser.add_argument("--output", type=Path, default="tracks.png", help="default: %(default)s")
    parser.add_argument("--boats", type=positive, default=20000, help="default: %(default)s")
    parser.add_argument("--width", type=positive, default=960, help="default: %(default)s")
    parser.add_argument("--compare", action="store_true", help="check and time NumPy too")
    options = parser.parse_args()
    positions, echoes = make_voyages(options.boats)
    start = time.perf_counter()
    states, spreads = track(echoes)
    seconds = time.perf_counter() - start
    try:
        to_picture(echoes, states, spreads, options.width).save(options.output)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot write {options.output}: {getattr(error, 'strerror', None) or error}")
    miss = np.linalg.norm(states[:, -1, :2] - positions[:, -1], axis=1).mean()
    print(f"Saved {options.output}: {options.boats:,} boats in {seconds:.2f} s, compiling included")
    print(f"The last estimates are {1000 * miss:.0f} m from the truth, on average")
    if options.compare:
        compare(echoes, states)


if __name__ == "__main__":
    main()
