"""Decide which reshapes insist on a contiguous array, and which may fall back on a copy.

A fallback hides the view's strides from the analysis of sharing and from the vectoriser, and needs
scratch memory. So a reshape of an argument, or of rows of one, checks that it is contiguous instead
if the kernel stores through the result, which a copy would lose. It does so too in a kernel with no
operation on whole arrays, where a fallback can double the time.
"""

from dataclasses import replace

from lanewise.analysis.flow import Flow
from lanewise.analysis.uses import closure
from lanewise.ir import ops
from lanewise.ir.nodes import TRUE, Message, Module, Op, Value, Var
from lanewise.ir.rewriter import Rewriter, replace_ops

_STORED = (
    "a store through reshape() or ravel() needs a contiguous argument; "
    "pass one, or store through its own axes or through a.flat"
)
_READ = "a.reshape() needs a contiguous argument here; np.reshape(a, shape) reads any array"


def settle_reshapes(module: Module) -> Module:
    if not (reshapes := module.find(ops.VIEWS_PACKED)):
        return module
    deciding, arrays = _conditions_of_stores(module), module.arrays().values()

    def is_of_argument(layout: list[Value]) -> bool:
        rank = len(layout) // 2  # the first extent may be that of a slice
        return any(layout[1:] == [*a.extents[-rank:][1:], *a.strides[-rank:]] for a in arrays)

    def settle(copier: Rewriter, op: Op) -> Value:
        is_packed, is_stored = copier[op.operands[0]], op in deciding
        if not (is_of_argument([*op.operands[1:]]) and (is_stored or not module.uses_arrays)):
            return is_packed
        text = _STORED if is_stored else _READ
        copier.builder.check(is_packed, Message(text, (), "ValueError", False))
        return TRUE

    result = replace_ops(module, reshapes, settle)
    if result.origin and result.find(ops.ALLOCATE):
        return replace(result, origin=result.origin._replace(uses_arrays=True))
    return result


def _conditions_of_stores(module: Module) -> set[Value]:
    """Find the condition of each `if` that chooses a pointer which is written through."""
    flow = Flow(module.kernel.body)
    written = [op.operands[0] for op in module.find(*ops.WRITES)]
    pointers = closure(written, lambda p: [v for v in flow.origins(p) if v.type.is_pointer])
    owners = (pointer.owner for pointer in pointers if isinstance(pointer, Var))
    return {owner.operands[0] for owner in owners if owner and owner.code is ops.IF}
