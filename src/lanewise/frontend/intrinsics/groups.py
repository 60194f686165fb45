"""`lw.group` and `lw.warp`."""

import math
import operator
from functools import partial

from lanewise.errors import misuse
from lanewise.frontend import calls, collectives, kinds, protocols, views
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts, storage
from lanewise.frontend.intrinsics.registry import intrinsic
from lanewise.frontend.intrinsics.threads import axis_number
from lanewise.frontend.values import (
    NONE,
    Array,
    Number,
    Static,
    Val,
    boolean,
    integer,
    leaves,
    number,
)
from lanewise.ir import ops, types
from lanewise.ir.idioms import highest_lane, lanes_below, thread_number
from lanewise.ir.nodes import TRUE, Value, const, i64
from lanewise.language import group, warp
from lanewise.library import primitives
from lanewise.support.diagnostics import report

_FALSE = number(False)
# Sizes in bytes are clamped to this as they are multiplied, so that none wraps.
_HUGE = 2**31


def _shape(frame: Frame) -> tuple[int, ...]:
    """Return the group's shape, and so make this a kernel with groups."""
    unit = frame.unit
    if unit.group is None:
        complaint = f"{unit.module.kernel.name} uses lw.group or lw.warp, so it needs a group size"
        advice = "Write @lw.kernel(group=64), or .options(group=64)."
        raise misuse(ValueError(report(complaint, frame.location(), advice)))
    unit.module.group = unit.group
    return unit.group


def _emit(frame: Frame, code: ops.Opcode, *operands: Value, attr: int | None = None) -> Value:
    _shape(frame)
    return frame.emit(code, *operands, attr=attr)


def _lanes(frame: Frame) -> int:
    frame.unit.reads_warp_size = True
    return frame.unit.warp_size


def _lane(frame: Frame) -> Value:
    return _emit(frame, ops.LANE, attr=_lanes(frame))


@intrinsic(group.size)
def _size(frame: Frame, axis: Val = NONE) -> Number:
    return number(_shape(frame)[axis_number(frame, axis)])


@intrinsic(warp.size)
def _warp_size(frame: Frame) -> Val:
    _shape(frame)
    return number(_lanes(frame))


@intrinsic(group.count)
def _count(frame: Frame, axis: Val = NONE) -> Val:
    extent = frame.emit(ops.GRID_SIZE, attr=axis_number(frame, axis))
    return integer(frame.emit(ops.FLOORDIV, extent, _size(frame, axis).ir))


def _place(code: ops.Opcode, frame: Frame, axis: Val = NONE) -> Val:
    return integer(_emit(frame, code, attr=axis_number(frame, axis)))


def _barrier(code: ops.Opcode, frame: Frame) -> Val:
    _emit(frame, code)
    return NONE


intrinsic(group.id)(partial(_place, ops.GROUP_ID))
intrinsic(group.thread)(partial(_place, ops.THREAD))
intrinsic(group.barrier)(partial(_barrier, ops.BARRIER))
intrinsic(warp.barrier)(partial(_barrier, ops.WARP_BARRIER))
intrinsic(warp.id)(lambda frame: integer(_emit(frame, ops.WARP_ID)))
intrinsic(warp.lane)(lambda frame: integer(_lane(frame)))


@intrinsic(group.shared)
def _shared(frame: Frame, shape: Val, dtype: Val) -> Val:
    emit, element = frame.emit, casts.element_type(frame, dtype)
    extents = [
        conv.as_index(frame, n, "a shared array's shape") for n in storage.extents(frame, shape)
    ]
    size: Value = i64(element.dtype.itemsize)
    for extent in extents:
        message = "a shared array cannot have the extent {}"
        is_valid = emit(ops.LE, i64(0), extent)
        frame.check(is_valid, "ValueError", message, integer(extent), optional=False)
        clamped = emit(ops.MIN, emit(ops.MAX, extent, i64(0)), i64(_HUGE))
        size = emit(ops.MUL, emit(ops.MIN, size, i64(_HUGE)), clamped)
    strides = views.packed_strides(frame, extents, element.dtype.itemsize)
    return views.unfold(frame, Array.of(_emit(frame, ops.SHARED, size), extents, strides, element))


@intrinsic(group.broadcast)
def _broadcast(frame: Frame, x: Val, thread: Val) -> Val:
    shape, by_axis = _shape(frame), protocols.is_tuple(thread)
    place = [conv.as_index(frame, part, "a thread") for part in storage.extents(frame, thread)]
    extents = shape if by_axis else (math.prod(shape),)
    if len(place) != len(extents):
        raise frame.error(f"a thread of this group has {len(shape)} indices, not {len(place)}")
    for index, extent in zip(place, extents, strict=True):
        message = f"thread {{}} is out of bounds for a group of size {extent}"
        inside = frame.emit(ops.WITHIN, index, i64(extent))
        frame.check(inside, "IndexError", message, integer(index), optional=False)
    source = thread_number(frame.builder, shape, place) if by_axis else place[0]
    return collectives.exchange(frame, ops.BROADCAST, x, source)


def _shuffle(frame: Frame, x: Val, lane: Value) -> Val:
    return collectives.moved(frame, x, lambda xs: [_emit(frame, ops.SHUFFLE, v, lane) for v in xs])


def _relative(frame: Frame, code: ops.Opcode, x: Val, by: Val) -> Val:
    return _shuffle(frame, x, frame.emit(code, _lane(frame), conv.as_index(frame, by, "a shuffle")))


def _ballot(frame: Frame, condition: Value) -> Number:
    return Number(_emit(frame, ops.BALLOT, condition), kinds.U64)


def _anywhere(frame: Frame, condition: Value) -> Value:
    return frame.emit(ops.NE, _ballot(frame, condition).ir, const(types.U64, 0))


def _everywhere(frame: Frame, condition: Value) -> Val:
    return boolean(frame.emit(ops.NOT, _anywhere(frame, frame.emit(ops.NOT, condition))))


@intrinsic(warp.first)
def _first(frame: Frame, x: Val) -> Val:
    _shape(frame)
    return collectives.moved(frame, x, lambda xs: [frame.emit(ops.WARP_FIRST, v) for v in xs])


def _matches_first(frame: Frame, x: Val) -> Value:
    same: Value = TRUE
    x = collectives.spread(frame, x)
    for own, first in zip(leaves(x), leaves(_first(frame, x)), strict=True):
        same = frame.emit(ops.AND, same, casts.same_bits(frame, own, first).ir)
    return same


intrinsic(warp.shuffle)(
    lambda frame, x, lane: _shuffle(frame, x, conv.as_index(frame, lane, "a lane"))
)
intrinsic(warp.shuffle_up)(lambda frame, x, n: _relative(frame, ops.SUB, x, n))
intrinsic(warp.shuffle_down)(lambda frame, x, n: _relative(frame, ops.ADD, x, n))
intrinsic(warp.shuffle_xor)(lambda frame, x, mask: _relative(frame, ops.XOR, x, mask))
intrinsic(warp.active)(lambda frame: _ballot(frame, TRUE))
intrinsic(warp.ballot)(lambda frame, p: _ballot(frame, conv.truth(frame, p)))
intrinsic(warp.any)(lambda frame, p: boolean(_anywhere(frame, conv.truth(frame, p))))
intrinsic(warp.all)(lambda frame, p: _everywhere(frame, conv.truth(frame, p)))
intrinsic(warp.match_all)(lambda frame, x: _everywhere(frame, _matches_first(frame, x)))
intrinsic(warp.match_any)(lambda frame, x: calls.call_library(frame, "collectives", "match_any", x))
intrinsic(primitives.matches_first)(lambda frame, x: boolean(_matches_first(frame, x)))


def _reduce(code: ops.Opcode, frame: Frame, x: Val, op: Val) -> Val:
    _shape(frame)
    return collectives.combine(frame, code, x, op)[0]


def _vote(name: str, op: object, frame: Frame, p: Val) -> Val:
    _shape(frame)
    vote = boolean(conv.truth(frame, p))
    result, function = collectives.combine(frame, ops.REDUCE_GROUP_WITH, vote, Static(op))
    function.name = name
    return result


intrinsic(warp.reduce)(partial(_reduce, ops.REDUCE_WARP_WITH))
intrinsic(group.reduce)(partial(_reduce, ops.REDUCE_GROUP_WITH))
intrinsic(group.any)(partial(_vote, "any", operator.or_))
intrinsic(group.all)(partial(_vote, "all", operator.and_))


def _previous_lane(frame: Frame, value: Val) -> tuple[Val, Value]:
    emit, below = frame.emit, lanes_below(frame.builder, _lane(frame))
    lane = highest_lane(frame.builder, emit(ops.AND, _ballot(frame, TRUE).ir, below))
    return _shuffle(frame, value, lane), emit(ops.LT, lane, i64(0))


def _previous_thread(frame: Frame, value: Val) -> tuple[Val, Value]:
    own = thread_number(frame.builder, _shape(frame))
    before = frame.emit(ops.MAX, frame.emit(ops.SUB, own, i64(1)), i64(0))
    earlier = collectives.exchange(frame, ops.GROUP_SHUFFLE, value, before)
    return earlier, frame.emit(ops.EQ, own, i64(0))


def _scan(
    code: ops.Opcode,
    previous: collectives.Previous,
    frame: Frame,
    x: Val,
    op: Val,
    exclusive: Val = _FALSE,
    initial: Val = NONE,
) -> Val:
    _shape(frame)
    shifted = conv.constant_int(frame, exclusive, "whether a scan is exclusive")
    return collectives.scan(frame, code, x, op, initial, previous if shifted else None)


intrinsic(warp.scan)(partial(_scan, ops.SCAN_WARP_WITH, _previous_lane))
intrinsic(group.scan)(partial(_scan, ops.SCAN_GROUP_WITH, _previous_thread))
