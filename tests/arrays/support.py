"""Runs a function of one thread's rows in a kernel, and compares it with NumPy."""

import warnings

import numpy as np

import lanewise as lw
from tests.harness import oracle


@lw.kernel
def _each_row(function, inputs, outputs, shapes, first: lw.Const[int]):
    i = lw.index()
    results = function(*(a[i] for a in inputs))
    results = results if isinstance(results, tuple) else (results,)
    for result, out, shape in zip(results[first:], outputs, shapes, strict=False):
        _keep(np.asarray(result), out[i], shape[i])


def _keep(result, out, shape):
    """Store an array's elements in order, and its extents."""
    assert result.dtype == out.dtype
    assert result.ndim == len(shape)
    for axis, extent in enumerate(result.shape):
        shape[axis] = extent
    count = 0
    for index in np.ndindex(result.shape):
        out[count] = result[index]
        count += 1  # noqa: SIM113


def _expected(function, inputs):
    """For each result, its value in each thread."""
    rows = []
    with np.errstate(all="ignore"), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for i in range(len(inputs[0])):
            results = function(*(a[i] for a in inputs))
            rows.append(
                [np.array(r) for r in (results if isinstance(results, tuple) else [results])]
            )
    return [*zip(*rows, strict=True)]


def batches(device, count, size):
    """Slices of so many results. Devices that allow few arguments get `size` in each kernel."""
    size = size if lw.device(device).kind in ("opencl", "spirv", "metal") else max(count, 1)
    return [slice(first, first + size) for first in range(0, max(count, 1), size)]


def agree(device, function, *inputs, ulps=0, rtol=None, **options):
    """`function(a[i], b[i], ...)` gives NumPy's types, shapes and values in each thread `i`.

    It may return a tuple, so one compilation tests many expressions. Shapes may differ between
    threads. What it does to its arguments must agree too. `rtol` is relative to a result's largest
    element, and may be a list with one for each result.
    """
    theirs = [np.array(a, order="K") for a in inputs]
    expected, threads = _expected(function, theirs), len(inputs[0])
    outputs = [
        np.zeros((threads, max(r.size for r in rows) + 8), rows[0].dtype) for rows in expected
    ]
    shapes = [np.zeros((threads, rows[0].ndim), np.int64) for rows in expected]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lw.KernelWarning)
        kernel = _each_row.options(device=device, **options)
        for part in batches(device, len(outputs), 7):
            ours = tuple(np.array(a, order="K") for a in inputs)
            kernel[threads](function, ours, tuple(outputs[part]), tuple(shapes[part]), part.start)
    rtols = rtol if isinstance(rtol, list) else [rtol] * len(expected)
    for k, (rows, out, shape) in enumerate(zip(expected, outputs, shapes, strict=True)):
        for i, row in enumerate(rows):
            where = f"result {k} of thread {i}"
            assert tuple(shape[i]) == row.shape, where
            _compare(out[i, : row.size], row.ravel(), where, ulps, rtols[k])
    for k, pair in enumerate(zip(ours, theirs, strict=True)):
        _compare(*pair, f"argument {k}", ulps, None if rtols is rtol else rtol)


def _compare(actual, expected, where, ulps, rtol):
    if rtol is None or expected.dtype.kind not in "fc":
        oracle.assert_same(actual, expected, where, ulps)
    else:
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(actual, expected, rtol, rtol * scale, err_msg=where)


def launch(device, function, *inputs):
    """Only run the function in each thread, for the sake of its error."""

    @lw.kernel(device=device)
    def call(inputs):
        i = lw.index()
        function(*(a[i] for a in inputs))

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", lw.KernelWarning)
        call[len(inputs[0])](inputs)


def floats(*shape, dtype=np.float64, seed=0):
    return np.random.default_rng([seed, *shape]).normal(size=shape).astype(dtype)


def integers(*shape, low=-9, high=10, dtype=np.int64, seed=0):
    return np.random.default_rng([seed, *shape]).integers(low, high, shape).astype(dtype)
