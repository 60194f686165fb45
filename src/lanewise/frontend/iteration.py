"""Iteration over ranges, arrays, tuples, lists, generators and their combinations."""

import enum
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple, cast

from lanewise.frontend import (
    arithmetic,
    calls,
    captured,
    comprehensions,
    containers,
    enums,
    generators,
    kinds,
    loops,
    merging,
    protocols,
    references,
    subscripts,
    tuples,
    views,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation, fixed_extents, lazy, vectors
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import storage
from lanewise.frontend.values import (
    Array,
    Count,
    Enumerate,
    Expression,
    Handle,
    MaybeSet,
    Mismatch,
    Number,
    OneShot,
    Place,
    Product,
    Range,
    Reversed,
    Shaped,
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
from lanewise.ir.nodes import FALSE, Const, Value, i64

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


def _bounds(frame: Frame, source: Range) -> list[Value]:
    """Convert a range's bounds to i64, so that the loop's counter is a plain one."""
    return [conv.convert(frame, part, kinds.I64).ir for part in source.parts]


def _range_value(frame: Frame, source: Range, at: Value) -> Number:
    return (
        Number(frame.builder.convert(at, source.tag.type), source.tag)
        if source.tag
        else integer(at)
    )


def _range_length(frame: Frame, source: Range) -> Value:
    emit = frame.emit
    start, stop, step = _bounds(frame, source)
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
                lambda at: _range_value(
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


def _each_combination(
    frame: Frame,
    sources: Sequence[Val],
    live: "loops.Liveness",
    body: Callable[[Val], None],
    broken: "loops.Break",
    unroll: int,
) -> None:
    """Run `body` in a nest of loops, one for each source, all of which `break` leaves."""

    def nest(taken: list[Val]) -> None:
        if len(taken) == len(sources):
            body(Tuple(taken))
            return
        inner = live._replace(key=(live.key, len(taken)), otherwise=live.head)
        each(
            frame, sources[len(taken)], inner, lambda x: nest([*taken, x]), broken or ended, unroll
        )

    with merging.block(frame, live.otherwise) as ended:
        nest([])
        ended.jump()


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


def each(
    frame: Frame,
    source: Val,
    live: "loops.Liveness",
    body: Callable[[Val], None],
    broken: "loops.Break" = None,
    unroll: int | None = None,
) -> None:
    """Run `body` on every item, as a `for` statement does. `unroll` replaces the frame's."""
    source, unroll = opened(frame, source), frame.unroll if unroll is None else unroll
    if isinstance(source, generators.Generator):
        generators.consume(frame, source, live, body, broken, unroll)
        return
    if isinstance(source, Zip | Enumerate) and is_stream(source):
        _each_in_step(frame, source, live, body, broken, unroll)
        return
    if has_list(source):
        _each_of_list(frame, source, live, body, broken)
        return
    if isinstance(source, Range) and not (unroll and _is_within(frame, source, unroll)):
        value = partial(_range_value, frame, source)
        loops.counted(frame, live, _bounds(frame, source), lambda at: body(value(at)), broken)
        return
    if isinstance(source, Product):
        if source.parts:
            _each_combination(frame, source.parts, live, body, broken, unroll)
            return
        source = Tuple([Tuple([])])
    length, item, unrolled = cursor(frame, source)
    if unrolled is None and isinstance(length, Const) and 0 < length.value <= unroll:
        unrolled = length.value
    if unrolled is None:
        bounds = _bounds(frame, Range([number(0), integer(length), number(1)]))
        loops.counted(frame, live, bounds, lambda at: body(item(at)), broken)
        return

    def round_(position: int, require: "loops.Require") -> None:
        require(frame.emit(ops.LT, i64(position), length))
        body(item(i64(position)))

    loops.unroll(frame, live, unrolled, round_, broken)


def _is_within(frame: Frame, source: Range, limit: int) -> bool:
    is_known = all(part.constant is not None for part in source.parts)
    return is_known and len(range(*(part.constant for part in source.parts))[: limit + 1]) <= limit


def _each_of_list(
    frame: Frame,
    source: Val,
    live: "loops.Liveness",
    body: Callable[[Val], None],
    broken: "loops.Break",
) -> None:
    """Loop over lists, which the body may change. The rounds are unrolled while they are held."""
    rounds, counter = frame.rounds, f".position{frame.nesting}"

    def round_(at: Value, require: "loops.Require") -> None:
        length, item, _ = cursor(frame, source, at)
        require(frame.emit(ops.LT, at, length))
        body(item(at))

    def counted_round(require: "loops.Require") -> None:
        at = conv.as_number(frame, frame.variables[counter]).ir
        frame.bind(counter, integer(frame.emit(ops.ADD, at, i64(1))))
        round_(at, require)

    with merging.block(frame, live.otherwise) as ended:
        position, count = 0, cursor(frame, source).unrolled or 0
        try:
            while position < count and cursor(frame, source, i64(position)).unrolled is not None:
                frame.rounds = (*rounds, position)
                loops.one_round(frame, live, partial(round_, i64(position)), ended, broken)
                position += 1
        finally:
            frame.rounds = rounds
        if frame.emit(ops.LT, i64(position), cursor(frame, source, i64(position))[0]) is not FALSE:
            frame.bind(counter, number(position))
            carrying = live._replace(assigned={*live.assigned, counter})
            loops.repeat(frame, carrying, counted_round, broken or ended)
        ended.jump()
    frame.unbind(counter)


def _each_in_step(
    frame: Frame,
    source: Zip | Enumerate,
    live: "loops.Liveness",
    body: Callable[[Val], None],
    broken: "loops.Break",
    unroll: int,
) -> None:
    """Loop over a generator, and take the items of other sources by their position.

    As in Python, those before it are taken before it runs on, and the others after.
    """
    if source.tag:
        advice = "Put list(...) around the generator."
        raise frame.error("zip(strict=True) cannot take a generator in a kernel", advice)
    parts = [*source.parts]
    if isinstance(source, Enumerate):
        parts = [Count([parts[1], number(1)]), parts[0]]
    streams = [k for k, part in enumerate(parts) if is_stream(part)]
    driver = min(streams, key=lambda k: bool(getattr(parts[k].tag, "expression", None)))
    for k in set(streams) - {driver}:
        length, item, _ = cursor(frame, parts[k])
        parts[k] = Tuple(
            item(i64(at)) for at in range(conv.constant_int(frame, integer(length), ""))
        )
    state = f".position{frame.nesting}"

    def taken(sources: Sequence[Val], at: Value) -> list[Val]:
        found = []
        for part in sources:
            length, item, _ = cursor(frame, part, at)
            if not isinstance(part, Count):
                ended.require(frame.emit(ops.LT, at, length))
            found.append(item(at))
        return found

    def advance(at: Value) -> None:
        early = [] if isinstance(source, Enumerate) else taken(parts[:driver], at)
        frame.bind(state, Tuple([integer(at), *early]))

    def step(item: Val) -> None:
        position, *early = cast(Tuple, frame.variables[state]).parts
        early = taken(parts[:1], position.ir) if isinstance(source, Enumerate) else early
        found = Tuple([*early, item, *taken(parts[driver + 1 :], position.ir)])
        loops.one_round(frame, live, lambda _: body(found), ended, broken)
        advance(frame.emit(ops.ADD, position.ir, i64(1)))

    with merging.block(frame, live.otherwise) as ended:
        advance(i64(0))
        carrying = live._replace(assigned={*live.assigned, state})
        each(frame, parts[driver], carrying, step, broken or ended, unroll)
        ended.jump()
    frame.unbind(state)


def summed(frame: Frame, source: Val, start: Val, add: Callable[[Val, Val], Val]) -> Val:
    """`sum(source, start)`. A loop carries the sum apart from a start of another form."""
    apart = f".sum{len(frame.loops)}.{frame.nesting}"
    depth = len(frame.loops) - len(frame.rounds)  # how many loops run at run time

    def step(scalar: Val, item: Val) -> Val:
        old = frame.variables.get(apart)
        has_parts = isinstance(item, Shaped) or vectors.is_componentwise(item)
        changes_form = (has_parts and isinstance(scalar, Number)) or vectors.absorbs(item, scalar)
        is_carried = len(frame.loops) - len(frame.rounds) > depth
        if old is None and not (changes_form and is_carried):
            return add(scalar, item)

        def onto(base: Val) -> Val:
            return allocation.computed(frame, add(base, item))

        if isinstance(old, MaybeSet):
            is_set, value = old.parts
            new = merging.branch(frame, is_set.ir, lambda: onto(value), lambda: onto(scalar))
        else:
            new = onto(old or scalar)
        frame.bind(apart, new)
        return scalar

    scalar = fold(frame, source, start, step, carried=[apart])
    result = frame.variables.get(apart, scalar)
    frame.unbind(apart)
    if isinstance(result, Mismatch):
        raise merging.mismatch_error(frame, "the sum", result)
    if not isinstance(result, MaybeSet):
        return result
    is_set, value = result.parts
    if vectors.is_componentwise(value):
        cls = protocols.class_of(frame, value)
        return merging.branch(
            frame, is_set.ir, lambda: value, lambda: calls.call(frame, cls, [scalar])
        )
    message = "a sum of no arrays has no shape; give it a start, as in sum(rows, np.zeros(3))"
    frame.check(is_set.ir, "ValueError", message, optional=False)
    return cast(Val, value)


def fold(
    frame: Frame,
    source: Val,
    initial: Val | None,
    combine: Callable[[Val, Val], Val],
    until: Callable[[Val], Value] | None = None,
    default: Val | None = None,
    empty: tuple[str, str] = ("ValueError", "the iterable is empty"),
    carried: Sequence[str] = (),
) -> Val:
    """Combine the items in turn. With no `initial` the first item starts; `until` stops early.

    `carried` names any further variables that `combine` sets.
    """
    total = f".total{len(frame.loops)}.{frame.nesting}"

    def combined(old: Val, item: Val) -> Val:
        return allocation.computed(frame, combine(old, item))

    if initial is not None:
        frame.bind(total, allocation.computed(frame, initial))

    def step(item: Val) -> None:
        old, item = frame.variables.get(total), allocation.computed(frame, item)
        if isinstance(old, Mismatch):
            raise merging.mismatch_error(frame, "the result so far", old)
        if isinstance(old, MaybeSet):
            is_set, value = old.parts
            new = merging.branch(frame, is_set.ir, lambda: combined(value, item), lambda: item)
        else:
            new = item if old is None else combined(old, item)
        frame.bind(total, new)
        if until is not None:
            merging.branch(frame, until(new), done.jump, lambda: None)

    with merging.block(frame) as done:
        if isinstance(source, generators.Generator) and (node := source.written_in(frame)):
            comprehensions.generate(frame, node, source.parts[0], step, {total, *carried})
        else:
            each(
                frame,
                source,
                loops.Liveness((total, frame.builder.location), {total, *carried}),
                step,
            )
        done.jump()
    result = frame.variables.get(total)
    frame.unbind(total)
    if default is not None and isinstance(result, MaybeSet):
        return merging.select(frame, result.parts[0].ir, result.parts[1], default)
    result = result or default
    if result is None:
        frame.fail(*empty)
    if isinstance(result, MaybeSet):
        frame.check(result.parts[0].ir, *empty, optional=False)
        result = result.parts[1]
    if isinstance(result, Mismatch):
        raise merging.mismatch_error(frame, "the result", result)
    return result
