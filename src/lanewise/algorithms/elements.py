"""Converts values to and from the elements of an array, on the host and in a kernel."""

from typing import Any, TypeAlias

import numpy as np

from lanewise.algorithms.arguments import NDArray
from lanewise.language import structs
from lanewise.language.bits import cast
from lanewise.language.scalars import convert_argument, scalar_family, scalar_name
from lanewise.language.semantics import ALGORITHM as __lw_semantics__
from lanewise.language.storage import local

DType: TypeAlias = np.dtype[Any]


def family(dtype: DType) -> str | None:
    """Return "b", "i", "f" or "c" for bools, integers, floats and complex numbers, else None."""
    name = scalar_name(dtype.type)
    return scalar_family(name) if name and structs.element_class(dtype) is None else None


def as_item(value: Any, array: Any) -> Any:
    """Convert `value`, in a kernel, to what would be read back from `array`."""
    if isinstance(value, np.number):
        return cast(value, array.dtype)
    cell = local(1, array.dtype)
    cell[0] = value
    return cell[0]


def combined(op: Any, left: Any, right: Any, array: Any) -> Any:
    return as_item(op(left, right), array)


def mapped(map: Any, item: Any, array: Any) -> Any:
    return as_item(item if map is None else map(item), array)


def is_kept(predicate: Any, item: Any) -> bool:
    return bool(predicate(item))


def as_cell(what: str, value: Any, dtype: DType) -> NDArray:
    """Make an array of this one value. Refuses to drop a fraction or high bits."""
    cell = np.zeros(1, dtype)
    cell[0] = _to_item(what, value, dtype)
    return cell


def _to_item(what: str, value: Any, dtype: DType) -> Any:
    cls = structs.element_class(dtype)
    if dtype.shape:
        item = np.dtype((dtype.base, dtype.shape[1:]))
        return [_to_item(what, part, item) for part in _parts(what, value, dtype.shape[0])]
    if dtype.names is not None:
        given = structs.field_names(type(value))
        if given is not None and set(given) == set(dtype.names):
            value = tuple(getattr(value, name) for name in dtype.names)
        parts = zip(dtype.names, _parts(what, value, len(dtype.names)), strict=True)
        return tuple(_to_item(f"{what}.{name}", part, dtype[name]) for name, part in parts)
    if cls is not None:
        return cls(value).value
    try:
        return convert_argument(value, dtype.type)
    except (TypeError, OverflowError) as error:
        raise type(error)(f"{what} {error}") from None


def _parts(what: str, value: Any, count: int) -> list[Any]:
    sized: Any = value if isinstance(value, tuple | list | np.void | np.ndarray) else ()
    if len(sized) != count:
        raise TypeError(f"{what} must have the {count} fields of an item, but it is {value!r}")
    return [sized[k] for k in range(count)]


def first(array: Any) -> Any:
    """Copy the first item: a NumPy scalar, or the struct or enum member that it stands for."""
    item = array[:1].copy() if isinstance(array, np.ndarray) else array[:1].numpy()
    return _from_item(item[0], array.dtype)


def _from_item(item: Any, dtype: DType) -> Any:
    cls = structs.element_class(dtype)
    if dtype.shape:
        return tuple(_from_item(part, np.dtype((dtype.base, dtype.shape[1:]))) for part in item)
    if cls is None:  # a record's fields are attributes, as they are in a kernel
        return item if dtype.names is None else np.asarray(item).view(np.recarray)[()]
    if dtype.names is None:
        return cls(int(item))
    fields = {name: _from_item(item[name], dtype[name]) for name in dtype.names}
    if cls is tuple:
        return tuple(fields.values())
    for name, hint in structs.field_hints(cls).items():
        if hint in (int, float):
            fields[name] = hint(fields[name])
    return structs.assemble(cls, fields)
