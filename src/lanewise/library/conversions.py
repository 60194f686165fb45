"""Conversions of vectors and matrices to a type that the user has named.

Unlike the rest of the library, these count as the user's own: they show that a promotion to that
type is meant, and a device without doubles refuses an `f64`.
"""

from typing import Any

from lanewise.language.bits import cast
from lanewise.language.semantics import CONVERSIONS as __lw_semantics__
from lanewise.library.componentwise import Componentwise, is_scalar


def cast_components(vector: Any, dtype: Any) -> Any:
    return vector._map(lambda value: cast(value, dtype))


def argument(value: Any, element: Any) -> Any:
    """Convert the numbers in a constructor's argument, before promotion can round them."""
    if is_scalar(value):
        return element(value)
    if isinstance(value, (tuple, Componentwise)):
        items: Any = value
        return tuple(argument(item, element) for item in items)
    return value


def result(made: Any, element: Any) -> Any:
    """Convert what the constructor made, which may have the type of an array that it was given."""
    return made._map(lambda part: argument(part, element))
