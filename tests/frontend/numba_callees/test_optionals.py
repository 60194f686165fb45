"""Values that are None on only some paths, against Numba."""

import numpy as np
import pytest

from tests.data.support import launch, same_results

numba = pytest.importorskip("numba")
pytestmark = pytest.mark.needs("cpu")


def halved(x):
    if x > 0:
        return x / np.float32(2)


def test_a_result_and_an_argument_have_numbas_types():
    inferred, declared = numba.njit(halved), numba.njit("optional(i8)(f4)")(halved)

    @numba.njit
    def scaled(x, by):
        return np.float64(x) if by is None else x * by

    def results(x):
        third = (inferred(x) or 1.0) / 3  # a Python float, and not an f32
        return third, declared(x) or 0, scaled(x, 0.1 if x > 0 else None)

    same_results("cpu", results, np.float32([-1, 5, 7]))


def test_the_branch_for_none_widens_a_value_that_is_not_none():
    @numba.njit
    def square(x=None):
        if x is None:
            x = 0.5
        return x * x

    @numba.njit
    def weighted(x, by):
        y = x if by is None else x * by
        return y * y

    same_results("cpu", lambda x: (square(x), square(), weighted(x, None)), np.float32([0.1, 0.7]))


def test_a_signature_refuses_none():
    @numba.njit("f4(f4)")
    def declared(x):
        return x + 1

    @numba.njit
    def passes(x):
        return declared(x if x > 0 else None)

    same_results("cpu", lambda x: (passes(x),), np.float32([1, 5]))
    with pytest.raises(TypeError):
        passes(np.float32(0))
    with pytest.raises(TypeError, match="parameter 'x' cannot be None"):
        launch("cpu", lambda i: passes(np.float32(i)))
