"""Runs each kernel of the stored project on the device that is named, and checks its results."""

import contextlib
import io
import sys

import numpy as np
from lasting import kernels, things

import lanewise as lw

in_use = lw.use(sys.argv[1])  # which would end if it were collected
in_use.__enter__()

x, y = np.arange(40, dtype=np.float32), np.ones(40, np.float32)
kernels.saxpy[40](2, x, y)
np.testing.assert_array_equal(y, x * 2 + 1.5)
kernels.saxpy[20](1, x[::2], y[::-2])
np.testing.assert_array_equal(y[::-2], x[::-2] * 2 + 1.5 + x[::2] + 0.5)
try:
    kernels.saxpy[40](2, -x, y)
except things.Negative as error:
    print(error)

out = np.zeros((4, 9), np.float32)
kernels.captures[4, 9](out)
row, column = np.indices(out.shape)
first = (3 * (3 * row + 3 * column + column**2) + 7) * 0.5 + 0.5 + 4.5
expected = first + 4 + np.bitwise_count(column) + 2 + np.maximum(row, 2) + 4
np.testing.assert_array_equal(out, expected)

points = np.zeros(5, lw.dtype(things.Point))
points["x"] = np.arange(5)
arguments = (things.Span(0.25), things.Shade.LIGHT, 2 + 5j, (3, 1.5), kernels.RECORD, 3)
kernels.records[5](points, *arguments)
expected = (np.arange(5) + 1) * 2 * 4 + 8.25 + 5 + 4.5 + 27 + (np.arange(5) < 2)
np.testing.assert_array_equal(points["x"], expected)

numbers, sums = np.arange(128, dtype=np.int32) * 3, np.zeros(128, np.int32)
with contextlib.redirect_stdout(io.StringIO()) as printed:
    kernels.warp_sums[128](numbers, sums)
lanes = lw.device(sys.argv[1]).warp_size
mirrored = numbers.reshape(2, 64)[:, ::-1].reshape(-1, lanes)
np.testing.assert_array_equal(sums, np.repeat(mirrored.sum(1) + lanes, lanes))
assert printed.getvalue() == "thread 5 has 15\n"
