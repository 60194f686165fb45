"""Chooses the loops that the vendor's compiler is asked to unroll."""

import math

from lanewise.analysis.points_to import PointsTo
from lanewise.ir import ops
from lanewise.ir.nodes import Op, Region, walk
from lanewise.ir.types import PRIVATE

# A loop of up to so many rounds is unrolled if that costs little, or lets a local array live in
# registers.
_UNROLLED_ROUNDS, _UNROLLED_COST = 64, 1024
_IN_REGISTERS, _COST_FOR_REGISTERS = 512, 16_384


def should_unroll(loop: Op, points_to: PointsTo) -> bool:
    pointers = (op for op in walk(loop.regions[0]) if op.code is ops.ADDRESS and op.type is PRIVATE)
    frees_an_array = any(
        isinstance(root, Op) and root.code is ops.LOCAL and root.attr <= _IN_REGISTERS
        for op in pointers
        for root in points_to.of(op)
    )
    return _unrolled_cost(loop) <= (_COST_FOR_REGISTERS if frees_an_array else _UNROLLED_COST)


def _unrolled_cost(loop: Op) -> float:
    """A loop's cost once unrolled, or infinity unless its trip count is small and known."""
    rounds = loop.attr.rounds if loop.attr else None
    if rounds is None or rounds > _UNROLLED_ROUNDS:
        return math.inf
    return float(rounds * _cost(loop.regions[0]))


def _cost(region: Region) -> float:
    total = 0.0
    for op in region:
        if op.code is ops.LOOP and (unrolled := _unrolled_cost(op)) < math.inf:
            total += unrolled
        else:
            total += op.code.cost + sum(map(_cost, op.regions))
    return total
