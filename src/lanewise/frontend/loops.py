"""Loops. The types of a loop's variables are found by trying its body until they stop widening."""

import ast
from collections.abc import Callable, Collection, Container, Hashable, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple, TypeAlias

from lanewise.errors import CompileError
from lanewise.frontend import (
    expressions,
    generators,
    kinds,
    merging,
    optionals,
    statements,
    traversal,
)
from lanewise.frontend.context import Frame, LoopExits, Unreachable
from lanewise.frontend.heap import alignment, objects
from lanewise.frontend.scopes import bound_names
from lanewise.frontend.values import (
    Mismatch,
    Number,
    Val,
    holds_handle,
    is_static,
    leaves,
    signature,
    variable_leaves,
    with_leaves,
)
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


class Carried(NamedTuple):
    """What a loop carries that does not depend on how its objects are named."""

    schemas: dict[str, Val]
    fields: frozenset[str]


def while_statement(frame: Frame, node: ast.While) -> None:
    def round_(require: Require) -> None:
        holds = expressions.condition(frame, node.test)
        frame.builder.location = frame.definition.locate(node.test)
        require(holds)
        optionals.narrow(frame, node.test, True)
        statements.run(frame, node.body)

    _with_else(frame, node, lambda live, broken: repeat(frame, live, round_, broken))


def for_statement(frame: Frame, node: ast.For) -> None:
    source = expressions.iterable(frame, node.iter)
    frame.builder.location = frame.definition.locate(node.iter)

    def body(item: Val) -> None:
        statements.assign(frame, node.target, item)
        statements.run(frame, node.body)

    _with_else(frame, node, lambda live, broken: traversal.each(frame, source, live, body, broken))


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


def one_round(
    frame: Frame,
    live: Liveness,
    body: Callable[[Require], None],
    ended: "merging.Join",
    broken: Break,
) -> None:
    """Translate one copy of a loop's body, and go on where its `continue` does."""
    with merging.block(frame, live.head) as again:
        _round(frame, body, ended, LoopExits(broken or ended, again))


def unroll(
    frame: Frame, live: Liveness, count: int, body: Callable[[int, Require], None], broken: Break
) -> None:
    """Translate each round apart, so that each may have its own types."""
    rounds = frame.rounds
    with merging.block(frame, live.otherwise) as ended:
        try:
            for position in range(count):
                frame.rounds = (*rounds, position)
                one_round(frame, live, partial(body, position), ended, broken)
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
    builder, jumps = frame.builder, frame.unit.jumps
    live = live._replace(assigned={*live.assigned, *frame.definition.scope.shared})
    known = frame.loop_types.get((live.key, frame.rounds))
    head = _Head(frame, live, known or Carried({}, frozenset()))
    mark, warnings = len(jumps), len(frame.warnings)
    for _ in range(_MAX_TRIES):
        loop = builder.construct(ops.LOOP)
        builder.region.pop()  # until the types are settled, and the first values converted
        loop.params = merging.fresh_variables(head.schemas, loop)
        ended, again = merging.Join(frame, loop, live.otherwise), merging.Join(frame, loop)
        try:
            with frame.arm(loop.regions[0]):
                frame.variables = head.variables(loop.params)
                _round(frame, body, ended, LoopExits(broken or ended, again))
        except CompileError:
            if not head.expect_payloads():
                raise
        else:
            if not _has_its_forms(frame, again, live):
                head = _Head(frame, live, head.carried())
            elif head.settle(again):
                break
        for join, count in reversed(jumps[mark:]):
            del join.edges[count:]
        del jumps[mark:], frame.warnings[warnings:]
    else:
        raise frame.error("a variable of this loop changes its type in every round")
    frame.loop_types[live.key, frame.rounds] = head.carried()
    _warn_of_narrow_totals(frame, head.first, again)
    firsts = (merging.coerce(frame, head.first.get(n), p) for n, p in head.schemas.items())
    loop.operands = [value for values in firsts for value in values]
    builder.region.append(loop)
    with suppress(Unreachable):
        again.patch(ops.CONTINUE, head.schemas)
    ended.close()


def _has_its_forms(frame: Frame, again: "merging.Join", live: Liveness) -> bool:
    """Give each object the same form on entry and after a round. False if the entry changed."""
    if not frame.unit.objects:
        return True
    entry = merging.Edge(frame.builder.region, frame.variables, frame.builder.location)
    first, *rest = alignment.reconciled(frame, [entry, *again.edges], entry.variables, live.head)
    if first is None:
        raise Unreachable
    frame.variables, again.edges = first.variables, [edge for edge in rest if edge]
    return first is entry


class _Head:
    """The variables at the top of a loop: their `first` values, and `schemas` for those carried.

    The syntax says which of the function's own variables a round assigns. Which fields it changes,
    and which variables of a generator's consumer, only a try shows.
    """

    def __init__(self, frame: Frame, live: Liveness, known: Carried) -> None:
        self.frame, self.unit, self.live = frame, frame.unit, live
        self.before = self.first = frame.variables
        self.assigned = {name for name in live.assigned if merging.is_live(name, live.head)}
        self.object_names: list[str] = []
        old = _without_objects(known.schemas, self.before)
        names = self.assigned | old.keys() | (known.fields & self.before.keys())
        self.schemas = _widen(frame, sorted(names), [self.before, old], optional=old)

    def variables(self, params: Sequence[Value]) -> dict[str, Val]:
        supply = iter(params)
        fixed = {n: value for n, value in self.first.items() if n not in self.live.assigned}
        return fixed | {n: with_leaves(schema, supply) for n, schema in self.schemas.items()}

    def carried(self) -> Carried:
        fields = frozenset(filter(objects.is_state, self.schemas))
        plain = {n: s for n, s in self.schemas.items() if not (n in fields or holds_handle(s))}
        return Carried(plain, fields)

    def settle(self, again: "merging.Join") -> bool:
        """Widen to hold what the rounds hand on. True if the try that made those stands."""
        first, edges = self.before, [edge.variables for edge in again.edges]
        if self.unit.objects:
            found = alignment.Alignment([first, *edges], first, self.live.head, self._object_name)
            first, *edges = found.aligned
            again.edges = [e._replace(variables=v) for e, v in zip(again.edges, edges, strict=True)]
        hidden = {n for path in (first, *edges) for n in path if generators.is_shared(n)}
        changed = {n for n in hidden if not all(_same(e.get(n), first.get(n)) for e in edges)}
        old = _without_objects(self.carried().schemas, first)
        names = sorted(self.assigned | changed | old.keys())
        wider = _widen(self.frame, names, [first, old, *edges], optional=old)
        stands = _description(first, wider) == _description(self.first, self.schemas)
        self.first, self.schemas = first, wider
        return stands

    def expect_payloads(self) -> bool:
        """Let the variables that start as None be used as if an earlier round had set them.

        False if there are none.
        """
        names = [n for n, s in self.schemas.items() if is_static(s, None) and n.isidentifier()]
        self.schemas |= dict.fromkeys(names, merging.loosen(optionals.NONE_SO_FAR))
        self.unit.has_optionals |= bool(names)
        return bool(names)

    def _object_name(self, k: int) -> str:
        """Name the objects that differ from round to round, alike in each try."""
        if k == len(self.object_names):
            self.object_names.append(objects.new_name(self.unit))
        return self.object_names[k]


def _without_objects(schemas: dict[str, Val], first: dict[str, Val]) -> dict[str, Val]:
    """Drop the schemas of variables whose tuples have since become lists."""
    return {n: s for n, s in schemas.items() if not (n in first and holds_handle(first[n]))}


def _same(a: Val | None, b: Val | None) -> bool:
    if isinstance(a, Number) and isinstance(b, Number):
        return a.ir is b.ir and signature(a) == signature(b)
    return a is b


def _description(first: dict[str, Val], schemas: dict[str, Val]) -> dict[str, Hashable]:
    """Return what is equal for two heads if the same body serves both."""
    fixed = [(name, value) for name, value in first.items() if objects.is_state(name)]
    return {name: (signature(value), *variable_leaves(value)) for name, value in fixed} | {
        name: signature(schema) for name, schema in schemas.items()
    }


def _widen(
    frame: Frame, names: list[str], sources: list[dict[str, Val]], optional: dict[str, Val]
) -> dict[str, Val]:
    """Find schemas that hold each variable of every source. `optional` may lack some."""
    schemas = {}
    for name in names:
        column = [held.get(name) for held in sources if held is not optional or name in held]
        if (schema := merging.unify_variable(frame, name, column)) is not None:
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
            label = "this sum" if name.lstrip("^")[0] == "." else repr(merging.label(name))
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
