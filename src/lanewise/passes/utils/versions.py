"""A kernel in two versions: one that assumes what usually holds, and one for every thread."""

from typing import NamedTuple

from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Region, Value

# LLVM's time grows with each copy, and a body that costs more than this hides its masks anyway.
MAX_COST = 3000


class Versions(NamedTuple):
    """The parts of a kernel that is one `if`. Each version ends as a kernel's body does."""

    prologue: Region
    condition: Value
    usual: Region
    general: Region

    @classmethod
    def of(cls, module: Module) -> "Versions":
        *prologue, branch, _ = module.kernel.body
        usual, general = (
            [Op(ops.RETURN) if op.attr is branch else op for op in arm] for arm in branch.regions
        )
        return cls(prologue, branch.operands[0], usual, general)

    def joined(self, module: Module) -> Module:
        branch = Op(ops.IF, [self.condition])
        branch.regions = [
            [Op(ops.EXIT, attr=branch) if op.code is ops.RETURN else op for op in body]
            for body in (self.usual, self.general)
        ]
        return module.with_body([*self.prologue, branch, Op(ops.RETURN)])
