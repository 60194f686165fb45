"""Where both arms of an `if` end by storing to one element, store once, after it.

A store under a mask is slow on most CPUs, and cannot go around the caches.
"""

from lanewise.analysis.flow import Flow
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Region, Var, made_by, walk
from lanewise.passes.context import Context


def merge_stores(module: Module, _: Context) -> Module:
    body = module.kernel.body
    branches = [op for op in walk(body) if op.code is ops.IF]
    if branches:
        flow = Flow(body)
        for region in reversed([body, *(arm for op in walk(body) for arm in op.regions)]):
            region[:] = [new for op in region for new in (op, *_take_stores(op, flow))]
    return module


def _last_store(branch: Op, arm: Region) -> Op | None:
    ends = len(arm) > 1 and arm[-1].attr is branch and arm[-2].code is ops.STORE
    return arm[-2] if ends else None


def _take_stores(branch: Op, flow: Flow) -> Region:
    """Remove the pair, if there is one, and give what replaces it."""
    if branch.code is not ops.IF or len(flow.exits[branch]) != 2:
        return []
    first, second = (_last_store(branch, arm) for arm in branch.regions)
    if not first or not second or first.attr != second.attr:
        return []
    (pointer, value), (other, other_value) = first.operands, second.operands
    after: Region = []
    if pointer is not other:
        a, b = made_by(pointer, ops.ADDRESS), made_by(other, ops.ADDRESS)
        # What both arms can name was made before them.
        if not a or not b or [*a.operands] != [*b.operands]:
            return []
        pointer = Op(ops.ADDRESS, a.operands, a.type, None, a.location)
        after.append(pointer)
    if value.type is not other_value.type:
        return []
    merged = Var(value.type, owner=branch)
    branch.results = [*branch.results, merged]
    for arm in branch.regions:
        arm[-1].operands = [*arm[-1].operands, arm[-2].operands[1]]
        del arm[-2]
    return [*after, Op(ops.STORE, (pointer, merged), attr=first.attr, location=first.location)]
