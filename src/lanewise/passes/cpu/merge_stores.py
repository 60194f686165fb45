"""Where both arms of an `if` end by storing to the same elements, store once, after it.

A store under a mask is slow on most CPUs, and cannot go around the caches.
"""

from itertools import takewhile

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.flow import Flow, defined_in
from lanewise.ir import ops
from lanewise.ir.nodes import Module, Op, Region, Var, walk
from lanewise.ir.rewriter import Rewriter


def merge_stores(module: Module) -> Module:
    if not module.find(ops.IF):
        return module
    flow = Flow(body := module.kernel.body)
    addresses = Addresses(body, flow)
    for region in reversed([body, *(arm for op in walk(body) for arm in op.regions)]):
        region[:] = [new for op in region for new in (op, *_take_stores(op, flow, addresses))]
    return module.with_body(body)


def _last_stores(branch: Op, arm: Region) -> list[Op]:
    """The stores with which an arm ends, but for arithmetic, last first."""
    ending = takewhile(lambda op: op.code.pure or op.code is ops.STORE, reversed(arm[:-1]))
    return [op for op in ending if op.code is ops.STORE and arm[-1].attr is branch]


def _take_stores(branch: Op, flow: Flow, addresses: Addresses) -> Region:
    """Remove the pairs of stores, and give what replaces them."""
    if branch.code is not ops.IF or len(flow.exits[branch]) != 2:
        return []

    def is_match(pair: tuple[Op, ...]) -> bool:
        first, second = pair
        is_alike = (first.attr, first.operands[1].type) == (second.attr, second.operands[1].type)
        is_same = is_alike and addresses.distance(first, second) == 0
        return is_same and addresses.is_invariant(first.operands[0], branch)

    endings = (_last_stores(branch, arm) for arm in branch.regions)
    pairs = [*takewhile(is_match, zip(*endings, strict=False))][::-1]
    taken, arm = [first for first, _ in pairs], branch.regions[0]
    left = (op for op in arm if op.code is ops.STORE and op not in taken)
    if any(addresses.distance(op, first) for op in left for first in taken):
        return []  # that would split up a record, whose stores could be one wide access
    copier, inside = Rewriter(), defined_in(branch) if pairs else ()
    for pair in pairs:
        pointer, value = pair[0].operands
        branch.results = [*branch.results, merged := Var(value.type, owner=branch)]
        for store, region in zip(pair, branch.regions, strict=True):
            region[-1].operands = [*region[-1].operands, store.operands[1]]
            region.remove(store)
        copier.builder.location = pair[0].location
        copier.copy(pair[0], [copier.recompute(pointer, inside), merged])
    return copier.builder.region
