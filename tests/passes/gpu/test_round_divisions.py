import pytest

from lanewise.abi.targets import GpuTarget
from tests.passes.support import (
    CUDA,
    find,
    kernel,
    leaves_alone,
    run,
)

PASS = "round_divisions"
APPROXIMATE = GpuTarget("opencl", exact_division=False)


def computing(work, type_="f32", math="exact"):
    return kernel(f"%v: {type_} = load %x\n%r: {type_} = {work}\nstore %x, %r", math=math)


@pytest.mark.parametrize(("work", "calls"), [("div %v, %v", 1), ("sqrt %v", 1), ("rsqrt %v", 2)])
def test_what_the_device_approximates_goes_to_the_library(work, calls):
    after = run(PASS, computing(work), APPROXIMATE)
    assert len(find(after, "call")) == calls and not find(after, work.split()[0])


def test_so_does_a_division_in_a_callee():
    callee = "function @g(%a: f32) {\n%q: f32 = div f32(1), %a\nreturn %q\n}"
    after = run(PASS, kernel("%r: f32 = call @g f32(3)", callees=callee, math="exact"), APPROXIMATE)
    body = find(after, "call")[0].attr.body
    assert find(body, "call") and not find(body, "div")


def test_doubles_other_modes_and_exact_devices_are_left_alone():
    assert leaves_alone(PASS, computing("div %v, %v", "f64"), APPROXIMATE)
    assert leaves_alone(PASS, computing("div %v, %v", math="fused"), APPROXIMATE)
    assert leaves_alone(PASS, computing("div %v, %v"), CUDA)
