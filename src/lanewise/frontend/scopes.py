"""Which names a piece of syntax binds and reads, and where each is still needed."""

import ast
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property, lru_cache

from lanewise.capture.syntax_trees import FunctionNode

Names = frozenset[str]
_NONE: Names = frozenset()
_CONSUMERS = ("all", "any", "list", "max", "min", "next", "set", "sorted", "sum", "tuple")


def _own_nodes(roots: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """Walk the nodes that run in this scope: nested functions appear, but not their bodies."""
    stack = list(roots)
    while stack:
        node = stack.pop()
        yield node
        if isinstance(node, ast.FunctionDef | ast.Lambda):
            stack.extend(filter(None, [*node.args.defaults, *node.args.kw_defaults]))
        elif isinstance(node, ast.comprehension):
            stack.extend([node.iter, *node.ifs])
        else:
            stack.extend(ast.iter_child_nodes(node))


def _bound_by(nodes: Iterable[ast.AST]) -> Iterator[str]:
    for node in nodes:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            yield node.id
        elif isinstance(node, ast.FunctionDef | ast.MatchAs | ast.MatchStar) and node.name:
            yield node.name


def bound_names(roots: Iterable[ast.AST]) -> Names:
    return frozenset(_bound_by(_own_nodes(roots)))


@lru_cache(maxsize=4096)  # liveness asks again for each loop that a statement is in
def read_names(*roots: ast.AST | None) -> Names:
    """Every name that may be read, inside nested functions too."""
    found = set()
    for node in (node for root in roots if root for node in ast.walk(root)):
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found.add(node.target.id)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            found.add(node.id)
    return frozenset(found)


def _consumed_by(node: ast.AST) -> Sequence[ast.expr]:
    """The expressions that a node iterates over at once."""
    match node:
        case ast.Call(func=ast.Name(id=name)) if name in _CONSUMERS:
            return node.args
        case ast.For(iter=source) | ast.Starred(value=source) | ast.YieldFrom(value=source):
            return [source]
        case ast.Assign(targets=[ast.Tuple()]):
            return [node.value]
    return ()


def _read_late(node: ast.GeneratorExp) -> Names:
    first, *rest = node.generators
    own = bound_names(clause.target for clause in node.generators)
    return read_names(node.elt, *first.ifs, *rest) - own


def parameter_names(arguments: ast.arguments) -> list[str]:
    every = [*arguments.posonlyargs, *arguments.args, arguments.vararg, *arguments.kwonlyargs]
    return [item.arg for item in (*every, arguments.kwarg) if item]


def _target_names(target: ast.expr) -> Names:
    """The names that an assignment is sure to set."""
    if isinstance(target, ast.Tuple | ast.List):
        return _NONE.union(*map(_target_names, target.elts))
    return frozenset([target.id]) if isinstance(target, ast.Name) else _NONE


class Scope:
    """A function's variables, and their liveness.

    Only live variables are merged where control joins. A dead one may hold unrelated types on
    different paths, and Python does not mind.
    """

    def __init__(self, node: FunctionNode) -> None:
        self.body: Sequence[ast.AST] = node.body if isinstance(node.body, list) else [node.body]
        self._nodes = [*_own_nodes(self.body)]
        declared = (n for n in self._nodes if isinstance(n, ast.Nonlocal))
        self.nonlocals = sorted({name for statement in declared for name in statement.names})
        self._parameters = parameter_names(node.args)
        self.locals = _NONE.union(_bound_by(self._nodes), self._parameters, self.nonlocals)
        self._live: dict[tuple[ast.AST, str], Names] = {}
        self._exposed: dict[ast.AST, Names] = {}
        self._recording = True

    @cached_property
    def free(self) -> Names:
        return (read_names(*self.body) - self.locals).union(self.nonlocals)

    @cached_property
    def returns_early(self) -> bool:
        """Whether there is a `return` besides the body's last statement."""
        return any(isinstance(n, ast.Return) and n is not self.body[-1] for n in self._nodes)

    @cached_property
    def yields(self) -> bool:
        return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in self._nodes)

    @cached_property
    def _nested(self) -> list["Scope"]:
        return [Scope(n) for n in self._nodes if isinstance(n, ast.FunctionDef | ast.Lambda)]

    @cached_property
    def shared(self) -> Names:
        """The variables that any call of a nested function may assign."""
        return _NONE.union(*(scope.nonlocals for scope in self._nested))

    @cached_property
    def captured(self) -> Names:
        """The variables that a nested function, or a generator that is kept for later, may read."""
        used = {a for n in self._nodes for a in _consumed_by(n)}
        kept = (n for n in self._nodes if isinstance(n, ast.GeneratorExp) and n not in used)
        return _NONE.union(self.nonlocals, *(s.free for s in self._nested), *map(_read_late, kept))

    @cached_property
    def rebound(self) -> Names:
        """The variables that may be assigned more than once in a call."""
        loops = [n for n in self._nodes if isinstance(n, ast.For | ast.While)]
        targets = [n.target for n in self._nodes if isinstance(n, ast.comprehension)]
        counts = Counter([*_bound_by(self._nodes), *self._parameters])
        return self.shared.union(bound_names([*loops, *targets]), counts - Counter(counts.keys()))

    def live(self, statement: ast.AST, point: str = "after") -> Names:
        """The names needed "after" a compound statement, or at a loop's "head" or "else"."""
        if not self._live:
            self._block(self.body, _NONE, _NONE, _NONE)
        return self._live[statement, point] | self.captured

    def _block(self, body: Sequence[ast.AST], live: Names, broken: Names, again: Names) -> Names:
        for statement in reversed(body):
            live = self._statement(statement, live, broken, again)
        return live

    def _statement(self, node: ast.AST, live: Names, broken: Names, again: Names) -> Names:
        if self._recording:
            self._live[node, "after"] = live
        match node:
            case ast.Break():
                return broken
            case ast.Continue():
                return again
            case ast.Return() | ast.Raise():
                return read_names(node)
            case ast.Assign():
                return live.difference(*map(_target_names, node.targets)) | read_names(node)
            case ast.AnnAssign(value=ast.expr()):
                return live - _target_names(node.target) | read_names(node.value, node.target)
            case ast.FunctionDef():
                return live - {node.name} | read_names(node.args)
            case ast.If():
                arms = (self._block(arm, live, broken, again) for arm in (node.body, node.orelse))
                return read_names(node.test).union(*arms)
            case ast.Match():
                return (live | read_names(node.subject)).union(
                    *(read_names(case.pattern, case.guard) for case in node.cases),
                    *(self._block(case.body, live, broken, again) for case in node.cases),
                )
            case ast.While() | ast.For():
                return self._loop(node, live, self._block(node.orelse, live, broken, again))
        return live | read_names(node)

    def _loop(self, node: ast.While | ast.For, after: Names, otherwise: Names) -> Names:
        if node not in self._exposed:  # what a round reads before it writes, whatever follows
            recording, self._recording = self._recording, False
            exposed = self._block(node.body, _NONE, _NONE, _NONE)
            self._recording = recording
            if isinstance(node, ast.For):
                exposed = exposed - _target_names(node.target) | read_names(node.target)
            self._exposed[node] = exposed | read_names(getattr(node, "test", None))
        head = self._exposed[node] | after | otherwise
        if self._recording:
            self._live[node, "head"], self._live[node, "else"] = head, otherwise
            self._block(node.body, head, after, head)
        return head | read_names(getattr(node, "iter", None))
