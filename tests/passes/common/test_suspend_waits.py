import pytest

from tests.passes.support import (
    AVX2,
    CUDA,
    ROCM,
    find,
    in_lanes,
    leaves_alone,
    run,
    when,
)

PASS = "suspend_waits"
LOCKED = f"""
loop ^spin {{
  %held: i32 = compare_exchange %x, i32(0), i32(1)
  %is_mine: bool = eq %held, i32(0)
  {when("%is_mine", "exit ^spin")}
  continue ^spin
}}
store %y, f32(1)
%released: i32 = atomic ["exchange"] %x, i32(0)
"""
LOCK_FREE = f"""
%first: i32 = atomic_load %x
loop ^retry %first as (%old: i32) {{
  %new: i32 = mul %old, i32(3)
  %seen: i32 = compare_exchange %x, %old, %new
  %is_done: bool = eq %seen, %old
  {when("%is_done", "exit ^retry")}
  continue ^retry %seen
}}
"""


@pytest.mark.parametrize(("target", "lanes"), [(AVX2, 8), (ROCM, 64)])
def test_lanes_in_lockstep_release_a_lock_inside_the_loop_that_waits_for_it(target, lanes):
    outer = find(run(PASS, in_lanes(lanes, LOCKED), target), "loop")[0]
    assert find(outer, "compare_exchange") and find(outer, "store") and find(outer, "atomic")


@pytest.mark.parametrize(("target", "lanes"), [(AVX2, 1), (CUDA, 32)])
def test_threads_that_are_scheduled_apart_just_spin(target, lanes):
    assert leaves_alone(PASS, in_lanes(lanes, LOCKED), target)


def test_a_lock_free_loop_does_not_wait():
    assert leaves_alone(PASS, in_lanes(8, LOCK_FREE))
