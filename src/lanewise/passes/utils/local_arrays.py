"""The limits on a thread's own arrays, and how one is cleared."""

import math

from lanewise.analysis.array_layouts import Layout, array_layouts
from lanewise.analysis.points_to import PointsTo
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
    """For each root of private pointers, the one size that it is accessed in, aligned; or 0."""
    layouts = array_layouts(module, points_to)
    return {root: layout.unit if layout else 0 for root, layout in layouts.items()}


def clear(builder: Builder, array: Value, size: int, layout: Layout | None) -> None:
    """Zero what may be read of so many bytes, in the array's own layout if it has one."""
    period, fields = layout or Layout.of_units(math.gcd(size, 4))
    count, rest = divmod(size, period)

    def store(index: Value, end: int = period) -> None:
        for offset, width in fields:
            if offset + width <= end:
                pointer = builder.address(builder.address(array, index, period), i64(offset), 1)
                builder.emit(ops.STORE, pointer, const(types.integer(8 * width, signed=False), 0))

    if count > max(_UNROLLED // len(fields), 1):
        builder.count(i64(0), i64(count), store)
    else:
        for position in range(count):
            store(i64(position))
    store(i64(count), rest)
