"""Let two disc galaxies pass each other, with every star pulling on every other.

    python examples/nbody.py --output galaxies.png --stars 6000 --steps 400

The gravitational constant is 1. It needs Pillow.
"""

from __future__ import annotations

import argparse
import math
import sys
import time
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import lanewise as lw

Vec: TypeAlias = lw.vec3[lw.f32]
Bodies: TypeAlias = NDArray[np.void]

TIME_STEP = 0.03
SOFTENING = 0.04  # added to each squared distance, so that close passes stay finite
DISC_SHARE = 0.06  # of a galaxy's mass; the rest is in its core
VIEW = 15.0  # the picture's width in space
ZERO: Vec = lw.vec3(0.0)


@lw.struct
class Body:
    position: Vec
    velocity: Vec
    mass: lw.f32

    def pull(self, point: Vec) -> Vec:
        """The acceleration that this body gives to anything at a point."""
        offset = self.position - point
        inverse: lw.f32 = lw.rsqrt(offset.dot(offset) + SOFTENING)
        return offset * (self.mass * inverse * inverse * inverse)

    def drifted(self, duration: float) -> Body:
        return lw.replace(self, position=self.position + self.velocity * duration)


@lw.struct
class Galaxy:
    core: Body
    radius: lw.f32
    tilt: lw.f32
    seed: int

    def star(self, number: int, count: int) -> Body:
        """One of `count` stars, on a circular orbit about the core."""
        share = lw.random.uniform(self.seed, number, 0)
        angle = math.tau * lw.random.uniform(self.seed, number, 1)
        distance = self.radius * (0.06 + 0.94 * share)
        across: Vec = lw.vec3(1.0, 0.0, 0.0)
        along: Vec = lw.vec3(0.0, np.cos(self.tilt), np.sin(self.tilt))
        outward = across * np.cos(angle) + along * np.sin(angle)
        axis = across.cross(along)
        height = 0.02 * lw.random.normal(self.seed, number, 2)
        position = self.core.position + outward * distance + axis * height
        gravity = self.core.pull(position).length() * (1 + DISC_SHARE * share)
        velocity = self.core.velocity + axis.cross(outward) * np.sqrt(gravity * distance)
        return Body(position, velocity, self.core.mass * DISC_SHARE / count)


@lw.kernel
def populate(galaxy: Galaxy, bodies: lw.Array1[Body]) -> None:
    i = lw.index()
    bodies[i] = galaxy.core if i == 0 else galaxy.star(i, len(bodies))


@lw.kernel
def drift(bodies: lw.Array1[Body], duration: float) -> None:
    i = lw.index()
    bodies[i] = bodies[i].drifted(duration)


@lw.kernel(math="fast")
def kick(before: lw.Array1[Body], after: lw.Array1[Body], duration: float) -> None:
    i = lw.index()
    body, acceleration = before[i], ZERO
    for other in before:
        acceleration += other.pull(body.position)
    after[i] = lw.replace(body, velocity=body.velocity + acceleration * duration)


@lw.kernel
def shine(bodies: lw.Array1[Body], colour: Vec, light: lw.Array3[lw.f32]) -> None:
    """Add each star to each pixel, as a sharp point in a wide glow."""
    row, column = lw.index2()
    height, width, _ = light.shape
    x, y = lw.f32(column - width / 2) * (VIEW / width), lw.f32(height / 2 - row) * (VIEW / width)
    total = lw.f32(0)
    for body in bodies:
        square = (body.position.x - x) ** 2 + (body.position.y - y) ** 2
        total += 0.9 / (1 + 9000 * square) ** 2 + 0.035 / (1 + 45 * square) ** 2
    light[row, column] = lw.vec3(light[row, column]) + colour * (total * 2400 / len(bodies))


def make_galaxies(stars: int) -> Bodies:
    """The first half of the bodies is one galaxy, and the second half is the other."""
    position: Vec = lw.vec3(-3.1, -0.9, 0.0)
    velocity: Vec = lw.vec3(0.33, -0.14, 0.0)
    galaxies = (
        Galaxy(Body(position, velocity, lw.f32(1)), lw.f32(1.5), lw.f32(0.2), 1),
        Galaxy(Body(-position, -velocity, lw.f32(1)), lw.f32(1.3), lw.f32(0.8), 2),
    )
    bodies = np.empty(stars, lw.dtype(Body))
    for galaxy, part in zip(galaxies, np.array_split(bodies, 2), strict=True):
        populate[len(part)](galaxy, part)
    return bodies


def simulate(bodies: Bodies, steps: int) -> Bodies:
    """Leapfrog integration, which keeps the energy from drifting."""
    bodies, spare = bodies.copy(), np.empty_like(bodies)
    for _ in range(steps):
        drift[len(bodies)](bodies, TIME_STEP / 2)
        kick[len(bodies)](bodies, spare, TIME_STEP)
        bodies, spare = spare, bodies
        drift[len(bodies)](bodies, TIME_STEP / 2)
    return bodies


def photograph(bodies: Bodies, width: int) -> Image.Image:
    light = np.full((max(width * 5 // 8, 1), width, 3), (0.002, 0.003, 0.008), np.float32)
    colours: tuple[Vec, Vec] = lw.vec3(0.16, 0.36, 1.0), lw.vec3(1.0, 0.4, 0.12)
    for colour, part in zip(colours, np.array_split(bodies, 2), strict=True):
        shine[light.shape[:2]](part, colour, light)
    return Image.fromarray((255 * (light / (1 + light)) ** 0.65).round().astype(np.uint8))


def at_least_two(text: str) -> int:
    if not text.isdecimal() or int(text) < 2:
        raise argparse.ArgumentTypeError(f"must be a whole number from 2 up, not {text!r}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description="Simulate two galaxies passing each other.")
    parser.add_argument("--output", type=Path, default="galaxies.png", help="default: %(default)s")
    parser.add_argument("--stars", type=at_least_two, default=6000, help="default: %(default)s")
    parser.add_argument("--steps", type=at_least_two, default=400, help="default: %(default)s")
    parser.add_argument("--width", type=at_least_two, default=1100, help="default: %(default)s")
    options = parser.parse_args()
    start = time.perf_counter()
    bodies = simulate(make_galaxies(options.stars), options.steps)
    seconds = time.perf_counter() - start
    try:
        photograph(bodies, options.width).save(options.output)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot write {options.output}: {getattr(error, 'strerror', None) or error}")
    pulls = options.stars**2 * options.steps
    print(f"Saved {options.output}: {pulls:,} interactions in {seconds:.2f} s, compiling included")


if __name__ == "__main__":
    main()
