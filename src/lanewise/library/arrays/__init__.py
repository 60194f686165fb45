"""NumPy's functions on whole arrays, as kernel code, and the table of them.

A name's function is in the module that lists it, and has the last part of that name, with `_` after
it if it would hide a builtin. A method calls the same function, unless there is a `name_method`.
"""

import importlib
from collections.abc import Callable
from typing import Any

from lanewise.language.semantics import LIBRARY as __lw_semantics__


def _table(prefix: str = "", /, **names: str) -> dict[str, str]:
    pairs = ((name, module) for module, text in names.items() for name in text.split())
    return {prefix + name: prefix + module for name, module in pairs}


# By its name in NumPy, the module that has each function.
FUNCTIONS = _table(
    making="array asarray ascontiguousarray copy empty empty_like zeros zeros_like ones ones_like "
    "full full_like arange linspace eye identity diag astype",
    moments="mean average var std",
    reductions="sum prod min max amin amax ptp argmin argmax any all count_nonzero",
    shapes="shape size ndim reshape ravel squeeze expand_dims transpose swapaxes moveaxis "
    "atleast_1d atleast_2d atleast_3d broadcast_to flip fliplr flipud",
    products="matmul dot vdot vecdot inner outer kron trace cross",
    selecting="nonzero flatnonzero argwhere where",
)
FUNCTIONS |= _table(
    "linalg.",
    elimination="solve inv det slogdet cholesky",
    householder="qr",
    jacobi="eigh eigvalsh svd svdvals",
    least_squares="lstsq pinv matrix_rank",
    norms="norm vector_norm matrix_norm",
    powers="matrix_power",
)
METHODS = _table(
    making="astype copy fill",
    moments="mean var std",
    reductions="sum prod min max argmin argmax any all",
    shapes="reshape ravel flatten squeeze swapaxes",
    products="dot trace conj conjugate",
    selecting="nonzero",
)
# Functions of scalars that are not ufuncs, and that work on arrays in the same way.
ELEMENTWISE = ("clip", "round", "around", "angle")


def _find(module: str, *names: str) -> Callable[..., Any]:
    found = vars(importlib.import_module(f"{__name__}.{module}"))
    function: Callable[..., Any] = next(found[name] for name in names if name in found)
    return function


def function(name: str) -> Callable[..., Any]:
    own = name.rpartition(".")[2]
    return _find(FUNCTIONS[name], f"{own}_", own)


def method(name: str) -> Callable[..., Any]:
    return _find(METHODS[name], f"{name}_method", f"{name}_", name)
