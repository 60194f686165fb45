"""Work out from the arguments how much room each `slot` needs, and whether it may outgrow that.

An array counts by its size where the host can tell it, and else by a bound, unless that is so high
that reserving it would leave few threads in flight.
"""

import math

from lanewise.abi.scratch import BUDGET, HEAP_SHARE
from lanewise.analysis.alignment import LIMIT
from lanewise.analysis.flow import Flow
from lanewise.analysis.lifetimes import families
from lanewise.analysis.points_to import PointsTo
from lanewise.analysis.size_bounds import SizeBounds
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import FALSE, Module, Op, Value, i64
from lanewise.ir.rewriter import Rewriter, replace_ops
from lanewise.passes.utils.local_arrays import MAX_ARRAY_BYTES

# A higher bound leaves less than a warp in flight.
_MAX_BOUND = BUDGET // 32


def size_slots(module: Module) -> Module:
    if not (slots := module.find(ops.SLOT)):
        return module
    builder, body = Builder(), module.kernel.body
    bounds, emit = SizeBounds(module, builder), builder.emit
    rooms: dict[Value, Value] = dict.fromkeys(slots, i64(0))
    growing: dict[Value, Value] = dict.fromkeys(slots, FALSE)
    inexact: set[Value] = set()
    highest = min(_MAX_BOUND, BUDGET // math.prod(module.group or ()))
    for reserve in module.find(ops.RESERVE):
        slot, size = reserve.operands
        if room := bounds.exact(size):  # a size past the limit fails its check
            fits = emit(ops.WITHIN, room, i64(MAX_ARRAY_BYTES + 1))
        else:
            room, fits = i64(0), FALSE
            if bound := bounds.upper(size):
                limit = HEAP_SHARE if bound.is_loose else highest
                room, fits = bound.value, emit(ops.LE, bound.value, i64(limit))
            growing[slot] = emit(ops.OR, growing[slot], emit(ops.NOT, fits))
            inexact.add(slot)
        rooms[slot] = emit(ops.MAX, rooms[slot], emit(ops.SELECT, fits, room, i64(0)))
    # Slots that one pointer may name must be laid out alike.
    for family in families(body, PointsTo(Flow(body))):
        among = [slot for slot in family if slot in growing]
        is_fixed = builder.all_of(emit(ops.NOT, growing[slot]) for slot in among)
        growing.update(dict.fromkeys(among, emit(ops.NOT, is_fixed)))

    def sized(_: Rewriter, slot: Op) -> Value:
        room = emit(ops.AND, emit(ops.ADD, rooms[slot], i64(LIMIT - 1)), i64(-LIMIT))
        return emit(ops.SIZED_SLOT, room, growing[slot], attr=int(slot not in inexact))

    return replace_ops(module, slots, sized, builder)
