"""Where an entry of version 1 saw an object otherwise than this release does."""

import math
from typing import Any

import numpy as np

from lanewise.capture.arrays import Indexing, describe_dtype, is_marked, marked
from lanewise.capture.descriptions import Description, describe
from lanewise.capture.paths import Path, follow

# Version 1 worked out vectors of Python floats in f32, and this release does so in doubles. A
# constant that comes of them may differ by this fraction of its size, which is a few roundings.
_ROUNDINGS = 2.0**-21


def _vector(objects: dict[Path, Any], path: Path) -> Any:
    """The one that has the object as a component, or None."""
    parent = follow(objects, path[:-1]) if path[-1][0] == "attr" else None
    return parent if hasattr(type(parent), "__lw_default_element__") else None


def _is_same_constant(value: Any, vector: Any, expected: Description) -> bool:
    """Whether only the types that the two releases give a vector tell it from the built one."""
    _, name, spelling = expected
    if name == "f32" and (vector is not None or type(value) is float):
        built = np.frombuffer(bytes.fromhex(spelling), np.float32).item()
        size = max(abs(float(x)) for x in ([value] if vector is None else vector))
        return bool(value == built or abs(float(value) - built) < _ROUNDINGS * size < math.inf)
    return name == "int" and vector is not None and bool(value == int(spelling, 16))


def restated(
    objects: dict[Path, Any], path: Path, found: Description, expected: Description
) -> Description:
    """What version 1 would have found, as far as that can be told."""
    value = objects[path]
    match found:
        case ("array", _, rank) if is_marked(value.dtype):
            return ("array", describe_dtype(marked(value.dtype, Indexing.NUMPY)), rank)
        case ("record", length):  # a subclass of tuple
            return describe(value[:length], dynamic=expected[0] == "tuple")
        case ("scalar", "float") if expected == ("scalar", "f32"):  # both are passed as doubles
            if _vector(objects, path) is not None:
                return expected
        case ("number", *_) if expected[0] == "number" and found != expected:
            if _is_same_constant(value, _vector(objects, path), expected):
                return expected
    return found
