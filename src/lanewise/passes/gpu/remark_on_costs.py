"""Remark on what each operation will cost a warp. The module does not change.

The vendor's compiler and the hardware make these decisions, so no other pass can speak of them.
"""

from lanewise.analysis.points_to import access_size
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, walk
from lanewise.ir.remarks import Kind, is_collecting, remark
from lanewise.passes.utils.costs import remark_on_control, remark_on_gaps


def remark_on_costs(module: Module) -> Module:
    if not is_collecting():
        return module
    uniformity = Uniformity.in_vector(module)
    for op in walk(module.kernel.body):
        if op.code in (ops.LOAD, ops.STORE):
            _remark_on_access(op, uniformity)
        elif op.code.pure and op.type is types.F64 and uniformity.varies(op):
            remark(Kind.DOUBLES, op.location)
        else:
            remark_on_control(op, uniformity)
    return module


def _remark_on_access(op: Op, uniformity: Uniformity) -> None:
    space, stride = op.operands[0].type, uniformity.stride(op.operands[0])
    if space is not types.GLOBAL:
        remark(Kind.IN_SPACE, op.location, space.name, op.code.name)
    elif stride in (0, access_size(op), -access_size(op)):
        remark(Kind.COALESCED if stride else Kind.UNIFORM, op.location, op.code.name)
    else:
        remark_on_gaps(op, uniformity, by_lane=False)
