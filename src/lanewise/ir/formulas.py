"""An integer that a kernel computes from its arguments, as plain data that the host can evaluate.

A formula is a list of steps, and its value is the last one's. A step is ("word", type, number),
("constant", type, value), or an opcode's name, a type and the positions of earlier steps.
"""

from collections.abc import Callable, Sequence
from typing import Any

from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Op, Value


def is_step(op: Op) -> bool:
    """Whether the host can do this operation, on integers."""
    return op.code.fold is not None or op.code is ops.SELECT


def write(value: Value, word_of: Callable[[Value], int | None]) -> tuple[Any, ...] | None:
    """The formula of a value, or None if it takes more than integer arithmetic."""
    steps: list[tuple[Any, ...]] = []
    positions: dict[Value, int | None] = {}

    def step(value: Value) -> tuple[Any, ...] | None:
        if value.type.is_float:
            return None
        if isinstance(value, Const):
            return "constant", value.type.name, value.value
        if (word := word_of(value)) is not None:
            return "word", value.type.name, word
        if not isinstance(value, Op) or not is_step(value):
            return None
        operands = [*map(visit, value.operands)]
        return None if None in operands else (value.code.name, value.type.name, *operands)

    def visit(value: Value) -> int | None:
        if value not in positions:
            found = step(value)
            positions[value] = len(steps) if found else None
            steps.extend(filter(None, [found]))
        return positions[value]

    return None if visit(value) is None else tuple(steps)


def evaluate(formula: Sequence[Sequence[Any]], words: bytes) -> int:
    """The value of a formula for a launch's words. An empty formula gives 0."""
    values: list[int] = []
    for name, type_name, *rest in formula:
        type_ = types.BY_NAME[type_name]
        if name == "constant":
            value = rest[0]
        elif name == "word":
            value = int.from_bytes(words[8 * rest[0] : 8 * rest[0] + 8], "little")
        elif fold := ops.BY_NAME[name].fold:
            value = fold(type_, *(values[k] for k in rest))
        else:
            value = values[rest[1] if values[rest[0]] else rest[2]]
        values.append(type_.wrap(value))
    return values[-1] if values else 0
