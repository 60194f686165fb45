"""Translates subscripts: `value[key]`."""

import ast
import enum
from contextlib import suppress
from functools import lru_cache, partial
from typing import TypeGuard

import numpy as np

from lanewise.abi.facts import EXTENT_LIMIT
from lanewise.capture import classes
from lanewise.capture.ownership import is_users
from lanewise.capture.syntax_trees import has_minus
from lanewise.frontend import (
    calls,
    captures,
    containers,
    elements,
    enums,
    expressions,
    iteration,
    optionals,
    protocols,
    tuples,
    views,
)
from lanewise.frontend import conversions as conv
from lanewise.frontend.arrays import advice, allocation, indexing, lazy
from lanewise.frontend.context import Frame
from lanewise.frontend.heap import lists, objects, storage
from lanewise.frontend.scopes import read_names
from lanewise.frontend.values import (
    NONE,
    Alias,
    Array,
    Expression,
    Field,
    FromEitherEnd,
    Number,
    Place,
    Range,
    Shaped,
    Slice,
    Static,
    Struct,
    Tuple,
    Val,
    VariableIndex,
    is_string,
    leaves,
    map_leaves,
)


def is_advanced(container: Val, key: Val, frame: Frame) -> TypeGuard[Shaped]:
    """Whether an array is indexed by a mask or by an array of indices."""
    is_array = isinstance(container, Shaped) and not isinstance(container, Place)
    if is_array:
        objects.require_known_class(frame, key)
    return is_array and indexing.is_advanced(frame, key)


def subscript(frame: Frame, container: Val, key: Val) -> Val:
    """Translate `container[key]`. An element of an array is left unread, as a `Place`."""
    is_name = is_string(key)
    if is_advanced(container, key, frame):
        return indexing.gather(frame, container, key)
    if isinstance(container, Expression):
        if not is_name:
            return lazy.view(frame, container, views.select(frame, container, key))
        container = allocation.copy(frame, container)
    if isinstance(container, Place):
        dtype, cls = container.tag.dtype, container.tag.cls
        is_positional = cls is None or cls.obj is tuple
        if dtype.names and not dtype.shape and isinstance(key, Number) and is_positional:
            position = conv.as_integer(frame, key, "an index").constant
            if position in range(len(dtype.names)):
                return views.field(frame, container, dtype.names[position])
        if isinstance(key, Slice) or not (is_name or dtype.shape):
            container = elements.read(frame, container)
        elif not is_name:  # part of a fixed buffer is a tuple too, not a view
            part = views.index(frame, container, conv.as_integer(frame, key, "an index"))
            inner = np.dtype((dtype.base, dtype.shape[1:])) if part.rank else dtype.base
            return type(container).of(part.pointer, (), (), part.tag._replace(dtype=inner))
    if isinstance(container, Array):
        found = views.index(frame, container, key)
        if not isinstance(found, Place) and found.rank != container.rank:
            containers.require_flat_rows(frame, container)
        is_field = isinstance(container, Field) and not isinstance(found, Place)
        return views.as_field(found) if is_field else found
    if storage.is_list(container):
        return lists.subscript(frame, container, key)
    if (result := protocols.call_method(frame, container, "__getitem__", key)) is not None:
        return result
    if isinstance(container, Static):
        return _of_captured(frame, container, key)
    if isinstance(container, Struct | calls.Keywords) and is_string(key):
        fields = container.tag.names if isinstance(container, Struct) else container.tag
        if key.obj in fields:
            item: Val = container.parts[fields.index(key.obj)]
            return item
    if protocols.is_tuple(container) or (isinstance(container, Struct) and not container.tag.cls):
        if isinstance(key, Number) and key.constant is None:  # expressions do not merge
            container = container.with_parts(allocation.settled(frame, x) for x in container.parts)
        return tuples.index(frame, container, key)
    if isinstance(container, Range):
        return iteration.range_item(frame, container, key)
    raise _cannot_index(frame, container, key)


def is_mutable(frame: Frame, container: Val) -> bool:
    """Whether a container that is not an array has items that can be assigned."""
    return storage.is_list(container) or protocols.overrides(frame, container, "__setitem__")


def assign(frame: Frame, container: Val, key: Val, value: Val) -> None:
    """`container[key] = value`, for one that `is_mutable`."""
    if storage.is_list(container):
        lists.assign(frame, container, key, frame.rules.list_item(frame, container, value))
    else:
        protocols.call_method(frame, container, "__setitem__", key, value)


def delete(frame: Frame, container: Val, key: Val) -> None:
    if storage.is_list(container):
        lists.delete(frame, container, key)
    elif protocols.call_method(frame, container, "__delitem__", key) is None:
        raise frame.error(f"an item of {container.describe()} cannot be deleted")


def _cannot_index(frame: Frame, container: Val, key: Val) -> Exception:
    return frame.error(f"{container.describe()} cannot be indexed by {key.describe()}")


def _of_captured(frame: Frame, container: Static, key: Val) -> Val:
    obj = container.obj
    if (own := frame.rules.subscript(frame, container, key)) is not None:
        return own
    if isinstance(obj, enum.EnumType) and is_string(key) and key.obj in obj.__members__:
        return enums.constant(container, obj.__members__[key.obj])
    if isinstance(obj, type) and (maker := classes.owner(obj, "__class_getitem__")):
        parts = key.parts if isinstance(key, Tuple) else [key]
        if is_users(maker):
            hook = captures.child(frame, container, ("attr", "__class_getitem__"))
            return calls.call(frame, hook, [key])
        arguments = tuple(part.obj for part in parts if isinstance(part, Static))
        if len(arguments) == len(parts):
            with suppress(TypeError):
                return Alias(container, arguments)
    advice.refuse_index_helper(frame, obj)
    raise _cannot_index(frame, container, key)


@lru_cache(maxsize=1024)
def array_key(node: ast.expr) -> ast.expr:
    """Rewrite a bound that may choose None, as in `a[: -k or None]`, to choose the axis's end."""
    match node:
        case ast.Tuple(elts=items):
            return ast.copy_location(ast.Tuple([*map(array_key, items)], ast.Load()), node)
        case ast.Slice(lower=lower, upper=upper, step=None):
            bounds = lower and _or_end(lower, 0), upper and _or_end(upper, EXTENT_LIMIT)
            return ast.copy_location(ast.Slice(*bounds), node)
    return node


def _or_end(bound: ast.expr, end: int) -> ast.expr:
    new: ast.expr
    match bound:
        case ast.Constant(value=None):
            new = ast.Constant(end)
        case ast.IfExp(test=test, body=body, orelse=orelse):
            new = ast.IfExp(test, _or_end(body, end), _or_end(orelse, end))
        case ast.BoolOp(op=ast.Or(), values=[*first, last]):
            new = ast.BoolOp(ast.Or(), [*first, _or_end(last, end)])
        case _:
            return bound
    return ast.copy_location(new, bound)


def evaluate_key(frame: Frame, node: ast.expr, *, is_bound: bool = False) -> Val:
    if isinstance(node, ast.Tuple) and not any(isinstance(n, ast.Starred) for n in node.elts):
        items = (partial(evaluate_key, frame, item) for item in node.elts)
        return Tuple(allocation.in_order(frame, items))
    if isinstance(node, ast.Slice):
        bounds = node.lower, node.upper, node.step
        return Slice([evaluate_key(frame, b, is_bound=True) if b else NONE for b in bounds])
    key, definition = expressions.operand(frame, node), frame.definition
    key = optionals.certain(frame, key) if is_bound else key
    key = optionals.all_required(frame, key, "an index that has a value on other paths is None")
    if isinstance(key, Shaped):
        return key
    if (own := frame.rules.key(frame, key)) is not None:
        return own
    if isinstance(key, Number) and has_minus(node):
        return FromEitherEnd.of(key)
    if any(leaf.kind.is_int and (leaf.constant or 0) < 0 for leaf in leaves(key)):
        if not read_names(node).isdisjoint(definition.scope.locals | definition.enclosing):
            return map_leaves(key, lambda leaf: VariableIndex(leaf.ir, leaf.kind, leaf.literals))
    return key
