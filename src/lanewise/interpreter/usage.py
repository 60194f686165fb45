"""What the source says about an array access that Python does not pass to `__getitem__`.

That is which indices may count from the end, and what becomes of a struct once it is loaded.
"""

import ast
import builtins
import dis
from collections.abc import Container
from types import CodeType, FrameType
from typing import Any, NamedTuple

import numpy as np

from lanewise.capture.syntax_trees import has_minus
from lanewise.interpreter import references, source

# The steps after an expression: a name for `.x` and `["x"]`, None for any other subscript.
FieldPath = tuple[str | None, ...]

_PURE = (abs, int, len, max, min, pow, round)


class Use(NamedTuple):
    """What the source does with an element."""

    steps: FieldPath = ()
    stores: bool = False  # whether the steps end in an assignment
    live: frozenset[FieldPath] | None = None  # the parts of a copy that are ever read; None for all
    refers: bool = False  # whether the kernel stores through what the steps give


WHOLE = Use()


def counts_from_the_end(
    frame: FrameType, item: int, bound: str | None, value: int, captured: Container[tuple[str, int]]
) -> bool:
    """Whether one item of the index, or that `bound` of a slice, is a constant or has a minus.

    `captured` has the name and value's id of each closure variable from outside the launch.
    """
    node = _index(source.expression(frame.f_code, frame.f_lasti))
    if node is None:
        return source.definition(frame.f_code) is None and _has(_constants(frame.f_code), value)
    if isinstance(node, ast.Tuple) and not any(isinstance(e, ast.Starred) for e in node.elts):
        node = node.elts[item]
    if isinstance(node, ast.Slice) and bound is not None:
        node = getattr(node, bound)
    return has_minus(node) or all(_is_constant(part, frame, captured) for part in ast.walk(node))


def _index(node: ast.Subscript | ast.Call | None) -> ast.expr | None:
    if isinstance(node, ast.Call):  # an atomic or a streaming access: (array, index, ...)
        named = [keyword.value for keyword in node.keywords if keyword.arg == "index"]
        return next(iter(named + node.args[1:2]), None)
    return node.slice if node else None


@source.CodeCache
def _constants(code: CodeType) -> tuple[Any, ...]:
    """List the constants of some code. From Python 3.15 on, -1 is not among `co_consts`."""
    return tuple(step.argval for step in dis.get_instructions(code) if "CONST" in step.opname)


def _has(constants: Any, value: int) -> bool:
    if isinstance(constants, slice):
        constants = (constants.start, constants.stop)
    if isinstance(constants, tuple):
        return any(_has(constant, value) for constant in constants)
    return type(constants) is int and constants == value


def _is_constant(node: ast.AST, frame: FrameType, captured: Container[tuple[str, int]]) -> bool:
    code = frame.f_code
    if isinstance(node, ast.Name):
        if node.id in code.co_freevars:
            if (node.id, id(frame.f_locals.get(node.id))) not in captured:
                return False
        elif node.id in code.co_varnames or node.id in code.co_cellvars:
            return False
    if isinstance(node, ast.Call):  # `lw.index() - 1` names no variable, yet differs by thread
        callee = _look_up(node.func, frame)
        return isinstance(callee, type) or any(callee is pure for pure in _PURE)
    return not isinstance(_look_up(node, frame), np.ndarray)


def _look_up(node: ast.AST, frame: FrameType) -> object:
    if isinstance(node, ast.Attribute):
        return getattr(_look_up(node.value, frame), node.attr, None)
    if not isinstance(node, ast.Name):
        return None
    if node.id in frame.f_code.co_freevars:
        return frame.f_locals.get(node.id)
    return frame.f_globals.get(node.id, getattr(builtins, node.id, None))


def describe_operands(frame: FrameType) -> tuple[str | None, list[str]]:
    """Return the text of the running access, and `name = value` for each number that it names."""
    node = source.expression(frame.f_code, frame.f_lasti)
    if node is None:
        return None, []
    names = dict.fromkeys(part.id for part in ast.walk(node) if isinstance(part, ast.Name))
    values = ((name, frame.f_locals.get(name)) for name in names)
    numbers = [f"{name} = {x}" for name, x in values if isinstance(x, int | float | np.number)]
    return ast.unparse(node), numbers


def use_of_element(frame: FrameType, part: references.Part) -> Use:
    """Find what becomes of the part of an array that `frame` is loading."""
    use, node = _find_use(frame.f_code, frame.f_lasti)
    refers = node is not None and references.is_stored_through(frame, node, part)
    return use._replace(refers=refers)


def _find_use(code: CodeType, offset: int) -> tuple[Use, ast.expr | None]:
    """Find the use, and the expression that loads or the target that a loop assigns."""
    parents = source.parents(code)
    offset = source.instruction_at(code, offset)
    if dis.opname[code.co_code[offset]] == "FOR_ITER":
        target = source.receiver(code, offset)
        return _use_of_variable(target, parents), target
    node = source.expression(code, offset) or source.attribute(code, offset)
    if not isinstance(node, ast.Subscript | ast.Attribute):
        return _use_without_source(code, offset), None
    steps, last = _steps_after(node, parents)
    if steps or isinstance(last.ctx, ast.Store):
        return Use(steps, isinstance(last.ctx, ast.Store)), node
    statement = parents[node]
    if isinstance(statement, ast.Assign) and len(statement.targets) == 1:
        return _use_of_variable(statement.targets[0], parents), node
    return WHOLE, node


def _steps_after(
    node: ast.Name | ast.Attribute | ast.Subscript, parents: dict[ast.AST, ast.AST]
) -> tuple[FieldPath, ast.Name | ast.Attribute | ast.Subscript]:
    steps: list[str | None] = []
    while isinstance(parent := parents[node], ast.Attribute | ast.Subscript):
        if parent.value is not node:
            break
        match parent:
            case ast.Attribute(attr=name) | ast.Subscript(slice=ast.Constant(value=str(name))):
                steps.append(name)
            case ast.Subscript(slice=ast.Slice(), ctx=ast.Load()):
                break
            case _:
                steps.append(None)
        node = parent
    return tuple(steps), node


def _use_of_variable(target: ast.expr | None, parents: dict[ast.AST, ast.AST]) -> Use:
    """Find the fields of a variable that are read. The others cannot take part in a race."""
    if not isinstance(target, ast.Name):
        return WHOLE
    live = frozenset(
        _steps_after(node, parents)[0]
        for node, parent in parents.items()
        if isinstance(node, ast.Name)
        and node.id == target.id
        and (isinstance(node.ctx, ast.Load) or isinstance(parent, ast.AugAssign))
    )
    return Use(live=live)


def _use_without_source(code: CodeType, offset: int) -> Use:
    """Find a use from the bytecode's columns: a chain's later steps start where its first does."""
    line, _, column, end = source.span_at(code, offset)
    steps: dict[int, str | None] = {}
    stores = False
    for instruction in dis.get_instructions(code):
        at, name = instruction.positions, instruction.opname
        if at is None or (at.lineno, at.end_lineno, at.col_offset) != (line, line, column):
            continue
        if (at.end_col_offset or 0) > (end or 0) and name.endswith(("_ATTR", "_SUBSCR")):
            steps[at.end_col_offset or 0] = instruction.argval if "ATTR" in name else None
            stores |= name.startswith("STORE")
    return Use(tuple(steps.values()), stores)
