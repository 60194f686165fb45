"""Expressions."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, cast

from lanewise.capture.syntax_trees import FunctionNode, is_negated
from lanewise.frontend import (
    attributes,
    calls,
    captures,
    comparisons,
    comprehensions,
    elements,
    formats,
    generators,
    iteration,
    kinds,
    merging,
    names,
    operators,
    optionals,
    references,
    subscripts,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import allocation, either
from lanewise.frontend.closures import Closure, ClosureTag
from lanewise.frontend.context import Definition, Frame
from lanewise.frontend.heap import lists, storage
from lanewise.frontend.operator_table import BY_SYNTAX
from lanewise.frontend.values import (
    NONE,
    Composite,
    MaybeNone,
    Number,
    Place,
    Shaped,
    Static,
    Tuple,
    Val,
    boolean,
    is_static,
    number,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Value

_UNSUPPORTED: dict[type[ast.AST], tuple[str, str]] = {
    ast.YieldFrom: ("the value of `yield from`", "Make it a statement of its own."),
}


def reference(frame: Frame, node: ast.expr) -> Val:
    """Evaluate, but leave an array's element unread, as a `Place`."""
    builder = frame.builder
    outer, builder.location = builder.location, frame.definition.locate(node)
    handler = _HANDLERS.get(type(node))
    if handler is None:
        what, advice = _UNSUPPORTED.get(type(node), ("this kind of expression", ""))
        raise frame.error(f"kernels do not support {what}", advice)
    result = frame.rules.evaluate(frame, node, handler)
    frame.spend(1, result.size)
    if frame.unit.has_either:
        either.check_use(frame, node, result)
    if frame.unit.has_optionals:
        result = optionals.admitted(frame, node, result)
    builder.location = outer
    return result


def _finished(frame: Frame, node: ast.expr, value: Val, finish: Callable[..., Val]) -> Val:
    outer, frame.builder.location = frame.builder.location, frame.definition.locate(node)
    value, frame.builder.location = finish(frame, value), outer
    return value


def operand(frame: Frame, node: ast.expr) -> Val:
    """Evaluate what is used at once, so that an array expression may stay one."""
    value = reference(frame, node)
    return _finished(frame, node, value, references.read) if isinstance(value, Place) else value


def source(frame: Frame, node: ast.expr) -> Val:
    """Evaluate what is only stored, so that the large parts of a record may stay where they are."""
    value, read = reference(frame, node), partial(elements.read, to_copy=True)
    return _finished(frame, node, value, read) if isinstance(value, Place) else value


def operands(frame: Frame, *nodes: ast.expr) -> list[Val]:
    return allocation.in_order(frame, (partial(operand, frame, node) for node in nodes))


def evaluate(frame: Frame, node: ast.expr) -> Val:
    value = operand(frame, node)
    is_lazy = isinstance(value, Composite) and value.is_lazy
    return _finished(frame, node, value, allocation.settled) if is_lazy else value


def optional(frame: Frame, node: ast.expr | None) -> Val:
    return NONE if node is None else evaluate(frame, node)


def condition(frame: Frame, node: ast.expr) -> Value:
    """Evaluate an expression's truth. Only that is wanted, so `x and y` needs no common type."""
    if either.is_read(frame, node):
        return either.reading(frame, [node], lambda: boolean(condition(frame, node))).ir
    if isinstance(node, ast.BoolOp):
        result = _and_or(frame, node, node.values, lambda n: boolean(condition(frame, n)))
        return conv.truth(frame, result)
    outer, frame.builder.location = frame.builder.location, frame.definition.locate(node)
    holds, frame.builder.location = conv.truth(frame, evaluate(frame, node)), outer
    return holds


def test(frame: Frame, node: ast.expr) -> Value:
    """Evaluate the condition that chooses between two branches."""
    return frame.rules.test(frame, node, condition(frame, node))


def _and_or(
    frame: Frame, node: ast.BoolOp, rest: Sequence[ast.expr], side: Callable[[ast.expr], Val]
) -> Val:
    first = side(rest[0])
    if len(rest) == 1:
        return first
    is_and = isinstance(node.op, ast.And)
    is_bool = getattr(first, "kind", None) is number(True).kind
    decisive = first.payload if isinstance(first, MaybeNone) and not is_and else first

    def go_on() -> Val:
        optionals.narrow(frame, rest[0], is_and)
        return _and_or(frame, node, rest[1:], side)

    sides = go_on, lambda: number(not is_and) if is_bool else decisive
    return merging.branch(frame, conv.truth(frame, first), *(sides if is_and else sides[::-1]))


def _unary(frame: Frame, node: ast.UnaryOp) -> Val:
    if isinstance(node.op, ast.Not):
        return boolean(frame.emit(ops.NOT, condition(frame, node.operand)))
    name, value = BY_SYNTAX[type(node.op)], operand(frame, node.operand)
    value = optionals.required(frame, value)
    return frame.rules.operate(frame, name, value) or operators.unary(frame, name, value)


def _binary(frame: Frame, node: ast.BinOp) -> Val:
    values = operands(frame, node.left, node.right)
    return optionals.each_case(frame, partial(_operated, frame, node), *values)


def _operated(frame: Frame, node: ast.BinOp, left: Val, right: Val) -> Val:
    name = BY_SYNTAX[type(node.op)]
    if name == "pow" and is_negated(node.right) and all(map(_is_int, (left, right))):
        left = _as_base(frame, left, right)
    return frame.rules.operate(frame, name, left, right) or operators.binary(
        frame, name, left, right
    )


def _is_int(value: Val) -> bool:
    return isinstance(value, Number) and value.kind is kinds.INT


def _as_base(frame: Frame, base: Val, exponent: Val) -> Val:
    """Make a float of the base of `2**-k`, as Python does, unless the exponent is known."""
    if conv.as_number(frame, exponent).constant is not None:
        return base
    return conv.convert(frame, conv.as_number(frame, base), kinds.FLOAT)


def _compared(frame: Frame, name: str, a: Val, b: Val) -> Val:
    if optionals.is_in(frame, a, b):
        compared, orders = partial(_compared, frame, name), name not in ("eq", "ne")
        return optionals.each_case(frame, compared, a, b, may_raise=orders)
    return frame.rules.operate(frame, name, a, b) or comparisons.compare(frame, name, a, b)


def _compare(frame: Frame, node: ast.Compare) -> Val:
    if len(node.ops) == 1 and (name := BY_SYNTAX.get(type(node.ops[0]))):
        return _compared(frame, name, *operands(frame, node.left, *node.comparators))

    def link(left: Val, k: int) -> Val:
        op = node.ops[k]
        is_in = isinstance(op, ast.In | ast.NotIn)
        right = iterable(frame, node.comparators[k], (ast.List, ast.Set) if is_in else ())
        if type(op) in BY_SYNTAX:
            result = _compared(frame, BY_SYNTAX[type(op)], left, right)
        else:
            holds = (comparisons.contains if is_in else comparisons.identical)(frame, right, left)
            negated = isinstance(op, ast.NotIn | ast.IsNot)
            result = boolean(frame.emit(ops.NOT, holds) if negated else holds)
        if k + 1 == len(node.ops):
            return result
        holds = conv.truth(frame, result)
        return merging.branch(frame, holds, lambda: link(right, k + 1), lambda: number(False))

    return link(evaluate(frame, node.left), 0)


def iterable(frame: Frame, node: ast.expr, displays: tuple[type, ...] = (ast.List,)) -> Val:
    """Evaluate what is only iterated over. A list display there serves as a tuple."""
    if isinstance(node, displays):
        return allocation.settled(frame, _tuple(frame, node))
    return evaluate(frame, node)


def _conditional(frame: Frame, node: ast.IfExp) -> Val:
    def side(outcome: bool) -> Val:
        optionals.narrow(frame, node.test, outcome)
        return evaluate(frame, node.body if outcome else node.orelse)

    return merging.branch(frame, test(frame, node.test), partial(side, True), partial(side, False))


def _unpack(frame: Frame, nodes: Sequence[ast.expr]) -> list[Val]:
    if not any(isinstance(node, ast.Starred) for node in nodes):
        return operands(frame, *nodes)
    groups = allocation.in_order(frame, (partial(_items, frame, n) for n in nodes))
    return [value for group in groups for value in cast(Tuple, group).parts]


def _items(frame: Frame, node: ast.expr) -> Tuple:
    """Evaluate an argument or an item of a display, which gives several values if it is starred."""
    if isinstance(node, ast.Starred):
        source = allocation.settled(frame, _items(frame, node.value).parts[0])
        return Tuple(iteration.items(frame, source))
    return Tuple([operand(frame, node)])


def _tuple(frame: Frame, node: Any) -> Val:
    return Tuple(_unpack(frame, node.elts))


def _list(frame: Frame, node: ast.List | ast.Set) -> Val:
    stars = [k for k, item in enumerate(node.elts) if isinstance(item, ast.Starred)]
    first = min(stars, default=len(node.elts))
    made = storage.make(frame, _unpack(frame, node.elts[:first]))
    for item in node.elts[first:]:
        if isinstance(item, ast.Starred):
            lists.extend(frame, made, evaluate(frame, item.value))
        else:
            storage.append(frame, made, operand(frame, item))
    return made


def _converted(frame: Frame, cls: type, *args: Val) -> Val:
    return frame.rules.call(frame, Static(cls), args, {}) or calls.call(frame, Static(cls), args)


def _dict(frame: Frame, node: ast.Dict) -> Val:
    made = _converted(frame, dict)
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            calls.call(frame, attributes.attribute(frame, made, "update"), [evaluate(frame, value)])
        else:
            subscripts.assign(frame, made, evaluate(frame, key), evaluate(frame, value))
    return made


def _call(frame: Frame, node: ast.Call) -> Val:
    steps: list[Callable[[], Val]] = [
        partial(operand, frame, node.func),
        lambda: Tuple(_unpack(frame, node.args)),
        *(partial(operand, frame, keyword.value) for keyword in node.keywords),
    ]
    callee, positional, *named = allocation.in_order(frame, steps)
    args = cast(Tuple, positional).parts
    kwargs: dict[str, Val] = {}
    for keyword, value in zip(node.keywords, named, strict=True):
        if keyword.arg is not None:
            given = {keyword.arg: value}
        elif isinstance(value, calls.Keywords):
            given = dict(zip(value.tag, value.parts, strict=True))
        else:
            raise frame.error("** works only on a function's own **kwargs", "Name each argument.")
        for name in given.keys() & kwargs.keys():
            raise frame.error(f"this call has two values for its argument {name!r}")
        kwargs |= given
    if optionals.is_in(frame, callee, *args, *kwargs.values()) and not calls.is_programs(callee):
        result = _call_each_case(frame, callee, args, kwargs)
    else:
        result = frame.rules.call(frame, callee, args, kwargs) or calls.call(
            frame, callee, args, kwargs
        )
    if is_static(callee, next) and isinstance(node.args[0], ast.Name):
        iteration.resume(frame, node.args[0].id, args[0])
    return result


def _call_each_case(frame: Frame, callee: Val, args: Sequence[Val], kwargs: dict[str, Val]) -> Val:
    def call(function: Val, *values: Val) -> Val:
        given, named = values[: len(args)], dict(zip(kwargs, values[len(args) :], strict=True))
        result = frame.rules.call(frame, function, given, named)
        return result or calls.call(frame, function, given, named)

    return optionals.each_case(frame, call, callee, *args, *kwargs.values())


def _subscript(frame: Frame, node: ast.Subscript) -> Val:
    container = reference(frame, node.value)
    key = subscripts.array_key(node.slice) if isinstance(container, Shaped) else node.slice
    steps = (lambda: container), partial(subscripts.evaluate_key, frame, key)
    return subscripts.subscript(frame, *allocation.in_order(frame, steps))


def _named(frame: Frame, node: ast.NamedExpr) -> Val:
    value = evaluate(frame, node.value)
    frame.bind(node.target.id, value)
    return names.read(frame, node.target.id)


def closure(frame: Frame, node: FunctionNode) -> Closure:
    outer, spec = frame.definition, node.args
    key = (outer, node)
    if key not in frame.unit.definitions:
        enclosing = outer.enclosing | outer.scope.locals
        frame.unit.definitions[key] = Definition(node, outer.source, outer.function, enclosing)
    positional = [*spec.posonlyargs, *spec.args]
    pairs = [
        *zip(positional[len(positional) - len(spec.defaults) :], spec.defaults, strict=True),
        *zip(spec.kwonlyargs, spec.kw_defaults, strict=True),
    ]
    defaults = {item.arg: evaluate(frame, default) for item, default in pairs if default}
    hidden = frozenset(name for shadow in frame.shadows for name in shadow.names)
    definition = frame.unit.definitions[key]
    tag = ClosureTag(definition, frame, tuple(defaults), len(frame.shadows), hidden)
    return Closure(defaults.values(), tag)


_HANDLERS: dict[type[ast.AST], Callable[[Frame, Any], Val]] = {
    ast.Constant: lambda frame, node: captures.constant(frame, node.value),
    ast.Name: lambda frame, node: names.read(frame, node.id),
    ast.Attribute: lambda frame, node: attributes.attribute(
        frame, reference(frame, node.value), node.attr
    ),
    ast.Subscript: _subscript,
    ast.Tuple: _tuple,
    ast.List: _list,
    ast.Set: lambda frame, node: _converted(frame, set, _list(frame, node)),
    ast.Dict: _dict,
    ast.SetComp: lambda frame, node: _converted(frame, set, comprehensions.listed(frame, node)),
    ast.DictComp: lambda frame, node: _converted(frame, dict, comprehensions.listed(frame, node)),
    ast.ListComp: lambda frame, node: comprehensions.listed(frame, node),
    ast.GeneratorExp: lambda frame, node: generators.expression(frame, node),
    ast.Yield: lambda frame, node: generators.yield_(frame, node),
    ast.UnaryOp: _unary,
    ast.BinOp: _binary,
    ast.BoolOp: lambda frame, node: _and_or(frame, node, node.values, partial(evaluate, frame)),
    ast.Compare: _compare,
    ast.IfExp: _conditional,
    ast.Call: _call,
    ast.NamedExpr: _named,
    ast.Lambda: closure,
    ast.JoinedStr: lambda frame, node: formats.f_string(frame, node),
}
