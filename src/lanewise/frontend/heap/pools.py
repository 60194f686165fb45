"""Objects that are items of a stored list, and so have an identity only at run time.

Such an object moves into a *pool*, and the list holds its slot there. The object's only field is
then its place, so every name for it still means it. A pool has a stored list for each attribute of
its instances; one of lists has their items end to end. Slots are never reused. A pool moves into
another in the same way, when one list takes items from both.
"""

from typing import NamedTuple

from lanewise.frontend import calls
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import lists, objects, storage
from lanewise.frontend.heap.objects import Variables
from lanewise.frontend.values import (
    Composite,
    Handle,
    MaybeSet,
    Mismatch,
    Static,
    Tuple,
    Val,
    integer,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value, i64

# Fields that no attribute can be named as. `HEADS` has an item for each slot.
PLACE, HEADS, DATA = "#place", "#heads", "#data"


class Pool:
    """The class of a pool."""

    __lw_class__ = list  # which is all that a user sees of it


class Location(NamedTuple):
    pool: Handle
    slot: Value


def _handle(value: Val) -> Handle:
    assert isinstance(value, Handle), value
    return value


def locate(frame: Frame, target: Handle) -> Location | None:
    """Find where an object, or the first slot of a pool, is now. None if it has not moved."""
    place = objects.fields(frame, target).get(PLACE)
    if not isinstance(place, Tuple):
        return None
    pool, slot = _handle(place.parts[0]), conv.as_number(frame, place.parts[1]).ir
    if onward := locate(frame, pool):
        return Location(onward.pool, frame.emit(ops.ADD, onward.slot, slot))
    return Location(pool, slot)


def lists_of(frame: Frame, pool: Handle) -> dict[str, Handle]:
    return {key: _handle(value) for key, value in objects.fields(frame, pool).items()}


def _new(frame: Frame, keys: tuple[str, ...], name: str = "") -> Handle:
    return objects.create(frame, Static(Pool), {key: storage.empty(frame) for key in keys}, name)


def _keys(frame: Frame, target: Handle) -> tuple[str, ...]:
    """Name the lists of a pool that can take an object."""
    if storage.is_list(target):
        return HEADS, DATA
    return HEADS, *sorted(objects.fields(frame, target).keys() - {HEADS})


def pool_for(frame: Frame, target: Handle) -> Handle:
    place = locate(frame, target)
    return place.pool if place else _new(frame, _keys(frame, target))


def counterpart(frame: Frame, path: Variables, place: Val) -> Handle:
    """Find this path's pool for a place on another path. It is new if only that one has it."""
    assert isinstance(place, Composite)
    pool = _handle(place.parts[0])
    if pool.name in frame.variables:
        return pool
    if onward := objects.fields_in(path, pool.name).get(PLACE):
        return counterpart(frame, path, onward)
    return _new(frame, objects.header(path, pool.name).fields, pool.name)


def slot_in(frame: Frame, target: Handle, pool: Handle) -> Value:
    """Give an object's slot in a pool, after moving it or its own pool there."""
    final, offset = locate(frame, pool) or Location(pool, i64(0))
    place = locate(frame, target)
    if place is None or place.pool.name != final.name:
        move(frame, place.pool if place else target, final)
        place = locate(frame, target)
    assert place is not None
    return frame.emit(ops.SUB, place.slot, offset)


def move(frame: Frame, target: Handle, pool: Handle) -> None:
    """Its place names `pool` even if that has moved on, so as to match the other paths'."""
    final, offset = locate(frame, pool) or Location(pool, i64(0))
    if final.name == target.name:  # on another path its items are in a pool that has moved here
        objects.lose(frame, target.name)
        return
    objects.touch(frame, target)
    into, fields = lists_of(frame, final), objects.fields(frame, target)
    is_partial = any(isinstance(value, MaybeSet | Mismatch) for value in fields.values())
    if tuple(into) != _keys(frame, target) or (is_partial and not storage.is_list(target)):
        raise frame.error(
            "the objects in this list must have the same attributes, each of one type",
            "Set every attribute in __init__.",
        )
    slot = frame.emit(ops.SUB, storage.length(frame, into[HEADS]), offset)
    nested = "a list cannot hold objects that contain themselves, or others of that list"
    objects.lose(frame, target.name, frame.error(nested, "Refer to them by their indices."))
    if storage.is_list(target):
        contents = objects.create(frame, target.cls, fields)
        calls.call_library(frame, "lists", "add_row", into[HEADS], into[DATA], contents)
    elif DATA in into:
        calls.call_library(frame, "lists", "add_rows", *into.values(), *fields.values())
    elif target.cls.obj is Pool:
        for key, column in into.items():
            lists.extend(frame, column, fields[key])
    else:
        for key, column in into.items():
            storage.append(frame, column, fields.get(key, Tuple(())))
    objects.restate(frame, target, {PLACE: Tuple([pool, integer(slot)])})


def identical(frame: Frame, a: Handle, b: Handle) -> Value:
    """`a is b`"""
    here, there = locate(frame, a), locate(frame, b)
    if here and there:
        if here.pool.name == there.pool.name:
            return frame.emit(ops.EQ, here.slot, there.slot)
        a, b = here.pool, there.pool
    if objects.may_be(frame, a, b):
        raise frame.error(
            "whether these are the same object depends on the path taken",
            "Keep the answer in a variable where they are chosen.",
        )
    return frame.emit(ops.EQ, i64(a.name == b.name), i64(1))
