"""The types of a kernel's run-time arguments."""

from typing import NamedTuple, TypeAlias

from lanewise.ir.types import GLOBAL, I64, Type


class ScalarInput(NamedTuple):
    """A scalar, which is one parameter of the kernel."""

    name: str
    type: Type

    def param_types(self) -> list[Type]:
        return [self.type]


class ArrayInput(NamedTuple):
    """An array. Its parameters are a pointer, then its extents, then its strides in bytes."""

    name: str
    rank: int
    itemsize: int
    # An element's natural alignment: the size of its widest scalar. Only a fact promises it.
    alignment: int = 1
    scalar: Type | None = None  # the element's type, unless it is a struct or a complex number

    def param_types(self) -> list[Type]:
        return [GLOBAL, *[I64] * (2 * self.rank)]


Input: TypeAlias = ScalarInput | ArrayInput
