"""Settle how many threads run in one vector, where a rule or the option does.

Otherwise assume one register's worth, so that the interior can be found before it is priced.
"""

import math

from lanewise.analysis.groups import WARP_SIZE, uses_warps
from lanewise.analysis.waits import find_waits
from lanewise.ir import ops
from lanewise.ir.nodes import Module
from lanewise.ir.remarks import Kind, remark
from lanewise.passes.context import Context
from lanewise.passes.costs.choice import cheapest, most_lanes
from lanewise.passes.utils.rows import short_row


def propose_lanes(module: Module, context: Context) -> Module:
    waits = find_waits(module.kernel.body)
    watches = any(op.code is ops.ATOMIC_LOAD for polls in waits.values() for op in polls)
    if ruling := _ruling(module, context, watches=watches):
        lanes, reason = ruling
        if lanes > (most := most_lanes(module)) and not (module.group and uses_warps(module)):
            lanes, reason = most, "a vector's local arrays must fit one thread's stack"
        remark(Kind.LANES, None, reason)
        return module.with_schedule(lanes=lanes)
    module = module.with_schedule(lanes=context.machine.vector_bits // 32, is_tentative=True)
    return cheapest(module, context) if waits else module  # only vectors need their waits suspended


def _ruling(module: Module, context: Context, *, watches: bool) -> tuple[int, str] | None:
    """The lanes and the reason, where they are not a matter of cost."""
    width = context.machine.vector_bits // 32
    if module.schedule.in_order:
        return 1, "its threads must run in order"
    if module.group and uses_warps(module):
        return min(WARP_SIZE, _covering(math.prod(module.group))), "a warp is one vector"
    if watches and not module.group:
        return width, "a thread that watches a flag may be waiting for its neighbour"
    if module.origin and (lanes := module.origin.lanes):
        return min(lanes, _covering(math.prod(module.group or [lanes]))), "the option says so"
    if module.group:
        return _for_group(module.group, width), "they suit the shape of its group"
    if not module.schedule.folded_row and short_row(module):
        return 1, "its rows are too short to fill a vector"
    return None


def _covering(count: int) -> int:
    return 1 << (count - 1).bit_length()


def _for_group(group: tuple[int, ...], width: int) -> int:
    """Vectors that fit a group's rows need no masks, and keep indices linear."""
    fitting = (n for n in (min(2 * width, WARP_SIZE), width, width // 2) if group[-1] % n == 0)
    return next(fitting, min(width, _covering(math.prod(group))))
