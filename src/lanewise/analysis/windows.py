"""Finds windows such as `a[i : i + 3]`, which are as long in each thread, but for an edge."""

from lanewise.analysis.flow import Flow
from lanewise.analysis.uniformity import Uniformity, vector_seed
from lanewise.analysis.wide_accesses import MAX_FIELDS
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, made_by


def has_windows(module: Module) -> bool:
    """Whether a loop runs over a slice whose start moves on by a little from thread to thread."""
    if not (module.uses_arrays and module.find(ops.MIN)):
        return False
    flow = Flow(body := module.kernel.body)
    uniformity = Uniformity(body, vector_seed(module.rank, MAX_FIELDS), flow)

    def is_clamped(length: Op) -> bool:
        strides = sorted(map(uniformity.stride, length.operands), key=bool)
        return strides[0] == 0 and strides[1] in range(-MAX_FIELDS, 0)

    sizes = flow.arithmetic_slice(head.operands[1] for head in module.find(ops.RANGE))
    return any(is_clamped(op) for value in sizes if (op := made_by(value, ops.MIN)))
