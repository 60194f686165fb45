"""Generators. One is run where it is consumed: its body is translated there, in a frame of its
own, and each `yield` becomes a copy of the consumer's body.

So a generator needs no state and no call. While it runs, the consumer's variables are among its
own under hidden names, so that its loops and branches carry them.
"""

import ast
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from lanewise.frontend import (
    calls,
    closures,
    expressions,
    loops,
    merging,
    statements,
    traversal,
)
from lanewise.frontend.arrays import allocation
from lanewise.frontend.closures import Closure
from lanewise.frontend.context import MAX_CALL_DEPTH, Definition, Frame
from lanewise.frontend.heap import objects
from lanewise.frontend.heap.objects import Variables
from lanewise.frontend.scopes import bound_names
from lanewise.frontend.values import NONE, OneShot, Val, signature
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Location, Op

# Begins the hidden name of a consumer's variable.
CONSUMERS = "^"
_SOURCE = "items"
_STACK = "Keep the work that is left in a list, and loop until that is empty."


class GeneratorTag(NamedTuple):
    definition: Definition
    parameters: tuple[str, ...]
    expression: ast.GeneratorExp | None = None


class Generator(OneShot):
    """A generator that has not begun. The parts are its arguments, then any closure."""

    tag: GeneratorTag

    def describe(self) -> str:
        return "a generator"

    def written_in(self, frame: Frame) -> ast.GeneratorExp | None:
        """Its syntax, if it is a generator expression that still sees this frame's variables."""
        closure = self.parts[-1] if self.tag.expression else None
        if not closure or closure.tag.frame is not frame or closure.tag.captured is not None:
            return None
        is_shadowed = closures.is_shadowed(frame, closure, self.tag.definition.scope.free)
        return None if is_shadowed else self.tag.expression


def make(
    frame: Frame, definition: Definition, arguments: Variables, closure: Closure | None
) -> Val:
    """Call a generator function."""
    if assigned := definition.scope.nonlocals:
        raise frame.error(
            f"the generator {definition.name} cannot assign {assigned[0]} with `nonlocal`",
            "Keep it in a list or an object.",
        )
    parts = [allocation.computed(frame, value) for value in arguments.values()]
    parts += [closures.reopen(frame, closure)] if closure else []
    return Generator(parts, GeneratorTag(definition, tuple(arguments)))


def expression(frame: Frame, node: ast.GeneratorExp) -> Val:
    """Evaluate a generator expression, which evaluates only what its first `for` runs over."""
    source = expressions.iterable(frame, node.generators[0].iter)
    function = _as_function(node)
    closure = expressions.closure(frame, function)
    tag = GeneratorTag(closure.tag.definition, (function.args.args[0].arg,), node)
    return Generator([source, closure], tag)


@lru_cache(maxsize=4096)
def _as_function(node: ast.GeneratorExp) -> ast.FunctionDef:
    def placed(made: Any, at: ast.AST) -> Any:
        return ast.copy_location(made, at)

    parameter, first = f".{_SOURCE}", node.generators[0]
    body = placed(ast.Expr(placed(ast.Yield(node.elt), node.elt)), node.elt)
    for clause in reversed(node.generators):
        for test in reversed(clause.ifs):
            body = placed(ast.If(test, [body], []), test)
        is_first = clause is first
        source = placed(ast.Name(parameter, ast.Load()), first.iter) if is_first else clause.iter
        body = placed(ast.For(clause.target, source, [body], []), clause.iter)
    arguments = ast.arguments([], [ast.arg(parameter)], None, [], [], None, [])
    function: ast.FunctionDef = placed(ast.FunctionDef("<genexpr>", arguments, [body], []), node)  # type: ignore[call-overload, unused-ignore]
    return function


class _InlineBuilder(Builder):
    """Builds in the consumer's region, and locates operations as if a call had been inlined."""

    def __init__(self, outer: Builder) -> None:
        super().__init__(outer.region)
        is_inline = isinstance(outer, _InlineBuilder)
        self.site: Location | None = outer.chain() if is_inline else outer.location  # type: ignore[attr-defined]

    def chain(self) -> Location | None:
        here, site = self.location, self.site
        return here.called_from(site) if here and site else here or site

    def append(self, *args: Any, **kwargs: Any) -> Op:
        op = super().append(*args, **kwargs)
        if op.location is None or not op.code.pure:
            op.location = self.chain()
        return op


def _hidden(variables: Variables) -> Variables:
    return {n if objects.is_state(n) else CONSUMERS + n: v for n, v in variables.items()}


def _shown(variables: Variables) -> Variables:
    return {n.removeprefix(CONSUMERS): v for n, v in variables.items() if is_shared(n)}


def is_shared(name: str) -> bool:
    """Whether a variable of a generator is also its consumer's."""
    return name[0] == CONSUMERS or objects.is_state(name)


def consume(
    frame: Frame,
    generator: Generator,
    live: "loops.Liveness",
    body: Callable[[Val], None],
    broken: "loops.Break",
    unroll: int,
) -> None:
    """Run `body` on each item that a generator yields."""
    live = live._replace(assigned={*live.assigned, *frame.definition.scope.shared})
    sealed = _sealed(frame, generator, live)
    outer = frame.rounds, frame.nesting, frame.builder.location

    def hidden() -> Variables:
        dead = {name for name in live.assigned if not merging.is_live(name, live.head)}
        return _hidden({n: value for n, value in frame.variables.items() if n not in dead})

    def resume(item: Val, node: ast.AST) -> None:
        frame.variables = _shown(inner.variables)
        frame.rounds, frame.nesting = (*inner.rounds, node), inner.nesting
        item = closures.reopen(frame, item)
        try:
            with frame.builder.inside(inner.builder.region):
                loops.one_round(frame, live, lambda _: body(item), ended, broken)
        finally:
            frame.rounds, frame.builder.location = outer[0], outer[2]
        own = {name: value for name, value in inner.variables.items() if not is_shared(name)}
        inner.variables = own | hidden()

    warnings = len(frame.warnings)
    with merging.block(frame, live.otherwise) as ended:
        inner, nesting = _frame(frame, sealed, live), frame.nesting
        inner.variables |= hidden()
        inner.consumer, inner.unroll = resume, unroll
        try:
            statements.function_body(inner)
        finally:
            frame.nesting, raised = nesting, frame.warnings[warnings:]
            del frame.warnings[warnings:]
            frame.inherit_warnings(raised)
        frame.variables = _shown(inner.variables)
        ended.jump()


def _sealed(frame: Frame, generator: Generator, live: "loops.Liveness") -> Generator:
    """Have a generator's closures take their variables along, which the loop must then leave be."""
    sealed, node = closures.seal(frame, generator), generator.tag.expression
    assert isinstance(sealed, Generator)
    for name in sorted(live.assigned):
        if closures.captures(sealed, [name], frame):
            raise frame.error(
                f"this loop assigns {name}, which its generator also reads",
                "Move what uses it into the loop's body, or keep it in a list or an object.",
            )
    if node and bound_names([node]):
        raise frame.error(
            "a generator expression can use := only straight inside sum, any or the like",
            "Write a generator function.",
        )
    return sealed


def _frame(caller: Frame, generator: Generator, live: "loops.Liveness") -> Frame:
    definition, key = generator.tag.definition, signature(generator)
    if caller.calls >= MAX_CALL_DEPTH or key in caller.generators:
        raise caller.error(f"the generator {definition.name} runs itself at run time", _STACK)
    caller.spend(generator.size // 2, generator.size)
    frame = Frame(caller.unit, definition, caller, _InlineBuilder(caller.builder))
    frame.generators = (*caller.generators, key)
    frame.warnings, frame.loop_types = caller.warnings, caller.loop_types
    frame.rounds = (*caller.rounds, live.key, definition)
    calls.receive(frame, generator.tag.parameters, generator.parts)
    return frame


def misplaced_yield(frame: Frame) -> Exception:
    return frame.error("a kernel cannot itself `yield`", "Store each value in an array argument.")


def _consumer(frame: Frame) -> Callable[[Val, ast.AST], None]:
    if frame.consumer is None:
        raise misplaced_yield(frame)
    return frame.consumer


def yield_(frame: Frame, node: ast.Yield) -> Val:
    consumer, item = _consumer(frame), expressions.optional(frame, node.value)
    consumer(closures.detached(frame, item), node)
    return NONE


def yield_from(frame: Frame, node: ast.YieldFrom) -> None:
    consumer, source = _consumer(frame), expressions.iterable(frame, node.value)
    live = loops.Liveness(node, ())
    traversal.each(frame, source, live, lambda x: consumer(closures.detached(frame, x), node))
