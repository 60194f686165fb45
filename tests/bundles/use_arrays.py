"""Runs the stored kernels with arrays and new kinds of data, on the device that is named."""

import sys

import numpy as np
from lasting import arrays, data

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

# One array whose size an argument gives, and one whose size only the data does.
values, counts = np.arange(300, dtype=np.int32)[::-1], np.arange(1, 900, 100, dtype=np.int32)
with lw.use(sys.argv[1]):
    data.ranked[9](values, counts, out := np.zeros(9, np.int32))
assert (out == np.arange(9) * counts + 299).all()

rows = np.array([(b"ab", 0, 0), (b"ab", 99, 0), (b"a", 99, 0)], data.ROW)
data.STEPS[1], data.GAINS[1] = 10, 100
with lw.use(sys.argv[1]):
    data.late[3](rows, np.datetime64(5, "s"))
assert rows["p"].tolist() == [[0, 0], [112, 112], [0, 0]]
print("ran")
