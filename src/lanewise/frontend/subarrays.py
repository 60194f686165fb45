"""Fields with a shape in a plain structured dtype, such as `("position", "f8", 3)`.

A kernel reads one as it reads a `lw.Fixed`, into a tuple. But to NumPy it is an array, whose
operators work item by item, so those of a tuple must not be applied to it.
"""

from collections.abc import Sequence

from lanewise.frontend.context import Frame
from lanewise.frontend.values import Place, Subarray, Tuple, Val


class SubarrayPlace(Place):
    """Such a field, or a row of one, that has not been read yet."""


def mark(value: Val) -> Val:
    """Make a tuple, and those within it, `Subarray`s."""
    return Subarray(map(mark, value.parts)) if isinstance(value, Tuple) else value


def unmark(value: Val) -> Val:
    return Tuple(map(unmark, value.parts)) if isinstance(value, Subarray) else value


def alike(values: Sequence[Val]) -> Sequence[Val]:
    """Make tuples `Subarray`s where paths meet, if any of the values is one."""
    return [*map(mark, values)] if any(isinstance(v, Subarray) for v in values) else values


def refuse(frame: Frame, use: str, *values: Val) -> None:
    for value in values:
        if isinstance(value, Subarray):
            raise frame.error(
                f"{use} cannot be applied to {value.describe()}",
                "Kernels have no whole-array expressions: index one element, loop over them, or "
                "make a vector, as in lw.vec3(a[i].field).",
            )
