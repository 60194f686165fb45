"""Finds updates of neighbouring items, such as a vector's components, that can be made as one.

They are all made at the last. That is sound where nothing between can touch their items or leave
the region. A failed check may, since what its launch has written is then unspecified.
"""

from collections.abc import Iterator

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.uses import Uses
from lanewise.ir import ops, types
from lanewise.ir.nodes import Op, Region, walk

MAX_ITEMS = 4
Run = list[Op]  # in the order of the program, and of their addresses


def find_update_runs(region: Region, addresses: Addresses) -> Iterator[Run]:
    if not any(op.code is ops.ATOMIC for op in walk(region)):
        return
    used = Uses(region)

    def can_wait(op: Op) -> bool:
        is_update = op.code is ops.ATOMIC and op.attr != "exchange" and op not in used
        return is_update and op.operands[0].type is types.GLOBAL

    def continues(run: Run, op: Op) -> bool:
        is_alike = can_wait(op) and (op.attr, op.type) == (run[0].attr, run[0].type)
        return is_alike and len(run) < MAX_ITEMS and addresses.distance(run[-1], op) == op.type.size

    def can_pass(run: Run, op: Op) -> bool:
        if op.code in (ops.LOAD, ops.STORE):
            return not any(addresses.may_overlap(op, update) for update in run)
        return op.code.pure or op.code is ops.CHECK

    for whole in (region, *(arm for op in walk(region) for arm in op.regions)):
        run: Run = []
        for op in whole:
            if run and continues(run, op):
                run.append(op)
            elif not (run and can_pass(run, op)):
                if len(run) > 1:
                    yield run
                run = [op] if can_wait(op) else []
