"""Appends operations to a region, folding and sharing the pure ones."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any, cast

from lanewise.ir import ops
from lanewise.ir.identities import RULES
from lanewise.ir.nodes import (
    TRUE,
    Const,
    Location,
    Message,
    Op,
    Region,
    Value,
    Var,
    const,
    i64,
    types_of,
)
from lanewise.ir.ops import Opcode
from lanewise.ir.remarks import Kind, remark
from lanewise.ir.types import BOOL, BY_NAME, VOID, Type


def result_type(code: Opcode, operands: Sequence[Value]) -> Type:
    return BY_NAME.get(code.result) or operands[code.operands.index(code.result)].type


class Builder:
    """An insertion point. It numbers pure values, so that each is computed once in a scope."""

    def __init__(self, region: Region | None = None) -> None:
        self.region: Region = [] if region is None else region
        self.location: Location | None = None
        # The pure operations that dominate the insertion point, oldest first.
        self._known: dict[tuple[Any, ...], Value] = {}
        self.exited: set[Op | None] = set()  # the constructs that some `exit` names

    def emit(
        self, code: Opcode, *operands: Value, type: Type | None = None, attr: Any = None
    ) -> Value:
        """Add an operation with at most one result, or find a value that equals it."""
        type_ = type or result_type(code, operands)
        if not code.pure:
            return self.append(code, operands, type_, attr)
        if code.commutes and isinstance(operands[0], Const):
            operands = operands[::-1]
        if code.attribute == "mode" and not type_.is_float:
            attr = None
        key = (code, type_, attr, operands)
        found = self._known.get(key) or self._fold(code, type_, operands)
        if found is None:
            found = self._known[key] = self.append(code, operands, type_, attr)
        return found

    def _fold(self, code: Opcode, type_: Type, operands: tuple[Value, ...]) -> Value | None:
        if code.fold and isinstance(operands[0], Const) and isinstance(operands[-1], Const):
            result = code.fold(type_, *(value.value for value in operands))  # type: ignore[attr-defined]
            if result is not None:
                return const(type_, result)
        rule = RULES.get(code)
        return rule(self.emit, type_, *operands) if rule else None

    def append(
        self, code: Opcode, operands: Sequence[Value] = (), type_: Type = VOID, attr: Any = None
    ) -> Op:
        op = Op(code, operands, type_, attr, self.location)
        self.region.append(op)
        return op

    def convert(self, value: Value, type_: Type) -> Value:
        return value if value.type is type_ else self.emit(ops.CONVERT, value, type=type_)

    def address(self, base: Value, index: Value, stride: Value | int) -> Value:
        size = i64(stride) if isinstance(stride, int) else stride
        return self.emit(ops.ADDRESS, base, index, size)

    def all_of(self, conditions: Iterable[Value]) -> Value:
        return reduce(partial(self.emit, ops.AND), conditions, cast(Value, TRUE))

    def check(self, condition: Value, message: Message, *values: Value) -> None:
        if condition is TRUE:
            remark(Kind.CHECK_REMOVED, self.location)
        else:
            self.append(ops.CHECK, (condition, *values), attr=message)

    def with_results(
        self, code: Opcode, operands: Sequence[Value], types: Sequence[Type], attr: Any = None
    ) -> Sequence[Var]:
        """Add an operation that has any number of results, such as a call."""
        op = self.append(code, operands, attr=attr)
        op.results = [Var(type_, owner=op) for type_ in types]
        return op.results

    def construct(self, code: Opcode, *operands: Value, results: Sequence[Type] = ()) -> Op:
        """Add an `if`, `loop` or `block` whose regions are still to be filled."""
        op = self.append(code, operands)
        op.regions = [[], []] if code is ops.IF else [[]]
        op.results = [Var(type_, owner=op) for type_ in results]
        if code is ops.LOOP:
            op.params = [Var(value.type, owner=op) for value in operands]
        return op

    def jump(self, code: Opcode, target: Op | None = None, *values: Value) -> None:
        self.append(code, values, attr=target)
        if code is ops.EXIT:
            self.exited.add(target)

    @property
    def closed(self) -> bool:
        """Whether the region already ends in a jump."""
        return bool(self.region) and self.region[-1].code.effect == "jump"

    def mark(self) -> tuple[int, int]:
        """The present place in the region, for `rewind`."""
        return len(self.region), len(self._known)

    def rewind(self, mark: tuple[int, int]) -> None:
        """Drop all that has been added to the region since a mark."""
        del self.region[mark[0] :]
        while len(self._known) > mark[1]:
            self._known.popitem()

    @contextmanager
    def inside(self, region: Region) -> Iterator[None]:
        """Build in a region of the construct that was added last."""
        outer, count = self.region, len(self._known)
        self.region = region
        try:
            yield
        finally:
            self.region = outer
            while len(self._known) > count:
                self._known.popitem()

    @contextmanager
    def resumed(self, region: Region) -> Iterator[None]:
        """Go back to a region that was left open. Values made since then are not in scope there."""
        outer, known = self.region, self._known
        self.region, self._known = region, {}
        try:
            yield
        finally:
            self.region, self._known = outer, known

    @contextmanager
    def enclosed(self, code: Opcode, *operands: Value, results: Sequence[Type]) -> Iterator[Op]:
        """Add a construct of one region, and build in it. Unless it is left, nothing follows it."""
        op = self.construct(code, *operands, results=results)
        with self.inside(op.regions[0]):
            yield op
        if op not in self.exited:
            self.jump(ops.UNREACHABLE)

    @contextmanager
    def when(self, condition: Value, otherwise: Sequence[Value] = ()) -> Iterator[Op]:
        """Add an `if` whose second arm only gives `otherwise`, and build in its first."""
        op = self.construct(ops.IF, condition, results=types_of(otherwise))
        with self.inside(op.regions[0]):
            yield op
            if not self.closed:
                self.jump(ops.EXIT, op)
        with self.inside(op.regions[1]):
            self.jump(ops.EXIT, op, *otherwise)

    def branch(
        self,
        condition: Value,
        then: Callable[[], Sequence[Value] | None],
        otherwise: Sequence[Value] = (),
    ) -> Sequence[Value]:
        """Add an `if` that gives `then()` where the condition holds, and else `otherwise`."""
        with self.when(condition, otherwise) as op:
            values = then()
            if not self.closed:
                self.jump(ops.EXIT, op, *values or ())
        return op.results

    def range(
        self, start: Value, stop: Value, step: Value, exhausted: Callable[[Var], None]
    ) -> Var:
        """Begin the region of a counted loop, and give its induction variable.

        `exhausted` gets that variable too. It writes the way out, and ends with a jump.
        """
        index, more = self.with_results(ops.RANGE, (start, stop, step), (start.type, BOOL))
        guard = self.construct(ops.IF, more)
        with self.inside(guard.regions[0]):
            self.jump(ops.EXIT, guard)
        with self.inside(guard.regions[1]):
            exhausted(index)
        return index

    def count(
        self,
        start: Value,
        stop: Value,
        body: Callable[..., Sequence[Value] | None],
        carried: Sequence[Value] = (),
        step: Value | None = None,
    ) -> Sequence[Value]:
        """Add a counted loop of `carried = body(index, *carried)`, and give its last values."""
        with self.enclosed(ops.LOOP, *carried, results=types_of(carried)) as loop:
            step = step or const(start.type, 1)
            index = self.range(start, stop, step, lambda _: self.jump(ops.EXIT, loop, *loop.params))
            self.jump(ops.CONTINUE, loop, *body(index, *loop.params) or ())
        return loop.results
