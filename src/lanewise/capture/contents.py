"""The forms in which a launch reads the contents of a list, a dictionary or a set.

Each is a step of a path, so it is taken again at each launch. Bundles store the forms' names.
"""

import contextlib
import functools
import itertools
import operator
import types
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from lanewise.capture import numba_classes, numba_containers
from lanewise.language.scalars import scalar_name

MAPPINGS = (dict, types.MappingProxyType)
SETS = (set, frozenset)
# Their guards need only their classes, since all that a kernel reads of one has guards of its own.
CONTAINERS = (list, *MAPPINGS, *SETS)

# The methods that change one.
CHANGES = [
    "append",
    "extend",
    "insert",
    "pop",
    "remove",
    "clear",
    "sort",
    "reverse",
    "update",
    "setdefault",
    "popitem",
    "add",
    "discard",
    "__setitem__",
    "__delitem__",
    "__iadd__",
    "__imul__",
    "__ior__",
    "__iand__",
    "__isub__",
    "__ixor__",
]

_PYTHONS = (bool, int, float, complex)


def is_guarded_by_class(cls: type) -> bool:
    return cls in CONTAINERS or numba_containers.is_class(cls) or numba_classes.is_box(cls)


def columns(items: Sequence[Any]) -> tuple[Any, ...]:
    """Lay out items of one form as arrays, whose number does not depend on how many there are.

    The result is ("python", array) or ("numpy", array) for numbers, ("tuple", *columns) for
    tuples, or ("list", offsets, columns) for lists, whose items are joined. Raises TypeError for
    anything else. Numba's lists are as Python's, under the name "typed list".
    """
    classes = set(map(type, items))
    if classes == {list}:
        rows = [*map(tuple, items)]  # so that the offsets hold, whatever another thread does
        offsets = np.fromiter(itertools.accumulate(map(len, rows), initial=0), np.int64)
        return "list", offsets, columns([*itertools.chain.from_iterable(rows)])
    if len(classes) == 1 and numba_containers.is_list(items[0]):
        return numba_containers.nested_columns(items)
    if classes == {tuple} and len(set(map(len, items))) == 1:
        return "tuple", *map(columns, zip(*items, strict=True))
    if not all(map(scalar_name, classes)):
        raise TypeError("its items are not all numbers, or tuples or lists of one form")
    dtype, is_weak = _promoted(frozenset(classes))
    for attempt in (dtype, np.uint64) if is_weak and dtype.kind == "i" else (dtype,):
        with contextlib.suppress(OverflowError):
            return "python" if is_weak else "numpy", np.array(items, attempt)
    raise TypeError("its integers do not fit in one type")


@functools.cache
def _promoted(classes: frozenset[type]) -> tuple[np.dtype[Any], bool]:
    return np.result_type(*(cls(0) for cls in classes or [int])), classes.issubset(_PYTHONS)


def _in_order(container: Any) -> list[tuple[Any, Any]]:
    """Each key with its value, or with zero for a set, in order. NaN equals no key."""
    pairs = container.items() if isinstance(container, MAPPINGS) else zip(container, _ZEROS)  # noqa: B905
    return sorted((pair for pair in pairs if _is_ordered(pair[0])), key=operator.itemgetter(0))


_ZEROS = itertools.repeat(0)


def _is_ordered(key: Any) -> bool:
    return all(map(_is_ordered, key)) if type(key) is tuple else bool(key == key)


FORMS: dict[str, Callable[[Any], Any]] = {
    "tuple": tuple,
    "columns": columns,
    "array": np.array,
    "keys": list,
    "values": lambda mapping: list(mapping.values()),
    "items": lambda mapping: list(mapping.items()),
    "sorted": _in_order,
    "boxed": functools.partial(numba_containers.copied, unboxed=False),
    "unboxed": functools.partial(numba_containers.copied, unboxed=True),
    "typed columns": numba_containers.columns,
}
