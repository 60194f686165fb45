"""The items of ranges, arrays, tuples, lists and their combinations, by position or all at once."""

import enum
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from lanewise.frontend import (
    arithmetic,
    captured,
    comprehensions,
    containers,
    enums,
    generators,
    kinds,
    merging,
    protocols,
    references,
    subscripts,
    tuples,
    views,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import fixed_extents, lazy
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import storage
from lanewise.frontend.values import (
    Array,
    Count,
    Enumerate,
    Exhausted,
    Expression,
    Handle,
    Mismatch,
    Number,
    OneShot,
    Place,
    Product,
    Range,
    Rest,
    Reversed,
    Static,
    Struct,
    Tuple,
    Val,
    Zip,
    integer,
    number,
    signature,
)
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Value, i64

# A longer tuple whose items have one type is looped over at run time.
MAX_UNROLLED = 64
# The most items that can be taken out of a sequence at once, as by unpacking.
MAX_ITEMS = 4096

_START = i64(0)


class Cursor(NamedTuple):
    """Random access to an iterable. With `unrolled` set, positions must be constants below it."""

    length: Value
    item: Callable[[Value], Val]
    unrolled: int | None = None


def range_bounds(frame: Frame, source: Range) -> list[Value]:
    """Convert a range's bounds to i64, so that the loop's counter is a plain one."""
    return [conv.convert(frame, part, kinds.I64).ir for part in source.parts]


def range_value(frame: Frame, source: Range, at: Value) -> Number:
    return (
        Number(frame.builder.convert(at, source.tag.type), source.tag)
        if source.tag
        else integer(at)
    )


def _range_length(frame: Frame, source: Range) -> Value:
    emit = frame.emit
    start, stop, step = range_bounds(frame, source)
    up = emit(ops.LT, i64(0), step)
    low, high = emit(ops.SELECT, up, start, stop), emit(ops.SELECT, up, stop, start)
    last = emit(ops.SUB, emit(ops.SUB, high, low), i64(1))
    wide = [frame.builder.convert(value, types.U64) for value in (last, emit(ops.ABS, step))]
    rounds = frame.builder.convert(emit(ops.FLOORDIV, *wide), types.I64)
    length = emit(ops.SELECT, emit(ops.LT, low, high), emit(ops.ADD, rounds, i64(1)), i64(0))
    fits = emit(ops.OR, emit(ops.SUB_FITS, high, low), emit(ops.LE, i64(0), length))
    frame.check(fits, "OverflowError", "this range has more items than an int's 64 bits can count")
    return length


def range_item(frame: Frame, source: Range, key: Val) -> Val:
    length, item, _ = cursor(frame, source)
    index = conv.as_integer(frame, key, "an index")
    at = views.from_start(
        frame, index if index.constant is None else number(index.constant), length
    )
    frame.check(frame.emit(ops.WITHIN, at, length), "IndexError", "range object index out of range")
    return item(at)


def _tuple_cursor(frame: Frame, parts: Sequence[Val]) -> Cursor:
    def item(at: Value) -> Val:
        return parts[at.value] if isinstance(at, Const) else tuples.pick(frame, parts, at)

    rolled = len(parts) > MAX_UNROLLED and not isinstance(merging.unify(parts), Mismatch)
    rolled = rolled and len({signature(merging.loosen(part)) for part in parts}) == 1
    return Cursor(i64(len(parts)), item, None if rolled else len(parts))


def opened(frame: Frame, source: Val) -> Val:
    """Find what iterating over a value really runs over, by calling any `__iter__`."""
    if isinstance(source, Place):
        source = references.fields(frame, source)
    if protocols.overrides(frame, source, "__next__"):
        raise frame.error(
            f"a kernel cannot run the __next__ of {source.describe()}",
            "Make its __iter__ a generator, with `yield`.",
        )
    if (inner := protocols.call_method(frame, source, "__iter__")) is not None:
        return opened(frame, inner)
    return source.parts[0] if type(source) is OneShot else source


def is_stream(source: Val) -> bool:
    """Whether the items of what was `opened` come only in turn, as a generator's do."""
    if isinstance(source, Zip | Enumerate):
        return any(map(is_stream, source.parts))
    return isinstance(source, generators.Generator)


def has_list(source: Val) -> bool:
    """Whether the number of items may change on the way."""
    if isinstance(source, Zip | Enumerate | Reversed):
        return any(map(has_list, source.parts))
    return storage.is_list(source)


def resume(frame: Frame, name: str, iterator: Val) -> None:
    """Give a variable the rest of its iterator after `next(name)`, if that has random access."""
    used = frame.variables.get(name)
    if isinstance(used, Exhausted) and used.iterator is iterator and _can_skip(iterator):
        whole, taken = (
            (iterator.parts[0], iterator.tag) if type(iterator) is Rest else (iterator, 0)
        )
        frame.bind(name, Rest([whole], taken + 1))


def _can_skip(source: Val) -> bool:
    """Whether an item can be found from its position alone, at any later time."""
    if isinstance(source, OneShot):
        is_strict = isinstance(source, Zip) and source.tag
        return not (is_strict or is_stream(source)) and all(map(_can_skip, source.parts))
    return isinstance(source, Range | Array | Tuple | Number | captured.Rows)


def _list_cursor(frame: Frame, xs: Handle) -> Cursor:
    held = storage.held(frame, xs)
    unrolled = None if held is None else _tuple_cursor(frame, held).unrolled
    return Cursor(storage.length(frame, xs), partial(storage.get, frame, xs), unrolled)


def cursor(frame: Frame, source: Val, position: Value = _START) -> Cursor:
    """Open a value as it is now, for a loop that has come to this position."""
    emit, source = frame.emit, opened(frame, source)
    if protocols.is_tuple(source) or (isinstance(source, Struct) and not source.tag.cls):
        return _tuple_cursor(frame, source.parts)
    if storage.is_list(source):
        return _list_cursor(frame, source)
    match source:
        case Range(parts=(start, _, step)):
            length = _range_length(frame, source)
            return Cursor(
                length,
                lambda at: range_value(
                    frame, source, emit(ops.ADD, start.ir, emit(ops.MUL, at, step.ir))
                ),
            )
        case Array() if source.rank:
            containers.require_flat_rows(frame, source)
            return Cursor(
                source.shape[0], lambda at: references.read(frame, views.row(frame, source, at))
            )
        case Expression() if source.rank:
            rest = [views.Axis(extent, axis) for axis, extent in enumerate(source.shape)][1:]
            return Cursor(
                source.shape[0], lambda at: lazy.view(frame, source, views.Selection({0: at}, rest))
            )
        case captured.Rows():
            return Cursor(source.parts[1].ir, partial(captured.row, frame, source))
        case Product():
            return _product_cursor(frame, [cursor(frame, part) for part in source.parts])
        case Enumerate(parts=(counted, first)):
            base = cursor(frame, counted, position)

            def numbered(at: Value) -> Val:
                return Tuple([arithmetic.binary(frame, "add", integer(at), first), base.item(at)])

            return base._replace(item=numbered)
        case Count(parts=(first, by)):

            def counter(at: Value) -> Val:
                offset = arithmetic.binary(frame, "mul", integer(at), by)
                return arithmetic.binary(frame, "add", first, offset)

            return Cursor(i64(types.I64.high), counter)
        case Rest(parts=(whole,), tag=taken):
            base = cursor(frame, whole)
            return Cursor(
                emit(ops.MAX, emit(ops.SUB, base.length, i64(taken)), i64(0)),
                lambda at: base.item(emit(ops.ADD, at, i64(taken))),
                None if base.unrolled is None else max(base.unrolled - taken, 0),
            )
        case Reversed(parts=(xs, size)):
            base, last = cursor(frame, xs), emit(ops.SUB, size.ir, i64(1))
            is_there = emit(ops.LT, emit(ops.SUB, last, position), base.length)
            return Cursor(
                emit(ops.SELECT, is_there, size.ir, position),
                lambda at: base.item(emit(ops.SUB, last, at)),
                None if base.unrolled is None else size.constant,
            )
        case Reversed(parts=(forward,)):
            base = cursor(frame, forward)
            last = emit(ops.SUB, base.length, i64(1))
            return base._replace(item=lambda at: base.item(emit(ops.SUB, last, at)))
        case Zip():
            cursors = [cursor(frame, part, position) for part in source.parts]
            return _zip_cursor(frame, cursors, source.tag)
        case generators.Generator() if source.tag.expression:
            return _tuple_cursor(frame, items(frame, source))
        case generators.Generator():
            raise frame.error(
                "a kernel can run only one generator at a time, and only forwards",
                "Put list(...) around this one.",
            )
        case Static(obj=enum.EnumType() as cls):
            members: list[enum.Enum] = list(cls)
            return _tuple_cursor(frame, [enums.constant(source, member) for member in members])
        case Struct() if (size := containers.sequence_length(frame, source)) is not None:
            return Cursor(size, lambda at: subscripts.subscript(frame, source, integer(at)))
    raise frame.error(
        f"{source.describe()} cannot be iterated over",
        "Loop over range(n), an array, a tuple or a list; or give its class an __iter__.",
    )


def _zip_cursor(frame: Frame, cursors: list[Cursor], strict: bool) -> Cursor:
    length = cursors[0].length if cursors else i64(0)
    for other in cursors[1:]:
        if strict:
            message = "zip() arguments have different lengths: {} and {}"
            same = frame.emit(ops.EQ, length, other.length)
            frame.check(same, "ValueError", message, integer(length), integer(other.length))
        length = frame.emit(ops.MIN, length, other.length)
    unrolled = min((c.unrolled for c in cursors if c.unrolled is not None), default=None)
    return Cursor(length, lambda at: Tuple([c.item(at) for c in cursors]), unrolled)


def _product_cursor(frame: Frame, cursors: list[Cursor]) -> Cursor:
    def item(at: Value) -> Val:
        found: list[Val] = []
        for length, take, _ in reversed(cursors):
            found.insert(0, take(frame.emit(ops.MOD, at, length)))
            at = frame.emit(ops.FLOORDIV, at, length)
        return Tuple(found)

    return Cursor(views.size(frame, [c.length for c in cursors]), item)


def items(frame: Frame, source: Val, expected: int | None = None) -> list[Val]:
    """List every item. A length that is not known must be `expected`, which is then checked."""
    source = opened(frame, source)
    if is_stream(source):
        found = comprehensions.collect(frame, source, MAX_UNROLLED if expected is None else 0)
        if isinstance(found, list):
            return found
        source = found
    if isinstance(source, Tuple):
        return list(source.parts)
    length, item, _ = cursor(frame, source)
    if not isinstance(length, Const) and expected is not None:
        message = f"expected {expected} values to unpack, but there are {{}}"
        fits = frame.emit(ops.EQ, length, i64(expected))
        frame.check(fits, "ValueError", message, integer(length))
        length = i64(expected)
    if not isinstance(length, Const):
        error = frame.error(
            "the number of items here must be known at compile time",
            "Keep them in a list; or use a literal, a global constant or a lw.Const[int].",
        )
        raise fixed_extents.UnknownLength(*error.args)
    count = int(length.value)
    if count > MAX_ITEMS:
        raise frame.error(f"{count} items are too many to take at once", "Loop over them.")
    return [item(i64(k)) for k in range(count)]
