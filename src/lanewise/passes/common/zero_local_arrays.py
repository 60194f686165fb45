"""Zero each local array where it is made."""

from lanewise.analysis.array_layouts import array_layouts
from lanewise.analysis.flow import Flow
from lanewise.analysis.points_to import PointsTo
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Value
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.passes.utils.local_arrays import clear


def zero_local_arrays(module: Module) -> Module:
    if not (local := module.find(ops.LOCAL)):
        return module
    layouts = array_layouts(module, PointsTo(Flow(module.kernel.body)))

    def zero(copier: Rewriter, op: Op) -> Value:
        array = copier.emit(ops.LOCAL, attr=op.attr)
        clear(copier.builder, array, op.attr, layouts[op])
        return array

    return replace_ops(module, local, zero)
