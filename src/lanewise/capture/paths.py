"""Routes from a kernel or one of its arguments to an object that the kernel reads."""

import builtins
import types
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeAlias

import numpy as np

from lanewise.capture import classes, contents, queries, redefinitions
from lanewise.capture.arrays import as_indexed, layout_of
from lanewise.language import structs
from lanewise.language.scalars import as_time

Step: TypeAlias = tuple[str, Any]
# A path begins with a root: ("function", 0), ("argument", k), or ("annotation", k).
Path: TypeAlias = tuple[Step, ...]

KERNEL: Path = (("function", 0),)
_LAZY_IMPORT = getattr(types, "LazyImportType", None)


def current_value(namespace: dict[str, Any], name: str) -> Any:
    """A module's variable. A `lazy import` is carried out, as reading it in Python would."""
    if type(namespace[name]) is _LAZY_IMPORT:
        with suppress(ImportError):  # the kernel may never reach it
            namespace[name] = namespace[name].resolve()
    return namespace[name]


def _global(namespace: dict[str, Any], name: str) -> Any:
    return current_value(namespace, name) if name in namespace else vars(builtins)[name]


def _layout(named: Any) -> np.dtype[Any]:
    is_numpys = isinstance(named, str) or named in (np.datetime64, np.timedelta64, np.bytes_, bytes)
    return (
        np.dtype(named) if is_numpys and not isinstance(named, np.dtype) else structs.dtype(named)
    )


def _element(dtype: Any, fields: tuple[str, ...]) -> Any:
    for name in fields:
        dtype = dtype.base[name]
    return structs.element_class(dtype.base)


STEPS: dict[str, Callable[[Any, Any], Any]] = {
    "attr": getattr,
    "item": lambda container, key: container[key],
    "global": _global,
    "cell": lambda cell, _name: cell.cell_contents,
    "tuple item": tuple.__getitem__,  # whatever a subclass overrides
    "role": classes.role,
    "contents": lambda container, form: contents.FORMS[form](container),
    "count": lambda time, _: as_time(time).astype(np.int64),
    "ndarray": lambda foreign, _: as_indexed(foreign),
    "view": lambda buffer, _: buffer._view,
    "foreign view": lambda foreign, _: layout_of(foreign),
    # These depend only on what the guard on their parent has already fixed.
    "type": lambda instance, _: type(instance),
    "layout": lambda cls, _: _layout(cls),
    "element": lambda holder, fields: _element(getattr(holder, "dtype", holder), fields),
    "redefined": redefinitions.redefined,  # which starts from the array as the user gave it
    "hinted": lambda cls, position: classes.hinted_classes(cls)[position],
}

# The steps from an array that is not NumPy's own to one that is.
HOST_VIEW: Step = ("ndarray", None)
BUFFER_VIEW: Step = ("view", None)
FOREIGN_VIEW: Step = ("foreign view", None)  # of another library's array on a GPU
UNWRAPPING = (HOST_VIEW, BUFFER_VIEW, FOREIGN_VIEW)
TIME_COUNT: Step = ("count", None)  # from a date or a duration to the number of its units


def origin(path: Path) -> Path:
    """The path to an array as the user gave it, from the path to NumPy's view of it."""
    return origin(path[:-1]) if path[-1] in UNWRAPPING else path


def follow(objects: dict[Path, Any], path: Path) -> Any:
    """The object at `path`. `objects` holds the roots, and remembers what is found."""
    if path not in objects:
        kind, key = step = path[-1]
        parent = follow(objects, origin(path[:-1]) if kind == "redefined" else path[:-1])
        objects[path] = STEPS[kind](parent, key) if kind in STEPS else taker(objects, step)(parent)
    return objects[path]


def taker(objects: dict[Path, Any], step: Step) -> Callable[[Any], Any]:
    """The function that takes a step. `objects` supplies the other operands of a query."""
    kind, key = step
    if kind == "query":
        return queries.bound(key, lambda path: follow(objects, path))
    if kind == "contents":
        return contents.FORMS[key]
    return lambda parent: STEPS[kind](parent, key)


def spell(path: Path, parameters: tuple[str, ...]) -> str:
    """The name that a user knows the object by, such as `scene.lights[0]`."""
    text = ""
    for kind, key in path:
        if kind in ("argument", "annotation"):
            text = parameters[key]
        elif kind in ("global", "cell"):
            text = key
        elif kind in ("item", "tuple item"):
            text += f"[{key!r}]"
        elif kind == "attr" and not key.startswith("__"):
            text += f".{key}"
        elif kind == "contents" and key in ("keys", "values", "items"):
            text += f".{key}()"
    return text.lstrip(".")
