"""The limits on local arrays, and the size in which each is accessed."""

from collections import defaultdict

from lanewise.analysis.points_to import PointsTo, access_size, accesses
from lanewise.errors import CompileError
from lanewise.ir import ops, types
from lanewise.ir.nodes import Const, Module, Op, Value, address_terms, walk
from lanewise.support.diagnostics import report

MAX_THREAD_BYTES = 256 * 1024


def check_group_size(arrays: list[Op], threads: int, limit: int) -> None:
    if (size := threads * sum(op.attr for op in arrays)) > limit:
        complaint = f"the local arrays of a group take {size:,} bytes, but it may have {limit:,}"
        raise CompileError(report(complaint, arrays[-1].location, "Use a smaller group."))


def access_units(module: Module, points_to: PointsTo) -> dict[Value, int]:
    """For each local array, the one size that it is accessed in, or 0."""
    sizes: dict[Value, set[int]] = defaultdict(set)
    for op in accesses(module):
        if op.operands[0].type is types.PRIVATE:
            for root in points_to.of(op.operands[0]):
                sizes[root].add(access_size(op))
    local, every = module.find(ops.LOCAL), walk(module.kernel.body)
    units: dict[Value, int] = {op: min(sizes[op]) if len(sizes[op]) == 1 else 0 for op in local}
    pointers = [v for op in every for v in (op, *op.params, *op.results) if v.type is types.PRIVATE]
    for pointer in pointers:
        shared = {units[root] for root in points_to.of(pointer)}
        unit = max(shared, default=0)
        terms = address_terms(pointer) if unit else []
        # Arrays that one variable may name must be laid out alike.
        if len(shared) > 1 or not all(_is_multiple(*term, unit) for term in terms):
            return dict.fromkeys(units, 0)
    return units


def _is_multiple(index: Value, stride: Value, unit: int) -> bool:
    return any(isinstance(v, Const) and v.value % unit == 0 for v in (index, stride)) or unit == 1
