"""Run a random kernel as plain Python, watching for steps in the table of differences.

Two rows are applied instead of avoided, since they guard against crashes: a computed negative index
is an `IndexError`, and a typed integer divided by zero is a `ZeroDivisionError`.

A kernel may raise `OverflowError` once an `int` has passed 64 bits, unless that happened under a
mask. If it does not raise, it must have Python's values.
"""

import ast
import operator
import traceback
from dataclasses import dataclass, field

import numpy as np

import lanewise as lw
from lanewise.devices.host import PythonDevice
from tests.fuzz.modules import loaded
from tests.harness import oracle

CHECKS = (IndexError, ZeroDivisionError, OverflowError, AssertionError, ValueError)
MAX_ROUNDS = 40_000
MAX_GROUP_ROUNDS = 10_000
MAX_BITS = 100_000
# The prefix of the variables that are read only under a mask, or to assign themselves.
HASH = "hash"
_MODULAR = (ast.Add, ast.Sub, ast.Mult, ast.BitXor, ast.BitOr, ast.USub, ast.Invert)


class Undecided(Exception):
    """The contract does not promise Python's result for this kernel, or it runs too long."""


@dataclass
class Exceptions:
    """By name. It is true if the kernel must raise one, and contains those that it may raise."""

    raised: set[str] = field(default_factory=set)
    allowed: set[str] = field(default_factory=set)

    def __bool__(self):
        return bool(self.raised)

    def __iter__(self):
        return iter(self.raised | self.allowed)


def judge(source, shape, arguments, checks=False):
    """Run every thread. Without `checks`, an `int` past 64 bits leaves the result undecided."""
    found, tree = Exceptions(), _watched(source)
    namespace = {"__name__": __name__, **_watchers(MAX_ROUNDS, found if checks else None)}
    exec(compile(tree, "<random kernel>", "exec"), namespace)
    with oracle.launch(shape) as threads:
        for _ in threads:
            try:
                namespace["kernel"](*arguments)
            except CHECKS as error:
                found.raised.add(type(error).__name__)
                if _is_misfit_in_loop(error, source):  # its later rounds' bounds are checked first
                    found.allowed.add("IndexError")
    return found


def _is_misfit_in_loop(error, source):
    if not isinstance(error, OverflowError) and "NaN" not in str(error):
        return False
    stack = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in stack if frame.filename == "<random kernel>"]
    loops = [node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.For | ast.While)]
    return any(loop.lineno <= line <= loop.end_lineno for loop in loops for line in lines)


def judge_groups(source, shape, arguments, group, warp_size, folder):
    """As `judge`, on the `python` device. That stops at the first exception, and at any race."""
    device = PythonDevice()
    device.warp_size = warp_size
    # The device reads the loops from a file, to tell which lanes are together.
    with loaded(ast.unparse(_watched(source)), folder) as module:
        vars(module).update(_watchers(MAX_GROUP_ROUNDS))
        try:
            lw.kernel(device=device, group=group)(module.kernel)[shape](*arguments)
        except CHECKS as error:
            return {type(error).__name__}
    return set()


def _watched(source):
    return ast.fix_missing_locations(_Watch().visit(ast.parse(source)))


def _watchers(max_rounds, exceptions=None):
    rounds = iter(range(max_rounds))

    def count_round():
        if next(rounds, None) is None:
            raise Undecided("too many rounds")

    def narrow(value):
        for item in value if type(value) is tuple else [value]:
            if type(item) is int and not -(2**63) <= item < 2**63:
                if exceptions is None or item.bit_length() > MAX_BITS:
                    raise Undecided("an int past 64 bits")
                exceptions.allowed.add("OverflowError")
        return value

    def watched_sum(items, total=0):
        for item in items:
            total = narrow(total + item)
        return total

    return {"_round": count_round, "_narrow": narrow, "sum": watched_sum, **_WATCHERS}


def _divisor(left, right):
    if right == 0 and isinstance(left, int | np.integer) and isinstance(right, int | np.integer):
        raise ZeroDivisionError
    return left, right


def _position(value):
    if value < 0:
        raise IndexError
    return value


_WATCHERS = {
    "_position": _position,
    "_FloorDiv": lambda left, right: operator.floordiv(*_divisor(left, right)),
    "_Mod": lambda left, right: operator.mod(*_divisor(left, right)),
    "divmod": lambda left, right: divmod(*_divisor(left, right)),
}


def _call(name, *arguments):
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])


def _number(node):
    return node.value if isinstance(node, ast.Constant) and type(node.value) is int else None


def _mask_width(node):
    """How many low bits `x & 255`, `x % 256` or `x & max(y, 0)` keeps. None for anything else."""
    mask = _number(node.right)
    if isinstance(node.op, ast.Mod):
        return (mask - 1).bit_length() if mask and mask & mask - 1 == 0 else None
    if not isinstance(node.op, ast.BitAnd):
        return None
    if isinstance(node.right, ast.Call) and getattr(node.right.func, "id", "") == "max":
        return 64 if _number(node.right.args[-1]) == 0 else None
    return None if mask is None else mask.bit_length()


class _Watch(ast.NodeTransformer):
    def low_bits(self, node, width=64):
        """Watch an expression of which only so many bits are used."""
        operator_ = getattr(node, "op", None)
        count = _number(node.right) if isinstance(node, ast.BinOp) else None
        if isinstance(node, ast.UnaryOp) and isinstance(operator_, _MODULAR):
            node.operand = self.low_bits(node.operand)
        elif isinstance(node, ast.BinOp) and isinstance(operator_, _MODULAR):
            node.left, node.right = self.low_bits(node.left), self.low_bits(node.right)
        elif count is not None and (
            isinstance(operator_, ast.LShift | ast.Pow)
            or (isinstance(operator_, ast.RShift) and width + count <= 64)
        ):
            node.left = self.low_bits(node.left)
        else:
            return self.visit(node)
        return node

    def visit_BinOp(self, node):
        if (width := _mask_width(node)) is not None:
            node.left, node.right = self.low_bits(node.left, width), self.visit(node.right)
            return node
        self.generic_visit(node)
        if isinstance(node.op, ast.FloorDiv | ast.Mod):
            node = _call(f"_{type(node.op).__name__}", node.left, node.right)
        return _call("_narrow", node)

    def visit_UnaryOp(self, node):
        self.generic_visit(node)
        return node if isinstance(node.operand, ast.Constant) else _call("_narrow", node)

    def visit_Call(self, node):
        return _call("_narrow", self.generic_visit(node))

    def visit_ClassDef(self, node):
        """Its decorators run on import, before a module has its watchers."""
        node.body = [self.visit(statement) for statement in node.body]
        return node

    def visit_Assign(self, node):
        if not getattr(node.targets[0], "id", "").startswith(HASH):
            return self.generic_visit(node)
        node.value = self.low_bits(node.value)
        return node

    def visit_AugAssign(self, node):
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        return [node, ast.Expr(_call("_narrow", ast.Name(node.target.id, ast.Load())))]

    def visit_Subscript(self, node):
        self.generic_visit(node)
        parts = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        parts = [p if _written_out(p) else _call("_position", p) for p in parts]
        node.slice = ast.Tuple(parts, ast.Load()) if len(parts) > 1 else parts[0]
        return node

    def visit_While(self, node):
        self.generic_visit(node)
        node.body.insert(0, ast.Expr(_call("_round")))
        return node

    visit_For = visit_While


def _written_out(index):
    """Whether an index is a slice or a literal, which may count from the end."""
    index = index.operand if isinstance(index, ast.UnaryOp) else index
    return isinstance(index, ast.Slice | ast.Constant)
