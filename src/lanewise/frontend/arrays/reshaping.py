"""Gives an array's elements a new shape: as a view where strides can say it, or else as a copy."""

from collections.abc import Sequence

from lanewise.abi.facts import EXTENT_LIMIT
from lanewise.frontend import conversions as conv
from lanewise.frontend import merging, views
from lanewise.frontend.arrays import allocation
from lanewise.frontend.arrays.broadcasting import Shape
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Array, Shaped, Val, integer
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, TRUE, Const, Value, i64

_ONE = i64(1)


def reshape(frame: Frame, array: Shaped, extents: Sequence[Val], *, strided: bool) -> Shaped:
    """`array.reshape(extents)`. Unless `strided`, only a contiguous array gives a view."""
    shape = _resolve(frame, extents, views.size(frame, array.shape))
    if not isinstance(array, Array):
        return array if shape == array.shape else _copied(frame, array, shape)
    if strided and shape == array.shape:
        return array
    if strided and array.rank == 1:
        strides = views.packed_strides(frame, shape, 1)
        strides = [frame.emit(ops.MUL, pitch, array.strides[0]) for pitch in strides]
        return Array.of(array.pointer, shape, strides, array.tag)
    packed = views.is_packed(frame, array)
    if not isinstance(packed, Const) and shape != array.shape:  # else a copy is what was asked for
        packed = frame.emit(ops.VIEWS_PACKED, packed, *array.shape, *array.strides)

    def otherwise() -> Array:
        exists, strides = _strides(frame, array, shape) if strided else (FALSE, [])
        return merging.branch(
            frame,
            exists,
            lambda: Array.of(array.pointer, shape, strides, array.tag),
            lambda: _copied(frame, array, shape),
        )

    merged = merging.branch(frame, packed, lambda: _packed(frame, array, shape), otherwise)
    return Array.of(merged.pointer, shape, merged.strides, merged.tag)


def _packed(frame: Frame, array: Array, shape: Shape) -> Array:
    strides = views.packed_strides(frame, shape, array.tag.dtype.itemsize)
    return Array.of(array.pointer, shape, strides, array.tag)


def _copied(frame: Frame, array: Shaped, shape: Shape) -> Array:
    return _packed(frame, allocation.copy(frame, array), shape)


def _resolve(frame: Frame, extents: Sequence[Val], total: Value) -> list[Value]:
    """Work out an extent that is given as a negative constant, and check the size."""
    emit = frame.emit
    shape = [conv.as_index(frame, extent, "a shape") for extent in extents]
    unknown = [k for k, n in enumerate(shape) if isinstance(n, Const) and n.value < 0]
    if len(unknown) > 1:
        raise frame.error("reshape can work out only one extent")
    if unknown and len(shape) == 1:
        return [total]
    given = [*shape]
    for extent in (n for n in shape if not isinstance(n, Const)):
        message = "a new shape has the extent {}; only a -1 known at compile time is worked out"
        is_natural = emit(ops.LE, i64(0), extent)
        frame.check(is_natural, "ValueError", message, integer(extent), optional=False)
    valid: Value = TRUE
    for k in unknown:
        others = views.size(frame, shape[:k] + shape[k + 1 :])
        shape[k], valid = emit(ops.FLOORDIV, total, others), emit(ops.NE, others, i64(0))
    # Dividing the size by each extent in turn cannot overflow, as their product could.
    left, valid = total, emit(ops.AND, valid, emit(ops.EQ, views.size(frame, shape), total))
    is_empty: Value = FALSE
    for extent in shape:
        valid = emit(ops.AND, valid, emit(ops.WITHIN, extent, i64(EXTENT_LIMIT)))
        is_empty = emit(ops.OR, is_empty, emit(ops.EQ, extent, i64(0)))
        left = emit(ops.FLOORDIV, left, extent)
    valid = emit(ops.AND, valid, emit(ops.OR, emit(ops.EQ, left, _ONE), is_empty))
    message = f"cannot reshape array of size {{}} into shape ({', '.join(['{}'] * len(shape))})"
    frame.check(valid, "ValueError", message, *map(integer, [total, *given]), optional=False)
    return shape


def _strides(frame: Frame, array: Array, shape: Shape) -> tuple[Value, list[Value]]:
    """Tell whether a view of this shape exists, and find its strides.

    An axis is known by its pitch: how many elements one of its items holds. An old axis that does
    not carry on from the one inside it must have the pitch of a new one, which takes its stride.
    Any other new axis carries on from its inner one. Old axes of one item count for nothing.
    """
    emit = frame.emit
    pitches = views.packed_strides(frame, shape, 1)
    old = [
        *zip(array.shape, array.strides, views.packed_strides(frame, array.shape, 1), strict=True)
    ]
    exists: Value = TRUE
    onward: Value = i64(0)
    for extent, stride, pitch in reversed(old):
        is_single = emit(ops.EQ, extent, _ONE)
        fits = emit(ops.OR, is_single, emit(ops.EQ, stride, onward))
        for other in pitches:
            fits = emit(ops.OR, fits, emit(ops.EQ, other, pitch))
        exists = emit(ops.AND, exists, fits)
        onward = emit(ops.SELECT, is_single, onward, emit(ops.MUL, stride, extent))
    strides: list[Value] = []
    onward = i64(array.tag.dtype.itemsize)
    for new_extent, new_pitch in zip(reversed(shape), reversed(pitches), strict=True):
        for extent, stride, pitch in old:
            starts = emit(ops.AND, emit(ops.NE, extent, _ONE), emit(ops.EQ, pitch, new_pitch))
            onward = emit(ops.SELECT, starts, stride, onward)
        strides.insert(0, onward)
        onward = emit(ops.MUL, onward, new_extent)
    return exists, strides
