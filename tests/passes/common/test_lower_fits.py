import operator

import pytest

from lanewise.ir.nodes import i64
from lanewise.ir.rewriter import Rewriter
from tests.passes.support import (
    AVX2,
    CUDA,
    check_bounds,
    find,
    kernel,
    leaves_alone,
    run,
)

PASS = "lower_fits"
LOW, HIGH = -(2**63), 2**63 - 1
EDGES = [
    LOW,
    LOW + 1,
    -(2**32),
    -(2**31),
    -3,
    -1,
    0,
    1,
    2,
    62,
    63,
    64,
    2**31,
    2**32,
    HIGH - 1,
    HIGH,
]
EXACT = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "shl": lambda a, b: a << min(b, 64),
}


def folded(module, *numbers):
    """What the kernel stores, with these numbers for its last parameters."""
    folder = Rewriter()
    folder.bind(module.kernel.params[-2:], [*map(i64, numbers)])
    return bool(find(folder.run(module), "store")[0].operands[1].value)


@pytest.mark.parametrize("target", [AVX2, CUDA])
@pytest.mark.parametrize("is_constant", [False, True])
@pytest.mark.parametrize("name", EXACT)
def test_a_test_is_spelt_out_and_agrees_with_python(name, is_constant, target):
    for b in (b for b in EDGES if name != "shl" or b >= 0):
        body = f"%c: bool = {name}_fits %a, {f'i64({b})' if is_constant else '%b'}\nstore %x, %c"
        after = run(PASS, kernel(body, "x: u8[1], a: i64, b: i64"), target)
        assert not find(after, f"{name}_fits")
        assert [folded(after, a, b) for a in EDGES] == [
            LOW <= EXACT[name](a, b) <= HIGH for a in EDGES
        ]


def test_other_checks_are_left_alone():
    assert leaves_alone(PASS, check_bounds("%n", "%x_extent0"))
