"""Reads the guards of bundles of versions 1 and 2, which stored some objects otherwise.

The names here are those that the library had then. They are never updated.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from lanewise.bundles.public_names import is_private_class, method_names
from lanewise.bundles.stored_guards import Stored, checksummed, is_derived_class
from lanewise.capture import guards
from lanewise.capture.arrays import Indexing, describe_dtype, is_marked, marked
from lanewise.capture.ownership import is_own
from lanewise.capture.paths import Path, Step, follow

# The private classes that defined the methods of vectors and matrices, and that of kernels.
_BASES = {"vec": ("Vector", "Componentwise"), "mat": ("Matrix", "Componentwise")}
_KERNEL = "Kernel"
# The private methods that a subclass of a vector or a matrix inherited.
_HELPERS = ("__lw_arguments__", "_combine", "_map", "_over", "_require")
# The cells of the wrapper that `@lw.native` makes.
CELLS: dict[Step, Path] = {
    ("enclosed", "str"): (("attr", "__closure__"), ("item", 0), ("cell", "declaration")),
    ("enclosed", "function"): (("attr", "__closure__"), ("item", 1), ("cell", "function")),
}
# Version 1 worked out vectors of Python floats in f32, and this release does so in doubles. A
# constant that comes of them may differ by this fraction of its size, which is a few roundings.
_ROUNDINGS = 2.0**-21


def is_stored_as(record: Stored, form: Stored, version: int) -> bool:
    return record == (form if version == 1 else checksummed(form))


def is_obsolete(objects: dict[Path, Any], path: Path, record: Stored, version: int) -> bool:
    """Whether a guard is on a private part of the library, which later versions leave out."""
    match path[-1], record:
        case ("attr" | "role", name), _ if name in _HELPERS:
            bases = getattr(follow(objects, path[:-1]), "__mro__", ())
            return any(map(is_own, bases)) and all(is_own(b) for b in bases if name in vars(b))
        case _, ("named", _) if is_derived_class(path):
            forms = (("named", f"lanewise:{n}") for n in (*_BASES["vec"], *_BASES["mat"], _KERNEL))
            return any(is_stored_as(record, form, version) for form in forms)
    return False


def former_forms(
    objects: dict[Path, Any], path: Path, found: guards.Expected, record: Stored, version: int
) -> Iterator[Stored]:
    """What an earlier version may have stored for the object at a path, besides today's form."""
    value = objects[path]
    for cls, method in (name.split(".") for name in method_names(value)):
        yield from (("named", f"lanewise:{c}.{method}") for c in (cls, *_BASES.get(cls[:3], ())))
    if isinstance(found, guards.Instance) and is_private_class(type(value)):
        yield from (("object", f"lanewise:{n}", ()) for n in (_KERNEL, type(value).__qualname__))
    if version > 1:
        return
    match found, record:
        case guards.Array(_, rank), _ if is_marked(value.dtype):
            yield ("array", describe_dtype(marked(value.dtype, Indexing.NUMPY)), rank)
        case guards.TupleSubclass(length), (tag, *_):
            yield guards.expect(value[:length], dynamic=tag == "tuple")
        case guards.Scalar("float"), _ if _vector(objects, path) is not None:
            yield ("scalar", "f32")  # both are passed as doubles
        case guards.Number(), ("number", name, bits):
            if _is_same_constant(value, _vector(objects, path), name, bits):
                yield record


def _vector(objects: dict[Path, Any], path: Path) -> Any:
    """The vector that has the object as a component, or None."""
    parent = follow(objects, path[:-1]) if path[-1][0] == "attr" else None
    return parent if hasattr(type(parent), "__lw_default_element__") else None


def _is_same_constant(value: Any, vector: Any, name: str, bits: str) -> bool:
    """Whether only the types that the two releases give a vector tell it from the built one."""
    if name == "f32" and (vector is not None or type(value) is float):
        built = np.frombuffer(bytes.fromhex(bits), np.float32).item()
        size = max(abs(float(x)) for x in ([value] if vector is None else vector))
        return bool(value == built or abs(float(value) - built) < _ROUNDINGS * size < math.inf)
    return name == "int" and vector is not None and bool(value == int(bits, 16))
