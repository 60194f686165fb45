"""Comprehensions, and the lists that are made of any iterable.

A comprehension runs in the frame that it is written in, as does a generator expression that a
function such as `sum` consumes there.
"""

import ast
from collections.abc import Callable, Collection, Hashable, Sequence
from functools import lru_cache, partial

from lanewise.frontend import (
    closures,
    expressions,
    generators,
    iteration,
    loops,
    merging,
    optionals,
    rolling,
    statements,
    traversal,
)
from lanewise.frontend.context import Frame, Shadow
from lanewise.frontend.heap import storage
from lanewise.frontend.scopes import bound_names
from lanewise.frontend.values import Handle, Val
from lanewise.ir.nodes import Const, Value, i64

Comprehension = ast.ListComp | ast.SetComp | ast.GeneratorExp
Consume = Callable[[Val], None]

# A list is held, and its loop unrolled, up to so many items, and so many with those around it.
_MAX_HELD, _MAX_NESTED = 8, 64


class Collector:
    """Gathers items: at compile time, until control depends on run time, and then in a list.

    It has a loop of a known length unrolled if that is at most `unroll`.
    """

    def __init__(self, frame: Frame, unroll: int, target: Handle | None = None) -> None:
        self.frame, self.unroll, self.target = frame, unroll, target
        self.items: list[Val] = []

    def add(self, item: Val) -> None:
        if self.target:
            storage.append(self.frame, self.target, item)
        else:
            self.items.append(item)

    def as_list(self) -> Handle:
        self.target = self.target or storage.make(self.frame, self.items)
        return self.target

    def unrolled(
        self, source: Val, key: Hashable, body: Consume, plain: ast.GeneratorExp | None = None
    ) -> bool:
        """Run `body` on each item at compile time, or do nothing and return False.

        `plain` is the expression, if it only maps each item to one other.
        """
        frame = self.frame
        if iteration.is_stream(source):
            return False
        length, item, unrolled = iteration.cursor(frame, source)
        if not isinstance(length, Const) or (unrolled is None and length.value > self.unroll):
            return False
        outer = frame.rounds, frame.copies, self.unroll
        frame.copies *= max(length.value, 1)
        self.unroll = self.unroll if self.unroll > _MAX_HELD else _limit(frame)
        try:
            done = 0
            if plain and length.value and not (self.target or iteration.has_list(source)):
                frame.rounds = (*outer[0], key, i64(0))
                rows = rolling.tuple_rows(frame, plain, source, partial(self._mapped, body))
                self.items, done = [*self.items, *rows], len(rows)
            for at in map(i64, range(done, length.value)):
                frame.rounds = (*outer[0], key, at)
                body(item(at))
                if iteration.has_list(source) and iteration.cursor(frame, source, at)[0] != length:
                    raise frame.error(
                        "this comprehension changes the length of the list that it runs over",
                        "Write a loop.",
                    )
        finally:
            frame.rounds, frame.copies, self.unroll = outer
        return True

    def _mapped(self, body: Consume, item: Val) -> Val:
        body(item)
        return self.items.pop()


def _limit(frame: Frame) -> int:
    return min(_MAX_HELD, _MAX_NESTED // frame.copies)


def _with_target(
    frame: Frame, clause: ast.comprehension, item: Val, then: Callable[[], Val | None]
) -> Val | None:
    """Call `then` while a clause's own variables hide those of the function."""
    own = bound_names([clause.target])
    shadow = Shadow(own, {name: value for name, value in frame.variables.items() if name in own})
    statements.assign(frame, clause.target, item)
    frame.shadows.append(shadow)
    try:
        result = then()
    finally:
        frame.shadows.pop()
    frame.variables = shadow.lifted(frame.variables)
    return result


def generate(
    frame: Frame,
    node: Comprehension,
    source: Val,
    consume: Consume | Collector,
    carried: Collection[str] = (),
) -> None:
    """Run the clauses, of which the first is over `source`. The loops carry these variables."""
    collector = consume if isinstance(consume, Collector) else None
    take = consume.add if isinstance(consume, Collector) else consume
    targets = bound_names(clause.target for clause in node.generators)
    assigned = {*carried, *bound_names([node])}
    is_map = len(node.generators) == 1 and not node.generators[0].ifs
    plain = node if is_map and isinstance(node, ast.GeneratorExp) else None

    def loop(clauses: Sequence[ast.comprehension], source: Val) -> None:
        clause, source = clauses[0], iteration.opened(frame, source)

        def body(item: Val) -> None:
            _with_target(frame, clause, item, lambda: filtered(clause.ifs, clauses[1:]))

        if not (collector and collector.unrolled(source, clause, body, plain)):
            if collector:
                collector.as_list()
            unroll = collector.unroll if collector and collector.unroll > _MAX_HELD else None
            traversal.each(frame, source, loops.Liveness(clause, assigned), body, unroll=unroll)

    def filtered(tests: Sequence[ast.expr], rest: Sequence[ast.comprehension]) -> None:
        if tests:
            holds = expressions.test(frame, tests[0])
            if collector and not isinstance(holds, Const):
                collector.as_list()

            def passed() -> None:
                optionals.narrow(frame, tests[0], True)
                filtered(tests[1:], rest)

            merging.branch(frame, holds, passed, lambda: None)
        elif rest:
            loop(rest, expressions.iterable(frame, rest[0].iter))
        else:
            item = expressions.evaluate(frame, node.elt)
            if collector and closures.captures(closures.seal(frame, item), targets, frame):
                item = closures.detached(frame, item)
            take(item)

    loop(node.generators, source)


def listed(frame: Frame, node: ast.ListComp | ast.SetComp | ast.DictComp) -> Val:
    """Make the list of a comprehension's items. Those of a dictionary are pairs."""
    source = expressions.iterable(frame, node.generators[0].iter)
    return _comprehended(frame, _of_pairs(node) if isinstance(node, ast.DictComp) else node, source)


@lru_cache(maxsize=1024)
def _of_pairs(node: ast.DictComp) -> ast.ListComp:
    pair = ast.copy_location(ast.Tuple([node.key, node.value], ast.Load()), node.value)
    return ast.copy_location(ast.ListComp(pair, node.generators), node)


def _comprehended(frame: Frame, node: Comprehension, source: Val) -> Handle:
    source, (clause, *rest) = iteration.opened(frame, source), node.generators
    if not (rest or clause.ifs) and (counted := _counted(frame, source)):
        length, item, _ = counted

        def kept() -> Val:
            return storage.keepable(frame, expressions.evaluate(frame, node.elt))

        def element(at: Value) -> Val:
            found = _with_target(frame, clause, item(at), kept)
            assert found is not None
            return found

        return tabulate(frame, length, element, loops.Liveness(clause, bound_names([node])))
    collector = Collector(frame, _limit(frame))
    generate(frame, node, source, collector)
    return collector.as_list()


def _counted(frame: Frame, source: Val, *, is_fixed: bool = False) -> "iteration.Cursor | None":
    """Find the cursor of what needs a loop, of a length that is known beforehand."""
    if iteration.is_stream(source) or (iteration.has_list(source) and not is_fixed):
        return None
    length, _, unrolled = found = iteration.cursor(frame, source)
    is_short = isinstance(length, Const) and length.value <= _limit(frame)
    return None if is_short or unrolled is not None else found


def tabulate(
    frame: Frame, length: Value, item: Callable[[Value], Val], live: "loops.Liveness | None" = None
) -> Handle:
    """Make a stored list of so many items."""
    made = storage.with_room(frame, length)
    live = live or loops.Liveness(made.name, ())
    bounds = [i64(0), length, i64(1)]
    loops.counted(frame, live, bounds, lambda at: storage.append(frame, made, item(at), at), None)
    storage.set_length(frame, made, length)
    return made


def _add_each(collector: Collector, source: Val, unroll: int | None = None) -> None:
    frame = collector.frame
    if isinstance(source, generators.Generator) and (node := source.written_in(frame)):
        generate(frame, node, source.parts[0], collector)
    elif not collector.unrolled(source, None, collector.add):
        live = loops.Liveness(collector.as_list().name, ())
        traversal.each(frame, source, live, collector.add, unroll=unroll)


def append_each(frame: Frame, target: Handle, source: Val) -> None:
    _add_each(Collector(frame, _limit(frame), target), iteration.opened(frame, source))


def as_list(frame: Frame, source: Val) -> Handle:
    """`list(source)`"""
    source = iteration.opened(frame, source)
    if isinstance(source, generators.Generator) and (node := source.written_in(frame)):
        return _comprehended(frame, node, source.parts[0])
    if (items := storage.held(frame, source)) is not None:
        return storage.make(frame, items)
    if counted := _counted(frame, source, is_fixed=True):
        return tabulate(frame, counted.length, counted.item)
    collector = Collector(frame, _limit(frame))
    _add_each(collector, source)
    return collector.as_list()


def collect(frame: Frame, source: Val, unroll: int) -> list[Val] | Handle:
    """Take all that a generator yields. Its loops over ranges are unrolled up to this length."""
    collector = Collector(frame, iteration.MAX_ITEMS)
    _add_each(collector, source, unroll)
    return collector.target or collector.items
