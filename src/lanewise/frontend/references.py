"""Stores through a record, or a field with a shape, that was given a name.

`p = a[i]` is a copy, so that a swap works, unless the kernel stores through `p`. That shows only
later, perhaps in another function. So such a store ends the translation, which starts again with
the *site* that made the copy giving a reference instead.
"""

from collections.abc import Iterable, Sequence

from lanewise.errors import CompileError
from lanewise.frontend import elements, kinds, protocols, snapshots, views
from lanewise.frontend.arrays import allocation
from lanewise.frontend.context import Frame, Unit
from lanewise.frontend.values import (
    Array,
    Composite,
    Field,
    Number,
    Partial,
    Place,
    Site,
    Spread,
    Struct,
    Tuple,
    Val,
    leaves,
)
from lanewise.ir.nodes import Var
from lanewise.support.diagnostics import report


class Restart(Exception):
    """The kernel must be translated again, with `references` as its `Unit.references`."""

    def __init__(self, references: frozenset[Site]) -> None:
        self.references = references


def _site(frame: Frame, source: Array) -> Site | None:
    where = frame.builder.location
    return where and (where, source.tag.dtype)


def _note_site(unit: Unit, first: int, site: Site) -> None:
    unit.snapshots[first:] = [snapshot._replace(site=site) for snapshot in unit.snapshots[first:]]


def read(frame: Frame, value: Val) -> Val:
    """Load a `Place` that the user's code may keep, unless it will store through it."""
    if not isinstance(value, Place) or not (value.tag.dtype.names or value.tag.dtype.shape):
        return elements.read(frame, value)
    unit, site = frame.unit, _site(frame, value)
    if site in (unit.references or ()):
        return value
    first, copy = len(unit.snapshots), elements.read(frame, value)
    if site is not None:
        _note_site(unit, first, site)
        _mark(copy, site, records=unit.references is not None)
    return copy


def _mark(copy: Val, site: Site, *, records: bool) -> None:
    """Note where a new value was read. Marked records do not share a function's translation."""
    if isinstance(copy, Array) or (records and isinstance(copy, Struct | Tuple)):
        copy.sites = frozenset([site])
    if isinstance(copy, Struct | Tuple):
        for part in copy.parts:
            _mark(part, site, records=records)


def keep(frame: Frame, field: Field) -> Array:
    """Give a field a name. The library's own names are views."""
    view, site = Array(field.parts, field.tag), _site(frame, field)
    if site is None or site in (frame.unit.references or ()):
        return view
    return copy_field(frame, view)


def copy_field(frame: Frame, field: Array) -> Array:
    """Copy a field. A store to the copy is refused, unless `read` or `keep` can give a view."""
    first, copy = len(frame.unit.snapshots), snapshots.take(frame, field)
    if where := frame.builder.location or frame.location():
        _note_site(frame.unit, first, site := (where, field.tag.dtype))
        _mark(copy, site, records=False)
    return copy


def copy_record(frame: Frame, record: Val) -> Val:
    """`record.copy()`, which no store can turn into a reference."""
    record = elements.read(frame, record)
    if isinstance(record, Array):
        return allocation.copy(frame, record)
    if not isinstance(record, Struct):
        return record
    return Struct([copy_record(frame, part) for part in record.parts], record.tag)


def rebound(method: Val, copy: Val, place: Val) -> Val:
    """Bind a method that was found on the copy of a record to the record's reference instead."""
    if not isinstance(method, Partial):
        return method
    return method.with_parts(place if part is copy else part for part in method.parts)


def fields(frame: Frame, place: Place) -> Val:
    """Unpack a reference, whose fields that are records or arrays may be stored through too."""
    copy = elements.read(frame, place)
    if place.tag.dtype.shape or not isinstance(copy, Composite):
        return views.unfold(frame, place)
    if place.tag.cls and not protocols.is_tuple(copy):
        return copy
    found = (views.field(frame, place, name) for name in place.tag.dtype.names or ())
    return Tuple(keep(frame, x) if isinstance(x, Field) else read(frame, x) for x in found)


def store_through(frame: Frame, holder: Val) -> None:
    """Start again, if part of a value cannot be assigned only because it may be a copy."""
    if isinstance(holder, Struct | Tuple):
        if frame.unit.references is None:
            raise Restart(frozenset())
        refer(frame.unit, holder.sites)


def check_snapshots(unit: Unit) -> None:
    """Start again if the translated kernel has stored to the copy of a field."""
    sites = [snapshot.site for snapshot in snapshots.settle(unit) if snapshot.site]
    refer(unit, sites)
    if sites:
        complaint = "this gives the copy of a record, so a store to its field would be lost"
        advice = "Index the array itself, as in p = a[i], and store through that."
        raise CompileError(report(complaint, sites[0][0], advice))


def meeting(values: Sequence[Val]) -> frozenset[Site]:
    """Find the sites of the copies among some values that meet a reference."""
    if not any(isinstance(value, Place) for value in values):
        return frozenset()
    return frozenset().union(*(v.sites for v in values if isinstance(v, Struct | Tuple)))


def refer(unit: Unit, sites: Iterable[Site]) -> None:
    """Start again with these sites giving references, unless they all do."""
    known = unit.references or frozenset()
    if new := frozenset(sites) - known:
        raise Restart(known | new)


def alike(values: Sequence[Val]) -> Sequence[Val]:
    """Where a tuple of numbers meets the copy of a field that could hold it, make it such a one."""
    values = [Array(value.parts, value.tag) if type(value) is Field else value for value in values]
    values = [Tuple(value.parts) if type(value) is Spread else value for value in values]
    copy = next((value for value in values if type(value) is Array and value.sites), None)
    if not isinstance(copy, Array):
        return values
    pointer, *layout = copy.parts
    other = copy.with_parts([Number(Var(pointer.ir.type), pointer.kind), *layout])
    return [other if _fits(value, copy) else value for value in values]


def _fits(items: Val, array: Array) -> bool:
    def has_shape(value: Val, extents: Sequence[Number]) -> bool:
        if not extents:
            return isinstance(value, Number)
        is_row = isinstance(value, Tuple) and len(value.parts) == extents[0].constant
        return is_row and all(has_shape(part, extents[1:]) for part in value.parts)  # type: ignore[attr-defined]

    kind = kinds.of_class(array.tag.dtype.type)
    return (
        kind is not None
        and has_shape(items, array.parts[1 : 1 + array.rank])
        and all(kind in (leaf.kind, kinds.promote(kind, leaf.kind)) for leaf in leaves(items))
    )
