"""Tells whether the order in which threads run can change a kernel's results."""

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.points_to import accesses
from lanewise.analysis.uses import Uses
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Module, Op, Value


def is_order_free(module: Module) -> bool:
    """Whether each element that is written is one thread's own, or takes only updates that commute.

    A shared float sum counts as one of those, though its last bits depend on the order.
    """
    if module.find(ops.PRINT, ops.COMPARE_EXCHANGE, ops.ATOMIC_LOAD, ops.NATIVE):
        return False
    addresses, used = Addresses(module.kernel.body), Uses(module.kernel.body)
    updates = module.find(ops.ATOMIC)
    # Updates of two kinds do not commute, and their arrays may overlap.
    if any(op in used or op.attr == "exchange" or op.attr != updates[0].attr for op in updates):
        return False
    arrays: dict[Value, list[Op]] = {}
    for op in (op for op in accesses(module) if op.operands[0].type is types.GLOBAL):
        for base in addresses.points_to.of(op.operands[0]):
            arrays.setdefault(base, []).append(op)

    def commute(every: list[Op]) -> bool:
        if all(op.code is ops.STORE for op in every):  # as when any thread may raise a flag
            first = every[0].operands[1]
            return isinstance(first, Const) and all(op.operands[1] is first for op in every)
        return len({op.code for op in every}) == 1

    def are_own(every: list[Op]) -> bool:
        return all(
            set.intersection(*(_picking(addresses, op, axis) for op in every))
            for axis in range(module.rank)
        )

    return all(commute(every) or are_own(every) for every in arrays.values())


def _picking(addresses: Addresses, access: Op, axis: int) -> set[object]:
    """The terms of an address that tell apart the threads along an axis, whatever the data."""
    found: set[object] = set()
    for index, stride in addresses.of(access).terms:
        variables = [variable.value for variable in index.coefficients() if variable.value]
        step = addresses.stride(index, axis)
        if len(variables) == 1 and step and step.constant:
            found.add((index, stride))
    return found
