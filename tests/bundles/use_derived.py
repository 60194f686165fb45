"""Runs the stored kernels that reach into Lanewise's library, and checks their results."""

import derived
import numpy as np


def results(kernel, *leading):
    kernel[1](*leading, out := np.array([2, 0, 0, 0, 0], np.float32))
    return out


colour = (np.full(3, 2) + np.array([1, 0, 0])) * 2
crossed = np.cross(colour / 2, [1, 0, 0])
expected = [2, colour.sum(), np.linalg.norm(colour), crossed[1], -4]
np.testing.assert_allclose(results(derived.colours), expected, rtol=1e-6)

frame, up = np.diag([2.0, 2.0, 4.0]), np.array([0, 0, 2])
expected = [2, (frame @ frame)[2, 2], np.linalg.solve(frame, up)[2], np.linalg.det(frame), 2]
np.testing.assert_allclose(results(derived.frames), expected, rtol=1e-6)

assert results(derived.passed, derived.RED)[0] == 1 - 2
assert results(derived.borrowed).tolist() == [0, 2, 4, 4, (7).bit_count() + 20]
