"""Finds, from the source, whether a kernel stores through a record or a field that it loads.

Such a value is a reference, and any other is a copy. It is followed through variables, displays,
calls, `return` and `yield`. A store that this misses meets a read-only copy.
"""

import ast
import builtins
import inspect
from collections.abc import Callable, Iterator
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

import numpy as np

from lanewise.interpreter import source
from lanewise.language import atomic, storage
from lanewise.language.structs import element_class

# The methods of arrays and the functions that change their first operand.
_CHANGING = frozenset(
    {"fill", "sort", "partition", "put", "copyto", "putmask", "place", "fill_diagonal", "at"}
)
_MAX_CALLS = 16


class Part(NamedTuple):
    """The type of a record, or of a field with a shape. That of a plain dtype `is_array`."""

    dtype: np.dtype[Any]
    is_array: bool = False
    boxes: int = 0  # how many tuples or lists it is inside

    def field(self, name: str) -> "Part":
        dtype = self.dtype.base[name]
        has_axes = bool(dtype.shape) and element_class(self.dtype.base) is None
        return Part(np.dtype((dtype, self.dtype.shape)), has_axes or bool(self.dtype.shape))

    def row(self, count: int = 1) -> "Part":
        if self.boxes:
            return self._replace(boxes=self.boxes - 1)
        shape = self.dtype.shape[count:]
        return Part(np.dtype((self.dtype.base, shape)), self.is_array and bool(shape))


class _Scope(NamedTuple):
    """A function in which a value is followed."""

    code: CodeType
    names: dict[str, Any]  # what its callees may be
    returned: Callable[[Part], bool]  # whether the caller stores through its result
    depth: int = 0


def is_stored_through(frame: FrameType, node: ast.expr, part: Part) -> bool:
    """Follow the value of an expression, or the one that is assigned to a target."""

    def returned(result: Part) -> bool:
        caller = frame.f_back
        call = caller and source.receiver(caller.f_code, caller.f_lasti)
        return bool(caller and call and is_stored_through(caller, call, result))

    scope = _Scope(frame.f_code, frame.f_globals | dict(frame.f_locals), returned)
    is_target = isinstance(node, ast.Name | ast.Tuple) and isinstance(node.ctx, ast.Store)
    if not is_target:
        return _follow(scope, node, part)
    names = (name for name in ast.walk(node) if isinstance(name, ast.Name))
    return any(_follow_name(scope, name, part) for name in names)


def _follow(scope: _Scope, node: ast.AST, part: Part) -> bool:
    if part.dtype.names is None and not part.dtype.shape:
        return False
    parents = source.parents(scope.code)
    match parent := parents.get(node):
        case ast.Subscript(slice=key) if parent.value is node and part.boxes:
            return _follow(scope, parent, part if isinstance(key, ast.Slice) else part.row())
        case ast.Attribute() | ast.Subscript() if parent.value is node and not part.boxes:
            return isinstance(parent.ctx, ast.Store) or _follow_step(scope, parent, part)
        case ast.Assign(targets=targets):
            return any(_follow_target(scope, target, part) for target in targets)
        case ast.AnnAssign(target=target) | ast.NamedExpr(target=target):
            return _follow_target(scope, target, part) or _follow(scope, parent, part)
        case ast.Tuple(elts=items) | ast.List(elts=items):
            match parents.get(parent):
                case ast.Assign(targets=[ast.Tuple(elts=targets)]) if len(targets) == len(items):
                    return _follow_target(scope, targets[items.index(node)], part)  # type: ignore[arg-type]
            return _follow(scope, parent, part._replace(boxes=part.boxes + 1))
        case ast.IfExp() if node is not parent.test:
            return _follow(scope, parent, part)
        case ast.For() if part.dtype.shape or part.boxes:
            return _follow_target(scope, parent.target, part.row())
        case ast.AugAssign() if node is parent.target:
            return part.is_array and not part.boxes
        case ast.Call() if node in parent.args:
            return _follow_call(scope, parent, parent.args.index(node), part)
        case ast.keyword(arg=str(name)):
            return name == "out" or _follow_call(scope, parents[parent], name, part)
        case ast.Return() | ast.Lambda() | ast.Yield():
            return scope.returned(part)
    return False


def _follow_step(scope: _Scope, step: ast.Attribute | ast.Subscript, part: Part) -> bool:
    names = part.dtype.base.names or ()
    match step:
        case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))):
            if name in names:
                return _follow(scope, step, part.field(name))
            if part.is_array:
                return name in _CHANGING or (name == "T" and _follow(scope, step, part))
            method = inspect.getattr_static(element_class(part.dtype), name, None)
            return _follow_parameter(scope, method, source.parents(scope.code)[step], 0, part)
        case ast.Subscript(slice=key) if part.dtype.shape:
            keys = key.elts if isinstance(key, ast.Tuple) else [key]
            return _follow(scope, step, part.row(sum(not isinstance(k, ast.Slice) for k in keys)))
        case ast.Subscript(slice=ast.Constant(value=int(position))) if position < len(names):
            return _follow(scope, step, part.field(names[position]))
    return False


def _follow_target(scope: _Scope, target: ast.expr, part: Part) -> bool:
    if not isinstance(target, ast.Tuple | ast.List):
        return isinstance(target, ast.Name) and _follow_name(scope, target, part)
    names = () if part.boxes else part.dtype.names or ()
    items = [*map(part.field, names)] or [part.row()] * len(target.elts)
    return any(_follow_target(scope, *pair) for pair in zip(target.elts, items, strict=False))


def _follow_name(scope: _Scope, target: ast.Name, part: Part) -> bool:
    return any(_follow(scope, use, part) for use in _later_uses(scope.code, target))


def _later_uses(code: CodeType, target: ast.Name) -> Iterator[ast.Name]:
    """List the uses of a variable, from an assignment to the next one that must replace it."""
    parents = source.parents(code)
    node: ast.AST = target
    while (parent := parents.get(node)) is not None:
        blocks = [value for _, value in ast.iter_fields(parent) if isinstance(value, list)]
        later = next((b[b.index(node) + 1 :] for b in blocks if node in b), [])
        if isinstance(parent, ast.For) and node is parent.target:
            later = parent.body
        for statement in (item for item in later if isinstance(item, ast.stmt)):
            is_loop = isinstance(statement, ast.For) and _assigns(statement.target, target.id)
            yield from _uses(statement.iter if is_loop else statement, target.id, parents)  # type: ignore[attr-defined]
            if is_loop or any(_assigns(t, target.id) for t in getattr(statement, "targets", ())):
                return
        node = parent


def _assigns(target: ast.expr, name: str) -> bool:
    items = target.elts if isinstance(target, ast.Tuple | ast.List) else [target]
    return any(isinstance(item, ast.Name) and item.id == name for item in items)


def _uses(root: ast.AST, name: str, parents: dict[ast.AST, ast.AST]) -> Iterator[ast.Name]:
    for node in ast.walk(root):
        if isinstance(node, ast.Name) and node.id == name:
            if isinstance(node.ctx, ast.Load) or isinstance(parents[node], ast.AugAssign):
                yield node


def _callee(scope: _Scope, node: ast.AST) -> Any:
    if isinstance(node, ast.Attribute):
        owner = _callee(scope, node.value)
        return getattr(owner, node.attr, None) if owner is not None else None
    return (
        scope.names.get(node.id, vars(builtins).get(node.id))
        if isinstance(node, ast.Name)
        else None
    )


def _follow_call(scope: _Scope, call: ast.AST, key: int | str, part: Part) -> bool:
    callee = _callee(scope, call.func) if isinstance(call, ast.Call) else None
    if inspect.ismethod(callee):
        callee, key = callee.__func__, key + 1 if isinstance(key, int) else key
    home = str(getattr(callee, "__module__", ""))
    if home == atomic.__name__ or callee is storage.store_streaming:
        return key == 0
    if home.startswith("numpy") or isinstance(getattr(callee, "__self__", None), np.ufunc):
        return key == 0 and getattr(callee, "__name__", "") in _CHANGING - {"sort", "partition"}
    return _follow_parameter(scope, callee, call, key, part)


def _follow_parameter(
    scope: _Scope, function: Any, call: ast.AST, key: int | str, part: Part
) -> bool:
    if not isinstance(function, FunctionType) or scope.depth >= _MAX_CALLS:
        return False
    code = function.__code__
    name = (
        key
        if isinstance(key, str)
        else dict(enumerate(code.co_varnames[: code.co_argcount])).get(key)
    )
    root = None if source.is_support_module(function.__globals__) else source.definition(code)
    if root is None or name is None:
        return False
    names = function.__globals__ | dict(inspect.getclosurevars(function).nonlocals)
    inner = _Scope(code, names, lambda result: _follow(scope, call, result), scope.depth + 1)
    return any(_follow(inner, use, part) for use in _uses(root, name, source.parents(code)))
