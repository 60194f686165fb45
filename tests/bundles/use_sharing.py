"""Runs the stored kernels whose threads share elements, on the device that is named."""

import sys
import warnings

import numpy as np
from lasting import sharing

import lanewise as lw

in_use = lw.use(sys.argv[1])  # which would end if it were collected
in_use.__enter__()
warnings.simplefilter("error")

a, sums = np.ones((3, 1000), np.int32), np.zeros(3, np.int32)
sharing.row_sums[a.shape](a, sums)
assert sums.tolist() == [2000] * 3

x = np.zeros(200, np.int32)
sharing.step[100](x, x, 100)
sharing.promised[100](x, x, 0)
assert x.tolist() == [1] * 200

# Now each thread reads what the one before it writes.
with warnings.catch_warnings(record=True, action="always") as given:
    try:
        sharing.step[199](x, x, 1)
    except lw.RaceError as error:
        assert sys.argv[1] != "cpu" and x.tolist() == [1] * 200
        print(error)
    else:
        assert sys.argv[1] == "cpu" and x.tolist() == [*range(1, 201)]
        (warning,) = given
        print(warning.message)
