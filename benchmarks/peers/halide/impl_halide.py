"""Halide: the image and stencil workloads of both sets, with hand schedules.

Halide's x is NumPy's last axis. A pipeline takes the workload's inputs in order, and returns its
parameters and its scheduled output. It is compiled for the host, with no assertions.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import halide as hl
import numpy as np

from workloads import WORKLOADS, Inputs, Prepare, Prepared, core, wide

Pipeline = tuple[list[Any], hl.Func]

TARGET = (
    hl.get_host_target()
    .with_feature(hl.TargetFeature.NoAsserts)
    .with_feature(hl.TargetFeature.NoBoundsQuery)
)
BYTES = TARGET.natural_vector_size(hl.UInt(8))
STRIP = 32  # rows in a task
x, y, z, c, xi, yi, strip = map(hl.Var, ["x", "y", "z", "c", "xi", "yi", "strip"])


def image(element: hl.Type, dimensions: int = 2) -> hl.ImageParam:
    param = hl.ImageParam(element, dimensions)
    for axis in range(dimensions):
        param.dim(axis).set_min(0)
    return param


def in_strips(out: hl.Func, lanes: int) -> hl.Func:
    """Schedule strips of rows in parallel, and each row in vectors."""
    for axis in range(out.dimensions()):
        out.output_buffer().dim(axis).set_min(0)
    out.split(y, strip, yi, STRIP).parallel(strip).vectorize(x, lanes)
    return out


def stencil2d(vectors: int) -> Pipeline:
    grid, out = image(hl.Float(32)), hl.Func()
    p = hl.BoundaryConditions.constant_exterior(grid, 0.0)  # Halide splits the edges off
    out[x, y] = p[x, y - 1] + p[x, y + 1] + p[x - 1, y] + p[x + 1, y] - 4 * p[x, y]
    return [grid], in_strips(out, vectors * BYTES // 4)


def sepia(vectors: int) -> Pipeline:
    pixels, out = image(hl.UInt(8), 3), hl.Func()
    rgb = [hl.u16(pixels[k, x, y]) for k in range(3)]

    def mix(weights: tuple[int, ...]) -> hl.Expr:
        """Each product fits 16 bits, and a sum that saturates there gives 255, as it should."""
        r, g, b = (weight * value for weight, value in zip(weights, rgb, strict=True))
        return hl.u8(hl.u16_sat(hl.u32(hl.u16_sat(hl.u32(r) + hl.u32(b))) + hl.u32(g)) >> 8)

    out[c, x, y] = hl.mux(c, [*map(mix, wide.SEPIA)])
    for buffer in (pixels, out.output_buffer()):
        buffer.dim(0).set_bounds(0, 3).dim(1).set_stride(3)
    out.bound(c, 0, 3).unroll(c)
    return [pixels], in_strips(out, vectors * BYTES // 2)


def window_sums(padded: hl.Func, cast: Callable) -> tuple[hl.Func, hl.Expr]:
    """The sums of three rows, and those of the 3 x 3 windows."""
    columns = hl.Func()
    columns[x, y] = cast(padded[x, y - 1]) + cast(padded[x, y]) + cast(padded[x, y + 1])
    return columns, columns[x - 1, y] + columns[x, y] + columns[x + 1, y]


def box_blur(vectors: int, staged: bool = False) -> Pipeline:
    pixels, out = image(hl.UInt(16)), hl.Func()
    columns, total = window_sums(hl.BoundaryConditions.repeat_edge(pixels), hl.u32)
    # Exact for every sum of nine pixels, and needs no 64-bit products as `total // 9` does.
    out[x, y] = hl.u16(hl.i32((hl.f32(hl.i32(total)) + 0.5) * hl.f32(1 / 9)))
    in_strips(out, vectors * BYTES // 2)
    if staged:
        columns.compute_at(out, yi).hoist_storage(out, strip).vectorize(x, BYTES // 2)
    return [pixels], out


def life(vectors: int, staged: bool = False) -> Pipeline:
    board, out = image(hl.UInt(8)), hl.Func()
    columns, total = window_sums(hl.BoundaryConditions.constant_exterior(board, 0), hl.u8)
    out[x, y] = hl.u8((total == 3) | (total == 4) & (board[x, y] == 1))
    in_strips(out, vectors * BYTES)
    if staged:
        columns.compute_at(out, yi).hoist_storage(out, strip).vectorize(x, BYTES)
    return [board], out


def heat3d(vectors: int) -> Pipeline:
    grid, rate, out = image(hl.Float(64), 3), hl.Param(hl.Float(64)), hl.Func()
    u = hl.BoundaryConditions.repeat_edge(grid)
    around = u[x, y, z - 1] + u[x, y, z + 1] + u[x, y - 1, z] + u[x, y + 1, z]
    around += u[x - 1, y, z] + u[x + 1, y, z]
    centre = grid[x, y, z]
    value = centre + rate * (around - 6 * centre)
    for axis, at in enumerate((x, y, z)):  # `likely` has Halide split the faces off
        value = hl.select((at < 1) | (at >= grid.dim(axis).max()), centre, hl.likely(value))
    out[x, y, z] = value
    out.vectorize(x, vectors * BYTES // 8).parallel(z, 4)
    return [grid, rate], out


def tone_map(vectors: int) -> Pipeline:
    pixels, curve, out = image(hl.UInt(16)), image(hl.UInt(8), 1), hl.Func()
    out[x, y] = curve[hl.unsafe_promise_clamped(hl.i32(pixels[x, y]), 0, curve.dim(0).max())]
    if not vectors:
        out.split(y, strip, yi, STRIP).parallel(strip).unroll(x, 8)
        return [pixels, curve], out
    return [pixels, curve], in_strips(out, vectors * BYTES // 4)


def transpose(tile: int) -> Pipeline:
    """Tiles for the cache, and in each, blocks of 8 x 8 that are transposed in registers."""
    a, out, xo, yo = image(hl.Float(32)), hl.Func(), hl.Var(), hl.Var()
    out[x, y] = a[y, x]
    out.tile(x, y, xo, yo, x, y, tile, tile).parallel(yo)
    out.tile(x, y, xi, yi, 8, 8).vectorize(xi).unroll(yi)
    block = a.in_(out)
    block.compute_at(out, x).vectorize(block.args()[0]).unroll(block.args()[1])
    return [a], out


def prepare(name: str, pipeline: Callable[[], Pipeline], d: Inputs) -> Prepared:
    if name in WORKLOADS:
        values, out = core.arguments(name, d)
    else:
        *values, out = wide.arguments(name, d)
    parameters, output = pipeline()
    compiled = output.compile_to_callable(parameters, TARGET)
    passed = [hl.Buffer(v) if isinstance(v, np.ndarray) else v for v in (*values, out)]
    return partial(compiled, *passed), lambda: out


def widths(pipeline: Callable[..., Pipeline], **options: bool) -> dict[str, Callable]:
    """A pipeline with one and with two vectors in each step of its loop."""
    return {" ".join([*options, f"x{k}"]): partial(pipeline, k, **options) for k in (1, 2)}


VARIANTS = {
    "stencil2d": widths(stencil2d),
    "sepia": widths(sepia),
    "box_blur": widths(box_blur) | widths(box_blur, staged=True),
    "life": widths(life) | widths(life, staged=True),
    "heat3d": widths(heat3d),
    "tone_map": widths(tone_map) | {"scalar": partial(tone_map, 0)},
    "transpose": {f"tile {tile}": partial(transpose, tile) for tile in (16, 32, 64, 128)},
}
IMPLS: dict[str, Prepare] = {
    f"{name}:{variant}": partial(prepare, name, pipeline)
    for name, variants in VARIANTS.items()
    for variant, pipeline in variants.items()
}
