"""`a.flat` of a checked view: its elements in row-major order, whatever its strides."""

import sys
from collections.abc import Iterator
from types import FrameType
from typing import Any

import numpy as np

from lanewise.interpreter import indexing


class Flat:
    __slots__ = ("_view",)

    def __init__(self, view: Any) -> None:
        self._view = view

    def __len__(self) -> int:
        return int(self._view.size)

    def __iter__(self) -> Iterator[Any]:
        for index in np.ndindex(self._view.shape):
            yield self._view._get(index, sys._getframe(1))

    def __getitem__(self, key: Any) -> Any:
        frame = sys._getframe(1)
        return self._view._get(self._unravelled(key, frame), frame)

    def __setitem__(self, key: Any, value: Any) -> None:
        """Store as NumPy does here, where a sequence is repeated and not broadcast."""
        frame = sys._getframe(1)
        index = self._unravelled(key, frame)
        if index and np.ndim(index[0]) and np.ndim(value):
            if not np.size(value):
                return
            value = np.resize(value, index[0].shape)
        self._view._set(index, value, frame)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._view, dtype).ravel()

    def __eq__(self, other: Any) -> Any:
        return self.copy() == other

    def __ne__(self, other: Any) -> Any:
        return self.copy() != other

    def __lt__(self, other: Any) -> Any:
        return self.copy() < other

    def __le__(self, other: Any) -> Any:
        return self.copy() <= other

    def __gt__(self, other: Any) -> Any:
        return self.copy() > other

    def __ge__(self, other: Any) -> Any:
        return self.copy() >= other

    def copy(self) -> Any:
        return self._view.flatten()

    def _unravelled(self, key: Any, frame: FrameType) -> tuple[Any, ...]:
        """Check a key, and find the index along each axis of what it selects."""
        view, row = self._view, np.broadcast_to(0, len(self))
        (item,), _ = indexing.resolve(view._allocation.memory, row, key, frame)
        places = item if isinstance(item, int) else np.arange(len(self))[item]
        return np.unravel_index(places, view.shape) if view.shape else ()
