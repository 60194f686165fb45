"""Converts a launch's arguments as its annotations ask, as compiled code does."""

from enum import Enum
from typing import Any

import numpy as np

from lanewise.capture.arrays import Indexing, as_indexed, indexing_of, is_array, on_device
from lanewise.declaration.launches import BoundLaunch
from lanewise.language.scalars import as_time, convert_argument, scalar_class


class _Bytes(bytes):
    """An argument that is both a byte string and a read-only array."""

    name: str

    def __setitem__(self, key: object, value: object) -> None:
        raise ValueError(f"the array {self.name!r} is read-only")

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(np.frombuffer(self, np.uint8), name)


def converted_arguments(launch: BoundLaunch) -> tuple[dict[str, Any], dict[int, Any]]:
    """Return the arguments by name, and the user's own object for each NumPy array, by its id."""
    passing, roots = launch.kernel.parameters.check(launch.arguments)
    arguments, origins = {}, {}
    for position, (name, _, cast) in enumerate(passing):
        value = origin = roots[(("argument", position),)]
        if cast:
            value = convert_argument(value, scalar_class(cast))
        elif (time := as_time(value)) is not None:
            value = time
        elif isinstance(value, Enum):
            pass  # a member keeps its identity, even if it is a `bytes`
        elif isinstance(value, bytes):
            value = _Bytes(value)
            value.name = name
        elif is_array(value) and not on_device(value):
            value = _as_annotated(as_indexed(value), roots.get((("annotation", position),)))
            origins[id(value)] = origin
        arguments[name] = value
    return arguments, origins


def _as_annotated(array: Any, annotated: Any) -> Any:
    if annotated is None or (
        indexing_of(array.dtype) is Indexing.PYTHON and not annotated.metadata
    ):
        return array
    return array.view(_with_classes(array.dtype, annotated))


def _with_classes(actual: Any, annotated: Any) -> Any:
    """Give the array's own layout, which may be packed, the annotation's classes."""
    if actual.shape:
        return np.dtype((_with_classes(actual.base, annotated.base), actual.shape))
    if actual.names is None:
        return annotated
    layout = {
        "names": actual.names,
        "formats": [_with_classes(actual[name], annotated[name]) for name in actual.names],
        "offsets": [actual.fields[name][1] for name in actual.names],
        "itemsize": actual.itemsize,
    }
    return np.dtype(layout, metadata=dict(annotated.metadata or {}))  # type: ignore[call-overload]
