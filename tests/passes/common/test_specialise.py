import pytest

from lanewise.abi.facts import CONTIGUOUS, SMALL
from tests.passes.support import (
    AVX2,
    CUDA,
    run,
    text,
)

PASS = "specialise"
ELEMENT = "%at: global = address %x, %n, %x_stride0\nstore %at, %x_extent0"


def test_a_contiguous_axis_has_a_constant_stride():
    after = run(PASS, ELEMENT, inputs=(CONTIGUOUS, 0, 0))
    assert text(after) == text("%at: global = address %x, %n, i64(4)\nstore %at, %x_extent0")


def test_a_small_integer_gets_its_bounds():
    assert run(PASS, ELEMENT, inputs=(0, 0, SMALL)).kernel.params[-1].bounds == (
        1 - 2**30,
        2**30 - 1,
    )


def test_without_facts_nothing_is_assumed():
    after = run(PASS, ELEMENT)
    assert text(after) == text(ELEMENT)
    assert after.kernel.params[0].bounds is None and after.kernel.params[-1].bounds is None


@pytest.mark.parametrize(("target", "is_cuda"), [(AVX2, 0), (CUDA, 1)])
def test_the_target_is_settled_and_a_float_is_a_double(target, is_cuda):
    body = '%c: bool = on_target ["cuda"]\n%v: float = convert %n\nstore %x, %c\nstore %y, %v'
    assert text(run(PASS, body, target)) == text(
        f"%v: f64 = convert %n\nstore %x, bool({is_cuda})\nstore %y, %v"
    )
