"""Compiles for the extents of the arrays at hand, where code such as `f(*a[i])` needs a length.

A translation first takes every extent at run time. If it meets such code, it starts again with more
of them fixed, each under a guard. Only short extents are, and never the number of rows.
"""

import enum
from typing import Any

import numpy as np

from lanewise.abi.extents import MAX_EXTENT
from lanewise.capture.paths import Path
from lanewise.errors import CompileError
from lanewise.frontend.context import Frame
from lanewise.frontend.values import integer
from lanewise.ir import ops
from lanewise.ir.nodes import Region, Value, i64


class UnknownLength(CompileError):
    """A length that is needed at compile time is not known."""


class Fixed(enum.IntEnum):
    """Which extents are fixed. Each includes those before it."""

    NONE = 0
    ROW_LENGTHS = 1  # the last extent of an array with several axes
    INNER = 2  # every extent but the first
    VECTORS = 3  # that of an array with one axis


def _needs(rank: int, axis: int) -> Fixed | None:
    if axis == 0:
        return Fixed.VECTORS if rank == 1 else None
    return Fixed.ROW_LENGTHS if axis == rank - 1 else Fixed.INNER


def shape_of(
    frame: Frame, path: Path, array: np.ndarray[Any, Any], given: list[Value]
) -> list[Value]:
    """Choose an input's extents: each is the parameter that is given, or a guarded constant."""
    unit, shape = frame.unit, [*given]
    for axis, extent in enumerate(array.shape):
        needed = _needs(array.ndim, axis)
        if needed is not None and needed <= unit.fixing and extent <= MAX_EXTENT:
            unit.guard_set.add((*path, ("attr", "shape"), ("item", axis)))
            unit.fixed_extents[given[axis]] = shape[axis] = i64(extent)
    return shape


def check(frame: Frame) -> None:
    """Start the kernel by checking its fixed extents, since an exported one has no guards."""
    checks: Region = []
    template = "this kernel was compiled for an extent of {}, but an array has {}"
    with frame.builder.resumed(checks):
        for given, fixed in frame.unit.fixed_extents.items():
            holds = frame.emit(ops.EQ, given, fixed)
            frame.check(
                holds, "ValueError", template, integer(fixed), integer(given), optional=False
            )
    frame.unit.module.kernel.body[:0] = checks
