"""Runs a function that ends by calling itself as a loop.

Only a call with the types that the function was given goes round again. For others Numba compiles
the function anew, so they stay calls.
"""

import ast
import functools
from collections.abc import Hashable, Iterator, Sequence

from lanewise.frontend import loops, merging, statements
from lanewise.frontend.context import Definition, Frame
from lanewise.frontend.heap import storage
from lanewise.frontend.kinds import Kind, strong
from lanewise.frontend.numba_callees import reflections
from lanewise.frontend.scopes import bound_names, parameter_names
from lanewise.frontend.values import NONE, Array, Composite, Handle, Number, Val
from lanewise.ir import ops


def _is_bare_return(node: ast.AST) -> bool:
    match node:
        case ast.Return(value=None | ast.Constant(value=None)):
            return True
    return False


def _results(node: ast.expr | None) -> Iterator[ast.expr]:
    if isinstance(node, ast.IfExp):
        yield from (*_results(node.body), *_results(node.orelse))
    elif node:
        yield node


def _last_expressions(body: Sequence[ast.stmt], ends: bool) -> Iterator[ast.Return | ast.Expr]:
    """Find the `return`s, and the expressions after which a function returns nothing."""
    for node, following in zip(body, [*body[1:], None], strict=False):
        is_last = ends if following is None else _is_bare_return(following)
        if isinstance(node, ast.Return) or (is_last and isinstance(node, ast.Expr)):
            yield node
        elif isinstance(node, ast.If | ast.For | ast.While):
            yield from _last_expressions(node.body, is_last and isinstance(node, ast.If))
            yield from _last_expressions(node.orelse, is_last)


@functools.lru_cache(maxsize=256)
def _tail_calls(function: ast.FunctionDef) -> list[ast.Call]:
    """Find a function's calls of its own name whose result is its result."""

    def is_own(node: ast.AST | None) -> bool:
        return isinstance(node, ast.Call) and ast.unparse(node.func) == function.name

    returns = [node for node in ast.walk(function) if isinstance(node, ast.Return)]
    gives_nothing = all(_is_bare_return(node) or is_own(node.value) for node in returns)
    last = _last_expressions(function.body, ends=True)
    values = (node.value for node in last if gives_nothing or isinstance(node, ast.Return))
    found = (node for value in values for node in _results(value))
    return [node for node in found if isinstance(node, ast.Call) and is_own(node)]


def _changing(definition: Definition, calls: list[ast.Call]) -> set[str]:
    """Find the parameters that a tail call may not hand on as they came."""
    names = parameter_names(definition.node.args)
    kept = {*names} - bound_names(definition.scope.body) - definition.scope.shared
    for call in calls:
        given = dict(zip(names, call.args, strict=False)) | {k.arg: k.value for k in call.keywords}
        is_spread = any(isinstance(item, ast.Starred) for item in call.args)
        if is_spread or definition.node.args.vararg:
            return {*names}
        kept &= {name for name in names if name in given and ast.unparse(given[name]) == name}
    return {*names} - kept


def _type(value: Val) -> Hashable:
    if isinstance(value, Number):
        return value.kind
    if isinstance(value, Array):
        return value.element, value.rank
    if isinstance(value, Handle):
        return value.cls
    if isinstance(value, Composite):
        return type(value).__name__, value.tag, *map(_type, value.parts)
    return value


def _item_kinds(frame: Frame, values: dict[str, Val]) -> dict[str, Kind]:
    """Find the type of the items of each list that is known to hold numbers."""
    samples = {n: storage.numbers_sample(frame, v) for n, v in values.items() if storage.is_list(v)}
    return {name: strong(sample.kind) for name, sample in samples.items() if sample}


def body(frame: Frame) -> Val | None:
    """Translate the frame's function as a loop and give its result. None if it has no tail call."""
    definition, scope = frame.definition, frame.definition.scope
    node = definition.node
    if not isinstance(node, ast.FunctionDef) or not (calls := _tail_calls(node)):
        return None
    if definition.enclosing or scope.yields or reflections.only_reflects(definition):
        return None
    given = {name: frame.variables[name] for name in parameter_names(node.args)}
    types, items = {name: _type(value) for name, value in given.items()}, _item_kinds(frame, given)
    places, changing = [*map(definition.locate, calls)], _changing(definition, calls)

    def go_round(arguments: dict[str, Val]) -> None:
        is_alike = types == {name: _type(value) for name, value in arguments.items()}
        is_alike &= all(items.get(n, k) is k for n, k in _item_kinds(frame, arguments).items())
        if is_alike and frame.builder.location in places:
            frame.unbind(*scope.locals)
            frame.variables = frame.variables | arguments
            frame.loops[0].again.jump()

    def round_(_: loops.Require) -> None:
        statements.run(frame, node.body)
        returns.jump(NONE)

    block = frame.builder.construct(ops.BLOCK)
    frame.returns = returns = merging.Join(frame, block, live=())
    frame.tail_call = go_round
    with frame.arm(block.regions[0]):
        loops.repeat(frame, loops.Liveness(node, changing), round_, None)
    return returns.close(f"the result of {definition.name}") or NONE
