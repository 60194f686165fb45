import pytest

import lanewise as lw
from tests.passes.support import (
    CUDA,
    F1,
    find,
    kernel,
    leaves_alone,
    lowered,
    run,
    text,
)

PASS = "contract"


def combined(sum_, product_mode='["fused"]', math="fused"):
    body = f"%p: f32 = mul {product_mode} %a, %b\n%r: f32 = {sum_}\nstore %x, %r"
    return kernel(body, "x: f32[1], a: f32, b: f32, c: f32", math=math)


@pytest.mark.parametrize(
    ("sum_", "fused"),
    [
        ('add ["fused"] %c, %p', '%r: f32 = fma ["fused"] %a, %b, %c'),
        ('sub ["fused"] %p, %c', '%m: f32 = neg %c\n%r: f32 = fma ["fused"] %a, %b, %m'),
        ('sub ["fused"] %c, %p', '%m: f32 = neg %a\n%r: f32 = fma ["fused"] %m, %b, %c'),
    ],
)
def test_a_product_is_fused_into_its_sum_with_the_right_sign(sum_, fused):
    after = run(PASS, combined(sum_), CUDA)
    assert text(after) == text(f'%p: f32 = mul ["fused"] %a, %b\n{fused}\nstore %x, %r')


def test_both_operations_and_the_kernel_must_allow_it():
    assert leaves_alone(PASS, combined("add %p, %c"), CUDA)
    assert leaves_alone(PASS, combined('add ["fused"] %p, %c', product_mode=""), CUDA)
    assert leaves_alone(PASS, combined('add ["fused"] %p, %c', math="exact"), CUDA)


def saxpy(a: float, x: F1, y: F1):
    i = lw.index()
    y[i] = a * x[i] + y[i]


@pytest.mark.parametrize(("math", "fused"), [("exact", 0), ("fused", 1), ("fast", 1)])
def test_a_product_is_fused_only_where_the_mode_allows(math, fused):
    assert len(find(lowered(saxpy, math=math), "fma")) == fused
