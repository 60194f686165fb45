"""Copies to, from and between buffers, whatever their strides. All use the default stream."""

import functools
import operator
from typing import Any

import numpy as np

from lanewise.abi.buffers import address_of, phantom
from lanewise.abi.facts import MAX_RANK
from lanewise.capture import arrays
from lanewise.declaration import placement
from lanewise.devices.contents import check_fits, element, source_for, usable
from lanewise.devices.gpu import layouts
from lanewise.devices.gpu.buffers import Buffer
from lanewise.devices.gpu.pinned import Transfer
from lanewise.language.annotations import Array4
from lanewise.language.threads import index4
from lanewise.launch.kernel import kernel


@kernel(checks=False)
def _move(to: Array4[Any], source: Array4[Any]) -> None:
    i, j, k, m = index4()
    to[i, j, k, m] = source[i, j, k, m]


def to_numpy(buffer: Buffer) -> np.ndarray[Any, Any]:
    queue = buffer.device._default()
    for user in buffer._block.users:
        if user is not queue and user.reporters:
            user.synchronize()
    if layouts.is_sparse(buffer._phantom):
        buffer = buffer.copy()
    low, high = layouts.reach(buffer.shape, buffer.strides, buffer.itemsize)
    if buffer._contiguous:
        raw = host = np.empty(buffer.shape, buffer.dtype)
    else:
        raw, host = layouts.laid_out(buffer._phantom, buffer.strides)
    download = Transfer(address_of(raw), buffer._block.memory, buffer._offset + low, high - low)
    with queue.lock:
        queue.claim(buffer._block)
        failure = queue.drain([download])
    if failure:
        raise failure
    return host if buffer._contiguous else host.copy()


def copy_into(to: Buffer, source: Any) -> None:
    if arrays.on_device(source):
        with placement.preferring(to.device):
            source = usable(source)
        if source.device is to.device and source.dtype == to.dtype:
            check_fits(source.shape, to.shape)
            _between(to, source.copy() if to._overlaps(source) else source)
            return
    host = source_for(to.shape, to.dtype, source)
    if to._contiguous and (host.flags.c_contiguous or 0 not in host.strides):
        _upload(to, host)
    elif to.size:
        distinct = host[(*(slice(None if stride else 1) for stride in host.strides), ...)]
        _between(to, _upload(to.device.empty(distinct.shape, to.dtype), distinct))


def fill(to: Buffer, value: Any) -> None:
    item = element(value, to.dtype)
    if layouts.is_dense(to._phantom) and not any(item.tobytes()):
        low, high = layouts.reach(to.shape, to.strides, to.itemsize)
        to.device._default().clear(to._block, to._offset + low, high - low)
    else:
        copy_into(to, item)


def _upload(to: Buffer, host: np.ndarray[Any, Any]) -> Buffer:
    """To a contiguous buffer of the same shape and dtype."""
    host = np.asarray(host, order="C")
    to.device._default().send(address_of(host), to._block, to._offset, to.nbytes)
    return to


def _between(to: Buffer, source: Buffer) -> None:
    """On one device, with one dtype and no overlap. The source is broadcast."""
    if not to.nbytes:
        return
    padding = (0,) * (to.ndim - source.ndim)
    steps = (*padding, *(s * (n > 1) for n, s in zip(source.shape, source.strides, strict=True)))
    axes = _merged([*zip(to.shape, to.strides, steps, strict=True), (to.itemsize, 1, 1)])
    *outer, (run, _, _) = axes
    if not outer:
        queue = to.device._default()
        with queue.lock:
            queue.claim(to._block)
            queue.claim(source._block)
            places = (to._block.memory, to._offset, source._block.memory, source._offset)
            queue.driver.copy(queue.handle, *places, run)
            queue.queued()
        return
    strides = (stride for _, *pair in outer for stride in pair)
    bits = functools.reduce(operator.or_, strides, run | to._address | source._address | 8)
    unit = bits & -bits
    axes = outer + [(run // unit, unit, unit)] * (run > unit)
    shape, *both = zip(*[(1, 0, 0)] * (MAX_RANK - len(axes)), *axes, strict=True)
    views = [
        buffer._with(phantom(buffer._address, shape, np.dtype(f"u{unit}"), own))
        for buffer, own in zip((to, source), both, strict=True)
    ]
    launch = _move.options(device=to.device)[shape[-MAX_RANK:]]
    for index in np.ndindex(shape[:-MAX_RANK]):
        launch(views[0][index], views[1][index])


def _merged(axes: list[tuple[int, int, int]]) -> list[tuple[int, int, int]]:
    """Fewer axes that pair the same bytes. Each is an extent and two strides; the last is bytes."""
    *outer, run = axes
    merged = [run]
    for extent, *strides in sorted(outer, key=lambda axis: abs(axis[1])):
        inner, *steps = merged[0]
        if strides == [inner * step for step in steps]:
            merged[0] = (extent * inner, steps[0], steps[1])
        elif extent > 1:
            merged.insert(0, (extent, strides[0], strides[1]))
    return merged
