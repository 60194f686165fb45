"""Checks an argument against its annotation, in the same words for every device."""

import enum
from collections.abc import Iterator
from types import NoneType
from typing import Any, get_origin

import numpy as np

from lanewise.abi.buffers import DeviceArray
from lanewise.abi.facts import EXTENT_LIMIT
from lanewise.capture import numba_classes, numba_containers
from lanewise.capture.arrays import describe_dtype, is_array, layout_of, remedy
from lanewise.capture.ownership import is_users
from lanewise.language import structs
from lanewise.language.annotations import ArrayHint
from lanewise.language.scalars import as_time, convert_argument, scalar_class, scalar_name

_VALUES = (tuple, range, slice, str, np.dtype, np.void, enum.Enum, NoneType, list, dict)


def _class_of(hint: Any) -> Any:
    return get_origin(hint) or hint


def is_record(hint: Any) -> bool:
    return structs.field_names(_class_of(hint)) is not None


def accept(name: str, value: Any, hints: list[Any], *, constant: bool) -> Any:
    """Find the first hint that allows the value, or raise an error that names the part at fault."""
    if name == "self" and is_users(type(value)) and not (is_array(value) or [*parts(value)]):
        return None  # a method reads its instance as it would a captured one
    exact = [hint for hint in hints if hint is type(value)]
    complaints = []
    for hint in exact or hints or [None]:
        try:
            _check(value, hint, constant)
        except (TypeError, OverflowError) as error:
            complaints.append(type(error)(f"{name!r} {error}"))
            continue
        for suffix, part in parts(value):
            # A field may hold something that the kernel never reads, or reads when it compiles.
            if not suffix.startswith(".") or isinstance(part, tuple | np.ndarray | DeviceArray):
                accept(name + suffix, part, [], constant=constant)
        return hint
    raise complaints[0]


def parts(value: Any) -> Iterator[tuple[str, Any]]:
    """The fields of a struct or the items of a tuple, each with the suffix that names it."""
    if (names := structs.field_names(type(value))) is not None:
        yield from ((f".{name}", getattr(value, name)) for name in names)
    elif isinstance(value, tuple):
        yield from ((f"[{k}]", item) for k, item in enumerate(value))


def _a(noun: str) -> str:
    return f"{'an' if noun[0] in 'aeioAEIO' else 'a'} {noun}"


def _spell_element(element: Any) -> str:
    if isinstance(element, np.dtype) and (name := scalar_name(element.type)):
        return f"{name} ({element})"
    if isinstance(element, type) and scalar_name(element):
        return _spell_element(np.dtype(element))
    return getattr(element, "__name__", str(element))


def _spell_array(element: Any, rank: int | None) -> str:
    kind = "an array" if rank is None else f"a {rank}-D array"
    return kind if element is None else f"{kind} of {_spell_element(element)}"


def _is_enforced(cls: Any) -> bool:
    """Whether an annotation is a class that the argument must be an instance of."""
    return is_record(cls) or isinstance(cls, enum.EnumType) or cls is tuple or cls is NoneType


def _is_numbas_data(value: Any) -> bool:
    return numba_containers.is_container(value) or numba_classes.is_instance(value)


def _check(value: Any, hint: Any, constant: bool) -> None:
    cls, given = _class_of(hint), type(value).__name__
    if scalar_name(hint):
        _check_number(value, hint)
    elif is_array(value):
        _check_array(layout_of(value), hint)
    elif isinstance(hint, ArrayHint):
        wanted = _spell_array(hint.element, hint.rank)
        raise TypeError(f"must be {wanted}, not {given}{remedy(value)}")
    elif _is_enforced(cls):
        same_fields = isinstance(value, np.void) and value.dtype.names == structs.field_names(cls)
        if not isinstance(value, cls) and not same_fields:
            if given == cls.__name__:  # as when a notebook's cell has been run again
                given = "one of another class of that name: make it again if that was redefined"
            raise TypeError(f"must be {_a(cls.__name__)}, not {given}")
    elif scalar_name(type(value)):
        if not constant:
            _check_number(value, type(value))
    elif as_time(value) is not None or _is_numbas_data(value):
        return
    elif not (callable(value) or isinstance(value, _VALUES) or is_record(type(value))):
        raise TypeError(
            f"is {_a(given)}, but a kernel takes numbers, arrays, tuples, lists, dicts, structs "
            f"(or frozen dataclasses), enums, functions and None{remedy(value)}"
        )


def _check_number(value: Any, cls: Any) -> None:
    try:
        convert_argument(value, cls)
    except OverflowError as error:
        if str(error).startswith("is "):
            raise
        raise OverflowError(f"is too large for {scalar_name(cls)}") from None


def _layout(dtype: np.dtype[Any]) -> Any:
    """A dtype's fields without their offsets: an annotation allows a packed array too."""
    if dtype.base.names is None:
        return dtype
    return dtype.shape, [(name, _layout(dtype.base[name])) for name in dtype.base.names]


def _holds(dtype: np.dtype[Any], element: Any) -> bool:
    if name := scalar_name(element):
        return bool(dtype == np.dtype(scalar_class(name)))
    if is_record(element):
        return bool(_layout(dtype) == _layout(structs.dtype(element)))
    abstract = _class_of(element)  # such as np.floating
    is_numpys = isinstance(abstract, type) and issubclass(abstract, np.generic)
    return not is_numpys or issubclass(dtype.type, abstract)


def _check_array(array: np.ndarray[Any, Any], hint: Any) -> None:
    describe_dtype(array.dtype)
    if max(array.shape, default=0) >= EXTENT_LIMIT:
        raise TypeError("has an extent of 2**48 or more")
    if isinstance(hint, ArrayHint):
        if _holds(array.dtype, hint.element) and hint.rank in (None, array.ndim):
            return
        wanted = _spell_array(hint.element, hint.rank)
    elif _is_enforced(_class_of(hint)):
        wanted = _a(_class_of(hint).__name__)
    else:
        return
    raise TypeError(f"must be {wanted}, not {_spell_array(array.dtype, array.ndim)}")
