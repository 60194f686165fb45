"""Prefetches a group's input, since memory would be idle during the group's other phases."""

from lanewise.analysis.points_to import access_size
from lanewise.analysis.uniformity import Uniformity
from lanewise.backends.cpu.vectors import Vectors
from lanewise.ir import ops, types
from lanewise.ir.nodes import Module, Op, walk

_LINE = 64
# In bytes: far enough that a line arrives from memory while a group does its work.
_AHEAD = 2048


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
    """Fetch the lines ahead of an access to `width` items a lane.

    A prefetch never faults, so it may pass the array's end.
    """
    writer, pointer = vectors.writer, vectors.scalar(access.operands[0])
    for offset in range(_AHEAD, _AHEAD + width * access_size(access) * vectors.count, _LINE):
        at = writer.offset(pointer, offset)
        to_read, nearest, data = (("i32", flag) for flag in "031")
        writer.call("void", "@llvm.prefetch.p0", ("ptr", at), to_read, nearest, data)
