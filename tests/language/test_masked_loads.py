"""A load under a branch gives what the element held before a store in the same branch."""

import numpy as np
import pytest

import lanewise as lw
from tests.language.support import THREADS, check


@pytest.mark.parametrize("dtype", [lw.u8, lw.i32, lw.f32, lw.i64])
def test_a_conditional_exchange_gives_the_old_value(dtype, device):
    def exchange(x, a, out):
        i = lw.index()
        value = x[i]
        if value % 3:
            value = a[i]
            a[i] = 8
        out[i] = value

    check(exchange, device, lambda: [np.arange(THREADS).astype(dtype) + k for k in range(3)])
