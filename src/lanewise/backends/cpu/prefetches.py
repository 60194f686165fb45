"""Prefetches what the processor would not: a group's input, and the next tile of a transpose.

Memory would be idle during a group's other phases, and a tile's columns are a row apart. A prefetch
never faults, so it may pass an array's end.
"""

from collections.abc import Iterable
from functools import partial, reduce

from lanewise.analysis.access.addresses import Addresses
from lanewise.analysis.interior import usual_path
from lanewise.analysis.points_to import access_size, accesses
from lanewise.analysis.uniformity import Uniformity
from lanewise.backends.cpu.vectors import Vectors
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, Value, walk

_LINE = 64
# In bytes: far enough that a line arrives from memory while a group does its work.
_AHEAD = 2048
# A smaller array is in the caches, where prefetching its tiles gains nothing.
_UNCACHED_BYTES = 8 << 20

# The values of operations such as `index`, by code and axis.
Position = dict[tuple[ops.Opcode, int | None], str]


def find_sequential_loads(module: Module, uniformity: Uniformity) -> set[Op]:
    """The loads of consecutive elements, in a kernel whose groups lie along one axis."""
    return {
        op
        for op in walk(module.kernel.body if module.group and module.rank == 1 else [])
        if op.code is ops.LOAD
        and op.operands[0].type is types.GLOBAL
        and uniformity.stride(op.operands[0]) == op.type.size
    }


def prefetch(vectors: Vectors, access: Op, width: int = 1) -> None:
    """Fetch the lines ahead of an access to `width` items a lane."""
    size = width * access_size(access) * vectors.count
    _fetch(vectors, vectors.scalar(access.operands[0]), range(_AHEAD, _AHEAD + size, _LINE))


def find_column_accesses(module: Module, addresses: Addresses) -> dict[Op, int]:
    """One access to each array that a tile walks down, with its stride from row to row."""
    schedule, found = module.schedule, dict[Value, tuple[Op, int]]()
    is_tiled = schedule.tile_rows > 1 and schedule.lanes > 1
    for op in accesses(module.with_body(usual_path(module.kernel.body))) if is_tiled else ():
        address = addresses.of(op)
        down = [stride.constant for stride in addresses.strides(address.offset, schedule.tile_axis)]
        across = [stride.constant for stride in addresses.strides(address.offset, module.rank - 1)]
        is_apart = across and all(stride is None or abs(stride) >= _LINE for stride in across)
        if is_apart and len(down) == 1 and down[0] and abs(down[0]) < _LINE:
            found.setdefault(address.base, (op, down[0]))
    return dict(found.values())


def prefetch_next_tile(
    vectors: Vectors, module: Module, access: Op, down: int, position: Position
) -> None:
    """At the start of a square tile's row `r`, fetch the column `r` of the tile to its right."""
    writer, i64, side = vectors.writer, vectors.writer.i64, module.schedule.tile_rows
    axes = module.schedule.tile_axis, module.rank - 1
    row, column = (i64("urem", position[ops.INDEX, axis], side) for axis in axes)
    extents = (position[ops.GRID_SIZE, axis] for axis in range(module.rank))
    threads = reduce(partial(i64, "mul"), extents)
    is_large = i64("icmp sge", threads, _UNCACHED_BYTES // abs(down))
    with writer.when(is_large), writer.when(i64("icmp ult", column, vectors.count)):
        pointers = vectors.vector(access.operands[0])
        lanes = [vectors.extract(vectors.wide("ptr"), pointers, lane) for lane in (0, 1)]
        first, second = (writer.value(f"ptrtoint ptr {lane} to i64") for lane in lanes)
        right = i64("mul", i64("sub", second, first), i64("add", row, side))
        top = writer.offset(lanes[0], i64("sub", right, i64("mul", row, down)))
        last = (side - 1) * down
        _fetch(vectors, top, [*range(last, 0, -_LINE if down > 0 else _LINE), 0])


def _fetch(vectors: Vectors, pointer: str, offsets: Iterable[int]) -> None:
    to_read, nearest, data = (("i32", flag) for flag in "031")
    for offset in offsets:
        at = vectors.writer.offset(pointer, offset)
        vectors.writer.call("void", "@llvm.prefetch.p0", ("ptr", at), to_read, nearest, data)
