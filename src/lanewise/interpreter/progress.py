"""How far a thread has come, in a form that tells which lanes have reconverged.

Control flow is structured, so two lanes are together exactly when they are at the same place,
reached by the same calls, in the same round of each enclosing loop. A `Progress` lists those, and
sorts in the order in which lanes would pass them if they ran in step.
"""

import ast
import dis
from collections.abc import Iterator
from types import CodeType, FrameType

from lanewise.errors import CompileError
from lanewise.interpreter import source

Progress = tuple[tuple[int, ...], ...]
# The loops around a line, outermost first: each one's line, and whether this is its body.
Nest = tuple[tuple[int, bool], ...]


class LoopNests:
    """The statements and loops of one function, by line."""

    def __init__(self, code: CodeType) -> None:
        self.nests: dict[int, Nest] = {}
        self.statements: dict[int, int] = {}  # the line on which each line's statement starts
        self.one_liners: set[int] = set()
        root = source.definition(code)
        self.known = root is not None
        if isinstance(root, ast.FunctionDef):
            for statement in root.body:
                self._add(statement, ())

    def _add(self, node: ast.stmt, nest: Nest) -> None:
        is_loop = isinstance(node, ast.For | ast.While)
        for line in range(node.lineno, (node.end_lineno or 0) + 1):
            self.nests[line] = (*nest, (node.lineno, False)) if is_loop else nest
            self.statements[line] = node.lineno
        if isinstance(node, ast.For | ast.While):
            if node.body[0].lineno == node.lineno:
                self.one_liners.add(node.lineno)
            for child in node.body:
                self._add(child, (*nest, (node.lineno, True)))
            for child in node.orelse:
                self._add(child, nest)
        elif not isinstance(node, ast.FunctionDef):
            for child in _children(node):
                self._add(child, nest)


def _children(node: ast.AST) -> Iterator[ast.stmt]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.stmt):
            yield child
        elif isinstance(child, ast.match_case | ast.ExceptHandler):
            yield from _children(child)


_loop_nests = source.CodeCache(LoopNests)


@source.CodeCache
def has_loop(code: CodeType) -> bool:
    jumps = (i for i in dis.get_instructions(code) if i.opcode in dis.hasjrel)
    return any(jump.argval <= jump.offset for jump in jumps)


def is_yielding(frame: FrameType) -> bool:
    """Whether a frame that is returning will be resumed."""
    return dis.opname[frame.f_code.co_code[frame.f_lasti]] in ("YIELD_VALUE", "RESUME")


@source.CodeCache
def _places(code: CodeType) -> list[int]:
    """Map all copies of an instruction to one offset. Python copies loop tests and short tails."""
    spans = source.spans(code)
    last = {span: unit for unit, span in enumerate(spans)}
    return [unit if span[2] is None else last[span] for unit, span in enumerate(spans)]


class StatementRounds:
    """Counts the rounds of the `for` and `while` loops of one call."""

    def __init__(self, code: CodeType) -> None:
        self._loop_nests = _loop_nests(code)
        self._nest: Nest = ()
        self._rounds: list[int] = []

    def advance(self, frame: FrameType) -> None:
        """Note a line event. Python gives one for a loop's first line in every round."""
        before, nest = self._nest, self._loop_nests.nests.get(frame.f_lineno, ())
        if nest is before and not self._loop_nests.one_liners:
            return
        self._nest, rounds, kept = nest, self._rounds, 0
        for (old, was_body), (loop, is_body) in zip(before, nest, strict=False):
            if old != loop:
                break
            if was_body and (not is_body or frame.f_lineno == loop in self._loop_nests.one_liners):
                rounds[kept] += 1
            kept += 1
        rounds[kept:] = [0] * (len(nest) - kept)

    def position(self) -> Iterator[tuple[int, ...]]:
        for (loop, _), count in zip(self._nest, self._rounds, strict=True):
            yield loop, -1, count


class GeneratorRounds:
    """Counts the rounds of the `for` clauses of a generator expression, which share a line."""

    def __init__(self, code: CodeType) -> None:
        self._heads = _loop_heads(code)
        self._rounds = [0] * len(self._heads)

    def advance(self, frame: FrameType) -> None:
        if frame.f_lasti in self._heads:
            depth = self._heads.index(frame.f_lasti)
            self._rounds[depth:] = [self._rounds[depth] + 1] + [0] * len(self._heads[depth + 1 :])

    def position(self) -> Iterator[tuple[int, ...]]:
        yield 0, -1, *self._rounds


@source.CodeCache
def _loop_heads(code: CodeType) -> list[int]:
    return [i.offset for i in dis.get_instructions(code) if i.opname == "FOR_ITER"]


Rounds = StatementRounds | GeneratorRounds


def rounds_for(code: CodeType) -> Rounds:
    return GeneratorRounds(code) if code.co_name.startswith("<") else StatementRounds(code)


def call_chain(frame: FrameType, root: FrameType) -> list[FrameType]:
    """List the user's frames from just inside `root` to `frame`."""
    chain = []
    current: FrameType | None = frame
    while current is not None and current is not root:
        if not source.is_internal(current):
            chain.append(current)
        current = current.f_back
    return chain[::-1]


def site(chain: list[FrameType]) -> Progress:
    """Identify a place and the calls that led to it, whatever the round."""
    return tuple((id(f.f_code), _places(f.f_code)[f.f_lasti // 2]) for f in chain)


def progress(chain: list[FrameType], rounds: dict[FrameType, Rounds]) -> Progress:
    steps: list[tuple[int, ...]] = []
    for frame in chain:
        code, line = frame.f_code, frame.f_lineno
        steps.append((id(code),))
        if frame in rounds:
            steps.extend(rounds[frame].position())
        is_expression = code.co_name.startswith("<")
        statement = 0 if is_expression else _loop_nests(code).statements.get(line, line)
        steps.append((statement, _places(code)[frame.f_lasti // 2]))
    return tuple(steps)


def require_source(chain: list[FrameType], name: str) -> None:
    """Refuse a warp operation whose enclosing loops cannot be known."""
    for code in (frame.f_code for frame in chain):
        if has_loop(code) and not code.co_name.startswith("<") and not _loop_nests(code).known:
            raise CompileError(
                f"{name} needs the source of {code.co_name}, to tell which lanes are in the same "
                "round of a loop. Define it in a file or a notebook, and reload it after an edit."
            )
