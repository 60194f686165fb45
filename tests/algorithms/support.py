"""Inputs, operators and comparisons that the algorithms' tests share."""

import enum
import tracemalloc

import numpy as np

import lanewise as lw
from tests.harness import devices
from tests.harness.data import HALVES

# Where every type and operator is tried. Each costs an OpenCL compiler several times as much.
SWEPT = (*devices.HOSTS, "cuda-shim", *devices.HARDWARE)
HUGE = 10_000_019
INTEGERS = [lw.i8, lw.i16, lw.i32, lw.i64, lw.u8, lw.u16, lw.u32, lw.u64]
FLOATS = [*HALVES, lw.f32, lw.f64]
SCALARS = [lw.bool, *INTEGERS, *FLOATS, lw.c64, lw.c128]


@lw.struct
class Affine:
    """The function `scale * x + shift`. Composing them is associative and does not commute."""

    scale: lw.u32
    shift: lw.u32


def compose(f, g):
    return Affine(f.scale * g.scale, f.shift * g.scale + g.shift)


class Colour(enum.IntEnum):
    RED = 1
    BLUE = 2


def around(*sizes):
    return sorted({0, 1, 2} | {size + step for size in sizes for step in (-1, 0, 1)})


def numbers(n, dtype, seed=0):
    """Integers of the whole range. Floats are small whole numbers, so any order sums exactly."""
    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        return rng.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, n, dtype, endpoint=True)
    if dtype.kind == "b":
        return rng.integers(0, 2, n, bool)
    whole = rng.integers(-2, 3, n, np.int8)
    return (whole + 1j * whole[::-1] if dtype.kind == "c" else whole).astype(dtype)


def affines(n):
    a = np.empty(n, lw.dtype(Affine))
    a["scale"], a["shift"] = numbers(n, lw.u32, 1) | 1, numbers(n, lw.u32, 2)
    return a


def composed(a, scale=1, shift=0):
    """The running compositions, as pairs of Python integers."""
    pairs = []
    for s, t in a.tolist():
        scale, shift = scale * s % 2**32, (shift * s + t) % 2**32
        pairs.append((scale, shift))
    return pairs


def sum_type(dtype):
    dtype = np.dtype(dtype)
    return np.zeros(0, dtype).sum().dtype if dtype.kind in "biu" else dtype


def assert_same(got, expected):
    """Equal in type, shape and every bit."""
    got, expected = np.asarray(got), np.asarray(expected)
    assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
    assert np.array_equal(*(np.frombuffer(a.tobytes(), np.uint8) for a in (got, expected)))


def peak_memory(call):
    """The most bytes that a call holds at once, after a first call has compiled its kernels."""
    call()
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
