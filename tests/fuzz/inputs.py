"""The arguments of a random kernel, as recipes that build equal arrays again and again."""

from dataclasses import dataclass

import numpy as np

from lanewise.language.scalars import scalar_class
from tests.fuzz.scalars import FLOATS

LAYOUTS = ("c", "c", "c", "c", "c", "fortran", "reversed", "strided", "padded")
# Elements before and after each array, enough to catch a stray store of the widest vector.
MARGIN = 64
SPECIAL_FLOATS = (0.0, -0.0, np.inf, -np.inf, np.nan, 1e30, -1e-40, 2.0**31, 0.5, 2.5)


@dataclass(frozen=True)
class ArrayInput:
    type: str
    shape: tuple[int, ...]
    layout: str
    # "small", "wide" (the whole range, with edge values), "runs" or "permutation".
    contents: str
    seed: int

    def build(self):
        """The array, and the larger buffer that it lies in."""
        *outer, last = self.shape
        spread = {"strided": 2 * last, "padded": last + 3}.get(self.layout, last)
        size = int(np.prod([*outer, spread]))
        buffer = np.ones(size + 2 * MARGIN, scalar_class(self.type))
        order = "F" if self.layout == "fortran" else "C"
        array = buffer[MARGIN:-MARGIN].reshape((*outer, spread), order=order)
        step = {"strided": 2, "reversed": -1}.get(self.layout, 1)
        array = array[..., ::step][..., :last]
        array[...] = self._values(array.size, buffer.dtype).reshape(self.shape)
        return array, buffer

    def _values(self, size, dtype):
        rng = np.random.default_rng(self.seed)
        if self.contents == "permutation":
            return rng.permutation(size)
        if self.type == "bool":
            values = rng.random(size) < 0.5
        elif self.type in FLOATS:
            values = (rng.normal(0, 6, size)).astype(dtype)
            edges = np.array(SPECIAL_FLOATS, dtype)
        else:
            limits = np.iinfo(dtype)
            values = rng.integers(max(limits.min, -6), 14, size, dtype)
            anywhere = rng.integers(limits.min, limits.max, 12, dtype, endpoint=True)
            edges = np.append(anywhere, np.array([limits.min, limits.max, 0], dtype))
        if self.contents == "wide" and self.type != "bool":
            values = np.where(rng.random(size) < 0.4, rng.choice(edges, size), values)
        if self.contents == "runs":
            # Long runs of one value give vectors in which all lanes, or none, take a branch.
            values = np.repeat(values, 37)[:size]
        return values


@dataclass(frozen=True)
class ScalarInput:
    type: str
    value: int | float | bool

    def build(self):
        return self.value if self.type == "bool" else scalar_class(self.type)(self.value)


@dataclass(frozen=True)
class Alias:
    """The array of an earlier parameter, passed again."""

    original: str


def build(recipes):
    """The arguments, and the buffer around each array, by name."""
    values, buffers = {}, {}
    for name, recipe in recipes.items():
        if isinstance(recipe, Alias):
            values[name] = values[recipe.original]
        elif isinstance(recipe, ArrayInput):
            values[name], buffers[name] = recipe.build()
        else:
            values[name] = recipe.build()
    return values, buffers
