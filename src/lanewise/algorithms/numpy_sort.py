"""Hands bare keys to NumPy's vectorised quicksort, where that beats the radix sort on few cores.

It is not stable, and may rewrite a NaN. Neither shows unless there are NaNs or negative zeros.
"""

import numpy as np

from lanewise.abi import cpu_target
from lanewise.algorithms.arguments import NDArray
from lanewise.support.float_mode import default_float_mode

# The radix sort's time over NumPy's on one core with AVX2, by the keys' kind and size.
_RATIOS = {"i4": 1.1, "u4": 1.1, "f4": 1.75, "i8": 0.65, "u8": 0.65, "f8": 1.4}
# Below this, the radix sort's set-up is most of its time. Above that, Ctrl-C would wait too long.
_FEW, _MOST = 1 << 13, 1 << 26
# What each core adds to the radix sort's speed.
_SCALING = 0.8


def is_faster(keys: NDArray, cores: int) -> bool:
    machine, ratio = cpu_target.native(), _RATIOS.get(f"{keys.dtype.kind}{keys.itemsize}")
    if ratio is None or len(keys) > _MOST or not machine.has("avx2") or machine.is_windows:
        return False
    return len(keys) <= _FEW or ratio * machine.vector_bits / 256 > _SCALING * cores


@default_float_mode()
def attempt(keys: NDArray, descending: bool) -> bool:
    """Sort the keys in place, unless the order of equal ones would show."""
    if keys.dtype.kind == "f":
        bits = keys.view(f"i{keys.itemsize}")
        if np.isnan(keys.min()) or bits.min() == np.iinfo(bits.dtype).min:
            return False
    (keys[::-1] if descending else keys).sort()
    return True
