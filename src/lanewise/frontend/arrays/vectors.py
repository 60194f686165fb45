"""Where `lw.vec3` and its kin meet NumPy: in ufuncs, and as indices."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeGuard

import numpy as np

from lanewise.frontend import calls, protocols
from lanewise.frontend.context import Frame
from lanewise.frontend.values import Shaped, Static, Struct, Val, is_static
from lanewise.language.structs import default_element


def is_componentwise(value: Val) -> TypeGuard[Struct]:
    """Whether a value is a vector or a matrix."""
    cls = value.tag.cls if isinstance(value, Struct) else None
    return cls is not None and default_element(cls.obj) is not None


def absorbs(value: Val, other: Val) -> bool:
    """Whether a value is a vector or a matrix, and stays one when this array is added to it."""
    if not (is_componentwise(value) and isinstance(other, Shaped)):
        return False
    return other.rank == (2 if isinstance(value.parts[0], Struct) else 1)


def takes_arrays(value: Val) -> bool:
    """Whether an array on the left of an operator gives the value's own method the first turn."""
    cls = value.tag.cls if isinstance(value, Struct) else None
    return cls is not None and hasattr(cls.obj, "__array_ufunc__")


def key_items(key: Val) -> list[Val]:
    """List the items of an array's key. A vector gives an index for each of its components."""
    items: list[Val] = []
    for item in key.parts if protocols.is_tuple(key) else [key]:
        is_vector = is_componentwise(item) and not isinstance(item.parts[0], Struct)
        items += item.parts if isinstance(item, Struct) and is_vector else [item]
    return items


def call(frame: Frame, callee: Any, args: Sequence[Val], kwargs: Mapping[str, Val]) -> Val | None:
    """Translate a call that NumPy would hand to a vector or a matrix. None for any other."""
    if not isinstance(callee, np.ufunc) or len(args) not in (callee.nin, callee.nin + 1):
        return None
    if not any(map(is_componentwise, args[: callee.nin])):
        return None
    from lanewise.library import vector_ufuncs

    options = {**kwargs, **dict(zip(["out"], args[callee.nin :], strict=False))}
    options = {n: value for n, value in options.items() if not is_static(value, None)}
    operands = [Static(callee), *args[: callee.nin]]
    return calls.call(frame, Static(vector_ufuncs.apply), operands, options)
