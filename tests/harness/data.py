"""Seeded arrays for tests, rich in the values at which arithmetic goes wrong."""

import itertools
from importlib.util import find_spec

import numpy as np

import lanewise as lw

# The core suite runs without ml_dtypes.
HALVES = (lw.f16, lw.bf16) if find_spec("ml_dtypes") else (lw.f16,)
# Four vectors of 64 lanes and a tail at every lane count, with room for all pairs of edge values.
N = 4 * 64 + 13

SIGNED = (lw.i8, lw.i16, lw.i32, lw.i64)
UNSIGNED = (lw.u8, lw.u16, lw.u32, lw.u64)
INTEGERS = SIGNED + UNSIGNED
FLOATS = (lw.f32, lw.f64)
NUMBERS = INTEGERS + FLOATS


def edges(cls):
    if np.dtype(cls).kind == "b":
        return np.array([False, True])
    if np.dtype(cls).kind in "iu":
        info = np.iinfo(cls)
        half = info.max // 2
        values = [0, 1, 2, 7, -1, -2, -7, info.bits - 1, info.bits, info.bits + 1, half, half + 1]
        values += [info.min, info.min + 1, info.max - 1, info.max]
        return np.array(sorted({v for v in values if v >= info.min}), cls)
    info = np.finfo(cls if np.dtype(cls).kind == "f" else lw.f32)
    values = [0.0, -0.0, 1, -1, 0.5, -2.5, 3, 0.1, np.inf, -np.inf, np.nan, info.max, info.min]
    return np.array([*values, info.tiny, info.smallest_subnormal, 1 + info.eps]).astype(cls)


class Data:
    def __init__(self, seed=0):
        self.rng = np.random.default_rng(seed)

    def between(self, low, high, cls=lw.i32, shape=N):
        """Values in `[low, high)`."""
        if np.dtype(cls).kind in "biu":
            return self.rng.integers(low, high, shape).astype(cls)
        return self.rng.uniform(low, high, shape).astype(cls)

    def any(self, cls, shape=N):
        """Values from all over the type's range, starting with its edge values."""
        if np.dtype(cls).kind == "b":
            return self.between(0, 2, cls, shape)
        if np.dtype(cls).kind in "iu":
            info = np.iinfo(cls)
            values = self.rng.integers(info.min, info.max, shape, cls, endpoint=True)
            values >>= self.between(0, info.bits, cls, shape)
        else:
            scale = 10.0 ** self.between(-3, 5, shape=shape)
            values = (self.rng.normal(size=shape) * scale).astype(cls)
        special = edges(cls)[: values.size]
        values.flat[: len(special)] = special
        return values

    def pairs(self, left, right=None):
        """Two arrays of length N in which every edge value meets every other."""
        right = right or left
        a, b = self.any(left), self.any(right)
        for k, pair in enumerate(itertools.product(edges(left), edges(right))):
            a[k], b[k] = pair
        return a, b

    def permutation(self, length=N):
        return self.rng.permutation(length).astype(lw.i32)

    def records(self, dtype, shape=N):
        """A structured array with small values in every field."""
        array = np.zeros(shape, dtype)
        self._fill(array)
        return array

    def _fill(self, array):
        if array.dtype.names is None:
            array[...] = self.between(0, 2 if array.dtype == bool else 9, array.dtype, array.shape)
        for name in array.dtype.names or ():
            self._fill(array[name])


def out(cls, *rows, shape=N):
    """An output of shape `(*rows, *shape)`, filled so that a missing or extra store shows."""
    return np.full((*rows, *np.atleast_1d(shape)), 99).astype(cls)
