"""Makes arrays, and decides when an expression must be computed into one."""

from collections.abc import Callable, Iterable

from lanewise.frontend import elements, references, views
from lanewise.frontend.arrays import lazy
from lanewise.frontend.arrays.broadcasting import Shape
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Array, Composite, Element, Expression, Field, Shaped, Val
from lanewise.ir import ops
from lanewise.ir.nodes import Region, Value, i64, made_by, walk


def check_size(frame: Frame, extents: Shape) -> None:
    """Check that a product of extents does not overflow."""
    size: Value = i64(1)
    for extent in extents:
        fits = frame.emit(ops.MUL_FITS, size, extent)
        frame.check(fits, "ValueError", "this array is too big", optional=False)
        size = frame.emit(ops.MUL, size, extent)


def allocate(frame: Frame, shape: Shape, element: Element) -> Array:
    """Make a new row-major array, whose elements are not yet set. No extent may be negative."""
    itemsize, frame.unit.uses_arrays = element.dtype.itemsize, True
    check_size(frame, [*shape, i64(itemsize)])
    pointer = frame.emit(ops.ALLOCATE, views.size(frame, shape), attr=itemsize)
    strides = views.packed_strides(frame, shape, itemsize)
    return views.unfold(frame, Array.of(pointer, shape, strides, element.plain))


def copy(frame: Frame, value: Shaped) -> Array:
    """Compute the elements of an expression, or copy those of an array, into a new one."""
    result = allocate(frame, value.shape, value.element)

    def store(index: list[Value]) -> None:
        item = lazy.item(frame, value, index, value.shape)
        elements.write(frame, lazy.place(frame, result, index), item)

    lazy.for_each(frame, value.shape, store)
    return result


def computed(frame: Frame, value: Val) -> Val:
    """Replace each expression in a value with an array of its elements as they are now."""
    if not (isinstance(value, Composite) and value.is_lazy):
        return value
    if isinstance(value, Expression):
        return copy(frame, value)
    if isinstance(value, Field):
        return references.keep(frame, value)
    return value.with_parts([computed(frame, part) for part in value.parts])


def settled(frame: Frame, value: Val) -> Val:
    """Prepare a value that may be kept. Only the library may keep an expression."""
    return value if frame.definition.semantics.keeps_expressions else computed(frame, value)


def in_order(frame: Frame, operands: Iterable[Callable[[], Val]]) -> list[Val]:
    """Evaluate operands in turn, leaving them as expressions where nothing can tell.

    An expression reads memory only when it is used. If a later operand may write memory, the
    expression is computed after all, at the point where Python would have done so.
    """
    builder, values, ends = frame.builder, [], []
    for operand in operands:
        values.append(operand())
        ends.append(len(builder.region))
    for k in reversed(range(len(values) - 1)):
        value = values[k]
        if isinstance(value, Composite) and value.is_lazy and _writes(builder.region[ends[k] :]):
            loop: Region = []
            with builder.resumed(loop):
                values[k] = settled(frame, value)
            builder.region[ends[k] : ends[k]] = loop
    return values


def _writes(code: Region) -> bool:
    """Whether the code may change, or let other threads change, an array that it did not make."""
    made = set[Value]()
    for op in walk(code):
        if op.code in (ops.LOCAL, ops.ALLOCATE):
            made.add(op)
        elif op.code is ops.STORE:
            pointer = op.operands[0]
            while address := made_by(pointer, ops.ADDRESS):
                pointer = address.operands[0]
            if pointer not in made:
                return True
        elif op.code is ops.CALL:
            if _writes(op.attr.body):
                return True
        elif op.code.effect in ("write", "convergent") or op.code in (ops.FENCE, ops.ATOMIC_LOAD):
            return True
    return False
