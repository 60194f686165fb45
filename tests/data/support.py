"""Runs a function of a thread's index in a kernel and in plain Python, and compares the arrays."""

import contextlib
import copy
import warnings

import numpy as np

import lanewise as lw
from tests.arrays.support import batches


@lw.kernel
def _each(function, arguments):
    function(lw.index(), *arguments)


def launch(device, function, *arguments, threads=3):
    with _any_function():
        _each.options(device=device)[threads](function, arguments)


@contextlib.contextmanager
def _any_function():
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* keeps being compiled again")
        yield


def same_effect(device, function, *arguments, threads=3):
    """`function(i, *arguments)` changes its arrays as it does in Python."""
    ours, theirs = copy.deepcopy(arguments), copy.deepcopy(arguments)
    with np.errstate(all="ignore"):
        for i in range(threads):
            function(i, *theirs)
    launch(device, function, *ours, threads=threads)
    for k, (got, want) in enumerate(zip(ours, theirs, strict=True)):
        if isinstance(want, np.ndarray):
            np.testing.assert_array_equal(got, want, f"argument {k}", strict=True)


def same_results(device, function, *columns):
    """`function` gives a tuple of scalars, with the types and values that it has in Python."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        wanted = [np.array(column) for column in zip(*map(function, *columns), strict=True)]
    got = [np.zeros_like(column) for column in wanted]
    with _any_function():
        kernel = _keep.options(device=device)[len(columns[0])]
        for part in batches(device, len(got), 24):
            kernel(function, columns, tuple(got[part]), part.start)
    for k, pair in enumerate(zip(got, wanted, strict=True)):
        np.testing.assert_array_equal(*pair, f"result {k}")


@lw.kernel
def _keep(function, columns, outputs, first: lw.Const[int]):
    i = lw.index()
    for result, out in zip(function(*(a[i] for a in columns))[first:], outputs, strict=False):
        if out.dtype.kind in "mM":
            assert result.dtype == out.dtype
        out[i] = result
