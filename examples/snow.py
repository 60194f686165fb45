"""Throw a snowball at a wall of snow, by the material point method.

    python examples/snow.py --output snow.png --cells 160 --steps 1500

Particles carry the snow, and in each step a grid passes momentum between them. Snow springs back
from a small strain, but a larger one stays: the singular values of each particle's deformation are
clamped, and what is packed in that way grows harder. It needs Pillow.
"""

import argparse
import sys
import time
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

import lanewise as lw

Floats: TypeAlias = NDArray[np.float64]

# Lengths are in cells and times in steps, and a particle has a mass and a volume of 1.
SHEAR, BULK = 0.012, 0.008  # Lamé's parameters
LEAST_STRETCH, MOST_STRETCH = 1 - 0.025, 1 + 0.0075  # past these, the snow yields
HARDENING, HARDEST = 10.0, 8.0
GRAVITY = 1e-5
THROW = (0.075, 0.004)
RIM = 3  # cells of wall round the box

BALL, WALL = (255, 138, 101), (226, 240, 255)


class Snow(NamedTuple):
    position: Floats
    velocity: Floats
    velocity_gradient: Floats
    deformation: Floats  # its elastic part
    packing: Floats  # the volume that yielding has left


def stencil(position: Floats) -> tuple[NDArray[np.int64], Floats, Floats]:
    """The first of the 3 by 3 nodes round a point, the offset from it, and each axis's weights."""
    corner = np.floor(position - 0.5).astype(np.int64)
    f = position - corner
    weights = np.array([0.5 * (1.5 - f) ** 2, 0.75 - (f - 1) ** 2, 0.5 * (f - 0.5) ** 2])
    return corner, f, weights


@lw.kernel
def scatter(snow: Snow, momentum: Floats, mass: Floats) -> None:
    """Deform each particle, and give the grid its momentum and the push of its stress."""
    p = lw.index()
    trial = (np.eye(2) + snow.velocity_gradient[p]) @ snow.deformation[p]
    u, stretches, vh = np.linalg.svd(trial)
    elastic = np.clip(stretches, LEAST_STRETCH, MOST_STRETCH)
    snow.packing[p] *= stretches.prod() / elastic.prod()
    f = u @ np.diag(elastic) @ vh
    snow.deformation[p] = f

    hardness = min(np.exp(HARDENING * (1 - snow.packing[p])), HARDEST)
    volume = np.linalg.det(f)
    stress = 2 * SHEAR * (f - u @ vh) @ f.T + BULK * volume * (volume - 1) * np.eye(2)
    affine = snow.velocity_gradient[p] - 4 * hardness * stress
    corner, offset, weights = stencil(snow.position[p])
    for i, j in np.ndindex(3, 3):
        weight, node = weights[i, 0] * weights[j, 1], (corner[0] + i, corner[1] + j)
        momentum[node] += weight * (snow.velocity[p] + affine @ (np.array([i, j]) - offset))
        mass[node] += weight


@lw.kernel
def accelerate(momentum: Floats, mass: Floats, flow: Floats) -> None:
    """Find each node's velocity, and clear the grid for the next step. Snow sticks to the box."""
    x, y = lw.index2()
    is_inside = RIM <= x < mass.shape[0] - RIM and RIM <= y < mass.shape[1] - RIM
    if is_inside and mass[x, y] > 0:
        flow[x, y] = momentum[x, y] / mass[x, y] - np.array([0, GRAVITY])
    else:
        flow[x, y] = 0
    momentum[x, y], mass[x, y] = 0, 0


@lw.kernel
def gather(flow: Floats, snow: Snow) -> None:
    p = lw.index()
    corner, offset, weights = stencil(snow.position[p])
    velocity, gradient = np.zeros(2), np.zeros((2, 2))
    for i, j in np.ndindex(3, 3):
        share = weights[i, 0] * weights[j, 1] * flow[corner[0] + i, corner[1] + j]
        velocity += share
        gradient += 4 * np.outer(share, np.array([i, j]) - offset)
    snow.velocity[p], snow.velocity_gradient[p] = velocity, gradient
    snow.position[p] += velocity


def simulate(snow: Snow, box: tuple[int, int], steps: int) -> None:
    momentum, mass, flow = np.zeros((*box, 2)), np.zeros(box), np.zeros((*box, 2))
    for _ in range(steps):
        scatter[len(snow.position)](snow, momentum, mass)
        accelerate[box](momentum, mass, flow)
        gather[len(snow.position)](flow, snow)


def make_snow(box: tuple[int, int]) -> tuple[Snow, NDArray[np.bool_]]:
    """Nine particles in each cell of the ball and of the wall, and which are the ball's."""
    sites = np.indices((3 * box[0], 3 * box[1])).reshape(2, -1).T
    points = (sites + np.random.default_rng(0).random(sites.shape)) / 3
    x, y = points.T / box[0]
    in_ball = np.hypot(x - 0.22, y - 0.3) < 0.07
    in_wall = (np.abs(x - 0.42) < 0.04) & (y < 0.5) & (points[:, 1] > RIM - 1)
    chosen = in_ball | in_wall
    is_ball, count = in_ball[chosen], int(chosen.sum())
    gradients = np.zeros((count, 2, 2))
    velocities = is_ball[:, None] * np.array(THROW)
    packing = np.ones(count)
    return Snow(points[chosen], velocities, gradients, gradients + np.eye(2), packing), is_ball


def to_picture(
    snow: Snow, is_ball: NDArray[np.bool_], box: tuple[int, int], width: int
) -> Image.Image:
    """Each particle as a dot, which is darker where the snow has come apart."""
    picture = Image.new("RGB", (2 * width, 2 * max(width * box[1] // box[0], 1)), "#101c30")
    draw, scale = ImageDraw.Draw(picture), picture.width / box[0]
    draw.rectangle((0, picture.height - RIM * scale, *picture.size), "#31425c")
    shades = np.clip(1.05 / snow.packing, 0.55, 1)
    for (x, y), shade, ball in zip(snow.position, shades, is_ball, strict=True):
        colour = tuple(int(shade * channel) for channel in (BALL if ball else WALL))
        draw.circle((x * scale, picture.height - y * scale), 0.28 * scale, colour)
    return picture.reduce(2).quantize(64)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive whole number, not {text!r}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description="Throw a snowball at a wall of snow.")
    parser.add_argument("--output", type=Path, default="snow.png", help="default: %(default)s")
    parser.add_argument("--cells", type=positive, default=160, help="across; default: %(default)s")
    parser.add_argument("--steps", type=positive, default=1500, help="default: %(default)s")
    parser.add_argument("--width", type=positive, default=960, help="default: %(default)s")
    options = parser.parse_args()
    if options.cells < 32:
        parser.error("--cells: must be at least 32")
    box = options.cells, options.cells * 5 // 8
    snow, is_ball = make_snow(box)
    start = time.perf_counter()
    simulate(snow, box, options.steps)
    seconds = time.perf_counter() - start
    try:
        to_picture(snow, is_ball, box, options.width).save(options.output)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot write {options.output}: {getattr(error, 'strerror', None) or error}")
    work = f"{options.steps:,} steps of {len(is_ball):,} particles"
    print(f"Saved {options.output}: {work} in {seconds:.2f} s, compiling included")


if __name__ == "__main__":
    main()
