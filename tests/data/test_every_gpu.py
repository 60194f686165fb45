"""One kernel with each kind of data, on the stand-ins that the other files leave out."""

import cmath

import numpy as np
import pytest

import lanewise as lw
from tests.harness import devices

ROW = [("when", "M8[s]"), ("name", "S5"), ("note", "U2"), ("p", "f4", 3)]
STEPS, CODES = [*range(30)], {3: 1, 5: 2}


class Log:
    def __init__(self):
        names = [b"alpha", b"", b"beta"] * 2
        rows = [(10**7 * k, name, str(k), (k, 1, 2)) for k, name in enumerate(names)]
        self.rows, self.out = np.array(rows, np.dtype(ROW, align=True)), np.zeros(6, ROW)
        self.start = np.datetime64("1970-03-01")

    def visit(self, i):
        row = self.rows[i]
        if row["when"] > self.start and row["name"].endswith(b"a"):
            row["p"] *= STEPS[i] + CODES.get(i, 0)
            row["name"] = row["name"].upper()[1:]
        row["when"] = row["when"].astype("M8[M]")
        row["p"][2] = round(cmath.acosh(np.complex64(row["p"][0])).real)
        self.out[i] = row

    @lw.kernel
    def run(self):
        self.visit(lw.index())


@pytest.mark.devices("opencl", "spirv", "rocm-shim", "metal-shim", *devices.HARDWARE)
def test_it_agrees_with_python(device):
    ours, theirs = Log(), Log()
    ours.rows = lw.device(device).array(ours.rows)
    ours.run[6]()
    for i in range(6):
        theirs.visit(i)
    assert (ours.rows.numpy() == theirs.rows).all()
    assert (ours.out == theirs.out).all()
