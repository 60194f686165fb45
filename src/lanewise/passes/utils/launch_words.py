"""Names the values that the host knows, for a formula of a kernel that has its header."""

from collections.abc import Callable

from lanewise.abi.launches import Header
from lanewise.ir import ops
from lanewise.ir.nodes import Function, Value, made_by


def word_finder(kernel: Function) -> Callable[[Value], int | None]:
    """Make a function that gives the number of a value's word, if it is one of the launch's."""
    words: dict[Value, int] = {param: k for k, param in enumerate(kernel.params)}

    def word_of(value: Value) -> int | None:
        extent = made_by(value, ops.GRID_SIZE)
        return int(Header.SHAPE + extent.attr) if extent else words.get(value)

    return word_of
