"""Whether a store depends on a load, by a taint analysis of the source of the calls to each.

A call that leads to neither is taken to pass its arguments on to its result, and so is a function
whose source cannot be read.
"""

import ast
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import NamedTuple

from lanewise.interpreter import source


class CallFrame(NamedTuple):
    """A function, and the node that it is running: an access, or a call that leads to one."""

    code: CodeType
    node: ast.AST | None  # None in a lambda, a generator, or a function without source


CallStack = tuple[CallFrame, ...]  # from the kernel inwards
Tests = frozenset[ast.AST]


class Dependence(NamedTuple):
    value: bool = False  # whether the stored value depends on the load
    tests: Tests = frozenset()  # the statements that test the loaded value and guard the store

    def __bool__(self) -> bool:
        return self.value or bool(self.tests)


def frame_at(code: CodeType, offset: int) -> CallFrame:
    """Find the innermost node that covers the span of an instruction."""
    line, end_line, column, end_column = source.span_at(code, offset)
    if not isinstance(source.definition(code), ast.FunctionDef) or column is None:
        return CallFrame(code, None)
    found, start, end = None, (line, column), (end_line, end_column)
    for node in source.nodes(code):
        if isinstance(node, ast.expr | ast.stmt) and (node.lineno, node.col_offset) <= start:
            if end <= (node.end_lineno, node.end_col_offset):
                found = node
    return CallFrame(code, found)


def _common_depth(load: CallStack, store: CallStack) -> int:
    """Return the depth of the innermost call that holds both accesses."""
    depth = 0
    while (
        depth + 1 < min(len(load), len(store))
        and load[depth].node is store[depth].node
        and load[depth + 1].code is store[depth + 1].code
    ):
        depth += 1
    return depth


def dependence(load: CallStack, store: CallStack) -> Dependence:
    depth, returned, names = _common_depth(load, store), True, set[str]()
    for code, node in reversed(load[depth + 1 :]):
        if node is not None:
            taint = _Taint(code, node if returned else None, None, names)
            returned, names = taint.returned, taint.names & {*code.co_freevars}
    origin = load[depth].node if returned else None
    tests: Tests = frozenset()
    for position, (code, node) in enumerate(store[depth:], depth + 1):
        if node is None:
            return Dependence(bool(names) or returned, tests)
        taint = _Taint(code, origin, node, names)
        origin, returned, tests = None, any(taint.operands.values()), tests | taint.tests
        if position < len(store):
            names = _parameters(store[position].code, taint)
    return Dependence(returned, tests)


def _parameters(callee: CodeType, caller: "_Taint") -> set[str]:
    """Find the names that are tainted as a function begins; all, if the binding is unclear."""
    names = callee.co_varnames[: callee.co_argcount + callee.co_kwonlyargcount]
    found = caller.names_at_sink & {*callee.co_freevars}
    by_position: dict[object, str] = dict(enumerate(names))
    given = {by_position.get(key, key): tainted for key, tainted in caller.operands.items()}
    if given.keys() == {*names}:
        return found | {name for name in names if given[name]}
    return found | {*callee.co_varnames} if any(caller.operands.values()) else found


def loads_once(load: CallStack, store: CallStack) -> bool:
    """Whether the load is of one element, and every loop around it is around the store too."""
    depth = _common_depth(load, store)
    for position, (code, node) in enumerate(load[depth:], depth):
        if code.co_name == "<genexpr>":
            return False
        loops = (loop for loop in source.nodes(code) if isinstance(loop, ast.For | ast.While))
        for inside in ({*ast.walk(loop)} for loop in loops):
            if node in inside and (position > depth or store[depth].node not in inside):
                return False
    return isinstance(load[-1].node, ast.Subscript | ast.Attribute)


def stores_to_same_element(load: CallStack) -> Iterator[CallStack]:
    """Find the assignments, in the load's own function, to the same element or a part of it."""
    code, node = load[-1]
    if isinstance(node, ast.Subscript | ast.Attribute):
        text = ast.unparse(node)
        for target in source.nodes(code):
            if _is_target(target) and ast.unparse(target).startswith(text):
                yield (*load[:-1], CallFrame(code, target))


def _is_target(node: ast.AST | None) -> bool:
    return isinstance(getattr(node, "ctx", None), ast.Store)


class _Taint:
    """Follows the value of the node `origin`, and those of `names`, through one function."""

    def __init__(
        self, code: CodeType, origin: ast.AST | None, sink: ast.AST | None, names: set[str]
    ) -> None:
        root = source.definition(code)
        assert isinstance(root, ast.FunctionDef)
        self._origin, self._sink, self.names = origin, sink, {*names}
        self._closures: dict[str, set[str]] = {}  # the names that each nested function mentions
        self._guards: Tests = frozenset()  # the tainted tests that guard the present statement
        self._local_arrays: set[str] = set()  # the names of arrays and lists that it has made
        self.returned = False
        # At the sink: which operands are tainted, by position or keyword, and what guards it.
        self.operands: dict[int | str | None, bool] = {}
        self.tests: Tests = frozenset()
        self.names_at_sink: set[str] = set()
        self._block(root.body)

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign():
                for target in node.targets:
                    self._assign_each(target, node.value)
            case ast.AnnAssign(value=ast.expr() as value):
                self._assign_each(node.target, value)
            case ast.AugAssign():
                operands = self._reads(node.target), self._reads(node.value)
                tainted = any(operands) or node is self._origin
                if node is self._sink:  # an array's operator stores in place
                    self._reach_sink({None: tainted})
                self._assign(node.target, tainted)
            case ast.If():
                self._branch(node, self._reads(node.test), [node.body, node.orelse])
            case ast.Match():
                tests = [node.subject, *filter(None, (case.guard for case in node.cases))]
                tainted = any([*map(self._reads, tests)])
                if tainted:
                    patterns = (part for case in node.cases for part in ast.walk(case.pattern))
                    self.names |= {getattr(part, "name", "") for part in patterns}
                self._branch(node, tainted, [*(case.body for case in node.cases), []])
            case ast.For() | ast.While():
                self._loop(node)
            case ast.Return():
                self.returned |= self._reads(node) or bool(self._guards)
            case ast.FunctionDef():
                self._closures[node.name] = _mentioned(node)
            case ast.With() | ast.Try():
                self._block(node.body)
            case _:
                self._reads(node)

    def _branch(self, node: ast.stmt, tainted: bool, arms: Sequence[Sequence[ast.stmt]]) -> None:
        """Follow each arm. A test goes on guarding what follows, if an arm may jump past that."""
        names, guards = self.names, self._guards
        merged, later = set[str](), guards
        for arm in arms:
            self.names, self._guards = {*names}, guards | {node} if tainted else guards
            self._block(arm)
            merged |= self.names
            later |= self._guards
        self.names = merged
        self._guards = guards | {test for test in later if _jumps(test, _ANY_JUMP)}

    def _loop(self, node: ast.For | ast.While) -> None:
        guards = self._guards
        for _ in range(2):  # the second time is for what one round leaves to the next
            if isinstance(node, ast.For):
                self._assign(node.target, self._reads(node.iter) or node is self._origin)
            tainted = isinstance(node, ast.While) and self._reads(node.test)
            self._branch(node, tainted, [node.body, []])
            self._guards = guards | {test for test in self._guards if _jumps(test, (ast.Return,))}
        self._block(node.orelse)

    def _assign_each(self, target: ast.expr, value: ast.expr) -> None:
        """Follow an assignment, keeping the items of `a, b = c, d` apart."""
        pairs = [(target, value)]
        if isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple):
            if len(target.elts) == len(value.elts):
                pairs = [*zip(target.elts, value.elts, strict=True)]
        if isinstance(value, ast.Lambda) and isinstance(target, ast.Name):
            self._closures[target.id] = _mentioned(value)
        if _makes_array(value):
            self._local_arrays |= _mentioned(target)
        for part, tainted in [(part, self._reads(item)) for part, item in pairs]:
            self._assign(part, tainted or target is self._origin)  # unpacking a row loads it

    def _assign(self, target: ast.expr, tainted: bool) -> None:
        if target is self._sink:
            self._reach_sink({None: tainted})
        tainted = tainted or bool(self._guards)
        match target:
            case ast.Name():
                (self.names.add if tainted else self.names.discard)(target.id)
            case ast.Tuple() | ast.List():
                for part in target.elts:
                    self._assign(part, tainted)
            case ast.Starred() | ast.Subscript() | ast.Attribute() if tainted:
                if not self._local_arrays.isdisjoint(_mentioned(target.value)):
                    self._assign(target.value, True)  # a local array carries the value on

    def _reach_sink(self, operands: dict[int | str | None, bool]) -> None:
        for key, tainted in operands.items():
            self.operands[key] = tainted or self.operands.get(key, False)
        self.tests |= self._guards
        self.names_at_sink |= self.names

    def _reads(self, node: ast.AST) -> bool:
        """Whether an expression is tainted."""
        if isinstance(node, ast.Name):
            return not self.names.isdisjoint({node.id, *self._closures.get(node.id, ())})
        if isinstance(node, ast.NamedExpr):
            self._assign(node.target, tainted := self._reads(node.value))
            return tainted
        parts = {part: self._reads(part) for part in ast.iter_child_nodes(node)}
        if isinstance(node, ast.Yield | ast.YieldFrom):
            self.returned |= any(parts.values()) or bool(self._guards)
        if node is self._sink and isinstance(node, ast.Call):
            self._reach_sink(dict(enumerate(parts[item] for item in node.args)))
            self._reach_sink({keyword.arg: parts[keyword] for keyword in node.keywords})
            if node is self._origin or (isinstance(node.func, ast.Attribute) and parts[node.func]):
                self._reach_sink({None: True})
        return node is self._origin or any(parts.values())


def _makes_array(value: ast.expr) -> bool:
    """Whether an expression that is stored into later gives a new array or list, by its form."""
    if isinstance(value, ast.Call):
        return ast.unparse(value.func).rpartition(".")[2].removesuffix("_like") in _MAKERS
    return isinstance(value, ast.List | ast.ListComp | ast.BinOp)


_MAKERS = ("local", "empty", "zeros", "ones", "full", "array", "copy")
_ANY_JUMP = (ast.Return, ast.Break, ast.Continue)


def _jumps(node: ast.AST, kinds: tuple[type, ...]) -> bool:
    """Whether a statement holds one of these jumps, to somewhere outside it."""
    if isinstance(node, ast.For | ast.While):
        kinds = (ast.Return,)
    inside = () if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node)
    return isinstance(node, kinds) or any(_jumps(part, kinds) for part in inside)


def _mentioned(node: ast.AST) -> set[str]:
    return {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
