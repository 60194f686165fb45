"""Bring every lane of a warp to each warp operation, and let a warp give up as one."""

from lanewise.analysis.groups import WARP_OPERATIONS
from lanewise.ir.nodes import Module
from lanewise.passes.context import Context
from lanewise.passes.utils.convergence import Converger, with_votes
from lanewise.passes.utils.runs import warp_scope


def converge_warps(module: Module, context: Context) -> Module:
    if not context.target.shuffles or not module.find(*WARP_OPERATIONS):
        return module
    module, scope = with_votes(module, warp_scope, context)
    return Converger(module, scope, context).run(module)
