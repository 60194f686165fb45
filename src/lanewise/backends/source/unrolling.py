"""Chooses the loops that the vendor's compiler is asked to unroll."""

import math

from lanewise.analysis.flow import Flow, find_counter
from lanewise.analysis.points_to import PointsTo
from lanewise.ir import ops
from lanewise.ir.nodes import Const, Op, Region, walk
from lanewise.ir.types import PRIVATE

# A loop of up to so many rounds is unrolled if that costs little, or lets a local array live in
# registers.
_UNROLLED_ROUNDS, _UNROLLED_COST = 64, 1024
_IN_REGISTERS, _COST_FOR_REGISTERS = 512, 16_384


def should_unroll(loop: Op, flow: Flow, points_to: PointsTo) -> bool:
    pointers = (op for op in walk(loop.regions[0]) if op.code is ops.ADDRESS and op.type is PRIVATE)
    frees_an_array = any(
        isinstance(root, Op) and root.code is ops.LOCAL and root.attr <= _IN_REGISTERS
        for op in pointers
        for root in points_to.of(op)
    )
    return _unrolled_cost(loop, flow) <= (_COST_FOR_REGISTERS if frees_an_array else _UNROLLED_COST)


def _unrolled_cost(loop: Op, flow: Flow) -> float:
    """A loop's cost once unrolled, or infinity unless its trip count is small and known."""
    counter = find_counter(loop, flow)
    if not (counter and isinstance(counter.start, Const) and isinstance(counter.stop, Const)):
        return math.inf
    steps = range(counter.start.value, counter.stop.value, counter.step)
    rounds = len(steps[: _UNROLLED_ROUNDS + 1])
    return math.inf if rounds > _UNROLLED_ROUNDS else rounds * _cost(loop.regions[0], flow)


def _cost(region: Region, flow: Flow) -> float:
    total = 0.0
    for op in region:
        unrolled = _unrolled_cost(op, flow) if op.code is ops.LOOP else math.inf
        if unrolled < math.inf:
            total += unrolled
        else:
            total += op.code.cost + sum(_cost(arm, flow) for arm in op.regions)
    return total
