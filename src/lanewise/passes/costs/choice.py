"""Prices a kernel at each width, and gives it the lanes that suit its launch."""

import os
from collections import defaultdict
from dataclasses import replace

from lanewise.abi.schedules import LANE_COUNTS, Pricing
from lanewise.analysis.order import is_order_free
from lanewise.ir import ops
from lanewise.ir.nodes import Module
from lanewise.ir.remarks import Kind, is_collecting, remark
from lanewise.passes.context import Context
from lanewise.passes.costs.prices import Pricer
from lanewise.passes.costs.profile import Nest, profile
from lanewise.passes.costs.tables import Work
from lanewise.passes.utils.local_arrays import MAX_THREAD_BYTES

# Two lanes gain too little over one to be worth a variant.
PRICED = tuple(lanes for lanes in LANE_COUNTS if lanes != 2)
# `explain()` names so many lines, if each takes this share of the time.
_COSTLIEST, _NOTABLE = 3, 0.1


def most_lanes(module: Module) -> int:
    size = sum(op.attr for op in module.find(ops.LOCAL))
    return max(lanes for lanes in LANE_COUNTS if lanes == 1 or size * lanes <= MAX_THREAD_BYTES)


def cheapest(module: Module, context: Context) -> Module:
    nest, most = profile(module, module.rank - 1, context.machine), most_lanes(module)
    if module.find(ops.SLOT):  # more would multiply the memory that its arrays take
        most = min(most, context.machine.vector_bits // 32)
    pricers = {lanes: Pricer(context.machine, lanes) for lanes in PRICED if lanes <= most}
    pricing = Pricing(
        module.schedule.axes[module.rank - 1] if module.schedule.axes else module.rank - 1,
        tuple((lanes, round(pricer.total(nest), 2)) for lanes, pricer in pricers.items()),
        all(inner.is_known for inner in nest.walk()),
        nest.is_divergent,
        is_order_free(module),
    )
    lanes = pricing.best_for(context.facts.shape, context.facts.cores)
    if is_collecting():
        _remark(pricing, pricers[lanes], nest)
    module = module.with_schedule(lanes=lanes, is_tentative=False)
    return replace(module, pricing=pricing._replace(chosen=lanes))


def _remark(pricing: Pricing, pricer: Pricer, nest: Nest) -> None:
    each = {lanes: cycles / lanes for lanes, cycles in pricing.cycles}
    shown = (f"{lanes}: {cycles / each[pricer.lanes]:.2f}" for lanes, cycles in each.items())
    remark(Kind.LANES, None, "the cost model finds it the cheapest")
    remark(Kind.PRICES, None, ", ".join(shown))
    lines: dict[tuple[str, int], dict[Work, float]] = defaultdict(lambda: defaultdict(float))
    for op, work, cycles in pricer.parts(nest):
        if op.location and cycles:
            lines[op.location.file, op.location.line][work] += cycles
    totals = {place: sum(works.values()) for place, works in lines.items()}
    has_files = len({file for file, _ in lines}) > 1
    for file, line in sorted(totals, key=totals.__getitem__, reverse=True)[:_COSTLIEST]:
        share, works = totals[file, line] / sum(totals.values()), lines[file, line]
        if len(lines) > 1 and share >= _NOTABLE:
            place = f"{line} of {os.path.basename(file)}" if has_files else line
            most = max(works, key=works.__getitem__)
            remark(Kind.COSTLY, None, place, round(100 * share), most.value)
