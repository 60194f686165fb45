"""One launch on one block, and the placeholders for the arguments that differ between blocks."""

import enum
import math
import operator
from dataclasses import dataclass
from typing import Any, NamedTuple

import dask.array as da
import numpy as np

from lanewise.interop.dask.chunks import as_block
from lanewise.interop.dask.halos import Halo
from lanewise.language import structs
from lanewise.launch import dispatch
from lanewise.launch.kernel import Kernel

# From this size, an allocator maps fresh pages, which are zeros already. Below it, `np.zeros` made
# a stencil on two threads an eighth slower than filling an empty array did.
_FRESH_BYTES = 32 << 20


class _Placeholder(enum.Enum):
    """An argument that each block replaces with a value of its own."""

    OFFSET = enum.auto()


OFFSET = _Placeholder.OFFSET
"""Stands for a tuple: the index in the whole array of the block's first item, halo included."""


class Output:
    """Stands for an array that the kernel writes, and that becomes a result.

    Given a scalar type or a struct, it starts as zeros. Its shape is the launch's, followed by
    `trailing`. Given a Dask array, it starts as a copy of that array's block.
    """

    def __init__(self, start: Any, trailing: int | tuple[int, ...] = ()) -> None:
        extents = trailing if isinstance(trailing, tuple) else (trailing,)
        self._trailing = tuple(map(operator.index, extents))
        self._array: Any = start if isinstance(start, da.Array) else None
        if min(self._trailing, default=0) < 0 or (self._array is not None and extents):
            raise ValueError("Output: trailing is for a new array, and has extents from 0 up")
        if self._array is not None:
            start = start.dtype
        elif hasattr(start, "__array__") and not isinstance(start, type):
            raise TypeError(f"Output takes a type or a Dask array, not {type(start).__name__}")
        self._dtype = np.dtype(start) if isinstance(start, str) else structs.dtype(start)
        if self._array is None and self._dtype.hasobject:
            raise TypeError("Output: kernels work on numbers and structs, not on objects")


def _zeros(shape: tuple[int, ...], dtype: np.dtype[Any]) -> np.ndarray[Any, Any]:
    if math.prod(shape) * dtype.itemsize >= _FRESH_BYTES:
        return np.zeros(shape, dtype)
    array = np.empty(shape, dtype)
    array.reshape(-1).view(np.uint8).fill(0)
    return array


class InputArray(NamedTuple):
    """Stands for one of the task's arrays."""

    position: int
    dtype: np.dtype[Any]
    written: bool


class NewArray(NamedTuple):
    """Stands for a new array."""

    dtype: np.dtype[Any]
    trailing: tuple[int, ...]


@dataclass(frozen=True)
class BlockLaunch:
    kernel: Kernel[Any]
    arguments: dict[int | str, Any]  # by position, and then by keyword
    halos: tuple[Halo, ...]

    def __call__(self, place: tuple[slice, ...], *blocks: Any) -> Any:
        """Launch on the block at `place` in the whole array, and trim the results' halos."""
        shape, offset, inside = [], [], []
        for span, halo in zip(place, self.halos, strict=True):
            (before, after), length = halo.margins(span), int(span.stop - span.start)
            shape.append(before + length + after)
            offset.append(int(span.start) - before)
            inside.append(slice(before, before + length))
        args, kwargs, outputs = self.fill(tuple(shape), tuple(offset), blocks)
        dispatch.run(self.kernel._bind(tuple(shape), *args, **kwargs))
        results = tuple(output[tuple(inside)] for output in outputs)
        return results[0] if len(results) == 1 else results

    def fill(
        self, shape: tuple[int, ...], offset: tuple[int, ...], blocks: tuple[Any, ...]
    ) -> tuple[list[Any], dict[str, Any], list[Any]]:
        """Return the positional arguments, the keyword arguments, and the results among them."""
        values, outputs = dict(self.arguments), []
        for key, item in self.arguments.items():
            if item is OFFSET:
                values[key] = offset
            elif isinstance(item, NewArray):
                values[key] = _zeros(shape + item.trailing, item.dtype)
                outputs.append(values[key])
            elif isinstance(item, InputArray):
                values[key] = as_block(blocks[item.position], item.dtype)
                if item.written:
                    values[key] = values[key].copy()
                    outputs.append(values[key])
        args = [value for key, value in values.items() if isinstance(key, int)]
        return args, {key: value for key, value in values.items() if isinstance(key, str)}, outputs
