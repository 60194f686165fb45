"""Decide which reshapes insist on a contiguous array, and which may fall back on a copy.

A fallback hides the view's strides from the analysis of sharing and from the vectoriser, and needs
scratch memory. That is a poor price for an argument, or a row of one, which is contiguous unless
the caller passed an unusual array. So such a reshape checks for that instead, if the kernel writes
the argument or has no other operation on whole arrays.
"""

from dataclasses import replace

from lanewise.analysis.points_to import written_inputs
from lanewise.ir import ops
from lanewise.ir.nodes import TRUE, Message, Module, Op, Value
from lanewise.ir.rewriter import Rewriter, replace_ops

_MESSAGE = Message(
    "reshape needs a contiguous array here; pass np.ascontiguousarray(a)", (), "ValueError", False
)


def settle_reshapes(module: Module) -> Module:
    if not (reshapes := module.find(ops.VIEWS_PACKED)):
        return module
    written = written_inputs(module)
    arrays = module.arrays().values()
    strict = [array for array in arrays if written[array.number] or not module.uses_arrays]

    def settle(copier: Rewriter, op: Op) -> Value:
        is_packed, layout = copier[op.operands[0]], op.operands[1:]
        rank = len(layout) // 2
        for array in strict:  # the first extent may be that of a slice
            if [*layout[1:]] == [*array.extents[-rank:][1:], *array.strides[-rank:]]:
                copier.builder.check(is_packed, _MESSAGE)
                return TRUE
        return is_packed

    result = replace_ops(module, reshapes, settle)
    if result.origin and result.find(ops.ALLOCATE):
        return replace(result, origin=result.origin._replace(uses_arrays=True))
    return result
