"""Finds the loops in which each thread walks along a row of its own, as in `a[i, k]` for each k."""

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.analysis.flow import Counter, Flow, defined_in, find_counter, outward_jumps
from lanewise.analysis.points_to import access_size
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops, types
from lanewise.ir.nodes import Op, Region, Value, address_terms, i64, made_by, walk

_ACCESSES = (ops.LOAD, ops.STORE)
_PLAIN = (*_ACCESSES, ops.IF, ops.BLOCK, ops.EXIT, ops.CONTINUE, ops.RARE)


class RowLoop(NamedTuple):
    """An innermost loop that all lanes run equally often, with no check and no other way out."""

    loop: Op
    counter: Counter
    along: list[Op]  # the loads and stores that move on by one element in each round
    own: list[Op]  # those of them that have an unrelated address in each lane
    others: list[Op]  # those that move in any other way


def find_row_loops(body: Region, uniformity: Uniformity, flow: Flow) -> Iterator[RowLoop]:
    for loop in (op for op in walk(body) if op.code is ops.LOOP):
        counter, region = find_counter(loop, flow), loop.regions[0]
        if not (counter and counter.step == 1 and counter.param.type is types.I64):
            continue
        every, inside = [*walk(region)], defined_in(loop)
        plain = all(op.code.pure or op.code in _PLAIN for op in every)
        ends = [counter.guard.regions[k][-1] for k in (0, 1)]
        leaving = [jump for jump in outward_jumps(region) if jump not in ends]
        if not plain or leaving != [region[-1]] or region[-1].code is not ops.CONTINUE:
            continue
        if counter.guard.results:
            continue
        if not uniformity.is_uniform(counter.guard.operands[0]) or not _is_fixed(
            counter.stop, inside
        ):
            continue
        moving = [
            op for op in every if op.code in _ACCESSES and not _is_fixed(op.operands[0], inside)
        ]
        along = [op for op in moving if op in region and _advances(op, counter.param, inside)]
        if own := [op for op in along if uniformity.varies(op.operands[0])]:
            yield RowLoop(loop, counter, along, own, [op for op in moving if op not in along])


def _is_fixed(value: Value, inside: set[Value], depth: int = 8) -> bool:
    """Whether a value is the same in every round of the loop that defines `inside`."""
    if value not in inside:
        return True
    if not (depth and isinstance(value, Op) and value.code.pure):
        return False
    return all(_is_fixed(operand, inside, depth - 1) for operand in value.operands)


def _advances(access: Op, counter: Value, inside: set[Value]) -> bool:
    address = made_by(access.operands[0], ops.ADDRESS)
    if (
        not address
        or address.type is not types.GLOBAL
        or not _is_fixed(address.operands[0], inside)
    ):
        return False
    moving = [t for t in address_terms(address) if not all(_is_fixed(v, inside) for v in t)]
    if len(moving) != 1 or moving[0][1] is not i64(access_size(access)):
        return False
    index = moving[0][0]
    while index is not counter:
        added = made_by(index, ops.ADD)
        rest = [v for v in added.operands if not _is_fixed(v, inside)] if added else []
        if len(rest) != 1:
            return False
        index = rest[0]
    return True
