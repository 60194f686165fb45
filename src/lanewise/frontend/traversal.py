"""Chooses the loop that runs a body on each item of an iterable, or unrolls it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import cast

from lanewise.frontend import conversions as conv
from lanewise.frontend import (
    generators,
    iteration,
    loops,
    merging,
)
from lanewise.frontend.context import Frame
from lanewise.frontend.values import (
    Count,
    Enumerate,
    Product,
    Range,
    Tuple,
    Val,
    Zip,
    integer,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, Const, Value, i64


def each(
    frame: Frame,
    source: Val,
    live: "loops.Liveness",
    body: Callable[[Val], None],
    broken: "loops.Break" = None,
    unroll: int | None = None,
) -> None:
    """Run `body` on every item, as a `for` statement does. `unroll` replaces the frame's."""
    source, unroll = iteration.opened(frame, source), frame.unroll if unroll is None else unroll
    if isinstance(source, generators.Generator):
        generators.consume(frame, source, live, body, broken, unroll)
        return
    if isinstance(source, Zip | Enumerate) and iteration.is_stream(source):
        _each_in_step(frame, source, live, body, broken, unroll)
        return
    if iteration.has_list(source):
        _each_of_list(frame, source, live, body, broken)
        return
    if isinstance(source, Range) and not (unroll and _is_within(frame, source, unroll)):
        value = partial(iteration.range_value, frame, source)
        loops.counted(
            frame, live, iteration.range_bounds(frame, source), lambda at: body(value(at)), broken
        )
        return
    if isinstance(source, Product):
        if source.parts:
            _each_combination(frame, source.parts, live, body, broken, unroll)
            return
        source = Tuple([Tuple([])])
    length, item, unrolled = iteration.cursor(frame, source)
    if unrolled is None and isinstance(length, Const) and 0 < length.value <= unroll:
        unrolled = length.value
    if unrolled is None:
        bounds = iteration.range_bounds(frame, Range([number(0), integer(length), number(1)]))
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
        length, item, _ = iteration.cursor(frame, source, at)
        require(frame.emit(ops.LT, at, length))
        body(item(at))

    def counted_round(require: "loops.Require") -> None:
        at = conv.as_number(frame, frame.variables[counter]).ir
        frame.bind(counter, integer(frame.emit(ops.ADD, at, i64(1))))
        round_(at, require)

    with merging.block(frame, live.otherwise) as ended:
        position, count = 0, iteration.cursor(frame, source).unrolled or 0
        try:
            while (
                position < count
                and iteration.cursor(frame, source, i64(position)).unrolled is not None
            ):
                frame.rounds = (*rounds, position)
                loops.one_round(frame, live, partial(round_, i64(position)), ended, broken)
                position += 1
        finally:
            frame.rounds = rounds
        if (
            frame.emit(ops.LT, i64(position), iteration.cursor(frame, source, i64(position))[0])
            is not FALSE
        ):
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
    streams = [k for k, part in enumerate(parts) if iteration.is_stream(part)]
    driver = min(streams, key=lambda k: bool(getattr(parts[k].tag, "expression", None)))
    for k in set(streams) - {driver}:
        length, item, _ = iteration.cursor(frame, parts[k])
        parts[k] = Tuple(
            item(i64(at)) for at in range(conv.constant_int(frame, integer(length), ""))
        )
    state = f".position{frame.nesting}"

    def taken(sources: Sequence[Val], at: Value) -> list[Val]:
        found = []
        for part in sources:
            length, item, _ = iteration.cursor(frame, part, at)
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
