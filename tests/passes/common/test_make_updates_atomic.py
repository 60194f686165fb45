from lanewise.abi.sharing.hazards import Sharing
from tests.passes.support import (
    find,
    leaves_alone,
    run,
)

PASS = "make_updates_atomic"


def update(index, operation):
    return f"""
    %i: i64 = index [0]
    %half: i64 = shr %i, i64(1)
    %at: global = address %x, {index}, %x_stride0
    %old: f32 = load %at
    %new: f32 = {operation} %old, f32(2)
    store %at, %new
    """


def test_a_sum_into_an_element_that_threads_share_becomes_one_atomic():
    after = run(PASS, update("%half", "add"))
    assert [op.attr for op in find(after, "atomic")] == ["add"]
    assert not find(after, "store") and not find(after, "loop")


def test_any_other_update_retries_a_compare_exchange():
    after = run(PASS, update("%half", "mul"))
    (loop,) = find(after, "loop")
    assert find(loop, "atomic_load") and find(loop, "compare_exchange") and not find(after, "store")


def test_a_threads_own_element_needs_no_atomic():
    assert leaves_alone(PASS, update("%i", "add"))


def test_nor_does_a_launch_that_runs_in_order():
    assert not find(run(PASS, update("%half", "add"), sharing=Sharing.SERIAL), "atomic")
