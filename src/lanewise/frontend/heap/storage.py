"""Where a list keeps its items, and the few operations on which all the others are built.

| form | its fields | when |
| --- | --- | --- |
| held | a tuple of the items, of any types | its length and the indices stored to are known |
| stored | a length, a capacity, and an array for each scalar of an item | otherwise |
| pooled | its place in a pool | it is an item of a stored list |

The items of a stored list have one type, which widens as that of a variable does.
"""

from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple, TypeGuard

from lanewise.frontend import calls, merging, tuples
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation, lazy
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import array_items, item_arrays, objects, pools
from lanewise.frontend.heap.objects import Variables
from lanewise.frontend.values import (
    LIST,
    Composite,
    Handle,
    Mismatch,
    Modelled,
    Number,
    Shaped,
    Static,
    Tuple,
    Val,
    holds_handle,
    integer,
    is_string,
    leaves,
    map_leaves,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Value, i64

# A list that may grow starts with room for this many items.
_FIRST_CAPACITY = 16
_ONE_TYPE = (
    "A list has items of one type once its length, or an index, is known only at run time.\n"
    "  In place of None, use a flag or a value such as -1."
)


class Slot(Composite):
    """An object of the class in the tag, as an item. The parts are a pool and a place in that."""

    tag: Static

    def describe(self) -> str:
        return f"a {self.tag.obj.__name__}"


class Stored(NamedTuple):
    """A stored list's fields. `columns` is an item, with a column in place of each scalar."""

    length: Value
    capacity: Value
    columns: Val

    def fields(self) -> Variables:
        sizes = {"length": integer(self.length), "capacity": integer(self.capacity)}
        return {**sizes, "columns": self.columns}


def is_list(value: Val) -> TypeGuard[Handle]:
    return isinstance(value, Handle) and value.cls.obj is list


def make(frame: Frame, items: Iterable[Val]) -> Handle:
    kept = [keepable(frame, item) for item in items]
    return objects.create(frame, LIST, {"items": Tuple(kept)})


def keepable(frame: Frame, item: Val) -> Val:
    return objects.keepable(frame, allocation.settled(frame, item))


def with_room(frame: Frame, capacity: Value) -> Handle:
    """Make an empty stored list."""
    return objects.create(frame, LIST, Stored(i64(0), capacity, item_arrays.Untyped(())).fields())


def empty(frame: Frame) -> Handle:
    return with_room(frame, i64(_FIRST_CAPACITY))


def declared(frame: Frame, sample: Val) -> Handle:
    """Make an empty list whose items always have the type of a number, or of a tuple of them."""
    capacity = i64(_FIRST_CAPACITY)
    columns = item_arrays.allocated(frame, sample, capacity, is_declared=True)
    return objects.create(frame, LIST, Stored(i64(0), capacity, columns).fields())


def declared_sample(frame: Frame, xs: Handle) -> Val | None:
    """Find a value of the type that a list's items always have, if it was `declared`."""
    columns = _fields(frame, xs).get("columns")
    is_declared = columns is not None and item_arrays.are_declared(columns)
    return item_arrays.read(frame, columns, None) if columns and is_declared else None


def numbers_sample(frame: Frame, xs: Handle) -> Number | None:
    """Find a value of the type that a list's items have now, if they are numbers."""
    if (items := held(frame, xs)) is not None:
        sample = merging.unify(items) if items else None
    else:
        columns = _fields(frame, xs).get("columns")
        sample = columns and item_arrays.read(frame, columns, None)
    return sample if isinstance(sample, Number) else None


def form(cls: Static, fields: Variables) -> Hashable:
    """Return a key that is equal for two objects of a class if their fields can be merged."""
    if cls.obj is list and "columns" in fields:
        return item_arrays.layout(fields["columns"])
    if cls.obj is list and isinstance(items := fields.get("items"), Tuple):
        return len(items.parts)
    return tuple(fields) if cls.obj in (list, pools.Pool) else pools.PLACE in fields


def _fields(frame: Frame, xs: Handle) -> Variables:
    fields = objects.fields(frame, xs)
    for value in fields.values():
        if isinstance(value, Mismatch):
            raise merging.mismatch_error(frame, "an item of this list", value)
    return fields


def held(frame: Frame, value: Val) -> tuple[Val, ...] | None:
    """The items of a held list. None for any other value."""
    items = _fields(frame, value).get("items") if is_list(value) else None
    return items.parts if isinstance(items, Tuple) else None


def hold(frame: Frame, xs: Handle, items: Iterable[Val]) -> None:
    """Replace the items of a held list."""
    objects.change(frame, xs, {"items": Tuple(items)})


def _stored(frame: Frame, xs: Handle, room: int = 1) -> Stored:
    """Give the fields of a list that is not pooled, and store it first if it is held."""
    if (items := held(frame, xs)) is not None:
        _spill(frame, xs, items, max(len(items), room))
    fields = _fields(frame, xs)
    length, capacity = (conv.as_number(frame, fields[key]).ir for key in ("length", "capacity"))
    return Stored(length, capacity, fields["columns"])


def _restate(frame: Frame, xs: Handle, new: Stored) -> None:
    """Set a stored list's fields. Those that stay the same need not be carried round a loop."""
    old, fields = objects.fields(frame, xs), new.fields()
    for key in old.keys() & {"length", "capacity"}:
        if conv.as_number(frame, old[key]).ir is getattr(new, key):
            fields[key] = old[key]
    objects.restate(frame, xs, fields)


def _spill(frame: Frame, xs: Handle, items: Sequence[Val], capacity: int) -> None:
    encoded: list[Val] = []
    for item in items:
        encoded.append(_encoded(frame, item, encoded[0] if encoded else None))
    columns = (
        item_arrays.allocated(frame, _common(frame, encoded), i64(capacity))
        if items
        else item_arrays.Untyped(())
    )
    for position, item in enumerate(encoded):
        item_arrays.write(frame, columns, i64(position), item)
    _restate(frame, xs, Stored(i64(len(items)), i64(capacity), columns))


def _encoded(frame: Frame, value: Val, like: Val | None) -> Val:
    """Replace each object in an item with its slot, in the pool that another item has there.

    Replace each array with its tokens.
    """
    if isinstance(value, Handle):
        is_alike = isinstance(like, Slot) and like.tag == value.cls
        pool = like.parts[0] if like and is_alike else pools.pool_for(frame, value)  # type: ignore[attr-defined]
        return Slot([pool, integer(pools.slot_in(frame, value, pool))], value.cls)
    if isinstance(value, Modelled) and any(leaf.ir.type.is_pointer for leaf in leaves(value)):
        raise frame.error(
            f"a list can hold {value.describe()} only if its length, and its "
            "indices, are known at compile time",
            "Keep its index instead.",
        )
    if isinstance(value, Shaped):
        return array_items.encoded(frame, value)
    if not isinstance(value, Composite):
        return value
    others = like.parts if isinstance(like, Composite) else ()
    others = others if len(others) == len(value.parts) else (None,) * len(value.parts)
    return value.with_parts(_encoded(frame, *p) for p in zip(value.parts, others, strict=True))


def _decoded(frame: Frame, item: Val) -> Val:
    if isinstance(item, Slot):
        return objects.create(frame, item.tag, {pools.PLACE: Tuple(item.parts)})
    if isinstance(item, array_items.ArrayItem):
        return array_items.decoded(frame, item)
    if isinstance(item, Composite):
        return item.with_parts([_decoded(frame, part) for part in item.parts])
    return item


def _rivals(items: Sequence[Val]) -> str | None:
    """Describe what the items have in one place, if those are different objects of one kind."""
    if all(isinstance(item, Static) for item in items):
        first, *others = {item.describe() for item in items}
        return first if not others and len({*items}) > 1 else None
    trees = [item.parts for item in items if isinstance(item, Composite)]
    columns = zip(*trees, strict=False) if len(trees) == len(items) else ()
    return next(filter(None, map(_rivals, columns)), None)


def _common(frame: Frame, items: Sequence[Val]) -> Val:
    schema = merging.unify(items)
    assert schema is not None
    if isinstance(schema, Mismatch) and all(map(is_string, items)):
        raise frame.error(
            "which strings a list or a dictionary holds must be known at compile time",
            "Add them outside any loop or branch, or use an Enum or numbers instead.",
        )
    if isinstance(schema, Mismatch) and (noun := _rivals(items)):
        raise frame.error(
            f"this list holds {noun} and a different one, but which of them is meant must be "
            "known at compile time",
            "Loop over the list itself, or index it with constants. Or keep their numbers instead.",
        )
    if isinstance(schema, Mismatch):
        raise frame.error(f"this list cannot hold both {schema.complaint}", _ONE_TYPE)
    return schema


def _copied(frame: Frame, old: Stored, schema: Val, capacity: Value) -> Stored:
    columns = item_arrays.allocated(
        frame, schema, capacity, is_declared=item_arrays.are_declared(old.columns)
    )

    def copy(index: list[Value]) -> None:
        item_arrays.write(frame, columns, index[0], item_arrays.read(frame, old.columns, index[0]))

    if not isinstance(old.columns, item_arrays.Untyped):
        lazy.for_each(frame, [old.length], copy)
    return Stored(old.length, capacity, columns)


def _widen(frame: Frame, xs: Handle, item: Val) -> None:
    """Make a stored list's type one that also holds an encoded item."""
    old = _stored(frame, xs)
    own = (
        []
        if isinstance(old.columns, item_arrays.Untyped)
        else [item_arrays.read(frame, old.columns, None)]
    )
    schema = _common(frame, [*own, item])
    wanted = item_arrays.layout(item_arrays.allocated(frame, schema, None))
    if wanted == item_arrays.layout(old.columns) or item_arrays.are_declared(old.columns):
        return
    if own and [leaf.kind for leaf in leaves(schema)] == [leaf.kind for leaf in leaves(own[0])]:
        _restate(frame, xs, old._replace(columns=item_arrays.retagged(old.columns, schema)))
    else:
        _restate(frame, xs, _copied(frame, old, schema, old.capacity))


def _admitted(frame: Frame, xs: Handle, value: Val, room: int = 1) -> Val:
    """Prepare a list to store a value, and encode that."""
    objects.touch(frame, xs)
    columns = _stored(frame, xs, room).columns
    item = _encoded(frame, value, columns)
    wanted = [column.kind for column in item_arrays.each_column(columns) if column.tag.is_declared]
    if wanted and len(wanted) == len([*leaves(item)]):
        item = map_leaves(
            item, lambda leaf: conv.convert(frame, leaf, wanted.pop(0), checked=False)
        )
    _widen(frame, xs, item)
    return item


def conform(frame: Frame, xs: Handle, rivals: Iterable[tuple[Variables, str]]) -> None:
    """Store a list, with a type that holds the items which it has on other paths."""
    _stored(frame, xs, _FIRST_CAPACITY)

    def localised(path: Variables, item: Val, own: Val | None) -> Val:
        if isinstance(item, Slot):
            is_alike = isinstance(own, Slot) and own.tag == item.tag
            pool = own.parts[0] if own and is_alike else pools.counterpart(frame, path, item)  # type: ignore[attr-defined]
            return item.with_parts([pool, item.parts[1]])
        if not holds_handle(item):
            return item
        mine = own.parts if isinstance(own, Composite) else ()
        mine = mine if len(mine) == len(item.parts) else (None,) * len(item.parts)
        return item.with_parts(localised(path, *p) for p in zip(item.parts, mine, strict=True))

    for path, name in rivals:
        theirs = objects.fields_in(path, name).get("columns")
        if theirs and not isinstance(theirs, item_arrays.Untyped):
            own = _stored(frame, xs).columns
            _widen(frame, xs, localised(path, item_arrays.read(frame, theirs, None), own))


class _Row(NamedTuple):
    """A pooled list: `heads[slot]` has the start, the length and the capacity of its `data`."""

    heads: Handle
    data: Handle
    slot: Value
    head: list[Value]


def _row(frame: Frame, xs: Handle) -> _Row | None:
    if (place := pools.locate(frame, xs)) is None:
        return None
    lists = pools.lists_of(frame, place.pool)
    head = get(frame, lists[pools.HEADS], place.slot)
    return _Row(lists[pools.HEADS], lists[pools.DATA], place.slot, [n.ir for n in leaves(head)])


def length(frame: Frame, xs: Handle) -> Value:
    if (items := held(frame, xs)) is not None:
        return i64(len(items))
    row = _row(frame, xs)
    return row.head[1] if row else _stored(frame, xs).length


def get(frame: Frame, xs: Handle, at: Value) -> Val:
    """Read the item at a position that is in range, if the list has any."""
    if row := _row(frame, xs):
        return get(frame, row.data, frame.emit(ops.ADD, row.head[0], at))
    items = held(frame, xs)
    if items and isinstance(at, Const) and 0 <= at.value < len(items):
        return items[int(at.value)]
    if items and not any(map(holds_handle, items)):
        _common(frame, items)
        return tuples.pick(frame, items, at)
    if items == () or isinstance(columns := _stored(frame, xs).columns, item_arrays.Untyped):
        frame.fail("IndexError", "list index out of range")
    return _decoded(frame, item_arrays.read(frame, columns, at))


def put(frame: Frame, xs: Handle, at: Value, value: Val) -> None:
    """Replace the item at a position that is in range."""
    value, items = keepable(frame, value), held(frame, xs)
    if row := _row(frame, xs):
        put(frame, row.data, frame.emit(ops.ADD, row.head[0], at), value)
    elif items and isinstance(at, Const) and 0 <= at.value < len(items):
        hold(frame, xs, [*items[: at.value], value, *items[at.value + 1 :]])
    else:
        item = _admitted(frame, xs, value)
        item_arrays.write(frame, _stored(frame, xs).columns, at, item)


def append(frame: Frame, xs: Handle, value: Val, at: Value | None = None) -> None:
    """Add an item. `at` may give a stored list's length, which promises that it has room."""
    value = keepable(frame, value)
    if (items := held(frame, xs)) is not None:
        hold(frame, xs, [*items, value])
    elif row := _row(frame, xs):
        _admitted(frame, row.data, value)  # here, since the library does so only on some paths
        arguments = row.heads, row.data, integer(row.slot), value
        calls.call_library(frame, "lists", "append_to_row", *arguments)
    else:
        item = _admitted(frame, xs, value)
        if at is None:
            at = _stored(frame, xs).length
            _make_room(frame, xs)
        old = _stored(frame, xs)
        item_arrays.write(frame, old.columns, at, item)
        _restate(frame, xs, old._replace(length=frame.emit(ops.ADD, at, i64(1))))


def _make_room(frame: Frame, xs: Handle) -> None:
    old = _stored(frame, xs)
    is_full = frame.emit(ops.EQ, old.length, old.capacity)

    def grow() -> None:
        if not isinstance(is_full, Const):
            frame.builder.append(ops.RARE)
        # The length is the capacity here, and a loop's rounds bound it, which sizes GPU scratch.
        doubled = frame.emit(ops.ADD, old.length, old.length)
        capacity = frame.emit(ops.MAX, doubled, i64(_FIRST_CAPACITY))
        _restate(
            frame, xs, _copied(frame, old, item_arrays.read(frame, old.columns, None), capacity)
        )

    merging.branch(frame, is_full, grow, lambda: None)


def set_length(frame: Frame, xs: Handle, size: Value) -> None:
    """Keep the first so many items, which the list must have."""
    items = held(frame, xs)
    if row := _row(frame, xs):
        put(frame, row.heads, row.slot, tuples.integers([row.head[0], size, row.head[2]]))
    elif items is not None and isinstance(size, Const):
        hold(frame, xs, items[: size.value])
    else:
        objects.touch(frame, xs)
        _restate(frame, xs, _stored(frame, xs, _FIRST_CAPACITY)._replace(length=size))


def sample(frame: Frame, xs: Handle) -> Val:
    """Give a value of the type of the items, for code that is dropped. A float if there is none."""
    while row := _row(frame, xs):
        xs = row.data
    columns = _stored(frame, xs).columns
    if isinstance(columns, item_arrays.Untyped):
        return number(0.0)
    return _decoded(frame, item_arrays.read(frame, columns, None))
