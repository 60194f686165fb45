"""Calls of functions that have a Numba decorator.

Numba gives a function its own typing, and the decorator adds to that. The body is translated only
where both languages provably agree, and is refused otherwise. They agree on arithmetic in `i64` and
`f64`, and on `f32` that meets no other type. What the call itself does is reproduced: Python's
numbers go in as 64-bit ones, results come out as Python's, and division by zero raises.
"""

import ast
import json
import math
import types
from collections.abc import Mapping, Sequence
from typing import NoReturn

import numpy as np

from lanewise.capture.arrays import Indexing
from lanewise.frontend import calls, captures, kinds, names
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.operator_table import COMPARISONS
from lanewise.frontend.values import Array, Number, Place, Static, Tuple, Val, is_static
from lanewise.ir import ops
from lanewise.ir import types as ir_types
from lanewise.ir.nodes import const

_HARMLESS_OPTIONS = {"nopython", "nogil", "boundscheck", "debug", "inline", "forceinline"}
_FROZEN = "Numba keeps the value that {} had when it compiled"
_WIDE = (kinds.INT, kinds.FLOAT, kinds.I64, kinds.F64, kinds.BOOL)
_BITWISE = ("and", "or", "xor", "invert")
_MERGES = (ast.If, ast.While, ast.For, ast.IfExp, ast.BoolOp)
_SYNTAX = (
    *_MERGES,
    *(ast.Assign, ast.AugAssign, ast.Return, ast.Break, ast.Continue, ast.Pass, ast.Expr),
    *(ast.Name, ast.Constant, ast.Attribute, ast.Subscript, ast.Slice, ast.Tuple, ast.Call),
    *(ast.BinOp, ast.UnaryOp, ast.Compare, ast.keyword, ast.expr_context, ast.operator),
    *(ast.unaryop, ast.boolop, ast.Eq, ast.NotEq, ast.Lt, ast.LtE, ast.Gt, ast.GtE),
)
_ARRAY_ATTRIBUTES = ("shape", "size", "ndim", "T")
_REAL_NAMES = (
    *("sqrt", "exp", "expm1", "log", "log1p", "log2", "log10", "sin", "cos", "tan"),
    *("sinh", "cosh", "tanh", "fabs", "isnan", "isinf", "isfinite"),
)
# The functions that agree on one integer or float, and those that agree on any 64-bit arguments.
_OF_ONE_REAL = (abs, *(getattr(module, name) for module in (math, np) for name in _REAL_NAMES))
_OF_WIDE = (
    *(int, float, bool, len, range, enumerate, zip),
    *(math.atan2, math.hypot, math.copysign, math.asin, math.acos, math.atan, math.erf),
)


class Jitted(Static):
    """The Python function inside a dispatcher. It is translated apart from that function itself."""

    __slots__ = ("kept", "raises", "stored")

    def __init__(self, function: Static, *, raises: bool) -> None:
        super().__init__(function.obj, function.path)
        self.raises = raises  # on division by zero
        self.kept: set[ast.AST] = set()  # expressions whose value may merge with another
        self.stored: set[ast.AST] = set()  # those whose element is assigned

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Jitted) and (self.obj, self.raises) == (other.obj, other.raises)

    def __hash__(self) -> int:
        return hash((self.obj, self.raises))


def _refuse(frame: Frame, name: str, reason: str) -> NoReturn:
    raise frame.error(
        f"{name} has a Numba decorator, so a kernel might not give its answer: {reason}",
        f"To have it mean what it does in Python, remove the decorator or call {name}.py_func.",
    )


def _refuse_here(frame: Frame, reason: str) -> NoReturn:
    _refuse(frame, frame.definition.name, reason)


def call(frame: Frame, dispatcher: Static, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val:
    obj, outer = dispatcher.obj, frame.definition.function
    if type(obj).__name__ != "CPUDispatcher":
        raise frame.error(
            f"a kernel cannot call {dispatcher.describe()}, whose meaning is Numba's",
            "Call a plain Python function.",
        )
    name, options = obj.__name__, json.loads(captures.ask(frame, "numba options", dispatcher))
    raises = options.pop("error_model", "python") == "python"
    for option in sorted(options.keys() - _HARMLESS_OPTIONS):
        _refuse(frame, name, f"it has the option {option}")
    if isinstance(outer, Jitted) and outer.raises != raises:
        _refuse(frame, name, "its caller has another error model")
    function = Jitted(captures.static_child(frame, dispatcher, ("attr", "py_func")), raises=raises)
    definition = calls.define(frame, function)
    assert isinstance(definition.function, Jitted)
    merges = _scan(frame, name, definition.node, definition.function)
    bound = calls.bind_static(frame, function, args, kwargs)
    for parameter, value in bound.items():
        if not _is_plain(value):
            _refuse(frame, name, f"its argument {parameter!r} is {value.describe()}")
        if merges and (kind := _narrow(value)):
            _refuse(frame, name, f"Numba may widen its {kind} argument {parameter!r}")
    known = len(frame.warnings)
    typed = {parameter: _typed(frame, name, value) for parameter, value in bound.items()}
    result = calls.invoke(frame, definition, typed, None)
    del frame.warnings[known:]  # they are about NumPy's promotion, not Numba's
    if rebound := captures.ask(frame, "numba rebound", dispatcher):
        _refuse(frame, name, _FROZEN.format(rebound))
    if not _is_plain(result):
        _refuse(frame, name, f"it returns {result.describe()}")
    can_compile = captures.child(frame, dispatcher, ("attr", "_can_compile"))
    if not conv.constant_int(frame, can_compile, ""):
        spec = definition.node.args
        given = [typed[item.arg] for item in (*spec.posonlyargs, *spec.args)]
        found = [*map(_spell, (*given, result))]
        if found not in json.loads(captures.ask(frame, "numba signatures", dispatcher)):
            _refuse(frame, name, f"none of its signatures is {found[-1]}({', '.join(found[:-1])})")
    return result if isinstance(outer, Jitted) else _boxed(frame, result)


def _scan(frame: Frame, name: str, node: ast.FunctionDef | ast.Lambda, function: Jitted) -> bool:
    """Check the syntax, and fill in the function's sets. Gives whether paths meet anywhere."""
    body = node.body if isinstance(node.body, list) else [node.body]
    nodes = [inner for root in body for inner in ast.walk(root)]
    merges = any(isinstance(inner, _MERGES) for inner in nodes)
    for inner in nodes:
        if not isinstance(inner, _SYNTAX):
            syntax = type(inner).__name__
            _refuse(frame, name, f"it has syntax that Numba reads in its own way ({syntax})")
        match inner:
            case ast.Subscript(ctx=ast.Store()):
                function.stored.add(inner.value)
            case ast.Assign(targets=[ast.Subscript()]):
                pass
            case ast.Assign(value=kept) | ast.Return(value=kept) | ast.For(iter=kept) if (
                merges and kept
            ):
                function.kept.add(kept)
            case ast.IfExp():
                function.kept.update((inner.body, inner.orelse))
            case ast.BoolOp():
                function.kept.update(inner.values)
    return merges


def _is_plain(value: Val) -> bool:
    if isinstance(value, Array):
        tag = value.tag
        return tag.indexing is Indexing.NUMPY and tag.dtype.kind in "biuf" and not tag.cls
    if isinstance(value, Tuple):
        return all(map(_is_plain, value.parts))
    return isinstance(value, Number) or is_static(value, None)


def _narrow(value: Val, *, within_arrays: bool = False) -> kinds.Kind | None:
    """Find a type in a value that Numba would widen where NumPy does not."""
    if isinstance(value, Array):
        kind = kinds.of_class(value.tag.dtype.type)
        return kind if kind not in _WIDE and (within_arrays or isinstance(value, Place)) else None
    if isinstance(value, Number):
        return None if value.kind in _WIDE else value.kind
    found = (_narrow(part, within_arrays=within_arrays) for part in getattr(value, "parts", ()))
    return next(filter(None, found), None)


def _typed(frame: Frame, name: str, value: Val) -> Val:
    """Give Python's numbers their 64-bit types, since Numba has no weak ones."""
    if isinstance(value, Tuple):
        return Tuple(_typed(frame, name, part) for part in value.parts)
    if not (isinstance(value, Number) and value.kind.weak):
        return value
    if value.literals and not ir_types.I64.holds(*value.literals):
        _refuse(frame, name, "an int in it does not fit in i64")
    return conv.convert(frame, value, kinds.strong(value.kind))


def _boxed(frame: Frame, value: Val) -> Val:
    if isinstance(value, Tuple):
        return Tuple(_boxed(frame, part) for part in value.parts)
    return casts.item(frame, value) if isinstance(value, Number) else value


def _spell(value: Val) -> str:
    """Spell a value's type as `queries` spells Numba's."""
    if isinstance(value, Array):
        return f"{value.tag.dtype}[{value.rank}]"
    if isinstance(value, Number):
        return str(np.dtype(value.kind.cls))
    return "none" if is_static(value, None) else value.describe()


def checked(frame: Frame, node: ast.expr, value: Val) -> Val:
    """Check an expression's value, and type it as Numba does, if this is a Numba function."""
    function = frame.definition.function
    if not isinstance(function, Jitted):
        return value
    if node in function.kept and (kind := _narrow(value, within_arrays=True)):
        _refuse_here(frame, f"Numba may widen this {kind} where paths meet")
    if node in function.stored and isinstance(value, Array):
        if value.tag.dtype not in (np.float32, np.float64, np.int64):
            _refuse_here(frame, f"Numba converts to {value.tag.dtype} in its own way")
    root = node.value if isinstance(node, ast.Attribute) else node
    if isinstance(root, ast.Name) and root.id not in frame.definition.scope.locals:
        _check_captured(frame, root.id, value)
    elif isinstance(node, ast.Attribute) and node.attr not in _ARRAY_ATTRIBUTES:
        _refuse_here(frame, f"it reads .{node.attr}")
    if not isinstance(value, Number):
        return value
    typed = _typed(frame, frame.definition.name, value)
    return value if value.kind is kinds.INT and value.constant is not None else typed


def _check_captured(frame: Frame, name: str, value: Val) -> None:
    obj = value.obj if isinstance(value, Static) else None
    if callable(obj) or isinstance(obj, types.ModuleType):
        return
    holder = names.read(frame, name)
    if not (is_static(holder, math) or is_static(holder, np)):
        _refuse_here(frame, _FROZEN.format(name))


def check_call(frame: Frame, callee: Val, args: Sequence[Val]) -> None:
    """Refuse a call on which the languages differ, if this is a Numba function."""
    if not isinstance(frame.definition.function, Jitted):
        return
    obj = callee.obj if isinstance(callee, Static) else None
    if type(obj).__module__.partition(".")[0] == "numba":
        return
    found = {value.kind for value in args if isinstance(value, Number)}
    if any(obj is one for one in _OF_ONE_REAL):
        agrees = len(args) == 1 and found <= {kinds.INT, kinds.I64, kinds.F32, kinds.F64}
    elif obj is math.floor or obj is math.ceil or obj is math.trunc:  # Numba's round an integer
        agrees = found == {kinds.F64}
    elif obj is min or obj is max:  # they differ on NaN
        agrees = len(args) > 1 and all(isinstance(value, Number) for value in args)
        agrees = agrees and found <= {kinds.INT, kinds.I64}
    else:
        agrees = any(obj is one for one in _OF_WIDE) and found <= {*_WIDE}
        agrees = agrees and not (getattr(obj, "__module__", "") == "math" and kinds.BOOL in found)
    if not agrees:
        _refuse_here(frame, f"Numba has its own version of {callee.describe()} for these arguments")


def check_operation(frame: Frame, name: str, *operands: Val) -> None:
    """Refuse an operator on which the languages differ, if this is a Numba function."""
    function = frame.definition.function
    if not isinstance(function, Jitted):
        return
    numbers = [value for value in operands if isinstance(value, Number)]
    if len(numbers) < len(operands):
        _refuse_here(frame, "it applies an operator to something other than a number")
    found = {value.kind for value in numbers}
    is_comparison, is_one_type = name in COMPARISONS, len(found) == 1
    if not (found <= {*_WIDE} or (is_one_type and (kinds.F32 in found or is_comparison))):
        met = " with ".join(value.kind.name for value in numbers)
        _refuse_here(frame, f"Numba's type for {met} may be wider")
    if kinds.BOOL in found and not (is_comparison or (name in _BITWISE and is_one_type)):
        _refuse_here(frame, "it does arithmetic on a bool")
    last, is_float = numbers[-1], any(kind.is_float for kind in found)
    if name in ("lshift", "rshift") and last.constant not in range(64):
        _refuse_here(frame, "Numba leaves a shift by 64 or more undefined")
    if name == "pow" and not (last.constant == 2 or (not is_float and (last.constant or -1) > 0)):
        _refuse_here(frame, "Numba computes this power in its own way")
    if name in ("floordiv", "mod") and (is_float or not (function.raises or last.constant)):
        _refuse_here(frame, "Numba computes this division in its own way")
    if name in ("truediv", "floordiv", "mod") and function.raises:
        nonzero = frame.emit(ops.NE, last.ir, const(last.ir.type, 0))
        frame.check(nonzero, "ZeroDivisionError", "division by zero", optional=False)
    if name == "floordiv":  # Numba gives 0, and NumPy wraps
        pairs = zip(numbers, (-(2**63), -1), strict=True)
        edge = (frame.emit(ops.NE, v.ir, const(ir_types.I64, k)) for v, k in pairs)
        frame.check(frame.emit(ops.OR, *edge), "OverflowError", "-2**63 // -1 does not fit in i64")
