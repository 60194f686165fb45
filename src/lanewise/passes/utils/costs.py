"""The remarks on what an operation costs across lanes that a CPU and a GPU have in common."""

from lanewise.analysis.points_to import access_size
from lanewise.analysis.uniformity import Uniformity
from lanewise.analysis.wide_accesses import MAX_FIELDS
from lanewise.ir import ops
from lanewise.ir.nodes import Op
from lanewise.ir.remarks import Kind, remark


def remark_on_gaps(op: Op, uniformity: Uniformity, *, by_lane: bool) -> None:
    """Remark on a load or a store whose lanes are not side by side in memory."""
    step, rest = divmod(uniformity.stride(op.operands[0]) or 0, access_size(op))
    name = "gather" if op.code is ops.LOAD else "scatter"
    if 1 < step <= MAX_FIELDS and not rest:
        remark(Kind.STRIDED, op.location, name if by_lane else f"strided {op.code.name}")
    else:
        remark(Kind.SCATTERED, op.location, name)


def remark_on_control(op: Op, uniformity: Uniformity) -> None:
    if op.code is ops.CHECK:
        remark(Kind.CHECK_KEPT, op.location, op.attr.error, op.attr.template)
    elif op.code is ops.LOOP:
        is_divergent = uniformity.divergent_branch(op)
        remark(Kind.DIVERGENT_LOOP if is_divergent else Kind.UNIFORM_LOOP, op.location)
    elif op.code is ops.IF and not uniformity.is_uniform(op.operands[0]):
        remark(Kind.DIVERGENT_BRANCH, op.location)
