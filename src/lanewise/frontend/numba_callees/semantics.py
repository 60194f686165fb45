"""The rules for the body of a Numba function."""

import ast
import dataclasses
import dis
import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from lanewise.frontend import calls, captures, expressions, kinds
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Definition, Frame
from lanewise.frontend.heap import instances, storage
from lanewise.frontend.kinds import Kind
from lanewise.frontend.numba_callees import (
    builtins,
    callees,
    containers,
    declarations,
    jitclasses,
    scalars,
    sets,
    tail_calls,
    ufuncs,
)
from lanewise.frontend.numba_callees.overloads import I64
from lanewise.frontend.operator_table import COMPARISONS
from lanewise.frontend.rules import Rules
from lanewise.frontend.scopes import read_names
from lanewise.frontend.values import (
    Array,
    FromEitherEnd,
    Handle,
    Number,
    Place,
    Shaped,
    Slice,
    Static,
    Tuple,
    Val,
    is_static,
)
from lanewise.ir import ops, types
from lanewise.ir.nodes import TRUE, Const, Value, i64

_LITERAL = (ast.Constant, ast.BinOp, ast.UnaryOp, ast.operator, ast.unaryop)


@dataclasses.dataclass(frozen=True)
class Numba(Rules):
    """Numba's rules, with one decorator's options."""

    raises: bool = True  # on a division by zero
    parallel: bool = False
    reciprocals: bool = False  # whether `fastmath` lets a division become a product
    declared: str = "{}"  # the types of `locals=`, in JSON
    frozen: str = "{}"  # the captured numbers that have changed since Numba compiled it, in JSON
    # The first try reads a branch that cannot run, whose types Numba merges with the other's, and
    # takes each set to hold integers, which it keeps in Numba's order.
    is_first_try: bool = True
    reentered: bool = False  # by a call of itself, which is then a function of its own

    def body(self, frame: Frame) -> Val | None:
        return tail_calls.body(frame)

    def evaluate(self, frame: Frame, node: ast.expr, handler: Callable[..., Val]) -> Val:
        if isinstance(node, ast.BinOp | ast.UnaryOp) and (folded := _folded(node)) is not None:
            value = captures.constant(frame, folded)
        elif isinstance(node, ast.Name | ast.Attribute):
            reader = handler if isinstance(node, ast.Name) else builtins.attribute
            value = self._read(frame, node, reader)
            value = callees.scalar_class(frame, value) or value
        elif isinstance(node, ast.List):
            value = containers.unified(frame, handler(frame, node))
        else:
            value = handler(frame, node)
        return scalars.typed(frame, value)

    def _read(self, frame: Frame, node: ast.expr, handler: Callable[..., Val]) -> Val:
        """Read a name or an attribute. A captured number is always a constant, as in Numba."""
        unit, changing = frame.unit, frame.unit.changing
        if isinstance(node, ast.Name) and not _is_variable(frame.definition, node.id):
            if spelt := _parsed(self.frozen).get(node.id):
                return captures.constant(frame, np.frombuffer(bytes.fromhex(spelt[1]), spelt[0])[0])
        unit.changing = frozenset()
        try:
            return handler(frame, node)
        finally:
            unit.changing = changing

    def test(self, frame: Frame, node: ast.expr, holds: Value) -> Value:
        if self.is_first_try and isinstance(holds, Const):
            tested = _found_not_none(node, holds is TRUE) or node
            if not _is_pruned(frame.definition, tested):  # hidden from folding until the passes
                return frame.builder.append(ops.AND, [holds, holds], types.BOOL)
        return holds

    def raises_here(self, frame: Frame) -> bool:
        """Whether a division by zero raises, as it never does in the body of a parallel loop."""
        location = frame.builder.location
        if self.raises and self.parallel and location:
            return location.line not in _parallel_lines(frame.definition.node)
        return self.raises

    def operate(self, frame: Frame, name: str, *operands: Val) -> Val | None:
        if name in COMPARISONS:
            jitclasses.check_comparison(frame, name, *operands)
        if name == "matmul" or ufuncs.element_dtypes(operands) is None:
            return None
        if any(isinstance(value, Shaped) for value in operands):
            return ufuncs.operate(frame, name, operands, reciprocals=self.reciprocals)
        return scalars.operate(frame, name, operands, raises=self.raises_here(frame))

    def update(self, frame: Frame, name: str, target: Val, operand: Val) -> Val | None:
        if not isinstance(target, Shaped):
            return self.operate(frame, name, target, operand)
        if name == "matmul" or ufuncs.element_dtypes([target, operand]) is None:
            return None
        return ufuncs.update(frame, name, target, operand)

    def call(
        self, frame: Frame, callee: Val, args: Sequence[Val], kwargs: Mapping[str, Val]
    ) -> Val | None:
        if self.is_first_try and is_static(callee, set):
            return calls.call(frame, Static(sets.make), args, kwargs)
        if is_static(callee, len) and len(args) == 1 and instances.is_jitted(args[0]):
            return calls.call(frame, jitclasses.special_method(frame, args[0], "__len__"), [])
        found = builtins.call(frame, callee, args, kwargs)
        return found or callees.call_plain(frame, callee, args, kwargs)

    def key(self, frame: Frame, value: Val) -> Val:
        if isinstance(value, Tuple | Slice):
            return value.with_parts([self.key(frame, part) for part in value.parts])
        return FromEitherEnd.of(value) if isinstance(value, Number) else value

    def subscript(self, frame: Frame, container: Static, key: Val) -> Val | None:
        return containers.array_type(container, key)

    def slice_bounds(self, frame: Frame, key: Slice) -> Sequence[Val]:
        """Fill in what is missing. An open end is the furthest integer in its direction."""
        start, stop, step = (
            None if is_static(part, None) else conv.as_number(frame, scalars.cast(frame, part, I64))
            for part in key.parts
        )
        by, high = step.ir if step else i64(1), i64(types.I64.high)
        down = frame.emit(ops.LT, by, i64(0))
        first = start.ir if start else frame.emit(ops.SELECT, down, high, i64(0))
        end = stop.ir if stop else frame.emit(ops.SELECT, down, i64(types.I64.low), high)
        return [Number(ir, kinds.I64) for ir in (first, end, by)]

    def bound(self, frame: Frame, name: str, value: Val) -> Val:
        declared = None if frame.definition.enclosing else _parsed(self.declared).get(name)
        value = scalars.typed(frame, value)
        return declarations.converted(frame, value, declared, f"the variable {name!r}")

    def promote(self, a: Kind, b: Kind) -> Kind:
        return kinds.promote(a, b) or kinds.F64

    def stored(self, frame: Frame, target: Array, value: Val) -> Val:
        if isinstance(target, Place) and isinstance(value, Shaped):
            return value
        return ufuncs.stored(frame, target, value)

    def list_item(self, frame: Frame, xs: Handle, value: Val) -> Val:
        sample = storage.numbers_sample(frame, xs) if isinstance(value, Number) else None
        return scalars.cast(frame, value, np.dtype(sample.kind.cls)) if sample else value

    def unsupported(self, frame: Frame, node: ast.stmt) -> None:
        for item in node.items if isinstance(node, ast.With) else ():
            context = item.context_expr
            manager = context.func if isinstance(context, ast.Call) else context
            callees.refuse_if_numbas(frame, expressions.evaluate(frame, manager))


@functools.lru_cache(maxsize=256)
def _parsed(text: str) -> dict[str, Any]:
    found: dict[str, Any] = json.loads(text)
    return found


def _is_variable(definition: Definition, name: str) -> bool:
    return name in definition.scope.locals or name in definition.enclosing


@functools.lru_cache(maxsize=4096)
def _folded(node: ast.expr) -> Any:
    """Find the number that Python's own compiler makes of literals, as of `2**-1`, if it does."""
    if not all(isinstance(part, _LITERAL) for part in ast.walk(node)):
        return None
    code = compile(ast.Expression(node), "<literal>", "eval")
    if any(step.opname.startswith(("BINARY", "UNARY")) for step in dis.get_instructions(code)):
        return None
    value = eval(code, {})
    return value if isinstance(value, int | float | complex) else None


def _found_not_none(test: ast.expr, outcome: bool) -> ast.expr | None:
    """Find the operand of a test for None that it fails. Numba settles that only for a constant."""
    match test:
        case ast.UnaryOp(op=ast.Not()):
            return _found_not_none(test.operand, not outcome)
        case ast.Compare(ops=[ast.Is() | ast.IsNot() as op], comparators=[ast.Constant(None)]):
            return test.left if isinstance(op, ast.IsNot) == outcome else None
    return None


def _is_pruned(definition: Definition, test: ast.expr, depth: int = 4) -> bool:
    """Whether Numba too settles a condition before it infers types."""
    for node in ast.walk(test):
        match node:
            case ast.Is() | ast.IsNot() | ast.Attribute(attr="ndim") | ast.Name(id="isinstance"):
                return True
    variables = [name for name in read_names(test) if _is_variable(definition, name)]
    sources = [_only_value(definition.node, name) for name in variables]
    return all(depth and source and _is_pruned(definition, source, depth - 1) for source in sources)


def _only_value(function: ast.AST, name: str) -> ast.expr | None:
    """Find the expression that a variable is given, if just one assignment sets it."""
    nodes = [*ast.walk(function)]
    stores = [n for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)]
    targets = [n for n in stores if n.id == name]
    if len(targets) != 1 or any(isinstance(n, ast.arg) and n.arg == name for n in nodes):
        return None
    return next(
        (n.value for n in nodes if isinstance(n, ast.Assign) and n.targets == targets), None
    )


@functools.lru_cache(maxsize=256)
def _parallel_lines(function: ast.AST) -> frozenset[int]:
    lines = set[int]()
    for node in ast.walk(function):
        if isinstance(node, ast.For) and isinstance(node.iter, ast.Call):
            if ast.unparse(node.iter.func).rpartition(".")[2] == "prange":
                lines.update(range(node.body[0].lineno, (node.end_lineno or 0) + 1))
    return frozenset(lines)
