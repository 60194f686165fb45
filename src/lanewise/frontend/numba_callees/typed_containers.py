"""A `numba.typed.List` or `Dict` that a kernel captures or is passed.

Each method opens it as a captured list or dictionary. Python's code gets Python's numbers from
it, and a Numba function gets the container's own types.
"""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NoReturn

import numpy as np

from lanewise.capture import contents, numba_containers
from lanewise.frontend import captured, captures, rules
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.numba_callees import containers, declarations, scalars
from lanewise.frontend.operator_table import COMPARISONS
from lanewise.frontend.values import NONE, Array, Listed, Slice, Static, Tuple, TypedListed, Val


class _Unboxed(Static):
    """A container in a Numba function. It keeps its types in the library code that that calls."""

    __slots__ = ()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Unboxed) and self.obj is other.obj

    def __hash__(self) -> int:
        return hash((id(self.obj),))


def unboxed(value: Val) -> Val:
    """Mark a container as one that a Numba function holds."""
    if isinstance(value, Static):
        return _Unboxed(value.obj, value.path)
    assert isinstance(value, TypedListed)
    return TypedListed(value.parts, tag=True)


def _is_unboxed(frame: Frame, source: Val) -> bool:
    if frame.rules is not rules.PYTHON or not frame.definition.semantics.library:
        return frame.rules is not rules.PYTHON
    return isinstance(source, _Unboxed) or (isinstance(source, TypedListed) and bool(source.tag))


def _item_types(frame: Frame, source: Static) -> Any:
    return json.loads(captures.ask(frame, "numba item types", source))


def _copied(frame: Frame, source: Static, *, typed: bool = False) -> Static:
    """Load the plain list or dictionary that each launch makes of it."""
    form = "unboxed" if typed or _is_unboxed(frame, source) else "boxed"
    return captures.static_child(frame, source, ("contents", form))


def _opened(frame: Frame, source: Val, *, typed: bool = False) -> Val:
    """Find the captured list or dictionary that has its items. Numbers are always in columns."""
    form = "numpy" if typed or _is_unboxed(frame, source) else "python"
    if isinstance(source, Static):
        if not numba_containers.has_columns(source.obj):
            return _copied(frame, source, typed=typed)
        table: Any = captures.child(frame, source, ("contents", "typed columns"))
        source = Listed([captured.all_rows(frame, table)])
    return _relabelled(Listed(source.parts), form)  # type: ignore[attr-defined]


def for_array(frame: Frame, source: Val) -> Val:
    """Open a list that an array is made of. Only a copy tells whether nested items are regular."""
    if isinstance(source, Static) and not isinstance(_item_types(frame, source)[0], str):
        return _copied(frame, source)
    return _opened(frame, source)


def _relabelled(value: Val, form: str) -> Val:
    """Choose whether columns give Python's numbers or NumPy's."""
    match value:
        case Listed(parts=(captured.Rows(parts=(*span, table)),)):
            return Listed([captured.Rows([*span, _relabelled(table, form)])])
        case Tuple(parts=(Static(obj="python" | "numpy"), array)):
            return Tuple([Static(form), array])
        case Tuple(parts=parts):
            return Tuple(_relabelled(part, form) for part in parts)
    return value


def _plain(name: str, frame: Frame, source: Val, /, *args: Val) -> Val:
    return _run(name, frame, _opened(frame, source), *args)


def _run(name: str, frame: Frame, plain: Val, *args: Val) -> Val:
    methods = captured.methods(plain) if isinstance(plain, Static) else captured.LIST_METHODS
    return methods[name](frame, plain, *args)


def _item(frame: Frame, source: Val, key: Val) -> Val:
    found = _plain("__getitem__", frame, source, key)
    if not (isinstance(key, Slice) and isinstance(found, Listed)):
        return found
    items, is_unboxed = found.parts[0], _is_unboxed(frame, source)
    if isinstance(items, Tuple) and not is_unboxed and not all(map(_has_one_form, items.parts)):
        raise frame.error(
            "only a Numba function can slice this numba.typed.List", "Loop over a range of indices."
        )
    return TypedListed(found.parts, tag=is_unboxed)


def _has_one_form(item: Val) -> bool:
    """Whether an item is the same to Python and to Numba."""
    return isinstance(item, Static | Array)


def _search(name: str, frame: Frame, source: Val, wanted: Val, /) -> Val:
    """Look for an item, which Numba first converts to the list's type, whoever asks."""
    plain = _opened(frame, source, typed=True)
    item_type = _item_types(frame, source)[0] if isinstance(source, Static) else _type_in(plain)
    return _run(name, frame, plain, _sought(frame, wanted, item_type, "the items"))


def _sought(frame: Frame, value: Val, declared: Any, subject: str) -> Val:
    """Convert what is looked for. As in Numba, that may round it, but not drop its fraction."""
    given = scalars.dtype_of(value)
    if isinstance(declared, str) and given is not None and declared != "none":
        if np.dtype(given).kind == "f" and np.dtype(declared).kind in "iu":
            raise frame.error(
                f"Numba cannot look for {value.describe()} among {subject}, which are integers",
                "Convert it with int().",
            )
    return declarations.converted(frame, value, declared, subject)


def _type_in(value: Val) -> Any:
    """Spell the type of the items of a list that is in columns."""
    match value:
        case Listed(parts=(captured.Rows(parts=(*_, table)),)):
            return _type_in(table)
        case Tuple(parts=(Static(obj="numpy"), array)):
            return array.element.dtype.name
        case Tuple(parts=(Static(obj="tuple"), *columns)):
            return {"items": [*map(_type_in, columns)]}
    return None


def _copy(frame: Frame, source: Val, /) -> Val:
    if not _is_unboxed(frame, source):
        raise frame.error("only a Numba function can copy a numba.typed.List", "Use list(x).")
    return containers.typed_list(frame, source, source)


def _look_up(name: str, frame: Frame, source: Static, key: Val, /, *default: Val) -> Val:
    """Find a key, which Numba first converts to the dictionary's type."""
    key_type, _ = _item_types(frame, source)
    key = _sought(frame, key, key_type, "this dictionary's keys")
    return _plain(name, frame, source, key, *default)


def _get(frame: Frame, source: Static, key: Val, default: Val = NONE, /) -> Val:
    """`d.get(key, default)`, whose result has the common type of the values and the default."""
    found = _look_up("get", frame, source, key, default)
    _, value_type = _item_types(frame, source)
    if not isinstance(value_type, str) or (given := scalars.dtype_of(default)) is None:
        return found
    found = scalars.cast(frame, found, np.result_type(value_type, given))
    return found if _is_unboxed(frame, source) else casts.item(frame, found)


def _refuse_comparison(frame: Frame, *_: Val) -> NoReturn:
    advice = "Compare its items, or list(x)."
    raise frame.error("a kernel cannot compare a numba.typed.List or Dict", advice)


_COMMON: dict[str, Callable[..., Val]] = {
    **dict.fromkeys(contents.CHANGES, lambda *call, **_: captured.refuse_change(*call)),
    **{f"__{name}__": _refuse_comparison for name in COMPARISONS},
    **{name: partial(_plain, name) for name in ("__iter__", "__len__")},
}
_LIST: dict[str, Callable[..., Val]] = {
    **_COMMON,
    **{name: partial(_search, name) for name in ("__contains__", "index", "count")},
    "__reversed__": partial(_plain, "__reversed__"),
    "__getitem__": _item,
    "copy": _copy,
}
_DICT: dict[str, Callable[..., Val]] = {
    **_COMMON,
    **{name: partial(_look_up, name) for name in ("__contains__", "__getitem__")},
    **{name: partial(_plain, name) for name in ("keys", "values", "items")},
    "get": _get,
}


def method(source: Val, name: str) -> Callable[..., Val] | None:
    if not isinstance(source, Static):
        return _LIST.get(name) if hasattr(list, name) else None
    methods = _LIST if numba_containers.is_list(source.obj) else _DICT
    return methods.get(name) if hasattr(type(source.obj), name) else None
