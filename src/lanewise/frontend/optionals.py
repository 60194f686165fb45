"""Values that are None on some paths and something else on others.

Such a value, a `MaybeNone`, is only moved about and tested. Any other operation is translated apart
for None and for the payload, so the rest of the frontend meets one or the other. If the operation
does not compile for None, it checks the flag instead, and raises `TypeError`.
"""

import ast
from collections.abc import Callable, Container, Iterator, Sequence
from functools import lru_cache, partial
from typing import TypeVar, cast

from lanewise.errors import CompileError
from lanewise.frontend import calls, merging
from lanewise.frontend.arrays import allocation
from lanewise.frontend.context import Frame
from lanewise.frontend.scopes import bound_names
from lanewise.frontend.values import (
    ABSENT,
    NONE,
    Array,
    Bytes,
    Complex,
    Composite,
    MaybeNone,
    Member,
    Number,
    Partial,
    Range,
    Static,
    Struct,
    Time,
    Tuple,
    Val,
    is_static,
    map_leaves,
    number,
)
from lanewise.ir.nodes import Const, Value, const

V = TypeVar("V", bound=Val | None)

# None, in a variable that a later round of a loop may give a payload.
NONE_SO_FAR = MaybeNone([number(False), ABSENT])
_NEEDS_VALUE = "a kernel needs a value here, not None"
# Each one triples the time that an operation takes to translate.
_MAX_AT_ONCE = 8
# The syntax whose translation takes a `MaybeNone` as any of its operands.
_TAKERS = (
    *(ast.Assign, ast.AnnAssign, ast.AugAssign, ast.NamedExpr, ast.Return, ast.Expr, ast.Tuple),
    *(ast.If, ast.IfExp, ast.While, ast.Assert, ast.Match, ast.match_case, ast.comprehension),
    *(ast.BoolOp, ast.UnaryOp, ast.BinOp, ast.Compare, ast.Subscript, ast.Slice),
    *(ast.Call, ast.keyword, ast.Lambda, ast.arguments),
)


def can_be_payload(value: Val) -> bool:
    """Whether zeros can stand for a value. A list, an object or an iterator has state elsewhere."""
    if isinstance(value, Tuple | Struct | MaybeNone):
        return all(map(can_be_payload, value.parts))
    is_plain = isinstance(value, Number | Static | Complex | Member | Time | Bytes | Range)
    return is_plain or value is ABSENT or type(value) is Array


def payload_of(value: Val) -> Val:
    """Give what a value is when it is not None, or `ABSENT` if it always is."""
    if isinstance(value, MaybeNone):
        return value.payload
    return ABSENT if is_static(value, None) else value


def padded(column: Sequence[Val], schema: Val, at_hand: Container[Value]) -> Sequence[Val]:
    """Give each None that meets an array the parts of it that were at hand before the branch.

    Those parts then need no merge, so the analysis of conflicts still knows the pointer and the
    strides. The other parts are zero.
    """

    def kept(leaf: Number) -> Number:
        is_known = isinstance(leaf.ir, Const) or leaf.ir in at_hand
        return leaf if is_known else Number(const(leaf.ir.type, 0), leaf.kind)

    if isinstance(schema, MaybeNone) and isinstance(schema.payload, Array):
        if sample := next((p for p in map(payload_of, column) if isinstance(p, Array)), None):
            none = MaybeNone([number(False), map_leaves(sample, kept)])
            return [none if payload_of(value) is ABSENT else value for value in column]
    trees = [value for value in column if isinstance(value, Tuple | Struct)]
    if isinstance(schema, Tuple | Struct) and _first(schema) and len(trees) == len(column):
        rows = [padded([t.parts[k] for t in trees], s, at_hand) for k, s in enumerate(schema.parts)]
        return [tree.with_parts(row[k] for row in rows) for k, tree in enumerate(trees)]
    return column


def _outermost(value: Val) -> Iterator[MaybeNone]:
    if isinstance(value, MaybeNone):
        yield value
    elif isinstance(value, Tuple | Struct | Partial | calls.Keywords):
        for part in value.parts:
            yield from _outermost(part)


def _first(value: Val) -> MaybeNone | None:
    return next(_outermost(value), None)


def _replaced(value: Val, old: MaybeNone, new: Val) -> Val:
    if value is old:
        return new
    if isinstance(value, Composite) and _first(value):
        return value.with_parts(_replaced(part, old, new) for part in value.parts)
    return value


def is_in(frame: Frame, *values: Val) -> bool:
    return frame.unit.has_optionals and any(map(_first, values))


def required(frame: Frame, value: Val, error: str = "TypeError", text: str = _NEEDS_VALUE) -> Val:
    """Give the payload of a value that may be None, and raise at run time if it is None."""
    if not isinstance(value, MaybeNone):
        return value
    if value.payload is ABSENT:
        frame.fail(error, text)
    frame.check(value.is_present, error, text, optional=False)
    return value.payload


def all_required(frame: Frame, value: Val, text: str = _NEEDS_VALUE) -> Val:
    """As `required`, for the items of a tuple too."""
    while frame.unit.has_optionals and (found := _first(value)):
        value = _replaced(value, found, required(frame, found, text=text))
    return value


def each_case(frame: Frame, use: Callable[..., V], *values: Val, may_raise: bool = True) -> V:
    """Translate `use(*values)`, apart for None and for the payload of each that may be None.

    Unless it `may_raise`, it must compile for None, as is right for what Python never refuses.
    """
    found = _first(Tuple(values)) if frame.unit.has_optionals else None
    if found is None:
        return use(*values)
    if len({*map(id, _outermost(Tuple(values)))}) > _MAX_AT_ONCE:
        raise frame.error(
            f"this operation is given more than {_MAX_AT_ONCE} values that may be None",
            "Use fewer of them at a time, or test them first with `is not None`.",
        )

    def case(form: Val) -> V:
        forms = (_replaced(value, found, form) for value in values)
        return each_case(frame, use, *forms, may_raise=may_raise)

    def merging_case(form: Val) -> V:
        result: Val | None = case(form)
        return cast(V, None if result is None else allocation.computed(frame, result))

    if may_raise and not _compiles(frame, partial(case, NONE)):
        return case(required(frame, found))
    sides = partial(merging_case, found.payload), partial(merging_case, NONE)
    return merging.branch(frame, found.is_present, *sides)


def _compiles(frame: Frame, translate: Callable[[], object]) -> bool:
    """Translate code that has no jump out of it, and drop the result."""
    warnings = len(frame.warnings)
    try:
        with frame.arm([]):
            translate()
    except CompileError:
        return False
    finally:
        del frame.warnings[warnings:]
    return True


def admitted(frame: Frame, node: ast.expr, value: Val) -> Val:
    """Prepare an expression's value for the syntax around it, which may not take a `MaybeNone`."""
    if _first(value) is None:
        return value
    match _parents(frame.definition.node).get(node):
        case ast.Attribute(attr=name):
            text = f"'NoneType' object has no attribute {name!r}"
            return required(frame, value, "AttributeError", text)
        case ast.Subscript(value=container) if container is node:
            return required(frame, value, text="'NoneType' object is not subscriptable")
        case ast.Call(func=callee) if callee is node:
            return required(frame, value, text="'NoneType' object is not callable")
        case ast.For(iter=items) | ast.comprehension(iter=items) | ast.Starred(value=items) if (
            items is node
        ):
            return iterated(frame, value)
        case parent if parent is None or isinstance(parent, _TAKERS):
            return value
    return certain(frame, value)


def iterated(frame: Frame, value: Val) -> Val:
    return required(frame, value, text="'NoneType' object is not iterable")


def certain(frame: Frame, value: Val) -> Val:
    """Refuse a value that may be None, for a use that could take None but not a `MaybeNone`."""
    while frame.unit.has_optionals and (found := _first(value)):
        if found.payload is not ABSENT:
            raise refusal(frame, found)
        value = _replaced(value, found, NONE)
    return value


def refusal(frame: Frame, value: MaybeNone) -> CompileError:
    return frame.error(
        f"this use needs to know whether it has {value.describe()}",
        "Assign it to a variable x, and use that under `if x is not None:`.",
    )


@lru_cache(maxsize=256)
def _parents(function: ast.AST) -> dict[ast.AST, ast.AST]:
    return {child: node for node in ast.walk(function) for child in ast.iter_child_nodes(node)}


def narrow(frame: Frame, test: ast.expr, outcome: bool) -> None:
    """Give their payloads to the variables that are not None if a condition had this outcome."""
    if frame.unit.has_optionals:
        for name in _not_none(test, outcome) - frame.definition.scope.shared:
            value = frame.variables.get(name)
            if isinstance(value, MaybeNone) and value.payload is not ABSENT:
                frame.variables = {**frame.variables, name: value.payload}


def _not_none(test: ast.expr, outcome: bool) -> frozenset[str]:
    match test:
        case ast.Name(id=name) | ast.NamedExpr(target=ast.Name(id=name)) if outcome:
            return frozenset([name])
        case ast.UnaryOp(op=ast.Not()):
            return _not_none(test.operand, not outcome)
        case ast.Compare(ops=[ast.Is() | ast.IsNot() as op], comparators=[ast.Constant(None)]):
            return _not_none(test.left, True) if _is_named(test, op, outcome) else frozenset()
        case ast.BoolOp() if isinstance(test.op, ast.And) == outcome:
            return _after_all(test.values, outcome)
    return frozenset()


def _is_named(test: ast.Compare, op: ast.cmpop, outcome: bool) -> bool:
    """Whether this outcome of `x is None` or `x is not None` finds a value in a variable."""
    return isinstance(op, ast.IsNot) == outcome and isinstance(test.left, ast.Name | ast.NamedExpr)


def _after_all(tests: Sequence[ast.expr], outcome: bool) -> frozenset[str]:
    found = frozenset[str]()
    for test in tests:
        found = (found - bound_names([test])) | _not_none(test, outcome)
    return found
