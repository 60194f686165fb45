"""Copies to, from and within a GPU's memory, whatever the strides.

An array is given as its block and its view.
"""

import functools
import itertools
import operator
import struct
from typing import Any

import numpy as np

from lanewise.abi.buffers import ORIGIN, DeviceView, address_of, device_view
from lanewise.abi.facts import MAX_RANK, SMALL_LIMIT, array_facts
from lanewise.abi.launches import Header
from lanewise.devices.gpu import grids, layouts
from lanewise.devices.gpu.driver import Image
from lanewise.devices.gpu.launches import BoundProgram
from lanewise.devices.gpu.pinned import Transfer
from lanewise.devices.gpu.pool import Block
from lanewise.devices.gpu.queues import WorkQueue
from lanewise.support.forks import LOCK
from lanewise.support.interrupts import with_whole_imports

Axis = tuple[int, int, int]  # an extent, and the strides of the destination and of the source

_ARRAY_WORDS = 1 + 2 * MAX_RANK
_WORDS = struct.Struct(f"{8 * Header.SHAPE}x{MAX_RANK + 2 * _ARRAY_WORDS}q")
_PROGRAMS: dict[object, BoundProgram] = {}


def download(queue: WorkQueue, block: Block, view: DeviceView) -> np.ndarray[Any, Any]:
    """Wait for a contiguous copy on the host. The gaps between elements are fetched too."""
    low, high = layouts.byte_bounds(view)
    if view.flags.c_contiguous:
        raw = host = np.empty(view.shape, view.dtype)
    else:
        raw, host = layouts.host_array_like(view, view.strides)
    transfer = Transfer(address_of(raw), block.memory, block.offset_of(view) + low, high - low)
    with queue.lock:
        queue.claim(block)
        failure = queue.drain([transfer])
    if failure:
        raise failure
    return host if host is raw else host.copy()


def copy(queue: WorkQueue, to: Block, to_view: DeviceView, source: Block, view: DeviceView) -> None:
    """Copy between arrays of one device and one dtype that do not overlap, with broadcasting."""
    if not to_view.nbytes:
        return
    padding = (0,) * (to_view.ndim - view.ndim)
    steps = (*padding, *(s * (n > 1) for n, s in zip(view.shape, view.strides, strict=True)))
    axes = zip(to_view.shape, to_view.strides, steps, strict=True)
    *outer, (run, _, _) = _merged([*axes, (view.itemsize, 1, 1)])
    if not outer:
        queue.copy(to, to.offset_of(to_view), source, source.offset_of(view), run)
        return
    # Each thread moves the widest integer that divides every address.
    origin = 0 if queue.driver.target.has_addresses else ORIGIN
    starts = address_of(to_view) - origin, address_of(view) - origin
    strides = (stride for _, *pair in outer for stride in pair)
    bits = functools.reduce(operator.or_, strides, run | starts[0] | starts[1] | 8)
    unit = bits & -bits
    outer += [(run // unit, unit, unit)] * (run > unit)
    shape, to_steps, steps = zip(*([(1, 0, 0)] * MAX_RANK + outer)[-MAX_RANK:], strict=True)
    program, looped = _program(queue, unit, shape, to_steps, steps), outer[:-MAX_RANK]
    for index in itertools.product(*(range(extent) for extent, _, _ in looped)):
        first, second = starts
        for position, (_, to_stride, stride) in zip(index, looped, strict=True):
            first, second = first + position * to_stride, second + position * stride
        words = _WORDS.pack(*shape, first, *shape, *to_steps, second, *shape, *steps)
        program.run(0, words, to, source)


def _merged(axes: list[Axis]) -> list[Axis]:
    """Fewer axes that pair the same bytes. The last axis counts bytes, before and after."""
    *outer, run = axes
    merged = [run]
    for extent, *strides in sorted(outer, key=lambda axis: abs(axis[1])):
        inner, *steps = merged[0]
        if strides == [inner * step for step in steps]:
            merged[0] = (extent * inner, steps[0], steps[1])
        elif extent > 1:
            merged.insert(0, (extent, strides[0], strides[1]))
    return merged


def _program(
    queue: WorkQueue, unit: int, shape: tuple[int, ...], *strides: tuple[int, ...]
) -> BoundProgram:
    """The program that copies elements of `unit` bytes between arrays with these strides."""
    # At this address the code may assume that elements are aligned, and no more than that.
    views = [device_view(ORIGIN + unit, shape, np.dtype(f"u{unit}"), own) for own in strides]
    small_grid = max(shape) < SMALL_LIMIT and grids.takes_small_grids(queue.driver)
    key = (queue, unit, *map(array_facts, views), small_grid)
    return _PROGRAMS.get(key) or _PROGRAMS.setdefault(key, _load(queue, views, small_grid))


@with_whole_imports
def _load(queue: WorkQueue, views: list[DeviceView], small_grid: bool) -> BoundProgram:
    with LOCK:
        from lanewise.compiler.copies import compile_copy

        made = compile_copy(*views, target=queue.driver.target, small_grid=small_grid)
        assert made.layout is not None
        image = Image(made.binary, made.symbol, made.layout)
        return BoundProgram(queue, image, MAX_RANK, (Header.INPUTS, Header.INPUTS + _ARRAY_WORDS))
