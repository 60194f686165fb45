"""The body of a collective's operator, in a form that patterns can be matched on."""

from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Function, Module, Region
from lanewise.passes.common.dead_code import eliminate_dead_code
from lanewise.passes.common.inline import inline
from lanewise.passes.common.lower_ints import lower_region
from lanewise.passes.common.simplify import simplify


def simplified(module: Module, operator: Function) -> Region | None:
    """With its calls inlined, and its `return` last. None if it never returns."""
    builder = Builder()
    results = inline(builder, module, operator, operator.params)
    if builder.closed:
        return None
    builder.jump(ops.RETURN, None, *results)
    lower_region(builder.region, checks=False)  # only the form of the result is asked for
    alone = Module(
        Function(operator.name, [*operator.params, *module.kernel.params], builder.region)
    )
    return eliminate_dead_code(simplify(alone)).kernel.body
