"""Assignment to a whole array. As in NumPy, it acts as if the source were read first."""

from collections.abc import Callable, Iterator, Sequence

from lanewise.analysis.points_to import base_of
from lanewise.frontend import conversions as conv
from lanewise.frontend import elements, merging, views
from lanewise.frontend.arrays import allocation, broadcasting, equivalence, lazy, literals
from lanewise.frontend.context import Frame
from lanewise.frontend.values import EVERYWHERE, Array, Composite, Expression, Place, Shaped, Val
from lanewise.ir import ops
from lanewise.ir.nodes import FALSE, Value, i64, made_by
from lanewise.ir.types import GENERIC, PRIVATE

_MISFIT = "could not broadcast input array from shape {} into shape {}"


def assign(frame: Frame, target: Array, value: Val, where: Val = EVERYWHERE) -> None:
    """`target[...] = value`, at the elements where a mask of the same shape is true."""
    if literals.is_array_like(frame, value):
        value = literals.as_array(frame, value, target.element)
        broadcasting.require(frame, value.shape, target.shape, _MISFIT)
    guarded(frame, target, [value, where], lambda *sources: fill(frame, target, *sources))


def fill(frame: Frame, target: Array, value: Val, where: Val = EVERYWHERE) -> None:
    """Assign a value that is known to broadcast to the target, and not to overlap it."""

    def store(index: list[Value]) -> None:
        def write() -> None:
            item = converted_item(frame, value, index, target.shape, target)
            elements.write(frame, lazy.place(frame, target, index), item)

        chosen = conv.truth(frame, lazy.item(frame, where, index, target.shape))
        merging.branch(frame, chosen, write, lambda: None)

    lazy.for_each(frame, target.shape, store)


def converted_item(
    frame: Frame, value: Val, index: Sequence[Value], shape: Sequence[Value], target: Array
) -> Val:
    """Compute an item to store. An array's is cast, while a scalar must fit, as in any store."""
    item = lazy.item(frame, value, index, shape)
    return lazy.as_element(frame, item, target.element) if isinstance(value, Shaped) else item


def guarded(
    frame: Frame,
    target: Array,
    sources: Sequence[Val],
    write: Callable[..., None],
    *,
    in_step: bool = True,
) -> None:
    """Call `write` on the sources, or on copies of those parts that may overlap the target.

    With `in_step`, each element is read just before it is written, so the target itself is a safe
    operand. It is then never copied, which keeps `row += x` an update of each element.
    """

    def is_target(value: Val) -> bool:
        return (
            in_step
            and isinstance(value, Array)
            and value.parts == target.parts
            and _same_size(value, target)
        )

    def unified(value: Val) -> Val:
        """Put the target itself in the place of each operand that is the same view."""
        if isinstance(value, Expression):
            operands = map(unified, value.operands)
            return Expression.of(value.function, operands, value.shape, value.element)
        if isinstance(value, Array) and _same_elements(frame, value, target):
            return Array(target.parts, value.tag)
        return value

    def rivals(value: Val) -> Iterator[Array]:
        if isinstance(value, Expression):
            yield from _arrays(value.function)
            for operand in value.operands:
                yield from rivals(operand)
        elif not is_target(value):
            yield from (array for array in _arrays(value) if not _are_apart(target, array))

    def reads(is_wanted: Callable[[Val], bool], value: Val) -> bool:
        operands = value.operands if isinstance(value, Expression) else ()
        return is_wanted(value) or any(reads(is_wanted, operand) for operand in operands)

    def may_hold_target(value: Val) -> bool:
        """Whether it is the target, or a temporary that passes may find to be computed from it."""
        is_temporary = isinstance(value, Array) and value.pointer.type is PRIVATE
        return is_target(value) or (is_temporary and in_step and target.pointer.type is not PRIVATE)

    def detached(value: Val) -> Val:
        if not isinstance(value, Shaped) or not any(rivals(value)):
            return value
        if isinstance(value, Expression) and reads(may_hold_target, value):
            if not any(_arrays(value.function)):
                operands = [*map(detached, value.operands)]
                return Expression.of(value.function, operands, value.shape, value.element)
        return allocation.copy(frame, value)

    sources = [*map(unified, sources)]
    if any(reads(is_target, source) for source in sources):
        _check_distinct(frame, target)
    risk: Value = FALSE
    for rival in (array for source in sources for array in rivals(source)):
        risk = frame.emit(ops.OR, risk, _may_overlap(frame, target, rival))
    merging.branch(frame, risk, lambda: write(*map(detached, sources)), lambda: write(*sources))


def _check_distinct(frame: Frame, target: Array) -> None:
    """Refuse to update a broadcast view, whose element would change once for each of its places."""
    is_empty = frame.emit(ops.EQ, views.size(frame, target.shape), i64(0))  # may have any strides
    for extent, stride in zip(target.shape, target.strides, strict=True):
        is_short, moves = frame.emit(ops.LE, extent, i64(1)), frame.emit(ops.NE, stride, i64(0))
        holds = frame.emit(ops.OR, frame.emit(ops.OR, moves, is_short), is_empty)
        frame.check(holds, "ValueError", "cannot update a row whose stride is 0")


def _arrays(value: Val) -> Iterator[Array]:
    if isinstance(value, Array):
        yield value
    elif isinstance(value, Composite):
        for part in value.parts:
            yield from _arrays(part)


def _same_size(a: Array, b: Array) -> bool:
    return a.element.dtype.itemsize == b.element.dtype.itemsize


def _same_elements(frame: Frame, a: Array, b: Array) -> bool:
    if isinstance(a, Place) or not _same_size(a, b):
        return False
    first, second = ([part.ir for part in array.parts] for array in (a, b))
    return equivalence.are_equal(frame.builder.region, first, second)


def _are_apart(a: Array, b: Array) -> bool:
    if isinstance(a, Place) or len({a.pointer.type, b.pointer.type} - {GENERIC}) > 1:
        return True
    bases = {base_of(array.pointer) for array in (a, b)}
    return len(bases) > 1 and all(made_by(base, ops.ALLOCATE) for base in bases)


def _may_overlap(frame: Frame, a: Array, b: Array) -> Value:
    (first, *own), (second, *other) = _span(frame, a), _span(frame, b)
    if GENERIC in (first.type, second.type):
        first, second = merging.generic(frame, first), merging.generic(frame, second)
    return frame.emit(ops.OVERLAP, first, *own, second, *other)


def _span(frame: Frame, array: Array) -> tuple[Value, Value, Value]:
    """Find the pointer, and the range of offsets from it that holds every element."""
    emit = frame.emit
    low: Value = i64(0)
    high: Value = i64(array.element.dtype.itemsize)
    for extent, stride in zip(array.shape, array.strides, strict=True):
        reach = emit(ops.MUL, emit(ops.MAX, emit(ops.SUB, extent, i64(1)), i64(0)), stride)
        low = emit(ops.ADD, low, emit(ops.MIN, reach, i64(0)))
        high = emit(ops.ADD, high, emit(ops.MAX, reach, i64(0)))
    return array.pointer, low, high
