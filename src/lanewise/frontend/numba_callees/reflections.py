"""Recognises the recursion that cannot go deeper than one call, as in `f(b, a)` and `1 - f(-x)`.

Made twice, such a call gives back the first arguments but for rounding, so a second is an error.
"""

import ast

from lanewise.frontend.context import Definition
from lanewise.frontend.scopes import bound_names, parameter_names


def only_reflects(definition: Definition) -> bool:
    """Whether a function has one call of itself, which exchanges or reflects its parameters."""
    names = [*parameter_names(definition.node.args)]
    found = (node for node in ast.walk(definition.node) if isinstance(node, ast.Call))
    own = [node for node in found if ast.unparse(node.func) == definition.name]
    if len(own) != 1 or bound_names(definition.scope.body) & {*names}:
        return False
    given = dict(zip(names, own[0].args, strict=False)) | {k.arg: k.value for k in own[0].keywords}
    if given.keys() != {*names}:
        return False
    moves = {name: _as_move(value) for name, value in given.items()}
    is_undone = all(moves.get(source) == (name, how) for name, (source, how) in moves.items())
    return is_undone and any(move != (name, "") for name, move in moves.items())


def _as_move(node: ast.expr) -> tuple[str | None, str]:
    """The name that an argument is made of, and an operation on it that is its own inverse."""
    match node:
        case ast.Name(id=name):
            return name, ""
        case ast.UnaryOp(op=ast.USub(), operand=ast.Name(id=name)):
            return name, "-"
        case ast.BinOp(left=ast.Constant(), op=ast.Sub() | ast.Div(), right=ast.Name(id=name)):
            return name, f"{ast.unparse(node.left)} {type(node.op).__name__}"
    return None, ""
