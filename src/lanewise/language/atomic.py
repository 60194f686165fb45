"""`lw.atomic`: indivisible operations on an element of a global or shared array.

Elements are 32- or 64-bit integers or floats. An operation on a row or a vector acts on each
component apart. `index` is an int, a tuple or a vector. Operands are converted to the element's
type as by a store. Atomics are relaxed: only `fence` makes them order other accesses.
"""

import functools as _functools
import math as _math
import operator as _operator
from collections.abc import Callable
from typing import Any

import numpy as _np

from lanewise.language.bits import cast as _cast
from lanewise.language.scalars import scalar_name as _scalar_name
from lanewise.language.structs import assemble as _assemble
from lanewise.language.structs import default_element as _default_element
from lanewise.language.structs import field_names as _field_names
from lanewise.language.threads import position

__all__ = [
    "add",
    "and_",
    "compare_exchange",
    "exchange",
    "fence",
    "load",
    "max",
    "min",
    "or_",
    "store",
    "sub",
    "update",
    "xor",
]

_TYPES = ("i32", "i64", "u32", "u64", "f32", "f64")
_NUMBERS = (int, float, _np.number)


@_functools.lru_cache(maxsize=64)
def _check(element: _np.dtype[Any]) -> None:
    for name in element.names or ():
        _check(element[name].base)
    if not element.names and _scalar_name(element.type) not in _TYPES:
        raise TypeError(f"atomics need 32- or 64-bit integers or floats, not {element}")


def _components(value: Any) -> tuple[Any, ...] | None:
    """Return the parts of a row, a tuple or a vector. None for a number."""
    if isinstance(value, _NUMBERS):
        return None
    if isinstance(value, tuple | _np.ndarray | _np.void):
        return tuple(iter(value))  # type: ignore[arg-type, unused-ignore]
    names = _field_names(type(value))
    return None if names is None else tuple(getattr(value, name) for name in names)


def _shaped_like(model: Any, parts: tuple[Any, ...]) -> Any:
    names = _field_names(type(model))
    return parts if names is None else _assemble(type(model), dict(zip(names, parts, strict=True)))


def _convert(value: Any, cls: Any) -> Any:
    if type(value) is cls:
        return value
    if isinstance(value, int):
        return cls(int(value))
    if _components(value) is not None:
        raise TypeError("an atomic on one number needs a number as its operand")
    return cls(int(value)) if issubclass(cls, _np.signedinteger) else _cast(value, cls)


def _each(rule: Callable[..., Any], old: Any, *operands: Any) -> Any:
    """Apply `rule` to each component of `old` and the operands. A number serves every one."""
    parts = _components(old)
    if parts is None:
        return _convert(rule(old, *[_convert(x, type(old)) for x in operands]), type(old))
    columns = [_components(operand) or (operand,) * len(parts) for operand in operands]
    for column in columns:
        if len(column) != len(parts):
            raise ValueError(f"an atomic on {len(parts)} components was given {len(column)}")
    return _shaped_like(old, tuple(_each(rule, *row) for row in zip(parts, *columns, strict=True)))


def _modify(array: Any, index: Any, rule: Callable[..., Any], *operands: Any) -> Any:
    old = load(array, index)
    with _np.errstate(all="ignore"):
        new = _each(rule, old, *operands)
    store(array, index, new)
    return _shaped_like(operands[-1], old) if operands and type(old) is tuple else old


def _ordered(x: Any) -> tuple[Any, float]:
    return x, _math.copysign(1.0, x)


def _lesser(old: Any, x: Any) -> Any:
    return x if x == x and (old != old or _ordered(x) < _ordered(old)) else old


def _greater(old: Any, x: Any) -> Any:
    return x if x == x and (old != old or _ordered(x) > _ordered(old)) else old


def _key(index: Any) -> Any:
    """Open a vector, which NumPy would take for an array of indices."""
    return tuple(index) if _default_element(type(index)) else index


def load(array: Any, index: Any) -> Any:
    """`array[index]`, which other threads may be changing with atomics. A row gives a tuple."""
    _check(array.dtype)
    with position.atomically():
        value = array[_key(index)]
        return value if isinstance(value, _NUMBERS) else _each(lambda x: x, value)


def store(array: Any, index: Any, value: Any) -> None:
    """`array[index] = value`, which other threads may be reading or changing with atomics."""
    _check(array.dtype)
    with position.atomically():
        array[_key(index)] = _components(value) or value


def add(array: Any, index: Any, value: Any) -> Any:
    """Add `value` to the element, and return the old value. Integers wrap."""
    return _modify(array, index, _operator.add, value)


def sub(array: Any, index: Any, value: Any) -> Any:
    """Subtract `value` from the element, and return the old value. Integers wrap."""
    return _modify(array, index, _operator.sub, value)


def min(array: Any, index: Any, value: Any) -> Any:
    """Keep the lesser value, and return the old one. -0.0 is below 0.0; NaN loses to a number."""
    return _modify(array, index, _lesser, value)


def max(array: Any, index: Any, value: Any) -> Any:
    """Keep the greater value, and return the old one. 0.0 is above -0.0; NaN loses to a number."""
    return _modify(array, index, _greater, value)


def and_(array: Any, index: Any, value: Any) -> Any:
    """`&` an integer element with `value`, and return the old value."""
    return _modify(array, index, _operator.and_, value)


def or_(array: Any, index: Any, value: Any) -> Any:
    """`|` an integer element with `value`, and return the old value."""
    return _modify(array, index, _operator.or_, value)


def xor(array: Any, index: Any, value: Any) -> Any:
    """`^` an integer element with `value`, and return the old value."""
    return _modify(array, index, _operator.xor, value)


def exchange(array: Any, index: Any, value: Any) -> Any:
    """Store `value`, and return the old value."""
    return _modify(array, index, lambda old, new: new, value)


def compare_exchange(array: Any, index: Any, expected: Any, value: Any) -> Any:
    """Store `value` if the element has the bits of `expected`. Return the old value either way."""

    def swap(old: Any, wanted: Any, new: Any) -> Any:
        return new if old.tobytes() == wanted.tobytes() else old

    return _modify(array, index, swap, expected, value)


def update(array: Any, index: Any, fn: Callable[[Any], Any]) -> Any:
    """Replace the element with `fn(old)`, and return `old`. `fn` may be called more than once."""
    return _modify(array, index, fn)


def fence() -> None:
    """An acquire-release fence.

    If one thread fences and then changes an element atomically, and another reads that change
    atomically and then fences, the second sees all that the first did before its fence.
    """
    position.fence()
