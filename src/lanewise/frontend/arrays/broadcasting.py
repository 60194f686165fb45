"""NumPy's rules for combining shapes, whose extents may be known only at run time."""

from collections.abc import Sequence

from lanewise.frontend.context import Frame
from lanewise.frontend.values import integer
from lanewise.ir import ops
from lanewise.ir.nodes import TRUE, Const, Value, i64

Shape = Sequence[Value]
_ONE = i64(1)


def check(frame: Frame, holds: Value, error: str, template: str, *shapes: Shape) -> None:
    """Check a rule on shapes. The template has a `{}` for each, which is spelt as NumPy does."""
    spelt = (f"({','.join(['{}'] * len(shape))}{',' * (len(shape) == 1)})" for shape in shapes)
    extents = (integer(extent) for shape in shapes for extent in shape)
    frame.check(holds, error, template.format(*spelt), *extents)


def same(frame: Frame, a: Shape, b: Shape) -> Value:
    return frame.builder.all_of(frame.emit(ops.EQ, *pair) for pair in zip(a, b, strict=True))


def common_shape(
    frame: Frame,
    shapes: Sequence[Shape],
    error: str = "ValueError",
    subject: str = "operands",
) -> list[Value]:
    """Find the shape that all of these broadcast to, and check that there is one."""
    emit, rank = frame.emit, max(map(len, shapes), default=0)
    result: list[Value] = [_ONE] * rank
    fits: Value = TRUE
    for shape in shapes:
        for axis, extent in enumerate(shape, rank - len(shape)):
            known = result[axis]
            stretches = emit(ops.EQ, known, _ONE)
            fits = emit(ops.AND, fits, emit(ops.OR, stretches, _reaches(frame, extent, known)))
            is_final = isinstance(extent, Const) and extent is not _ONE
            result[axis] = extent if is_final else emit(ops.SELECT, stretches, extent, known)
    template = f"{subject} could not be broadcast together with shapes{' {}' * len(shapes)}"
    check(frame, fits, error, template, *shapes)
    return result


def _reaches(frame: Frame, extent: Value, wanted: Value) -> Value:
    return frame.emit(ops.OR, frame.emit(ops.EQ, extent, wanted), frame.emit(ops.EQ, extent, _ONE))


def require(frame: Frame, shape: Shape, wanted: Shape, template: str) -> None:
    """Check that one shape broadcasts to another. Any further leading axes must have one item."""
    padded = [*[_ONE] * (len(shape) - len(wanted)), *wanted]
    pairs = zip(reversed(shape), reversed(padded), strict=False)
    fits = frame.builder.all_of(_reaches(frame, *pair) for pair in pairs)
    check(frame, fits, "ValueError", template, shape, wanted)


def step(frame: Frame, extent: Value, wanted: Value, stride: Value) -> Value:
    """Find the stride of an axis that is broadcast to `wanted` items."""
    if extent is wanted:
        return stride
    # Either test would do. With both, it folds whichever of them is known.
    stretches = frame.emit(ops.EQ, extent, _ONE)
    if not isinstance(stretches, Const):
        stretches = frame.emit(ops.AND, stretches, frame.emit(ops.NE, extent, wanted))
    return frame.emit(ops.SELECT, stretches, i64(0), stride)
