import pytest

from tests.passes.support import (
    CUDA,
    check,
    find,
    leaves_alone,
    outermost,
    run,
)

PASS = "raise_checks"


def test_checks_move_above_accesses_and_keep_their_own_order():
    body = f"""
    %a: bool = lt %n, i64(9)
    {check("%a")}
    %v: f32 = load %x
    %b: bool = lt %n, i64(5)
    {check("%b", "ValueError")}
    store %y, %v
    """
    after = run(PASS, body, CUDA)
    assert outermost(after, "check", "load", "store") == ["check", "check", "load", "store"]
    assert [op.attr.error for op in find(after, "check")] == ["IndexError", "ValueError"]


@pytest.mark.parametrize(
    "before",
    [
        "%key: i64 = load %x\n%c: bool = lt %key, %n",
        '%c: bool = lt %n, i64(9)\nprint ["", [], "", false]',
        '%c: bool = lt %n, i64(9)\n%old: f32 = atomic ["add"] %x, f32(1)',
    ],
    ids=["the load that it tests", "a print", "an atomic"],
)
def test_a_check_stays_below(before):
    assert leaves_alone(PASS, f"{before}\n{check('%c')}", CUDA)
