import pytest

from tests.passes.support import in_lanes, kernel, leaves_alone, run

PASS = "propose_lanes"
FILL = "%i: i64 = index [0]\n%to: global = address %y, %i, i64(4)\nstore %to, f32(0)"


def with_option(lanes, body=FILL, **header):
    return kernel(body, lines={"origin": {"name": "f", "lanes": lanes}}, **header)


@pytest.mark.parametrize(("target", "width"), [("cpu:avx2", 8), ("cpu:avx512", 16)])
def test_one_register_is_assumed_until_the_kernel_is_priced(target, width):
    schedule = run(PASS, FILL, target).schedule
    assert (schedule.lanes, schedule.is_tentative) == (width, True)


def test_a_launch_that_must_run_in_order_stays_on_one_lane():
    assert leaves_alone(PASS, in_lanes(1, FILL, schedule={"in_order": True}))


@pytest.mark.parametrize(("group", "wanted"), [(64, 32), (5, 8)])
def test_a_warp_is_one_vector_whatever_the_option_says(group, wanted):
    body = "%votes: u64 = ballot bool(1)\nstore %x, %votes"
    assert run(PASS, with_option(4, body, group=[group])).schedule.lanes == wanted


def test_the_option_settles_the_lanes_as_far_as_a_stack_holds_them():
    schedule = run(PASS, with_option(32)).schedule
    assert (schedule.lanes, schedule.is_tentative) == (32, False)
    large = f"%a: private = local [{128 * 1024}]\nstore %a, %n\n{FILL}"
    assert run(PASS, with_option(32, large)).schedule.lanes == 2
