"""Runs the stored kernel with array operations, on the device that is named."""

import sys

import numpy as np
from lasting import arrays

import lanewise as lw

# Rows in registers, rows in scratch memory, and rows that overlap their results.
for width, shift in ((3, 3), (50, 50), (1, 1), (4, 1)):
    both = np.arange(7 * 2 * width, dtype=np.float32).reshape(7, -1) ** 2
    rows, out = both[:, :width], both[:, shift : shift + width]
    if width == shift:
        rows, out = rows.copy(), out.copy()
    shifted = rows - rows[:, :1]
    expected = shifted[:, ::-1] * 2 + rows + shifted
    with lw.use(sys.argv[1]):
        arrays.centre[7](rows, out)
    assert (out == expected).all()
print("ran")
