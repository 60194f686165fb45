"""Python's operations on lists. Those that need a loop are in `library/lists.py`.

On a held list, with indices that are known, an operation is done here, so its items may be of any
types. An index counts from the end whenever it is negative, as in Python.
"""

import operator
from collections.abc import Callable

from lanewise.errors import CompileError
from lanewise.frontend import calls, captured, comprehensions, iteration, protocols
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import objects, storage
from lanewise.frontend.intrinsics.registry import bound
from lanewise.frontend.values import (
    NONE,
    Handle,
    Number,
    Slice,
    Static,
    Tuple,
    Val,
    integer,
    is_static,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, Const, Value, i64

# A list that is made by repeating items is held if it has at most this many.
MAX_REPEATED = 8

_LAST, _FALSE = number(-1), number(False)


def _library(name: str, frame: Frame, *args: Val) -> Val:
    return calls.call_library(frame, "lists", name, *args)


def _position(frame: Frame, xs: Handle, key: Val, message: str) -> Value:
    emit, size = frame.emit, storage.length(frame, xs)
    at = conv.as_index(frame, key, "a list's index")
    if isinstance(at, Const) or not frame.definition.semantics.unchecked:
        at = emit(ops.SELECT, emit(ops.LT, at, i64(0)), emit(ops.ADD, at, size), at)
    inside = emit(ops.WITHIN, at, size)
    if inside is FALSE:
        frame.fail("IndexError", message)
    frame.check(inside, "IndexError", message)
    return at


def _bounds(frame: Frame, key: Slice) -> list[Val]:
    return [
        part if is_static(part, None) else integer(conv.as_index(frame, part, "a slice"))
        for part in key.parts
    ]


def _known_slice(frame: Frame, key: Slice) -> slice | None:
    bounds = _bounds(frame, key)
    if any(isinstance(part, Number) and part.constant is None for part in bounds):
        return None
    found = slice(*(part.constant if isinstance(part, Number) else None for part in bounds))
    return None if found.step == 0 else found


def subscript(frame: Frame, xs: Handle, key: Val) -> Val:
    if not isinstance(key, Slice):
        return storage.get(frame, xs, _position(frame, xs, key, "list index out of range"))
    if (items := storage.held(frame, xs)) is not None and (known := _known_slice(frame, key)):
        return objects.of_same_class(frame, storage.make(frame, items[known]), xs)
    part = _library("sliced", frame, xs, *_bounds(frame, key))
    return objects.of_same_class(frame, typed_copy(frame, part, xs) or part, xs)


def typed_copy(frame: Frame, items: Val, like: Handle) -> Handle | None:
    """Copy items to a list of the type that another was declared to have, if it was."""
    sample = storage.declared_sample(frame, like)
    return None if sample is None else of_type(frame, sample, items)


def of_type(frame: Frame, sample: Val, items: Val) -> Handle:
    """Make a list whose items always have the type of a sample."""
    extend(frame, made := storage.declared(frame, sample), items)
    return made


def assign(frame: Frame, xs: Handle, key: Val, value: Val) -> None:
    if not isinstance(key, Slice):
        at = _position(frame, xs, key, "list assignment index out of range")
        storage.put(frame, xs, at, value)
        return
    values = comprehensions.as_list(frame, value)
    items, new, known = (
        storage.held(frame, xs),
        storage.held(frame, values),
        _known_slice(frame, key),
    )
    if items is not None and new is not None and known:
        if known.step in (None, 1) or len(items[known]) == len(new):
            changed = [*items]
            changed[known] = new
            storage.hold(frame, xs, changed)
            return
    _library("assign_slice", frame, xs, values, *_bounds(frame, key))


def delete(frame: Frame, xs: Handle, key: Val) -> None:
    if not isinstance(key, Slice):
        _remove_at(frame, xs, _position(frame, xs, key, "list assignment index out of range"))
    elif (items := storage.held(frame, xs)) is not None and (known := _known_slice(frame, key)):
        changed = [*items]
        del changed[known]
        storage.hold(frame, xs, changed)
    else:
        _library("delete_slice", frame, xs, *_bounds(frame, key))


def _remove_at(frame: Frame, xs: Handle, at: Value) -> None:
    if (items := storage.held(frame, xs)) is not None and isinstance(at, Const):
        storage.hold(frame, xs, [*items[: at.value], *items[at.value + 1 :]])
    else:
        _library("delete", frame, xs, integer(at))


def split(frame: Frame, source: Val, before: int, after: int) -> list[Val] | None:
    """Give the values for a starred target and so many around it. None if there are too few.

    The length of a list that is not held is checked at run time.
    """
    if storage.is_list(source) and storage.held(frame, source) is None:
        size = storage.length(frame, source)
        message = f"expected at least {before + after} values to unpack, but there are {{}}"
        fits = frame.emit(ops.LE, i64(before + after), size)
        frame.check(fits, "ValueError", message, integer(size), optional=False)
        end = frame.emit(ops.SUB, size, i64(after))
        ends = [*map(i64, range(before)), *(frame.emit(ops.ADD, end, i64(k)) for k in range(after))]
        items = [storage.get(frame, source, at) for at in ends]
        rest = subscript(frame, source, Slice([number(before), integer(end), NONE]))
        return [*items[:before], rest, *items[before:]]
    items = iteration.items(frame, source)
    if (stop := len(items) - after) < before:
        return None
    try:
        rest = storage.make(frame, items[before:stop])
    except CompileError:  # an iterator, or a function whose variables change: only a tuple holds it
        rest = Tuple(items[before:stop])
    return [*items[:before], rest, *items[stop:]]


def _append(frame: Frame, xs: Handle, item: Val, /) -> Val:
    storage.append(frame, xs, item)
    return NONE


def extend(frame: Frame, xs: Handle, source: Val, /) -> Val:
    source = iteration.opened(frame, source)
    items = source.parts if protocols.is_tuple(source) else storage.held(frame, source)
    if items is not None and storage.held(frame, xs) is not None:
        for item in items:
            storage.append(frame, xs, item)
    elif storage.is_list(source) and items is None:
        _library("extend", frame, xs, source)
    else:
        comprehensions.append_each(frame, xs, source if items is None else Tuple(items))
    return NONE


def _pop(frame: Frame, xs: Handle, index: Val = _LAST, /) -> Val:
    is_last = conv.as_integer(frame, index, "a list's index").constant == -1
    at = _position(frame, xs, index, "pop from empty list" if is_last else "pop index out of range")
    item = storage.get(frame, xs, at)
    if is_last:
        storage.set_length(frame, xs, at)
    else:
        _remove_at(frame, xs, at)
    return item


def _insert(frame: Frame, xs: Handle, index: Val, item: Val, /) -> Val:
    at, item = conv.as_index(frame, index, "a list's index"), storage.keepable(frame, item)
    if (items := storage.held(frame, xs)) is not None and isinstance(at, Const):
        storage.hold(frame, xs, [*items[: at.value], item, *items[at.value :]])
        return NONE
    return _library("insert", frame, xs, integer(at), item)


def _clear(frame: Frame, xs: Handle, /) -> Val:
    storage.set_length(frame, xs, i64(0))
    return NONE


def _reverse(frame: Frame, xs: Handle, /) -> Val:
    if (items := storage.held(frame, xs)) is None:
        return _library("reverse", frame, xs)
    storage.hold(frame, xs, items[::-1])
    return NONE


def sort(frame: Frame, xs: Handle, /, *, key: Val = NONE, reverse: Val = _FALSE) -> Val:
    return _library("sort", frame, xs, key, reverse)


def _index(frame: Frame, xs: Handle, item: Val, start: Val = NONE, stop: Val = NONE, /) -> Val:
    return _library("index", frame, xs, item, *_bounds(frame, Slice([start, stop])))


def _remove(frame: Frame, xs: Handle, item: Val, /) -> Val:
    _remove_at(frame, xs, conv.as_index(frame, _index(frame, xs, item), "an index"))
    return NONE


_METHODS: dict[str, Callable[..., Val]] = {
    "append": _append,
    "clear": _clear,
    "copy": lambda frame, xs, /: typed_copy(frame, xs, xs) or comprehensions.as_list(frame, xs),
    "count": lambda frame, xs, item, /: _library("count", frame, xs, item),
    "extend": lambda frame, xs, source, /: extend(frame, xs, source),
    "index": _index,
    "insert": _insert,
    "pop": _pop,
    "remove": _remove,
    "reverse": _reverse,
    "sort": sort,
}


def method(xs: Handle, name: str) -> Val | None:
    return bound(name, _METHODS[name], xs) if name in _METHODS else None


def binary(frame: Frame, name: str, a: Val, b: Val, *, in_place: bool) -> Val | None:
    """`a + b` or `a * b` of a list. None for what Python's lists lack."""
    if (
        name == "add"
        and storage.is_list(a)
        and (in_place or storage.is_list(b) or captured.is_list(b))
    ):
        result = a if in_place else comprehensions.as_list(frame, a)
        extend(frame, result, b)
        return objects.of_same_class(frame, result, a, b)
    items, count = (a, b) if storage.is_list(a) else (b, a)
    if name != "mul" or not (storage.is_list(items) and isinstance(count, Number)):
        return None
    result = _repeated(frame, items, conv.as_index(frame, count, "repeating a list"))
    if in_place and storage.is_list(a):
        assign(frame, a, Slice([NONE] * 3), result)
        return a
    return objects.of_same_class(frame, result, items)


def _repeated(frame: Frame, source: Val, times: Value) -> Handle:
    emit, (size, item, _) = frame.emit, iteration.cursor(frame, source)
    times = emit(ops.MAX, times, i64(0))
    fits = emit(ops.MUL_FITS, size, times)
    frame.check(fits, "MemoryError", "this list is too long", optional=False)
    total = emit(ops.MUL, size, times)
    if isinstance(total, Const) and (0 <= total.value <= MAX_REPEATED or times is i64(1)):
        return storage.make(frame, [item(emit(ops.MOD, i64(k), size)) for k in range(total.value)])

    def repeated(at: Value) -> Val:
        return item(i64(0) if size is i64(1) else emit(ops.MOD, at, size))

    return comprehensions.tabulate(frame, total, repeated)


def compare(frame: Frame, name: str, a: Val, b: Val) -> Val:
    """Compare lists item by item, in a loop."""
    return _library("compare", frame, a, b, Static(getattr(operator, name)))
