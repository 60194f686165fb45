"""Thread-private arrays, streaming access and the layout of types."""

from typing import Any

import numpy as np

from lanewise.language.structs import dtype as _dtype
from lanewise.language.threads import position


def local(shape: int | tuple[int, ...], dtype: Any) -> Any:
    """A zeroed array that is private to the thread."""
    return position.wrap(np.zeros(shape, _dtype(dtype)))


def load_streaming(array: Any, index: Any) -> Any:
    """`array[index]`, with the hint that the element will not be read again soon."""
    return array[index]


def store_streaming(array: Any, index: Any, value: Any) -> None:
    """`array[index] = value`, with the hint that the element need not stay in the cache."""
    array[index] = value


def sizeof(cls: Any) -> int:
    """The size in bytes of a scalar type, a struct or a dtype, with its padding."""
    return _dtype(cls).itemsize


def offsetof(cls: Any, field: str) -> int:
    """The offset in bytes of a field of a struct or a structured dtype."""
    fields: Any = _dtype(cls).fields or {}
    if field not in fields:
        name = getattr(cls, "__name__", cls)
        raise ValueError(f"{name} has no field {field!r}; it has {', '.join(fields) or 'none'}")
    return int(fields[field][1])
