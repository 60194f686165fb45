"""The wide set: twelve workloads whose types and access patterns the core set lacks.

As in core.py, each reference is the specification, and sizes are run-time values.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from workloads.core import Array, Inputs, Prepared, Workload, uniform, within, zeros

GROUP = 256  # elements under each of tree_sum's trees
SEPIA = ((101, 197, 48), (89, 176, 43), (70, 137, 34))  # in 256ths


def sepia(d: Inputs) -> Array:
    """A saturating colour matrix, from interleaved 8-bit RGB to the same."""
    mixed = d["image"].astype(np.int32) @ np.array(SEPIA, np.int32).T
    return np.minimum(mixed >> 8, 255).astype(np.uint8)


def window_sums(padded: Array) -> Array:
    rows = padded[:-2] + padded[1:-1] + padded[2:]
    return np.asarray(rows[:, :-2] + rows[:, 1:-1] + rows[:, 2:])


def box_blur(d: Inputs) -> Array:
    """The mean of a 3 x 3 window of 16-bit pixels, with coordinates clamped to the image."""
    return (window_sums(np.pad(d["image"].astype(np.int32), 1, "edge")) // 9).astype(np.uint16)


def life(d: Inputs) -> Array:
    """One generation of Conway's game; there are no cells outside the board."""
    board = d["board"]
    neighbours = window_sums(np.pad(board, 1)) - board
    return np.asarray((neighbours == 3) | (neighbours == 2) & (board == 1), np.uint8)


def particles_inputs(rng: np.random.Generator, n: int) -> Inputs:
    """A row each: position (3), inverse mass, velocity (3), age."""
    swarm = uniform(rng, 0, 1, n, 8)
    swarm[:, 4:7] = uniform(rng, -2, 2, n, 3)
    return {"swarm": swarm, "wind": 0.5, "dt": 0.01}


def particles(d: Inputs) -> Array:
    """A step in place, under gravity and a wind along x, with a bounce off the floor y = 0."""
    swarm, dt = d["swarm"].copy(), d["dt"]
    swarm[:, 4] += d["wind"] * swarm[:, 3] * dt
    swarm[:, 5] -= 9.8 * dt
    swarm[:, :3] += swarm[:, 4:7] * dt
    swarm[swarm[:, 1] < 0, 1::4] *= -1
    swarm[:, 7] += dt
    return np.asarray(swarm)


def heat3d(d: Inputs) -> Array:
    """A seven-point diffusion step in float64; the faces keep their values."""
    u, mid = d["grid"], slice(1, -1)
    around = u[:-2, mid, mid] + u[2:, mid, mid] + u[mid, :-2, mid] + u[mid, 2:, mid]
    around += u[mid, mid, :-2] + u[mid, mid, 2:]
    out = u.copy()
    out[mid, mid, mid] += d["rate"] * (around - 6 * u[mid, mid, mid])
    return np.asarray(out)


def tone_map_inputs(rng: np.random.Generator, n: int) -> Inputs:
    """12-bit samples in 16-bit pixels, and a gamma curve with an 8-bit entry for each."""
    curve = (255 * np.linspace(0, 1, 4096) ** (1 / 2.2)).astype(np.uint8)
    return {"image": rng.integers(0, 4096, (n, n), np.uint16), "curve": curve}


def search_inputs(rng: np.random.Generator, n: int) -> Inputs:
    table = np.sort(rng.integers(0, 10**6, 50_000, np.int32))
    return {"keys": rng.integers(0, 10**6, n, np.int32), "table": table}


def nearest_centre(d: Inputs) -> Array:
    """The assignment step of k-means in three dimensions; the first of equals wins."""
    points = np.ascontiguousarray(d["points"].T)
    distances = [((points - centre[:, None]) ** 2).sum(0) for centre in d["centres"]]
    return np.argmin(distances, 0).astype(np.int32)


def hash64(d: Inputs) -> Array:
    """Each 64-bit key's bucket: the SplitMix64 finaliser, then a remainder."""
    h = d["keys"]
    h = (h ^ (h >> 30)) * 0xBF58476D1CE4E5B9
    h = (h ^ (h >> 27)) * 0x94D049BB133111EB
    return np.asarray((h ^ (h >> 31)) % d["buckets"])


def standardise_inputs(rng: np.random.Generator, n: int) -> Inputs:
    """A table of five columns, and each column's mean and scale."""
    columns = {"mean": uniform(rng, 0, 1, 5), "scale": uniform(rng, 1, 2, 5)}
    return {"table": uniform(rng, 0, 1, n, 5), **columns}


def tree_sum(d: Inputs) -> Array:
    """The sum of each GROUP elements, by halving. The order of the additions is specified."""
    level = d["x"].reshape(-1, GROUP)
    while (half := level.shape[1] // 2) > 0:
        level = level[:, :half] + level[:, half:]
    return np.asarray(level[:, 0])


WIDE: dict[str, Workload] = {
    w.name: w
    for w in (
        Workload(
            "sepia",  # the size is a multiple of 8
            lambda rng, n: {"image": rng.integers(0, 256, (n, n, 3), np.uint8)},
            3000,
            sepia,
            within(),
            bytes=6 * 3000**2,
        ),
        Workload(
            "box_blur",
            lambda rng, n: {"image": rng.integers(0, 2**16, (n, n), np.uint16)},
            4000,
            box_blur,
            within(),
            bytes=4 * 4000**2,
        ),
        Workload(
            "life",
            lambda rng, n: {"board": rng.integers(0, 2, (n, n), np.uint8)},
            6000,
            life,
            within(),
            bytes=2 * 6000**2,
        ),
        Workload(
            "particles",
            particles_inputs,
            2**21,
            particles,
            within(1e-5, outliers=1e-6),  # those that end on the floor itself
            bytes=64 * 2**21,
        ),
        Workload(
            "heat3d",
            lambda rng, n: {"grid": rng.random((n, n, n)), "rate": 0.1},
            200,
            heat3d,
            within(1e-13),
            bytes=16 * 200**3,
        ),
        Workload(
            "tone_map",
            tone_map_inputs,
            4800,
            lambda d: d["curve"][d["image"]],
            within(),
            bytes=3 * 4800**2,
        ),
        Workload(
            "binary_search",
            search_inputs,
            2**19,
            lambda d: np.searchsorted(d["table"], d["keys"]).astype(np.int32),
            within(),
        ),
        Workload(
            "nearest_centre",
            lambda rng, n: {
                "points": uniform(rng, 0, 1, n, 3),
                "centres": uniform(rng, 0, 1, 32, 3),
            },
            2**20,
            nearest_centre,
            within(outliers=1e-5),  # points as near to one centre as to another
            flops=8 * 32 * 2**20,
        ),
        Workload(
            "hash64",
            lambda rng, n: {"keys": rng.integers(0, 2**64, n, np.uint64), "buckets": 1_000_003},
            2**22,
            hash64,
            within(),
            bytes=16 * 2**22,
        ),
        Workload(
            "transpose",
            lambda rng, n: {"a": uniform(rng, 0, 1, n, n)},
            3000,
            lambda d: d["a"].T.copy(),
            within(),
            bytes=8 * 3000**2,
        ),
        Workload(
            "standardise",
            standardise_inputs,
            2**21,
            lambda d: (d["table"] - d["mean"]) * d["scale"],
            within(1e-6),
            bytes=40 * 2**21,
        ),
        Workload(
            "tree_sum",  # the size is a multiple of GROUP
            lambda rng, n: {"x": uniform(rng, 0, 1, n)},
            2**24,
            tree_sum,
            within(),
            bytes=4 * 2**24,
        ),
    )
}


def arguments(name: str, d: Inputs) -> list[Any]:
    """A workload's inputs in order, then a zeroed result unless it works in place."""
    values = list(d.values())
    first = values[0]
    match name:
        case "particles":
            return values
        case "tone_map":
            return [*values, zeros(first.shape, np.uint8)]
        case "nearest_centre":
            return [*values, zeros(len(first), np.int32)]
        case "tree_sum":
            return [*values, zeros(len(first) // GROUP)]
        case _:
            return [*values, zeros(first.shape, first.dtype)]


def prepared(name: str, values: list[Any], run: Callable[[], object]) -> Prepared:
    """`run` and its result, for the `values` that `arguments` gave."""
    if name != "particles":
        return run, lambda: values[-1]
    swarm, start = values[0], values[0].copy()

    def one_step() -> Array:
        swarm[...] = start
        run()
        return np.asarray(swarm)

    return run, one_step
