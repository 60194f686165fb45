"""What indexing means for a container that Python does not index as it does an ndarray."""

from collections.abc import Sequence

import numpy as np

from lanewise.capture.arrays import Indexing
from lanewise.frontend import conversions as conv
from lanewise.frontend import kinds, protocols
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import casts
from lanewise.frontend.values import Array, Element, Number, Struct, Val, integer
from lanewise.ir import ops
from lanewise.ir.builder import Builder
from lanewise.ir.nodes import FALSE, Function, Op, Region, Value, Var
from lanewise.passes.utils.inlining import inline


def loaded_item(frame: Frame, element: Element, loaded: Number) -> Val:
    """Convert a loaded item: an `array.array` and its like give Python's own numbers."""
    return casts.item(frame, loaded) if element.indexing is Indexing.PYTHON else loaded


def stored_item(frame: Frame, element: Element, item: Number) -> Number:
    """Check an item for a Python buffer, which takes no float for an integer, and checks range."""
    if element.indexing is not Indexing.PYTHON or element.dtype.kind not in "iu":
        return item
    whole = conv.as_integer(frame, item, "an item of a Python buffer of integers")
    if element.dtype == whole.kind.cls:
        return whole
    return conv.as_number(frame, casts.construct(frame, "int", whole))


def alike(values: Sequence[Val]) -> Sequence[Val]:
    """Make buffers ndarrays where the two meet, so that their items take the 64-bit types.

    A 0-D array that meets a number is read. A read-only view that meets another is so no longer.
    """
    if any(isinstance(value, Number) for value in values):
        return [*map(_as_scalar, values)]
    values = [
        Array(value.parts, value.tag._replace(read_only=False))
        if type(value) is Array and value.tag.read_only
        else value
        for value in values
    ]
    return [
        Array(value.parts, value.tag._replace(indexing=Indexing.NUMPY))
        if type(value) is Array
        and value.tag.indexing is Indexing.PYTHON
        and value.tag.dtype in (np.int64, np.float64)
        else value
        for value in values
    ]


def _as_scalar(value: Val) -> Val:
    is_cell = type(value) is Array and not value.rank and not value.tag.cls
    kind = kinds.of_class(value.tag.dtype.type) if is_cell and isinstance(value, Array) else None
    return Number(Var(kind.type), kind) if kind else value


def require_writable(frame: Frame, array: Array) -> None:
    if array.tag.read_only:
        frame.fail("ValueError", "assignment destination is read-only; store to a copy of it")


def require_flat_rows(frame: Frame, array: Array) -> None:
    """Refuse what would drop an axis of an `np.matrix`, which never loses one."""
    if array.tag.indexing is Indexing.MATRIX:
        raise frame.error(
            "a row or a column of an np.matrix is itself a matrix, which kernels lack",
            "Index single elements, as m[i, j], or pass np.asarray(m).",
        )


def sequence_length(frame: Frame, sequence: Struct) -> Value | None:
    """Count the items that a loop takes from a struct with no `__iter__`. None if no sequence.

    Python goes on until `__getitem__` raises IndexError, which must provably be at `__len__`.
    """
    if not all(protocols.overrides(frame, sequence, f"__{name}__") for name in ("len", "getitem")):
        return None

    def length() -> Value:
        size = protocols.call_method(frame, sequence, "__len__")
        assert size is not None
        return conv.as_index(frame, size, "a length")

    probe: Region = []
    with frame.arm(probe):
        protocols.call_method(frame, sequence, "__getitem__", integer(length()))
        frame.builder.jump(ops.RETURN)
    folded = Builder()
    inline(folded, frame.unit.module, Function("probe", [], probe), [])
    if not any(map(_raises_index_error, folded.region)):
        raise frame.error(
            f"Python loops over {sequence.describe()} until its __getitem__ raises IndexError, "
            "which may not be at its len()",
            "Loop over range(len(...)), or give it an __iter__.",
        )
    return length()


def _raises_index_error(op: Op) -> bool:
    if op.code is not ops.CHECK or op.attr.error != "IndexError":
        return False
    test = op.operands[0]
    is_bounds_test = isinstance(test, Op) and test.code is ops.WITHIN
    return test is FALSE or (is_bounds_test and test.operands[0] is test.operands[1])  # type: ignore[attr-defined]
