"""Combines the items of an iterable into one value, as `sum`, `max`, `any` and `in` do."""

from collections.abc import Callable, Sequence
from typing import cast

from lanewise.frontend import (
    calls,
    comprehensions,
    generators,
    loops,
    merging,
    protocols,
    traversal,
)
from lanewise.frontend.arrays import allocation, vectors
from lanewise.frontend.context import Frame
from lanewise.frontend.values import (
    MaybeSet,
    Mismatch,
    Number,
    Shaped,
    Val,
)
from lanewise.ir.nodes import Value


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
            traversal.each(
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
