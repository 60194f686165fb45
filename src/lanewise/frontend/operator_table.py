"""Python's operators, by their names in the `operator` module, with each way to spell them."""

import ast
from typing import NamedTuple

import numpy as np

from lanewise.ir import ops


class Operator(NamedTuple):
    symbol: str
    syntax: type[ast.AST] | None
    ufunc: np.ufunc | None  # NumPy's function for it on scalars
    code: ops.Opcode | None = None


BINARY = {
    "add": Operator("+", ast.Add, np.add, ops.ADD),
    "sub": Operator("-", ast.Sub, np.subtract, ops.SUB),
    "mul": Operator("*", ast.Mult, np.multiply, ops.MUL),
    "truediv": Operator("/", ast.Div, np.divide, ops.DIV),
    "floordiv": Operator("//", ast.FloorDiv, np.floor_divide, ops.FLOORDIV),
    "mod": Operator("%", ast.Mod, np.remainder, ops.MOD),
    "pow": Operator("**", ast.Pow, np.power),
    "lshift": Operator("<<", ast.LShift, np.left_shift, ops.SHL),
    "rshift": Operator(">>", ast.RShift, np.right_shift, ops.SHR),
    "and": Operator("&", ast.BitAnd, np.bitwise_and, ops.AND),
    "or": Operator("|", ast.BitOr, np.bitwise_or, ops.OR),
    "xor": Operator("^", ast.BitXor, np.bitwise_xor, ops.XOR),
    "matmul": Operator("@", ast.MatMult, None),
}
COMPARISONS = {
    "eq": Operator("==", ast.Eq, np.equal, ops.EQ),
    "ne": Operator("!=", ast.NotEq, np.not_equal, ops.NE),
    "lt": Operator("<", ast.Lt, np.less, ops.LT),
    "le": Operator("<=", ast.LtE, np.less_equal, ops.LE),
    "gt": Operator(">", ast.Gt, np.greater),
    "ge": Operator(">=", ast.GtE, np.greater_equal),
}
UNARY = {
    "neg": Operator("-", ast.USub, np.negative, ops.NEG),
    "pos": Operator("+", ast.UAdd, np.positive),
    "invert": Operator("~", ast.Invert, np.invert, ops.NOT),
    "abs": Operator("abs()", None, np.absolute, ops.ABS),
}
_ALL = BINARY | COMPARISONS | UNARY
SYMBOLS = {name: entry.symbol for name, entry in _ALL.items()}
CODES = {name: entry.code for name, entry in _ALL.items() if entry.code}
BY_SYNTAX = {entry.syntax: name for name, entry in _ALL.items() if entry.syntax}
