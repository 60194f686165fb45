"""A value that is loaded under a condition stays what it was when its element is overwritten."""

import numpy as np
import pytest

import lanewise as lw

GROUP = 16


def through_a_variable(a, on, spare, out, k):
    i, x = lw.index(), lw.f32(7)
    if on[i]:
        x = a[i]
        a[i] = 0
    out[i] = x


def through_a_local_array(a, on, spare, out, k):
    i, x, kept = lw.index(), lw.f32(7), lw.local(3, lw.f32)
    if on[i]:
        kept[0] = a[i]
        a[i] = 0
        kept[(k & 1) + 1] = 2
        x = kept[0]
    out[i] = x


def through_an_argument(a, on, spare, out, k):
    i, x = lw.index(), lw.f32(7)
    if on[i]:
        spare[0, i] = a[i]
        a[i] = 0
        spare[(k & 1) + 1, i] = 2
        x = spare[0, i]
    out[i] = x


def through_shared_memory(a, on, spare, out, k):
    i, t, x = lw.index(), lw.group.thread(), lw.f32(7)
    kept = lw.group.shared((4, GROUP), lw.f32)
    kept[3, t] = a[i]
    lw.group.barrier()
    if on[i]:
        kept[0, t] = kept[3, t]
        kept[3, t] = 0
        kept[(k & 1) + 1, t] = 2
        x = kept[0, t]
    out[i] = x


@pytest.mark.parametrize(
    ("function", "options"),
    [
        (through_a_variable, {}),
        (through_a_local_array, {}),
        (through_an_argument, {}),
        (through_shared_memory, {"group": GROUP}),
    ],
)
def test_the_old_value_is_kept(function, options):
    n = 8 * GROUP
    a, on = np.arange(1, n + 1, dtype=np.float32), np.arange(n, dtype=np.int32) % 3
    spare, out = np.zeros((3, n), np.float32), np.zeros(n, np.float32)
    expected = np.where(on, a, 7)
    lw.kernel(function, **options)[n](a, on, spare, out, 1)
    np.testing.assert_array_equal(out, expected)
