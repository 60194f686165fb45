"""Finds the operations on whole arrays to which an array's own class gives another meaning."""

from typing import Any

import numpy as np

from lanewise.capture import tensors
from lanewise.capture.ownership import is_users

# The methods that do not do what NumPy's do.
TORCHS = {
    f"a.{name}()"
    for name in ["std", "var", "min", "max", "sort", "nonzero", "repeat", "put", "transpose"]
}
JAXS = {f"a.{name}()" for name in ("sort", "partition", "put", "fill")}

# NumPy's functions that take only the memory or the layout of what they are given.
PLAIN = ("array", "asarray", "ascontiguousarray", "shape", "ndim", "size")

# A subclass may override these without changing the numbers that any operation gives.
_HARMLESS = {
    f"__{name}__"
    for names in (
        "new init init_subclass class_getitem doc hash dir sizeof setattr delattr repr str format",
        "array_finalize array_priority copy deepcopy reduce reduce_ex getstate setstate",
    )
    for name in names.split()
}


def redefined(array: Any, methods: tuple[str, ...]) -> str:
    """Name one of some methods that an array's class redefines. Empty if there is none.

    NumPy's operations call each other, so for a subclass of its own, any that it overrides counts.
    """
    if isinstance(array, np.ndarray):
        own = {name for base in filter(is_users, type(array).__mro__) for name in vars(base)}
        return min(own.intersection(dir(np.ndarray)) - _HARMLESS, default="")
    differing = TORCHS if tensors.is_tensor(array) else JAXS if tensors.is_jax_array(array) else ()
    return next((name for name in methods if name in differing), "")


def complaint(label: str, array: Any, name: str) -> tuple[str, str]:
    """Say what `redefined` has found for the array of this label, and what to do."""
    subject = f"{label} is a {type(array).__name__}"
    if isinstance(array, np.ndarray):
        advice = "Pass np.asarray of it, or work on one element at a time."
        return f"{subject}, whose own {name} a kernel cannot run", advice
    advice = f"For NumPy's meaning, call np.{name[2:-2]}, which takes the array first."
    return f"{subject}, whose {name[1:]} does not do what NumPy's does", advice
