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
    "full full_like arange linspace eye identity diag astype fromiter",
    moments="mean average var std",
    reductions="sum prod min max amin amax ptp argmin argmax any all count_nonzero",
    shapes="shape size ndim reshape ravel squeeze expand_dims transpose swapaxes moveaxis "
    "atleast_1d atleast_2d atleast_3d broadcast_to flip fliplr flipud matrix_transpose",
    nans="nansum nanprod nanmin nanmax nanargmin nanargmax nanmean nanvar nanstd nancumsum "
    "nancumprod",
    quantiles="median percentile quantile nanmedian nanpercentile nanquantile",
    scans="cumsum cumprod diff ediff1d trapezoid",
    joining="concatenate append stack vstack hstack dstack column_stack",
    rearranging="roll repeat tile insert delete tri tril triu tril_indices triu_indices",
    positions="take take_along_axis compress put put_along_axis fill_diagonal copyto "
    "unravel_index ravel_multi_index",
    windows="diagonal lib.stride_tricks.sliding_window_view lib.stride_tricks.as_strided",
    sorting="sort argsort lexsort partition argpartition",
    searching="searchsorted digitize interp",
    sets="unique isin intersect1d union1d setdiff1d",
    histograms="bincount histogram histogram_bin_edges",
    closeness="isclose allclose array_equal isposinf isneginf nan_to_num iscomplexobj isrealobj "
    "isscalar",
    formulas="clip round around angle sinc polyval convolve correlate hanning hamming select",
    iterators="ndenumerate nditer split array_split",
    dtypes="result_type",
    products="matmul dot vdot vecdot matvec vecmat inner outer kron trace cross",
    selecting="nonzero flatnonzero argwhere where",
)
FUNCTIONS |= _table(
    "linalg.",
    elimination="solve inv det slogdet cholesky",
    householder="qr",
    jacobi="eigh eigvalsh svd svdvals",
    least_squares="lstsq pinv matrix_rank cond",
    norms="norm vector_norm matrix_norm",
    powers="matrix_power multi_dot",
    aliases="matmul vecdot outer cross trace diagonal matrix_transpose",
)
METHODS = _table(
    making="astype copy fill tolist",
    moments="mean var std",
    reductions="sum prod min max argmin argmax any all",
    shapes="reshape ravel flatten squeeze swapaxes",
    scans="cumsum cumprod",
    rearranging="repeat",
    positions="take compress put item",
    windows="diagonal",
    sorting="sort argsort partition argpartition",
    searching="searchsorted",
    formulas="clip round",
    products="dot trace conj conjugate",
    selecting="nonzero",
)
ATTRIBUTES = _table(iterators="flat flags", shapes="mT")
UFUNC_METHODS = _table(ufunc_methods="reduce accumulate outer at")


def _find(module: str, *names: str) -> Callable[..., Any]:
    found = vars(importlib.import_module(f"{__name__}.{module}"))
    function: Callable[..., Any] = next(found[name] for name in names if name in found)
    return function


def function(name: str) -> Callable[..., Any]:
    own = name.rpartition(".")[2]
    return _find(FUNCTIONS[name], f"{own}_", own)


def method(name: str) -> Callable[..., Any]:
    return _find(METHODS[name], f"{name}_method", f"{name}_", name)


def attribute(name: str) -> Callable[..., Any]:
    return _find(ATTRIBUTES[name], name)


def ufunc_method(name: str) -> Callable[..., Any]:
    return _find(UFUNC_METHODS[name], name)
