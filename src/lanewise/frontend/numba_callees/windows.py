"""An array as a stencil sees it, as kernel code."""

import dataclasses
from typing import Any

from lanewise.language.semantics import LIBRARY as __lw_semantics__


@dataclasses.dataclass(frozen=True)
class Window:
    """An array whose indices count from a point."""

    array: Any
    centre: tuple[int, ...]

    def __getitem__(self, key: Any) -> Any:
        offsets = key if isinstance(key, tuple) else (key,)
        return self.array[tuple(_moved(k, at) for k, at in zip(offsets, self.centre, strict=False))]


def _moved(offset: Any, at: int) -> Any:
    if isinstance(offset, slice):
        return slice(at + offset.start, at + offset.stop)
    return at + offset
