"""Give a kernel whose lanes are not yet settled the number that the cost model finds cheapest."""

from lanewise.analysis.interior import find_split
from lanewise.ir.nodes import Module
from lanewise.ir.rewriter import Rewriter
from lanewise.passes.context import Context
from lanewise.passes.costs.choice import cheapest
from lanewise.passes.utils.versions import Versions


def choose_lanes(module: Module, context: Context) -> Module:
    """One lane gives its interior back, since it is better off with other assumptions."""
    if not module.schedule.is_tentative:
        return module
    module = cheapest(module, context)
    if (
        module.schedule.lanes > 1
        or module.schedule.folded_row
        or not find_split(module.kernel.body)
    ):
        return module
    prologue, test, _, general = Versions.of(module)
    body = [*(op for op in prologue if op is not test), *general]
    return Rewriter().run(module.with_body(body)).with_schedule(disjoint=False)
