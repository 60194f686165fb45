"""Arrays as items of a stored list.

No pointer can be stored, so the list keeps a *token* for each part of a view. The array is not
copied: `passes/common/lower_tokens.py` puts it where its token finds it again.
"""

from typing import NamedTuple

from lanewise.frontend import kinds
from lanewise.frontend.arrays import allocation
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Array, Composite, Element, Number, Place, Shaped
from lanewise.ir import ops
from lanewise.ir.nodes import const
from lanewise.ir.types import GENERIC, I64


class ItemTag(NamedTuple):
    cls: type[Array]
    element: Element


class ArrayItem(Composite):
    """The tokens of an array's pointer, extents and strides."""

    tag: ItemTag
    parts: tuple[Number, ...]

    def describe(self) -> str:
        cls, element = self.tag
        axes = [const(I64, 0)] * (len(self.parts) // 2)
        noun = cls.of(const(GENERIC, 0), axes, axes, element).describe()
        return f"{noun} that is read-only" if element.read_only else noun


def encoded(frame: Frame, value: Shaped) -> ArrayItem:
    array = value if isinstance(value, Array) else allocation.copy(frame, value)
    tokens = [Number(frame.emit(ops.TO_TOKEN, part.ir), kinds.I64) for part in array.parts]
    return ArrayItem(tokens, ItemTag(Place if isinstance(array, Place) else Array, array.tag))


def decoded(frame: Frame, item: ArrayItem) -> Array:
    pointer = frame.emit(ops.FROM_TOKEN, item.parts[0].ir, type=GENERIC)
    layout = [frame.emit(ops.FROM_TOKEN, part.ir, type=I64) for part in item.parts[1:]]
    rank = len(layout) // 2
    return item.tag.cls.of(pointer, layout[:rank], layout[rank:], item.tag.element)
