"""Says what kernels have in place of a NumPy function, method or argument that they lack."""

import inspect
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from lanewise.capture.ownership import qualified_name
from lanewise.frontend.context import Frame
from lanewise.frontend.intrinsics import registry
from lanewise.library import arrays as table

# The supported name that does the most similar job, where spelling would not find it.
_RELATED = {
    name: nearest
    for nearest, names in {
        "convolve": "fft",
        "matmul": "einsum tensordot cov corrcoef",
        "concatenate": "pad block",
        "diff": "gradient unwrap",
        "linalg.lstsq": "polyfit",
        "polyval": "roots",
        "histogram": "histogram2d histogramdd",
        "select": "piecewise choose",
        "copyto": "putmask place",
        "compress": "extract",
        "isin": "in1d setxor1d",
        "linspace": "logspace geomspace",
        "broadcast_to": "meshgrid indices broadcast_arrays",
        "hanning": "blackman bartlett kaiser",
        "flip": "rot90",
        "trunc": "fix",
        "array": "fromfunction frombuffer asanyarray",
        "reshape": "resize",
        "view": "tobytes byteswap",
    }.items()
    for name in names.split()
}
_ARGUMENTS = {
    "where": "To leave elements out, use a[mask], or replace them with np.where(mask, a, value).",
    "out": "To store the result, write out[...] = ...",
}
_INDEX_HELPERS = {
    "r_": "np.hstack((a, b))",
    "c_": "np.column_stack((a, b))",
    "s_": "slice(start, stop, step)",
    "mgrid": "np.arange(n)[:, None], which broadcasts",
    "ogrid": "np.arange(n)[:, None]",
}


def refuse_index_helper(frame: Frame, obj: object) -> None:
    for name, instead in _INDEX_HELPERS.items():
        if obj is getattr(np, name):
            raise frame.error(f"kernels do not support np.{name}", f"Use {instead}.")


def ufunc_names() -> list[str]:
    found = {name: obj for name, obj in vars(np).items() if isinstance(obj, np.ufunc)}
    return sorted(name for name, ufunc in found.items() if registry.knows(ufunc))


def spelt(function: Any) -> str:
    """Name a function of NumPy, or a method of a ufunc, as programs do. Empty for any other."""
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        return f"{spelt(owner) or owner.__name__}.{function.__name__}"
    package, _, path = public_name(function).partition(".")
    return f"np.{path}" if package == "numpy" else ""


def public_name(function: Any) -> str:
    """Name a function without the private modules that it is defined in."""
    *modules, name = qualified_name(function).split(".")
    return ".".join([*(part for part in modules if not part.startswith("_")), name])


def _nearest(name: str, known: Iterable[str]) -> str:
    import difflib

    by_ending = {full.rpartition(".")[2]: full for full in sorted(known, key=len, reverse=True)}
    for part in reversed(name.split(".")):
        if _RELATED.get(part) in by_ending.values():
            return _RELATED[part]
    return by_ending[difflib.get_close_matches(name.rpartition(".")[2], by_ending, 1, 0)[0]]


def for_function(function: Any) -> str:
    name = spelt(function)
    if name in ("np.linalg.eig", "np.linalg.eigvals"):
        return "Kernels have np.linalg.eigh and eigvalsh, which suit only a symmetric matrix."
    if isinstance(owner := getattr(function, "__self__", None), np.ufunc):
        if not registry.knows(owner):
            return "Only the ufuncs that docs/numpy.md lists have methods in a kernel."
        nearest = f"{name.rpartition('.')[0]}.{_nearest(name, table.UFUNC_METHODS)}"
    else:
        nearest = "np." + _nearest(name, [*table.FUNCTIONS, *ufunc_names()])
    return f"The nearest that kernels have is {nearest}; docs/numpy.md lists them all."


def for_method(name: str, attributes: Iterable[str]) -> str:
    """Advise on an attribute of an array. `attributes` are those that the table does not hold."""
    if name in table.FUNCTIONS:
        return f"Call the function np.{name}."
    nearest = _nearest(name, [*table.METHODS, *table.ATTRIBUTES, *attributes])
    return f"The nearest that kernels have is .{nearest}; docs/numpy.md lists them all."


def for_argument(name: str, title: str, function: Callable[..., Any], bound: int) -> str:
    """Show how to call a function of the library, whose first `bound` parameters are implied."""
    parameters = [*inspect.signature(function).parameters.values()][bound:]
    usage = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    return f"Kernels have {title}{usage}. {_ARGUMENTS.get(name, '')}".strip()
