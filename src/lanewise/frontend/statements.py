"""Statements, apart from loops and `match`."""

import ast
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from lanewise.frontend import (
    attributes,
    calls,
    closures,
    elements,
    expressions,
    generators,
    iteration,
    loops,
    merging,
    messages,
    names,
    operators,
    optionals,
    patterns,
    references,
    subscripts,
)
from lanewise.frontend.arrays import allocation, either, indexing, ufuncs
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import instances, lists
from lanewise.frontend.operator_table import BY_SYNTAX
from lanewise.frontend.rules import PYTHON
from lanewise.frontend.values import (
    NONE,
    Array,
    Composite,
    Handle,
    Place,
    Tuple,
    Val,
    holds_iterator,
)
from lanewise.ir import ops
from lanewise.ir.nodes import Const

_SHARE = "Return the new value, or store it in an array."
_UNSUPPORTED: dict[type[ast.AST], tuple[str, str]] = {
    ast.Try: ("`try`", "Test for the condition with `if`; an exception ends the whole launch."),
    ast.TryStar: ("`try`", "Test for the condition with `if`."),
    ast.With: ("`with`", "Put it around the launch."),
    ast.Import: ("`import`", "Import at the top of the module."),
    ast.ImportFrom: ("`import`", "Import at the top of the module."),
    ast.ClassDef: ("class definitions", "Define the class outside the kernel."),
    ast.Global: ("`global`", f"Globals can be read without it, but not assigned. {_SHARE}"),
}


class Scatter(Composite):
    """The elements that a mask or an index array picks. The parts are the array and the key."""

    parts: tuple[Array, Val]


class Item(Composite):
    """An item of a list, or of an object with `__setitem__`. The parts are that and the key."""


class Attribute(Composite):
    """The attribute in the tag, of an object that the kernel has made."""

    tag: str
    parts: tuple[Handle]


def function_body(frame: Frame) -> Val:
    """Translate the frame's function, and give its result."""
    body = frame.definition.node.body
    if isinstance(body, ast.expr):
        result = either.reading(frame, [body], partial(expressions.evaluate, frame, body))
        return closures.seal(frame, result)
    if (own := frame.rules.body(frame)) is not None:
        return own
    last = body[-1]
    if not frame.definition.scope.returns_early:
        run(frame, body[:-1] if isinstance(last, ast.Return) else body)
        return _returned(frame, last.value if isinstance(last, ast.Return) else None)
    block = frame.builder.construct(ops.BLOCK)
    frame.returns = merging.Join(frame, block, live=())
    with frame.arm(block.regions[0]):
        run(frame, body)
        frame.returns.jump(_returned(frame, None))
    return frame.returns.close(f"the result of {frame.definition.name}") or NONE


def _returned(frame: Frame, node: ast.expr | None) -> Val:
    value = either.reading(frame, [node], partial(expressions.optional, frame, node))
    if frame.caller is None and node and value != NONE and not frame.definition.semantics.library:
        frame.builder.location = frame.definition.locate(node)
        raise frame.error(
            "a kernel cannot return a value", "Store the result in an array argument."
        )
    if frame.consumer:  # no loop sees what a generator returns
        return NONE
    if assigned := frame.definition.scope.nonlocals:  # the caller takes these back
        value = Tuple([value, *(names.read(frame, name) for name in assigned)])
    return closures.seal(frame, value)


def run(frame: Frame, body: Sequence[ast.stmt]) -> None:
    for node in body:
        frame.builder.location = frame.definition.locate(node)
        handler = _HANDLERS.get(type(node))
        if handler is None:
            frame.rules.unsupported(frame, node)
            what, advice = _UNSUPPORTED.get(type(node), ("this kind of statement", ""))
            raise frame.error(f"kernels do not support {what}", advice)
        if frame.unit.has_either:  # or else it would deepen Python's stack for nothing
            either.reading(frame, _evaluated_first(node), partial(handler, frame, node))
        else:
            handler(frame, node)


def _evaluated_first(node: ast.stmt) -> list[ast.AST]:
    """List what a statement evaluates, apart from conditions and the statements inside it."""
    match node:
        case ast.For(iter=source) | ast.Match(subject=source):
            return [source]
    return [] if isinstance(node, ast.If | ast.While | ast.FunctionDef) else [node]


def assign(frame: Frame, target: ast.expr, value: Val) -> None:
    if isinstance(target, ast.Name):
        frame.bind(target.id, value)
    elif either.is_in(frame, value):
        either.each_form(frame, value, partial(assign, frame, target))
    elif isinstance(target, ast.Tuple | ast.List):
        _unpack(frame, target.elts, optionals.iterated(frame, value))
    else:
        outer, frame.builder.location = frame.builder.location, frame.definition.locate(target)
        steps = (lambda: value), (lambda: _storage(frame, target))
        value, storage = allocation.in_order(frame, steps)
        store(frame, storage, value)
        frame.builder.location = outer


def store(frame: Frame, storage: Val, value: Val) -> None:
    if optionals.is_in(frame, value):
        optionals.each_case(frame, partial(store, frame, storage), value)
    elif isinstance(storage, Item):
        subscripts.assign(frame, storage.parts[0], storage.parts[1], value)
    elif isinstance(storage, Attribute):
        instances.set_attribute(frame, storage.parts[0], storage.tag, value)
    elif isinstance(storage, Scatter):
        indexing.store(frame, *storage.parts, frame.rules.stored(frame, storage.parts[0], value))
    else:
        assert isinstance(storage, Array)
        elements.write(frame, storage, frame.rules.stored(frame, storage, value))


def _unpack(frame: Frame, targets: list[ast.expr], value: Val) -> None:
    stars = [k for k, target in enumerate(targets) if isinstance(target, ast.Starred)]
    if not stars:
        items = iteration.items(frame, value, len(targets))
    elif not (items := lists.split(frame, value, stars[0], len(targets) - stars[0] - 1) or []):
        raise frame.error(f"too few values to be unpacked into {len(targets)} targets")
    if len(items) != len(targets):
        raise frame.error(f"{len(items)} values cannot be unpacked into {len(targets)} targets")
    for target, item in zip(targets, items, strict=True):
        assign(frame, target.value if isinstance(target, ast.Starred) else target, item)


def _storage(frame: Frame, target: ast.expr) -> Val:
    """Find the memory that a subscript or an attribute names."""
    assert isinstance(target, ast.Subscript | ast.Attribute)
    holder = expressions.reference(frame, target.value)
    holder = holder if isinstance(holder, Array) else allocation.settled(frame, holder)
    if isinstance(target, ast.Subscript) and subscripts.is_mutable(frame, holder):
        return Item([holder, subscripts.evaluate_key(frame, target.slice)])
    if isinstance(target, ast.Attribute) and isinstance(holder, Handle):
        return Attribute([holder], target.attr)
    if isinstance(holder, Array):
        if isinstance(target, ast.Attribute):
            found = attributes.attribute(frame, holder, target.attr)
        else:
            key = subscripts.evaluate_key(frame, subscripts.array_key(target.slice))
            if subscripts.is_advanced(holder, key, frame):
                return Scatter([holder, key])
            found = subscripts.subscript(frame, holder, key)
        if isinstance(found, Array):
            return found
        holder = elements.read(frame, holder)
    references.store_through(frame, holder)
    name = ast.unparse(target.value)
    if isinstance(target, ast.Attribute) and hasattr(holder, "fields"):
        raise frame.error(
            f"{name} is a struct value, whose fields cannot be assigned",
            f"Write {name} = lw.replace({name}, {target.attr}=...), or assign to an array's "
            f"element directly: a[i].{target.attr} = ...",
        )
    if isinstance(target, ast.Attribute) and isinstance(holder, Array):
        raise frame.error(
            f"in a kernel, an array's .{target.attr} cannot be assigned",
            f"Take a new view, as in {name} = {name}.reshape(...).",
        )
    raise frame.error(
        f"part of {holder.describe()} cannot be assigned",
        "Only arrays, and lists and objects that the kernel has made, can be changed.",
    )


def _assign(frame: Frame, node: ast.Assign | ast.AnnAssign) -> None:
    if node.value is not None:
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        if len(targets) == 1 and isinstance(targets[0], ast.Subscript | ast.Attribute):
            value = expressions.source(frame, node.value)
        else:
            value = expressions.evaluate(frame, node.value)
        if len(targets) > 1 and holds_iterator(value):
            raise frame.error("two variables cannot share an iterator", "Make one for each.")
        for target in targets:
            assign(frame, target, value)


def _augment(frame: Frame, node: ast.AugAssign) -> None:
    name = BY_SYNTAX[type(node.op)]

    def updated(old: Val, operand: Val | None = None) -> Val:
        operand = operand or expressions.operand(frame, node.value)
        if optionals.is_in(frame, old, operand):
            return optionals.each_case(frame, updated, old, operand)
        new = frame.rules.update(frame, name, old, operand)
        new = new or operators.binary(frame, name, old, operand, in_place=True)
        return allocation.settled(frame, new)

    if isinstance(node.target, ast.Name):
        frame.bind(node.target.id, updated(names.read(frame, node.target.id)))
        return
    frame.builder.location = frame.definition.locate(node.target)
    storage = _storage(frame, node.target)
    frame.builder.location = frame.definition.locate(node)
    if isinstance(storage, Item):
        old = subscripts.subscript(frame, *storage.parts)
        store(frame, storage, updated(elements.read(frame, old)))
    elif isinstance(storage, Attribute):
        store(frame, storage, updated(attributes.attribute(frame, *storage.parts, storage.tag)))
    elif isinstance(storage, Place):
        store(frame, storage, updated(elements.read(frame, storage)))
    elif isinstance(storage, Scatter):
        steps = (lambda: storage.parts[1]), (lambda: expressions.operand(frame, node.value))
        key, operand = allocation.in_order(frame, steps)
        operand = optionals.all_required(frame, operand)
        if frame.rules is PYTHON:
            indexing.store(frame, storage.parts[0], key, operand, name)
        else:
            chosen = indexing.gather(frame, storage.parts[0], key)
            store(frame, Scatter([storage.parts[0], key]), updated(chosen, operand))
    else:
        assert isinstance(storage, Array)
        operand = optionals.all_required(frame, expressions.operand(frame, node.value))
        if not frame.rules.update(frame, name, storage, operand):
            ufuncs.update(frame, name, storage, operand)


def _if(frame: Frame, node: ast.If) -> None:
    holds = expressions.test(frame, node.test)
    frame.builder.location = frame.definition.locate(node.test)
    live = None if isinstance(holds, Const) else frame.definition.scope.live(node)

    def then() -> None:
        if frame.definition.semantics.rare_ifs and live is not None and not node.orelse:
            frame.builder.append(ops.RARE)
        optionals.narrow(frame, node.test, True)
        run(frame, node.body)

    def otherwise() -> None:
        optionals.narrow(frame, node.test, False)
        run(frame, node.orelse)

    merging.branch(frame, holds, then, otherwise, live)


def _return(frame: Frame, node: ast.Return) -> None:
    assert frame.returns is not None
    frame.returns.jump(_returned(frame, node.value))


def _define(frame: Frame, node: ast.FunctionDef) -> None:
    decorators = [expressions.evaluate(frame, item) for item in node.decorator_list]
    value: Val = expressions.closure(frame, node)
    for decorator in reversed(decorators):
        value = calls.call(frame, decorator, [value])
    frame.bind(node.name, value)


def _nonlocal(frame: Frame, node: ast.Nonlocal) -> None:
    if not frame.definition.enclosing.issuperset(node.names):
        raise frame.error("a kernel cannot assign a variable of the Python code around it", _SHARE)


def _delete(frame: Frame, node: ast.Delete | ast.Tuple | ast.List) -> None:
    for target in node.targets if isinstance(node, ast.Delete) else node.elts:
        if isinstance(target, ast.Name):
            names.read(frame, target.id)
            frame.unbind(target.id)
        elif isinstance(target, ast.Tuple | ast.List):
            _delete(frame, target)
        elif isinstance(target, ast.Subscript):
            holder = expressions.evaluate(frame, target.value)
            subscripts.delete(frame, holder, subscripts.evaluate_key(frame, target.slice))
        else:
            raise frame.error("a kernel cannot delete an attribute", "Keep a flag instead.")


def _expression(frame: Frame, node: ast.Expr) -> None:
    if isinstance(node.value, ast.YieldFrom):
        generators.yield_from(frame, node.value)
    else:
        expressions.evaluate(frame, node.value)


_HANDLERS: dict[type[ast.AST], Callable[[Frame, Any], None]] = {
    ast.Expr: _expression,
    ast.Pass: lambda frame, node: None,
    ast.Nonlocal: _nonlocal,
    ast.Assign: _assign,
    ast.AnnAssign: _assign,
    ast.AugAssign: _augment,
    ast.If: _if,
    ast.While: lambda frame, node: loops.while_statement(frame, node),
    ast.For: lambda frame, node: loops.for_statement(frame, node),
    ast.Break: lambda frame, node: frame.loops[-1].broken.jump(),
    ast.Continue: lambda frame, node: frame.loops[-1].again.jump(),
    ast.Return: _return,
    ast.Match: lambda frame, node: patterns.match_statement(frame, node),
    ast.Assert: lambda frame, node: messages.assert_statement(frame, node),
    ast.Raise: lambda frame, node: messages.raise_statement(frame, node),
    ast.FunctionDef: _define,
    ast.Delete: _delete,
}
