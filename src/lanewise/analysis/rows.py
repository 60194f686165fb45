"""Finds the loops in which each thread walks along a row of its own, as in `a[i, k]` for each k."""

from collections.abc import Iterator
from typing import NamedTuple

from lanewise.analysis.access import forms
from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow, outward_jumps, usual_loops
from lanewise.analysis.points_to import access_size
from lanewise.analysis.uniformity import Uniformity
from lanewise.ir import ops, types
from lanewise.ir.loops import Counter, counter_of
from lanewise.ir.nodes import Op, Region, find, walk

_ACCESSES = (ops.LOAD, ops.STORE)
_OF_ROWS = (types.GLOBAL, types.PRIVATE)
_PLAIN = (*_ACCESSES, ops.IF, ops.BLOCK, ops.EXIT, ops.CONTINUE, ops.RARE)


class RowLoop(NamedTuple):
    """An innermost loop that all lanes run equally often, with no check and no other way out."""

    loop: Op
    counter: Counter
    # The accesses that move on by one element a round, in each lane's own row of an argument. There
    # are none if it only walks the thread's own arrays, whose lanes lie side by side.
    own: list[Op]
    others: list[Op]  # those that move other than by one element


def find_row_loops(body: Region, uniformity: Uniformity, flow: Flow) -> Iterator[RowLoop]:
    addresses = Addresses(body, flow)
    for loop in usual_loops(body):
        counter = counter_of(loop)
        if not (counter and counter.constant_step == 1 and counter.induction.type is types.I64):
            continue
        region, every = counter.body, [*walk(loop.regions[0][1:])]
        if not all(op.code.pure or op.code in _PLAIN for op in every):
            continue
        if outward_jumps(region) != [region[-1]] or region[-1].code is not ops.CONTINUE:
            continue
        if region[-1].attr is not loop or not uniformity.is_uniform(counter.more):
            continue
        accesses = find([loop], *_ACCESSES)
        moving = [op for op in accesses if not addresses.is_invariant(op.operands[0], loop)]
        along = [op for op in moving if op in region and _advances(addresses, op, loop, counter)]
        private = [op for op in along if op.operands[0].type is types.PRIVATE]
        own = [op for op in along if op not in private and uniformity.varies(op.operands[0])]
        if own or private:
            yield RowLoop(loop, counter, own, [op for op in moving if op not in along])


def _advances(addresses: Addresses, access: Op, loop: Op, counter: Counter) -> bool:
    address = addresses.of(access)
    step = addresses.step(address.offset, counter.induction, loop)
    is_row = address.base.type in _OF_ROWS and addresses.is_invariant(address.base, loop)
    return is_row and step == forms.number(access_size(access))
