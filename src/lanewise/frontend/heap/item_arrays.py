"""The memory of a stored list: an array, or *column*, for each scalar of an item.

The columns are kept in a tree of the same form as an item.
"""

from collections.abc import Hashable, Iterator
from typing import NamedTuple

import numpy as np

from lanewise.frontend import conversions as conv
from lanewise.frontend import elements, kinds, merging
from lanewise.frontend.arrays import allocation
from lanewise.frontend.context import Frame
from lanewise.frontend.kinds import Kind
from lanewise.frontend.values import (
    Composite,
    Element,
    Handle,
    Number,
    Place,
    Val,
    map_leaves,
)
from lanewise.ir.nodes import Value, Var

# The ends of the integer types. A span of constants matters only as far as it passes these.
_LOWS = (0, -(2**7), -(2**15), -(2**31), -(2**63))
_HIGHS = (2**7 - 1, 2**8 - 1, 2**15 - 1, 2**16 - 1, 2**31 - 1, 2**32 - 1, 2**63 - 1)


class ColumnTag(NamedTuple):
    kind: Kind
    literals: tuple[int, int] | None
    is_declared: bool = False  # so that it never widens, and an item is cast to it


class Column(Composite):
    """One scalar of every item. Its part points to their array."""

    tag: ColumnTag
    parts: tuple[Number]

    @property
    def kind(self) -> Kind:
        """That of the scalar, for which it stands in an item's tree."""
        return self.tag.kind


class Untyped(Composite):
    """The columns of a list that has never had an item."""


def layout(columns: Val) -> Hashable:
    """Return a key that is equal for the columns of two lists if those can be merged."""
    if isinstance(columns, Column):
        return columns.tag
    if isinstance(columns, Handle):
        return None
    if isinstance(columns, Composite):
        return (type(columns).__name__, columns.tag, *map(layout, columns.parts))
    return columns


def _tag(leaf: Number) -> ColumnTag:
    if leaf.kind is not kinds.INT:
        return ColumnTag(leaf.kind, None)
    low, high = leaf.literals or (0, 0)
    lowest = next((end for end in _LOWS if end <= low), _LOWS[-1])
    return ColumnTag(leaf.kind, (lowest, next((end for end in _HIGHS if end >= high), _HIGHS[-1])))


def _element(kind: Kind) -> Element:
    return Element(np.dtype(kinds.strong(kind).cls))


def allocated(
    frame: Frame, schema: Val, capacity: Value | None, *, is_declared: bool = False
) -> Val:
    """Make the columns for items of a type. With no capacity, only their layout is of use."""

    def column(leaf: Number) -> Val:
        if capacity is None:
            return Column([], _tag(leaf))
        array = allocation.allocate(frame, [capacity], _element(leaf.kind))
        return Column(array.parts[:1], _tag(leaf)._replace(is_declared=is_declared))

    return map_leaves(schema, column)  # type: ignore[arg-type]


def retagged(columns: Val, schema: Val) -> Val:
    """Use the same arrays for items whose scalars have the same kinds."""
    arrays = each_column(columns)
    return map_leaves(schema, lambda leaf: Column(next(arrays).parts, _tag(leaf)))  # type: ignore[arg-type, return-value]


def each_column(tree: Val) -> Iterator[Column]:
    if isinstance(tree, Column):
        yield tree
    elif isinstance(tree, Composite):
        for part in tree.parts:
            yield from each_column(part)


def are_declared(columns: Val) -> bool:
    return any(column.tag.is_declared for column in each_column(columns))


def _place(frame: Frame, column: Column, at: Value) -> Place:
    element = _element(column.kind)
    pointer = frame.builder.address(column.parts[0].ir, at, element.dtype.itemsize)
    return Place.of(pointer, (), (), element)


def read(frame: Frame, columns: Val, at: Value | None) -> Val:
    """Load an encoded item. With no position, give its schema."""
    if isinstance(columns, Column):
        kind, literals, _ = columns.tag
        if at is None:
            return Number(Var(kind.type), kind, literals)
        loaded = conv.as_number(frame, elements.read(frame, _place(frame, columns, at)))
        return Number(frame.builder.convert(loaded.ir, kind.type), kind, literals)
    if isinstance(columns, Composite):
        return columns.with_parts([read(frame, part, at) for part in columns.parts])
    return columns


def write(frame: Frame, columns: Val, at: Value, item: Val) -> None:
    values = [*merging.coerce(frame, item, read(frame, columns, None))]
    for column, ir in zip(each_column(columns), values, strict=True):
        elements.write(frame, _place(frame, column, at), Number(ir, column.kind))
