"""The walk of a pass that keeps a bool beside some `int`s, through loops and branches."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from lanewise.ir import ops
from lanewise.ir.builder import Builder, result_type
from lanewise.ir.nodes import Op, Region, Value, Var, receivers
from lanewise.ir.types import BOOL, Type


def handed_over(op: Op) -> list[tuple[Value, Var]]:
    """What a loop or a jump passes, each with the parameter or result that receives it."""
    return [*zip(op.operands, receivers(op), strict=False)]


class FlaggedWords(ABC):
    """Changes a function in place. What is emitted goes before the operation being visited."""

    def __init__(self) -> None:
        self.builder = Builder()
        self.flags: dict[Value, Value] = {}
        self.replaced: dict[Value, Value] = {}  # operations that are dropped for other values

    @abstractmethod
    def is_flagged(self, value: Value) -> bool: ...

    @abstractmethod
    def flag(self, value: Value) -> Value: ...

    @abstractmethod
    def operation(self, op: Op) -> None: ...

    def emit(self, code: ops.Opcode, *operands: Value, type: Type | None = None) -> Op:
        """Add an operation unfolded, since folding would look through ones about to change."""
        return self.builder.append(code, operands, type or result_type(code, operands))

    def region(self, region: Region) -> None:
        old, region[:] = [*region], []
        for op in old:
            self.builder.region, self.builder.location = region, op.location
            if self.replaced:
                op.operands = [self.replaced.get(value, value) for value in op.operands]
            if op.code is ops.LOOP or op.code.attribute == "target":
                self.carry(op)
            elif op.operands:
                self.operation(op)
            if op not in self.replaced:
                region.append(op)
            op.results = self.with_flags(op.results) if op.regions else op.results
            op.params = self.with_flags(op.params)
            for inner in op.regions:
                self.region(inner)

    def with_flags(self, variables: Sequence[Var]) -> Sequence[Var]:
        added = {v: Var(BOOL, "flag", v.owner) for v in variables if self.is_flagged(v)}
        self.flags.update(added.items())
        return [*variables, *added.values()] if added else variables

    def carry(self, op: Op) -> None:
        flags = [self.flag(value) for value, var in handed_over(op) if self.is_flagged(var)]
        op.operands = [*op.operands, *flags]
