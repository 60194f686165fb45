"""Path-trace matte, metal and glass spheres under an evening sky.

    python examples/path_tracer.py --output spheres.png --width 960 --samples 64

Only `render` is decorated. Everything that it calls is plain Python, which also runs on the host.
It needs Pillow.
"""

from __future__ import annotations

import argparse
import dataclasses
import enum
import math
import sys
import time
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import lanewise as lw

Vec: TypeAlias = lw.vec3[lw.f32]

MAX_BOUNCES = 10
CLEARANCE = 1e-3  # a ray starts this far from its surface, so that rounding cannot hit it again
FAR = lw.f32(1e4)
GLASS_INDEX = 1.5

BLACK: Vec = lw.vec3(0.0)
WHITE: Vec = lw.vec3(1.0)
UP: Vec = lw.vec3(0.0, 1.0, 0.0)
HORIZON: Vec = lw.vec3(1.25, 0.8, 0.5)
ZENITH: Vec = lw.vec3(0.08, 0.2, 0.55)
SUNLIGHT: Vec = lw.vec3(4.2, 3.2, 2.0)
TO_SUN: Vec = lw.vec3(-0.8, 0.5, 0.22).normalize()
SUN_RADIUS = 0.07
HAZE = 0.0004


class Dice(NamedTuple):
    """Random numbers with no state: each is a function of where in the picture it is needed."""

    pixel: int
    sample: int
    bounce: int = 0

    def roll(self, which: int) -> lw.f32:
        number: lw.f32 = lw.random.uniform(which, self.pixel, self.sample, self.bounce)
        return number

    def direction(self) -> Vec:
        """Uniform on the unit sphere."""
        z, angle = 2 * self.roll(0) - 1, math.tau * self.roll(1)
        ring = np.sqrt(1 - z * z)
        return lw.vec3(ring * np.cos(angle), ring * np.sin(angle), z)


class Ray(NamedTuple):
    origin: Vec
    direction: Vec

    def at(self, distance: lw.f32) -> Vec:
        return self.origin + self.direction * distance


class Finish(enum.IntEnum):
    MATTE = 0
    METAL = 1
    GLASS = 2


def reflect(direction: Vec, normal: Vec) -> Vec:
    return direction - normal * (2 * direction.dot(normal))


def through_glass(direction: Vec, outward: Vec, chance: lw.f32) -> Vec:
    """Refract, or reflect as often as Schlick's approximation says."""
    entering = direction.dot(outward) < 0
    normal = outward if entering else -outward
    ratio = lw.f32(1 / GLASS_INDEX if entering else GLASS_INDEX)
    cosine = -direction.dot(normal)
    square = 1 - ratio * ratio * (1 - cosine * cosine)
    if square < 0 or chance < 0.04 + 0.96 * (1 - cosine) ** 5:
        return reflect(direction, normal)
    return direction * ratio + normal * (ratio * cosine - lw.f32(math.sqrt(square)))


@lw.struct
class Material:
    finish: Finish
    colour: Vec
    roughness: lw.f32

    def scatter(self, direction: Vec, normal: Vec, dice: Dice) -> Vec:
        match self.finish:
            case Finish.MATTE:
                # Just inside the unit sphere, so that the sum is never zero.
                return (normal + dice.direction() * 0.999).normalize()
            case Finish.METAL:
                return (reflect(direction, normal) + dice.direction() * self.roughness).normalize()
            case _:
                return through_glass(direction, normal, dice.roll(2)).normalize()


@lw.struct
class Sphere:
    centre: Vec
    radius: lw.f32
    material: Material

    def distance(self, ray: Ray) -> lw.f32:
        """How far the ray goes before it hits this sphere, or FAR."""
        offset = self.centre - ray.origin
        middle = offset.dot(ray.direction)
        square = middle * middle - offset.dot(offset) + self.radius * self.radius
        if square > 0:
            half = np.sqrt(square)
            for distance in (middle - half, middle + half):
                if distance > CLEARANCE:
                    return lw.f32(distance)
        return FAR


PALE_TILE = Material(Finish.MATTE, lw.vec3(0.5, 0.49, 0.46), lw.f32(0))
DARK_TILE = Material(Finish.MATTE, lw.vec3(0.14, 0.15, 0.18), lw.f32(0))


class Hit(NamedTuple):
    distance: lw.f32
    normal: Vec
    material: Material


def first_hit(spheres: lw.Array1[Sphere], ray: Ray) -> Hit:
    """The nearest of the spheres and the tiled floor. Its distance is FAR if there is none."""
    nearest = min(-ray.origin.y / ray.direction.y, FAR) if ray.direction.y < 0 else FAR
    found = -1
    for number, sphere in enumerate(spheres):
        if (distance := sphere.distance(ray)) < nearest:
            nearest, found = distance, number
    point = ray.at(nearest)
    if found < 0:
        odd = (lw.i32(np.floor(point.x)) + lw.i32(np.floor(point.z))) % 2
        return Hit(nearest, UP, PALE_TILE if odd else DARK_TILE)
    sphere = spheres[found]
    return Hit(nearest, (point - sphere.centre) / sphere.radius, sphere.material)


def sky(direction: Vec) -> Vec:
    height = np.sqrt(max(direction.y, lw.f32(0)))
    return HORIZON + (ZENITH - HORIZON) * min(2.2 * height, 1.0)


def sunlight(spheres: lw.Array1[Sphere], point: Vec, normal: Vec, dice: Dice) -> Vec:
    """Aiming at a random spot on the sun gives soft shadows."""
    ray = Ray(point, (TO_SUN + dice.direction() * SUN_RADIUS).normalize())
    slope = normal.dot(ray.direction)
    if slope <= 0 or any(sphere.distance(ray) < FAR for sphere in spheres):
        return BLACK
    return SUNLIGHT * slope


def radiance(spheres: lw.Array1[Sphere], ray: Ray, dice: Dice) -> Vec:
    """The light that arrives along one random path."""
    light, tint = BLACK, WHITE
    for bounce in range(1, MAX_BOUNCES + 1):
        distance, normal, material = first_hit(spheres, ray)
        clear = np.exp(-HAZE * distance * distance)
        light += tint * sky(ray.direction) * (1 - clear)
        if distance >= FAR:
            break
        point, dice = ray.at(distance), dice._replace(bounce=bounce)
        tint *= material.colour * clear
        if material.finish == Finish.MATTE:
            light += tint * sunlight(spheres, point, normal, dice)
        ray = Ray(point, material.scatter(ray.direction, normal, dice))
    return light


@lw.struct
class Camera:
    """`ahead` reaches the plane in focus, and `right` and `up` are unit vectors across it."""

    eye: Vec
    ahead: Vec
    right: Vec
    up: Vec
    width: lw.f32
    aperture: lw.f32

    @staticmethod
    def looking(eye: Vec, target: Vec, width: float, aperture: float) -> Camera:
        right = (target - eye).cross(UP).normalize()
        up = right.cross(target - eye).normalize()
        return Camera(eye, target - eye, right, up, lw.f32(width), lw.f32(aperture))

    def ray(self, x: lw.f32, y: lw.f32, dice: Dice) -> Ray:
        """Through a point of the picture, measured in widths from its centre."""
        lens = dice.direction() * self.aperture
        aim = self.ahead + (self.right * x + self.up * y) * self.width
        return Ray(self.eye + lens, (aim - lens).normalize())


def develop(light: lw.f32) -> lw.u8:
    """Roll off the highlights as film does, and encode for a screen."""
    level = light * (2.51 * light + 0.03) / (light * (2.43 * light + 0.59) + 0.14)
    return lw.u8(255 * np.minimum(level, 1) ** (1 / 2.2) + 0.5)


@lw.kernel(math="fused")
def render(
    spheres: lw.Array1[Sphere], camera: Camera, samples: int, pixels: lw.Array3[lw.u8]
) -> None:
    row, column = lw.index2()
    height, width, _ = pixels.shape
    total = BLACK
    for sample in range(samples):
        dice = Dice(row * width + column, sample)
        x = (column + dice.roll(2) - width / 2) / width
        y = (height / 2 - row - dice.roll(3)) / width
        total += radiance(spheres, camera.ray(x, y, dice), dice)
    light = total * (0.5 / samples)
    pixels[row, column] = develop(light.x), develop(light.y), develop(light.z)


def make_scene() -> NDArray[np.void]:
    def ball(x: float, z: float, radius: float, finish: Finish, *colour: float) -> Sphere:
        roughness = lw.f32(0.02 if radius > 0.5 else 0.2)
        material = Material(finish, lw.vec3(colour), roughness)
        return Sphere(lw.vec3(x, radius, z), lw.f32(radius), material)

    balls = [
        ball(-2.15, -0.6, 1.0, Finish.MATTE, 0.75, 0.1, 0.06),
        ball(0.0, 0.0, 1.0, Finish.GLASS, 0.97, 0.99, 0.99),
        ball(2.15, -0.6, 1.0, Finish.METAL, 0.95, 0.72, 0.36),
        ball(-2.7, 1.4, 0.36, Finish.METAL, 0.85, 0.87, 0.9),
        ball(-1.3, 1.7, 0.3, Finish.MATTE, 0.04, 0.4, 0.45),
        ball(-0.4, 2.6, 0.2, Finish.MATTE, 0.9, 0.6, 0.06),
        ball(0.9, 2.1, 0.3, Finish.GLASS, 0.55, 0.8, 0.99),
        ball(1.75, 1.3, 0.24, Finish.MATTE, 0.85, 0.85, 0.8),
        ball(2.7, 1.6, 0.36, Finish.MATTE, 0.06, 0.14, 0.6),
        ball(-7.0, -6.0, 0.8, Finish.MATTE, 0.15, 0.45, 0.12),
        ball(4.6, -8.5, 0.8, Finish.METAL, 0.9, 0.5, 0.4),
    ]
    return np.array([dataclasses.astuple(sphere) for sphere in balls], lw.dtype(Sphere))


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be a positive whole number, not {text!r}")
    return int(text)


def main() -> None:
    parser = argparse.ArgumentParser(description="Path-trace a few spheres.")
    parser.add_argument("--output", type=Path, default="spheres.png", help="default: %(default)s")
    parser.add_argument("--width", type=positive, default=960, help="default: %(default)s")
    parser.add_argument("--samples", type=positive, default=64, help="paths for each pixel")
    options = parser.parse_args()
    camera = Camera.looking(lw.vec3(1.6, 2.2, 9.0), lw.vec3(0.1, 0.8, 0.6), 8.2, 0.05)
    pixels = np.empty((max(options.width * 9 // 16, 1), options.width, 3), np.uint8)
    start = time.perf_counter()
    render[pixels.shape[:2]](make_scene(), camera, options.samples, pixels)
    seconds = time.perf_counter() - start
    try:
        Image.fromarray(pixels).save(options.output)
    except (OSError, ValueError) as error:
        sys.exit(f"cannot write {options.output}: {getattr(error, 'strerror', None) or error}")
    paths = pixels.size // 3 * options.samples
    print(f"Saved {options.output}: {paths:,} paths in {seconds:.2f} s, compiling included")


if __name__ == "__main__":
    main()
