"""Loops. The types of a loop's variables are found by trying its body until they stop widening."""

import ast
from collections.abc import Callable, Collection, Container, Hashable
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeAlias

from lanewise.frontend import expressions, iteration, kinds, merging, statements
from lanewise.frontend.context import Frame, LoopExits, Unreachable
from lanewise.frontend.scopes import bound_names
from lanewise.frontend.values import Mismatch, Val, leaves, signature, with_leaves
from lanewise.ir import ops, types
from lanewise.ir.nodes import Value, made_by

# Types only widen, so this many tries means that a value's structure grows with every round.
_MAX_TRIES = 16

# Ends the loop, without `break`, unless the condition holds.
Require = Callable[[Value], None]
# Where `break` goes, if not to the loop's own end.
Break: TypeAlias = "merging.Join | None"


class Liveness(NamedTuple):
    """Which variables a loop assigns, and which are live where. None stands for all of them."""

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

    _with_else(frame, node, lambda live, broken: repeat(frame, live, round_, broken))


def for_statement(frame: Frame, node: ast.For) -> None:
    source = expressions.iterable(frame, node.iter)
    frame.builder.location = frame.definition.locate(node.iter)

    def body(item: Val) -> None:
        statements.assign(frame, node.target, item)
        statements.run(frame, node.body)

    _with_else(frame, node, lambda live, broken: iteration.each(frame, source, live, body, broken))


def _with_else(
    frame: Frame, node: ast.While | ast.For, loop: Callable[[Liveness, Break], None]
) -> None:
    scope = frame.definition.scope
    assigned = bound_names([*node.body, node.target if isinstance(node, ast.For) else node.test])
    live = Liveness(node, assigned, *(scope.live(node, at) for at in ("head", "else", "after")))
    if not node.orelse:
        loop(live, None)
        return
    with merging.block(frame, live.after) as broken:
        loop(live, broken)
        statements.run(frame, node.orelse)
        broken.jump()


def _round(
    frame: Frame, body: Callable[[Require], None], ended: "merging.Join", exits: LoopExits
) -> None:
    frame.loops.append(exits)
    try:
        body(ended.require)
        exits.again.jump()
    finally:
        frame.loops.pop()


def unroll(
    frame: Frame, live: Liveness, count: int, body: Callable[[int, Require], None], broken: Break
) -> None:
    """Translate each round apart, so that each may have its own types."""
    rounds = frame.rounds
    with merging.block(frame, live.otherwise) as ended:
        try:
            for position in range(count):
                frame.rounds = (*rounds, position)
                with merging.block(frame, live.head) as again:
                    _round(frame, partial(body, position), ended, LoopExits(broken or ended, again))
        finally:
            frame.rounds = rounds
        ended.jump()


def counted(
    frame: Frame, live: Liveness, bounds: list[Value], body: Callable[[Value], None], broken: Break
) -> None:
    """Translate a counted loop over a start, a stop and a step."""

    def round_(require: Require) -> None:
        index, more = frame.builder.with_results(ops.RANGE, bounds, (types.I64, types.BOOL))
        index.name = f"counter{len(frame.loops) - 1}"
        require(more)
        body(index)

    repeat(frame, live, round_, broken)


def repeat(frame: Frame, live: Liveness, body: Callable[[Require], None], broken: Break) -> None:
    """Translate a loop that runs at run time."""
    builder, before = frame.builder, frame.variables
    live = live._replace(assigned={*live.assigned, *frame.definition.scope.shared})
    names = sorted(n for n in live.assigned if live.head is None or n in live.head or n[0] == ".")
    known = frame.loop_types.get((live.key, frame.rounds), {})
    schemas = _widen(names, [before, known] if known else [before], optional=known)
    outer = [join for join in (broken, frame.returns, *(j for e in frame.loops for j in e)) if join]
    marks = [len(join.edges) for join in outer]
    warnings = len(frame.warnings)
    for _ in range(_MAX_TRIES):
        loop = builder.construct(ops.LOOP)
        builder.region.pop()  # until the types are settled, and the first values converted
        loop.params = merging.fresh_variables(schemas, loop)
        ended, again = merging.Join(frame, loop, live.otherwise), merging.Join(frame, loop)
        with frame.arm(loop.regions[0]):
            supply = iter(loop.params)
            frame.variables = {n: value for n, value in before.items() if n not in live.assigned}
            frame.variables |= {n: with_leaves(value, supply) for n, value in schemas.items()}
            _round(frame, body, ended, LoopExits(broken or ended, again))
        edges = [edge.variables for edge in again.edges]
        wider = _widen(names, [before, schemas, *edges], optional=schemas)
        if _signatures(wider) == _signatures(schemas):
            break
        schemas = wider
        for join, mark in zip(outer, marks, strict=True):
            del join.edges[mark:]
        del frame.warnings[warnings:]
    else:
        raise frame.error("a variable of this loop changes its type in every round")
    frame.loop_types[live.key, frame.rounds] = schemas
    _warn_of_narrow_totals(frame, before, again)
    loop.operands = [v for n, p in schemas.items() for v in merging.coerce(frame, before.get(n), p)]
    builder.region.append(loop)
    with suppress(Unreachable):
        again.patch(ops.CONTINUE, schemas)
    ended.close()


def _signatures(schemas: dict[str, Val]) -> dict[str, Hashable]:
    return {name: signature(schema) for name, schema in schemas.items()}


def _widen(
    names: list[str], sources: list[dict[str, Val]], optional: dict[str, Val]
) -> dict[str, Val]:
    """Find schemas that hold each variable of every source. `optional` may lack some."""
    schemas = {}
    for name in names:
        column = [held.get(name) for held in sources if held is not optional or name in held]
        if (schema := merging.unify(column)) is not None:
            schemas[name] = schema if isinstance(schema, Mismatch) else merging.loosen(schema)
    return schemas


def _is_sum(value: Value) -> bool:
    rounded = made_by(value, ops.CONVERT)
    return rounded is not None and any(made_by(rounded.operands[0], c) for c in (ops.ADD, ops.SUB))


def _warn_of_narrow_totals(frame: Frame, before: dict[str, Val], again: "merging.Join") -> None:
    for edge in again.edges:
        for name, value in edge.variables.items():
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
                elif leaf.kind.is_half and _is_sum(leaf.ir):
                    frame.warn(
                        f"{label} accumulates in {leaf.kind}, which soon stops growing. "
                        "Start from lw.f32(0)",
                        getattr(leaf.ir, "location", None),
                    )
