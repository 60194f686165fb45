"""Lists, dictionaries and sets that a kernel captures or is passed. It reads them at each launch.

A short one is read item by item, as a tuple is. One that is long, or whose length has changed,
is laid out as arrays, so that one compilation serves any length.
"""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, NoReturn

import numpy as np

from lanewise.capture import contents, guards, numba_containers, paths
from lanewise.capture.paths import Path
from lanewise.frontend import (
    calls,
    captures,
    comparisons,
    elements,
    merging,
    messages,
    operators,
    protocols,
    tuples,
    views,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import lazy, literals
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.operator_table import COMPARISONS
from lanewise.frontend.values import (
    NONE,
    Array,
    Composite,
    Element,
    Listed,
    Number,
    Reversed,
    Shaped,
    Slice,
    Static,
    Tuple,
    TypedListed,
    Val,
    boolean,
    integer,
    is_static,
    is_string,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value, i64

_READERS = ("__iter__", "__len__", "__getitem__", "__contains__", "keys", "values", "items")
_LISTS = {"list": Listed, "typed list": TypedListed}
_VIEWS = [("contents", form) for form in ("keys", "values", "items")]
# Python would convert what is looked for in these to the type of the keys.
_TYPED_KEYS = [(("contents", "boxed"), ("contents", form)) for form in ("keys", "items")]


class Rows(Composite):
    """Items that are held in columns: the first one's row, their count, the step, the columns."""

    def describe(self) -> str:
        return "a list"


def is_container(value: Val) -> bool:
    return (
        isinstance(value, Static)
        and bool(value.path)
        and (isinstance(value.obj, contents.CONTAINERS) or numba_containers.is_container(value.obj))
    )


def is_view(value: Val) -> bool:
    """Whether it is a dictionary's keys, values or items, which are held as a list."""
    return isinstance(value, Static) and bool(value.path) and value.path[-1] in _VIEWS  # type: ignore[index]


def is_typed(value: Val) -> bool:
    """Whether it is a `numba.typed.List` or `Dict`, or part of one."""
    if isinstance(value, Static):
        return bool(value.path) and numba_containers.is_container(value.obj)
    return isinstance(value, TypedListed)


def is_list(value: Val) -> bool:
    if isinstance(value, Static):
        return isinstance(value.obj, list) or numba_containers.is_list(value.obj)
    return isinstance(value, Listed)


def _path(container: Static, form: str) -> Path:
    assert container.path is not None
    return (*container.path, ("contents", form))


def _read(frame: Frame, container: Static, form: str) -> Any:
    """Load the contents in one of their forms. Once any number has changed, all are passed."""
    protocols.refuse_overrides(frame, protocols.class_of(frame, container), *_READERS)
    path = _path(container, form)
    varies = False
    if form == "tuple":
        varies = any(changed[: len(path)] == path for changed in frame.unit.changing)
        varies = varies or isinstance(guards.expect((*container.obj,), dynamic=False), guards.Table)
    return captures.child(frame, container, path[-1], dynamic=varies)


def _layout(items: Any) -> tuple[Any, ...] | None:
    try:
        return contents.columns(items) if items else None
    except TypeError:
        return None


def _is_short(frame: Frame, source: Static, size: int) -> bool:
    return size <= guards.TABLE_LENGTH and _path(source, "tuple") not in frame.unit.changing


def _has_lists(layout: tuple[Any, ...]) -> bool:
    return layout[0] in _LISTS or (layout[0] == "tuple" and any(map(_has_lists, layout[1:])))


def _items(frame: Frame, source: Val) -> Tuple | Rows:
    """Find the items of a list or a set, or the keys of a dictionary."""
    if isinstance(source, Listed):
        return source.parts[0]  # type: ignore[no-any-return]
    assert isinstance(source, Static)
    if not isinstance(source.obj, list):
        return _items(frame, _read(frame, source, "keys"))
    layout = _layout(source.obj)
    if layout is None or (_is_short(frame, source, len(source.obj)) and not _has_lists(layout)):
        return _read(frame, source, "tuple")  # type: ignore[no-any-return]
    return all_rows(frame, _read(frame, source, "columns"))


def all_rows(frame: Frame, table: Tuple) -> Rows:
    return Rows([number(0), _height(frame, table), number(1), table])


def _height(frame: Frame, table: Tuple) -> Val:
    form, *parts = table.parts
    if form.obj == "tuple":
        return _height(frame, parts[0])
    return integer(frame.emit(ops.SUB, parts[0].shape[0], i64(form.obj in _LISTS)))


def _row(frame: Frame, table: Tuple, at: Value) -> Val:
    form, *parts = table.parts
    if form.obj == "tuple":
        return Tuple(_row(frame, column, at) for column in parts)
    item: Any = elements.read(frame, views.row(frame, parts[0], at))
    if form.obj not in _LISTS:
        return casts.item(frame, item) if form.obj == "python" else item
    end: Any = elements.read(frame, views.row(frame, parts[0], frame.emit(ops.ADD, at, i64(1))))
    count = frame.emit(ops.SUB, end.ir, item.ir)
    return _LISTS[form.obj]([Rows([integer(item.ir), integer(count), number(1), parts[1]])])


def row(frame: Frame, rows: Rows, at: Value) -> Val:
    """Read the item at a position that is known to be in range."""
    first, _, step, table = rows.parts
    return _row(frame, table, frame.emit(ops.ADD, first.ir, frame.emit(ops.MUL, at, step.ir)))


def _library(frame: Frame, name: str, *values: Val) -> Any:
    return calls.call_library(frame, "sequences", name, *values)


def _length(frame: Frame, source: Val) -> Val:
    if isinstance(source, Static):
        return captures.answer(frame, "len", source)
    return _count(_items(frame, source))


def _count(items: Tuple | Rows) -> Number:
    return number(len(items.parts)) if isinstance(items, Tuple) else items.parts[1]


def _list_length(frame: Frame, source: Val) -> Val:
    """Take the length from the items where those are read, so that it changes with them."""
    if isinstance(source, Static) and _path(source, "tuple") not in frame.unit.imported:
        if _layout(source.obj) is None:
            return _length(frame, source)
    return _count(_items(frame, source))


def _list_item(frame: Frame, source: Val, key: Val) -> Val:
    if isinstance(key, Slice):
        return Listed([_slice(frame, _items(frame, source), key)])
    index = conv.as_integer(frame, key, "a list's index")
    if isinstance(source, Static) and (known := index.constant) is not None:
        if -len(source.obj) <= known < len(source.obj):
            return captures.child(frame, source, ("item", int(known)))
    items = _items(frame, source)
    if isinstance(items, Tuple) and (index.constant is not None or not items.parts):
        if not items.parts or not -len(items.parts) <= index.constant < len(items.parts):
            frame.fail("IndexError", "list index out of range")
        return items.parts[index.constant]  # type: ignore[no-any-return]
    at = _library(frame, "position", integer(conv.as_index(frame, index, "")), _count(items)).ir
    if isinstance(items, Rows):
        return row(frame, items, at)
    if len(items.parts) > 1 and all(is_container(part) for part in items.parts):
        if len({part.path for part in items.parts}) > 1:
            raise frame.error(
                f"a kernel cannot choose {items.parts[0].describe()} from among others at run time",
                "Nest lists of numbers instead, or use one dict or set of tuples: d[i, j].",
            )
    return tuples.pick(frame, items.parts, at, "list")


def _slice(frame: Frame, items: Tuple | Rows, key: Slice) -> Val:
    if isinstance(items, Tuple):
        if all(
            is_static(part, None) or getattr(part, "constant", None) is not None
            for part in key.parts
        ):
            return tuples.index(frame, items, key)
        items = _in_columns(frame, items)
    first, _, step, table = items.parts
    start, count, by = _library(frame, "span", *key.parts, _count(items)).parts
    start = frame.emit(ops.ADD, first.ir, frame.emit(ops.MUL, start.ir, step.ir))
    return Rows([integer(start), count, integer(frame.emit(ops.MUL, by.ir, step.ir)), table])


def _in_columns(frame: Frame, items: Tuple) -> Rows:
    def column(values: tuple[Any, ...]) -> Tuple:
        schema = merging.merged(frame, values or [number(0)], "an item of a list that is sliced")
        if isinstance(schema, Tuple):
            columns = zip(*(value.parts for value in values), strict=True)
            return Tuple([Static("tuple"), *map(column, columns)])
        is_weak = conv.as_number(frame, schema, "a slice with run-time bounds").kind.weak
        array = literals.as_array(frame, Tuple(values), lazy.element_for(frame, schema))
        return Tuple([Static("python" if is_weak else "numpy"), array])

    return Rows([number(0), _count(items), number(1), column(items.parts)])


def as_array(frame: Frame, source: Val, element: Element | None) -> Shaped:
    """`np.array(source, element)`"""
    array = None
    if is_typed(source):
        from lanewise.frontend.numba_callees import typed_containers

        source = typed_containers.for_array(frame, source)
    if isinstance(source, Static):
        size = _regular_size(source.obj)
        if size is None or _is_short(frame, source, size):
            return literals.as_array(frame, _read(frame, source, "tuple"), element)
        array = _read(frame, source, "array")
    elif isinstance(items := _items(frame, source), Tuple):
        return literals.as_array(frame, items, element)
    elif items.parts[3].parts[0].obj in ("python", "numpy"):
        first, count, step, table = items.parts
        selection = views.Selection({0: first.ir}, [views.Axis(count.ir, 0, step.ir)])
        array = views.apply(frame, table.parts[1], selection)
        if table.parts[0].obj == "python" and not element:
            if (dtype := array.element.dtype) == np.uint64:
                complaint = "the type of an array of these integers depends on their values"
                raise frame.error(complaint, "Give it one, as in np.array(x, np.uint64).")
            element = Element(np.dtype(type(dtype.type(0).item())))
    if not isinstance(array, Array):
        advice = "Make an array of the whole list, and index that."
        raise frame.error("a kernel cannot make an array of part of a nested list", advice)
    return lazy.astype(frame, array, element or array.element)


def _regular_size(items: list[Any]) -> int | None:
    """Count the numbers in nested lists. None unless they make an array."""
    try:
        array = np.array(items) if _layout(items) else None
    except ValueError:
        return None
    return None if array is None or array.dtype.hasobject else array.size


def _copy(frame: Frame, source: Val) -> Val:
    return calls.call(frame, Static(list), [source]) if is_list(source) else source


def _arithmetic(name: str, order: int, frame: Frame, source: Val, other: Val) -> Val:
    if isinstance(other, Shaped):
        return Static(NotImplemented)
    return operators.binary(frame, name, *[_copy(frame, x) for x in (source, other)][::order])


def _compare(name: str, frame: Frame, source: Val, other: Val) -> Val:
    if protocols.class_of(frame, other).obj is not list:
        return Static(NotImplemented)
    return comparisons.compare(frame, name, _copy(frame, source), _copy(frame, other))


def _known_key(key: Val) -> str | int | None:
    if is_string(key):
        return str(key.obj)
    return key.constant if isinstance(key, Number) and key.kind.is_int else None


def _is_searched(frame: Frame, source: Static, key: Val) -> bool:
    """Whether to look a key up by bisection: among many keys, or a changing number of them."""
    path = (*_path(source, "keys"), ("contents", "tuple"))
    if len(source.obj) <= guards.TABLE_LENGTH and path not in frame.unit.changing:
        return False
    try:
        layout = _layout(contents.FORMS["sorted"](source.obj))
    except (TypeError, ValueError):
        return False
    return layout is not None and _has_form(key, layout[1])


def _has_form(key: Val, layout: tuple[Any, ...]) -> bool:
    if layout[0] != "tuple":
        return isinstance(key, Number) and layout[1].dtype.kind != "c"
    parts = key.parts if isinstance(key, Tuple) else ()
    return len(parts) == len(layout) - 1 and all(map(_has_form, parts, layout[1:]))


def _look_up(frame: Frame, source: Static, key: Val) -> tuple[Value, Callable[[], Val]]:
    """Search for a key. Give whether it is there, and what reads its value if so."""
    if _is_searched(frame, source, key):
        table = _read(frame, _read(frame, source, "sorted"), "columns")
        pairs = all_rows(frame, table)
        at = _library(frame, "bisect", Listed([pairs]), key)
        return frame.emit(ops.LE, i64(0), at.ir), lambda: _row(frame, table.parts[2], at.ir)
    at = _library(frame, "search", _items(frame, source), key)

    def value() -> Val:
        return _list_item(frame, _read(frame, source, "values"), at)

    return frame.emit(ops.LE, i64(0), at.ir), value


def _has_key(frame: Frame, source: Static, key: Val) -> Val:
    if (known := _known_key(key)) is not None:
        return captures.answer(frame, "contains", source, Static(known))
    return boolean(_look_up(frame, source, key)[0])


def _value(frame: Frame, source: Static, key: Val) -> Val:
    if (known := _known_key(key)) is not None:
        try:
            return captures.child(frame, source, ("item", known))
        except KeyError as error:
            raise captures.raised(frame, source, error) from None
    if hasattr(type(source.obj), "__missing__"):
        advice = "Use .get(key, default)."
        raise frame.error(f"a kernel cannot run the __missing__ of {source.describe()}", advice)
    found, value = _look_up(frame, source, key)
    template = messages.Template(
        frame, [key if isinstance(key, Number | Tuple) else Static("a key")]
    )
    frame.builder.check(found, template.message("KeyError"), *template.values)
    return merging.branch(frame, found, value, frame.stop)


def _get(frame: Frame, source: Static, key: Val, default: Val = NONE, /) -> Val:
    if _known_key(key) is not None:
        found = conv.truth(frame, _has_key(frame, source, key))
        return merging.branch(frame, found, lambda: _value(frame, source, key), lambda: default)
    found, value = _look_up(frame, source, key)
    return merging.branch(frame, found, value, lambda: default)


def refuse_change(frame: Frame, source: Val, *_: Val, **__: Val) -> NoReturn:
    path = source.path if isinstance(source, Static) else None
    name = path and paths.spell(path, frame.unit.parameters)
    subject = f"{name}, which is {source.describe()}" if name else "part of a list that is"
    advice = "Store into an array instead"
    advice += ", or change a thread's own copy: list(x)." if is_list(source) else "."
    raise frame.error(f"a kernel cannot change {subject} from outside it", advice)


def _on_items(name: str, frame: Frame, source: Val, value: Val, /) -> Val:
    return _library(frame, name, _items(frame, source), value)  # type: ignore[no-any-return]


def _contains(frame: Frame, source: Val, value: Val) -> Val:
    if isinstance(source, Static) and source.path and source.path[-2:] in _TYPED_KEYS:
        complaint = "a kernel cannot search the keys() or items() of a numba.typed.Dict"
        raise frame.error(complaint, "Write `key in d`.")
    if isinstance(source, Static) and is_string(value):
        return captures.answer(frame, "contains", source, value)
    at = conv.as_number(frame, _on_items("search", frame, source, value))
    return boolean(frame.emit(ops.LE, i64(0), at.ir))


_COMMON: dict[str, Callable[..., Val]] = {
    **dict.fromkeys(contents.CHANGES, refuse_change),
    "__iter__": _items,
    "__reversed__": lambda frame, source: Reversed([_items(frame, source)]),
    "__len__": _length,
    "__contains__": _has_key,
}
LIST_METHODS: dict[str, Callable[..., Val]] = {
    **_COMMON,
    "__len__": _list_length,
    "__getitem__": _list_item,
    "__contains__": _contains,
    "copy": _copy,
    **{name: partial(_on_items, name) for name in ("index", "count")},
    **{f"__{name}__": partial(_compare, name) for name in COMPARISONS},
    **{f"__{name}__": partial(_arithmetic, name, 1) for name in ("add", "mul")},
    "__rmul__": partial(_arithmetic, "mul", -1),
}
_MAPPING_METHODS: dict[str, Callable[..., Val]] = {
    **_COMMON,
    "__getitem__": _value,
    "get": _get,
    **{name: partial(_read, form=name) for name in ("keys", "values", "items")},
}


def methods(container: Static) -> Mapping[str, Callable[..., Val]]:
    if isinstance(container.obj, list):
        return LIST_METHODS
    return _MAPPING_METHODS if isinstance(container.obj, contents.MAPPINGS) else _COMMON
