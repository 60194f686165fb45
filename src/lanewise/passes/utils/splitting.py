"""Copies a kernel in which some values become several, across jumps and selects too."""

from collections.abc import Sequence

from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, Value, handed_over, receivers
from lanewise.ir.rewriter import Rewriter
from lanewise.ir.types import Type


class Splitter(Rewriter):
    """Subclasses say which variables and selects are split, and what goes into their parts."""

    def __init__(self) -> None:
        super().__init__()
        self.parts: dict[Value, Sequence[Value]] = {}

    def part_types(self, merged: Value) -> Sequence[Type]:
        """The types of the parts of a construct's variable or a select; none if it stays whole."""
        raise NotImplementedError

    def parts_for(self, merged: Value, source: Value) -> Sequence[Value]:
        """What one of its sources puts in each of those parts."""
        raise NotImplementedError

    def receive(self, merged: Value, parts: Sequence[Value]) -> None:
        self.parts[merged] = parts

    def operands(self, op: Op) -> list[Value]:
        if not receivers(op):
            return super().operands(op)
        return [part for var, value in handed_over(op) for part in self.handed(var, value)]

    def handed(self, var: Value, value: Value) -> Sequence[Value]:
        return self.parts_for(var, value) if self.part_types(var) else [self[value]]

    def rewrite(self, op: Op) -> Value | None:
        if op.code is not ops.SELECT or not self.part_types(op):
            return super().rewrite(op)
        condition, yes, no = op.operands
        pairs = zip(self.parts_for(op, yes), self.parts_for(op, no), strict=True)
        self.receive(op, [self.emit(ops.SELECT, self[condition], *pair) for pair in pairs])
        return None

    def bind(self, old: Sequence[Value], new: Sequence[Value]) -> None:
        supply = iter(new)
        for var in old:
            if types := self.part_types(var):
                self.receive(var, [next(supply) for _ in types])
            else:
                self.values[var] = next(supply)

    def copy_as(
        self, code: ops.Opcode, op: Op, regions: Sequence[Region], operands: Sequence[Value]
    ) -> None:
        if not any(map(self.part_types, (*op.params, *op.results))):
            super().copy_as(code, op, regions, operands)
            return
        types = [type_ for var in op.results for type_ in self.part_types(var) or [var.type]]
        new = self.targets[op] = self.builder.construct(code, *operands, results=types)
        new.attr = op.attr if code is op.code else None
        self.bind(op.params, new.params)
        for source, region in zip(regions, new.regions, strict=True):
            with self.builder.inside(region):
                self.copy_region(source)
        if new in self.builder.exited:
            self.bind(op.results, new.results)
        else:
            self.builder.jump(ops.UNREACHABLE)
