"""A thread's place in the launch."""

from functools import partial

from lanewise.errors import misuse
from lanewise.frontend import conversions as conv
from lanewise.frontend import tuples
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.values import NONE, Val, integer, is_static, number
from lanewise.ir import ops
from lanewise.language import grid, threads
from lanewise.library import primitives
from lanewise.support.diagnostics import report


def _index(rank: int, frame: Frame) -> Val:
    module = frame.unit.module
    if frame.unit.rank_is_open:
        module.rank, frame.unit.rank_is_open = rank, False
    if module.rank != rank:
        complaint = threads.rank_complaint(module.kernel.name, rank, module.rank)
        raise misuse(TypeError(report(complaint, frame.location())))
    index = tuples.integers([frame.emit(ops.INDEX, attr=axis) for axis in range(rank)])
    return index.parts[0] if rank == 1 else index


for _rank, _function in enumerate(
    (threads.index, threads.index2, threads.index3, threads.index4), 1
):
    intrinsic(_function)(partial(_index, _rank))


def axis_number(frame: Frame, axis: Val) -> int:
    if frame.unit.rank_is_open:
        frame.unit.guessed_axis = True
        return 0
    rank = frame.unit.module.rank
    if is_static(axis, None):
        if rank > 1:
            raise frame.error(
                f"a launch of rank {rank} needs an axis here", "Pass 0 for the first."
            )
        return 0
    given = conv.constant_int(frame, axis, "an axis")
    if not -rank <= given < rank:
        raise frame.error(f"a launch of rank {rank} has no axis {given}")
    return given % rank


@intrinsic(grid.size)
def _grid_size(frame: Frame, axis: Val = NONE) -> Val:
    return integer(frame.emit(ops.GRID_SIZE, attr=axis_number(frame, axis)))


@intrinsic(primitives.uninterruptible)
def _uninterruptible(frame: Frame) -> Val:
    frame.unit.module.interruptible = False
    return NONE


@intrinsic(primitives.fast_math)
def _fast_math(frame: Frame) -> Val:
    return number(frame.unit.module.math == "fast")
