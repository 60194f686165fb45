"""Loops. The types of a loop's variables are found by trying its body until they stop widening."""

import ast
from collections.abc import Callable, Collection, Container, Hashable
from contextlib import suppress
from typing import NamedTuple

from lanewise.frontend import expressions, iteration, kinds, merging, statements
from lanewise.frontend.context import Frame, Leave, LoopExits
from lanewise.frontend.merging import Join
from lanewise.frontend.scopes import bound_names
from lanewise.frontend.values import Clash, Number, Val, leaves, signature, with_leaves
from lanewise.ir import ops
from lanewise.ir.nodes import Value, made_by

# Types only widen, so this many tries means that a value's structure grows with every round.
_MAX_TRIES = 16

# Ends the loop, without `break`, unless the condition holds.
Require = Callable[[Value], None]


class Plan(NamedTuple):
    """Which variables matter where. None stands for all of them."""

    key: Hashable
    assigned: Collection[str]
    head: Container[str] | None = None
    otherwise: Container[str] | None = None
    after: Container[str] | None = None


def while_statement(frame: Frame, node: ast.While) -> None:
    def round_(require: Require) -> None:
        holds = expressions.condition(frame, node.test)
        frame.builder.location = frame.definition.locate(node.test)
        require(holds)
        statements.run(frame, node.body)

    _with_else(frame, node, lambda plan, broken: repeat(frame, plan, round_, broken))


def for_statement(frame: Frame, node: ast.For) -> None:
    source = expressions.iterable(frame, node.iter)
    frame.builder.location = frame.definition.locate(node.iter)

    def body(item: Val) -> None:
        statements.assign(frame, node.target, item)
        statements.run(frame, node.body)

    _with_else(frame, node, lambda plan, broken: iteration.each(frame, source, plan, body, broken))


def _with_else(
    frame: Frame, node: ast.While | ast.For, loop: Callable[[Plan, Join | None], None]
) -> None:
    scope = frame.definition.scope
    assigned = bound_names([*node.body, node.target if isinstance(node, ast.For) else node.test])
    plan = Plan(node, assigned, *(scope.live(node, at) for at in ("head", "else", "after")))
    if not node.orelse:
        loop(plan, None)
        return
    block = frame.builder.construct(ops.BLOCK)
    broken = Join(frame, block, plan.after)
    with frame.arm(block.regions[0]):
        loop(plan, broken)
        statements.run(frame, node.orelse)
        broken.arrive()
    broken.close()


def _round(frame: Frame, body: Callable[[Require], None], ended: Join, exits: LoopExits) -> None:
    frame.loops.append(exits)
    try:
        body(lambda holds: statements.branch(frame, holds, lambda: None, ended.arrive))
        exits.again.arrive()
    finally:
        frame.loops.pop()


def unroll(
    frame: Frame, plan: Plan, count: int, body: Callable[[int, Require], None], broken: Join | None
) -> None:
    """Translate each round apart, so that each may have its own types."""
    block = frame.builder.construct(ops.BLOCK)
    ended = Join(frame, block, plan.otherwise)
    rounds = frame.rounds
    with frame.arm(block.regions[0]):
        for position in range(count):
            inner = frame.builder.construct(ops.BLOCK)
            again = Join(frame, inner, plan.head)
            frame.rounds = (*rounds, position)
            with frame.arm(inner.regions[0]):
                exits = LoopExits(broken or ended, again)
                _round(frame, lambda require, k=position: body(k, require), ended, exits)  # type: ignore[misc]
            again.close()
        ended.arrive()
    frame.rounds = rounds
    ended.close()


def repeat(frame: Frame, plan: Plan, body: Callable[[Require], None], broken: Join | None) -> None:
    """`broken` is where `break` goes, if not to the loop's own end."""
    builder, before = frame.builder, frame.variables
    plan = plan._replace(assigned={*plan.assigned, *frame.definition.scope.shared})
    names = sorted(n for n in plan.assigned if plan.head is None or n in plan.head or n[0] == ".")
    known = frame.loop_types.get((plan.key, frame.rounds), {})
    patterns = _widen(names, [before, known] if known else [before], optional=known)
    outer = [join for join in (broken, frame.returns, *(j for e in frame.loops for j in e)) if join]
    marks = [len(join.arrivals) for join in outer]
    cautions = len(frame.cautions)
    for _ in range(_MAX_TRIES):
        loop = builder.construct(ops.LOOP)
        builder.region.pop()  # until the types are settled, and the first values converted
        loop.params = merging.fresh_variables(patterns, loop)
        ended, again = Join(frame, loop, plan.otherwise), Join(frame, loop)
        with frame.arm(loop.regions[0]):
            supply = iter(loop.params)
            frame.variables = {n: value for n, value in before.items() if n not in plan.assigned}
            frame.variables |= {n: with_leaves(value, supply) for n, value in patterns.items()}
            _round(frame, body, ended, LoopExits(broken or ended, again))
        arrivals = [arrival.variables for arrival in again.arrivals]
        wider = _widen(names, [before, patterns, *arrivals], optional=patterns)
        if _signatures(wider) == _signatures(patterns):
            break
        patterns = wider
        for join, mark in zip(outer, marks, strict=True):
            del join.arrivals[mark:]
        del frame.cautions[cautions:]
    else:
        raise frame.error("a variable of this loop changes its type in every round")
    frame.loop_types[plan.key, frame.rounds] = patterns
    _warn_of_narrow_totals(frame, before, again)
    loop.operands = [
        v for n, p in patterns.items() for v in merging.coerce(frame, before.get(n), p)
    ]
    builder.region.append(loop)
    with suppress(Leave):
        again.patch(ops.CONTINUE, patterns)
    ended.close()


def _signatures(patterns: dict[str, Val]) -> dict[str, Hashable]:
    return {name: signature(pattern) for name, pattern in patterns.items()}


def _widen(
    names: list[str], sources: list[dict[str, Val]], optional: dict[str, Val]
) -> dict[str, Val]:
    """Patterns that hold each variable of every source. `optional` may lack some that are set."""
    patterns = {}
    for name in names:
        column = [
            source.get(name) for source in sources if source is not optional or name in source
        ]
        if (pattern := merging.unify(column)) is not None:
            patterns[name] = pattern if isinstance(pattern, Clash) else merging.loosen(pattern)
    return patterns


def _is_sum(value: Value) -> bool:
    rounded = made_by(value, ops.CONVERT)
    return rounded is not None and any(made_by(rounded.operands[0], c) for c in (ops.ADD, ops.SUB))


def _warn_of_narrow_totals(frame: Frame, before: dict[str, Val], again: Join) -> None:
    for arrival in again.arrivals:
        for name, value in arrival.variables.items():
            first = before.get(name)
            if first is None or first is value:
                continue
            label = "this sum" if name[0] == "." else repr(name)
            for start, leaf in zip(leaves(first), leaves(value), strict=False):
                if leaf.wraps and start.kind is kinds.INT and start.constant is not None:
                    frame.warn(
                        f"{label} starts from a bare literal, so it accumulates in {leaf.kind} and "
                        f"may wrap. Start from lw.i32({start.constant}), or add int(x)",
                        leaf.wraps,
                    )
                elif _is_half(leaf) and _is_sum(leaf.ir):
                    frame.warn(
                        f"{label} accumulates in {leaf.kind}, which soon stops growing. "
                        "Start from lw.f32(0)",
                        getattr(leaf.ir, "location", None),
                    )


def _is_half(value: Number) -> bool:
    return value.kind in (kinds.F16, kinds.BF16)
