"""Under `checks=False`, drop bounds checks, overflow checks and assertions. `raise` stays."""

from lanewise.ir import ops
from lanewise.ir.nodes import TRUE, Module, walk
from lanewise.passes.context import Context


def strip_checks(module: Module, context: Context) -> Module:
    if not context.checks:
        for function in module.functions():
            for op in walk(function.body):
                if op.code is ops.CHECK and op.attr.optional:
                    op.operands = (TRUE, *op.operands[1:])  # the next copy leaves it out
    return module
