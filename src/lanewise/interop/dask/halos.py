"""The margin that a block borrows from its neighbours."""

import numbers
from collections.abc import Iterator
from typing import Any, NamedTuple

from dask.array.overlap import ensure_minimum_chunksize, overlap

from lanewise.interop.dask.chunks import Chunks

_BOUNDARIES = ("none", "periodic", "reflect", "nearest")


class Halo(NamedTuple):
    """The halo along one axis of the whole array."""

    depth: int
    boundary: Any
    extent: int

    def margins(self, place: slice) -> tuple[int, int]:
        """How many items a block has before and after its own."""
        padded = self.boundary != "none"
        before, after = padded or place.start > 0, padded or place.stop < self.extent
        return self.depth * before, self.depth * after


def _for_each_axis(what: str, given: Any, rank: int, default: Any) -> list[Any]:
    if isinstance(given, dict):
        if strays := [axis for axis in given if axis not in range(-rank, rank)]:
            raise ValueError(f"{what} names axis {strays[0]!r}, but the launch's rank is {rank}")
        return [given.get(axis, given.get(axis - rank, default)) for axis in range(rank)]
    if not isinstance(given, tuple | list):
        return [given] * rank
    if len(given) != rank:
        raise ValueError(f"{what} has {len(given)} items, but the launch's rank is {rank}")
    return [*given]


def read_halos(name: str, depth: Any, boundary: Any, chunks: Chunks) -> Iterator[Halo]:
    depths = _for_each_axis(f"{name}: depth", depth, len(chunks), 0)
    boundaries = _for_each_axis(f"{name}: boundary", boundary, len(chunks), "none")
    for reach, edge, extent in zip(depths, boundaries, map(sum, chunks), strict=True):
        if not isinstance(reach, numbers.Integral) or reach < 0:
            raise ValueError(f"{name}: a depth is a whole number from 0 up, not {reach!r}")
        if not isinstance(edge, numbers.Number) and edge not in _BOUNDARIES:
            raise ValueError(
                f"{name}: a boundary is a number or one of {_BOUNDARIES}, not {edge!r}"
            )
        if 0 < extent < int(reach) and edge != "none":
            raise ValueError(
                f"{name}: a depth of {reach} is more than the extent {extent} of its axis. Use the "
                'boundary "none" there, and pad the array with dask.array.pad'
            )
        yield Halo(min(int(reach), extent), edge, extent)


def widened(chunks: Chunks, halos: tuple[Halo, ...]) -> Chunks:
    """Merge the blocks that are smaller than a halo, which comes from the next block only."""
    return tuple(
        ensure_minimum_chunksize(halo.depth, tuple(filter(None, sizes))) if halo.depth else sizes
        for sizes, halo in zip(chunks, halos, strict=True)
    )


def with_halos(array: Any, halos: tuple[Halo, ...]) -> Any:
    if not any(halo.depth for halo in halos):
        return array
    depths = {axis: halo.depth for axis, halo in enumerate(halos)}
    boundaries = {axis: halo.boundary for axis, halo in enumerate(halos)}
    return overlap(array, depths, boundaries, allow_rechunk=False)
