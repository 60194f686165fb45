"""What the library's tests share."""

import itertools

import numpy as np
import pytest

import lanewise as lw
from tests.harness import oracle

precisions = pytest.mark.parametrize("cls", [np.float32, np.float64], ids=["f32", "f64"])


def special_values(cls, arity=1):
    """Every combination of the values at which a format or a function changes its behaviour."""
    info = np.finfo(cls)
    tiny = (0, info.smallest_subnormal, 3 * info.smallest_subnormal, info.smallest_normal)
    large = (2**info.nmant - 0.5, 2**info.nmant + 1, 2 ** (info.nmant + 1), info.max / 2, info.max)
    sizes = np.array([*tiny, 0.5, 1, 1.5, 2, 2.5, 3, 200, *large, np.inf, np.nan], cls)
    rows = itertools.product([*sizes, *-sizes], repeat=arity)
    return list(np.array(list(rows), cls).T.copy())


def run_both(device, function, count, *args, math="exact"):
    """Launch, require plain Python's bits in every array, and return the arguments."""
    expected = [a.copy() if isinstance(a, np.ndarray) else a for a in args]
    oracle.run(function, count, *expected)
    lw.kernel(function).options(device=device, math=math)[count](*args)
    oracle.assert_same(list(args), expected)
    return args
