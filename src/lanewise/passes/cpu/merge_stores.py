"""Where both arms of an `if` end by storing to one element, store once, after it.

A store under a mask is slow on most CPUs, and cannot go around the caches.
"""

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Region, Var, walk
from lanewise.ir.rewriter import Rewriter


def merge_stores(module: Module) -> Module:
    body = module.kernel.body
    branches = [op for op in walk(body) if op.code is ops.IF]
    if branches:
        flow = Flow(body)
        addresses = Addresses(body, flow)
        for region in reversed([body, *(arm for op in walk(body) for arm in op.regions)]):
            region[:] = [new for op in region for new in (op, *_take_stores(op, flow, addresses))]
    return module


def _last_store(branch: Op, arm: Region) -> Op | None:
    ends = len(arm) > 1 and arm[-1].attr is branch and arm[-2].code is ops.STORE
    return arm[-2] if ends else None


def _take_stores(branch: Op, flow: Flow, addresses: Addresses) -> Region:
    """Remove the pair, if there is one, and give what replaces it."""
    if branch.code is not ops.IF or len(flow.exits[branch]) != 2:
        return []
    first, second = (_last_store(branch, arm) for arm in branch.regions)
    if not first or not second or first.attr != second.attr:
        return []
    pointer, value = first.operands
    if value.type is not second.operands[1].type or addresses.distance(first, second) != 0:
        return []
    if not addresses.is_invariant(pointer, branch):
        return []
    copier, needed = Rewriter(), {pointer}
    for op in reversed(branch.regions[0]):
        needed.update(op.operands if op in needed else ())
    copier.copy_region([op for op in branch.regions[0] if op in needed])
    merged = Var(value.type, owner=branch)
    branch.results = [*branch.results, merged]
    for arm in branch.regions:
        arm[-1].operands = [*arm[-1].operands, arm[-2].operands[1]]
        del arm[-2]
    return [
        *copier.builder.region,
        Op(ops.STORE, (copier[pointer], merged), attr=first.attr, location=first.location),
    ]
