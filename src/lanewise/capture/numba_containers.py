"""Reads a `numba.typed.List` or `Dict`, without importing Numba.

Each access makes a new object for an item, so a launch copies the contents once and guards the
copy. Numbers are "boxed" as Python sees them, or "unboxed" with the types that Numba's code sees.
"""

import functools
import itertools
import json
import sys
from typing import Any

import numpy as np

from lanewise.capture import numba_queries

_LIST, _DICT = ("numba.typed.typedlist", "List"), ("numba.typed.typeddict", "Dict")
_NUMBERS = ("Boolean", "Integer", "Float", "Complex")
# Python takes a microsecond for each item, which up to this length beats compiling a copy.
_READ_IN_PYTHON = 64


def is_class(cls: type) -> bool:
    return cls.__name__ in ("List", "Dict") and (cls.__module__, cls.__name__) in (_LIST, _DICT)


def is_container(obj: object) -> bool:
    return is_class(type(obj))


def is_list(obj: object) -> bool:
    return is_container(obj) and type(obj).__name__ == "List"


def _types(container: Any) -> tuple[Any, ...]:
    """The type of a list's items, or of a dictionary's keys and values. `...` until it has one."""
    if is_list(container):
        return (container._numba_type_.item_type if container._typed else ...,)
    return tuple(container._numba_type_.keyvalue_type) if container._typed else (..., ...)


@functools.lru_cache(maxsize=256)
def _spelt(types: tuple[Any, ...]) -> str:
    return f"[{', '.join(map(numba_queries.SETTLED['numba type'], types))}]"


def spelt_types(container: Any) -> str:
    """Its `_types` in JSON, as `numba_queries.py` spells them."""
    return _spelt(_types(container))


def copied(container: Any, *, unboxed: bool) -> Any:
    """Copy it to a plain list or dictionary. Its arrays and inner containers share their memory."""
    first, *rest = json.loads(spelt_types(container))
    item = functools.partial(_item, unboxed)
    if is_list(container):
        return [item(value, first) for value in container]
    return {item(key, first): item(value, *rest) for key, value in container.items()}


def _item(unboxed: bool, item: Any, spelt: Any) -> Any:
    match spelt:
        case str() if unboxed and isinstance(item, int | float | complex):
            return np.dtype(spelt).type(item)
        case {"items": items} if item is not None:
            parts = map(functools.partial(_item, unboxed), item, items)
            return getattr(type(item), "_make", tuple)(parts)
        case {"optional": inner}:
            return _item(unboxed, item, inner)
    return item.view(_interned(item.dtype)) if isinstance(item, np.void) else item


@functools.cache
def _interned(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The first equal dtype. A record's is guarded by identity, and Numba makes it anew."""
    return dtype


def has_columns(container: Any) -> bool:
    try:
        return is_list(container) and bool(_columns([], *_types(container)))
    except TypeError:
        return False


def columns(items: Any) -> tuple[Any, ...]:
    """Lay out a list as `contents.columns` would, but in its own types, so it may be empty."""
    return _columns([items], *_types(items))


def nested_columns(lists: Any) -> tuple[Any, ...]:
    """Lay out a plain sequence of Numba's lists."""
    types = {row._typed and row._numba_type_ for row in lists}
    return _columns([lists], types.pop() if len(types) == 1 else None)


def _columns(runs: list[Any], type_: Any) -> tuple[Any, ...]:
    """Lay out the items of several sequences, one after another."""
    match type(type_).__name__:
        case name if name in _NUMBERS:
            return "python", np.concatenate([_array(run, str(type_)) for run in runs or [()]])
        case "Tuple" | "UniTuple" if len(type_):
            rows = [*itertools.chain(*runs)]
            return "tuple", *(_columns([[row[k] for row in rows]], t) for k, t in enumerate(type_))
        case "ListType":
            rows = [_frozen(row, type_.item_type) for row in itertools.chain(*runs)]
            offsets = np.fromiter(itertools.accumulate(map(len, rows), initial=0), np.int64)
            return "typed list", offsets, _columns(rows, type_.item_type)
    raise TypeError("its items are not numbers, or tuples or lists of them")


def _frozen(row: Any, type_: Any) -> Any:
    """Copy an inner list, so that the offsets hold whatever another thread does."""
    return _array(row, str(type_)) if type(type_).__name__ in _NUMBERS else [*row]


def _array(numbers: Any, dtype: str) -> Any:
    if is_list(numbers) and len(numbers) > _READ_IN_PYTHON:
        return _compiled_copy()(numbers)
    return numbers if isinstance(numbers, np.ndarray) else np.fromiter(numbers, dtype)


@functools.cache
def _compiled_copy() -> Any:
    """Have Numba copy a list of numbers. The program has imported it, since it has the list."""
    return sys.modules["numba"].njit(lambda numbers: np.asarray(numbers))
