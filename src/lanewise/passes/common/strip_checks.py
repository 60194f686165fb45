"""Under `checks=False`, drop bounds checks, overflow checks and assertions. `raise` stays."""

from lanewise.ir import ops
from lanewise.ir.nodes import TRUE, Module


def strip_checks(module: Module) -> Module:
    if module.checks:
        return module
    for op in module.operations():
        if op.code is ops.CHECK and op.attr.optional:
            op.operands = (TRUE, *op.operands[1:])  # the next copy leaves it out
    return module.with_kernel(module.kernel)
