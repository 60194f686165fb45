"""The limits on a thread's own arrays, and the size in which each is accessed."""

from collections import defaultdict

from lanewise.analysis.alignment import Alignments
from lanewise.analysis.lifetimes import families
from lanewise.analysis.points_to import PointsTo, access_size, accesses
from lanewise.errors import CompileError
from lanewise.ir import ops, types
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import Module, Op, Value, const, i64
from lanewise.support.diagnostics import report

# For all of a thread's local arrays. The rest go to scratch memory.
MAX_THREAD_BYTES = 256 * 1024
# For one array in scratch memory; and on the CPU, for its copies in all the lanes of a vector, so
# that offsets fit in 32 bits.
MAX_ARRAY_BYTES, MAX_BLOCK_BYTES = 2**30, 2**31
# What each of the `heap_slots` takes.
SLOT_BYTES = 16
# Up to this many elements are cleared by a store each, and more by a loop.
_UNROLLED = 16


def check_group_size(arrays: list[Op], threads: int, limit: int) -> None:
    if (size := threads * sum(op.attr for op in arrays)) > limit:
        complaint = f"the local arrays of a group take {size:,} bytes, but it may have {limit:,}"
        raise CompileError(report(complaint, arrays[-1].location, "Use a smaller group."))


def access_units(module: Module, points_to: PointsTo) -> dict[Value, int]:
    """For each root of private pointers, the one size that it is accessed in, aligned; or 0.

    Arrays that one variable may name have the same answer.
    """
    body = module.kernel.body
    alignments, sizes = Alignments(body, {}), defaultdict[Value, set[int]](set)
    for op in accesses(module):
        if (pointer := op.operands[0]).type is types.PRIVATE:
            size = access_size(op)
            for root in points_to.of(pointer):
                sizes[root].add(size if alignments.of(pointer) >= size else 0)
    units: dict[Value, int] = {}
    for family in families(body, points_to):
        found = {size for root in family for size in sizes[root]}
        units.update(dict.fromkeys(family, found.pop() if len(found) == 1 else 0))
    return units


def clear(builder: Builder, array: Value, size: int, unit: int) -> None:
    """Zero so many bytes, in the array's own unit if it has one."""
    unit = unit or next(width for width in (4, 2, 1) if size % width == 0)
    word, count = const(types.integer(8 * unit, signed=False), 0), size // unit

    def store(index: Value) -> None:
        builder.emit(ops.STORE, builder.address(array, index, unit), word)

    if count > _UNROLLED:
        builder.count(i64(0), i64(count), store)
    else:
        for position in range(count):
            store(i64(position))
