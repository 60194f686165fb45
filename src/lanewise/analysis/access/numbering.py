"""Value numbering, by which `c[key[i]] = c[key[i]] + 1` is seen to touch one element."""

from collections import Counter
from typing import Any

from lanewise.analysis.access.control import Control
from lanewise.analysis.points_to import ORDERING, PointsTo
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Value, Var

_REPEATABLE = (ops.LOAD, ops.CHECK, ops.RARE, ops.RANGE)


def has_effect(op: Op) -> bool:
    return op.code.effect not in ("pure", "construct", "jump") and op.code not in _REPEATABLE


class Numbering:
    def __init__(self, control: Control) -> None:
        self._control = control
        self.points_to = points_to = PointsTo(control.flow)
        self._first: dict[Any, Value] = {}
        self._found: dict[Value, Value] = {}
        # For each load, how often its arrays may have changed before it.
        self._epochs: dict[Op, int] = {}
        self.written = points_to.written(control.order)
        changes = Counter[Value]()
        for op in control.order:
            if op.code is ops.LOAD:
                self._epochs[op] = sum(changes[root] for root in points_to.of(op.operands[0]))
            elif op.code in ops.WRITES:
                changes.update(points_to.of(op.operands[0]))
            elif op.code in ORDERING or (op.code is ops.LOOP and not self._only_reads(op)):
                changes.update(self.written)
        # The loads from arrays that the kernel writes.
        self.changing = {op for op in self._epochs if self.written & points_to.of(op.operands[0])}

    def _only_reads(self, construct: Op) -> bool:
        return not any(map(has_effect, self._control.inside(construct)))

    def canonical(self, value: Value) -> Value:
        """One of the values that a thread computes in the same way."""
        if value not in self._found:
            key = self._key(value)
            first = key if isinstance(key, Value) else self._first.setdefault(key, value)
            self._found[value] = first
        return self._found[value]

    def _key(self, value: Value) -> Any:
        if isinstance(value, Op) and (value.code.pure or value.code is ops.LOAD):
            operands = map(self.canonical, value.operands)
            return value.code, value.type, value.attr, self._epochs.get(value), *operands
        if not isinstance(value, Var):
            return value
        owner = value.owner
        if owner is None or not owner.regions or value in owner.params:
            return value
        sources = self._control.flow.sources(value)
        if len({*sources}) == 1 and not self._control.ends_in_loop(owner):
            return self.canonical(sources[0])
        if any(self._control.escapes[owner]) or not self._only_reads(owner):
            return value
        return owner.results.index(value), self._structure(owner)

    def _structure(self, construct: Op) -> tuple[Any, ...]:
        inside = self._control.inside(construct)
        defined = (value for op in inside for value in (op, *op.params, *op.results))
        local = {value: position for position, value in enumerate(defined)}
        return tuple(
            (
                op.code,
                op.type,
                local[op.attr] if op.code.attribute == "target" else op.attr,
                self._epochs.get(op),
                *(local[v] if v in local else self.canonical(v) for v in op.operands),
            )
            for op in inside
        )
