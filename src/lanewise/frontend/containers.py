"""What indexing means for an array that Python does not index as it does an ndarray."""

from lanewise.binding.arrays import Indexing
from lanewise.frontend import conversions as conv
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.values import Array, Element, Number, Val


def loaded_item(frame: Frame, element: Element, loaded: Number) -> Val:
    """An `array.array` and its like give Python's own numbers."""
    if element.indexing is not Indexing.PYTHON or not (loaded.kind.is_int or loaded.kind.is_float):
        return loaded
    return casts.construct(frame, "int" if loaded.kind.is_int else "float", loaded)


def stored_item(frame: Frame, element: Element, item: Number) -> Number:
    """They take no float for an integer, and check the range of any integer."""
    if element.indexing is not Indexing.PYTHON or element.dtype.kind not in "iu":
        return item
    whole = conv.as_integer(frame, item, "an item of a Python buffer of integers")
    if element.dtype == whole.kind.cls:
        return whole
    return conv.as_number(frame, casts.construct(frame, "int", whole))


def require_flat_rows(frame: Frame, array: Array) -> None:
    """Refuse what would drop an axis of an `np.matrix`, which never loses one."""
    if array.tag.indexing is Indexing.MATRIX:
        raise frame.error(
            "a row or a column of an np.matrix is itself a matrix, which kernels lack",
            "Index single elements, as m[i, j], or pass np.asarray(m).",
        )
