"""Finds a contraction: a loop whose loads differ between lanes, but not between rows of them."""

from lanewise.analysis.access.addresses import Addresses, is_launch_constant
from lanewise.analysis.flow import outward_jumps
from lanewise.ir import ops, types
from lanewise.ir.loops import counter_of
from lanewise.ir.nodes import Module, Op, Region, Value, cost_of, find, made_by
from lanewise.passes.utils.interleave import MAX_COST

_UNSUITABLE = (ops.LOCAL, ops.SLOT, ops.PRINT, ops.NATIVE, ops.FENCE, *ops.ATOMIC_ACCESSES)


def shared_loads(module: Module, region: Region, *, despite_checks: bool = False) -> list[Op]:
    """Those loads, if a thread's work has one loop, and stores nothing that they could read.

    The loop has the same rounds in every thread, and makes each of these loads in every round.
    Any checks before it can be made twice.
    """
    loops = find(region, ops.LOOP) if module.rank > 1 else []
    if len(loops) != 1 or loops[0] not in region or cost_of(region) > MAX_COST:
        return []
    (loop,), counter = loops, counter_of(loops[0])
    if not (counter and counter.constant_step == 1 and loop.params) or module.find(*_UNSUITABLE):
        return []
    before, last = region[: region.index(loop)], counter.body[-1]
    if outward_jumps([*before, loop]):
        return []
    is_guarded = find([loop], ops.CHECK) or (find(before, ops.CHECK) and find(before, ops.STORE))
    if is_guarded and not despite_checks:
        return []
    if outward_jumps(counter.body) != [last] or last.code is not ops.CONTINUE:
        return []
    addresses = Addresses(module.kernel.body, disjoint=module.schedule.disjoint)
    bounds = addresses.inputs(counter.start) | addresses.inputs(counter.stop)
    if counter.induction.type is not types.I64 or not all(map(is_launch_constant, bounds)):
        return []

    def is_shared(pointer: Value) -> bool:
        moving = {v for v in addresses.inputs(pointer) if not is_launch_constant(v)}
        axes = {op.attr if (op := made_by(v, ops.INDEX)) else v for v in moving}
        return axes - {*range(module.rank - 2)} == {module.rank - 1, counter.induction}

    loads = [op for op in counter.body if op.code is ops.LOAD and is_shared(op.operands[0])]
    stores = find([*before, loop], ops.STORE)
    return [op for op in loads if not any(addresses.may_alias(op, store) for store in stores)]
