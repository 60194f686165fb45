"""Iteration over ranges, arrays, tuples, their combinations, and generator expressions."""

import ast
import enum
from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

from lanewise.frontend import (
    arithmetic,
    captured,
    containers,
    enums,
    expressions,
    kinds,
    loops,
    merging,
    protocols,
    references,
    statements,
    subscripts,
    tuples,
    views,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation, lazy
from lanewise.frontend.context import Frame
from lanewise.frontend.scopes import bound_names
from lanewise.frontend.values import (
    Array,
    Enumerate,
    Expression,
    List,
    MaybeSet,
    Mismatch,
    Number,
    OneShot,
    Place,
    Product,
    Range,
    Reversed,
    Static,
    Struct,
    Tuple,
    Val,
    Zip,
    boolean,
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


class Generator(Val):
    """A generator expression, which the call that it is written in consumes."""

    def __init__(self, node: ast.GeneratorExp, frame: Frame) -> None:
        self.node, self.frame = node, frame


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


def cursor(frame: Frame, source: Val) -> Cursor:
    emit = frame.emit
    if isinstance(source, Place):
        source = references.fields(frame, source)
    if (inner := protocols.call_method(frame, source, "__iter__")) is not None:
        return cursor(frame, inner)
    if protocols.is_tuple(source) or isinstance(source, List):
        return _tuple_cursor(frame, source.parts)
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
            base = cursor(frame, counted)

            def numbered(at: Value) -> Val:
                return Tuple([arithmetic.binary(frame, "add", integer(at), first), base.item(at)])

            return base._replace(item=numbered)
        case Reversed(parts=(forward,)):
            base = cursor(frame, forward)
            last = emit(ops.SUB, base.length, i64(1))
            return base._replace(item=lambda at: base.item(emit(ops.SUB, last, at)))
        case Zip():
            return _zip_cursor(frame, [cursor(frame, part) for part in source.parts], source.tag)
        case OneShot(parts=(plain,)):
            return cursor(frame, plain)
        case Generator():
            return _tuple_cursor(frame, items(frame, source))
        case Static(obj=enum.EnumType() as cls):
            members: list[enum.Enum] = list(cls)
            return _tuple_cursor(frame, [enums.constant(source, member) for member in members])
        case Struct() if (size := containers.sequence_length(frame, source)) is not None:
            return Cursor(size, lambda at: subscripts.subscript(frame, source, integer(at)))
    raise frame.error(
        f"{source.describe()} cannot be iterated over", "Loop over range(n), an array or a tuple."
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
) -> None:
    """Run `body` in a nest of loops, one for each source, all of which `break` leaves."""

    def nest(taken: list[Val]) -> None:
        if len(taken) == len(sources):
            body(Tuple(taken))
            return
        inner = live._replace(key=(live.key, len(taken)), otherwise=live.head)
        each(frame, sources[len(taken)], inner, lambda x: nest([*taken, x]), broken or ended)

    with merging.block(frame, live.otherwise) as ended:
        nest([])
        ended.jump()


def items(frame: Frame, source: Val, expected: int | None = None) -> list[Val]:
    """List every item. A length that is not known must be `expected`, which is then checked."""
    if isinstance(source, Generator):
        found: list[Val] = []
        _generate(source, source.node.generators, found.append, static=True)
        return found
    if isinstance(source, Tuple):
        return list(source.parts)
    length, item, _ = cursor(frame, source)
    if not isinstance(length, Const) and expected is not None:
        message = f"expected {expected} values to unpack, but there are {{}}"
        fits = frame.emit(ops.EQ, length, i64(expected))
        frame.check(fits, "ValueError", message, integer(length))
        length = i64(expected)
    count = conv.constant_int(frame, integer(length), "the number of items here")
    if count > MAX_ITEMS:
        raise frame.error(f"{count} items are too many to take at once", "Loop over them.")
    return [item(i64(k)) for k in range(count)]


def each(
    frame: Frame,
    source: Val,
    live: "loops.Liveness",
    body: Callable[[Val], None],
    broken: "loops.Break" = None,
) -> None:
    """Run `body` on every item, as a `for` statement does."""
    if isinstance(source, Range):
        value = partial(_range_value, frame, source)
        loops.counted(frame, live, _bounds(frame, source), lambda at: body(value(at)), broken)
        return
    if isinstance(source, Product):
        if source.parts:
            _each_combination(frame, source.parts, live, body, broken)
            return
        source = Tuple([Tuple([])])
    length, item, unrolled = cursor(frame, source)
    if unrolled is None:
        bounds = _bounds(frame, Range([number(0), integer(length), number(1)]))
        loops.counted(frame, live, bounds, lambda at: body(item(at)), broken)
        return

    def round_(position: int, require: "loops.Require") -> None:
        require(frame.emit(ops.LT, i64(position), length))
        body(item(i64(position)))

    loops.unroll(frame, live, unrolled, round_, broken)


def fold(
    frame: Frame,
    source: Val,
    initial: Val | None,
    combine: Callable[[Val, Val], Val],
    until: Callable[[Val], Value] | None = None,
    default: Val | None = None,
) -> Val:
    """Combine the items in turn. With no `initial` the first item starts; `until` stops early."""
    total = f".total{len(frame.loops)}.{frame.nesting}"

    def combined(old: Val, item: Val) -> Val:
        return allocation.computed(frame, combine(old, item))

    if initial is not None:
        frame.bind(total, allocation.computed(frame, initial))

    def step(item: Val) -> None:
        old, item = frame.variables.get(total), allocation.computed(frame, item)
        if isinstance(old, MaybeSet):
            is_set, value = old.parts
            new = merging.branch(frame, is_set.ir, lambda: combined(value, item), lambda: item)
        else:
            new = item if old is None else combined(old, item)
        frame.bind(total, new)
        if until is not None:
            merging.branch(frame, until(new), done.jump, lambda: None)

    with merging.block(frame) as done:
        if isinstance(source, Generator):
            _generate(source, source.node.generators, step, total=total)
        else:
            each(frame, source, loops.Liveness((total, frame.builder.location), {total}), step)
        done.jump()
    result = frame.variables.get(total)
    frame.unbind(total)
    if default is not None and isinstance(result, MaybeSet):
        return merging.select(frame, result.parts[0].ir, result.parts[1], default)
    result = result or default
    if result is None:
        frame.fail("ValueError", "the iterable is empty")
    if isinstance(result, MaybeSet):
        frame.check(result.parts[0].ir, "ValueError", "the iterable is empty", optional=False)
        result = result.parts[1]
    if isinstance(result, Mismatch):
        raise merging.mismatch_error(frame, "the result", result)
    return result


def _generate(
    generator: Generator,
    clauses: Sequence[ast.comprehension],
    consume: Callable[[Val], None],
    *,
    total: str = "",
    static: bool = False,
) -> None:
    """Run a generator's clauses: at compile time if `static`, else in loops that carry `total`."""
    frame, node = generator.frame, generator.node
    if not clauses:
        consume(expressions.evaluate(frame, node.elt))
        return
    clause, rest = clauses[0], clauses[1:]
    source = expressions.iterable(frame, clause.iter)
    own = bound_names([clause.target])
    shadowed = {name: value for name, value in frame.variables.items() if name in own}

    def filtered(tests: Sequence[ast.expr]) -> None:
        if not tests:
            _generate(generator, rest, consume, total=total, static=static)
            return
        holds = expressions.condition(frame, tests[0])
        if static:
            conv.constant_int(frame, boolean(holds), "a condition that decides a tuple's length")
        merging.branch(frame, holds, lambda: filtered(tests[1:]), lambda: None)

    def body(item: Val) -> None:
        statements.assign(frame, clause.target, item)
        filtered(clause.ifs)
        frame.variables = {n: v for n, v in frame.variables.items() if n not in own} | shadowed

    if static:
        for item in items(frame, source):
            body(item)
    else:
        each(frame, source, loops.Liveness(clause, {total, *bound_names([node])}), body)
