"""A minus that is written out means what it does in Python, whatever follows it."""

import numpy as np
import pytest

from tests.arrays.support import agree, integers, launch
from tests.harness import devices

pytestmark = pytest.mark.devices(*devices.QUICK)


def with_a_minus(a, m, typed):
    k, two = int(typed), 2
    a[-k] += 100
    m[-1 - k % 2, :-k] = 0
    items = a[-k], a[-k - 1], a[-(k + 1)], a[2 * -(k % 3)], a[-typed], a[-two], a[-k if k else 1]
    slices = a[:-k], a[-k:], a[-k - 9 : -k + 2], a[-k::-1], a[: -k or None], m[:, -k], (a + 1)[-k]
    return *items, *slices, (1, 2, 3, 4, 5, 6)[-k], range(9, 0, -1)[-k], a[-(k - 2)]


def test_an_index_or_a_bound_counts_from_the_end(device):
    agree(device, with_a_minus, integers(6, 6), integers(6, 2, 6), np.arange(6, dtype=np.int32))


@pytest.mark.may_use_64_bits
def test_a_power_is_a_fraction(device):
    def powers(typed):
        k = int(typed)
        return 1.0 * 2**-k, 2 ** (-k - 3), 1.0 * (-4) ** -k

    agree(device, powers, np.arange(-2, 7))


@pytest.mark.may_use_64_bits
def test_a_power_is_whole_if_only_part_of_its_exponent_has_a_minus(device):
    def powers(typed):
        k, n = int(typed), 39
        return 3 ** (-1 + k), 3 ** (-k + n), 2 ** (-k % 63), 3 ** (-k if k < 0 else k)

    agree(device, powers, np.arange(1, 40))


@pytest.mark.parametrize(
    "function",
    [lambda a, k: a[-k - 3], lambda a, k: a[k - 2], lambda a, k: a[: 0 - k], lambda a, k: a[~k]],
)
def test_any_other_negative_index_is_an_error(function, device):
    with pytest.raises(IndexError):
        launch(device, function, np.zeros((1, 3)), np.ones(1, int))
