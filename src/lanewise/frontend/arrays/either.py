"""Variables that hold a vector or a matrix on some paths, and an array on others.

Neither can stand for the other: they differ in `==`, in `+=`, and as an index. So such a variable
keeps both, with a flag, and a statement that reads it is translated once for each.
"""

import ast
from collections.abc import Callable, Sequence
from typing import TypeVar

from lanewise.capture.ownership import is_users
from lanewise.errors import CompileError
from lanewise.frontend import merging
from lanewise.frontend.arrays import vectors
from lanewise.frontend.context import Frame
from lanewise.frontend.scopes import bound_names, read_names
from lanewise.frontend.values import ABSENT, Array, Composite, Val, number

V = TypeVar("V", bound=Val | None)


class Either(Composite):
    """The parts are whether it is the vector, the vector, and the array."""

    def describe(self) -> str:
        return f"{self.parts[1].describe()} on some paths and an array on others"


def wrapped(value: Val) -> Either | None:
    """Give a vector or an array the form of an `Either`, whose other part is absent."""
    if vectors.is_componentwise(value):
        return Either([number(True), value, ABSENT])
    if type(value) is Array:
        return Either([number(False), ABSENT, value])
    return value if isinstance(value, Either) else None


def alike(values: Sequence[Val]) -> Sequence[Val]:
    """Wrap values that meet, if they are a mixture of vectors and arrays."""
    found = [form for value in values if (form := wrapped(value))]
    is_mixed = len(found) == len(values) and len({*map(type, values)}) > 1
    return found if is_mixed else values


def _first(value: Val) -> Either | None:
    if isinstance(value, Either):
        return value
    parts = value.parts if isinstance(value, Composite) else ()
    return next(filter(None, map(_first, parts)), None)


def _replaced(value: Val, old: Either, new: Val) -> Val:
    if value is old:
        return new
    if isinstance(value, Composite) and _first(value):
        return value.with_parts(_replaced(part, old, new) for part in value.parts)
    return value


def is_in(frame: Frame, value: Val) -> bool:
    return frame.unit.has_either and _first(value) is not None


def _variable(frame: Frame, nodes: Sequence[ast.AST | None]) -> str | None:
    """Find a variable that the nodes read, and that holds an `Either`."""
    names = sorted(read_names(*nodes)) if frame.unit.has_either else []
    return next((name for name in names if _first(frame.variables.get(name, ABSENT))), None)


def is_read(frame: Frame, node: ast.AST) -> bool:
    return _variable(frame, [node]) is not None


def each_form(frame: Frame, value: Val, use: Callable[[Val], V]) -> V:
    """Translate a use of a value, apart for each form that it may have."""
    found = _first(value)
    if found is None:
        return use(value)
    flag, *forms = found.parts
    vector, array = (_replaced(value, found, form) for form in forms)
    return merging.branch(
        frame, flag.ir, lambda: each_form(frame, vector, use), lambda: each_form(frame, array, use)
    )


def reading(frame: Frame, nodes: Sequence[ast.AST | None], translate: Callable[[], V]) -> V:
    """Translate code that evaluates these nodes, with one form of each variable at a time."""
    name = _variable(frame, nodes)
    if name is None:
        return translate()
    whole = frame.variables[name]

    def narrowed(form: Val) -> V:
        frame.variables = {**frame.variables, name: form}
        result = reading(frame, nodes, translate)
        if frame.variables.get(name) is form and name not in bound_names(filter(None, nodes)):
            frame.variables = {**frame.variables, name: whole}
        return result

    try:
        return each_form(frame, whole, narrowed)
    except CompileError as error:
        if found := _first(whole):
            error.args = (f"{error}\n  Here, {name} holds {found.describe()}. {_advice(found)}",)
        raise


def check_use(frame: Frame, node: ast.expr, value: Val) -> None:
    """Refuse an expression that has both forms, unless it is only assigned or returned."""
    found = _first(value)
    if found and node not in _handed_on(frame.definition.node):
        raise frame.error(
            f"this is {found.describe()}",
            f"Assign it to a variable of this function first. {_advice(found)}",
        )


def _advice(value: Either) -> str:
    cls = value.parts[1].tag.cls.obj
    name = cls.__name__ if is_users(cls) else f"lw.{cls.__name__}"
    return f"To give it one type, convert it with {name}(...) or np.asarray(...)."


def _handed_on(function: ast.AST) -> list[ast.AST | None]:
    found: list[ast.AST | None] = []
    for node in ast.walk(function):  # which comes to a node before its children
        match node:
            case ast.Assign() | ast.AnnAssign() | ast.Return() | ast.Expr():
                found.append(node.value)
            case ast.Lambda():
                found.append(node.body)
            case ast.IfExp() if node in found:
                found += [node.body, node.orelse]
            case ast.Tuple() if node in found:
                found += node.elts
    return found
